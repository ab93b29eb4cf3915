"""Every CQL type through a real cluster: whole, under the right id, and in a field that computes rightly."""

import datetime
import random
import uuid
from decimal import Decimal

import pytest
from cassandra.util import Date, Time
from extremes import REFUSED, TYPES, VALUES
from harness import SEED

EPOCH = datetime.datetime(1970, 1, 1)


def time_uuid(chance):
    return uuid.UUID(int=chance.getrandbits(128), version=1)


# For each type: a random value, and how a query writes one.
ORDERED = {
    "ascii": (lambda r: "".join(r.choices("aB -9", k=r.randint(1, 300))), str),
    "text": (lambda r: "x" * r.choice([0, 300]) + "".join(r.choices("aZé\uffee🧵", k=3)), str),
    "tinyint": (lambda r: r.randint(-128, 127), int),
    "smallint": (lambda r: r.randint(-(2**15), 2**15 - 1), int),
    "int": (lambda r: r.randint(-(2**31), 2**31 - 1), int),
    "bigint": (lambda r: r.randint(-(2**45), 2**45), int),
    "varint": (lambda r: r.randint(-(2**45), 2**45), int),
    "decimal": (lambda r: Decimal(r.randint(-400, 400)) / 4, str),
    "float": (lambda r: r.randint(-(2**20), 2**20) / 8, float),
    "double": (lambda r: r.randint(-(2**40), 2**40) / 8, float),
    "boolean": (lambda r: r.random() < 0.5, bool),
    "blob": (lambda r: r.randbytes(r.randint(0, 200)), lambda v: "0x" + v.hex()),
    "timestamp": (
        lambda r: EPOCH + datetime.timedelta(seconds=r.randint(-(10**10), 10**10)),
        lambda v: v.isoformat() + "Z",
    ),
    "date": (lambda r: Date(r.randint(-100000, 100000)), str),
    "time": (lambda r: Time(r.randrange(86400 * 10**9)), str),
    "inet": (lambda r: f"192.0.2.{r.randrange(256)}", str),
    "uuid": (lambda r: r.choice([time_uuid(r), uuid.UUID(int=r.getrandbits(128), version=4)]), None),
    "timeuuid": (time_uuid, None),
}
SUMMED = ["tinyint", "smallint", "int", "bigint", "varint", "decimal", "float", "double"]


def test_ranges_sorts_and_sums_equal_those_of_the_table(rig, index):
    chance = random.Random(SEED)
    rig.run(f"CREATE TABLE t (id int PRIMARY KEY, {', '.join(f'a_{kind} {kind}' for kind in ORDERED)})")
    rig.weave(es=index.trigger(rig.table))
    # First values from which a cluster would guess the wrong types.
    rig.run(
        "INSERT INTO t (id, a_decimal, a_text) VALUES (0, 10, '2020-01-01')", "DELETE FROM t WHERE id = 0"
    )
    rows = [(i, *(make(chance) for make, _ in ORDERED.values())) for i in range(100)]
    rig.insert(", ".join(["id", *(f"a_{kind}" for kind in ORDERED)]), rows)
    rig.wait_for("es", state="following", pending=0, failed=0, resyncs=0)

    for place, (kind, (_, written)) in enumerate(ORDERED.items(), 1):
        column = f"a_{kind}"
        field = f"{column}.keyword" if kind in ("text", "ascii") else column
        rig.run(f"CREATE TABLE by_{kind} (p int, v {kind}, id int, PRIMARY KEY (p, v, id))")
        put = rig.session.prepare(f"INSERT INTO by_{kind} (p, v, id) VALUES (0, ?, ?)")
        for future in [rig.session.execute_async(put, [row[place], row[0]]) for row in rows]:
            future.result()
        in_order = [str(row.id) for row in rig.session.execute(f"SELECT id FROM by_{kind} WHERE p = 0")]
        if kind in ("uuid", "timeuuid", "varint", "decimal", "inet"):
            assert index.ids(sort=[f"weft_sort.{column}", "id"]) == in_order, kind
        if not written:
            assert index.ids(query={"term": {field: str(rows[5][place])}}) == ["5"]
            continue
        assert index.ids(sort=[field, "id"]) == in_order, kind
        for operator, name in {">": "gt", "<=": "lte"}.items():
            bound = chance.choice(rows)[place]
            select = rig.session.prepare(f"SELECT id FROM t WHERE {column} {operator} ? ALLOW FILTERING")
            found = index.ids(query={"range": {field: {name: written(bound)}}})
            assert set(found) == {str(row.id) for row in rig.session.execute(select, [bound])}, (kind, name)

    sums = index.search(size=0, aggs={kind: {"sum": {"field": f"a_{kind}"}} for kind in SUMMED})[
        "aggregations"
    ]
    for kind in SUMMED:
        assert float(sums[kind]["value"]) == float(sum(row[f"a_{kind}"] for row in rig.source())), kind


