"""INSERT, UPDATE, DELETE and BATCH, through the stock driver."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from cassandra import InvalidRequest
from cassandra.protocol import SyntaxException
from cassandra.query import UNSET_VALUE, BatchStatement, BatchType
from statements import Keyspace


@pytest.fixture
def cql(shared_host):
    made = Keyspace(shared_host)
    made("CREATE TABLE t (k int, c int, s text static, v text, n int, PRIMARY KEY (k, c))")
    return made


def test_unset_leaves_a_value_and_null_deletes_it(cql):
    insert = "INSERT INTO t (k, c, v, n) VALUES (?, ?, ?, ?)"
    cql(insert, 1, 1, "kept", 5)
    cql(insert, 1, 1, UNSET_VALUE, None)
    assert cql("SELECT v, n FROM t") == [("kept", None)]


def test_an_inserted_row_outlives_its_cells_and_an_updated_one_does_not(cql):
    cql("INSERT INTO t (k, c, v) VALUES (1, 1, 'a')")
    cql("UPDATE t SET v = 'b' WHERE k = 1 AND c = 2")
    cql("DELETE v FROM t WHERE k = 1 AND c IN (1, 2)")
    assert cql("SELECT c, v FROM t") == [(1, None)]


def test_the_latest_timestamp_wins_and_can_be_read_with_the_ttl(cql):
    cql("UPDATE t USING TIMESTAMP ? AND TTL ? SET v = 'new' WHERE k = 1 AND c = 1", 20, 5000)
    cql("INSERT INTO t (k, c, v, n) VALUES (1, 1, 'old', 7) USING TIMESTAMP 10")
    [(v, written, left, forever)] = cql("SELECT v, writetime(v), ttl(v), ttl(n) FROM t")
    assert (v, written, forever) == ("new", 20, None)
    assert 4000 < left <= 5000


def test_collections_are_edited_by_element(cql):
    cql("CREATE TABLE c (k int PRIMARY KEY, l list<int>, s set<text>, m map<text, int>)")
    cql("INSERT INTO c (k, l, s, m) VALUES (1, [2, 3, 3], {'b', 'a', 'b'}, {'x': 1, 'y': 2})")
    for change in ["l = [1] + l", "l = l + [4]", "l = l - [3]", "l[1] = 9", "s += {'c'}", "s = s - {'a'}"]:
        cql(f"UPDATE c SET {change} WHERE k = 1")
    cql("UPDATE c SET m[?] = ?, m = m - ? WHERE k = 1", "z", 3, {"x"})
    cql("DELETE l[0], m['y'] FROM c WHERE k = 1")
    assert cql("SELECT l, s, m FROM c") == [([9, 4], {"b", "c"}, {"z": 3})]
    cql.refuses("UPDATE c SET l[5] = 1 WHERE k = 1", saying="(?i)index")


def test_user_types_are_edited_by_field_unless_frozen(cql):
    cql("CREATE TYPE place (city text, zip int)")
    cql("CREATE TABLE u (k int PRIMARY KEY, p place, f frozen<place>, pair tuple<int, text>)")
    cql("INSERT INTO u (k, p, f, pair) VALUES (1, {city: 'Oslo'}, {zip: ?}, (?, 'b'))", 7, 8)
    cql("UPDATE u SET p.zip = 150 WHERE k = 1")
    assert cql("SELECT p.city, p.zip, f.city, f.zip, pair FROM u") == [("Oslo", 150, None, 7, (8, "b"))]
    cql.refuses("UPDATE u SET f.zip = 1 WHERE k = 1", saying="not frozen")


def test_counters_add_up(cql):
    cql("CREATE TABLE hits (k int PRIMARY KEY, n counter)")
    cql.fill("UPDATE hits SET n = n + ? WHERE k = 1", [(i,) for i in range(100)])
    cql(
        "BEGIN COUNTER BATCH UPDATE hits SET n = n -1 WHERE k = 1;"
        " UPDATE hits SET n -= 9 WHERE k = 1 APPLY BATCH"
    )
    assert cql("SELECT n FROM hits") == [(4940,)]
    cql.refuses("UPDATE hits SET n = 1 WHERE k = 1", saying="incremented")
    cql.refuses("BEGIN BATCH UPDATE hits SET n += 1 WHERE k = 1 APPLY BATCH", saying="logged batch")


def test_a_partition_with_only_statics_shows_as_one_row(cql):
    cql("INSERT INTO t (k, s) VALUES (1, 'shared')")
    assert cql("SELECT * FROM t") == [(1, None, "shared", None, None)]
    assert cql("SELECT * FROM t WHERE k = 1 AND c > 0") == []
    cql("INSERT INTO t (k, c) VALUES (1, 4)")
    assert cql("SELECT c, s FROM t") == [(4, "shared")]


def test_insert_json_nulls_or_keeps_what_it_leaves_out(cql):
    cql("INSERT INTO t JSON ?", json.dumps({"k": 1, "c": 2, "v": 'é"', "n": 3}))
    cql("""INSERT INTO t JSON '{"k": 1, "c": 2, "n": 4}' DEFAULT UNSET""")
    assert json.loads(cql.column("SELECT JSON v, n AS m FROM t")[0]) == {"v": 'é"', "m": 4}
    cql("""INSERT INTO t JSON '{"k": 1, "c": 2}'""")
    assert cql("SELECT v, n FROM t") == [(None, None)]


def test_a_condition_that_fails_shows_what_is_there(cql):
    insert = "INSERT INTO t (k, c, v) VALUES (1, 1, 'a') IF NOT EXISTS"
    assert cql("DELETE FROM t WHERE k = 1 AND c = 1 IF EXISTS") == [(False,)]
    assert cql(insert) == [(True,)]
    assert cql(insert) == [(False, 1, 1, None, None, "a")]
    assert cql("UPDATE t SET n = 1 WHERE k = 1 AND c = 1 IF v = 'b' AND n = null") == [(False, "a", None)]
    assert cql("UPDATE t SET n = 1 WHERE k = 1 AND c = 1 IF v IN ('a', 'b') AND n != 3") == [(True,)]
    assert cql("SELECT n FROM t") == [(1,)]


def test_a_conditional_batch_is_applied_whole_or_not_at_all(cql):
    cql("INSERT INTO t (k, c, s, v) VALUES (1, 1, 'one', 'a')")
    batch = """BEGIN BATCH UPDATE t SET s = 'two' WHERE k = 1 IF s = ?;
               INSERT INTO t (k, c) VALUES (1, 2); DELETE FROM t WHERE k = 1 AND c = 1 APPLY BATCH"""
    assert cql(batch, "other") == [(False, 1, 1, "one")]
    assert cql("SELECT c, s FROM t") == [(1, "one")]
    assert cql(batch, "one") == [(True,)]
    assert cql("SELECT c, s FROM t") == [(2, "two")]


def test_a_conditional_batch_can_replace_a_partition(cql):
    cql("INSERT INTO t (k, c, s) VALUES (1, 1, 'one')")
    cql("""BEGIN BATCH DELETE FROM t WHERE k = 1; UPDATE t SET s = 'two' WHERE k = 1 IF s = 'one';
           INSERT INTO t (k, c) VALUES (1, 2) APPLY BATCH""")
    assert cql("SELECT c, s FROM t") == [(2, "two")]


def test_a_conditional_write_adds_to_what_is_stored(cql):
    cql("INSERT INTO t (k, c, s, n) VALUES (1, 1, 'a', 1)")
    add = "UPDATE t SET n = n + 2, s = s + 'b', v = v + 'c' WHERE k = 1 AND c = 1"
    assert cql(f"{add} IF n = 1") == [(True,)]
    assert cql("UPDATE t SET n = n + 1 WHERE k = 2 AND c = 1 IF n = null") == [(True,)]
    assert cql("SELECT s, v, n FROM t") == [("ab", None, 3)]
    cql.refuses(add, saying="an IF so that the row is read")


def test_a_long_list_is_edited_in_one_pass(cql):
    """A pass for each element would take minutes."""
    cql("CREATE TABLE lists (k int PRIMARY KEY, l list<int>)")
    cql("INSERT INTO lists (k, l) VALUES (0, ?)", range(200_000))
    cql("UPDATE lists SET l = l - ? WHERE k = 0", range(1, 199_999))
    cql("UPDATE lists SET l[1] = 7 WHERE k = 0")
    assert cql("SELECT l FROM lists") == [([0, 7],)]


def test_racing_conditional_increments_lose_none(cql):
    cql("INSERT INTO t (k, c, n) VALUES (1, 1, 0)")
    swap = cql.session.prepare("UPDATE t SET n = ? WHERE k = 1 AND c = 1 IF n = ?")

    def increment(_):
        seen = 0
        while not (answer := cql.session.execute(swap, (seen + 1, seen)).one())[0]:
            seen = answer[1]

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(increment, range(40)))
    assert cql("SELECT n FROM t") == [(40,)]


def test_a_batch_of_the_protocol_mixes_prepared_and_plain_and_fails_whole(cql):
    insert = cql.session.prepare("INSERT INTO t (k, c, v) VALUES (:k, :c, :v)")
    batch = BatchStatement(BatchType.UNLOGGED).add(insert, {"k": 1, "c": 1, "v": "a"})
    cql.session.execute(batch.add("UPDATE t SET n = 2 WHERE k = 1 AND c = 1"))
    with pytest.raises(InvalidRequest, match="null value"):
        cql.session.execute(BatchStatement().add(insert, (2, 1, "b")).add(insert, (2, None, "b")))
    assert cql("SELECT k, v, n FROM t") == [(1, "a", 2)]


def test_a_prepared_statement_names_its_markers_and_its_routing_key(cql):
    prepared = cql.session.prepare("UPDATE t USING TTL ? SET v = :text WHERE c IN ? AND k = ?")
    assert [marker.name for marker in prepared.column_metadata] == ["[ttl]", "text", "in(c)", "k"]
    assert prepared.routing_key_indexes == [3]


def test_a_prepared_statement_follows_its_table_when_that_is_made_again(cql):
    insert = cql.session.prepare("INSERT INTO t (k, c, v) VALUES (?, 1, 'x')")
    cql("DROP TABLE t")
    cql("CREATE TABLE t (k int, c int, a int, v text, PRIMARY KEY (k, c))")
    cql.session.execute(insert, [1])
    assert cql("SELECT * FROM t") == [(1, 1, None, "x")]


def test_wrong_writes_are_refused_with_the_cause(cql):
    for text, saying in [
        ("INSERT INTO t (k, v) VALUES (1, 'a')", "clustering keys are missing: c"),
        ("INSERT INTO t (k, c, c) VALUES (1, 1, 1)", "duplicates"),
        ("INSERT INTO t (k, c) VALUES (1)", "Unmatched"),
        ("INSERT INTO t (k, c, vv) VALUES (1, 1, 'a')", 'did you mean "v"'),
        ("INSERT INTO t (k, c, n) VALUES (1, 1, 'a')", "n"),
        ("INSERT INTO t (k, c) VALUES (1, 1) USING TTL -1", "greater or equal to 0"),
        ("UPDATE t SET c = 2 WHERE k = 1 AND c = 1", "PRIMARY KEY part c"),
        ("UPDATE t SET n = n + 1 WHERE k = 1 AND c = 1", "counter"),
        ("UPDATE t SET s = 'a' WHERE k = 1 AND c = 1", "only static columns"),
        ("UPDATE t USING TIMESTAMP 1 SET n = 1 WHERE k = 1 AND c = 1 IF EXISTS", "custom timestamp"),
        ("DELETE v FROM t WHERE k = 1 AND c > 1", "Range deletions"),
        ("DELETE FROM t WHERE k = 1 AND v = 'a'", "Non PRIMARY KEY"),
        ("DELETE FROM t WHERE c = 1", "partition key parts are missing"),
        (
            "BEGIN BATCH DELETE FROM t WHERE k = 1 AND c = 1 IF EXISTS;"
            " DELETE FROM t WHERE k = 2 APPLY BATCH",
            "multiple partitions",
        ),
        ("GRANT SELECT ON t TO somebody", "Roles and permissions .* not supported"),
    ]:
        cql.refuses(text, saying=saying)
    cql.refuses(
        "UPDATE t SET n = 1, n = 2 WHERE k = 1 AND c = 1", saying="incompatible", error=SyntaxException
    )
    assert cql("SELECT * FROM t") == []
