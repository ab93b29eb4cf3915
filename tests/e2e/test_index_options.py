"""What covering, partial, descending and static indexes store, and how they are declared."""

import re

import pytest
import yaml
from cassandra import InvalidRequest
from cassandra.protocol import SyntaxException
from harness import build_plugin, wait_until, weft
from indexing import FIXTURES, USERS, beside, column, load, new_table, on, refusal, verify, wait_for, weave

ORDERS = '(id int PRIMARY KEY, tenant text, priority int, status text, total int, "Odd, ""name" text)'


def entries(host, table, name, columns):
    return host.rows(f"SELECT {columns} FROM {beside(table, name)}")


def test_entries_are_those_of_the_rows_that_meet_the_condition_in_the_declared_order(shared_host):
    table = new_table(shared_host, ORDERS)
    rows = [
        (1, "t", 1, "open", 10),
        (2, "t", None, "open", 20),
        (3, "t", 9, "open", 30),
        (4, "t", 5, "paid", 40),
    ]
    load(shared_host, table, "id, tenant, priority, status, total", rows)
    weave(
        shared_host,
        open=on(table, "tenant", "priority DESC", where="status = 'open'", include=["total"], buckets=1),
        closed=on(table, "tenant", where="status != 'open'"),
    )
    assert entries(shared_host, table, "open", "id, total") == [(3, 30), (1, 10), (2, 20)]
    shared_host.execute(f"UPDATE {table} SET status = 'open' WHERE id = 4")
    shared_host.execute(f"UPDATE {table} SET status = 'paid' WHERE id = 3")
    shared_host.execute(f"UPDATE {table} SET total = 11 WHERE id = 1")
    assert entries(shared_host, table, "open", "id, total") == [(4, 40), (1, 11), (2, 20)]
    assert entries(shared_host, table, "closed", "id") == [(3,)]
    for name in "status", "total":
        assert "is in index" in refusal(shared_host, f"ALTER TABLE {table} DROP {name}")
    assert verify(shared_host) == (0, [])


def test_an_included_value_leaves_its_entry_when_it_expires(shared_host):
    table = new_table(shared_host, "(id int PRIMARY KEY, a int, total int, tags set<int>)")
    weave(shared_host, by_a=on(table, "a", include="all"))
    shared_host.execute(f"INSERT INTO {table} (id, a, tags) VALUES (1, 1, {{1}})")
    shared_host.execute(f"UPDATE {table} USING TTL 1 SET total = 5, tags = tags + {{2}} WHERE id = 1")
    stored = "total, tags, exact_until"
    wait_until(lambda: entries(shared_host, table, "by_a", stored) == [(None, {1}, None)], "the expiry")


def test_include_all_follows_the_columns_of_its_table(shared_host):
    table = new_table(shared_host, "(id int PRIMARY KEY, a int, b int)")
    weave(shared_host, by_a=on(table, "a", include="all", unique=True))
    shared_host.execute(f"INSERT INTO {table} (id, a, b) VALUES (1, 1, 1)")
    shared_host.execute(f"ALTER TABLE {table} ADD c text")
    shared_host.execute(f"INSERT INTO {table} (id, a, c) VALUES (2, 2, 'new')")
    assert shared_host.rows(f"SELECT * FROM {table} WHERE a = 2") == [(2, 2, None, "new")]
    shared_host.execute(f"ALTER TABLE {table} DROP b")
    wait_for(shared_host, "by_a")
    assert sorted(entries(shared_host, table, "by_a", "id, c")) == [(1, None), (2, "new")]


def test_a_row_too_large_to_include_is_fetched(shared_host):
    table = new_table(shared_host, "(id int PRIMARY KEY, tags set<int>, body text)")
    weave(shared_host, by_tag=on(table, "tags", include=["body"]))
    load(shared_host, table, "id, tags, body", [(1, set(range(300)), "x" * 5000)])
    assert set(entries(shared_host, table, "by_tag", "body")) == {(None,)}
    assert column(shared_host, f"SELECT body FROM {table} WHERE tags CONTAINS 7") == ["x" * 5000]


def test_a_static_column_has_one_entry_for_each_partition(shared_host):
    table = new_table(shared_host, "(p int, c int, s text static, PRIMARY KEY (p, c))")
    load(shared_host, table, "p, c, s", [(1, 1, "a"), (1, 2, "a"), (2, 1, "b")])
    weave(shared_host, by_s=on(table, "s"))
    shared_host.execute(f"UPDATE {table} SET s = 'a' WHERE p = 3")
    shared_host.execute(f"DELETE FROM {table} WHERE p = 2")
    assert sorted(entries(shared_host, table, "by_s", "s, p")) == [("a", 1), ("a", 3)]
    assert verify(shared_host) == (0, [])


def test_verify_finds_and_repairs_a_wrong_included_value(host):
    table = new_table(host, USERS)
    weave(host, by_state=on(table, "state", include=["zip"]))
    host.execute(f"INSERT INTO {table} (id, state, zip) VALUES ('u', 'PA', 'right')")
    woven = host.settings["plugins"]
    build_plugin(FIXTURES / "index_vandal.c", host.plugin_dir / "vandal.so")
    host.reload(plugins=[{"name": "vandal", "as": "index"}])
    host.json("index", "damage", beside(table, "by_state"), "wrong", "last")
    host.reload(plugins=woven)
    damage = {"name": "by_state", "problem": "outdated", "row": "id = 'u'", "detail": "'PA'"}
    assert verify(host) == (1, [{**damage, "repaired": False}])
    assert verify(host, "--repair") == (0, [{**damage, "repaired": True}])
    assert entries(host, table, "by_state", "zip") == [("right",)]


