"""SELECT by the primary key and by scanning, its paging, and the limits on statements."""

import itertools
import operator
import random
import re

import pytest
from cassandra import InvalidRequest
from cassandra.protocol import SyntaxException
from harness import ROOT, SEED, scaled
from statements import Keyspace

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
MEBIBYTE = 1 << 20


@pytest.fixture
def cql(shared_host):
    return Keyspace(shared_host)


@pytest.fixture
def grid(cql):
    """Partitions 1 to 3 of nine rows each, and partition 4 with only a static value."""
    cql("CREATE TABLE t (k int, a int, b int, s int static, v int, PRIMARY KEY (k, a, b))")
    rows = itertools.product(range(1, 4), range(3), range(3))
    cql.fill(
        "INSERT INTO t (k, a, b, s, v) VALUES (?, ?, ?, ?, ?)", [(k, a, b, k, a * b) for k, a, b in rows]
    )
    cql("INSERT INTO t (k, s) VALUES (4, 4)")
    return cql


def random_slice(rng):
    """Relations on (a, b, c), and the same as a test of a key."""
    fixed = rng.randrange(3)
    allowed = [rng.sample(range(4), rng.randint(1, 3)) for _ in range(fixed)]
    texts = [f"{name} IN ({str(values)[1:-1]})" for name, values in zip("abc", allowed, strict=False)]
    ends = []
    for symbols in rng.sample([("<", "<="), (">", ">=")], rng.randint(1, 2)):
        symbol, end = rng.choice(symbols), [rng.randrange(3) for _ in range(rng.randint(1, 3 - fixed))]
        texts.append(f"({', '.join('abc'[fixed : fixed + len(end)])}) {symbol} ({str(end)[1:-1]})")
        ends.append((COMPARISONS[symbol], tuple(end)))

    def holds(key):
        return all(key[i] in allowed[i] for i in range(fixed)) and all(
            compare(key[fixed : fixed + len(end)], end) for compare, end in ends
        )

    return " AND ".join(texts), holds


@pytest.mark.parametrize("orders", ["ASC ASC ASC", "ASC DESC ASC", "DESC DESC ASC"])
def test_slices_select_and_delete_what_a_model_does_in_any_clustering_order(cql, orders):
    rng, orders = random.Random(f"{SEED} {orders}"), orders.split()
    cql(f"""CREATE TABLE t (k int, a int, b int, c int, PRIMARY KEY (k, a, b, c))
            WITH CLUSTERING ORDER BY (a {orders[0]}, b {orders[1]}, c {orders[2]})""")
    signs = [1 if order == "ASC" else -1 for order in orders]
    keys = sorted(itertools.product(range(3), repeat=3), key=lambda key: list(map(operator.mul, key, signs)))
    insert = "INSERT INTO t (k, a, b, c) VALUES (?, ?, ?, ?)"
    for partition in range(scaled(25)):
        cql.fill(insert, [(partition, *key) for key in keys])
        text, holds = random_slice(rng)
        where, page = f"WHERE k = {partition} AND {text}", rng.choice([1, 2, 5, 100])
        expected, backwards = list(filter(holds, keys)), "DESC" if signs[0] > 0 else "ASC"
        assert cql(f"SELECT a, b, c FROM t {where}", page=page) == expected, where
        assert cql(f"SELECT a, b, c FROM t {where} ORDER BY a {backwards}", page=page) == expected[::-1], (
            where
        )
        cql(f"DELETE FROM t {where}")
        assert cql(f"SELECT a, b, c FROM t WHERE k = {partition}") == [k for k in keys if not holds(k)], where


def test_every_page_size_gives_the_same_rows(grid):
    for text, count in [
        ("SELECT * FROM t", 28),
        ("SELECT * FROM t LIMIT 11", 11),
        ("SELECT * FROM t WHERE k IN (4, 2, 1, 9)", 19),
        ("SELECT * FROM t WHERE k IN (1, 2) AND a IN (0, 2) AND b IN (1, 2, 3)", 8),
        ("SELECT * FROM t WHERE v > 1 ALLOW FILTERING", 9),
        ("SELECT * FROM t WHERE (a, b) < (1, 1) ALLOW FILTERING", 12),
        ("SELECT * FROM t PER PARTITION LIMIT 4", 13),
        ("SELECT * FROM t WHERE k IN (1, 2) AND a IN (0, 1, 2) PER PARTITION LIMIT 4 LIMIT 7", 7),
        ("SELECT DISTINCT k, s FROM t", 4),
        ("SELECT DISTINCT k FROM t WHERE k IN (1, 3, 4)", 3),
        ("SELECT k, a, sum(v) FROM t GROUP BY k, a", 10),
        ("SELECT k, a, count(*) FROM t GROUP BY k, a PER PARTITION LIMIT 2 LIMIT 6", 6),
    ]:
        whole = grid(text, page=None)
        assert len(whole) == count, text
        for page in (1, 2, 3, 7):
            assert grid(text, page=page) == whole, (text, page)


