"""Neither a stuck lock, nor long scans, nor idle connections keep the host from serving the rest."""

import contextlib
import select
import socket

import frames as f
import pytest
from frames import Wire
from harness import scaled, wait_until
from weaving import built, install

WRITE_TIMEOUT = 0x1100
SCANS, ROWS = 140, 1000 * scaled(60)
COUNT = "SELECT count(*) FROM ks.wide"


@contextlib.contextmanager
def sticky_host(new_host, lock_wait, after=False, tables=2):
    host = new_host(
        plugins=[{"name": "sticky", "after": after}],
        limits={"lock_wait": lock_wait, "workers": 64},
        plugin_timeout="1h",
    )
    install(host, built("sticky"), "sticky")
    host.start().new_keyspace("ks")
    for n in range(tables):
        host.execute(f"CREATE TABLE ks.t{n} (k int PRIMARY KEY, v text)")
    with contextlib.ExitStack() as stack:
        stack.callback((host.folder / "release").touch)
        yield host, lambda: stack.enter_context(Wire(host))


def put(table, key, value):
    return f"INSERT INTO ks.t{table} (k, v) VALUES ({key}, '{value}')"


def send(wire, *statements):
    wire.send(b"".join(f.frame(f.QUERY, f.query(text), stream=n) for n, text in enumerate(statements, 1)))
    return wire


def hanging(host):
    return host.rows("SELECT hanging FROM weft.sticky")[0][0]


def in_flight(host):
    """Besides this query."""
    return host.rows("SELECT in_flight FROM weft.clients")[0][0] - 1


def answered(wires):
    poller = select.poll()
    for wire in wires:
        poller.register(wire.socket, select.POLLIN)
    return len(poller.poll(0))


def test_writers_behind_a_stuck_key_hold_back_nothing_else_even_on_their_own_connection(new_host):
    with sticky_host(new_host, "1h") as (host, connect):
        first = send(connect(), put(0, 1, "hang"))
        wait_until(lambda: hanging(host), "the advice to hang")
        piped = send(connect(), *[put(0, 1, "late")] * 180)
        apart = [send(connect(), put(0, 1, "late")) for _ in range(180)]
        wait_until(lambda: in_flight(host) == 361, "the writers to arrive")
        piped.run(put(0, 2, "other key"), put(1, 1, "other table"), "SELECT * FROM ks.t0 WHERE k = 1")
        assert host.command("status").returncode == 0
        assert host.command("compact").returncode == 0
        (host.folder / "release").touch()
        replies = [first.read(), *(piped.read() for _ in range(180)), *(wire.read() for wire in apart)]
        assert {reply.opcode for reply in replies} == {f.RESULT}


def test_waits_for_a_stuck_key_end_with_a_timeout_and_write_nothing(new_host):
    with sticky_host(new_host, "500ms") as (host, connect):
        first = send(connect(), put(0, 1, "hang"))
        wait_until(lambda: hanging(host), "the advice to hang")
        batch = f"BEGIN BATCH {put(1, 7, 'late')}; {put(0, 1, 'late')}; APPLY BATCH"
        waiting = [put(0, 1, "late")] * 180 + [batch, "UPDATE ks.t0 SET v = 'late' WHERE k = 1 IF EXISTS"]
        waiting += ["TRUNCATE ks.t0", "ALTER TABLE ks.t0 ADD late int", "DROP KEYSPACE ks"]
        wire = send(connect(), *waiting)
        for reply in (wire.read() for _ in waiting):
            assert reply.code == WRITE_TIMEOUT and "limits.lock_wait" in reply.message
        wire.run(put(0, 2, "free"), "ALTER TABLE ks.t1 ADD more int")
        (host.folder / "release").touch()
        assert first.read().opcode == f.RESULT
        assert sorted(host.rows("SELECT * FROM ks.t0")) == [(1, "hang"), (2, "free")]
        assert host.rows("SELECT * FROM ks.t1") == []


@pytest.mark.parametrize("after", [False, True], ids=["mutation.pre", "mutation.post"])
def test_advice_that_hangs_on_many_keys_of_several_tables_leaves_workers_for_the_others(new_host, after):
    with sticky_host(new_host, "1h", after, tables=4) as (host, connect):
        wires = []
        for table in range(3):
            before = hanging(host)
            wires += [send(connect(), *(put(table, 50 * n + k, "hang") for k in range(50))) for n in range(3)]
            wait_until(lambda: in_flight(host) == 50 * len(wires) and hanging(host) > before, "hangs")  # noqa: B023
        connect().run(put(3, 1, "served"), "SELECT * FROM ks.t0 WHERE k = 1")
        assert host.command("status").returncode == 0
        (host.folder / "release").touch()
        assert {wire.read().opcode for wire in wires for _ in range(50)} == {f.RESULT}