def test_verify_lists_text_that_is_not_json_and_does_not_fail(shared_host):
    table = new_table(shared_host, "(id int PRIMARY KEY, doc text)")
    load(shared_host, table, "id, doc", [(1, '{"a": 1}'), (2, "{oops"), (3, None)])
    weave(shared_host, by_a=on(table, "json_text(doc, '$.a')"))
    code, found = verify(shared_host)
    assert (code, [(each["problem"], each["row"]) for each in found]) == (0, [("not_json", "id = 2")])


@pytest.mark.parametrize(
    ("written", "described"),
    [
        ("UNIQUE INDEX i ON {} (tenant ASC, priority desc)", "UNIQUE INDEX i ON {} (tenant, priority DESC)"),
        (
            "INDEX i ON {} (tenant) where status='it''s' /* why */ AND total IS NOT NULL "
            'INCLUDE ("Odd, ""name")',
            "INDEX i ON {} (tenant) INCLUDE (\"Odd, \"\"name\") WHERE status='it''s' AND total IS NOT NULL",
        ),
        (
            "INDEX i ON {} (tenant) USING 'sai' WITH OPTIONS = {{'include': 'all', 'buckets': '2'}} "
            "WHERE total > 0",
            "CUSTOM INDEX i ON {} (tenant) INCLUDE ALL WHERE total > 0 "
            "USING 'sai' WITH OPTIONS = {{'buckets': '2'}}",
        ),
    ],
)
def test_describe_gives_back_a_statement_that_makes_the_same_index(shared_host, written, described):
    table = new_table(shared_host, ORDERS)
    weave(shared_host)
    for statement in written, described:
        shared_host.execute(f"CREATE {statement.format(table)}")
        wait_for(shared_host, "i")
        assert (
            shared_host.rows(f"DESCRIBE INDEX {beside(table, 'i')}")[0][3]
            == f"CREATE {described.format(table)};"
        )
        shared_host.execute(f"DROP INDEX {beside(table, 'i')}")


@pytest.mark.parametrize(
    ("clause", "says"),
    [
        ("WHERE staus = 'a'", 'did you mean "status"'),
        ("WHERE total = 'a'", "total"),
        ("WHERE total = ?", "bind markers"),
        ("WHERE total = null", "null"),
        ("INCLUDE (totl)", 'did you mean "total"'),
        ("INCLUDE total", "parentheses"),
        ("WHERE total = 1 WHERE total = 2", "twice"),
        ("WITH OPTIONS = {'where': 'total = 1; DROP TABLE t'}", "option 'where'"),
    ],
)
def test_a_bad_clause_is_refused_by_name(shared_host, clause, says):
    table = new_table(shared_host, ORDERS)
    weave(shared_host)
    with pytest.raises((InvalidRequest, SyntaxException), match=says):
        shared_host.execute(f"CREATE UNIQUE INDEX ON {table} (tenant) {clause}")


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ("columns: [v], where: 'v ='", "in its condition"),
        ("columns: [v], where: 'at < now()'", "now() cannot be used"),
        ("columns: [v], where: 's = 1'", "s is a static column"),
        ("columns: [v], include: everything", "`include: all`"),
        ("columns: [v], include: [s]", "s is static"),
        ("columns: [s], include: [v]", "leave out `include`"),
        ("columns: [v DOWN]", "DOWN"),
    ],
)
def test_check_reports_a_bad_option_at_its_line(shared_host, tmp_path, settings, says):
    table = new_table(shared_host, "(p int, c int, v int, at timeuuid, s int static, PRIMARY KEY (p, c))")
    file = tmp_path / "weft.yaml"
    file.write_text(f"plugins:\n  - name: index\n    indexes:\n      i: {{table: {table}, {settings}}}\n")
    done = weft("check", "-c", file, "--server", shared_host.address)
    assert done.returncode == 1 and says in (done.stdout + done.stderr).partition("weft.yaml:4:")[2], done


def test_explain_names_the_keys_that_would_make_a_query_cheaper(host):
    table = new_table(host, '(id int PRIMARY KEY, zip text, age int, "Name" text)')

    def hints(query):
        warnings = host.execute(f"EXPLAIN SELECT {query.format(table)}").response_future.warnings or []
        return [keys for warning in warnings for keys in re.findall("`(.*?)`", warning)]

    weave(host, by_zip=on(table, "zip", include=["age"], buckets=4))
    named = hints("* FROM {} WHERE zip = 'a'")
    assert [yaml.safe_load(f"{{{keys}}}") for keys in named] == [
        {"include": ["age", '"Name"']},
        {"partition": 1, "buckets": 1},
    ]
    assert hints("id, age FROM {} WHERE zip > 'a'") == []
    assert hints("ttl(\"Name\") FROM {} WHERE zip > 'a'") == []
    weave(host, by_zip=on(table, "zip", **yaml.safe_load(f"{{{', '.join(named)}}}")))
    wait_until(lambda: hints("* FROM {} WHERE zip = 'a'") == [])
    assert host.rows(f"EXPLAIN SELECT * FROM {table} WHERE zip = 'a'")[0][0] == "covered cursor"
