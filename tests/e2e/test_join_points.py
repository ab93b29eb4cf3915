"""What typed advice is shown, when, and where a pointcut lets it run."""

import pytest
from cassandra import InvalidRequest
from cassandra.auth import PlainTextAuthProvider
from harness import weft
from weaving import await_event, built, events, install, probe


@pytest.fixture(scope="module")
def running(shared_host):
    install(shared_host, built("witness"), "witness")
    install(shared_host, probe())
    return shared_host


@pytest.fixture
def host(running):
    running.reload(plugins=[{"name": "witness"}])
    running.session.set_keyspace(running.new_keyspace())
    running.execute("CREATE TABLE t (k int, c int, v text, w text, PRIMARY KEY (k, c))")
    return running


def seen(host, statement):
    since = len(host.log())
    host.execute(statement)
    return [event.removeprefix("witness ") for event in events(host, since)]


def changes(host, statement):
    return [event.removeprefix("change ") for event in seen(host, statement) if event.startswith("change ")]


def test_a_write_passes_pre_change_and_post_before_its_reply(host):
    assert seen(host, "INSERT INTO t (k, c, v) VALUES (1, 1, 'x')") == [
        "pre insert t none -> 1,1,'x',null",
        "change none -> 1,1,'x',null",
        "post insert from 127.0.0.1",
    ]
    assert (
        seen(host, "UPDATE t SET w = 'y' WHERE k = 1 AND c = 1")[0]
        == "pre update t 1,1,'x',null -> 1,1,'x','y'"
    )


def test_advice_knows_the_login_and_the_timestamp(new_host):
    ada = {"password": weft("passwd", input="lovelace\n").stdout.strip(), "access": "admin"}
    host = new_host(plugins=[{"name": "witness"}], users={"ada": ada})
    install(host, built("witness"), "witness")
    with host.start().connect(auth_provider=PlainTextAuthProvider("ada", "lovelace")) as cluster:
        session = cluster.connect()
        session.execute(
            "CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}"
        )
        session.execute("CREATE TABLE ks.t (a int, b int, c int, PRIMARY KEY ((a, b), c))")
        session.execute("INSERT INTO ks.t (a, b, c) VALUES (1, 2, 3) USING TIMESTAMP 1815")
    assert events(host)[-1] == "witness by ada at 1815, to a partition key of 2"


def test_only_a_row_that_really_changed_is_a_change(host):
    host.execute("INSERT INTO t (k, c, v) VALUES (1, 1, 'x') USING TIMESTAMP 100")
    assert changes(host, "UPDATE t USING TIMESTAMP 50 SET v = 'late' WHERE k = 1 AND c = 1") == []
    assert changes(host, "UPDATE t USING TIMESTAMP 200 SET v = 'x' WHERE k = 1 AND c = 1") == []
    assert changes(host, "DELETE FROM t WHERE k = 1 AND c = 2") == []
    assert changes(host, "INSERT INTO t (k, c, v) VALUES (1, 2, 'buried') USING TIMESTAMP 300") == []
    assert changes(host, "DELETE FROM t USING TIMESTAMP 150 WHERE k = 1 AND c = 1") == []
    assert changes(host, "DELETE v FROM t WHERE k = 1 AND c = 1") == ["1,1,'x',null -> none"]


def test_a_wide_delete_is_one_mutation_and_a_change_for_each_row(host):
    for c in range(4):
        host.execute(f"INSERT INTO t (k, c) VALUES (1, {c})")
    assert seen(host, "DELETE FROM t WHERE k = 1 AND c > 1") == [
        "pre delete_range t none -> none",
        "change 1,2,null,null -> none",
        "change 1,3,null,null -> none",
        "post delete_range from 127.0.0.1",
    ]
    assert changes(host, "DELETE FROM t WHERE k = 1") == ["1,0,null,null -> none", "1,1,null,null -> none"]


def test_a_batch_changes_a_row_once_and_pre_sees_it_build_up(host):
    batch = "INSERT INTO t (k, c, v) VALUES (1, 1, 'x'); UPDATE t SET w = 'y' WHERE k = 1 AND c = 1"
    assert seen(host, f"BEGIN BATCH {batch} APPLY BATCH")[:4] == [
        "pre insert t none -> 1,1,'x',null",
        "pre update t none -> 1,1,'x','y'",
        "change none -> 1,1,'x','y'",
        "post insert from 127.0.0.1",
    ]


