"""What the PostgreSQL and SQLite sinks make of types, names, searches and values they cannot hold."""

import contextlib
import datetime
import ipaddress
import math
import socket
from decimal import Decimal
from uuid import UUID

import pytest
from harness import wait_until, weft
from sinks import quoted

pytest_plugins = ["sinks"]

SIMPLE = "CREATE TABLE t (id int PRIMARY KEY, v text)"
ID = "8ab0f8a2-1f6e-11ee-be56-0242ac120002"
MOMENT = datetime.datetime(2024, 2, 29, 13, 5, 9, 123000, datetime.UTC)
AWKWARD = "'; DROP TABLE t; -- \"\\ {a,b} \n é 🧵"

# A CQL type and literal; PostgreSQL's type and value; SQLite's value.
TYPES = [
    ("ascii", "'plain'", "text", "plain", "plain"),
    ("text", "$$" + AWKWARD + "$$", "text", AWKWARD, AWKWARD),
    ("text", "''", "text", "", ""),
    ("blob", "0x00ff5c", "bytea", b"\0\xff\\", b"\0\xff\\"),
    ("blob", "0x", "bytea", b"", b""),
    ("boolean", "true", "boolean", True, 1),
    ("tinyint", "-128", "smallint", -128, -128),
    ("smallint", "32767", "smallint", 32767, 32767),
    ("int", "-2147483648", "integer", -(2**31), -(2**31)),
    ("int", "blobAsInt(0x)", "integer", None, None),
    ("bigint", str(2**63 - 1), "bigint", 2**63 - 1, 2**63 - 1),
    ("varint", str(-(10**30)), "numeric", Decimal(-(10**30)), str(-(10**30))),
    (
        "decimal",
        "12345678901234567890.10",
        "numeric",
        Decimal("12345678901234567890.10"),
        "12345678901234567890.10",
    ),
    ("float", "1.5", "real", 1.5, 1.5),
    ("double", "0.1", "double precision", 0.1, 0.1),
    ("double", "4.9e-324", "double precision", 5e-324, 5e-324),
    ("double", "-Infinity", "double precision", -math.inf, -math.inf),
    ("uuid", ID, "uuid", UUID(ID), ID),
    ("timeuuid", ID, "uuid", UUID(ID), ID),
    ("inet", "'2001:db8::1'", "inet", ipaddress.ip_address("2001:db8::1"), "2001:db8::1"),
    (
        "timestamp",
        "'2024-02-29 13:05:09.123Z'",
        "timestamp with time zone",
        MOMENT,
        "2024-02-29T13:05:09.123Z",
    ),
    ("date", "'1969-12-31'", "date", datetime.date(1969, 12, 31), "1969-12-31"),
    (
        "time",
        "'23:59:59.999999'",
        "time without time zone",
        datetime.time(23, 59, 59, 999999),
        "23:59:59.999999000",
    ),
    ("duration", "-3d4h5us", "interval", -datetime.timedelta(days=3, hours=4, microseconds=5), "-3d4h5us"),
    ("list<text>", f"['NULL', '', $${AWKWARD}$$]", "text[]", ["NULL", "", AWKWARD], ["NULL", "", AWKWARD]),
    ("set<int>", "{3, 1}", "integer[]", [1, 3], [1, 3]),
    ("frozen<list<blob>>", "[0x5c22]", "bytea[]", [b'\\"'], ["0x5c22"]),
    ("frozen<set<int>>", "{}", "integer[]", [], []),
    ("map<int, text>", "{1: 'one'}", "jsonb", {"1": "one"}, {"1": "one"}),
    ("list<frozen<list<int>>>", "[[1], [2, 3]]", "jsonb", [[1], [2, 3]], [[1], [2, 3]]),
    ("tuple<int, text>", "(1, null)", "jsonb", [1, None], [1, None]),
    ("address", "{zip: 7}", "jsonb", {"street": None, "zip": 7}, {"street": None, "zip": 7}),
]


