"""Two data centers, with a host in each. The home has one node and the other two, so that QUORUM and the
home's quorum are each possible without the other. Hints are off. The tests follow on from each other."""

import contextlib
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from cassandra import ConsistencyLevel as Level
from cassandra import Unavailable
from cassandra.query import SimpleStatement
from cluster import Cassandra, leads, only
from harness import Host, wait_until, weft
from indexing import on, plugins, verify, wait_for
from nodes import Nodes
from sinks import SqliteMirror

pytestmark = pytest.mark.timeout(900)

SETTINGS = ["hinted_handoff_enabled: false", "write_request_timeout: 5s", "read_request_timeout: 5s"]
SETTINGS += ["range_request_timeout: 10s"]
PATIENCE = 180


def at(level, text, serial=None):
    return SimpleStatement(text, consistency_level=level, serial_consistency_level=serial)


class Scene:
    def __init__(self, stack, folder):
        nodes = Nodes(folder, 3, SETTINGS, restartable=True).place("east", "west", "west")
        self.nodes = stack.enter_context(nodes)
        self.cassandra = stack.enter_context(contextlib.closing(Cassandra(nodes.addresses)))
        for name, west in ("ks", 2), ("weft_engine", 1):
            replication = f"{{'class': 'NetworkTopologyStrategy', 'east': 1, 'west': {west}}}"
            self.cassandra.execute(f"CREATE KEYSPACE {name} WITH replication = {replication}")
        for name in "t", "later":
            self.cassandra.execute(f"CREATE TABLE ks.{name} (k int PRIMARY KEY, v int, l list<int>)")
        self.mirror = SqliteMirror(folder / "mirror.db")
        self.east, self.west = (
            only(Host(folder / name, {"engine": "cassandra", "hosts": [node.address], "lease": "5s"}))
            for name, node in (("east", nodes[0]), ("west", nodes[1]))
        )
        for host in self.east, self.west:
            stack.callback(host.stop)
            host.configure(plugins=self.woven()).start()
        wait_for(self.east, "by_v")

    def woven(self, **indexes):
        triggers = {"name": "trigger", "triggers": {"mirror": self.mirror.trigger("ks.t")}}
        return [*plugins({"by_v": on("ks.t", "v"), **indexes}), triggers]

    def on_node(self, index, statement, level=Level.LOCAL_ONE):
        (node,) = (
            n for n in self.cassandra.driver.metadata.all_hosts() if n.address == self.nodes[index].host
        )
        wait_until(
            lambda: self.cassandra.session.get_pool_state().get(node, {}).get("open_count"), "the driver"
        )
        return [tuple(row) for row in self.cassandra.execute(at(level, statement), host=node)]

    def await_gossip(self, index, others, state):
        """Until that node has last logged each of the others as UP or DOWN."""

        def has_seen(other):
            lines = [
                line
                for line in self.nodes[index].log().splitlines()
                if f"{other.host}:" in line and " is now " in line
            ]
            return state in next((line for line in reversed(lines) if line.endswith(("UP", "DOWN"))), "")

        wait_until(
            lambda: all(has_seen(self.nodes[other]) for other in others), f"gossip to say {state}", PATIENCE
        )

    def check(self, host):
        wait_until(lambda: host.command("status").returncode == 0, "a sound status", PATIENCE)
        wait_for(host, "by_v")
        assert verify(host, "by_v")[0] == 0
        rows = sorted(host.rows(at(Level.LOCAL_QUORUM, "SELECT k, v FROM ks.t")))
        wait_until(lambda: sorted((row["k"], row["v"]) for row in self.mirror.rows()) == rows, "the mirror")


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield Scene(stack, tmp_path_factory.mktemp("centers"))


def test_every_level_works_from_both_and_the_home_is_the_first_hosts(scene):
    levels = [Level.ANY, Level.ONE, Level.TWO, Level.QUORUM, Level.ALL, Level.LOCAL_QUORUM, Level.EACH_QUORUM]
    for first, host in (100, scene.east), (200, scene.west):
        assert host.rows("SELECT home FROM weft.cassandra") == [("east",)]
        for k, level in enumerate(levels * 14, first):  # The home is only at times the last to take a write.
            host.execute(at(level, f"INSERT INTO ks.t (k, v) VALUES ({k}, 0)"))
            host.execute(at(level, f"UPDATE ks.t SET l = l + [1] WHERE k = {k}"))
            assert host.execute(at(level, f"UPDATE ks.t SET v = {k} WHERE k = {k} IF v = 0")).was_applied
            assert host.rows(at(level or Level.ONE, f"SELECT l FROM ks.t WHERE v = {k}")) == [([1],)]
    asked = "SELECT replication FROM system_schema.keyspaces WHERE keyspace_name = 'weft_engine'"
    wait_until(lambda: scene.on_node(0, asked)[0][0]["west"] == "2", "a second replica in the west")
    scene.check(scene.east)


