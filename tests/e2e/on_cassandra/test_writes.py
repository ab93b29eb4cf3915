"""The write protocol, cut at each of its requests in turn; and writes that are wide or large."""

import contextlib
import itertools
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cassandra import Unavailable, WriteTimeout
from cassandra.connection import ConnectionException
from cassandra.protocol import OverloadedErrorMessage, ServerError
from harness import DEADLINE, ROOT, build_plugin, wait_until
from indexing import load, on, plugins, verify, wait_for

pytest_plugins = ["relay", "sinks"]


def follow(rig, receiver, column="v", *others):
    triggers = {"name": "trigger", "triggers": {"hook": receiver.trigger(rig.table)}}
    rig.host.reload(plugins=[*plugins({"by_v": on(rig.table, column, *others)}), triggers])
    wait_for(rig.host, "by_v")
    rig.settle("hook")


def attempt(rig, relay, statement, crashes):
    """Runs a write into the trap, and returns whether it was acknowledged."""
    future, ended = rig.session.execute_async(statement), []
    future.add_callbacks(ended.append, ended.append)
    wait_until(lambda: ended or relay.sprung.is_set(), "the write")
    if crashes and relay.sprung.is_set():
        rig.host.kill()
        relay.down = False
        rig.host.start()
        return False
    with contextlib.suppress(
        WriteTimeout, Unavailable, ServerError, OverloadedErrorMessage, ConnectionException
    ):
        future.result()
        return True
    return False


def cut_at_each_request(rig, relay, first, statement, crashes, delivered=True):
    """Yields a key and whether its write was acknowledged, until the trap is past its last request."""
    for count in itertools.count(1):
        key = f"needle{count}-{delivered}"
        rig.run(first.format(key=key))
        rig.settle("hook")
        relay.set_trap(key.encode(), count, delivered, stays_down=crashes)
        acknowledged = attempt(rig, relay, statement.format(key=key), crashes)
        relay.needle = None
        if not relay.sprung.is_set():
            assert count > 5
            return
        wait_until(lambda: rig.host.command("status").returncode == 0, "unfinished writes to be finished")
        rig.settle("hook")
        yield key, acknowledged


def history(receiver, key):
    changes = [change for change in receiver.changes() if change["key"]["k"] == key]
    assert [change["before"] for change in changes[1:]] == [change["after"] for change in changes[:-1]]
    return [{**change["after"], "k": None} for change in changes]


@pytest.mark.parametrize(
    ("kind", "crashes", "delivered"),
    [("set", True, True), ("set", False, False), ("list", True, True), ("list", False, True)],
)
def test_a_write_lands_whole_and_once_or_not_at_all(relayed, relay, receiver, kind, crashes, delivered):
    relayed.run(f"CREATE TABLE t (k text PRIMARY KEY, v int, l {kind}<int>)")
    follow(relayed, receiver)
    old, new = {"k": None, "v": 1, "l": [1]}, {"k": None, "v": 2, "l": [1, 2]}
    one, two = ("[1]", "[2]") if kind == "list" else ("{{1}}", "{{2}}")
    first = f"INSERT INTO t (k, v, l) VALUES ('{{key}}', 1, {one})"
    write = f"UPDATE t SET v = 2, l = l + {two} WHERE k = '{{key}}'"
    for key, acknowledged in cut_at_each_request(relayed, relay, first, write, crashes, delivered):
        (row,) = relayed.session.execute("SELECT * FROM t WHERE k = %s", [key])
        assert (row.v, list(row.l)) == (2, [1, 2]) or ((row.v, list(row.l)) == (1, [1]) and not acknowledged)
        assert history(receiver, key) == [old, new][: row.v]
        assert acknowledged or crashes
    assert verify(relayed.host, "by_v")[0] == 0
    assert len(relayed.host.rows("SELECT * FROM by_v")) == len(relayed.source())
    assert "built again" not in relayed.host.log() and relayed.status("hook").resyncs == 0


@pytest.mark.parametrize("crashes", [True, False])
def test_a_counter_update_is_never_repeated_and_is_reported_if_it_landed(relayed, relay, receiver, crashes):
    relayed.run("CREATE TABLE t (k text PRIMARY KEY, n counter)")
    follow(relayed, receiver, "k")
    add, outcomes = "UPDATE t SET n = n + 1 WHERE k = '{key}'", set()
    for key, acknowledged in cut_at_each_request(relayed, relay, add, add, crashes):
        ((count,),) = relayed.session.execute("SELECT n FROM t WHERE k = %s", [key])
        assert count == 2 or (count == 1 and not acknowledged)
        assert [row["n"] for row in history(receiver, key)] == [1, 2][:count]
        outcomes.add((count, acknowledged))
    assert (2, False) in outcomes and verify(relayed.host, "by_v")[0] == 0