def test_a_refusal_stores_nothing_of_its_batch(host):
    host.reload(plugins=[{"name": "witness"}, {"name": "probe"}])
    host.execute("CREATE TABLE s (k int PRIMARY KEY, v text, stamp text)")
    since = len(host.log())
    batch = "INSERT INTO t (k, c) VALUES (1, 1); INSERT INTO s (k, v) VALUES (2, 'probe:refuse')"
    with pytest.raises(InvalidRequest, match="refused by probe"):
        host.execute(f"BEGIN BATCH {batch} APPLY BATCH")
    assert host.rows("SELECT * FROM t") == host.rows("SELECT * FROM s") == []
    assert all(event.startswith("witness pre") for event in events(host, since))


def test_advice_can_change_cells_but_not_the_key(host):
    host.reload(plugins=[{"name": "probe"}, {"name": "witness"}])
    host.execute("CREATE TABLE s (k int PRIMARY KEY, v text, stamp text)")
    assert seen(host, "INSERT INTO s (k) VALUES (1)")[:2] == [
        "pre insert s none -> 1,'a',null",
        "change none -> 1,'a',null",
    ]
    with pytest.raises(InvalidRequest, match="key"):
        host.execute("INSERT INTO s (k) VALUES (13)")


def test_a_pointcut_selects_tables_by_glob_and_columns_and_a_delete_touches_all(host):
    host.reload(plugins=[{"name": "witness", "pointcut": {"tables": ["*.t", "x.y"], "columns": ["v"]}}])
    assert seen(host, "CREATE TABLE tt (k int PRIMARY KEY, v text)") == []
    assert seen(host, "INSERT INTO tt (k, v) VALUES (1, 'x')") == []
    assert seen(host, "UPDATE t SET w = 'y' WHERE k = 1 AND c = 1") == []
    assert len(seen(host, "UPDATE t SET v = 'x' WHERE k = 1 AND c = 1")) == 3
    assert changes(host, "DELETE FROM t WHERE k = 1") == ["1,1,'x','y' -> none"]


@pytest.mark.embedded
def test_expiry_is_a_change_for_advice_that_asks(host):
    host.reload(plugins=[{"name": "witness"}, {"name": "witness", "as": "eager", "expiry": True}])
    host.execute("INSERT INTO t (k, c, v) VALUES (7, 7, 'brief') USING TTL 2")
    await_event(host, "eager expiry 7,7,'brief',null -> none")
    assert not any(event.startswith("witness expiry") for event in events(host))


def test_schema_advice_follows_and_refuses(host):
    assert seen(host, "ALTER TABLE t ADD x int") == ["schema.pre alter", "schema.post alter 4 -> 5"]
    with pytest.raises(InvalidRequest, match="no column may be called forbidden"):
        host.execute("ALTER TABLE t ADD forbidden int")
    assert host.execute("SELECT * FROM t").column_names == ["k", "c", "v", "w", "x"]
    assert seen(host, "TRUNCATE t")[0] == "schema.pre truncate"
    assert seen(host, "DROP TABLE t") == ["schema.pre drop", "schema.post drop 5 -> 0"]
    assert seen(host, "CREATE TABLE t (k int PRIMARY KEY)") == [
        "schema.pre create",
        "schema.post create 0 -> 1",
    ]


def test_the_example_refuses_bad_addresses_and_reports_good_ones(host):
    host.reload(plugins=[{"name": "example", "column": "v", "max_length": 8}])
    with pytest.raises(InvalidRequest, match='v must hold an @, and "ada" does not'):
        host.execute("INSERT INTO t (k, c, v) VALUES (1, 1, 'ada')")
    with pytest.raises(InvalidRequest, match="v has 9 bytes, and may have 8"):
        host.execute("INSERT INTO t (k, c, v) VALUES (1, 1, 'ada@x.org')")
    since = len(host.log())
    host.execute("INSERT INTO t (k, c, v) VALUES (1, 2, 'a@x.org')")
    host.execute("INSERT INTO t (k, c, w) VALUES (1, 3, 'anything')")
    assert host.log()[since:].count("example: 127.0.0.1 set v in ") == 1
    assert host.rows("SELECT c FROM t") == [(2,), (3,)]
