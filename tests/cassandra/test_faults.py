"""Three nodes, two hosts and a random workload, through one fault after another. The cluster is first
written by release 0.1.0, whose binary is in WEFT_RELEASED."""

import collections
import contextlib
import itertools
import random
import signal
import time
from pathlib import Path

import pytest
from cassandra import DriverException, OperationTimedOut, RequestExecutionException
from cassandra.cluster import NoHostAvailable
from cassandra.connection import ConnectionException
from cassandra.protocol import ErrorMessage
from cluster import Cassandra, leads, only
from harness import SEED, WEFT, Host, build_plugin, scaled, wait_until
from indexing import meanwhile, on, plugins, verify, wait_for
from nodes import Nodes
from outside import OUTSIDE_WRITES, Followed, unwatchful, watchful
from relay import Relay
from release import released_binary
from sinks import PostgresMirror, plain, unordered

pytest_plugins = ["sinks"]
pytestmark = pytest.mark.timeout(1800)

WRITERS, ROWS, PATIENCE = 8, 6, 240
FAILURES = (
    DriverException,
    OperationTimedOut,
    RequestExecutionException,
    NoHostAvailable,
    ConnectionException,
    ErrorMessage,
    OSError,
)

# The rows of a writer's partition that are not overwritten.
LIST_ROW, EXPIRING_ROW, FIRST_CONDITIONAL_ROW = 100, 101, 1000


class Writer:
    """Writes one partition, a statement at a time, and keeps what each of its rows may hold: that of
    the last write that was acknowledged, or of a later one that failed."""

    def __init__(self, scene, p):
        self.scene, self.p, self.random = scene, p, random.Random(SEED * 100 + p)
        self.numbers = itertools.count(FIRST_CONDITIONAL_ROW)
        self.possible = collections.defaultdict(lambda: {None})
        self.appended, self.counted, self.maybe_counted = [], 0, 0
        self.acknowledged = self.failed = 0

    def send(self, statement):
        session = self.random.choice(list(self.scene.sessions.values()))
        try:
            session.execute(statement)
        except FAILURES:
            self.failed += 1
            time.sleep(0.05)
            return False
        self.acknowledged += 1
        return True

    def write(self, statement, values):
        acknowledged = self.send(statement)
        for c, value in values.items():
            self.possible[c] = {value} if acknowledged else self.possible[c] | {value}

    def __call__(self):
        p, c, n = self.p, self.random.randrange(ROWS), next(self.numbers)
        using = f"USING TIMESTAMP {n}"
        update = f"UPDATE ks.t {using} SET v = {n}, tags = {{{n % 5}, {n % 7}}} WHERE p = {p} AND c = "
        match self.random.randrange(10):
            case 0:
                self.write(f"DELETE FROM ks.t {using} WHERE p = {p} AND c = {c}", {c: None})
            case 1:
                gone = dict.fromkeys(range(c, c + 3))
                self.write(f"DELETE FROM ks.t {using} WHERE p = {p} AND c >= {c} AND c < {c + 3}", gone)
            case 2:
                self.write(f"BEGIN BATCH {update}{c}; {update}{c + 1}; APPLY BATCH", {c: n, c + 1: n})
            case 3:
                self.write(f"INSERT INTO ks.t (p, c, v) VALUES ({p}, {n}, {n}) IF NOT EXISTS", {n: n})
            case 4:
                if self.send(f"UPDATE ks.t SET l = l + [{n}] WHERE p = {p} AND c = {LIST_ROW}"):
                    self.appended.append(n)
            case 5:
                self.maybe_counted += 1
                self.counted += self.send(f"UPDATE ks.counts SET n = n + 1 WHERE p = {p}")
            case 6:
                self.send(f"INSERT INTO ks.t (p, c, v) VALUES ({p}, {EXPIRING_ROW}, {n}) USING TTL 2")
            case 7:
                self.write(f"UPDATE ks.t {using} SET v = {n} WHERE p = {p} AND c = {c}", {c: n})
            case _:
                self.write(f"{update}{c}", {c: n})

    def check(self, cassandra):
        rows = {row.c: row for row in cassandra.execute(f"SELECT * FROM ks.t WHERE p = {self.p}")}
        for c, possible in self.possible.items():
            assert (rows[c].v if c in rows else None) in possible, (self.p, c)
        listed = rows[LIST_ROW].l if LIST_ROW in rows else []
        assert len(set(listed)) == len(listed) and set(self.appended) <= set(listed)
        count = sum(n for (n,) in cassandra.rows(f"SELECT n FROM ks.counts WHERE p = {self.p}"))
        assert self.counted <= count <= self.maybe_counted


