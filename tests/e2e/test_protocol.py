"""The native protocol: the handshake, framing, compression, prepared statements, events and errors."""

import queue
import random
import socket
import struct
import timeit

import cassandra
import frames as f
import pytest
from cassandra.protocol import SyntaxException
from cassandra.query import BatchStatement, SimpleStatement
from frames import Wire
from harness import DEADLINE, SEED, scaled, wait_until


@pytest.fixture
def wire(shared_host):
    with Wire(shared_host) as made:
        yield made


@pytest.fixture
def table(shared_host):
    name = f"{shared_host.new_keyspace()}.t"
    shared_host.execute(f"CREATE TABLE {name} (k text, c int, v text, PRIMARY KEY (k, c))")
    return name


def test_a_request_that_the_driver_sends_in_pieces_waits_for_no_delayed_acknowledgement(shared_host):
    padding = random.Random(SEED).randbytes(9000).hex()

    def ask():
        assert shared_host.rows(f"SELECT key /* {padding} */ FROM system.local") == [("local",)]

    timeit.timeit(ask, number=20)  # Linux acknowledges a new connection's first segments at once.
    assert min(timeit.repeat(ask, number=1, repeat=50)) < 0.04, "each took as long as the kernel's timer"


def test_a_driver_at_its_defaults_settles_on_version_5(shared_host):
    with cassandra.cluster.Cluster(["127.0.0.1"], port=shared_host.port, connect_timeout=DEADLINE) as cluster:
        assert cluster.connect().execute(f.PING).one().key == "local"
        assert cluster.protocol_version == 5


@pytest.mark.parametrize("version", [0, 6, 0x41, 0x42, 0x84])
def test_another_version_is_refused_in_the_words_that_drivers_look_for(shared_host, version):
    with Wire(shared_host, start=False) as wire:
        reply = wire.ask(f.OPTIONS, stream=7, version=version)
        assert (reply.version, reply.stream, reply.code) == (0x85, 7, f.PROTOCOL)
        assert "Invalid or unsupported protocol version" in reply.message
        assert wire.hung_up()


@pytest.mark.parametrize("version", [1, 2])
def test_an_early_version_is_refused_with_its_own_short_header(shared_host, version):
    with Wire(shared_host, start=False) as wire:
        wire.send(struct.pack(">BBbBI", version, 0, 7, f.OPTIONS, 0))
        *fields, length = struct.unpack(">BBbBI", wire.take(8))
        assert fields == [0x80 | version, 0, 7, f.ERROR]
        assert b"Invalid or unsupported protocol version" in wire.take(length)
        assert wire.hung_up()


def test_another_protocol_gets_an_error_before_the_close(shared_host):
    with Wire(shared_host, start=False) as wire:
        wire.send(b"GET / HTTP/1.1\r\n\r\n" + b"x" * 500000)
        assert wire.read().code == f.PROTOCOL
        assert wire.hung_up()


def test_the_handshake_comes_first_and_once(shared_host):
    with Wire(shared_host, start=False) as wire:
        assert "expecting STARTUP" in wire.query(f.PING).message
        assert all(word in wire.ask(f.OPTIONS).body for word in (b"CQL_VERSION", b"COMPRESSION", b"lz4"))
        assert "CQL_VERSION" in wire.ask(f.STARTUP, b"\0\0").message
        assert "zstd" in wire.startup(COMPRESSION="zstd").message
        assert wire.startup(DRIVER_NAME="unheard of").opcode == f.READY
        assert "already initialized" in wire.startup().message
        assert wire.ask(f.OPTIONS).opcode == f.SUPPORTED


@pytest.mark.parametrize(
    "bad",
    [
        f.frame(0x63, b"anything"),
        f.frame(f.RESULT, b"\0\0\0\1"),
        f.frame(f.QUERY),
        f.frame(f.QUERY, b"\xff\xff\xff\xff\0\1\0"),
        f.frame(f.QUERY, b"\x7f\xff\xff\xffSELECT"),
        f.frame(f.QUERY, f.value(f.PING) + b"\0\x63\0"),
        f.frame(f.QUERY, f.value(f.PING) + b"\0\1\1\xff\xff"),
        f.frame(f.QUERY, f.value(f.PING) + b"\0\1\1\0\1\xff\xff\xff\xfd"),
        f.frame(f.QUERY, f.query(f.PING), flags=f.COMPRESSED),
        f.frame(f.QUERY, b"\0\1\0", flags=f.PAYLOAD),
        f.frame(f.BATCH, b"\7\0\0\0\1\0"),
        f.frame(f.BATCH, b"\0\xff\xff\0\1\0"),
        f.frame(f.EXECUTE, f.string(b"x" * 1000) + f.parameters()),
        f.frame(f.REGISTER, b"\0\2\0"),
    ],
    ids=range(14),
)
def test_a_malformed_frame_is_a_protocol_error_and_the_connection_goes_on(wire, bad):
    wire.send(bad)
    assert wire.read().code == f.PROTOCOL
    wire.run(f.PING)


