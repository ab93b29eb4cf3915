"""What Cassandra refuses, or does by halves, stops nothing else and leaves nothing wrong."""

import pytest
from cassandra import InvalidRequest
from cassandra.protocol import TruncateError
from cluster import leads
from harness import wait_until
from indexing import on, plugins, verify, wait_for
from relay import INVALID, TRUNCATE_ERROR, UNAVAILABLE

pytest_plugins = ["relay", "sinks"]


def mirrored(rig, lite, **indexes):
    return [*plugins(indexes), {"name": "trigger", "triggers": {"mirror": lite.trigger(rig.table)}}]


def is_entry(frame):
    return b"needle" in frame and b"journal" not in frame  # Only an entry has it in lower case.


def test_an_entry_that_is_refused_holds_up_neither_other_indexes_nor_expiry(steady, relay, lite):
    host = steady.host
    steady.run("CREATE TABLE t (k int PRIMARY KEY, v text, w int)")
    indexes = {"folded": on(steady.table, "casefold(v)"), "other": on(steady.table, "w")}
    host.reload(plugins=mirrored(steady, lite, **indexes))
    wait_for(host, "folded"), wait_for(host, "other"), steady.settle("mirror")
    relay.refusing = lambda frame: is_entry(frame) and INVALID
    steady.run(
        "INSERT INTO t (k, v, w) VALUES (1, 'NEEDLE', 1)", "INSERT INTO t (k, v) VALUES (2, 'x') USING TTL 2"
    )
    assert "refused by the relay" in wait_for(host, "folded", "failed").detail
    assert host.command("status").returncode == 1
    with pytest.raises(InvalidRequest):
        steady.run("SELECT k FROM t WHERE casefold(v) = 'needle'")
    assert host.rows("SELECT k FROM t WHERE w = 1") == [(1,)] and "other must be built" not in host.log()
    wait_until(lambda: lite.rows() == [{"k": 1, "v": "NEEDLE", "w": 1}] == steady.source(), "the expiry")
    assert steady.status("mirror").resyncs == 0

    relay.refusing = None
    host.restart()
    wait_for(host, "folded")
    assert host.rows(f"SELECT k FROM {steady.table} WHERE casefold(v) = 'needle'") == [(1,)]


def test_an_unfinished_write_holds_up_no_other_rows_expiry(relayed, relay, lite):
    relayed.run("CREATE TABLE t (k int PRIMARY KEY, v text)")
    relayed.host.reload(plugins=mirrored(relayed, lite, folded=on(relayed.table, "casefold(v)")))
    wait_for(relayed.host, "folded"), relayed.settle("mirror")
    tries = []
    relay.refusing = lambda frame: (
        b"NEEDLE" in frame and b"journal" not in frame and (tries.append(1) or UNAVAILABLE)
    )
    relay.set_trap(b"NEEDLE", stays_down=True)  # Its intent is recorded, and no more.
    relayed.session.execute_async("INSERT INTO t (k, v) VALUES (1, 'NEEDLE')")
    wait_until(relay.sprung.is_set, "the intent")
    relayed.host.kill()
    relay.down = False
    relayed.host.start()
    relayed.run("INSERT INTO t (k, v) VALUES (2, 'x') USING TTL 3")
    wait_until(lite.rows, "the row")
    wait_until(lambda: not lite.rows(), "its expiry")
    relay.refusing = None
    wait_until(lambda: lite.rows() == [{"k": 1, "v": "NEEDLE"}], "the unfinished write")
    assert tries and verify(relayed.host) == (0, [])


def test_records_that_are_too_large_for_the_cluster_are_stored_in_pieces(steady, relay, lite):
    steady.run("CREATE TABLE t (k int PRIMARY KEY, a text, b text)")
    steady.weave(mirror=lite.trigger(steady.table))
    steady.call("pause", "mirror")
    relay.refusing = lambda frame: len(frame) > 6000 and INVALID
    for column in "abab":
        steady.run(f"UPDATE t USING TTL 1000 SET {column} = '{column * 5000}' WHERE k = 1")
    steady.host.restart()
    steady.run(f"UPDATE t SET a = '{'c' * 5000}' WHERE k = 1")
    steady.call("resume", "mirror")
    wait_until(lambda: lite.rows() == [{"k": 1, "a": "c" * 5000, "b": "b" * 5000}], "the mirror")
    assert steady.status("mirror").resyncs == 0 and "giving up the lead" not in steady.host.log()


def test_a_record_that_is_refused_at_any_size_leaves_a_leader_and_a_gap(steady, relay, lite):
    steady.run("CREATE TABLE t (k int PRIMARY KEY, v int)")
    steady.weave(mirror=lite.trigger(steady.table))
    steady.run("INSERT INTO t (k, v) VALUES (1, 1) USING TTL 1000")
    steady.settle("mirror")
    refusals = []
    relay.refusing = lambda frame: (
        b"\6expiry" in frame and b"journal" not in frame and (refusals.append(1) or INVALID)
    )
    steady.session.execute_async("INSERT INTO t (k, v) VALUES (2, 2) USING TTL 1000")
    wait_until(lambda: "last leader committed" in steady.host.log(), "the next leader")
    relay.refusing = None
    wait_until(lambda: leads(steady.host), "a leader")
    steady.run("INSERT INTO t (k, v) VALUES (3, 3)")
    wait_until(lambda: steady.status("mirror").resyncs and len(lite.rows()) == 3, "the mirror to start again")


def test_a_truncate_that_fails_half_way_has_the_index_and_the_mirror_start_again(steady, relay, lite):
    steady.run("CREATE TABLE t (k int PRIMARY KEY, v int)", "INSERT INTO t (k, v) VALUES (1, 1)")
    steady.host.reload(plugins=mirrored(steady, lite, by_v=on(steady.table, "v")))
    wait_for(steady.host, "by_v")
    wait_until(lite.rows, "the copy")
    relay.failing = lambda frame: b"TRUNCATE" in frame and TRUNCATE_ERROR
    with pytest.raises(TruncateError):
        steady.run("TRUNCATE t")
    relay.failing = None
    wait_until(lambda: not lite.rows() and "built again" in steady.host.log(), "both to start again")
    wait_for(steady.host, "by_v")
    assert steady.source("by_v") == []