def test_aggregates_combine_groups_or_everything(grid):
    assert grid("SELECT count(*), count(v), min(v), max(v), sum(v), avg(v) FROM t", page=2) == [
        (28, 27, 0, 4, 27, 1)
    ]
    assert grid("SELECT a, b, sum(v) + 1 FROM t WHERE k = 1 GROUP BY a") == [(0, 0, 1), (1, 0, 4), (2, 0, 7)]
    assert grid("SELECT k, count(*) FROM t WHERE k = 9") == [(None, 0)]
    assert grid("SELECT count(*) FROM t WHERE k = 9 GROUP BY k") == []


def test_selectors_compute_and_are_named_as_in_cassandra(grid):
    result = grid.execute(
        "SELECT v * 2 + a AS x, CAST(v AS text), max(b), count(*), [a, v]"
        " FROM t WHERE k = 1 AND (a, b) = (2, 2)"
    )
    assert result.column_names == ["x", "cast(v as text)", "system.max(b)", "count", "[a, v]"]
    assert tuple(result.one()) == (10, "4", 2, 1, [2, 4])


def test_rows_of_several_partitions_are_sorted_together_when_not_paged(grid):
    text = "SELECT k, b FROM t WHERE k IN (2, 1) AND a = 1 ORDER BY b DESC LIMIT 3"
    assert grid(text, page=None) == [(1, 2), (2, 2), (1, 1)]
    grid.refuses(text, saying="Cannot page queries with both ORDER BY and a IN")


def test_token_ranges_divide_the_table(grid):
    tokens = grid.column("SELECT DISTINCT token(k) FROM t")
    assert tokens == sorted(tokens)
    between = "SELECT DISTINCT token(k) FROM t WHERE token(k) > ? AND token(k) <= ?"
    assert grid.column(between, tokens[0], tokens[2], page=1) == tokens[1:3]
    assert grid.column(between, tokens[1], -(2**63)) == tokens[2:]


@pytest.mark.embedded
def test_under_byte_order_a_range_of_keys_is_a_slice(new_host):
    cql = Keyspace(new_host(storage={"path": "data", "partitioner": "byte_ordered"}).start())
    cql("CREATE TABLE t (k text PRIMARY KEY)")
    cql.fill("INSERT INTO t (k) VALUES (?)", "edcba")
    for where in ["token(k) > token('a') AND token(k) <= token('d')", "k > 'a' AND k <= 'd' ALLOW FILTERING"]:
        assert cql.column(f"SELECT k FROM t WHERE {where}", page=2) == ["b", "c", "d"]
        assert cql.column(f"EXPLAIN SELECT k FROM t WHERE {where}") == ["token range"]


def test_collections_are_filtered_and_selected_in_part(cql):
    cql("CREATE TABLE t (k int PRIMARY KEY, s set<int>, m map<text, int>)")
    cql("INSERT INTO t (k, s, m) VALUES (1, {1, 2, 3}, {'a': 1, 'b': 2}) USING TIMESTAMP 5")
    cql("INSERT INTO t (k, s, m) VALUES (2, {3}, {'b': 1})")
    for where, keys in [
        ("s CONTAINS 3 AND s CONTAINS 1", [1]),
        ("m CONTAINS 1", [1, 2]),
        ("m CONTAINS KEY 'a'", [1]),
        ("m['b'] = 1", [2]),
    ]:
        assert sorted(cql.column(f"SELECT k FROM t WHERE {where} ALLOW FILTERING")) == keys
    assert cql("SELECT s[2..], m['b'], writetime(m) FROM t WHERE k = 1") == [({2, 3}, 2, [5, 5])]


def test_a_series_is_grouped_by_the_hour(cql):
    cql("CREATE TABLE t (k int, at timestamp, v double, parts map<text, int>, PRIMARY KEY (k, at))")
    rows = [(minutes * 60_000, -minutes / 4, {"a": minutes, "b": 1}) for minutes in (0, 59, 60)]
    cql.fill("INSERT INTO t (k, at, v, parts) VALUES (0, ?, ?, ?)", rows)
    assert cql(
        "SELECT toUnixTimestamp(floor(at, 1h)), round(abs(min(v))), sum(collection_sum(map_values(parts)))"
        " FROM t WHERE k = 0 GROUP BY floor(at, 1h)"
    ) == [(0, 15, 61), (3_600_000, 15, 61)]
    assert cql("SELECT count(*) FROM t WHERE k = 0 AND at > ?", None) == [(3,)]
    assert cql("SELECT count(*) FROM t WHERE at > ? ALLOW FILTERING", None) == [(3,)]
    assert cql("SELECT count(*) FROM t WHERE at < ? ALLOW FILTERING", None) == [(0,)]
    cql.refuses("DELETE FROM t WHERE k = 0 AND at > ?", None, saying="null value")
    cql.refuses(
        "SELECT exp(CAST(v AS decimal)) FROM t", saying="exp of a varint or a decimal is not supported"
    )
    cql.refuses("SELECT v FROM t WHERE k = 0 AND at = '2024-03-01 11:06 PST'", saying="named time zones")