def test_a_wide_delete_that_a_crash_cuts_short_is_finished(relayed, relay, receiver):
    relayed.run("CREATE TABLE t (k text, c text, v int, PRIMARY KEY (k, c))")
    follow(relayed, receiver)
    load(relayed.host, relayed.table, "k, c, v", [("wide", f"row{n:04}", n) for n in range(2500)])
    relayed.settle("hook")
    relay.set_trap(b"row1500", stays_down=True)
    assert not attempt(relayed, relay, "DELETE FROM t WHERE k = 'wide'", crashes=True)
    assert relayed.host.rows(f"SELECT c FROM {relayed.table} WHERE v = 2499") == []  # It waits for a leader.
    relayed.settle("hook")
    assert relayed.source() == relayed.source("by_v") == []
    assert [change["kind"] for change in receiver.changes()] == ["insert"] * 2500 + ["delete"] * 2500


def test_a_write_that_loses_to_a_hidden_tombstone_makes_no_entry_and_no_change(rig, receiver):
    rig.run("CREATE TABLE t (k text PRIMARY KEY, v int, w int)")
    follow(rig, receiver)
    rig.run(
        "DELETE FROM t USING TIMESTAMP 10 WHERE k = 'a'",
        "INSERT INTO t (k, v) VALUES ('a', 1) USING TIMESTAMP 9",
        "INSERT INTO t (k, w) VALUES ('b', 1) USING TIMESTAMP 5",
        "DELETE v FROM t USING TIMESTAMP 10 WHERE k = 'b'",
        "UPDATE t USING TIMESTAMP 9 SET v = 1 WHERE k = 'b'",
        "UPDATE t USING TIMESTAMP 4 SET w = 2 WHERE k = 'b'",
    )
    rig.settle("hook")
    assert rig.source("by_v") == [] and history(receiver, "b") == [{"k": None, "v": None, "w": 1}]
    assert len(receiver.changes()) == 1


def test_a_row_that_had_no_marker_takes_its_entry_along_when_it_expires(rig, receiver):
    rig.run("CREATE TABLE t (k text, c int, v int, PRIMARY KEY (k, c))")
    follow(rig, receiver, "c")
    rig.run(*(f"UPDATE t USING TTL {ttl} SET v = 1 WHERE k = 'a' AND c = 1" for ttl in (0, 2)))

    def is_gone():
        assert verify(rig.host) == (0, [])
        return not rig.source("by_v")

    wait_until(is_gone, "the entry to go")


@pytest.mark.parametrize(
    ("column", "writes"),
    [
        ("v", ["INSERT INTO t (k, c, v) VALUES ('a', 1, 1) USING TTL 9"]),
        (
            "v",
            [
                "INSERT INTO t (k, c) VALUES ('a', 1)",
                "UPDATE t USING TTL 9 SET v = 1 WHERE k = 'a' AND c = 1",
            ],
        ),
        ("k", ["UPDATE t USING TTL 9 SET s = 1 WHERE k = 'a'"]),
    ],
    ids=["row", "cell", "static row"],
)
def test_an_entry_that_outlives_its_cell_is_not_called_stale(relayed, relay, column, writes):
    relayed.run("CREATE TABLE t (k text, c int, v int, s int STATIC, PRIMARY KEY (k, c))")
    relayed.host.reload(plugins=plugins({"by_v": on(relayed.table, column)}))
    wait_for(relayed.host, "by_v")
    relay.hold(f'INSERT INTO "{relayed.table.partition(".")[0]}"."weft_'.encode())
    with ThreadPoolExecutor() as pool:
        written = pool.submit(relayed.run, *writes)
        wait_until(lambda: relay.held, "the first entry")
        time.sleep(2)  # Its TTL begins only when the node has it.
        relay.release()
    written.result()
    assert relayed.source("by_v")
    while relayed.source("by_v"):
        assert relayed.host.rows('CALL "index".verify()') == []


