"""Vectors, and the odd values that Cassandra stores, through selects, indexes, cells and sinks."""

import json
import struct

import pytest
from conftest import ON_CASSANDRA
from harness import wait_until
from referee.protocol import Connection

pytest_plugins = ["sinks"]

SURROGATE = bytes.fromhex("61eda0bd")
LIST_WITH_NULL = struct.pack(">iiii", 2, 4, 7, -1)
CLUSTERING = "v" if ON_CASSANDRA else "c"  # Cassandra cannot compare such a list.


@pytest.fixture
def raw(rig):
    """Runs a statement with values as bytes, and gives its rows as bytes."""
    connection = Connection(rig.host.address)

    def run(text, *values, **options):
        reply = connection.query(text, bound=values, **options)
        assert reply.ok, reply.message
        return reply

    run(f"USE {rig.keyspace}")
    yield run
    connection.close()


def weave(rig, indexes, triggers):
    defined = {name: {"table": rig.table, "columns": columns} for name, columns in indexes.items()}
    rig.host.reload(
        plugins=[{"name": "index", "indexes": defined}, {"name": "trigger", "triggers": triggers}]
    )
    rig.settle(*triggers)
    wait_until(lambda: {row[0] for row in rig.host.rows("SELECT state FROM weft.indexes")} == {"ready"})


def test_vectors_are_stored_indexed_and_delivered(rig, mirrors, pg, lite, receiver):
    rig.run(
        "CREATE TABLE t (id vector<int, 2> PRIMARY KEY, n int, e vector<float, 3>, w vector<text, 2>,"
        " deep vector<vector<smallint, 1>, 2>)",
        "INSERT INTO t (id, n, e, w, deep) VALUES ([1, 2], 5, [0.5, -1, 3], ['é', ''], [[1], [2]])",
    )
    weave(rig, {"by_n": ["n", "e", "w", "deep"]}, mirrors.triggers() | {"web": receiver.trigger(rig.table)})
    rig.host.restart()
    rig.run("INSERT INTO t (id, n) VALUES ([3, 4], 5)")
    full = {"id": [1, 2], "n": 5, "e": [0.5, -1, 3], "w": ["é", ""], "deep": [[1], [2]]}
    bare = dict.fromkeys(full) | {"id": [3, 4], "n": 5}

    ordered = rig.host.rows(f"SELECT JSON * FROM {rig.table} WHERE n = 5 ORDER BY e")
    assert [json.loads(row) for (row,) in ordered] == [bare, full]
    rig.settle("pg", "lite", "web")
    for mirror in mirrors:
        assert sorted(mirror.rows(), key=lambda row: row["id"]) == [full, bare]
    assert pg.query("SELECT pg_typeof(e)::text AS type FROM t LIMIT 1") == [{"type": "real[]"}]
    assert [change["after"] for change in receiver.changes() if change["after"]][-1] == bare
    assert full in [change["after"] for change in receiver.changes()]
    assert rig.host.json("cql", "-e", f"SELECT e FROM {rig.table} WHERE id = [1, 2]") == [{"e": full["e"]}]
    for command in (["trigger", "verify", "pg"], ["trigger", "verify", "lite"], ["index", "verify", "by_n"]):
        assert rig.host.command(*command).returncode == 0


def test_text_that_is_not_utf8_and_null_in_a_frozen_list_stop_nothing(rig, raw, mirrors, pg, lite, receiver):
    rig.run(f"CREATE TABLE t (k text, c frozen<list<int>>, v text, n int, PRIMARY KEY (k, {CLUSTERING}))")
    seven, empty = struct.pack(">iii", 1, 4, 7), struct.pack(">i", 0)
    rows = [
        (SURROGATE, seven, b"odd key", b""),
        (b"a", seven, b"A" + SURROGATE, b""),
        (b"a", LIST_WITH_NULL, b"\xc0\x80", b""),
        (b"b", LIST_WITH_NULL, b"plain", b""),
        (b"b", empty, b"plain too", b""),
    ]
    for row in rows:
        raw("INSERT INTO t (k, c, v, n) VALUES (?, ?, ?, ?)", *row)
    weave(
        rig,
        {"by_v": ["v"], "folded": ["casefold(v)"]},
        mirrors.triggers() | {"web": receiver.trigger(rig.table)},
    )

    for row in rows:
        assert row in raw("SELECT k, c, v, n FROM t WHERE v = ?", row[2]).rows
    # Cassandra cannot go on from a key that is not UTF-8.
    pages = [raw("SELECT k, c, v, n FROM t", page_size=100 if ON_CASSANDRA else 1)]
    while pages[-1].token:
        pages.append(raw("SELECT k, c, v, n FROM t", page_size=1, paging_state=pages[-1].token))
    assert sorted(row for page in pages for row in page.rows) == sorted(rows)
    assert raw("SELECT k FROM t WHERE casefold(v) = ?", "aa\ufffd\ufffd\ufffd".encode()).rows == [(b"a",)]
    assert rig.host.command("index", "verify", "by_v").returncode == 0

    found = lite.query("SELECT CAST(k AS blob) AS k, CAST(v AS blob) AS v FROM t")
    assert sorted((row["k"], row["v"]) for row in found) == sorted((k, v) for k, _, v, _ in rows)
    assert sorted((row["c"] for row in pg.rows()), key=len) == [[], [7, None]]
    reasons = [row["reason"] for row in rig.host.json("trigger", "errors", "pg")]
    assert len(reasons) == 3
    assert all("PostgreSQL cannot hold text that is not UTF-8" in reason for reason in reasons)
    delivered = [change["after"] for change in receiver.changes() if change["after"]]
    assert {"k": "a", "c": [7, None], "v": "\ufffd\ufffd", "n": ""} in delivered
    assert len(delivered) == len(rows)

    raw("DELETE FROM t WHERE k = ?", SURROGATE)
    assert raw("SELECT k FROM t WHERE v = 'odd key'").rows == []


def test_their_cells_are_listed_and_loaded_again(rig, raw):
    key = "PRIMARY KEY (k))" if ON_CASSANDRA else "PRIMARY KEY (k, c))"
    rig.run("CREATE TABLE t (k text, c frozen<list<int>>, v text, e vector<float, 2>, " + key)
    raw("INSERT INTO t (k, c, v, e) VALUES (?, ?, ?, [1.5, 2])", SURROGATE, LIST_WITH_NULL, SURROGATE)
    rig.run("INSERT INTO t (k, c, v) VALUES ('a', [1], 'passing') USING TTL 5000 AND TIMESTAMP 77")
    everything = "SELECT k, c, v, e, writetime(v), writetime(e) FROM t"
    before = raw(everything).rows
    listed = rig.host.command("cells", rig.table)
    assert listed.returncode == 0, listed.stderr
    rig.run("TRUNCATE t")
    loaded = rig.host.command("cells", rig.table, "--load", "-", input=listed.stdout)
    assert loaded.returncode == 0, loaded.stderr
    assert raw(everything).rows == before
    ((left,),) = rig.host.rows(f"SELECT ttl(v) FROM {rig.table} WHERE k = 'a'")
    assert 4000 < left <= 5000