def test_every_type_has_a_natural_column(rig, mirrors, pg, lite):
    names = [f"c{i:02}" for i in range(len(TYPES))]
    cql_types, literals, pg_types, pg_values, lite_values = zip(*TYPES, strict=True)
    columns = ", ".join(map(" ".join, zip(names, cql_types, strict=True)))
    rig.run("CREATE TYPE address (street text, zip int)", f"CREATE TABLE t (id int PRIMARY KEY, {columns})")
    mirrors.weave(search=names)
    rig.run(f"INSERT INTO t (id, {', '.join(names)}) VALUES (1, {', '.join(literals)})")
    rig.run("INSERT INTO t (id) VALUES (2)")
    mirrors.settle()
    for mirror, values in ((pg, pg_values), (lite, lite_values)):
        full, empty = sorted(mirror.rows(), key=lambda row: row["id"])
        assert full == {"id": 1, **dict(zip(names, values, strict=True))}
        assert empty == {"id": 2, **dict.fromkeys(names)}
    found = pg.query("""SELECT format_type(atttypid, NULL) AS type FROM pg_attribute
                        WHERE attrelid = 't'::regclass AND attname ~ '^c[0-9]' ORDER BY attname""")
    assert tuple(row["type"] for row in found) == pg_types


def test_every_type_that_can_be_a_key_finds_its_row_again(rig, mirrors):
    keys = [
        t[:2] for t in TYPES if t[3] not in (None, "", b"") and t[0] not in ("duration", "time", "address")
    ]
    keys = [(f"frozen<{t}>" if t.startswith(("list", "set", "map")) else t, value) for t, value in keys]
    names = [f"k{i}" for i in range(len(keys))]
    columns = ", ".join(f"{name} {kind}" for name, (kind, _) in zip(names, keys, strict=True))
    where = " AND ".join(f"{name} = {value}" for name, (_, value) in zip(names, keys, strict=True))
    rig.run(f"CREATE TABLE t ({columns}, v int, PRIMARY KEY ({', '.join(names)}))")
    mirrors.weave()
    for statement, wanted in [
        ("UPDATE t SET v = 1", [1]),
        ("UPDATE t SET v = 2", [2]),
        ("DELETE FROM t", []),
    ]:
        rig.run(f"{statement} WHERE {where}")
        mirrors.call("resync")
        mirrors.settle()
        assert [[row["v"] for row in mirror.rows()] for mirror in mirrors] == [wanted] * 2


def test_values_at_the_edges_are_kept_or_set_aside_with_the_reason(rig, mirrors, pg, lite):
    rig.run("CREATE TABLE t (id int, k double, at timestamp, d duration, x double, PRIMARY KEY (id, k))")
    mirrors.weave()
    rig.run(
        "INSERT INTO t (id, k, at, d, x) VALUES (1, 0.0, -62167219200001, 1y2mo, NaN)",
        f"INSERT INTO t (id, k, at) VALUES (2, 0.0, {-(2**63)})",
        "INSERT INTO t (id, k) VALUES (1, -0.0)",
        "DELETE FROM t WHERE id = 1 AND k = -0.0",
        "INSERT INTO t (id, k) VALUES (3, blobAsDouble(0x))",
    )
    mirrors.settle()
    assert pg.query("SELECT id, at::text, d::text, x::text FROM t") == [
        {"id": 1, "at": "0002-12-31 23:59:59.999+00 BC", "d": "1 year 2 mons", "x": "NaN"}
    ]
    assert lite.query("SELECT id, x FROM t ORDER BY id") == [{"id": 1, "x": "NaN"}, {"id": 2, "x": None}]
    reasons = [row.reason for row in rig.call("errors", "pg")]
    for reason, words in zip(reasons, ["out of range", "-0.0", "empty value"], strict=True):
        assert words in reason


