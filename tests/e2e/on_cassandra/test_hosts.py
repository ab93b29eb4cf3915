"""Several hosts on one cluster: who leads, what the others pass on, and how the lead changes hands."""

import os
import signal
import ssl
import subprocess
import time

import pytest
from cassandra import InvalidRequest, Unauthorized
from cassandra.auth import PlainTextAuthProvider
from cassandra.query import BatchStatement
from cluster import leads, only
from frames import Wire
from harness import wait_until, weft
from indexing import on, plugins, verify, wait_for
from nodes import Nodes
from test_overload import COUNT, ENDLESS, count_in, in_flight, send
from weaving import built, events, install

pytest_plugins = ["sinks"]

INDEXED = plugins({"by_v": on("ks.t", "v")})


@pytest.fixture
def pair(new_host):
    """Makes a leader with the table ks.t, and then a follower. Each one's session uses that host alone."""

    def make(lease="3s", **settings):
        first = only(new_host("first", **settings))
        storage = {**first.settings["storage"], "lease": lease}
        first.configure(storage=storage).start().new_keyspace("ks")
        first.execute("CREATE TABLE ks.t (k int PRIMARY KEY, v int)")
        return first, only(new_host("second", storage=storage, **settings)).start()

    return make


def test_hosts_list_each_other_and_status_shows_who_leads_and_whose_yaml_differs(pair):
    first, second = pair(plugins=INDEXED)
    for host, other in (first, second), (second, first):
        peers = "SELECT native_port, host_id FROM system.peers_v2"
        expected = other.rows("SELECT rpc_port, host_id FROM system.local")
        wait_until(lambda host=host, peers=peers, expected=expected: host.rows(peers) == expected, "the peer")
        assert len(host.rows("SELECT * FROM system.peers")) == 1
        shown = host.json("status")
        assert {row["address"]: row["role"] for row in shown["hosts"]} == {
            first.address: "leader",
            second.address: "follower",
        }
        assert [row["name"] for row in shown["indexes"]] == ["by_v"]

    second.reload(plugins=[])
    differing = "SELECT address FROM weft.hosts WHERE yaml_differs = true ALLOW FILTERING"
    wait_until(lambda: first.rows(differing) == [(second.address,)], "the difference to show")
    done = first.command("status")
    assert done.returncode == 1 and "differ from the leader's" in done.stdout
    second.stop()
    wait_until(lambda: not first.rows("SELECT * FROM system.peers"), "the peer to leave")


def test_forwarded_scans_end_when_their_client_has_gone_and_no_others_do(pair):
    first, second = pair()
    for host in first, second:
        install(host, built("observer"), "observer")
        host.reload(plugins=[{"name": "observer", "reads": True}])
    first.execute("CREATE TABLE ks.wide (k int, c int, v int, PRIMARY KEY (k, c))")
    for k in range(20):
        first.execute(f"UPDATE ks.wide SET v = 1 WHERE k = {k} AND c IN ({', '.join(map(str, range(1000)))})")
    wait_until(
        lambda: second.rows("SELECT * FROM system_schema.tables WHERE table_name = 'wide' ALLOW FILTERING")
    )
    filtered = " WHERE v = 1 ALLOW FILTERING"
    with Wire(second) as staying:
        with Wire(second) as leaving:
            send(leaving, *[ENDLESS + filtered] * 100)
            wait_until(lambda: in_flight(first) >= 50, "the scans to reach the leader")
            send(staying, COUNT + filtered)
        assert count_in(staying.read()) == 20000
    wait_until(lambda: in_flight(first) == 0, "the scans to end", deadline=20)
    assert second.rows(COUNT + filtered) == [(20000,)]


def test_an_index_on_a_table_that_cannot_be_read_leaves_the_schema_alone(host, cassandra):
    host.new_keyspace("ks")
    host.execute("CREATE TABLE ks.t (k int PRIMARY KEY, v int)")
    host.execute("INSERT INTO ks.t (k, v) VALUES (1, 1)")
    replicas = "ALTER KEYSPACE ks WITH replication = {{'class': 'SimpleStrategy', 'replication_factor': {}}}"
    host.execute(replicas.format(3))
    host.reload(plugins=INDEXED)
    wait_until(lambda: "it will be tried again" in host.log(), "the build to fail")
    assert host.command("status").returncode == 1
    host.execute(replicas.format(1))
    wait_for(host, "by_v")
    assert host.rows("SELECT k FROM ks.t WHERE v = 1") == [(1,)]
    assert "must be built again" not in host.log()