class Scene:
    def __init__(self, stack, folder, postgres):
        self.folder = folder
        self.nodes = stack.enter_context(Nodes(folder, 3, SETTINGS, restartable=True))
        self.cassandra = stack.enter_context(contextlib.closing(Cassandra(self.nodes.addresses)))
        self.relays = [stack.enter_context(contextlib.closing(Relay(each))) for each in self.nodes.addresses]
        self.cassandra.new_keyspace("ks", replicas=3)
        one_replica = "{'class': 'NetworkTopologyStrategy', 'datacenter1': 1}"  # As made on one node.
        self.cassandra.execute(f"CREATE KEYSPACE weft_engine WITH replication = {one_replica}")
        self.cassandra.execute(
            "CREATE TABLE ks.t (p int, c int, v int, tags set<int>, l list<int>, PRIMARY KEY (p, c))"
        )
        self.cassandra.execute("CREATE TABLE ks.counts (p int PRIMARY KEY, n counter)")

        self.mirror = PostgresMirror(postgres)
        triggers = {"mirror": self.mirror.trigger("ks.t"), "counts": self.mirror.trigger("ks.counts")}
        woven = plugins({"by_v": on("ks.t", "v"), "by_tag": on("ks.t", "values(tags)", "v")})
        woven.append({"name": "trigger", "triggers": triggers})
        storage = {"engine": "cassandra", "hosts": [relay.address for relay in self.relays]}
        self.hosts = [only(Host(folder / name, storage).configure(plugins=woven)) for name in ("a", "b")]
        self.sessions = {}
        self.writers = [Writer(self, p) for p in range(WRITERS)]
        for host in self.hosts:
            stack.callback(host.stop)
        self.write_with_the_release(self.hosts[0])
        for host in self.hosts:  # A pass would put right what the hosts had got wrong.
            self.start(unwatchful(host))
        asked = "SELECT replication FROM system_schema.keyspaces WHERE keyspace_name = 'weft_engine'"
        with meanwhile(*self.writers):
            wait_until(lambda: self.cassandra.rows(asked)[0][0]["datacenter1"] == "3", "replicas", PATIENCE)
            wait_until(
                lambda: any("has its nulls too" in host.log() for host in self.hosts),
                "by_v's upgrade",
                PATIENCE,
            )

    def write_with_the_release(self, host):
        """It is killed with intents open, rows due to expire, and changes that the mirror has not had."""
        host.binary = released_binary()
        self.start(host)
        assert "weft 0.1.0" in host.log()
        for name in "by_v", "by_tag":
            wait_for(host, name)
        with meanwhile(*self.writers):
            self.work()
            host.kill()
        host.binary, self.sessions = WEFT, {}

    def start(self, host, **options):
        self.sessions = {**self.sessions, host: host.start(**options).session}

    def leader_and_follower(self):
        leader = wait_until(lambda: next(filter(leads, self.hosts), None), "a leader")
        return leader, self.hosts[leader is self.hosts[0]]

    def await_takeover(self, follower):
        began = time.monotonic()
        wait_until(lambda: leads(follower), "the takeover")
        print(f"\n  taken over in {time.monotonic() - began:.1f} s", end="")

    def work(self, writes=150):
        """Waits until so many more have been acknowledged."""
        goal = sum(writer.acknowledged for writer in self.writers) + scaled(writes)
        wait_until(lambda: sum(writer.acknowledged for writer in self.writers) >= goal, "writes", PATIENCE)

    @contextlib.contextmanager
    def under_load(self):
        with meanwhile(*self.writers):
            self.work()
            yield
            self.work()
        self.check()

    def check(self):
        leader, follower = self.leader_and_follower()
        wait_until(lambda: leader.command("status").returncode == 0, "unfinished writes", PATIENCE)
        for writer in self.writers:
            writer.check(self.cassandra)
        for name in "by_v", "by_tag":
            code, findings = verify(follower, name)
            assert code == 0, findings

        def table():
            rows = self.cassandra.execute("SELECT * FROM ks.t")
            return unordered(dict(zip(rows.column_names, map(plain, row), strict=True)) for row in rows)

        expiring = f"SELECT p FROM ks.t WHERE c = {EXPIRING_ROW} ALLOW FILTERING"
        wait_until(lambda: not self.cassandra.rows(expiring), "the last rows to expire")
        with contextlib.suppress(AssertionError):  # The next line then shows how they differ.
            wait_until(lambda: self.mirror.rows() == table(), "the mirror", PATIENCE)
        assert self.mirror.rows() == table()
        # Nothing above has been put right by starting again.
        assert all("built again" not in host.log() for host in self.hosts)
        assert set(leader.rows("SELECT resyncs, failed FROM weft.triggers")) == {(0, 0)}
        acknowledged, failed = (
            sum(getattr(w, kind) for w in self.writers) for kind in ("acknowledged", "failed")
        )
        print(f"\n  {acknowledged} writes acknowledged so far, and {failed} not")


