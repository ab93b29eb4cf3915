"""Logins, access levels and TLS, and how a reload changes them."""

import functools
import os
import re
import ssl
import subprocess
import time

import cassandra.cluster
import frames as f
import pytest
from cassandra.auth import PlainTextAuthProvider
from frames import Wire
from harness import ROOT, weft

LEVELS = ["read", "write", "admin"]
PASSWORD = "correct hörse"


@functools.cache
def hashed(password=PASSWORD):
    return weft("passwd", input=password + "\n", check=True).stdout.strip()


def users(**levels):
    return {name: {"password": hashed(), "access": level} for name, level in levels.items()}


def logged_in(host, user, password=PASSWORD):
    wire = Wire(host)
    assert wire.greeting.opcode == f.AUTHENTICATE
    assert wire.login(user, password).opcode == f.AUTH_SUCCESS
    return wire


def as_user(host, user, *arguments):
    return host.command(*arguments, env={**os.environ, "WEFT_USER": user, "WEFT_PASSWORD": PASSWORD})


@pytest.fixture
def guarded(new_host):
    """A host with one user of each level, named after it."""
    return new_host(users=users(**{level: level for level in LEVELS}))


def test_hashes_are_salted_and_do_not_hold_the_password():
    again = weft("passwd", input=PASSWORD).stdout.strip()
    assert re.fullmatch(r"scrypt:15:[0-9a-f]{32}:[0-9a-f]{64}", again) and again != hashed()
    assert weft("passwd", input="\n").returncode == 1


def test_the_stock_driver_logs_in(guarded):
    with guarded.start().connect(auth_provider=PlainTextAuthProvider("read", PASSWORD)) as cluster:
        assert cluster.connect().execute(f.PING).one().key == "local"
    with (
        guarded.connect() as cluster,
        pytest.raises(cassandra.cluster.NoHostAvailable, match="authentication"),
    ):
        cluster.connect()


def test_a_failed_login_is_slow_and_does_not_tell_whether_the_user_exists(guarded):
    guarded.start()
    logged_in(guarded, "read").socket.close()
    attempts = [("read", "wrong"), ("read", ""), ("nobody\nforged", PASSWORD)]
    wires, began = [Wire(guarded) for _ in attempts], time.monotonic()
    for wire, (user, password) in zip(wires, attempts, strict=True):
        wire.send(f.frame(f.AUTH_RESPONSE, f.value(f"\0{user}\0{password}")))
    for wire, (user, _) in zip(wires, attempts, strict=True):
        with wire:
            reply = wire.read()
            assert time.monotonic() - began >= 0.9
            assert reply.code == f.BAD_CREDENTIALS
            assert reply.message == f"Provided username {user} and/or password are incorrect"
            assert wire.hung_up()
    assert len(re.findall(r"failed login as .* from 127.0.0.1", guarded.log())) == len(attempts)


def test_guesses_whose_clients_have_left_are_not_hashed(guarded):
    guarded.start()
    guesses = 300
    for _ in range(guesses):
        with Wire(guarded) as wire:
            wire.send(f.frame(f.AUTH_RESPONSE, f.value("\0admin\0guess")))
    logged_in(guarded, "admin").socket.close()  # It waits behind them all.
    assert guarded.log().count("failed login") < guesses / 2


def test_nothing_is_served_before_the_login_is_answered(guarded):
    with logged_in(guarded.start(), "admin") as wire:
        prepared = wire.prepare(f.PING)
    requests = [
        (f.QUERY, f.query(f.PING)),
        (f.PREPARE, f.value(f.PING)),
        (f.EXECUTE, f.string(prepared) + f.parameters()),
        (f.BATCH, b"\0\0\0\0\1\0"),
        (f.REGISTER, b"\0\1" + f.string("SCHEMA_CHANGE")),
    ]
    with Wire(guarded) as wire:
        assert [wire.ask(*request).code for request in requests] == [f.PROTOCOL] * len(requests)
        assert wire.login("admin", PASSWORD + "\0").code == f.BAD_CREDENTIALS
        wire.send(
            f.frame(f.AUTH_RESPONSE, f.value("\0admin\0wrong")) + b"".join(f.frame(*r) for r in requests)
        )
        assert [wire.read().code for _ in range(len(requests) + 1)] == [f.PROTOCOL] * 5 + [f.BAD_CREDENTIALS]


