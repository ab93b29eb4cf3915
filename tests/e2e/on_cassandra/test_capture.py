"""With an agent beside the node, writes that go around Weft are followed row by row."""

import shutil

import pytest
from capturing import Agent, Workload, await_soundness, replay
from cassandra import InvalidRequest
from cluster import only
from harness import scaled, wait_until, weft
from indexing import load, on, status, verify, wait_for
from outside import needed_a_pass

pytest_plugins = ["relay", "sinks"]

SCHEMA = "(k int, c int, v text, PRIMARY KEY (k, c))"


class Scene:
    """A host that captures the keyspace `ks`, and its agent. Neither is started."""

    def __init__(self, host, cassandra, receiver):
        self.host, self.cassandra, self.receiver = host, cassandra, receiver
        self.ks = cassandra.new_keyspace("captured")
        self.t = f"{self.ks}.t"
        own = {"capture": [f"{self.ks}.*"], "notice_every": "500ms", "mend_share": 1, "lease": "10s"}
        only(host).configure(storage=host.settings["storage"] | own)
        if self.setting("cdc_enabled") != "true":
            pytest.skip("the node needs cdc_enabled: true")
        self.agent = Agent(host.config, self.setting("cdc_raw_directory"), host.folder / "agent.log")

    def setting(self, name):
        return self.cassandra.rows("SELECT value FROM system_views.settings WHERE name = %s", [name])[0][0]

    def node(self):
        return self.cassandra.rows("SELECT broadcast_address FROM system.local")[0][0]

    def around(self, *statements):
        for statement in statements:
            self.cassandra.execute(statement.format(t=self.t))

    def follow(self, **index):
        """Starts the host, with an index and a trigger on t."""
        indexes = {"name": "index", "indexes": {"by_v": on(self.t, "v", **index)}}
        triggers = {"name": "trigger", "triggers": {"web": self.receiver.trigger(self.t)}}
        self.host.configure(plugins=[indexes, triggers]).start()
        wait_for(self.host, "by_v")

    def start(self, schema=SCHEMA, **index):
        self.around(f"CREATE TABLE {{t}} {schema} WITH cdc = true")
        self.agent.start()
        self.follow(**index)
        await_soundness(self.host)
        return self

    def changes(self):
        found = [c for c in self.receiver.changes() if "key" in c and not c.get("copied")]
        return [(c["kind"], *((c.get(side) or {}).get("v") for side in ("before", "after"))) for c in found]

    def await_changes(self, count):
        wait_until(lambda: len(self.changes()) >= count, f"{count} changes")
        return self.changes()

    def found(self, value):
        return sorted(self.host.rows(f"SELECT k, c FROM {self.t} WHERE v = '{value}'"))

    def await_problem(self, words):
        wait_until(
            lambda: words in (done := self.host.command("status")).stdout and done.returncode == 1, words
        )

    def end_segment(self):
        """Dropping a table makes the node begin a new one."""
        self.around("CREATE TABLE {t}_brief (k int PRIMARY KEY)", "DROP TABLE {t}_brief")


@pytest.fixture
def scene(new_host, cassandra, receiver):
    made = Scene(new_host(), cassandra, receiver)
    yield made
    made.agent.stop()


def test_half_of_a_random_workload_goes_around_weft(scene, pg):
    work = Workload(scene.ks, scene.cassandra, pg, scene.receiver)
    scene.agent.start()
    host = scene.host.configure(plugins=work.plugins()).start()
    await_soundness(host)
    for interrupt in (scene.agent.kill, host.kill):
        for _ in range(scaled(1000)):
            work.write(host.session)
        interrupt()
        for _ in range(20):
            scene.around(work.statement().replace("{", "{{").replace("}", "}}"))
        (scene.agent if host.process else host).start()
    work.check(host)
    assert not needed_a_pass(host, scene.ks)


def test_a_copy_agrees_with_changes_that_are_still_to_be_reported(scene, pg):
    work = Workload(scene.ks, scene.cassandra, pg, scene.receiver, partitions=20)
    scene.agent.start()
    host = scene.host.configure(plugins=work.plugins()).start()
    await_soundness(host)
    for _ in range(scaled(1000)):
        work.write(host.session)
    scene.agent.kill()
    for _ in range(scaled(500)):
        scene.cassandra.execute(work.statement())
    host.execute("CALL trigger.resync('pg_t')")
    for _ in range(scaled(500)):
        scene.cassandra.execute(work.statement())
    scene.agent.start()
    work.check(host)