def test_counters_and_the_parts_of_values_are_summed_and_found(rig, cluster):
    counts, parts = cluster.index("counts"), cluster.index("parts")
    rig.run("CREATE TABLE c (id int PRIMARY KEY, n counter)")
    rig.run("CREATE TABLE t (id int PRIMARY KEY, m map<text, decimal>, pair tuple<int, text>, v varint)")
    rig.weave(counts=counts.trigger(f"{rig.keyspace}.c"), parts=parts.trigger(rig.table))
    rig.run(*(f"UPDATE c SET n = n + {2**40} WHERE id = {i % 2}" for i in range(3)))
    rig.run(f"INSERT INTO t (id, m, pair, v) VALUES (1, {{'a.b': 10, 'c': 11}}, (9, 'x'), {2**53 + 1})")
    rig.run(f"INSERT INTO t (id, m, pair, v) VALUES (2, {{'a.b': 10.75}}, (10, 'y'), {2**53})")
    rig.settle("counts", "parts")
    assert counts.search(aggs={"n": {"sum": {"field": "n"}}})["aggregations"]["n"]["value"] == 3 * 2**40
    entry = [{"term": {"m.key.keyword": "a.b"}}, {"range": {"m.value": {"gt": 10.5}}}]
    assert parts.ids(query={"nested": {"path": "m", "query": {"bool": {"filter": entry}}}}) == ["2"]
    assert parts.ids(query={"match": {"m.key": "c"}}) == ["1"]
    assert parts.ids(query={"range": {"pair.0": {"gt": 9}}}) == ["2"]
    assert parts.ids(query={"range": {"v.long": {"gt": 2**53}}}) == ["1"]
    assert parts.ids(query={"term": {"v.keyword": str(2**53)}}) == ["2"]
    assert parts.ids(sort="weft_sort.v") == ["2", "1"]


def test_every_extreme_arrives_whole_or_is_set_aside_with_its_column_named(rig, index):
    columns = {f"c{i}": kind for i, kind in enumerate(VALUES)}
    rig.run(*TYPES, f"CREATE TABLE t (id text PRIMARY KEY, {', '.join(map(' '.join, columns.items()))})")
    rig.weave(es=index.trigger(rig.table))
    wanted, refused = {}, []
    for column, kind in columns.items():
        for i, (literal, value) in enumerate(VALUES[kind]):
            key = f"{kind} {i}"
            rig.run(f"INSERT INTO t (id, {column}) VALUES ('{key}', {literal})")
            if value is REFUSED:
                refused.append(column)
            else:
                wanted[key] = {"id": key} if value is None else {"id": key, column: value}
    rig.settle("es")
    assert index.documents() == wanted
    reasons = [row.reason for row in rig.call("errors", "es")]
    for column, reason in zip(refused, reasons, strict=True):
        assert f"field [{column}" in reason or f"column {column} " in reason
    assert rig.status("es").last_error is None

    rig.run(
        *(
            f"DELETE FROM t WHERE id = '{row.id}'"
            for row in rig.session.execute("SELECT id FROM t")
            if row.id not in wanted
        )
    )
    rig.call("replay", "es")
    rig.wait_for("es", pending=0, failed=0, resyncs=0)
    assert rig.host.command("trigger", "verify", "es").returncode == 0


