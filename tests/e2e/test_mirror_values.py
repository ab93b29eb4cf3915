"""A value reaches an SQL mirror whole, or is set aside with the reason, and costs no other row."""

import datetime
import json
import random
import uuid

import pytest
from harness import SEED, wait_until
from sinks import PostgresMirror
from sql_extremes import REFUSED, TYPES, VALUES, expected, held

pytest_plugins = ["sinks"]


def reasons(rig, name):
    return {row.key: row.reason for row in rig.call("errors", name)}


def test_every_extreme_arrives_whole_or_is_set_aside(rig, mirrors):
    columns = {f"c{i}": kind for i, kind in enumerate(VALUES)}
    rig.run(*TYPES, f"CREATE TABLE t (id int PRIMARY KEY, {', '.join(map(' '.join, columns.items()))})")
    mirrors.weave()
    cases = list(enumerate((column, value) for column, kind in columns.items() for value in VALUES[kind]))
    rig.run(*(f"INSERT INTO t (id, {column}) VALUES ({key}, {value[0]})" for key, (column, value) in cases))
    mirrors.settle()
    for name, mirror in mirrors.by_name.items():
        found = held(mirror) | {json.loads(key)["id"]: REFUSED for key in reasons(rig, name)}
        wrong = [
            (name, value[0][:80], found.get(key))
            for key, (column, value) in cases
            for wanted in [expected(mirror, value)]
            if found.get(key) != {None: {}, REFUSED: REFUSED}.get(wanted, {column: wanted})
        ]
        assert not wrong, "\n".join(map(str, wrong))
        done = rig.host.command("trigger", "verify", name, "--json")
        assert {row["row"] for row in json.loads(done.stdout)} == set(reasons(rig, name))


def test_keys_that_sql_holds_equal_neither_replace_nor_delete_each_other(rig, mirrors, pg, lite):
    rig.run("CREATE TABLE t (p decimal, c decimal, s text STATIC, v text, PRIMARY KEY (p, c))")
    mirrors.weave()
    query = "SELECT CAST(p AS text) AS p, s, v FROM t ORDER BY 1"
    first, second = {"p": "1.0", "s": None, "v": "again"}, {"p": "1.00", "s": "its own", "v": "second"}
    rig.run(
        "INSERT INTO t (p, c, v) VALUES (1.0, 5.0, 'first')",
        "UPDATE t SET v = 'again' WHERE p = 1.0 AND c = 5.00",
    )
    mirrors.settle()
    rig.run("INSERT INTO t (p, c, s, v) VALUES (1.00, 5.0, 'its own', 'second')")
    mirrors.settle()
    assert (pg.query(query), lite.query(query)) == ([first], [first, second])
    assert "written another way" in reasons(rig, "pg")['{"p":1.00,"c":5.0}']

    rig.run("DELETE FROM t WHERE p = 1.00")
    mirrors.settle()
    assert pg.query(query) == lite.query(query) == [first]
    rig.run(
        "DELETE FROM t WHERE p = 1.0 AND c = 5",
        "INSERT INTO t (p, c, s, v) VALUES (1.00, 5, 'its own', 'second')",
    )
    mirrors.settle()
    assert pg.query(query) == lite.query(query) == [second]


def test_nested_values_keep_what_select_json_loses(rig, mirrors):
    rig.run('CREATE TYPE reading ("At" timestamp, x float)')
    rig.run(
        """CREATE TABLE t (id int PRIMARY KEY, m map<double, frozen<list<reading>>>,
                           k map<frozen<tuple<int, double>>, int>)"""
    )
    mirrors.weave()
    rig.run("""INSERT INTO t (id, m, k) VALUES (1,
               {NaN: [{"At": -62167219200001, x: -Infinity}], Infinity: [], 1.5: [{x: 2}]},
               {(1, NaN): 1, (1, Infinity): 2})""")
    mirrors.settle()
    m = {
        "1.5": [{'"At"': None, "x": 2}],
        "Infinity": [],
        "NaN": [{'"At"': "-0001-12-31T23:59:59.999Z", "x": "-Infinity"}],
    }
    row = {"id": 1, "m": m, "k": {'[1, "Infinity"]': 2, '[1, "NaN"]': 1}}
    assert [mirror.rows() for mirror in mirrors] == [[row]] * 2


