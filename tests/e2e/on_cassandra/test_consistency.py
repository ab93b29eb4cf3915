"""On a followed table, a statement has the consistency, limits and warnings that it has on the cluster."""

import collections
import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cassandra import ConsistencyLevel as Level
from cassandra import InvalidRequest, Unavailable, WriteTimeout
from cassandra.query import SimpleStatement
from cluster import only
from harness import wait_until
from indexing import on, plugins, verify, wait_for, weave
from relay import WRITE_TIMEOUT, level_of

pytest_plugins = ["relay", "sinks"]


def at(level, text, **options):
    return SimpleStatement(text, consistency_level=level, **options)


@pytest.fixture
def rig(steady):
    steady.run("CREATE TABLE t (k text PRIMARY KEY, v int, body text)")
    weave(steady.host, by_v=on(steady.table, "v"))
    return steady


def test_a_level_that_the_replicas_cannot_meet_is_unavailable(rig):
    rig.run("INSERT INTO t (k, v) VALUES ('a', 1)")
    for statement in (
        "UPDATE t SET v = 2 WHERE k = 'a'",
        "DELETE FROM t WHERE k IN ('a', 'b')",
        "SELECT k FROM t WHERE v = 1",
    ):
        with pytest.raises(Unavailable):
            rig.run(at(Level.TWO, statement))
    with pytest.raises(InvalidRequest, match="conditional updates"):
        rig.run(at(Level.SERIAL, "UPDATE t SET v = 2 WHERE k = 'a'"))
    assert rig.host.rows(at(Level.ALL, "SELECT k FROM t WHERE v = 1")) == [("a",)]
    assert verify(rig.host) == (0, [])


def test_wefts_own_work_stays_in_its_home(steady, relay):
    steady.run(
        "CREATE KEYSPACE near WITH replication = {'class': 'NetworkTopologyStrategy', 'datacenter1': 1}",
        "CREATE TABLE near.t (k int PRIMARY KEY, v int)",
    )
    weave(steady.host, by_v=on("near.t", "v"))
    levels, renewals = collections.Counter(), []

    def note(frame):
        levels[level_of(frame)] += 1
        if b"\0\0\0\0\0\0\x27\x10" in frame:  # The lease's length.
            renewals.append(int.from_bytes(frame[-2:]))

    relay.refusing = note
    steady.run("INSERT INTO near.t (k, v) VALUES (1, 1) USING TTL 100")
    assert steady.host.rows("SELECT k FROM near.t WHERE v = 1") == [(1,)]
    wait_until(lambda: renewals, "a renewal")
    assert levels[Level.LOCAL_QUORUM] > 5 and not levels[Level.QUORUM] and renewals[0] == Level.LOCAL_SERIAL
    assert steady.host.rows("SELECT home FROM weft.cassandra") == [("datacenter1",)]


def test_only_a_batch_has_the_limits_and_warnings_of_one(rig, cassandra):
    keys = ", ".join(f"'key {n}'" for n in range(500))
    updated = rig.session.execute(f"UPDATE t SET v = 1, body = '{'x' * 200}' WHERE k IN ({keys})")
    assert not updated.response_future.warnings
    assert len(rig.host.rows("SELECT k FROM t WHERE v = 1")) == 500

    def batch(kind, count, size):
        each = (f"UPDATE {rig.table} SET v = 2, body = '{'x' * size}' WHERE k = '{n}';" for n in range(count))
        return f"BEGIN {kind} BATCH {' '.join(each)} APPLY BATCH"

    for statement, count in (batch("", 12, 1), 0), (batch("UNLOGGED", 12, 1), 1), (batch("", 2, 4000), 1):
        through, direct = (
            each.execute(statement).response_future.warnings for each in (rig.session, cassandra)
        )
        assert through == direct and len(direct or []) == count
    for each in rig.session, cassandra:
        with pytest.raises(InvalidRequest, match="Batch too large"):
            each.execute(batch("", 2, 40000))
    assert verify(rig.host) == (0, [])