def test_everything_works_through_a_follower(pair):
    first, second = pair(plugins=INDEXED)
    wait_for(second, "by_v")
    second.execute("USE ks")
    second.execute("CREATE TABLE u (k int PRIMARY KEY, name text)")
    second.execute("CREATE INDEX folded ON u (casefold(name))")
    wait_for(second, "folded")
    insert, batch = second.session.prepare("INSERT INTO t (k, v) VALUES (?, ?)"), BatchStatement()
    for k in range(5):
        batch.add(insert, (k, k % 2))
    batch.add(second.session.prepare("INSERT INTO u (k, name) VALUES (?, ?)"), (1, "Zoë"))
    second.execute(batch)
    assert second.rows("INSERT INTO t (k, v) VALUES (1, 5) IF NOT EXISTS") == [(False, 1, 1)]

    by_v = second.session.prepare("SELECT k FROM t WHERE v = ?")
    by_v.fetch_size = 2
    assert second.rows(by_v, [0]) == [(0,), (2,), (4,)]
    assert second.rows(second.session.prepare("SELECT k FROM u WHERE casefold(name) = ?"), ["zoë"]) == [(1,)]
    assert verify(second, "by_v")[0] == 0
    assert second.command("index", "rebuild").returncode == 2
    with pytest.raises(InvalidRequest, match="does not exist"):
        second.execute("SELECT * FROM nothing")

    first.process.send_signal(signal.SIGSTOP)
    try:
        assert second.rows("SELECT v FROM t WHERE k = 3") == [(1,)] and not leads(second)
    finally:
        first.process.send_signal(signal.SIGCONT)