def test_each_write_is_reported_once_with_its_true_rows(scene):
    scene.start()
    scene.host.execute(f"INSERT INTO {scene.t} (k, c, v) VALUES (1, 1, 'through')")
    assert scene.found("through") == [(1, 1)]
    scene.around("UPDATE {t} SET v = 'around' WHERE k = 1 AND c = 1 IF v = 'through'")
    scene.host.execute(f"UPDATE {scene.t} SET v = 'again' WHERE k = 1 AND c = 1")  # Before the agent tells.
    scene.around("INSERT INTO {t} (k, c, v) VALUES (2, 1, 'again')")
    assert scene.await_changes(4) == [
        ("insert", None, "through"),
        ("update", "through", "around"),
        ("update", "around", "again"),
        ("insert", None, "again"),
    ]
    assert scene.found("again") == [(1, 1), (2, 1)]
    scene.around("DELETE FROM {t} WHERE k = 2")
    scene.await_changes(5)
    scene.around("TRUNCATE {t}")
    assert scene.await_changes(6)[4:] == [("delete", "again", None)] * 2
    await_soundness(scene.host)
    assert replay(scene.receiver.changes()) == [] and verify(scene.host) == (0, [])
    assert "not among its changes" not in scene.host.log()

    scene.end_segment()
    wait_until(lambda: len(list(scene.agent.folder.glob("*.idx"))) == 0, "the segments to be let go")


def test_an_outside_duplicate_in_a_unique_index_is_a_problem(scene):
    scene.start(unique=True)
    scene.host.execute(f"INSERT INTO {scene.t} (k, c, v) VALUES (1, 1, 'same')")
    scene.around("INSERT INTO {t} (k, c, v) VALUES (2, 1, 'same')")
    wait_until(lambda: "duplicate" in (status(scene.host, "by_v").detail or ""), "the duplicate to be shown")
    assert scene.found("same") == [(1, 1), (2, 1)] and scene.host.command("status").returncode == 1
    with pytest.raises(InvalidRequest):
        scene.host.execute(f"INSERT INTO {scene.t} (k, c, v) VALUES (3, 1, 'same')")
    scene.around("DELETE FROM {t} WHERE k = 1")
    wait_until(lambda: scene.found("same") == [(2, 1)], "the delete")
    await_soundness(scene.host)
    assert not needed_a_pass(scene.host, scene.ks)


def test_images_follow_the_schema_and_go_when_capture_ends(scene):
    def images():
        shelves = scene.cassandra.rows(
            f"SELECT shelf FROM {scene.host.settings['storage']['keyspace']}.records"
        )
        return shelves.count(("images",))

    scene.start("(k int, c int, v text, x int, PRIMARY KEY (k, c))")
    scene.around("UPDATE {t} SET x = 1 WHERE k = 1 AND c = 1", "UPDATE {t} SET v = 'a' WHERE k = 1 AND c = 2")
    wait_until(lambda: images() == 2, "an image of each row")
    scene.agent.kill()  # It will meet a column that it does not know.
    scene.around("UPDATE {t} SET v = 'b', x = 2 WHERE k = 2 AND c = 1", "ALTER TABLE {t} DROP x")
    scene.agent.start()
    wait_until(lambda: scene.found("b") == [(2, 1)], "the write to a dropped column")
    await_soundness(scene.host)
    wait_until(lambda: images() == 2, "the image of the row that went with its column to go")
    scene.host.execute(f"TRUNCATE {scene.t}")
    assert images() == 0
    scene.around("UPDATE {t} SET v = 'b' WHERE k = 2 AND c = 1")
    wait_until(lambda: scene.found("b") == [(2, 1)], "the same row again")
    scene.host.stop()
    scene.host.configure(storage=scene.host.settings["storage"] | {"capture": []}).start()
    wait_until(lambda: images() == 0, "the images to be removed")


def test_a_write_waits_for_a_column_that_was_added_just_before_it(relay, scene):
    scene.agent.config = shutil.copy(scene.host.config, scene.host.folder / "agent.yaml")
    scene.host.configure(storage=scene.host.settings["storage"] | {"hosts": [relay.address]})
    scene.start()
    relay.hold(b"system_schema.keyspaces")
    scene.around("ALTER TABLE {t} ADD x int", "UPDATE {t} SET v = 'a', x = 7 WHERE k = 1 AND c = 1")
    wait_until(
        lambda: scene.changes() or scene.host.rows("SELECT lag_ms FROM weft.capture")[0][0] > 1000,
        "the leader to know of the write",
    )
    relay.release()
    scene.await_changes(1)
    assert [row.get("x") for row in replay(scene.receiver.changes())] == [7]