def test_negative_zero_keeps_its_sign_except_in_sqlites_real_and_in_jsonb(rig, mirrors, pg, lite):
    rig.run("CREATE TABLE t (id int PRIMARY KEY, x double, untyped double, l list<float>, p tuple<double>)")
    rig.run("INSERT INTO t (id, x, untyped, l, p) VALUES (1, -0.0, -0.0, [-0.0], (-0.0))")
    lite.query("CREATE TABLE t (id INTEGER PRIMARY KEY, untyped)")
    mirrors.weave()
    (row,) = lite.query("SELECT x, untyped, l, p FROM t")
    assert [str(value) for value in row.values()] == ["0.0", "-0.0", "[-0.0]", "[-0.0]"]
    assert pg.query("SELECT x::text, l::text, p::text FROM t") == [{"x": "-0", "l": "{-0}", "p": "[0.0]"}]


def test_postgres_cuts_nanoseconds_only_when_told_to(rig, pg):
    rig.run("CREATE TABLE t (id int PRIMARY KEY, at time, spans list<duration>)")
    rig.run(
        "INSERT INTO t (id, at) VALUES (1, '01:02:03.000004005')",
        "INSERT INTO t (id, spans) VALUES (2, [1d, 1ns])",
    )
    rig.weave(pg=pg.trigger(rig.table))
    assert ["nanoseconds: cut" in reason for reason in reasons(rig, "pg").values()] == [True, True]
    rig.weave(pg=pg.trigger(rig.table, nanoseconds="cut"))
    rig.call("replay", "pg")
    rig.wait_for("pg", pending=0, failed=0)
    assert pg.query("SELECT at FROM t WHERE id = 1") == [{"at": datetime.time(1, 2, 3, 4)}]


def test_a_table_made_beforehand_is_taken_only_if_its_types_keep_every_value(rig, pg, lite):
    rig.run("CREATE TABLE t (id text PRIMARY KEY, x double, at timestamp, n int, d decimal)")
    rig.run("INSERT INTO t (id, x, at, n, d) VALUES ('a', 1.5, 1500, 7, 1.10)")
    unfit = [
        (pg, "x", "int"),
        (pg, "at", "timestamptz(0)"),
        (pg, "at", "timestamp"),
        (pg, "d", "numeric(9, 1)"),
    ]
    unfit += [(lite, "x", "int"), (lite, "d", "decimal"), (lite, "id", "text COLLATE NOCASE")]
    unfit += [(lite, "id", "text COLLATE RTRIM")]
    triggers = {}
    for i, (mirror, column, kind) in enumerate(unfit):
        columns = ", ".join(map(" ".join, {"id": "text", column: kind}.items()))
        key = "id COLLATE BINARY" if "RTRIM" in kind else "id"
        mirror.query(f"CREATE TABLE t{i} ({columns}, PRIMARY KEY ({key}))")
        triggers[f"t{i}"] = mirror.trigger(rig.table, table=f"t{i}")
    for mirror in (pg, lite):
        mirror.query("CREATE TABLE t (id varchar PRIMARY KEY, n bigint, x double precision)")
        triggers[mirror.sink] = mirror.trigger(rig.table)
    rig.weave(wait=False, **triggers)
    for i, (mirror, column, _) in enumerate(unfit):
        assert f"column {column} of the mirror" in rig.wait_for(f"t{i}", state="retrying").last_error
        assert mirror.rows(f"t{i}") == []
    rig.settle("postgres", "sqlite")
    assert pg.query("SELECT n, x FROM t") == lite.query("SELECT n, x FROM t") == [{"n": 7, "x": 1.5}]