def test_a_schema_change_waits_for_a_remote_node(scene):
    remote = scene.nodes[2].process
    remote.send_signal(signal.SIGSTOP)
    try:
        created = scene.east.session.execute_async("CREATE TABLE ks.agreed (k int PRIMARY KEY)")
        done = []
        created.add_callback(done.append)
        asked = "SELECT id FROM system_schema.tables WHERE keyspace_name = 'ks' AND table_name = 'agreed'"
        wait_until(lambda: scene.on_node(0, asked), "the table")
        with ThreadPoolExecutor() as pool, pytest.raises(AssertionError):
            pool.submit(wait_until, lambda: done, deadline=0.5).result()
    finally:
        remote.send_signal(signal.SIGCONT)
    created.result()


def test_local_quorum_is_that_of_the_clients_own_data_center(scene):
    scene.nodes[2].kill()
    for index in 0, 1:
        scene.await_gossip(index, [2], "DOWN")
    scene.west.stop()
    scene.east.execute(at(Level.QUORUM, "INSERT INTO ks.t (k, v) VALUES (1, 1)"))
    scene.west.start()
    assert leads(scene.east)
    with pytest.raises(Unavailable):
        scene.west.execute(at(Level.LOCAL_QUORUM, "INSERT INTO ks.t (k, v) VALUES (2, 2)"))
    scene.west.stop()


def test_with_the_remote_one_down_local_reads_and_writes_go_on(scene):
    scene.nodes[1].kill()
    scene.await_gossip(0, [1], "DOWN")
    host = scene.east.restart()
    host.execute(at(Level.LOCAL_QUORUM, "INSERT INTO ks.t (k, v) VALUES (3, 3)"))
    host.execute(at(Level.ONE, "UPDATE ks.t SET v = 3, l = l + [1] WHERE k = 4"))
    swap = "UPDATE ks.t SET v = 3 WHERE k = 1 IF v = 1"
    for level in Level.ALL, Level.QUORUM, Level.EACH_QUORUM:
        with pytest.raises(Unavailable):
            host.execute(at(level, "INSERT INTO ks.t (k, v) VALUES (5, 3)"))
    with pytest.raises(Unavailable):
        host.execute(at(Level.LOCAL_QUORUM, swap, Level.SERIAL))
    assert host.execute(at(Level.LOCAL_QUORUM, swap, Level.LOCAL_SERIAL)).was_applied
    assert host.rows(at(Level.LOCAL_QUORUM, "SELECT k FROM ks.t WHERE v = 3")) == [(1,), (3,), (4,)]
    assert host.rows(at(Level.LOCAL_SERIAL, "SELECT v FROM ks.t WHERE k = 1")) == [(3,)]
    host.reload(plugins=scene.woven(by_l=on("ks.t", "values(l)")))
    wait_for(host, "by_l")
    scene.on_node(0, "INSERT INTO ks.later (k, v) VALUES (1, 1)")  # For a later test.
    host.reload(plugins=scene.woven())
    scene.check(host)


def test_the_home_is_moved_under_a_running_leader(scene):
    for node in scene.nodes[1:]:
        node.start()
    for index in range(3):
        scene.await_gossip(index, {0, 1, 2} - {index}, "UP")
    wait_until(
        lambda: (
            scene.on_node(1, "SELECT schema_version FROM system.local")
            == scene.on_node(0, "SELECT schema_version FROM system.local")
        ),
        "the schema",
        PATIENCE,
    )
    scene.west.configure(storage={**scene.west.settings["storage"], "move_home_from": "east"}).start()
    for host in scene.east, scene.west:
        wait_until(lambda host=host: host.rows("SELECT home FROM weft.cassandra") == [("west",)], "the move")
    wait_until(lambda: "no longer leads" in scene.east.log(), "the old leader to stop")
    scene.west.execute(at(Level.LOCAL_QUORUM, "INSERT INTO ks.t (k, v) VALUES (6, 3)"))
    scene.check(scene.west)
    assert scene.west.rows(at(Level.LOCAL_QUORUM, "SELECT k FROM ks.t WHERE v = 3")) == [
        (1,),
        (3,),
        (4,),
        (6,),
    ]


def test_a_build_finds_a_row_that_only_a_remote_replica_has(scene):
    assert scene.on_node(1, "SELECT k FROM ks.later", Level.LOCAL_QUORUM) == []
    for host in scene.east, scene.west:
        host.reload(plugins=scene.woven(later_by_v=on("ks.later", "v")))
    wait_for(scene.west, "later_by_v")
    assert scene.west.rows("SELECT k FROM ks.later WHERE v = 1") == [(1,)]


def test_the_home_is_moved_away_from_a_data_center_that_is_lost(scene):
    for each in scene.west, scene.east, *scene.nodes[1:]:
        each.kill()
    scene.await_gossip(0, [1, 2], "DOWN")
    done = weft("serve", "-c", scene.east.config)
    assert done.returncode == 1 and "storage.move_home_from: west" in done.stderr
    host = scene.east.configure(storage={**scene.east.settings["storage"], "move_home_from": "west"}).start()
    host.execute(at(Level.LOCAL_QUORUM, "INSERT INTO ks.t (k, v) VALUES (7, 3)"))
    scene.check(host)
    assert len(host.rows(at(Level.LOCAL_QUORUM, "SELECT k FROM ks.t WHERE v = 3"))) == 5