def test_an_expiry_keeps_the_entry_of_a_row_whose_marker_was_renewed_unseen(rig, receiver):
    rig.run("CREATE TABLE t (k text, c int, v int, PRIMARY KEY (k, c))")
    follow(rig, receiver)
    rig.run("INSERT INTO t (k, c, v) VALUES ('a', 1, 1) USING TTL 8")
    rig.host.reload(plugins=[])
    rig.run("INSERT INTO t (k, c) VALUES ('a', 1)")
    follow(rig, receiver, "c", "v")
    expired = {"k": "a", "c": 1, "v": None}
    wait_until(lambda: expired in [change["after"] for change in receiver.changes()], "the expiry")
    assert rig.host.rows("SELECT k FROM t WHERE c = 1") == [("a",)]


@pytest.mark.parametrize("columns", [["c"], ["c", "v"]], ids=str)
def test_expiries_keep_the_entry_of_a_row_that_is_too_large_for_an_image(rig, receiver, columns):
    rig.run("CREATE TABLE t (k text, c int, v int, w int, body text, PRIMARY KEY (k, c))")
    follow(rig, receiver, *columns)
    rig.run("INSERT INTO t (k, c) VALUES ('a', 1)")
    write = rig.session.prepare(
        "BEGIN BATCH UPDATE t USING TTL 3 SET w = 1 WHERE k = 'a' AND c = 1;"
        "UPDATE t USING TTL 7 SET v = 1, body = ? WHERE k = 'a' AND c = 1; APPLY BATCH"
    )
    rig.session.execute(write, ["x" * (9 << 20)])
    wait_until(lambda: rig.host.rows("SELECT v FROM t") == [(None,)], "the cells to expire")
    time.sleep(3)  # An entry that wrongly expires with them may do so a little later.
    assert rig.host.rows("SELECT k FROM t WHERE c = 1") == [("a",)]


def test_a_marker_that_expires_later_than_the_hosts_clock_says_is_reported(rig, receiver, tmp_path):
    rig.run("CREATE TABLE t (k text PRIMARY KEY, v int)")
    follow(rig, receiver)
    fast_clock = build_plugin(
        ROOT / "tests/cassandra/wrong_clock.c", tmp_path / "clock.so", "-DCLOCK_ERROR=9"
    )
    rig.run("INSERT INTO t (k) VALUES ('a') USING TTL 6")
    rig.host.stop()
    rig.host.start(env={"LD_PRELOAD": str(fast_clock)})
    wait_until(lambda: [change["kind"] for change in receiver.changes()] == ["insert", "expire"])


def test_a_change_that_is_larger_than_cassandra_takes_in_one_write_is_logged(rig, receiver):
    rig.run("CREATE TABLE t (k text PRIMARY KEY, v int, body text)")
    follow(rig, receiver)
    write = rig.session.prepare("UPDATE t SET body = ? WHERE k = 'a'")
    for letter in "xy":
        rig.session.execute(write, [letter * (9 << 20)])
    rig.settle("hook")
    assert [
        row["body"] == letter * (9 << 20) for row, letter in zip(history(receiver, "a"), "xy", strict=True)
    ] == [True] * 2


@pytest.mark.parametrize("lost", [False, True], ids=["late", "lost"])
def test_writes_share_their_entries_requests_and_hold_up_no_later_write(relayed, relay, lost):
    relayed.run("CREATE TABLE t (k int PRIMARY KEY, v text)")
    relayed.host.reload(plugins=plugins({"by_v": on(relayed.table, "casefold(v)", buckets=1)}))
    wait_for(relayed.host, "by_v")
    insert = relayed.session.prepare("INSERT INTO t (k, v) VALUES (?, ?)")
    relay.hold(b"needle")  # Only an entry has it in lower case.
    writes = [relayed.session.execute_async(insert, [k, f"NEEDLE{k:02}"]) for k in range(100)]

    def entries_held():
        return [re.findall(rb"needle\d\d", frame) for _, frame in relay.held]

    # By chance two partitions may share a lock, so neither wait is for every write.
    wait_until(lambda: len(set().union(*entries_held())) > 90, "the entries")
    assert max(map(len, entries_held())) > 1
    later = threading.Event()
    for k in 100, 101:
        relayed.session.execute_async(insert, [k, "THREAD"]).add_callback(lambda _: later.set())
    assert later.wait(DEADLINE)
    if lost:
        relay.lose_held()
    relay.release()
    for write in writes:
        write.result()
    found = relayed.host.rows("SELECT k FROM t WHERE casefold(v) LIKE 'needle%'")
    assert found == [(k,) for k in range(100)]
