"""Where a plugin and the cluster could each answer, the application gets what the cluster would give it."""

import pytest
from harness import wait_until
from indexing import column, on, plugins, weave


@pytest.fixture
def front(new_host, cassandra):
    host = new_host(plugins=plugins({}))
    cassandra.new_keyspace("ks")
    return host.start()


def await_native(cassandra, count):
    built = "SELECT index_name FROM system.\"IndexInfo\" WHERE table_name = 'ks'"
    wait_until(lambda: len(cassandra.rows(built)) == count, "the cluster's indexes")


def test_a_limit_picks_the_rows_that_the_clusters_own_index_picks(front, cassandra):
    front.execute("CREATE TABLE ks.t (k int PRIMARY KEY, a int, b int)")
    for k in range(30):
        front.execute(f"INSERT INTO ks.t (k, a, b) VALUES ({k}, 1, 2)")
    for name in "ab":
        cassandra.execute(f"CREATE INDEX ON ks.t ({name}) USING 'sai'")
    await_native(cassandra, 2)
    weave(front, by_a_b=on("ks.t", "a", "b"))
    for where in "a = 1", "a = 1 AND b = 2", "a = 1 AND token(k) > 0":
        query = f"SELECT k FROM ks.t WHERE {where} LIMIT 5"
        assert front.rows(query) == cassandra.rows(query)
    assert column(front, "SELECT k FROM ks.t WHERE a = 1 ORDER BY b, k LIMIT 3") == [0, 1, 2]


@pytest.mark.parametrize("indexed", [False, True])
def test_a_function_of_the_cluster_comes_before_a_plugins_of_that_name(front, cassandra, indexed):
    front.execute("CREATE TABLE ks.t (k int PRIMARY KEY, a text)")
    weave(front, **({"by_a": on("ks.t", "lowercase(a)")} if indexed else {}))
    select, insert = "SELECT lowercase(a) FROM ks.t", "INSERT INTO ks.t (k, a) VALUES (1, lowercase(' AB '))"
    front.execute(insert)
    assert front.rows(select) == front.rows(front.session.prepare(select)) == [(" ab ",)]
    front.execute(
        "CREATE FUNCTION ks.lowercase(x text) RETURNS NULL ON NULL INPUT RETURNS text"
        " LANGUAGE java AS 'return x.trim().toLowerCase();'"
    )
    assert front.rows(select) == front.rows(front.session.prepare(select)) == [("ab",)]
    assert front.rows("SELECT system.lowercase(a) FROM ks.t") == [(" ab ",)]
    front.execute(insert)
    assert cassandra.rows("SELECT a FROM ks.t") == [("ab",)]
    if indexed:
        assert front.rows("SELECT k FROM ks.t WHERE lowercase(a) = lowercase(' AB')") == [(1,)]


def test_the_cluster_makes_the_indexes_that_only_it_can_use(front, cassandra):
    front.execute("CREATE TABLE ks.v (k int PRIMARY KEY, n text, own int, e vector<float, 2>)")
    front.execute("CREATE TABLE ks.s (k int, c int, s int STATIC, PRIMARY KEY (k, c))")
    front.execute("CREATE INDEX ON ks.v (n) USING 'sai'")
    front.execute("CREATE INDEX ON ks.v (e) USING 'sai'")
    front.execute("CREATE INDEX ON ks.s (s) USING 'sai'")
    front.execute("CREATE INDEX own ON ks.v (own) USING 'sai' WITH OPTIONS = {'buckets': '2'}")
    await_native(cassandra, 3)
    assert column(front, "SELECT name FROM weft.indexes") == ["own"]
    front.execute("INSERT INTO ks.v (k, n, e) VALUES (1, 'a', [1, 0])")
    front.execute("INSERT INTO ks.v (k, n, e) VALUES (2, 'b', [0, 1])")
    front.execute("INSERT INTO ks.s (k, c, s) VALUES (1, 2, 3)")
    assert front.rows("SELECT k FROM ks.v WHERE n = 'a' ORDER BY e ANN OF [0, 1] LIMIT 1") == [(1,)]
    assert front.rows("SELECT c FROM ks.s WHERE s = 3") == [(2,)]


def test_constants_that_only_the_cluster_can_read_are_written_and_indexed(front):
    front.execute("CREATE TABLE ks.t (k int PRIMARY KEY, at timestamp, address inet)")
    weave(front, by_time=on("ks.t", "at"))
    front.execute("INSERT INTO ks.t (k, at, address) VALUES (1, '2020-01-01 10:00:00 PST', 'localhost')")
    front.execute(front.session.prepare("UPDATE ks.t SET at = '2020-01-01 19:00:00 CET' WHERE k = ?"), [2])
    found = front.rows("SELECT k, address FROM ks.t WHERE at = '2020-01-01 18:00:00+0000'")
    assert found == [(1, "127.0.0.1"), (2, None)]


def test_the_cluster_computes_the_overloads_that_weft_lacks(front, cassandra):
    front.execute("CREATE TABLE ks.t (k int PRIMARY KEY, v int, d decimal, n varint)")
    weave(front, by_v=on("ks.t", "v"))
    front.execute("INSERT INTO ks.t (k, v, d, n) VALUES (1, 1, exp((decimal)2), 1000)")
    query = "SELECT d, log(d), log10(n) FROM ks.t WHERE v = 1 ALLOW FILTERING"
    assert front.execute(query).one()._asdict() == cassandra.execute(query).one()._asdict()


def test_a_null_in_a_bound_list_of_a_condition_means_what_it_does_to_the_cluster(front, cassandra):
    kinds = ["int", "bigint", "varint", "decimal", "float", "double", "boolean", "timestamp", "uuid", "inet"]
    kinds += ["timeuuid", "text", "ascii", "blob"]
    front.execute(f"CREATE TABLE ks.t (k int PRIMARY KEY, v int, {', '.join(f'c_{k} {k}' for k in kinds)})")
    weave(front, by_v=on("ks.t", "v"))
    front.execute("INSERT INTO ks.t (k, v) VALUES (1, 1)")

    def outcomes(session):
        update = "UPDATE ks.t SET v = 1 WHERE k = 1 IF c_{} IN ?"
        return {k: session.execute(session.prepare(update.format(k)), [[None]]).was_applied for k in kinds}

    assert outcomes(front.session) == outcomes(cassandra.session)
