"""The cookbook's plugins beside each other, and under changes to their tables and settings."""

import pytest
from harness import wait_until
from observers import Observer, observer, with_admins
from recipes import recipe

ORDERS = "(day int, id int, customer text, amount bigint, PRIMARY KEY (day, id))"


@pytest.fixture
def shop(new_host):
    host = with_admins(new_host(), "alice").start()
    host.new_keyspace("shop")
    host.new_keyspace("audit")
    return host


def weave(host, *entries):
    host.configure(plugins=list(entries)).execute("CALL weft.reload()")


def await_totals(host, expected, table="customer_totals"):
    wait_until(lambda: Observer(host.session).rows(f"SELECT * FROM shop.{table}") == expected, "the totals")


@pytest.mark.parametrize("guard", ["mask", "tenant"])
def test_dropping_a_table_opens_neither_its_trail_nor_its_log(shop, guard):
    shop.execute("CREATE TABLE shop.t (tenant text PRIMARY KEY, card text)")
    exempt = {"readers" if guard == "mask" else "operators": ["ops"]}
    mirror = {"table": "shop.t", "sink": "sqlite", "with": {"path": "copy.db"}}
    weave(
        shop,
        recipe(shop, "audit"),
        recipe(shop, guard, pointcut={"tables": ["shop.t"]}, **exempt),
        {"name": "trigger", "triggers": {"log": mirror}},
    )
    wait_until(lambda: shop.rows("SELECT state, pending FROM weft.triggers") == [("following", 0)])
    shop.execute("CALL trigger.pause('log')")
    shop.execute("INSERT INTO shop.t (tenant, card) VALUES ('bob', 'secret')")
    shop.execute("DROP TABLE shop.t")
    with observer(shop, "alice") as alice:
        for way in "SELECT * FROM audit.changes", "CALL trigger.tail('log', '--count', '1')":
            assert "secret" in str(shop.rows(way))
            assert f"a dropped table stored, and the plugin {guard}" in alice.rows(way)


def test_a_masked_table_and_its_masked_copy_take_writes_to_other_columns(shop):
    shop.execute("CREATE TABLE shop.a (id int PRIMARY KEY, name text, card text)")
    shop.execute("CREATE TABLE shop.b (id int, name text, card text, PRIMARY KEY (name, id))")
    both = {"tables": ["shop.a", "shop.b"]}
    copy = recipe(shop, "copy", pointcut=both, **{"from": "shop.a", "to": "shop.b"})
    weave(shop, copy, recipe(shop, "mask", pointcut=both, readers=["ops"]))
    shop.execute("INSERT INTO shop.a (id, name, card) VALUES (1, 'old', 'secret')")
    with observer(shop, "alice") as alice:
        assert alice.rows("UPDATE shop.a SET name = 'new' WHERE id = 1") == []
        assert "Unauthorized" in alice.rows("UPDATE shop.a SET card = '****' WHERE id = 1")
        assert alice.rows("SELECT * FROM shop.b") == [("new", 1, "****")]
    assert shop.rows("SELECT * FROM shop.b") == [("new", 1, "secret")]
    assert "be renamed" in Observer(shop.session).rows("ALTER TABLE shop.b RENAME id TO number")


def test_values_too_long_for_a_derived_key_spoil_neither_the_trail_nor_the_totals(shop):
    shop.execute("CREATE TABLE shop.orders (id blob PRIMARY KEY, customer text, amount bigint)")
    weave(shop, recipe(shop, "audit"), recipe(shop, "totals"))
    for values in (b"\xab" * 40000, "ada", 1), (b"\x01", "x" * 70000, 2):
        shop.execute("INSERT INTO shop.orders (id, customer, amount) VALUES (%s, %s, %s)", values)
    await_totals(shop, [("ada", 1, 1)])
    (long, after), (short, _) = sorted(shop.rows("SELECT row_key, after FROM audit.changes"))
    assert long.startswith("#") and "ab" * 40000 in after and short == '{"id":"0x01"}'


def test_totals_are_not_kept_in_a_table_that_was_made_for_another(shop):
    for table in "orders", "refunds":
        shop.execute(f"CREATE TABLE shop.{table} {ORDERS}")
        shop.execute(f"INSERT INTO shop.{table} (day, id, customer, amount) VALUES (1, 1, '{table}', 5)")
    weave(shop, recipe(shop, "totals"))
    await_totals(shop, [("orders", 1, 5)])
    moved = recipe(shop, "totals", table="shop.refunds", pointcut={"tables": ["shop.refunds"]})
    assert "choose a new name" in Observer(shop.configure(plugins=[moved]).session).rows("CALL weft.reload()")
    weave(shop, {**moved, "into": "refund_totals"})
    await_totals(shop, [("refunds", 1, 5)], "refund_totals")
    shop.execute("TRUNCATE shop.refunds")
    assert shop.rows("SELECT * FROM shop.refund_totals") == []


def test_unique_and_totals_start_again_after_a_key_column_is_renamed(shop):
    shop.execute(f"CREATE TABLE shop.orders {ORDERS}")
    on_orders = {"table": "shop.orders", "pointcut": {"tables": ["shop.orders"]}, "column": "customer"}
    weave(shop, recipe(shop, "totals"), recipe(shop, "unique", **on_orders))
    shop.execute("ALTER TABLE shop.orders RENAME id TO number")
    ops = Observer(shop.restart().session)
    insert = "INSERT INTO shop.orders (day, number, customer, amount) VALUES (1, {}, 'ada', 5)"
    wait_until(lambda: ops.rows(insert.format(1)) == [], "a write to be taken")
    assert "is taken" in ops.rows(insert.format(2))
    await_totals(shop, [("ada", 1, 5)])