def test_text_with_a_nul_is_set_aside_while_later_changes_flow(rig, mirrors, pg, lite):
    rig.run("CREATE TABLE t (id int PRIMARY KEY, v text, m map<text, text>)")
    mirrors.weave()
    mirrors.call("pause")
    rig.insert("id, v, m", [(i, "a\0b" if i == 17 else "ok", {"k": "\0" * (i == 30)}) for i in range(50)])
    mirrors.call("resume")
    mirrors.settle()
    assert lite.rows() == rig.source()
    assert {row["id"] for row in pg.rows()} == set(range(50)) - {17, 30}
    assert {(row["key"], row["reason"]) for row in rig.host.json("trigger", "errors", "pg")} == {
        ('{"id":17}', "column v: PostgreSQL cannot hold text with a NUL character"),
        ('{"id":30}', "column m: PostgreSQL cannot hold text with a NUL character"),
    }
    rig.host.restart()
    assert rig.status("pg").failed == 2
    assert rig.host.command("status").returncode == 1

    rig.run("UPDATE t SET v = 'mended' WHERE id = 17")
    assert len(rig.host.json("trigger", "replay", "pg")) == 2
    rig.wait_for("pg", pending=0, failed=1)
    rig.run("DELETE FROM t WHERE id = 30")
    rig.call("replay", "pg")
    assert len(mirrors.check()) == 49
    assert rig.host.command("status").returncode == 0


def test_a_replay_never_overwrites_newer_data(rig, pg):
    rig.run("CREATE TABLE t (p int, c int, s int STATIC, v int, PRIMARY KEY (p, c))")
    rig.run("INSERT INTO t (p, c) VALUES (4, 0)")
    rig.weave(pg=pg.trigger(rig.table))
    pg.query("ALTER TABLE t ADD CONSTRAINT small CHECK (v < 100 AND s < 100)")
    rig.run(*(f"INSERT INTO t (p, c, v) VALUES ({p}, 0, 100)" for p in (1, 2, 3)))
    rig.run("UPDATE t SET s = 100 WHERE p = 4")
    rig.wait_for("pg", pending=0, failed=4)
    rig.run("UPDATE t SET v = 5 WHERE p = 1 AND c = 0", "DELETE FROM t WHERE p = 2")
    rig.settle("pg")
    pg.query("ALTER TABLE t DROP CONSTRAINT small")
    results = [row.result for row in rig.call("replay", "pg")]
    assert results == ["the row is sent as it is now"] * 2 + ["sent again"] * 2
    rig.wait_for("pg", pending=0, failed=0)
    assert pg.rows() == rig.source()


def test_a_static_change_can_be_replayed_after_its_column_is_dropped(rig, pg):
    rig.run("CREATE TABLE t (p int, c int, s text STATIC, PRIMARY KEY (p, c))")
    rig.weave(pg=pg.trigger(rig.table))
    rig.insert("p, s", [(1, "\0")])
    rig.wait_for("pg", pending=0, failed=1)
    rig.run("ALTER TABLE t DROP s")
    rig.call("replay", "pg")
    rig.wait_for("pg", state="following", pending=0, failed=0)


def test_names_stay_names(rig, mirrors, pg, lite):
    odd, long = 'x"; DROP TABLE t; -- %s @ #', "é" * 40
    names = [odd, "select", "given", "Name", "name", "xmin", "_rowid_", long + "1", long + "2"]
    listed = ", ".join(map(quoted, names))
    rig.run(f"CREATE TABLE t (id int PRIMARY KEY, {', '.join(quoted(name) + ' int' for name in names)})")
    mirrors.weave(table=odd, search=[odd, "select"])
    rig.run(f"INSERT INTO t (id, {listed}) VALUES (-1, {', '.join(map(str, range(len(names))))})")
    mirrors.call("resync")
    mirrors.settle()
    for mirror, renamed in ((pg, {"xmin", long + "1", long + "2"}), (lite, {"Name", "_rowid_"})):
        places = {row["source"]: row["name"] for row in mirror.query("SELECT * FROM weft_mirror_columns")}
        assert {source for source, name in places.items() if source != name} == renamed
        [row] = mirror.rows(odd)
        assert [row[places[name]] for name in names] == list(range(len(names)))

    rig.run("ALTER TABLE t DROP name")
    mirrors.settle()
    assert lite.rows(odd)[0]["Name"] == names.index("Name")