STATEMENTS = [
    ("admin", f.create_keyspace("shop")),
    ("admin", "ALTER KEYSPACE shop WITH durable_writes = true"),
    ("admin", "CREATE TYPE shop.place (zip text)"),
    ("admin", "ALTER TYPE shop.place ADD state text"),
    ("admin", "CREATE TABLE shop.t (k int PRIMARY KEY, v text)"),
    ("admin", "ALTER TABLE shop.t ADD w int"),
    ("write", "INSERT INTO shop.t (k, v) VALUES (1, 'a')"),
    ("write", "INSERT INTO shop.t JSON '{\"k\": 2}' IF NOT EXISTS"),
    ("write", "UPDATE shop.t SET v = 'b' WHERE k = 1"),
    ("write", "DELETE FROM shop.t WHERE k = 2"),
    ("write", "BEGIN BATCH INSERT INTO shop.t (k) VALUES (3) APPLY BATCH"),
    ("read", "USE shop"),
    ("read", "SELECT * FROM shop.t"),
    ("read", "SELECT * FROM weft.plugins"),
    ("read", "EXPLAIN SELECT * FROM shop.t"),
    ("read", "DESCRIBE SCHEMA"),
    ("read", "DESC TABLE shop.t"),
    ("admin", "CREATE INDEX by_v ON shop.t (v)"),
    ("admin", "DROP INDEX shop.by_v"),
    ("admin", "CALL gate.echo('a')"),
    ("admin", "CALL weft.reload()"),
    ("admin", "TRUNCATE shop.t"),
    ("admin", "DROP TABLE shop.t"),
    ("admin", "DROP TYPE shop.place"),
    ("admin", "DROP KEYSPACE shop"),
]


def test_the_walk_has_every_kind_of_statement():
    source = (ROOT / "host/cql/statement.c").read_text()
    verbs = set(re.findall(r'\{"(\w+)", &\w+_class\}', source))
    assert len(verbs) > 10 and verbs == {text.split()[0] for _, text in STATEMENTS}


def test_every_statement_needs_its_level_whether_plain_or_prepared(guarded):
    f.with_gate(guarded).configure(plugins=[{"name": "gate"}, {"name": "index"}]).start()
    wires = {level: logged_in(guarded, level) for level in LEVELS}
    for needed, text in STATEMENTS:
        prepared = wires["admin"].prepare(text)
        for level in LEVELS[: LEVELS.index(needed)]:
            assert wires[level].query(text).code == f.UNAUTHORIZED, (level, text)
            assert wires[level].execute(prepared).code == f.UNAUTHORIZED, (level, text)
            for entry in (b"\0" + f.value(text), b"\1" + f.string(prepared)):
                code = wires[level].ask(f.BATCH, b"\0\0\1" + entry + b"\0\0\0\1\0").code
                assert code in (f.UNAUTHORIZED, f.INVALID), (level, text)
        wires[needed].run(text)
    for wire in wires.values():
        wire.socket.close()


def test_every_command_needs_an_admin_but_those_that_only_read_or_write_rows(guarded, tmp_path):
    plugins = [{"name": name} for name in ("gate", "index", "trigger")]
    f.with_gate(guarded).configure(plugins=plugins).start()
    with guarded.connect(auth_provider=PlainTextAuthProvider("read", PASSWORD)) as cluster:
        commands = {tuple(row) for row in cluster.connect().execute("SELECT plugin, name FROM weft.commands")}
    assert {("weft", "reload"), ("weft", "backup"), ("index", "verify"), ("trigger", "pause")} <= commands
    for level, expected in [
        ("read", {"cells", "read_cells"}),
        ("write", {"cells", "read_cells", "load_cells", "write_cells"}),
    ]:
        with logged_in(guarded, level) as wire:
            allowed = {
                c for c in commands if wire.query('CALL "{}"."{}"()'.format(*c)).code != f.UNAUTHORIZED
            }
            assert allowed == {("weft", name) for name in expected}, level
    for arguments in (["reload"], ["backup", tmp_path / "copy"], ["compact"], ["gate", "echo", "a"]):
        refused = as_user(guarded, "write", *arguments)
        assert refused.returncode == 1 and "admin" in refused.stderr, arguments
    assert not (tmp_path / "copy").exists()
    for arguments in (["status"], ["reload"], ["cql", "-e", f.PING], ["cells", "a.b"], ["gate", "echo", "a"]):
        refused = guarded.command(*arguments)
        assert refused.returncode == 1 and "needs a login" in refused.stderr, arguments
    assert as_user(guarded, "read", "status").returncode == 0


def test_a_command_reads_a_password_file_as_windows_saves_it(guarded, tmp_path):
    secret = tmp_path / "secret"
    secret.write_bytes(f"\ufeff{PASSWORD}\r\n".encode())
    assert guarded.start().command("reload", "--user", "admin", "--password-file", secret).returncode == 0


