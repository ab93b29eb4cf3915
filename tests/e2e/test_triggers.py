"""The trigger plugin as an operator meets it: what a change carries, the commands, and the log's limit."""

import datetime
import shutil
import subprocess
import threading
import time

import pytest
from cassandra import InvalidRequest
from harness import BUILD, WEFT, wait_until, weft
from weaving import needs_shipped_so

pytest_plugins = ["sinks"]

SIMPLE = "CREATE TABLE t (id int PRIMARY KEY, v text)"


def brief(receiver):
    return [(change["kind"], change["before"], change["after"]) for change in receiver.changes()]


def test_a_change_carries_its_place_time_table_kind_key_and_rows(rig, receiver):
    rig.run(SIMPLE)
    rig.weave(hook=receiver.trigger(rig.table))
    rig.run(
        "INSERT INTO t (id, v) VALUES (1, 'a')",
        "UPDATE t SET v = 'b' WHERE id = 1",
        "UPDATE t USING TTL 500 SET v = 'b' WHERE id = 1",
        "DELETE FROM t WHERE id IN (1, 2)",
        "TRUNCATE t",
        "INSERT INTO t (id) VALUES (3) USING TTL 2",  # With 1 it could expire before it is read back.
    )
    wait_until(lambda: len(receiver.changes()) >= 6, "the expiry")
    a, b, c = {"id": 1, "v": "a"}, {"id": 1, "v": "b"}, {"id": 3, "v": None}
    assert brief(receiver) == [
        ("insert", None, a),
        ("update", a, b),
        ("delete", b, None),
        ("truncate", None, None),
        ("insert", None, c),
        ("expire", c, None),
    ]
    first, *rest = receiver.changes()
    assert (first["table"], first["key"]) == (rig.table, {"id": 1})
    assert [change["position"] - first["position"] for change in rest] == [1, 2, 3, 4, 5]
    assert abs(datetime.datetime.fromisoformat(first["time"]).timestamp() - time.time()) < 300


def test_a_change_stays_readable_as_it_was_after_alter(rig, receiver):
    rig.run("CREATE TYPE spot (x int)", "CREATE TABLE t (id int PRIMARY KEY, v text, at frozen<spot>)")
    rig.weave(hook=receiver.trigger(rig.table))
    rig.call("pause", "hook")
    rig.run("INSERT INTO t (id, v, at) VALUES (1, 'old', {x: 1})")
    rig.run("ALTER TABLE t DROP v", "ALTER TYPE spot ADD y int", "UPDATE t SET at = {y: 2} WHERE id = 1")
    rig.run("DROP TABLE t", "DROP TYPE spot")
    rig.host.restart()
    rig.call("resume", "hook")
    rig.wait_for("hook", pending=0)
    assert [change["after"] for change in receiver.changes()] == [
        {"id": 1, "v": "old", "at": {"x": 1}},
        {"id": 1, "at": {"x": None, "y": 2}},
        None,
    ]


def test_columns_limit_what_is_carried_and_what_fires(rig, receiver):
    rig.run("CREATE TABLE t (p int, c int, a int, b int, s int STATIC, PRIMARY KEY (p, c))")
    rig.weave(hook={**receiver.trigger(rig.table), "columns": ["a"]})
    rig.run(*(f"UPDATE t SET {cells} WHERE p = 1 AND c = 1" for cells in ["b = 1", "b = 2, s = 1", "a = 3"]))
    rig.settle("hook")
    row = {"p": 1, "c": 1, "a": None}
    assert brief(receiver) == [("insert", None, row), ("update", row, {**row, "a": 3})]


def test_a_new_trigger_copies_first_unless_it_starts_now(rig, receiver, lite):
    rig.run(SIMPLE, "INSERT INTO t (id, v) VALUES (1, 'old')")
    rig.weave(hook=receiver.trigger(rig.table), late={**lite.trigger(rig.table), "start": "now"})
    rig.run("INSERT INTO t (id, v) VALUES (2, 'new')")
    rig.host.restart()
    rig.settle("hook", "late")
    assert [(c["key"], c.get("copied")) for c in receiver.changes()] == [({"id": 1}, True), ({"id": 2}, None)]
    assert lite.rows() == [{"id": 2, "v": "new"}]

    for name in ("hook", "late"):
        assert rig.host.command("trigger", "resync", name).returncode == 0
    rig.settle("hook", "late")
    assert [c["kind"] for c in receiver.changes()[2:]] == ["copy_begin", "insert", "insert", "copy_end"]
    assert lite.rows() == rig.source()