def test_frames_are_answered_however_the_bytes_are_cut(wire):
    chance = random.Random(SEED)
    streams = range(scaled(400))
    data = b"".join(f.frame(f.QUERY, f.query(f.PING + " " * chance.randrange(40)), stream=s) for s in streams)
    at = 0
    while at < len(data):
        size = chance.choice([1, 2, 8, 9, 10, 100, 1000])
        wire.send(data[at : at + size])
        at += size
    assert sorted((r.stream, r.opcode) for r in (wire.read() for _ in streams)) == [
        (s, f.RESULT) for s in streams
    ]


def test_a_client_that_has_finished_sending_still_gets_every_reply(wire, table):
    insert = f"INSERT INTO {table} (k, c) VALUES ('a', ?)"
    count = 3000  # More than may be in flight.
    wire.send(
        b"".join(f.frame(f.QUERY, f.query(insert, [struct.pack(">i", i)]), stream=i) for i in range(count))
    )
    wire.socket.shutdown(socket.SHUT_WR)
    assert {r.stream for r in (wire.read() for _ in range(count)) if r.opcode == f.RESULT} == set(
        range(count)
    )
    assert wire.hung_up()


def test_a_custom_payload_is_passed_over(wire):
    payload = b"\0\1" + f.string("key") + f.value("value")
    assert wire.ask(f.QUERY, payload + f.query(f.PING), flags=f.PAYLOAD).opcode == f.RESULT


def test_an_error_that_quotes_bad_bytes_is_still_utf8(shared_host):
    with Wire(shared_host, start=False) as wire:
        assert "algorithm: ??z" in wire.startup(COMPRESSION=b"\xff\xc3z").message


def test_lz4_works_both_ways(shared_host, table):
    text = "Zürich " * 50000
    with shared_host.connect(compression="lz4") as cluster:
        session = cluster.connect()
        session.execute(session.prepare(f"INSERT INTO {table} (k, c, v) VALUES ('a', 1, ?)"), [text])
        assert session.execute(f"SELECT v FROM {table}").one().v == text
    with Wire(shared_host, COMPRESSION="lz4") as wire:
        reply = wire.ask(f.QUERY, f.compress(f.query(f"SELECT v FROM {table}")), flags=f.COMPRESSED)
        assert reply.flags & f.COMPRESSED and reply.body.endswith(text.encode())
        assert "not valid LZ4" in wire.ask(f.QUERY, b"\0\0\0\x20\xff\xff", flags=f.COMPRESSED).message


def test_batches_mix_prepared_and_plain_statements_and_results_page(shared_host, table):
    insert = shared_host.session.prepare(f"INSERT INTO {table} (k, c) VALUES (?, ?)")
    batch = BatchStatement()
    for c in range(9):
        batch.add(insert, ["a", c])
    batch.add(f"INSERT INTO {table} (k, c) VALUES ('a', 9)")
    shared_host.execute(batch)
    result = shared_host.execute(SimpleStatement(f"SELECT c FROM {table}", fetch_size=3))
    assert len(result.current_rows) == 3
    assert [row.c for row in result] == list(range(10))
    assert insert.routing_key_indexes == [0]


def test_errors_have_the_codes_that_drivers_tell_apart(shared_host, table):
    with pytest.raises(SyntaxException):
        shared_host.execute("SELEKT")
    with pytest.raises(cassandra.InvalidRequest):
        shared_host.execute(f"SELECT nothing FROM {table}")
    with pytest.raises(cassandra.AlreadyExists) as raised:
        shared_host.execute(f"CREATE TABLE {table} (k int PRIMARY KEY)")
    assert f"{raised.value.keyspace}.{raised.value.table}" == table


