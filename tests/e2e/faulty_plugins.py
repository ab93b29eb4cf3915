"""The scene in which the fixture faulty.c goes wrong: it guards the table `guarded`, and not `other`."""

import contextlib
import itertools
import resource
import subprocess

import pytest
from cassandra import InvalidRequest, Unavailable
from harness import DEADLINE, WEFT, wait_until
from ports import free_port
from weaving import built, install, plugin_row

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

BRIEF = "500ms"  # After which a call counts as hanging.

_numbers = itertools.count(1000)


def faulty(version="a", *flags):
    return built("faulty", f'-DVERSION="{version}"', *flags)


def set_scene(host):
    """Starts the host, at an address that it keeps, and makes the tables."""
    host.configure(listen=f"127.0.0.1:{free_port()}", plugin_timeout=BRIEF).start()
    host.new_keyspace("ks")
    for table in "guarded", "other":
        host.execute(f"CREATE TABLE ks.{table} (k int, c int, v text, PRIMARY KEY (k, c))")
    install(host, faulty(), "faulty")
    return host


def guard(name="guard", **settings):
    return {"name": "faulty", "as": name, "pointcut": {"tables": ["ks.guarded"]}, **settings}


def arm(host):
    (host.folder / "armed").touch()


def disarm(host):
    (host.folder / "armed").unlink(missing_ok=True)


def insert(table, value="plain", suffix=""):
    return f"INSERT INTO ks.{table} (k, c, v) VALUES ({next(_numbers)}, 0, '{value}') {suffix}"


@contextlib.contextmanager
def asked(host, statement):
    """Sends a statement, whose answer may never come, from a process of its own."""
    command = [WEFT, "cql", "--server", host.address]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as client:
        client.stdin.write(f"{statement};")
        client.stdin.close()
        try:
            yield client
        finally:
            client.kill()


def await_death(host):
    assert host.process.wait(DEADLINE) != 0
    host.kill()


def comes_up(host):
    """Starts the host, as a supervisor would. False if it died first."""
    try:
        host.start()
    except AssertionError:
        await_death(host)
    return host.process is not None


def await_state(host, name, state):
    wait_until(lambda: plugin_row(host, name).state == state, f"{name} to be {state}")


def assert_serves_other(host):
    key = next(_numbers)
    host.execute("INSERT INTO ks.other (k, c, v) VALUES (%s, 0, 'forbidden')", [key])
    assert host.rows("SELECT v FROM ks.other WHERE k = %s", [key]) == [("forbidden",)]


def assert_refused(host, statement, reason):
    with pytest.raises(Unavailable, match=f"which is not running: .*{reason}"):
        host.execute(statement)


def assert_guarded(host, version="a"):
    host.execute(insert("guarded"))
    with pytest.raises(InvalidRequest, match=f"guard {version} says no"):
        host.execute(insert("guarded", "forbidden"))


def assert_status_says(host, *words):
    done = host.command("status")
    assert done.returncode == 1 and all(word in done.stdout for word in words), done.stdout + done.stderr
