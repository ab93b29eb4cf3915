"""A plugin that crashes or hangs is named, and nothing waits for it for ever."""

import contextlib
import resource
import signal
import subprocess

import pytest
from harness import DEADLINE, WEFT, wait_until
from weaving import await_event, events, host_row, install, plugin_row, probe, probed, stamp

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def provoke(host, order):
    return host.session.execute_async("INSERT INTO ks.t (k, v) VALUES (1, %s)", [order])


def last_status(host):
    status = host.process.wait(DEADLINE)
    host.kill()
    return status


@pytest.mark.parametrize("order, name", [("crash", "SIGSEGV"), ("abort", "SIGABRT"), ("overflow", "SIGSEGV")])
def test_a_crash_names_the_plugin_and_the_join_point(new_host, order, name):
    host = probed(new_host, {"name": "trace"}, {"as": "innocent"}, {"as": "guilty"})
    provoke(host, f"guilty:{order}")
    assert last_status(host) != 0
    assert f"crash: {name} in plugin guilty, at mutation.pre, on table ks.t\n" in host.log()
    assert "the code that was running" not in host.log()


def test_a_crash_in_a_service_names_its_file_too(new_host):
    host = probed(new_host)
    install(host, probe("b"), "my-sink")
    host.reload(plugins=[{"name": "probe", "needs": "my-sink"}])
    provoke(host, "probe:crash its provider")
    assert last_status(host) != 0
    assert "in plugin probe, at mutation.pre, on table ks.t\n" in host.log()
    assert "error crash: the code that was running is in my-sink.so\n" in host.log()


def test_a_crash_in_a_task_names_the_task(new_host):
    host = probed(new_host)
    host.configure(plugins=[{"name": "probe", "task": "crashes"}]).command("reload")
    assert last_status(host) != 0
    assert "crash: SIGABRT in plugin probe, at its task chores\n" in host.log()


def test_advice_that_hangs_is_named_and_a_reload_goes_on_without_it(new_host):
    host = probed(new_host, plugin_timeout="300ms")
    stuck = provoke(host, "probe:hang")
    wait_until(lambda: "a call hangs: probe has been in mutation.pre for" in host.log(), "the hang's name")
    assert "has been in mutation.pre" in plugin_row(host, "probe").problem
    assert host.command("status").returncode == 1

    install(host, probe("b"))
    line = host.configure(plugins=[{"name": "probe", "task": "obedient"}]).sighup()
    assert "reloaded" in line and "generation 1 has not drained" in line and "probe has been in" in line
    assert stamp(host) == "b"
    assert not {"probe stop a", "probe task begins b"} & set(events(host))

    (host.folder / "gate").touch()
    stuck.result()
    await_event(host, "probe task begins b")
    assert events(host)[-4:-1] == ["probe released a", "probe stop a", "probe destroy a"]
    assert host.rows("SELECT stamp FROM ks.t WHERE k = 1") == [("a",)]
    wait_until(lambda: host_row(host).problem is None, "a clean status")


def test_sigterm_does_not_wait_for_ever_for_advice(new_host):
    host = probed(new_host, plugin_timeout="300ms")
    stamp(host)
    provoke(host, "probe:hang")
    await_event(host, "probe waiting a")
    host.process.terminate()
    assert last_status(host) == 1
    assert "stopping without a clean close" in host.log() and "probe has been in mutation.pre" in host.log()
    assert host.start().rows("SELECT k FROM ks.t") == [(0,)]


@contextlib.contextmanager
def held_up(host, where):
    """The process of a host that has not begun to serve, since its plugin waits in this callback."""
    host.configure(plugins=[{"name": "probe", f"hangs_in_{where}": True}], plugin_timeout="300ms")
    install(host, probe())
    with (
        host.log_file.open("ab") as log,
        subprocess.Popen([WEFT, "serve", "-c", host.config], stderr=log) as process,
    ):
        try:
            await_event(host, "probe waiting a")
            yield process
        finally:
            process.kill()


def test_sigterm_does_not_wait_for_ever_for_the_first_weave(new_host):
    host = new_host()
    with held_up(host, "start") as process:
        process.terminate()
        assert process.wait(DEADLINE) == 1
    assert "stopping without a clean close: probe has been in start" in host.log()


def test_a_sighup_that_comes_early_waits_for_the_host(new_host):
    host = new_host()
    with held_up(host, "configure") as process:
        host.configure(plugins=[])
        process.send_signal(signal.SIGHUP)
        (host.folder / "gate").touch()
        wait_until(lambda: process.poll() or "reloaded: removed probe" in host.log(), "the reload")
        process.terminate()
        assert process.wait(DEADLINE) == 0


def test_sigterm_does_not_wait_for_ever_for_a_reload(new_host):
    host = probed(new_host, plugin_timeout="300ms")
    host.configure(plugins=[{"name": "probe", "hangs_in_start": True}]).process.send_signal(signal.SIGHUP)
    await_event(host, "probe waiting a")
    assert stamp(host) == "a"
    assert "the one before has not ended: probe has been in start" in host.command("reload").stderr
    host.process.terminate()
    assert last_status(host) == 1


def test_a_task_that_will_not_end_holds_back_only_its_successors(new_host):
    host = probed(new_host, {"task": "stubborn"}, plugin_timeout="300ms")
    await_event(host, "probe waiting a")
    install(host, probe("b"))
    assert "probe has not ended its task chores" in host.sighup()
    assert stamp(host) == "b" and "probe task begins b" not in events(host)
    host.process.terminate()
    assert last_status(host) == 1
    assert "probe stop a" not in events(host)


def test_a_command_that_hangs_refuses_the_reload(new_host):
    host = probed(new_host, plugin_timeout="300ms")
    with subprocess.Popen(
        [WEFT, "probe", "wait", "--server", host.address], stdout=subprocess.DEVNULL
    ) as command:
        try:
            wait_until(lambda: "a call hangs" in host.log(), "the hang's name")
            install(host, probe("b"))
            line = host.sighup()
            assert (
                "reload refused: a command or a schema change has not ended" in line
                and "probe has been" in line
            )
            assert stamp(host) == "a"
        finally:
            (host.folder / "gate").touch()
    assert command.returncode == 0
    assert "reloaded" in host.sighup()


def test_a_constructor_that_hangs_refuses_the_reload(new_host):
    host = probed(new_host, plugin_timeout="300ms")
    install(host, probe("b", "-DCONSTRUCTOR=pause()"))
    assert "a trial load had not finished after 5 s" in host.sighup()
    assert stamp(host) == "a"
