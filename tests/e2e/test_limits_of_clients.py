"""The limits of docs/limits.md on what a client can cost, on hosts whose memory is capped."""

import contextlib
import itertools
import select
import socket

import frames as f
import pytest
from frames import KB, MB, Wire, in_keyspace, insert, start_capped
from harness import wait_until


def figure(host, name):
    return host.rows(f"SELECT {name} FROM weft.clients")[0][0]


def padded(size, text=f.PING):
    """A QUERY's body of exactly this size."""
    return f.query(text.ljust(size - len(f.query(""))))


def test_a_frame_is_refused_by_its_header_before_its_body_comes(new_host):
    host = start_capped(new_host())
    with Wire(host) as wire:
        assert wire.ask(f.QUERY, padded(16 * MB)).opcode == f.RESULT
        wire.send(f.header(f.QUERY, 16 * MB + 1, stream=5))
        reply = wire.read()
        assert (reply.stream, reply.code) == (5, f.PROTOCOL) and "limits.frame_size" in reply.message
        wire.send(bytes(16 * MB + 1))
        wire.run(f.PING)
        wire.send(f.header(f.QUERY, 0xFFFFFFFF))
        assert wire.read().code == f.PROTOCOL
    with Wire(host, start=False) as stranger:
        assert stranger.startup(NOTE="x" * 16000).opcode == f.READY
    with Wire(host, start=False) as stranger:
        stranger.send(f.header(f.STARTUP, MB))
        assert "16384" in stranger.read().message


def test_a_frame_cannot_decompress_past_the_limit(new_host):
    with Wire(start_capped(new_host()), COMPRESSION="lz4") as wire:
        assert wire.ask(f.QUERY, f.compress(padded(16 * MB)), flags=f.COMPRESSED).opcode == f.RESULT
        for body in (f.compress(padded(64 * MB)), b"\xff\xff\xff\xffsmall"):
            reply = wire.ask(f.QUERY, body, flags=f.COMPRESSED)
            assert reply.code == f.PROTOCOL and "decompresses" in reply.message
        wire.run(f.PING)


def test_large_frames_share_a_budget_and_small_ones_always_pass(new_host):
    host = start_capped(new_host(limits={"frame_size": "1MB", "request_memory": "2MB"}))
    with Wire(host) as first, Wire(host) as second, Wire(host) as third:
        for slow in (first, second):
            slow.send(f.header(f.QUERY, MB))
        wait_until(lambda: figure(host, "request_bytes") >= 2 * MB, "the budget to fill")
        reply = third.ask(f.QUERY, padded(MB))
        assert reply.code == f.OVERLOADED and "limits.request_memory" in reply.message
        third.run(f.PING)
        first.send(padded(MB))
        assert first.read().opcode == third.ask(f.QUERY, padded(MB)).opcode == f.RESULT
    wait_until(lambda: figure(host, "request_bytes") < KB, "the budget to empty")


def test_a_compressed_frame_counts_for_what_it_grows_to(new_host):
    host = start_capped(
        f.with_gate(new_host(limits={"frame_size": "8MB", "request_memory": "8MB"}), file="open")
    )
    small = f.frame(f.QUERY, f.compress(padded(5 * MB, "DELETE FROM t WHERE k = 0x01")), flags=f.COMPRESSED)
    assert len(small) < 32 * KB
    with in_keyspace(host, COMPRESSION="lz4") as wire:
        try:
            wire.send(small * 200)
            assert {wire.read().code for _ in range(199)} == {f.OVERLOADED}
        finally:
            (host.folder / "open").touch()
        assert wire.read().opcode == f.RESULT
    wait_until(lambda: figure(host, "request_bytes") < KB, "the budget to empty")


def test_connections_past_the_limit_are_told_so(new_host):
    host = start_capped(new_host(limits={"connections": 20}))
    with contextlib.ExitStack() as stack:
        wires = [stack.enter_context(Wire(host)) for _ in range(20)]
        assert {wire.greeting.opcode for wire in wires} == {f.READY}
        with Wire(host) as surplus:
            assert surplus.greeting.code == f.OVERLOADED and "limits.connections" in surplus.greeting.message
            assert surplus.hung_up()
        silent = [stack.enter_context(Wire(host, start=False)) for _ in range(500)]
        assert silent[-1].hung_up()
        for wire in wires:
            wire.run(f.PING)

    def lets_one_in():
        with contextlib.suppress(OSError, AssertionError), Wire(host) as wire:
            return wire.greeting.opcode == f.READY

    wait_until(lets_one_in, "room")