def test_what_the_key_cannot_serve_is_refused(grid):
    for rest, saying in [
        ("WHERE v = 1", "use ALLOW FILTERING"),
        ("WHERE a = 1", "use ALLOW FILTERING"),
        ("WHERE k = 1 AND b = 1", 'preceding column "a" is not restricted'),
        ("WHERE k = 1 AND a > 1 AND a > 2", "More than one restriction"),
        ("WHERE k = null", "Invalid null value"),
        ("ORDER BY a", "partition key is restricted"),
        ("WHERE k = 1 ORDER BY b", "declared order"),
        ("GROUP BY a", "declared order"),
        ("LIMIT 0", "strictly positive"),
        ("ORDER BY v ANN OF [1.0] LIMIT 1", "ANN OF are not supported"),
    ]:
        grid.refuses(f"SELECT * FROM t {rest}", saying=saying)


def test_syntax_errors_give_the_line_and_column(cql):
    for text, saying in [
        ("SELECT *\r\n  FORM t", 'line 2:3: expected FROM, found "FORM"'),
        ("SELECT * FROM t WHERE v = 'é' AND", "line 1:34: expected .* but the statement ends"),
        ("SELECT * FROM t WHERE v = 'open", "line 1:27: the quote or comment .* is never closed"),
    ]:
        cql.refuses(text, saying=saying, error=SyntaxException)


def test_text_as_people_save_it_parses_like_clean_text(grid):
    text = '\ufeff-- one\r\nsElEcT /* two */ "v"\tFROM T // three\r\nWHERE K = 1 AND a=2 AND b = 2 ; \r\n'
    assert grid(text) == [(4,)]


def test_a_damaged_paging_state_is_refused_or_gives_rows_of_the_query(grid):
    text, rng = "SELECT * FROM t WHERE k IN (1, 2) AND a > 0", random.Random(SEED)
    rows, state = grid(text), grid.execute(text, page=2).paging_state
    for length in range(1, len(state)):
        grid.refuses(text, paging_state=state[:length], saying="paging state")
    for position in range(len(state)):
        damaged = bytearray(state)
        damaged[position] ^= rng.randrange(1, 256)
        try:
            assert set(grid(text, paging_state=bytes(damaged))) <= set(rows)
        except InvalidRequest as refusal:
            assert "paging state" in str(refusal)


def test_a_page_is_bounded_in_bytes(cql):
    cql("CREATE TABLE t (k int, c int, v blob, PRIMARY KEY (k, c))")
    cql.fill("INSERT INTO t (k, c, v) VALUES (1, ?, ?)", [(c, bytes(MEBIBYTE)) for c in range(9)])
    result = cql.execute("SELECT c, v FROM t")
    assert len(result.current_rows) == 4
    assert [row.c for row in result] == list(range(9))


def test_each_limit_holds_just_under_and_refuses_over(grid):
    def nested(depth):
        return f"SELECT {'(' * depth}v{')' * depth} FROM t LIMIT 1"

    assert len(grid(nested(63))) == 1
    grid.refuses(nested(100_000), saying="limit of 64 levels")
    grid.refuses(f"SELECT v{' + v' * 100_000} FROM t", saying="limit of 64 levels")
    grid.refuses(f"CREATE TABLE deep (k {'frozen<list<' * 100_000}int)", saying="limit of 64 levels")
    grid.refuses(f"SELECT * FROM t WHERE k IN ({'1,' * 300_000}1)", saying="limit of 500000")
    grid.refuses(f"SELECT v{', v' * 4096} FROM t", saying="limit of 4096")
    grid.refuses(f"SELECT v FROM t WHERE k = 1{' AND v = 1' * 256}", saying="limit of 256")

    combinations = "SELECT count(*) FROM t WHERE k IN ? AND a IN ? AND b IN ?"
    assert grid(combinations, range(4), range(128), range(128)) == [(27,)]
    grid.refuses(combinations, range(5000), range(5000), range(5000), saying="limit of 65536 combinations")

    grid("CREATE TABLE big (k blob PRIMARY KEY, v blob)")
    insert = "INSERT INTO big (k, v) VALUES (?, ?)"
    grid(insert, bytes(65535), None)
    grid.refuses(insert, bytes(65536), None, saying="65535")
    grid.refuses("SELECT * FROM big WHERE k = 0x", saying="Key may not be empty")
    many = "UPDATE big SET v = ? WHERE k IN ?"
    grid.refuses(many, bytes(MEBIBYTE), [bytes([i]) for i in range(65)], saying="Batch too large")


def test_the_samples_of_the_manual_run_as_written(new_host):
    host = new_host(plugins=[{"name": "index"}]).start()
    manual = (ROOT / "docs/cql.md").read_text()
    samples = re.findall(r"```sql\n(.*?)```", manual, re.S)
    [explained] = [row.values() for sample in samples for row in host.json("cql", "-e", sample)]
    assert " | ".join(f"`{cell}`" if cell else "null" for cell in explained) in manual