def test_a_write_to_a_wide_partition_reads_only_what_it_touched(scene):
    many = [f"x{i}" for i in range(70)]  # Past 63, the log names a row's columns in another way.
    scene.around(f"CREATE TABLE {{t}} (k int, c int, v text, {' int, '.join(many)} int, PRIMARY KEY (k, c))")
    load(scene.cassandra, scene.t, "k, c, v", [(1, c, "old") for c in range(1000)])
    scene.follow()
    scene.await_problem("does not have cdc = true")
    scene.agent.start()
    scene.around("ALTER TABLE {t} WITH cdc = true")
    await_soundness(scene.host)

    def reads():
        counted = (
            "SELECT count FROM system_views.local_read_latency WHERE keyspace_name = %s AND table_name = 't'"
        )
        return scene.cassandra.rows(counted, [scene.ks])[0][0], scene.host.rows(
            "SELECT followed FROM weft.capture"
        )[0][0]

    before = reads()
    sets = [", ".join(f"{x} = 1" for x in many[:count]) for count in (70, 60, 5)]
    updates = "".join(f"UPDATE {{t}} SET {each} WHERE k = 1 AND c = {c};" for c, each in enumerate(sets))
    scene.around(
        "UPDATE {t} SET v = 'new' WHERE k = 1 AND c = 500",
        "DELETE FROM {t} WHERE k = 1 AND c > 10 AND c < 13",
        f"BEGIN BATCH {updates} APPLY BATCH",
    )
    assert sorted(scene.await_changes(6), key=str) == [
        *[("delete", "old", None)] * 2,
        ("update", "old", "new"),
        *[("update", "old", "old")] * 3,
    ]
    wait_until(lambda: reads()[1] >= before[1] + 5, "the count of what was followed")
    assert reads()[0] <= before[0] + 6 and reads()[1] == before[1] + 5
    assert scene.found("new") == [(1, 500)]


def test_a_missing_agent_and_a_lost_or_unreadable_segment_fall_back_to_passes(scene):
    scene.around(f"CREATE TABLE {{t}} {SCHEMA} WITH cdc = true")
    scene.follow()
    scene.await_problem("is missing: run `weft capture`")
    scene.around("INSERT INTO {t} (k, c, v) VALUES (1, 1, 'no agent')")
    wait_until(lambda: scene.found("no agent") == [(1, 1)], "a pass")
    scene.agent.start()
    await_soundness(scene.host)

    def damage(segment):
        with segment.open("r+b") as file:
            file.write(b"\0\0\0\7damage")

    for harm, value in [(damage, "is unreadable"), (lambda segment: segment.unlink(), "was lost")]:
        scene.agent.stop()
        scene.around(f"UPDATE {{t}} SET v = '{value}' WHERE k = 1 AND c = 1")
        scene.end_segment()
        for index in scene.agent.folder.glob("*_cdc.idx"):
            harm(index.with_name(index.name.replace("_cdc.idx", ".log")))
        scene.agent.start()
        wait_until(
            lambda value=value: value in str(scene.host.rows("SELECT last_loss FROM weft.capture_agents")),
            value,
        )
        wait_until(lambda value=value: scene.found(value) == [(1, 1)], "a pass")
        await_soundness(scene.host)
        assert value in scene.host.rows("SELECT last_cause FROM weft.outside_writes")[0][0]
    assert scene.await_changes(3)[1:] == [
        ("update", "no agent", "is unreadable"),
        ("update", "is unreadable", "was lost"),
    ]


def test_a_second_agent_for_one_node_is_named_and_costs_no_write(scene, tmp_path):
    scene.start()
    (tmp_path / "wrong").mkdir()
    second = Agent(scene.host.config, tmp_path / "wrong", tmp_path / "second.log", "--node", scene.node())
    try:
        second.start()
        scene.await_problem("two agents report for the node")
        scene.around("INSERT INTO {t} (k, c, v) VALUES (1, 1, 'during')")
    finally:
        second.stop()
    await_soundness(scene.host)
    scene.around("INSERT INTO {t} (k, c, v) VALUES (2, 1, 'after')")
    assert scene.await_changes(2) == [("insert", None, "during"), ("insert", None, "after")]


def test_an_agent_goes_on_once_its_path_leads_to_the_right_folder(scene, tmp_path):
    scene.start().agent.stop()
    right, path = scene.agent.folder, tmp_path / "cdc_raw"
    path.mkdir()
    scene.agent = Agent(scene.host.config, path, tmp_path / "moved.log", "--node", scene.node()).start()
    scene.await_problem("was lost")
    scene.around("INSERT INTO {t} (k, c, v) VALUES (1, 1, 'meanwhile')")
    path.rmdir()
    path.symlink_to(right)
    await_soundness(scene.host)
    assert scene.await_changes(1) == [("insert", None, "meanwhile")]


def test_an_agent_refuses_a_folder_that_is_not_its_own(scene, tmp_path):
    def refusal(folder, *more):
        done = weft("capture", "-c", scene.host.config, "--folder", folder, *more)
        assert done.returncode == 1
        return done.stderr

    assert "No such file" in refusal(tmp_path / "absent")
    assert "is the cdc_raw_directory of no node" in refusal(tmp_path)
    assert "is the commit log of" in refusal(scene.setting("commitlog_directory"))
    assert "no node with the broadcast_address" in refusal(tmp_path, "--node", "elsewhere")
    scene.agent.start()
    assert "another agent" in refusal(scene.agent.folder)
    scene.host.configure(storage=scene.host.settings["storage"] | {"capture": []})
    assert "storage.capture" in refusal(tmp_path)