# Cassandra's own timeouts, which the test nodes otherwise lengthen.
SETTINGS = ["write_request_timeout: 2s", "read_request_timeout: 5s", "counter_write_request_timeout: 5s"]
# Else a killed node forgets its last writes, and can count on from its stale shard of a counter.
SETTINGS += ["commitlog_sync: batch", "commitlog_sync_period: 0ms"]


@pytest.fixture(scope="module")
def scene(tmp_path_factory, postgres):
    with contextlib.ExitStack() as stack:
        yield Scene(stack, tmp_path_factory.mktemp("faults"), postgres)


def test_what_the_release_left_is_taken_over_whole(scene):
    scene.check()


def test_the_leader_is_killed(scene):
    with scene.under_load():
        for _ in range(2):
            leader, follower = scene.leader_and_follower()
            leader.kill()
            scene.await_takeover(follower)
            scene.start(leader)
            scene.work()


def test_the_leader_is_frozen_past_its_lease_and_resumed(scene):
    with scene.under_load():
        for _ in range(2):
            leader, follower = scene.leader_and_follower()
            leader.process.send_signal(signal.SIGSTOP)
            try:
                scene.await_takeover(follower)
            finally:
                leader.process.send_signal(signal.SIGCONT)
            scene.work()
            wait_until(lambda leader=leader: not leads(leader), "the old leader to follow")


def test_a_node_is_killed_and_comes_back(scene):
    with scene.under_load():
        node = random.Random(SEED).choice(scene.nodes)
        node.kill()
        scene.work()
        node.start()


def test_connections_are_cut_in_mid_write(scene):
    chance = random.Random(SEED)
    with scene.under_load():
        for _ in range(20):
            for relay in chance.sample(scene.relays, chance.randint(1, 3)):
                relay.cut()
            scene.work(20)
    assert sum(host.log().count("lost the connection") for host in scene.hosts) > 20