def make_certificate(folder):
    files = {"certificate": str(folder / "certificate.pem"), "key": str(folder / "key.pem")}
    options = ["-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    command = ["openssl", "req", "-x509", *options, "-out", files["certificate"], "-keyout", files["key"]]
    subprocess.run(command, check=True, capture_output=True)
    return files


def test_the_leader_learns_whose_request_it_is_over_tls_and_behind_logins(new_host, tmp_path):
    first = new_host("first").start()
    first.new_keyspace("ks")
    first.execute("CREATE TABLE ks.t (k int PRIMARY KEY, v int)")
    first.stop()
    files, hashed = make_certificate(tmp_path), weft("passwd", input="secret\n").stdout.strip()
    users = {name: {"password": hashed, "access": name} for name in ("read", "write")}
    settings = {"users": users, "tls": files, "plugins": [{"name": "witness"}]}
    second = only(new_host("second", storage=first.settings["storage"], **settings))
    for host in first.configure(**settings), second:
        install(host, built("witness"), "witness")
        host.start()

    def insert_as(user):
        login, trust = (
            PlainTextAuthProvider(user, "secret"),
            ssl.create_default_context(cafile=files["certificate"]),
        )
        trust.check_hostname = False
        with second.connect(auth_provider=login, ssl_context=trust) as driver:
            driver.connect().execute("INSERT INTO ks.t (k, v) VALUES (1, 1) USING TIMESTAMP 5")

    with pytest.raises(Unauthorized, match="User read has read access"):
        insert_as("read")
    insert_as("write")
    assert any("by write at 5" in event for event in events(first)) and not events(second)


def test_a_clean_stop_hands_over_at_once(pair):
    first, second = pair(lease="10m", plugins=INDEXED)
    wait_for(second, "by_v")
    first.stop()
    second.execute("INSERT INTO ks.t (k, v) VALUES (1, 1)")
    assert leads(second) and second.rows("SELECT k FROM ks.t WHERE v = 1") == [(1,)]
    assert "built again" not in second.log()


def test_with_the_default_lease_a_dead_leader_is_followed_within_fifteen_seconds(pair):
    first, second = pair(lease=None, plugins=INDEXED)
    wait_for(second, "by_v")
    first.kill()
    died = time.monotonic()
    wait_until(lambda: leads(second), "the takeover")
    second.execute("INSERT INTO ks.t (k, v) VALUES (1, 1)")
    assert 7 < time.monotonic() - died < 15


def test_a_leader_that_was_frozen_past_its_lease_follows(pair):
    first, second = pair(plugins=INDEXED)
    wait_for(first, "by_v")
    first.process.send_signal(signal.SIGSTOP)
    try:
        late = first.session.execute_async("INSERT INTO ks.t (k, v) VALUES (2, 1)")
        wait_until(lambda: leads(second), "the takeover")
        second.execute("INSERT INTO ks.t (k, v) VALUES (1, 1)")
    finally:
        first.process.send_signal(signal.SIGCONT)
    late.result()
    assert first.rows("SELECT k FROM ks.t WHERE v = 1") == [(1,), (2,)] and not leads(first)
    second.stop()
    first.execute("DELETE FROM ks.t WHERE k = 1")
    assert leads(first) and verify(first, "by_v")[0] == 0 and "built again" not in first.log() + second.log()


def test_an_empty_host_takes_the_place_of_one_that_is_lost(new_host, rig, receiver):
    rig.run("CREATE TABLE t (k int PRIMARY KEY, v int)")
    triggers = {"name": "trigger", "triggers": {"hook": receiver.trigger(rig.table)}}
    rig.host.reload(plugins=[*plugins({"by_v": on(rig.table, "v")}), triggers])
    wait_for(rig.host, "by_v")
    rig.settle("hook")
    rig.run("CREATE INDEX by_cql ON t (v, k)", "INSERT INTO t (k, v) VALUES (1, 1)")
    wait_for(rig.host, "by_cql")
    rig.settle("hook")
    rig.call("pause", "hook")
    rig.run("INSERT INTO t (k, v) VALUES (2, 1)", "INSERT INTO t (k, v) VALUES (3, 3) USING TTL 3")
    rig.host.kill()
    assert sorted(os.listdir(rig.host.folder)) == ["plugins", "weft.log", "weft.yaml"]

    rig.host = new_host("empty", **rig.host.settings).start()
    assert rig.host.rows("SELECT name, state FROM weft.indexes") == [("by_cql", "ready"), ("by_v", "ready")]
    assert rig.host.rows(f"SELECT k FROM {rig.table} WHERE v = 1") == [(1,), (2,)]
    assert rig.status("hook").state == "paused"
    rig.call("resume", "hook")
    wait_until(lambda: len(receiver.changes()) == 4, "the changes, and the expiry")
    seen = [(change["kind"], change["key"]["k"]) for change in receiver.changes()]
    assert seen == [("insert", 1), ("insert", 2), ("insert", 3), ("expire", 3)]
    assert "built" not in rig.host.log()


def test_a_cluster_with_logins_and_tls(new_host, tmp_path):
    files = make_certificate(tmp_path)
    keystore = tmp_path / "keystore.pem"
    keystore.write_text((tmp_path / "key.pem").read_text() + (tmp_path / "certificate.pem").read_text())
    pem = "{class_name: org.apache.cassandra.security.PEMBasedSslContextFactory}"
    settings = [
        "authenticator: PasswordAuthenticator",
        f"client_encryption_options: {{enabled: true, ssl_context_factory: {pem}, keystore: {keystore}}}",
    ]
    with Nodes(tmp_path / "guarded", settings=settings) as (node,):
        wait_until(lambda: "Created default superuser" in node.log(), "the first user")
        good = {"engine": "cassandra", "hosts": [node.address], "tls": {"ca": files["certificate"]}}
        good |= {"user": "cassandra", "password": "cassandra"}
        for wrong, words in [
            ({"password": "other"}, "password are incorrect"),
            ({"user": None, "password": None}, "needs a user and a password"),
            ({"tls": True}, "self-signed certificate"),
            ({"tls": False}, "one without TLS"),
        ]:
            done = weft("serve", "-c", new_host(storage=good | wrong).config)
            assert done.returncode == 1 and words in done.stderr
        host = new_host(storage=good).start()
        host.new_keyspace("ks")
        host.execute("CREATE TABLE ks.t (k int PRIMARY KEY)")
        host.execute("INSERT INTO ks.t (k) VALUES (1)")
        assert host.rows("SELECT * FROM ks.t") == [(1,)]
        host.stop()