def test_a_conflict_in_sqlite_sets_the_row_aside_whatever_the_table_says(rig, lite):
    columns = {
        "replacing": "v text UNIQUE ON CONFLICT REPLACE",
        "ignoring": "v text UNIQUE ON CONFLICT IGNORE",
        "undoing": "v text UNIQUE ON CONFLICT ROLLBACK",
        "filling": "n int NOT NULL ON CONFLICT REPLACE DEFAULT 0",
        "folding": "UNIQUE (id COLLATE NOCASE)",
    }
    rig.run("CREATE TABLE t (id text PRIMARY KEY, n int, v text)")
    rig.insert("id, n, v", [("a", 1, "x")])
    for name, column in {**columns, "plain": "v text"}.items():
        lite.query(f"CREATE TABLE {name} (id text PRIMARY KEY, {column})")
    lite.query("CREATE TABLE mine (v text UNIQUE)")
    lite.query(
        "CREATE TRIGGER mine AFTER INSERT ON plain BEGIN INSERT OR IGNORE INTO mine VALUES (new.v); END"
    )
    rig.weave(**{name: lite.trigger(rig.table, table=name) for name in [*columns, "plain"]})
    first = rig.source()
    rig.insert("id, v", [("A", "x")])
    rig.settle("plain", *columns)
    assert {name: (rig.status(name).failed, lite.rows(name)) for name in columns} == dict.fromkeys(
        columns, (1, first)
    )
    assert lite.rows("plain") == rig.source()


def test_verify_tells_apart_texts_that_a_column_holds_equal(rig, lite):
    lite.query("CREATE TABLE t (id int PRIMARY KEY, v text COLLATE NOCASE, l text COLLATE NOCASE)")
    rig.run("CREATE TABLE t (id int PRIMARY KEY, v text, l list<text>)")
    rig.insert("id, v, l", [(1, "a", None), (2, None, ["a"])])
    rig.weave(lite=lite.trigger(rig.table))
    lite.query("UPDATE t SET v = upper(v), l = upper(l)")
    assert [row.problem for row in rig.call("verify", "lite")] == ["different"] * 2


def test_an_empty_element_is_null_whatever_the_session_makes_of_arrays(rig, pg, postgres):
    rig.run("CREATE TABLE t (id int PRIMARY KEY, v frozen<list<int>>)")
    rig.run("INSERT INTO t (id, v) VALUES (1, [1, blobAsInt(0x)])")
    rig.weave(pg=pg.trigger(rig.table, dsn=f"{postgres.dsn()} options='-c array_nulls=off'"))
    assert pg.rows() == [{"id": 1, "v": [1, None]}]


def test_a_timeuuid_can_be_sorted_as_cql_sorts_it(rig, mirrors, pg, lite):
    pick = random.Random(SEED).getrandbits
    times = [pick(64) << 64 for _ in range(20)]
    ids = [uuid.UUID(int=time | pick(64), version=1) for time in times for _ in range(3)]
    rig.run("CREATE TABLE t (p int, id timeuuid, PRIMARY KEY (p, id))")
    rig.insert("p, id", [(0, each) for each in ids])
    mirrors.weave()
    wanted = [row.id for row in rig.session.execute("SELECT id FROM t")]
    pg.query("CREATE INDEX ON t (weft_timeuuid_key(id))")
    assert [row["id"] for row in pg.query("SELECT id FROM t ORDER BY weft_timeuuid_key(id)")] == wanted
    by_time = lite.query("SELECT id FROM t ORDER BY substr(id, 16, 3), substr(id, 10, 4), id")
    assert [uuid.UUID(row["id"]).time for row in by_time] == [each.time for each in wanted]


@pytest.mark.parametrize(("batch", "constraint"), [(1000, "UNIQUE"), (1, "NOT NULL UNIQUE")])
def test_rows_can_swap_unique_values_and_a_resync_spares_a_row_that_is_set_aside(
    rig, mirrors, batch, constraint
):
    rig.run("CREATE TABLE t (id int PRIMARY KEY, v text)")
    rig.insert("id, v", [(1, "a"), (2, "b"), (3, "c"), (4, "d")])
    for mirror in mirrors:
        mirror.query(f"CREATE TABLE t (id int PRIMARY KEY, v text {constraint})")
    rig.weave(options={"batch": batch}, **mirrors.triggers())
    updates = (f"UPDATE t SET v = '{v}' WHERE id = {key};" for key, v in [(1, "b"), (2, "a"), (4, "c")])
    rig.run(f"BEGIN BATCH {' '.join(updates)} APPLY BATCH")
    wanted = [{"id": key, "v": v} for key, v in enumerate("bacd", 1)]
    for name, mirror in mirrors.by_name.items():
        wait_until(lambda m=mirror: m.rows() == wanted, "the swap to go through")
        rig.wait_for(name, pending=0, failed=1)
    mirrors.call("resync")
    mirrors.settle()
    assert [mirror.rows() for mirror in mirrors] == [wanted] * 2