def test_names_that_a_cluster_would_refuse_gain_a_hash(rig, index):
    names = [
        "_version",
        "_id",
        "_source",
        "_routing",
        "a",
        "a.b",
        ".",
        " ",
        "*",
        "weft_version",
        "_mine",
        "Ü",
    ]
    quoted = [f'"{name}"' for name in names]
    rig.run(f"CREATE TABLE t (id int PRIMARY KEY, {', '.join(f'{name} int' for name in quoted)})")
    rig.weave(es=index.trigger(rig.table))
    rig.insert(", ".join(["id", *quoted]), [(99, *range(len(names)))])
    rig.wait_for("es", pending=0, failed=0)
    fields = {value: field for field, value in index.documents()["99"].items() if field != "id"}
    for i, name in enumerate(names):
        assert index.ids(query={"term": {fields[i]: i}}) == ["99"]
        kept = name in ("a", "_mine", "Ü")
        assert fields[i] == name if kept else fields[i][:-9] == name.replace(".", "_").replace("*", "_")


def test_a_very_wide_or_deep_table_fits(rig, index):
    columns = [*(f"t{i} text" for i in range(600)), *(f"m{i} map<int, int>" for i in range(60))]
    rig.run(f"CREATE TABLE t (id int PRIMARY KEY, {', '.join(columns)}, deep {'tuple<' * 22}int{'>' * 22})")
    rig.weave(es=index.trigger(rig.table))
    rig.run(f"INSERT INTO t (id, t599, m59, deep) VALUES (1, 'x', {{2: 3}}, {'(' * 22}7{')' * 22})")
    rig.wait_for("es", pending=0, failed=0)
    deep = 7
    for _ in range(22):
        deep = {"0": deep}
    assert index.documents() == {"1": {"id": 1, "t599": "x", "m59": [{"key": 2, "value": 3}], "deep": deep}}


DISTINCT_KEYS = {
    "decimal": ["1.0", "1.00", "1", "blob_as_decimal(0x000000000001)"],
    "varint": ["1", "blob_as_varint(0x0001)", "blob_as_varint(0x)"],
    "boolean": ["true", "blob_as_boolean(0x02)"],
    "double": ["0.0", "-0.0", "NaN", "blob_as_double(0x7ff8000000000001)", "Infinity", "-Infinity"],
    "text": ["'a'", "'A'", "'[\"a\"]'", "'[#'", "'null'", "'1'", "'01'", f"'{'x' * 600}'", f"'{'x' * 601}'"],
    "timestamp": ["0", "-62167219200000", "-62135596800000"],  # The years 0 and 1.
    "tuple<int, text>": ["(1, 'null')", "(1)", "(1, null)", "(1, '')", "(null, '')", "(blob_as_int(0x), '')"],
}


@pytest.mark.parametrize("key", ["k", "(k, c)", "k, c"])
def test_distinct_keys_never_share_an_id(rig, cluster, key):
    tables = {f"t{i}": kind for i, kind in enumerate(DISTINCT_KEYS)}
    for name, kind in tables.items():
        rig.run(f"CREATE TABLE {name} (k {kind}, c int, PRIMARY KEY ({key}))")
    cluster.index("t3")("PUT", body={"mappings": {"properties": {"k": {"type": "keyword"}}}})  # It takes NaN.
    rig.weave(**{name: cluster.index(name).trigger(f"{rig.keyspace}.{name}") for name in tables})
    for name, kind in tables.items():
        keys = [k for k in DISTINCT_KEYS[kind] if key == "(k, c)" or not k.endswith("(0x)")]
        rig.run(*(f"INSERT INTO {name} (k, c) VALUES ({k}, 0)" for k in keys))
        rig.run(f"DELETE FROM {name} WHERE k = {keys[0]}" + ("" if key == "k" else " AND c = 0"))
        rig.wait_for(name, pending=0, failed=0)
        assert (
            len(cluster.index(name).ids()) == len(keys) - 1 == len(rig.host.rows(f"SELECT c FROM {name}"))
        ), kind


def test_one_row_has_one_id_however_its_clustering_value_is_written(rig, index):
    rig.run("CREATE TABLE t (p int, c decimal, v int, PRIMARY KEY (p, c))")
    rig.weave(es=index.trigger(rig.table))
    rig.run(*(f"INSERT INTO t (p, c, v) VALUES (1, {c}, {v})" for v, c in enumerate(["1.50", "1.5", "2.0"])))
    rig.run("DELETE FROM t WHERE p = 1 AND c = 2.000")
    rig.settle("es")
    assert index.documents() == {"[1,1.5]": {"p": 1, "c": Decimal("1.5"), "v": 1}}
