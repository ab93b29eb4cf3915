"""A plugin's crash costs one host and no more, and a standby shows what it could not start."""

import signal

import pytest
from cluster import leads, only
from faulty_plugins import (
    arm,
    asked,
    assert_guarded,
    assert_refused,
    assert_serves_other,
    assert_status_says,
    await_death,
    await_state,
    disarm,
    faulty,
    guard,
    insert,
    set_scene,
)
from harness import wait_until
from weaving import install


def problem(host, of):
    return host.rows("SELECT problem FROM weft.hosts WHERE address = %s", [of.address])[0][0] or ""


@pytest.fixture
def pair(new_host):
    """A leader, which has the file `key`, and a standby, which has not. Neither has a plugin yet."""
    first = set_scene(only(new_host("first")))
    (first.folder / "key").touch()
    second = only(new_host("second", storage=first.settings["storage"])).start()
    install(second, faulty(), "faulty")
    wait_until(lambda: len(first.rows("SELECT * FROM weft.hosts")) == 2, "the hosts to meet")
    return first, second


def test_a_standby_lets_no_read_past_around_advice_that_guards_on_the_leader(pair):
    first, second = pair
    first.execute("INSERT INTO ks.guarded (k, c, v) VALUES (1, 0, 'secret')")
    for host in pair:
        host.reload(plugins=[guard(at="engine.read", does="refuse")])
    read = "SELECT v FROM ks.guarded WHERE k = 1"
    assert second.rows(read) == [("secret",)]
    arm(first)
    for arguments in ("cql", "-e", read), ("cql", "-e", "SELECT v FROM ks.other"), ("cells", "ks.guarded"):
        done = second.command(*arguments)
        assert done.returncode == 1 and "the guard says no" in done.stderr, done.stdout


def test_one_insert_does_not_kill_each_host_in_turn(pair):
    first, second = pair
    for host in pair:
        host.reload(plugins=[guard(at="row.change")])
        arm(host)
    with asked(first, insert("guarded", "poison")):
        await_death(first)
    wait_until(lambda: leads(second), "the standby to lead")
    assert_serves_other(second)
    assert_refused(second, insert("guarded"), "quarantined to spare the other hosts")
    assert second.rows("SELECT v FROM ks.guarded") == [("poison",)]

    first.start()
    wait_until(lambda: "it cannot run guard: it crashed" in problem(first, first), "the standby to tell")
    for host in pair:
        disarm(host)
    assert first.command("readmit", "guard").returncode == 0
    await_state(second, "guard", "running")
    assert_guarded(first)
    assert "crash:" not in second.log()


def test_a_standby_shows_that_it_lacks_a_guards_file_and_fails_closed_when_it_leads(pair):
    first, second = pair
    for host in pair:
        host.reload(plugins=[guard(key="key", armed="none")])
    wait_until(lambda: "may be unable to start guard" in problem(first, second), "the warning")
    assert_status_says(second, "the leader can read", "key")
    first.stop()
    wait_until(lambda: leads(second), "the standby to lead")
    assert_serves_other(second)
    assert_refused(second, insert("guarded", "forbidden"), "cannot read its key")

    second.process.send_signal(signal.SIGSTOP)
    try:
        first.start()
        wait_until(lambda: leads(first), "the first to lead again")
    finally:
        second.process.send_signal(signal.SIGCONT)
    wait_until(
        lambda: "could not run guard when it last led" in problem(second, second), "the standby to tell"
    )
    (second.folder / "key").touch()
    second.reload()
    wait_until(lambda: not problem(second, second), "the problem to end")
    first.stop()
    wait_until(lambda: leads(second), "the standby to lead")
    assert_guarded(second)