def test_an_edit_of_lists_that_one_partition_cannot_take_changes_none(rig):
    keys = ", ".join(f"'{n}'" for n in range(12))
    rig.run("ALTER TABLE t ADD l list<int>", f"UPDATE t SET l = [1] WHERE k IN ({keys})")
    for statement in "UPDATE t SET l[0] = 2", "DELETE l[0] FROM t":
        with pytest.raises(InvalidRequest, match="list which is null"):
            rig.run(f"{statement} WHERE k IN ({keys}, 'absent')")
    assert rig.host.rows("SELECT l FROM t") == [([1],)] * 12
    assert not rig.session.execute(f"UPDATE t SET l[0] = 2 WHERE k IN ({keys})").response_future.warnings
    assert rig.host.rows("SELECT l FROM t") == [([2],)] * 12


def test_compare_and_set_holds_against_a_direct_clients(rig, relay, cassandra):
    """Each time, the direct client gets in after Weft has decided the condition and before it writes."""
    for k, statement in enumerate(
        [
            "INSERT INTO {t} (k, v, body) VALUES ('{k}', 2, '{body}') IF NOT EXISTS",
            "UPDATE {t} SET v = 2, body = '{body}' WHERE k = '{k}' IF v = 1",
            "UPDATE {t} SET v = v + 1, body = '{body}' WHERE k = '{k}' IF EXISTS",
        ]
    ):
        direct, through = (statement.format(t=rig.table, k=k, body=body) for body in ("direct", "needle"))
        if k:
            rig.run(f"INSERT INTO t (k, v) VALUES ('{k}', 1)")
        relay.hold(b"needle")
        slow = rig.session.execute_async(through)
        wait_until(lambda: relay.held, "the intent")
        assert cassandra.execute(direct).was_applied
        relay.release()
        assert slow.result().was_applied == (k == 2)
    stored = sorted(cassandra.rows(f"SELECT v, body FROM {rig.table}"))
    assert stored == [(2, "direct"), (2, "direct"), (3, "needle")]


def test_conditions_on_every_shape_of_row_do_what_they_do_on_the_cluster(steady, cassandra):
    shape = """(k int, c int, s int STATIC, l list<int>, m map<int, text>, u pair, f frozen<set<int>>,
                d double, PRIMARY KEY (k, c))"""
    steady.run("CREATE TYPE pair (a int, b int)", *(f"CREATE TABLE {name} {shape}" for name in ("t", "twin")))
    steady.run(*(f"CREATE TABLE {name}_keys (k int, c int, PRIMARY KEY (k, c))" for name in ("t", "twin")))
    weave(steady.host, by_c=on(steady.table, "c"), keys=on(f"{steady.table}_keys", "c"))
    row = "WHERE k = 1 AND c = 1"
    for statement in [
        "INSERT INTO @ (k, s) VALUES (1, 1) IF NOT EXISTS",
        "UPDATE @ SET s = 2 WHERE k = 1 IF EXISTS",
        f"UPDATE @ SET l = [1], u.a = 1 {row} IF l = null AND s = 2",
        f"UPDATE @ SET l = l + [2], m[1] = 'x', f = {{}}, d = NaN {row} IF l[0] = 1 AND u.a = 1",
        f"UPDATE @ USING TTL 1000 SET s = 3, u = null {row} IF m CONTAINS KEY 1 AND f = {{}} AND d != 0",
        f"DELETE l[0] FROM @ {row} IF EXISTS",
        "BEGIN BATCH INSERT INTO @ (k, c) VALUES (1, 2) IF NOT EXISTS; "
        "UPDATE @ SET s = 4 WHERE k = 1 IF s = 3; DELETE FROM @ WHERE k = 1 AND c > 1; APPLY BATCH",
        f"DELETE FROM @ {row} IF u = null",
        "INSERT INTO @_keys (k, c) VALUES (1, 1) IF NOT EXISTS",
        f"DELETE FROM @_keys {row} IF EXISTS",
    ]:
        assert steady.session.execute(statement.replace("@", "t")).was_applied
        assert cassandra.execute(statement.replace("@", f"{steady.keyspace}.twin")).was_applied
        for suffix in "", "_keys":
            through, direct = (
                cassandra.rows(f"SELECT JSON * FROM {steady.keyspace}.{name}{suffix}")
                for name in ("t", "twin")
            )
            assert through == direct, statement
    assert verify(steady.host) == (0, [])