def test_an_id_depends_on_the_keyspace_only_if_the_text_does(shared_host, wire, table):
    other = shared_host.new_keyspace()
    wire.run(f"CREATE TABLE {other}.t (k int PRIMARY KEY)")
    qualified = wire.prepare(f"SELECT * FROM {table}")
    wire.run(f"USE {table.split('.')[0]}")
    first = wire.prepare("SELECT * FROM t")
    wire.run(f"USE {other}")
    assert wire.prepare("SELECT * FROM t") != first
    assert wire.prepare(f"SELECT * FROM {table}") == qualified
    assert table.split(".")[0].encode() in wire.execute(first).body


@pytest.mark.embedded
def test_an_id_is_unknown_after_a_restart_and_then_the_same(host):
    with Wire(host) as wire:
        prepared = wire.prepare(f.PING)
    with Wire(host.restart()) as wire:
        reply = wire.execute(prepared)
        assert reply.code == f.UNPREPARED and reply.body.endswith(f.string(prepared))
        assert wire.prepare(f.PING) == prepared


def test_values_bound_for_a_dropped_table_never_reach_its_successor(wire, table):
    insert = wire.prepare(f"INSERT INTO {table} (k, c) VALUES (?, ?)")
    wire.run(f"DROP TABLE {table}")
    assert wire.execute(insert, ["a", b"\0\0\0\1"]).code == f.INVALID
    wire.run(f"CREATE TABLE {table} (k text, c float, PRIMARY KEY (k, c))")
    assert wire.execute(insert, ["a", b"\0\0\0\1"]).code == f.UNPREPARED


def test_schema_changes_are_pushed_to_those_who_registered(shared_host, wire):
    assert (
        wire.ask(f.REGISTER, b"\0\2" + f.string("STATUS_CHANGE") + f.string("SCHEMA_CHANGE")).opcode
        == f.READY
    )
    name = shared_host.new_keyspace()
    for statement in [
        f"CREATE TYPE {name}.u (a int)",
        f"CREATE TABLE {name}.t (k int PRIMARY KEY)",
        f"TRUNCATE {name}.t",
        f"ALTER TABLE {name}.t ADD v int",
        f"DROP TABLE {name}.t",
    ]:
        shared_host.execute(statement)
    for words in [
        ["CREATED", "KEYSPACE", name],
        ["CREATED", "TYPE", name, "u"],
        ["CREATED", "TABLE", name, "t"],
        ["UPDATED", "TABLE", name, "t"],
        ["DROPPED", "TABLE", name, "t"],
    ]:
        event = wire.read()
        assert (event.stream, event.opcode) == (-1, f.EVENT)
        assert event.body == b"".join(map(f.string, ["SCHEMA_CHANGE", *words]))


def test_mutation_post_runs_before_the_reply_and_still_sees_the_statements_literals(new_host):
    host = f.with_gate(new_host(), file="open", after=True).start(env={"MALLOC_PERTURB_": "42"})
    name = f"{host.new_keyspace()}.t"
    host.execute(f"CREATE TABLE {name} (k int PRIMARY KEY, note text)")
    answers, note = queue.Queue(), "kept" * 50
    host.session.execute_async(f"INSERT INTO {name} (k, note) VALUES (1, '{note}')").add_callback(answers.put)
    try:
        wait_until(lambda: host.rows("SELECT waiting FROM weft.gates") == [(1,)], "the advice")
        assert host.rows(f"SELECT k FROM {name}") == [(1,)] and answers.empty()
    finally:
        (host.folder / "open").touch()
    answers.get(timeout=DEADLINE)
    assert f"saw {note}" in host.log()


def test_sigterm_answers_the_requests_under_way(new_host):
    host = f.with_gate(new_host(), file="open").start()
    name = f"{host.new_keyspace()}.t"
    host.execute(f"CREATE TABLE {name} (k int PRIMARY KEY)")
    with Wire(host) as busy, Wire(host) as idle:
        busy.send(f.frame(f.QUERY, f.query(f"INSERT INTO {name} (k) VALUES (1)")))
        try:
            wait_until(lambda: host.rows("SELECT waiting FROM weft.gates") == [(1,)], "the advice")
            host.disconnect()
            host.process.terminate()
            assert idle.hung_up()
        finally:
            (host.folder / "open").touch()
        assert busy.read().opcode == f.RESULT
        assert busy.hung_up()
    assert host.restart().rows(f"SELECT k FROM {name}") == [(1,)]
