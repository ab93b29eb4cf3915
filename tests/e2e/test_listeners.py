"""A plugin's listener has the host's logins, TLS and limits, and keeps its connections across reloads."""

import re
import socket
import ssl
import struct
import threading
import time

import pytest
from harness import ROOT, build_plugin, wait_until, weft
from lines import LINES, UNAUTHORIZED, Lines, hexed, port_of, with_lines
from observers import with_admins
from test_access import hashed, make_certificate, users
from weaving import start_with_table

OK = {"ok": True}
KB = 1 << 10


@pytest.fixture
def serving(new_host):
    return lambda **settings: with_lines(new_host(**{"plugins": [LINES], **settings}))


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_the_manuals_plugin_works(new_host):
    host = new_host(plugins=[{"name": "manual", "listen": "127.0.0.1:0"}])
    source = host.folder / "manual.c"
    source.write_text(re.search(r"```c\n(.*?)```", (ROOT / "docs/listeners.md").read_text(), re.S)[1])
    build_plugin(source, host.plugin_dir / "manual.so")
    with Lines(host.start(), name="manual") as client:
        client.send("SELECT * FROM system.local")
        assert client.replies.readline() == b"rows: 1\n"


def test_a_failed_login_is_slow_logs_out_and_can_be_tried_again(serving):
    host = with_admins(serving(), "alice").start()
    with Lines(host, "alice") as client:
        assert client.ask("WHO") == OK | {
            "version": "a",
            "user": "alice",
            "address": "127.0.0.1",
            "keyspace": None,
            "memo": "",
        }
        for user, password in ("ops", "wrong"), ("ops\0", "correct hörse"):
            began = time.monotonic()
            client.send("LOGIN", hexed(user), hexed(password))
            assert client.run("SELECT * FROM system.local")["message"].endswith("password are incorrect")
            assert client.reply()["status"] == UNAUTHORIZED and time.monotonic() - began >= 0.9
        assert client.ask("WHO")["user"] == "" and host.log().count("failed login as") == 2
        assert client.login("ops") == OK and client.rows("SELECT key FROM system.local") == [["local"]]


def test_a_reload_changes_levels_and_closes_those_who_could_not_log_in_again(serving):
    host = with_admins(serving(), "alice", "bob").start()
    host.new_keyspace("ks")
    with Lines(host, "alice") as alice, Lines(host, "bob") as bob:
        changed = {"bob": {"password": hashed("other"), "access": "admin"}}
        host.configure(users=users(ops="admin", alice="read") | changed).execute("CALL weft.reload()")
        assert alice.run("DROP KEYSPACE ks")["status"] == UNAUTHORIZED and bob.reply() is None


def test_the_port_speaks_the_hosts_tls_and_nothing_in_the_clear(serving, tmp_path):
    pair = make_certificate(tmp_path, "host")
    host = serving(tls=pair).start()
    with Lines(host, tls=ssl.create_default_context(cafile=pair["certificate"])) as client:
        assert client.login("anyone", "at all") == OK and client.ask("WHO")["user"] == ""
        assert client.rows("SELECT key FROM system.local") == [["local"]]
    with Lines(host) as client:
        assert client.ask("WHO") is None


def test_messages_are_cut_however_they_arrive_and_answered_in_order(serving):
    host = serving(plugins=[LINES, {**LINES, "as": "counted", "counted": True}]).start()
    messages = [
        b"WHO|" + letter * size for letter, size in [(b"a", 1), (b"b", 300 * KB), (b"c", 0), (b"d", 2)]
    ]
    for name, framed in ("lines", lambda m: m + b"\n"), ("counted", lambda m: struct.pack(">I", len(m)) + m):
        stream = b"".join(map(framed, [*messages, b"", b"QUIT", b"WHO"]))
        with Lines(host, name=name) as client:
            for piece in stream[:2], stream[2:7], stream[7:]:
                client.socket.sendall(piece)
                host.rows("SELECT key FROM system.local")  # The loop has turned.
            assert [len(client.reply()["memo"]) for _ in messages] == [1, *[300 * KB + 1] * 2, 300 * KB + 3]
            assert [client.reply() for _ in range(3)] == [{"status": 3, "message": "no such verb"}, OK, None]
        with Lines(host, name=name) as client:
            client.socket.sendall(framed(b"WHO") * 3)
            client.socket.shutdown(socket.SHUT_WR)
            assert [client.reply() is None for _ in range(4)] == [False, False, False, True]