def test_the_statements_used_longest_ago_leave_the_cache(new_host):
    host = start_capped(new_host(limits={"prepared": 10}))
    with Wire(host) as wire:
        busy, idle, *_ = (wire.prepare(f"{f.PING} LIMIT {n}") for n in range(1, 11))
        assert wire.execute(idle).opcode == wire.execute(busy).opcode == f.RESULT
        for n in range(11, 1000):
            wire.prepare(f"{f.PING} LIMIT {n}")
            assert wire.execute(busy).opcode == f.RESULT
        assert wire.execute(idle).code == f.UNPREPARED and figure(host, "prepared") == 10
        for n in range(3):
            wire.prepare(f.PING.ljust(6 * MB + n))
        assert figure(host, "prepared") == 2


@pytest.mark.parametrize("after", [False, True], ids=["mutation.pre", "mutation.post"])
def test_advice_that_blocks_holds_back_only_its_own_client(new_host, after):
    host = start_capped(
        f.with_gate(new_host(limits={"in_flight": 50, "workers": 8}), file="open", after=after)
    )
    with in_keyspace(host) as eager:
        eager.send(b"".join(f.frame(f.QUERY, insert(key=b"%d" % s), stream=s) for s in range(500)))
        try:
            wait_until(lambda: host.rows("SELECT waiting FROM weft.gates")[0][0] >= 4, "half the workers")
            assert figure(host, "in_flight") == 50 + 1
        finally:
            (host.folder / "open").touch()
        assert {r.stream for r in (eager.read() for _ in range(500)) if r.opcode == f.RESULT} == set(
            range(500)
        )


@pytest.mark.embedded
def test_full_scans_do_not_stall_another_client(host):
    with in_keyspace(host) as scanner, Wire(host) as other:
        for k in range(20):
            rows = "".join(f"INSERT INTO t (k, c) VALUES (0x{k:02x}, {c});" for c in range(1000))
            scanner.run(f"BEGIN UNLOGGED BATCH {rows} APPLY BATCH")
        scans = 30
        scanner.send(f.frame(f.QUERY, f.query("SELECT c FROM t WHERE v = 0x00 ALLOW FILTERING")) * scans)
        other.run(f.PING)
        scanner.socket.setblocking(False)
        answered = b""
        with contextlib.suppress(BlockingIOError):
            answered = scanner.socket.recv(MB, socket.MSG_PEEK)
        scanner.socket.setblocking(True)
        sizes = [9 + len(scanner.read().body) for _ in range(scans)]
        assert len(answered) < sum(sizes)


@pytest.mark.parametrize("opcode", [f.QUERY, f.OPTIONS], ids=["rows", "heartbeats"])
def test_a_client_that_stops_reading_is_held_back_at_a_bounded_cost(new_host, opcode):
    host = start_capped(new_host(limits={"in_flight": 150}))
    with in_keyspace(host) as deaf:
        assert deaf.ask(f.QUERY, insert(v=bytes(MB))).opcode == f.RESULT
        before = f.resident_bytes(host)
        requests = f.frame(opcode, f.query("SELECT v FROM t") if opcode == f.QUERY else b"") * 1000
        deaf.socket.settimeout(1)
        with pytest.raises(TimeoutError):
            for sent in itertools.count(0, len(requests)):
                assert sent < 200 * MB, "the host never stopped reading"
                deaf.send(requests)
        assert host.rows(f.PING) == [("local",)]
        assert f.is_sanitized() or f.resident_bytes(host) - before < 100 * MB
        deaf.socket.settimeout(None)
        assert {deaf.read().opcode for _ in range(30)} == {f.RESULT if opcode == f.QUERY else f.SUPPORTED}
    wait_until(lambda: figure(host, "in_flight") == 1, "the host to let go")


@pytest.mark.embedded
def test_a_client_that_does_not_read_its_events_is_closed(new_host):
    host = start_capped(new_host(storage={"sync": "periodic"}))
    with in_keyspace(host) as admin, Wire(host) as deaf:

        def announce(count):
            name = "t" * 60 * KB
            admin.run(*[f"CREATE TYPE {name} (a int)", f"DROP TYPE {name}"] * (count // 2))

        deaf.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 * KB)
        assert deaf.ask(f.REGISTER, b"\0\1" + f.string("SCHEMA_CHANGE")).opcode == f.READY
        announce(16)
        assert {deaf.read().opcode for _ in range(16)} == {f.EVENT}
        host.disconnect()
        announce(150)
        with pytest.raises(AssertionError, match="hung up"):
            for _ in range(150):
                deaf.read()


@f.slow
def test_a_client_that_stalls_is_closed_and_an_idle_one_is_not(new_host):
    host = start_capped(new_host())
    with Wire(host, start=False) as mute, Wire(host) as stalled, Wire(host) as slow, Wire(host) as idle:
        ping = f.frame(f.QUERY, f.query(f.PING))
        stalled.send(ping[:-1])
        slow.send(ping[:-2])
        assert select.select([mute.socket, stalled.socket, slow.socket], [], [], 25)[0] == []
        slow.send(ping[-2:-1])
        assert mute.hung_up() and stalled.hung_up()
        slow.send(ping[-1:])
        assert slow.read().opcode == f.RESULT
        idle.run(f.PING)