def test_requests_behind_a_table_that_has_stopped_are_refused_in_time(new_host):
    with sticky_host(new_host, "500ms") as (host, connect):
        wires = [send(connect(), put(0, key, "hang")) for key in range(100)]
        wait_until(lambda: answered(wires) + hanging(host) == len(wires), "refusals")
        hung = hanging(host)
        (host.folder / "release").touch()
        codes = [wire.read().code for wire in wires]
        assert hung < 64 and (codes.count(None), codes.count(f.OVERLOADED)) == (hung, len(wires) - hung)
        assert len(host.rows("SELECT k FROM ks.t0")) == hung


@pytest.fixture
def wide(new_host):
    host = new_host(storage={"path": "data", "sync": "periodic"}).start()
    host.new_keyspace("ks")
    host.execute("CREATE TABLE ks.wide (k int, c int, v int, PRIMARY KEY (k, c))")
    some = ", ".join(map(str, range(1000)))
    with Wire(host) as wire:
        wire.run(*(f"UPDATE ks.wide SET v = 1 WHERE k = {k} AND c IN ({some})" for k in range(ROWS // 1000)))
    return host


def count_in(reply):
    assert reply.opcode == f.RESULT, reply.message
    return int.from_bytes(reply.body[-8:], "big")


@pytest.mark.embedded
def test_long_scans_give_way_and_all_finish(wide):
    with contextlib.ExitStack() as stack:
        scanners = [stack.enter_context(Wire(wide)) for _ in range(SCANS)]
        for wire in scanners:
            send(wire, COUNT)
        assert wide.rows("SELECT v FROM ks.wide WHERE k = 1 AND c = 1") == [(1,)]
        assert in_flight(wide) > SCANS / 2
        assert [count_in(wire.read()) for wire in scanners] == [ROWS] * SCANS


@pytest.mark.embedded
def test_a_read_by_key_overtakes_the_scans_of_its_own_connection(wide):
    with Wire(wide) as wire:
        send(wire, *[COUNT] * SCANS, "SELECT v FROM ks.wide WHERE k = 1 AND c = 1")
        overtaken = SCANS
        while wire.read().stream <= SCANS:
            overtaken -= 1
        assert overtaken > SCANS / 2


# Each of these takes seconds, and all of them together far longer than any deadline.
ENDLESS = f"SELECT {', '.join(f'sum(v + {n})' for n in range(300))} FROM ks.wide"


@pytest.mark.embedded
def test_scans_end_when_their_clients_have_gone(wide):
    with contextlib.ExitStack() as stack:
        for _ in range(SCANS):
            send(stack.enter_context(Wire(wide)), *[ENDLESS] * 5)
        wait_until(lambda: in_flight(wide) > 4 * SCANS, "the scans to arrive")
    wait_until(lambda: in_flight(wide) == 0, "the scans to end")
    assert wide.rows(COUNT) == [(ROWS,)]


@pytest.mark.embedded
def test_scans_end_when_a_client_has_gone_that_the_host_had_stopped_reading(wide):
    wide.reload(limits={"in_flight": 2})
    longest = f"SELECT {', '.join(f'sum(v + {n})' for n in range(4000))} FROM ks.wide"
    with Wire(wide) as wire:
        send(wire, longest, longest)
        wait_until(lambda: in_flight(wide) == 2, "the scans to arrive")
        wire.socket.shutdown(socket.SHUT_WR)
        assert [wire.read().code for _ in range(2)] == [f.OVERLOADED] * 2


@pytest.mark.embedded
def test_scans_end_when_the_host_stops_and_their_clients_are_told(wide):
    with contextlib.ExitStack() as stack:
        scanners = [send(stack.enter_context(Wire(wide)), *[ENDLESS] * 5) for _ in range(SCANS)]
        wait_until(lambda: in_flight(wide) > 4 * SCANS, "the scans to arrive")
        wide.stop()
        replies = [scanners[-1].read() for _ in range(5)]
        assert any(reply.code == f.OVERLOADED and "stopping" in reply.message for reply in replies)


@pytest.mark.embedded
def test_idle_connections_leave_descriptors_for_storage_and_room_for_an_admin(new_host):
    host = new_host().start(wrapper=["prlimit", "--nofile=256:256"])
    with f.in_keyspace(host) as writer, contextlib.ExitStack() as stack:
        for _ in range(100):
            with contextlib.suppress(OSError, AssertionError):
                greeting = stack.enter_context(Wire(host)).greeting
        assert greeting.code == f.OVERLOADED and "ulimit -n" in greeting.message
        for _ in range(300):
            stack.enter_context(socket.create_connection(("127.0.0.1", host.port)))
        for n in range(40):
            assert writer.ask(f.QUERY, f.insert(c=n, v=bytes(f.MB))).opcode == f.RESULT
        assert host.command("compact").returncode == 0
        status = host.command("status")
        assert status.returncode == 1 and "turned away" in status.stdout
    wait_until(lambda: host.command("status").returncode == 0, "room")
