"""The limits of docs/limits.md on triggers, on hosts whose memory is capped."""

import frames as f
import pytest
from cassandra import InvalidRequest
from frames import KB, MB
from harness import wait_until

pytest_plugins = ["sinks"]


@pytest.fixture
def host(new_host):
    return f.start_capped(new_host())


@pytest.fixture(autouse=True)
def table(rig):
    rig.run("CREATE TABLE t (id text PRIMARY KEY, v text)")


def deliver_at_once(rig, trigger, rows):
    rig.weave(hook=trigger)
    rig.call("pause", "hook")
    rig.insert("id, v", rows)
    rig.call("resume", "hook")


def test_a_backlog_is_bounded(rig, receiver):
    rig.weave(hook={**receiver.trigger(rig.table), "log_limit": "1MB", "when_full": "refuse"})
    rig.call("pause", "hook")
    accepted = 0
    with pytest.raises(InvalidRequest, match="backlog of trigger hook"):
        for accepted in range(1000):
            rig.run(f"INSERT INTO t (id, v) VALUES ('{accepted}', '{'v' * 100 * KB}')")
    assert 10 <= accepted < 100


@pytest.mark.parametrize(("count", "size", "most"), [(1000, 1, 1000), (5000, 1, 1000), (15, MB, 4)])
def test_a_delivery_is_bounded_in_changes_and_in_bytes(rig, receiver, count, size, most):
    deliver_at_once(rig, receiver.trigger(rig.table), [(str(n), "v" * size) for n in range(count)])
    rig.settle("hook")
    assert len(receiver.changes()) == count
    assert max(len(request.lines) for request in receiver.requests) == most


@f.slow
def test_little_of_a_huge_answer_is_kept(rig, receiver):
    receiver.answer = lambda request: (200, "x" * 1024 * MB, {})
    deliver_at_once(rig, receiver.trigger(rig.table, timeout="60s"), [("a", "")])
    rig.settle("hook")
    assert f.is_sanitized() or f.resident_bytes(rig.host, "VmHWM") < 300 * MB


@f.slow
def test_the_changes_that_are_set_aside_are_bounded(rig, receiver):
    receiver.answer = lambda request: (400, "", {})
    deliver_at_once(rig, {**receiver.trigger(rig.table), "batch": 1}, [(str(n), "") for n in range(30_000)])
    wait_until(
        lambda: "set aside already" in (rig.status("hook").last_error or ""), "the limit", deadline=280
    )
    assert (rig.status("hook").failed, rig.status("hook").pending) == (10_000, 20_000)