def test_a_pause_survives_a_crash_and_holds_back_no_other_trigger(rig, receiver, lite):
    rig.run(SIMPLE)
    rig.weave(hook=receiver.trigger(rig.table), lite=lite.trigger(rig.table))
    assert rig.host.json("trigger", "pause", "hook") == [{"name": "hook", "result": "paused"}]
    rig.insert("id, v", [(i, "x" * 100) for i in range(10)])
    written = time.time()
    rig.host.kill()
    rig.host.start()
    rig.wait_for("lite", pending=0, log_bytes=0)
    waited = time.time() - written
    [hook] = (row for row in rig.host.json("trigger", "list") if row["name"] == "hook")
    assert (hook["state"], hook["pending"], receiver.changes()) == ("paused", 10, [])
    assert hook["log_bytes"] > 1000 and hook["lag_seconds"] >= waited - 0.01

    rig.host.json("trigger", "resume", "hook")
    rig.host.restart()
    rig.wait_for("hook", state="following", pending=0, log_bytes=0, lag_seconds=0)
    assert len(receiver.changes()) == 10


def test_a_removed_trigger_keeps_its_backlog_until_it_is_dropped(rig, receiver):
    rig.run(SIMPLE)
    hook = receiver.trigger(rig.table)
    rig.weave(hook=hook)
    assert "remove it there" in rig.host.command("trigger", "drop", "hook").stderr
    rig.call("pause", "hook")
    rig.run("INSERT INTO t (id) VALUES (1)")
    rig.weave()
    rig.host.restart()
    assert "weft trigger drop hook" in rig.wait_for("hook", state="removed", pending=1).detail
    assert rig.host.command("status").returncode == 1

    rig.weave(wait=False, hook=hook)
    rig.call("resume", "hook")
    rig.settle("hook")
    assert brief(receiver) == [("insert", None, {"id": 1, "v": None})]

    rig.call("pause", "hook")
    rig.run("DELETE FROM t WHERE id = 1")
    rig.weave()
    assert rig.host.json("trigger", "drop", "hook") == [{"name": "hook", "result": "dropped"}]
    assert rig.status("hook") is None
    rig.host.restart()
    assert rig.host.json("trigger", "list") == []
    rig.weave(hook=hook)
    assert len(receiver.changes()) == 1


def test_past_the_limit_a_resync_replaces_the_backlog(rig, lite):
    rig.run(SIMPLE, "INSERT INTO t (id) VALUES (-1)")
    rig.weave(options={"log_limit": "16KB"}, lite=lite.trigger(rig.table))
    rig.call("pause", "lite")
    rig.run("DELETE FROM t WHERE id = -1")
    rig.insert("id, v", [(i, "x" * 100) for i in range(1000)])
    wait_until(lambda: "passed log_limit" in (rig.status("lite").detail or ""), "status to say so")
    assert rig.status("lite").log_bytes < 100_000
    assert "passed log_limit" in rig.host.log()
    rig.host.restart()
    rig.call("resume", "lite")
    rig.settle("lite")
    assert lite.rows() == rig.source()


def test_status_tells_of_a_full_log_while_the_sink_hangs(rig, receiver):
    speak = threading.Event()
    receiver.answer = lambda request: speak.wait() and (200, "", {})
    rig.run(SIMPLE)
    rig.weave(hook={**receiver.trigger(rig.table, timeout="1h"), "log_limit": "4KB", "when_full": "resync"})
    try:
        rig.run("INSERT INTO t (id) VALUES (-1)")
        wait_until(lambda: receiver.requests, "the request")
        rig.run(*(f"INSERT INTO t (id, v) VALUES ({i}, '{'x' * 500}')" for i in range(20)))
        assert "passed log_limit, and will be dropped" in rig.status("hook").detail
    finally:
        speak.set()
    rig.wait_for("hook", state="following", pending=0, resyncs=1)
    assert sum("copied" in change for change in receiver.changes()) == 21


def test_past_the_limit_writes_are_refused_if_that_is_chosen(rig, receiver):
    rig.run(SIMPLE, "CREATE TABLE other (id int PRIMARY KEY)")
    rig.weave(hook={**receiver.trigger(rig.table), "log_limit": "4KB", "when_full": "refuse"})
    rig.call("pause", "hook")
    with pytest.raises(InvalidRequest, match="backlog of trigger hook"):
        rig.run(*(f"INSERT INTO t (id, v) VALUES ({i}, '{'x' * 500}')" for i in range(20)))
    rig.run("INSERT INTO other (id) VALUES (1)")
    assert "writes are refused" in rig.status("hook").detail
    rig.call("resume", "hook")
    rig.wait_for("hook", log_bytes=0, resyncs=0)
    rig.run("INSERT INTO t (id) VALUES (100)")
    rig.settle("hook")
    assert len(receiver.changes()) == len(rig.source()) > 5