def test_search_is_ranked_and_follows_rows_and_settings(rig, mirrors, pg):
    rig.run("CREATE TABLE t (id int PRIMARY KEY, title text, body text, tags set<text>)")
    rows = [(1, "loom", "a frame for cloth", {"wood"}), (2, "loom parts", "the loom and its loom beam", None)]
    rig.insert("id, title, body, tags", [*rows, (3, "kiln", None, {"clay"})])
    mirrors.weave(search=["title", "body"])

    def found(word):
        mirrors.settle()
        first, second = (mirror.search(word) for mirror in mirrors)
        assert first == second
        return first

    assert (found("loom"), found("clay")) == ([2, 1], [])
    assert "USING gin" in str(pg.query("SELECT indexdef FROM pg_indexes WHERE schemaname = current_schema"))
    rig.run("DELETE FROM t WHERE id = 2", "UPDATE t SET body = 'no loom, no loom' WHERE id = 3")
    assert found("loom") == [3, 1]
    mirrors.weave(search=["body", "tags"])
    assert (found("loom"), found("clay")) == ([3], [3])
    rig.run("ALTER TABLE t DROP body")
    assert (found("loom"), found("clay")) == ([], [3])
    rig.run("TRUNCATE t")
    assert found("clay") == []


def test_two_triggers_share_an_sqlite_file_that_is_being_read(rig, lite):
    rig.run(SIMPLE, "CREATE TABLE u (id int PRIMARY KEY)")
    triggers = {name: lite.trigger(f"{rig.keyspace}.{name}") for name in ("t", "u")}
    rig.weave(options={"batch": 10}, **triggers)
    with contextlib.closing(lite.connect()) as reader:
        reader.execute("BEGIN")
        assert reader.execute("SELECT * FROM t").fetchall() == []
        for i in range(20):
            rig.run(
                f"BEGIN BATCH INSERT INTO t (id) VALUES ({i}); INSERT INTO u (id) VALUES ({i}); APPLY BATCH"
            )
        rig.settle("t", "u")
    assert (lite.rows("t"), lite.rows("u")) == (rig.source("t"), rig.source("u"))
    assert [rig.status(name).last_error for name in triggers] == [None, None]


def test_a_mirror_leaves_alone_what_is_not_its_own(rig, mirrors):
    rig.run(SIMPLE, "INSERT INTO t (id, v) VALUES (1, 'source')")
    for mirror in mirrors:
        mirror.query("CREATE TABLE t (id integer PRIMARY KEY, note text DEFAULT 'mine')")
        mirror.query("INSERT INTO t (id) VALUES (99)")
    rig.weave(wait=False, **mirrors.triggers())
    for name, mirror in mirrors.by_name.items():
        assert "rows that Weft did not put there" in rig.wait_for(name, state="retrying").last_error
        assert mirror.rows() == [{"id": 99, "note": "mine"}]
        mirror.query("DELETE FROM t")
    rig.run("ALTER TABLE t ADD n int")
    mirrors.settle()
    assert [mirror.rows() for mirror in mirrors] == [
        [{"id": 1, "v": "source", "n": None, "note": "mine"}]
    ] * 2

    rig.weave(wait=False, second=mirrors.triggers()["pg"])
    assert "is the mirror of trigger pg" in rig.wait_for("second", state="retrying").last_error


def test_a_column_of_ones_own_is_taken_over_only_while_it_is_null(rig, mirrors):
    rig.run(SIMPLE, "INSERT INTO t (id) VALUES (1)")
    mirrors.weave()
    for mirror in mirrors:
        mirror.query("ALTER TABLE t ADD note text DEFAULT 'mine'")
    rig.run("ALTER TABLE t ADD note text")
    for name, mirror in mirrors.by_name.items():
        assert "needs a column note" in rig.wait_for(name, state="retrying").last_error
        mirror.query("UPDATE t SET note = null")
    mirrors.check()


def test_of_two_triggers_that_name_one_mirror_at_once_only_one_keeps_it(rig, mirrors):
    rig.run(SIMPLE, "INSERT INTO t (id, v) VALUES (1, 'a')")
    rig.run("CREATE TABLE u (k text PRIMARY KEY)", "INSERT INTO u (k) VALUES ('b')")

    def entry(source):  # Within one entry, the two would be a mistake in the YAML.
        table = f"{rig.keyspace}.{source}"
        triggers = {f"{name}_{source}": m.trigger(table, table="t") for name, m in mirrors.by_name.items()}
        return {"name": "trigger", "as": f"of_{source}", "triggers": triggers}

    rig.host.reload(plugins=[entry("t"), entry("u")])

    def keeper(name):
        now = {source: rig.status(f"{name}_{source}") for source in "tu"}
        refused = [s for s in "tu" if now[s].state == "retrying" and "is the mirror of" in now[s].last_error]
        return len(refused) == 1 and "tu".replace(refused[0], "")

    for name, mirror in mirrors.by_name.items():
        source = wait_until(lambda n=name: keeper(n), "one of them to be refused")
        rig.settle(f"{name}_{source}")
        assert mirror.rows() == rig.source(source)