def test_a_reload_changes_users_on_open_connections_too(new_host):
    host = new_host().start()
    with Wire(host) as anonymous:
        host.reload(users=users(ada="admin", bob="admin", eve="admin", kim="admin"))
        assert anonymous.hung_up()
    ada, bob, eve, kim = (logged_in(host, name) for name in ("ada", "bob", "eve", "kim"))
    with ada, bob, eve, kim:
        changed = {**users(ada="admin", bob="read"), "kim": {"password": hashed("new"), "access": "admin"}}
        assert "reloaded" in host.configure(users=changed).sighup()
        assert eve.hung_up() and kim.hung_up()
        assert bob.query(f.create_keyspace("shop")).code == f.UNAUTHORIZED
        ada.run(f.PING)
    logged_in(host, "kim", "new").socket.close()


def check(host):
    done = weft("check", "-c", host.config)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize("address", ["0.0.0.0:9042", "192.0.2.1", "[::]:9042"])
def test_listening_beyond_loopback_needs_a_login_or_a_say_so(new_host, address):
    host = new_host(listen=address)
    code, text = check(host)
    assert code == 1 and "weft.yaml:1:9: " in text and "allow_anonymous" in text
    assert check(host.configure(allow_anonymous=True))[0] == 0
    code, text = check(host.configure(allow_anonymous=None, users=users(ada="read")))
    assert code == 1 and "in the clear" in text and "allow_cleartext_passwords" in text
    assert check(host.configure(allow_cleartext_passwords=True))[0] == 0
    make_certificate(host.folder, "host")
    tls = {"certificate": "host.crt", "key": "host.key"}
    assert check(host.configure(allow_cleartext_passwords=None, tls=tls))[0] == 0


def test_every_mistake_in_the_servers_settings_is_reported_at_once(new_host):
    host = new_host(
        listen="127.0.0.1:70000",
        users={"ada": {"password": "hunter2", "access": "root"}, "bob": None},
        tls={"certificate": "missing.pem"},
        limits={"frame_size": "1KB", "conections": 5},
    )
    code, text = check(host)
    assert code == 1 and "hunter2" not in text
    for words in ["70000", "weft passwd", "root", "missing.pem", "key", "at least 64KB", '"connections"']:
        assert words in text


def make_certificate(folder, name):
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    options = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -addext subjectAltName=IP:127.0.0.1"
    )
    command = ["openssl", *options.split(), "-subj", f"/CN={name}", "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return {"certificate": str(certificate), "key": str(key)}


def secured(host, pair):
    wire = Wire(host, start=False)
    context = ssl.create_default_context(cafile=pair["certificate"])
    wire.socket = context.wrap_socket(wire.socket, server_hostname="127.0.0.1")
    assert wire.startup().opcode == f.READY
    return wire


def test_tls_serves_the_driver_and_the_commands_and_nobody_in_the_clear(new_host, tmp_path):
    pair, other = make_certificate(tmp_path, "one"), make_certificate(tmp_path, "other")
    host = new_host(tls=pair).start()
    context = ssl.create_default_context(cafile=pair["certificate"])
    with host.connect(ssl_context=context, compression=False) as cluster:
        session, blob = cluster.connect(), os.urandom(3 << 20)
        session.execute(f.create_keyspace("secured"))
        session.execute("CREATE TABLE secured.t (k int PRIMARY KEY, v blob)")
        session.execute(session.prepare("INSERT INTO secured.t (k, v) VALUES (1, ?)"), [blob])
        assert session.execute("SELECT v FROM secured.t").one().v == blob
    assert host.command("status", "--ca", pair["certificate"]).returncode == 0
    for options, words in [
        ([], "TLS"),
        (["--ca", other["certificate"]], "certificate"),
        (["--tls"], "certificate; to trust it, give its PEM file with --ca"),
    ]:
        refused = host.command("status", *options)
        assert refused.returncode == 1 and words in refused.stderr, options
    by_name = host.address.replace("127.0.0.1", "localhost")
    refused = weft("status", "--ca", pair["certificate"], "--server", by_name)
    assert "mismatch; give --server a name or an address that the certificate has" in refused.stderr


def test_a_reload_takes_a_renewed_certificate_and_refuses_a_broken_one(new_host, tmp_path):
    pair = make_certificate(tmp_path, "host")
    host = new_host(tls=pair).start()
    with secured(host, pair) as old:
        make_certificate(tmp_path, "host")
        assert "reloaded" in host.sighup()
        old.run(f.PING)
        secured(host, pair).socket.close()
    mismatched = {**pair, "key": make_certificate(tmp_path, "other")["key"]}
    assert "refused" in host.configure(tls=mismatched).sighup()
    assert "does not belong to the certificate" in host.log()
    secured(host, pair).socket.close()