def test_a_refusal_on_static_columns_shows_the_row_that_the_clusters_does(steady, cassandra):
    steady.run("CREATE TABLE t (k int, c int, s int STATIC, v int, PRIMARY KEY (k, c))")
    weave(steady.host, by_v=on(steady.table, "v"))
    refused = f"INSERT INTO {steady.table} (k, s) VALUES (1, 2) IF NOT EXISTS"
    for statement, shown in [
        ("UPDATE t SET s = 1, v = 1 WHERE k = 1 AND c = 1", None),
        ("INSERT INTO t (k, c) VALUES (1, 2)", 2),
    ]:
        steady.run(statement)
        assert steady.host.rows(refused) == cassandra.rows(refused) == [(False, 1, shown, 1, None)]


def test_a_serial_read_and_a_condition_come_after_a_write_that_was_cut_short(relayed, relay, new_host):
    relayed.run("CREATE TABLE t (k text PRIMARY KEY, v int)")
    relayed.host.reload(plugins=plugins({"by_v": on(relayed.table, "v")}))
    wait_for(relayed.host, "by_v")
    tries = []

    def refuse_the_row(frame):
        if b"needle" in frame and b"\0\0\0\4\0\0\0\7" in frame and b"journal" not in frame:
            tries.append(frame)
            return WRITE_TIMEOUT

    relay.refusing = refuse_the_row
    relayed.session.execute_async("INSERT INTO t (k, v) VALUES ('needle', 7)")
    wait_until(lambda: tries, "the write")
    relayed.host.kill()
    relayed.host.start()
    wait_until(lambda: "unfinished" in relayed.host.command("status").stdout, "the intent to be found")
    follower = only(new_host("follower", **relayed.host.settings)).start()
    with ThreadPoolExecutor() as pool:
        follower.rows("SELECT key FROM system.local")
        read = pool.submit(
            follower.rows, at(Level.SERIAL, f"SELECT v FROM {relayed.table} WHERE k = 'needle'")
        )
        condition = relayed.session.execute_async("UPDATE t SET v = 8 WHERE k = 'needle' IF v = 6")
        with contextlib.suppress(TimeoutError):
            read.result(timeout=1)
        relay.refusing = None
        assert read.result() == [(7,)] and tuple(condition.result().one()) == (False, 7)


def test_a_condition_that_has_waited_for_the_drop_of_another_column_is_decided(relayed, relay):
    relayed.run("CREATE TABLE t (k text PRIMARY KEY, v int, body text)")
    weave(relayed.host, by_v=on(relayed.table, "v"))
    relayed.run("INSERT INTO t (k, v, body) VALUES ('a', 1, 'b')")
    is_dropping = threading.Event()

    def delay_the_drop(frame):
        if b"ALTER TABLE" in frame:
            is_dropping.set()
            time.sleep(1)

    relay.refusing = delay_the_drop
    drop = relayed.session.execute_async("ALTER TABLE t DROP body")
    wait_until(is_dropping.is_set, "the drop to be sent")
    assert relayed.session.execute("UPDATE t SET v = 2 WHERE k = 'a' IF v = 1").was_applied
    relay.refusing = None
    drop.result()
    assert list(relayed.session.execute("SELECT * FROM t WHERE v = 2")) == [("a", 2)]


def test_a_condition_that_timed_out_is_not_carried_out_later(rig, relay):
    relay.refusing = lambda frame: frame[4] == 0x0D and b"needle" in frame and WRITE_TIMEOUT  # A BATCH.
    with pytest.raises(WriteTimeout):
        rig.run("INSERT INTO t (k, v) VALUES ('needle', 1) IF NOT EXISTS")
    relay.refusing = None
    read = at(Level.SERIAL, "SELECT v FROM t WHERE k = 'needle'")
    assert rig.host.rows(read) == []
    rig.host.restart()
    assert not list(rig.session.execute(read)) and rig.host.command("status").returncode == 0