def test_an_outage_in_a_resync_does_not_begin_it_again_at_each_attempt(rig, pg):
    rig.run(SIMPLE, "INSERT INTO t (id, v) VALUES (1, 'a')")
    rig.weave(pg=pg.trigger(rig.table))
    pg.query("CREATE VIEW report AS SELECT v FROM t")
    rig.call("pause", "pg")
    rig.run("ALTER TABLE t DROP v")
    rig.call("resync", "pg", "--skip-backlog")
    rig.call("resume", "pg")
    first = rig.wait_for("pg", state="retrying")
    assert "other objects depend on it" in first.last_error
    wait_until(lambda: rig.status("pg").last_error_at > first.last_error_at, "another attempt")
    pg.query("DROP VIEW report")
    rig.wait_for("pg", state="following", pending=0, resyncs=1)
    assert pg.rows() == [{"id": 1}]


def test_a_table_of_many_columns_and_a_large_value(rig, mirrors):
    names = [f"v{i}" for i in range(300)]
    rig.run(f"CREATE TABLE t (id int PRIMARY KEY, big text, {', '.join(f'{name} int' for name in names)})")
    mirrors.weave()
    rig.insert(f"id, big, {', '.join(names)}", [(1, "x" * 5_000_000, *range(300))])
    assert len(mirrors.check()) == 1


def test_a_wrong_password_and_a_stopped_server_are_outages(rig, pg, postgres):
    secret = rig.host.folder / "pg.secret"
    secret.write_text("wrong-battery\n")
    rig.run(SIMPLE)
    rig.weave(wait=False, pg=pg.trigger(rig.table, dsn=postgres.dsn("${file:pg.secret}")))
    rig.run("INSERT INTO t (id, v) VALUES (1, 'waits')")
    status = rig.wait_for("pg", state="retrying", pending=1, failed=0)
    assert "password authentication failed" in status.last_error
    shown = rig.host.command("status")
    assert shown.returncode == 1

    secret.write_text(postgres.PASSWORD)
    rig.host.reload()
    rig.settle("pg")
    postgres.stop(crash=True)
    rig.run("INSERT INTO t (id, v) VALUES (2, 'waits too')")
    rig.wait_for("pg", state="retrying", pending=1)
    postgres.start()
    rig.settle("pg")
    assert pg.rows() == rig.source()
    for text in (rig.host.log(), shown.stdout, shown.stderr):
        assert "wrong-battery" not in text and postgres.PASSWORD not in text


def test_a_server_that_never_answers_times_out_and_holds_up_no_reload(rig):
    with socket.create_server(("127.0.0.1", 0)) as silent:

        def trigger(seconds):
            dsn = f"host=127.0.0.1 port={silent.getsockname()[1]} connect_timeout={seconds}"
            return {"table": rig.table, "sink": "postgres", "with": {"dsn": dsn}}

        rig.run(SIMPLE)
        rig.weave(wait=False, pg=trigger(3600))
        with silent.accept()[0]:
            rig.weave(wait=False, pg=trigger(1))
            assert "did not answer in time" in rig.wait_for("pg", state="retrying").last_error


@pytest.mark.parametrize(
    "dsn",
    [
        "password=two s3cret",
        "postgresql://u:s3cret%zz@db/x",
        "postgresql://u:s3cret/x@db/x",
        "postgresql://u:a@s3cret@db/x",
    ],
)
def test_a_malformed_dsn_is_a_mistake_that_does_not_quote_it(new_host, dsn):
    trigger = {"table": "a.b", "sink": "postgres", "with": {"dsn": dsn}}
    done = weft("check", "-c", new_host(plugins=[{"name": "trigger", "triggers": {"x": trigger}}]).config)
    assert done.returncode == 1
    assert "not a PostgreSQL connection string" in done.stdout + done.stderr
    assert "s3cret" not in done.stdout + done.stderr