def test_a_swap_never_costs_the_rows_that_refer_to_the_mirror(rig, pg):
    rig.run("CREATE TABLE t (id int PRIMARY KEY, v text)")
    rig.insert("id, v", [(1, "a"), (2, "b")])
    pg.query("CREATE TABLE t (id int PRIMARY KEY, v text NOT NULL UNIQUE)")
    rig.weave(pg=pg.trigger(rig.table))
    pg.query("CREATE TABLE notes (id int REFERENCES t ON DELETE CASCADE); INSERT INTO notes VALUES (1)")
    rig.insert("id, v", [(1, "b"), (2, "a")])
    rig.wait_for("pg", pending=0, failed=2)
    assert (len(pg.rows()), pg.rows("notes")) == (2, [{"id": 1}])


def test_a_swap_passes_no_null_on_to_what_follows_a_column(rig, postgres, lite):
    refers = "ALTER TABLE mine ADD FOREIGN KEY ({0}) REFERENCES {1} ({0}) ON UPDATE CASCADE"
    follow = "UPDATE mine SET v = new.v WHERE v = old.v"
    followers = {
        "bystander": refers.format("v", "t"),
        "swapped": refers.format("u", "t"),
        "lite": f"CREATE TRIGGER t_search_of_mine AFTER UPDATE ON t BEGIN {follow}; END",
    }
    mirrors = {name: lite if name == "lite" else PostgresMirror(postgres) for name in followers}
    rig.run("CREATE TABLE t (id int PRIMARY KEY, u text, v text)")
    rig.insert("id, u, v", [(1, "a", "x"), (2, "b", "y")])
    for mirror in mirrors.values():
        mirror.query("CREATE TABLE t (id int PRIMARY KEY, u text UNIQUE, v text UNIQUE)")
    rig.weave(**{name: mirror.trigger(rig.table) for name, mirror in mirrors.items()})
    before = rig.source()
    for name, mirror in mirrors.items():
        mirror.query("CREATE TABLE mine AS SELECT * FROM t")
        mirror.query(followers[name])
    rig.insert("id, u", [(1, "b"), (2, "a")])
    wait_until(lambda: mirrors["bystander"].rows() == rig.source(), "the swap to go through")
    rig.settle(*mirrors)
    assert [mirror.rows("mine") for mirror in mirrors.values()] == [before] * len(mirrors)
    assert [rig.status(name).failed for name in ("swapped", "lite")] == [2, 2]


def test_a_discarded_change_shows_in_status_while_its_row_is_stale(rig, pg):
    rig.run("CREATE TABLE t (id int PRIMARY KEY, v text)")
    rig.weave(options={"verify_every": "1h"}, pg=pg.trigger(rig.table))
    rig.insert("id, v", [(1, "a\0b")])
    rig.wait_for("pg", pending=0, failed=1)
    rig.call("replay", "pg", "--discard")
    assert rig.host.command("status").returncode == 1
    rig.insert("id, v", [(1, "ab")])
    wait_until(lambda: rig.host.command("status").returncode == 0, "the mirror to be verified")


def test_search_is_added_although_a_row_has_too_many_words_and_that_row_is_named(rig, pg):
    rig.run("CREATE TABLE t (id int PRIMARY KEY, v text)")
    rig.insert("id, v", [(1, "loom"), (2, " ".join(f"w{i:040}" for i in range(27_000)))])
    rig.weave(pg=pg.trigger(rig.table))
    rig.weave(pg=pg.trigger(rig.table, search=["v"]))
    rig.run("INSERT INTO t (id, v) VALUES (3, 'looms')")
    rig.wait_for("pg", state="following", pending=0, failed=1)
    assert "too_long_to_search" in reasons(rig, "pg")['{"id":2}']
    assert (pg.search("loom"), pg.rows()) == ([1, 3], rig.source())