def test_the_hosts_limits_hold(serving):
    limits = {"frame_size": "128KB", "request_memory": "200KB", "connections": 6}
    entries = [LINES, {**LINES, "as": "counted", "counted": True}]
    host = with_admins(serving(plugins=entries, limits=limits)).start()
    held = "SELECT request_bytes, connections FROM weft.clients"
    own = host.rows(held)[0][1]
    for user, most in (None, 16 * KB), ("ops", 128 * KB):
        with Lines(host, user) as client:
            assert (
                client.ask("USE", "x" * (most - 4))["status"] and client.ask("USE", "x" * (most - 3)) is None
            )
    with Lines(host, name="counted") as client:
        client.socket.sendall(b"\xff" * 4)
        assert client.reply() is None
    wait_until(lambda: host.rows(held)[0][1] == own, "the connections to close")
    with Lines(host, "ops") as first, Lines(host, "ops") as second:
        first.socket.sendall(b"x" * 120 * KB)
        wait_until(lambda: host.rows(held)[0][0] >= 120 * KB, "the message to count")
        assert second.ask("x" * 120 * KB) is None and first.ask("")["status"]
    wait_until(lambda: host.rows(held)[0][1] == own, "the connections to close")
    crowd = [Lines(host) for _ in range(7 - own)]
    assert [client.ask("WHO") is None for client in crowd] == [False] * (6 - own) + [True]
    for client in crowd:
        client.__exit__()


def test_connections_outlast_reloads_that_replace_the_plugin_under_load(serving):
    host = start_with_table(serving())
    replies, done = [], threading.Event()

    def write(client):
        while not done.is_set():
            replies.append(client.run("INSERT INTO t (k) VALUES (?)", [len(replies)]))

    with Lines(host) as client:
        assert client.ask("USE", "ks") == OK and client.ask("WHO", "kept")["version"] == "a"
        writer = threading.Thread(target=write, args=[client])
        writer.start()
        for version in "bcd":
            before = len(replies)
            host.reload(plugins=[{**LINES, "version": version}])
            wait_until(lambda before=before: len(replies) > before + 2, "writes")
        done.set()
        writer.join()
        assert all(reply and reply.get("ok") for reply in replies)
        assert host.rows("SELECT count(*) FROM ks.t") == [(len(replies),)]
        who = client.ask("WHO")
        assert (who["version"], who["memo"]) == ("d", "kept")
        assert "has not drained" not in client.rows("CALL weft.reload()")[0][0]
        port = port_of(host)
        host.reload(plugins=[])
        assert client.reply() is None and not is_open(port)


def test_a_port_that_cannot_be_had_refuses_the_reload_and_the_start(serving):
    host = serving().start()
    with socket.create_server(("127.0.0.1", 0)) as rival, Lines(host) as client:
        taken = {**LINES, "listen": f"127.0.0.1:{rival.getsockname()[1]}", "version": "b"}
        done = host.configure(plugins=[taken]).command("reload")
        assert done.returncode == 1 and f"lines cannot listen on {taken['listen']}" in done.stderr
        assert client.ask("WHO")["version"] == "a"
        host.stop()
        done = weft("serve", "-c", host.config)
        assert done.returncode == 1 and "lines cannot listen on" in done.stderr
        assert weft("cql", "-c", host.config, "-e", "SELECT key FROM system.local").returncode == 0


def test_check_holds_the_address_to_the_rules_of_listen(serving):
    host = serving()
    for entries, settings, words in [
        ([{**LINES, "listen": "nowhere"}], {}, "is not an IP address and port"),
        ([{**LINES, "listen": "0.0.0.0:1"}], {}, "anyone there would be an admin"),
        ([{**LINES, "listen": "0.0.0.0:1"}], {"users": users(ops="admin")}, "in the clear"),
        ([{**LINES, "as": name, "listen": "127.0.0.1:1"} for name in "ab"], {}, "both listen on 127.0.0.1:1"),
    ]:
        done = weft("check", "-c", host.configure(plugins=entries, **settings).config)
        assert done.returncode == 1 and words in done.stderr, done.stderr


def test_a_stop_answers_what_it_has_read_and_keeps_what_it_answered(serving):
    host = start_with_table(serving())
    with Lines(host) as idle, Lines(host) as busy:
        for k in range(200):
            busy.send("RUN", 0, 0, "-", 0, -1, f"INSERT INTO ks.t (k) VALUES ({k})", "")
        assert busy.reply()["ok"]
        host.stop()
        answered = 1 + len(list(iter(busy.reply, None)))
        assert idle.reply() is None
    assert host.start().rows("SELECT count(*) FROM ks.t") == [(answered,)]