@pytest.mark.parametrize("seconds", [60, -60])
def test_a_clock_is_a_minute_off(scene, seconds):
    source = Path(__file__).with_name("wrong_clock.c")
    library = build_plugin(source, scene.folder / f"clock{seconds}.so", f"-DCLOCK_ERROR={seconds}")
    with scene.under_load():
        right, wrong = scene.leader_and_follower()
        wrong.stop()
        scene.start(wrong, env={"LD_PRELOAD": str(library)})
        assert f"s {'ahead of' if seconds > 0 else 'behind'} Cassandra's" in wrong.log()
        for leader, follower in (right, wrong), (wrong, right):
            scene.work()
            leader.kill()
            scene.await_takeover(follower)
            scene.start(leader)


def test_on_three_replicas_outside_writes_are_mended_and_hints_raise_no_steady_alarm(scene, lite):
    with scene.cassandra.storage() as storage, contextlib.ExitStack() as stack:
        host = watchful(Host(scene.folder / "watchful", storage), notice_every="500ms").start()
        stack.callback(host.stop)
        rig, turns = Followed(host, scene.cassandra, lite, replicas=3), itertools.count()
        for statement in OUTSIDE_WRITES:
            rig.check_mends(statement)

        def write():
            with contextlib.suppress(*FAILURES):
                rig.run(f"INSERT INTO t (k, c, v) VALUES ({next(turns) % 20}, 0, '{time.time()}')")

        def is_mirrored(key):
            return key in [row["k"] for row in lite.rows()]

        def has_no_hints(node):
            return not list(scene.cassandra.execute("SELECT * FROM system_views.pending_hints", host=node))

        def is_quiet():
            passes = rig.standing().passes
            for _ in range(400):
                write()
            return (now := rig.standing()).state == "sound" and now.passes == passes

        with meanwhile(write, write):
            wait_until(is_quiet, "traffic without an alarm", PATIENCE)
            before, node = rig.standing().passes, scene.nodes[1]
            node.kill()
            wait_until(lambda: "stopped answering" in host.log(), "the node to be missed")
            rig.around("INSERT INTO {t} (k, c, v) VALUES (200, 0, 'while down') IF NOT EXISTS")
            wait_until(lambda: is_mirrored(200), "a write while a node is down", PATIENCE)
            node.start()
            wait_until(lambda: "come back" in host.log(), "the node to be back", PATIENCE)
            for each in scene.cassandra.driver.metadata.all_hosts():
                wait_until(lambda each=each: each.is_up, "the driver to find the node", PATIENCE)
                wait_until(lambda each=each: has_no_hints(each), "hints", PATIENCE)
            wait_until(is_quiet, "traffic without an alarm again", PATIENCE)
            print(f"\n  {rig.standing().passes - before} passes for a node that was down", end="")
            rig.around("INSERT INTO {t} (k, c, v) VALUES (201, 0, 'among many') IF NOT EXISTS")
            wait_until(lambda: is_mirrored(201), "one write among many", PATIENCE)
        rig.await_mending("all")


def test_a_node_that_knows_no_peers_yet_does_not_leave_wefts_keyspace_short_of_replicas(scene):
    """It comes last, since it damages a node."""
    cassandra, last = scene.cassandra, scene.nodes[-1]
    (node,) = (each for each in cassandra.driver.metadata.all_hosts() if each.address == last.host)
    for peer in scene.nodes[:-1]:
        cassandra.execute("DELETE FROM system.peers_v2 WHERE peer = %s", [peer.host], host=node)
    assert not list(cassandra.execute("SELECT peer FROM system.peers_v2", host=node))

    storage = {"engine": "cassandra", "hosts": scene.nodes.addresses, "keyspace": "second"}
    Host(scene.folder / "c", storage).configure().start().stop()
    asked = "SELECT replication FROM system_schema.keyspaces WHERE keyspace_name = 'second'"
    ((replication,),) = wait_until(lambda: cassandra.rows(asked), "the keyspace")
    assert replication["datacenter1"] == "3"