def test_a_resync_can_skip_the_backlog(rig, receiver):
    rig.run(SIMPLE)
    rig.weave(hook=receiver.trigger(rig.table))
    rig.call("pause", "hook")
    rig.run(*(f"INSERT INTO t (id, v) VALUES (1, '{v}')" for v in "abc"))
    rig.host.json("trigger", "resync", "hook", "--skip-backlog")
    rig.call("resume", "hook")
    rig.settle("hook")
    assert [change["after"] for change in receiver.changes()] == [None, {"id": 1, "v": "c"}, None]


@needs_shipped_so
def test_a_sink_is_swapped_by_sighup_with_a_backlog_waiting(rig, receiver, lite):
    rig.run(SIMPLE)
    receiver.answer = lambda request: (503, "", {})
    rig.weave(out=receiver.trigger(rig.table))
    rig.insert("id, v", [(i, "waits") for i in range(10)])
    rig.wait_for("out", state="retrying", pending=10)

    shutil.copy(BUILD / "plugins/sqlite.so", rig.host.plugin_dir / "mine.so")
    swapped = {"out": {**lite.trigger(rig.table), "sink": "mine"}}
    rig.host.configure(plugins=[{"name": "trigger", "triggers": swapped}])
    assert "reloaded" in rig.host.sighup()
    rig.settle("out")
    assert lite.rows() == rig.source()


def test_tail_shows_the_backlog_and_then_changes_that_are_delivered_at_once(rig, lite):
    rig.run(SIMPLE)
    rig.weave(lite=lite.trigger(rig.table))
    rig.call("pause", "lite")
    rig.run("INSERT INTO t (id, v) VALUES (0, 'pending')")
    command = [WEFT, "trigger", "tail", "lite", "--count", "21", "--server", rig.host.address]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as tail:
        try:
            assert any('{"id":0,"v":"pending"}' in line for line in tail.stdout)
            rig.call("resume", "lite")
            rig.run(*(f"INSERT INTO t (id, v) VALUES ({i}, 'live')" for i in range(1, 21)))
            assert tail.stdout.read().count('"live"') == 20
            assert tail.wait() == 0
        finally:
            tail.kill()


def test_wrong_commands_say_what_is_wrong(rig, lite):
    rig.weave(wait=False, lite=lite.trigger(rig.table))
    for arguments, code, words in [
        (["pause"], 2, "name a trigger"),
        (["pause", "nobody"], 1, 'no trigger "nobody"'),
        (["resync", "lite", "--now"], 2, '"--now"'),
        (["tail", "lite", "--count", "-1"], 2, "whole number"),
    ]:
        done = rig.host.command("trigger", *arguments)
        assert (done.returncode, words in done.stderr) == (code, True), done.stderr


def test_one_check_reports_every_mistake(new_host):
    triggers = {
        "a/b": {"table": "ks.t", "sink": "sqlite", "with": {"path": "x.db", "table": "weft_mirrors"}},
        "bare": {"table": "t", "sink": "nowhere", "start": "later"},
        "sinkless": {"table": "ks.t", "with": {"url": "x", "headers": {"A": "b"}}},
        "empty": None,
        "typo": {"table": "ks.t", "sink": "sqlite", "with": {"pth": "x.db"}, "log_limit": 5},
    }
    done = weft("check", "-c", new_host(plugins=[{"name": "trigger", "triggers": triggers}]).config)
    assert done.returncode == 1
    wanted = ["trigger's name", "weft_", "keyspace.table", "nowhere", "later", "needs a table", "pth", "4KB"]
    assert [words for words in wanted if words not in done.stdout + done.stderr] == []
    assert (done.stdout + done.stderr).count("unknown key") == 1


def test_check_with_a_server_finds_columns_that_are_not_there(rig, lite):
    rig.run("CREATE TABLE t (id int PRIMARY KEY, title text)")
    trigger = {**lite.trigger(rig.table, search=["body"]), "columns": ["titel"]}
    rig.host.configure(plugins=[{"name": "trigger", "triggers": {"x": trigger}}])
    done = rig.host.command("check", "-c", rig.host.config)
    assert done.returncode == 1
    assert 'did you mean "title"' in done.stdout + done.stderr
    assert 'no column "body"' in done.stdout + done.stderr
    assert not lite.path.exists()
