"""The cookbook's plugins stay exact through schema changes, or refuse them."""

import pytest
from cassandra import InvalidRequest, Unavailable
from harness import wait_until
from indexing import beside, new_table
from recipes import recipe


def test_totals_lose_the_rows_that_go_with_a_dropped_column(shared_host):
    host = shared_host
    table = new_table(host, "(customer text, id int, amount int, note text, PRIMARY KEY (customer, id))")
    host.reload(plugins=[recipe(host, "totals", table=table, pointcut={"tables": [table]})])
    host.execute(f"UPDATE {table} SET note = 'only' WHERE customer = 'a' AND id = 1")
    host.execute(f"UPDATE {table} SET amount = 5 WHERE customer = 'a' AND id = 2")
    totals = f"SELECT * FROM {beside(table, 'customer_totals')}"
    wait_until(lambda: host.rows(totals) == [("a", 2, 5)], "both rows to be counted")
    host.execute(f"ALTER TABLE {table} DROP note")
    assert host.rows(f"SELECT id FROM {table}") == [(2,)]
    wait_until(lambda: host.rows(totals) == [("a", 1, 5)], "the totals to be counted again")


def copied(host, source, copy):
    tables = {"from": new_table(host, source), "to": new_table(host, copy)}
    host.reload(plugins=[recipe(host, "copy", **tables, pointcut={"tables": list(tables.values())})])
    return tables.values()


def test_a_copy_refuses_what_would_part_it_from_its_source(shared_host):
    host = shared_host
    source, copy = copied(
        host, "(a int, b int, v int, x int, PRIMARY KEY (a, b))", "(a int, b int, v int, PRIMARY KEY (b, a))"
    )
    for statement, reason in [
        (f"ALTER TABLE {source} DROP x", "rows could go with the column"),
        (f"ALTER TABLE {source} RENAME a TO c", "no column can be renamed"),
        (f"ALTER TABLE {copy} RENAME a TO x", "no column can be renamed"),
        (f"ALTER TABLE {copy} ADD x int", "would lack a new column"),
        (f"TRUNCATE {source}", "remove that plugin first"),
    ]:
        with pytest.raises(InvalidRequest, match=reason):
            host.execute(statement)
    host.execute(f"ALTER TABLE {source} ADD y int")
    host.execute(f"ALTER TABLE {copy} DROP v")
    host.execute(f"INSERT INTO {source} (a, b, v, y) VALUES (1, 2, 3, 4)")
    assert host.rows(f"SELECT * FROM {copy}") == [(2, 1)]


def test_a_copy_refuses_a_type_that_differs_within(shared_host):
    host = shared_host
    source, _ = copied(
        host, "(k int PRIMARY KEY, v frozen<list<int>>)", "(k int PRIMARY KEY, v frozen<list<float>>)"
    )
    with pytest.raises(InvalidRequest, match="v cannot be copied"):
        host.execute(f"INSERT INTO {source} (k, v) VALUES (1, [1])")


def test_status_shows_that_the_trail_is_gone(shared_host):
    host = shared_host
    table = new_table(host, "(k int PRIMARY KEY)")
    host.new_keyspace("trails")
    pointcut = {"tables": [table]}
    host.reload(plugins=[recipe(host, "audit", keyspace="trails", pointcut=pointcut)])
    assert host.command("status").returncode == 0
    host.execute("DROP KEYSPACE trails")
    with pytest.raises(Unavailable, match="is gone"):
        host.execute(f"INSERT INTO {table} (k) VALUES (1)")
    status = host.command("status")
    assert status.returncode == 1
    assert "is gone" in status.stdout + status.stderr
