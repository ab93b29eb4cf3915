"""A mirror in PostgreSQL and one in SQLite converge on their table, whatever happens to it."""

import contextlib
import shutil
import time

import pytest
from cassandra.query import UNSET_VALUE
from harness import scaled, wait_until

pytest_plugins = ["sinks"]

SIMPLE = "CREATE TABLE t (id int PRIMARY KEY, v text)"
WIDE = "CREATE TABLE t (p int, c int, v text, PRIMARY KEY (p, c))"


def numbered(count, start=0):
    return [(i, f"row {i}") for i in range(start, start + count)]


def test_the_table_is_made_at_once_and_follows_each_kind_of_write(rig, mirrors):
    rig.run("CREATE TABLE t (id int PRIMARY KEY, v text, w text)")
    mirrors.weave()
    assert [mirror.columns() for mirror in mirrors] == [{"id", "v", "w"}] * 2

    rig.run("INSERT INTO t (id, v, w) VALUES (1, 'a', 'b')", "UPDATE t SET v = 'c' WHERE id = 2")
    assert len(mirrors.check()) == 2
    rig.run("DELETE w FROM t WHERE id = 1", "DELETE FROM t WHERE id = 2")
    assert mirrors.check() == [{"id": 1, "v": "a", "w": None}]

    insert = rig.session.prepare("INSERT INTO t (id, v, w) VALUES (1, ?, ?)")
    rig.session.execute(insert, [UNSET_VALUE, "set"])
    assert mirrors.check() == [{"id": 1, "v": "a", "w": "set"}]
    rig.session.execute(insert, [None, UNSET_VALUE])
    assert mirrors.check() == [{"id": 1, "v": None, "w": "set"}]


def test_tombstones_are_resolved_before_the_mirror_hears(rig, mirrors):
    rig.run(WIDE)
    mirrors.weave()
    rig.run("DELETE FROM t USING TIMESTAMP 2000 WHERE p = 1")
    rig.run("INSERT INTO t (p, c, v) VALUES (1, 1, 'loses') USING TIMESTAMP 1000")
    assert mirrors.check() == []

    rig.insert("p, c, v", [(2, c, "old") for c in range(10)])
    later = time.time_ns() // 1000 + 10**6
    rig.run(f"""BEGIN BATCH
        DELETE FROM t USING TIMESTAMP {later} WHERE p = 2 AND c >= 1 AND c < 9;
        INSERT INTO t (p, c, v) VALUES (2, 4, 'ties, and loses') USING TIMESTAMP {later};
        INSERT INTO t (p, c, v) VALUES (2, 5, 'wins') USING TIMESTAMP {later + 1};
        APPLY BATCH""")
    assert [(row["c"], row["v"]) for row in mirrors.check()] == [(0, "old"), (5, "wins"), (9, "old")]


def test_a_partition_of_100000_rows_is_copied_and_deleted(rig, mirrors):
    count = scaled(100_000)
    rig.run(WIDE, "INSERT INTO t (p, c, v) VALUES (2, 0, 'stays')")
    rig.insert("p, c", [(1, c) for c in range(count)])
    mirrors.weave()
    assert [m.query("SELECT count(*) AS n FROM t") for m in mirrors] == [[{"n": count + 1}]] * 2
    rig.run("DELETE FROM t WHERE p = 1")
    assert mirrors.check() == [{"p": 2, "c": 0, "v": "stays"}]


def test_truncate_and_alter_wait_their_turn_while_paused(rig, mirrors):
    rig.run("CREATE TABLE t (id int PRIMARY KEY, v text, gone text, again text)")
    mirrors.weave()
    rig.insert("id, v", numbered(5))
    mirrors.settle()
    mirrors.call("pause")
    rig.run(
        "INSERT INTO t (id, v) VALUES (10, 'truncated')",
        "TRUNCATE t",
        "INSERT INTO t (id, v, gone, again) VALUES (11, 'before', 'x', 'y')",
        "ALTER TABLE t ADD n int",
        "INSERT INTO t (id, n) VALUES (12, 7)",
        "ALTER TABLE t DROP gone",
        "ALTER TABLE t DROP again",
        "ALTER TABLE t ADD again text",
        "ALTER TABLE t RENAME id TO k",
    )
    rig.host.restart()
    assert [len(mirror.rows()) for mirror in mirrors] == [5, 5]
    mirrors.call("resume")
    assert mirrors.check() == [
        {"k": 11, "v": "before", "n": None, "again": None},
        {"k": 12, "v": None, "n": 7, "again": None},
    ]
    assert rig.status("pg").resyncs == 0


def test_a_table_that_is_dropped_and_made_again_takes_its_mirror_along(rig, mirrors):
    rig.weave(wait=False, **mirrors.triggers(search=["v"]))
    assert rig.status("pg").detail == f"there is no table {rig.table}"
    rig.run(SIMPLE, "INSERT INTO t (id, v) VALUES (1, 'first')")
    assert len(mirrors.check()) == 1

    rig.run("DROP TABLE t")
    for name, mirror in mirrors.by_name.items():
        rig.wait_for(name, state="waiting", pending=0)
        assert mirror.rows() == []
    rig.run("CREATE TABLE t (id int PRIMARY KEY, v int)", "INSERT INTO t (id, v) VALUES (2, 22)")
    assert mirrors.check() == [{"id": 2, "v": 22}]
    assert [mirror.search("22") for mirror in mirrors] == [[2], [2]]

    rig.unweave()
    rig.run("DROP TABLE t", "CREATE TABLE t (a text, b int, PRIMARY KEY (a, b))")
    rig.run("INSERT INTO t (a, b) VALUES ('another key', 3)")
    mirrors.weave()
    assert mirrors.check() == [{"a": "another key", "b": 3}]


def test_a_user_type_that_gains_and_renames_fields_does_so_in_the_mirror_even_as_a_key(rig, mirrors):
    rig.run("CREATE TYPE spot (x int)")
    rig.run("CREATE TABLE t (p int, k frozen<spot>, v list<frozen<spot>>, PRIMARY KEY (p, k))")
    mirrors.weave()
    rig.run(*(f"INSERT INTO t (p, k, v) VALUES (0, {{x: {x}}}, [{{x: {x}}}])" for x in (1, 2)))
    rig.run("ALTER TYPE spot ADD y int", "ALTER TYPE spot RENAME x TO w")
    rig.run("DELETE FROM t WHERE p = 0 AND k = {w: 1}")
    mirrors.settle()
    spot = {"w": 2, "y": None}
    assert [mirror.rows() for mirror in mirrors] == [[{"p": 0, "k": spot, "v": [spot]}]] * 2


def test_an_alter_or_a_drop_reaches_the_mirror_although_its_backlog_is_skipped(rig, mirrors):
    def skip(*statements):
        mirrors.call("pause")
        rig.run(*statements)
        mirrors.call("resync", "--skip-backlog")
        mirrors.call("resume")

    rig.run(SIMPLE)
    mirrors.weave()
    skip("ALTER TABLE t ADD n int")
    mirrors.settle()
    assert [mirror.columns() for mirror in mirrors] == [{"id", "v", "n"}] * 2
    rig.run("INSERT INTO t (id) VALUES (1)")
    mirrors.check()
    skip("DROP TABLE t")
    for mirror in mirrors:
        wait_until(lambda m=mirror: m.rows() == [], "the mirror to be emptied")


def test_expired_rows_and_cells_leave_the_mirror_even_if_the_host_or_the_trigger_was_down(rig, mirrors, pg):
    rig.run(SIMPLE, "INSERT INTO t (id, v) VALUES (1, 'older than the trigger') USING TTL 3")
    mirrors.weave()
    rig.run("INSERT INTO t (id, v) VALUES (2, 'row') USING TTL 3")
    rig.run("INSERT INTO t (id) VALUES (3)", "UPDATE t USING TTL 3 SET v = 'cell' WHERE id = 3")
    expired = time.time() + 3
    mirrors.settle()
    rig.weave(pg=pg.trigger(rig.table))
    rig.host.stop()
    wait_until(lambda: time.time() > expired, "the TTLs to run out")
    rig.host.start()
    wait_until(lambda: pg.rows() == [{"id": 3, "v": None}], "expiry to reach the mirror")
    assert rig.status("pg").resyncs == 0
    mirrors.weave()
    mirrors.check()


def test_an_expired_row_leaves_the_mirror_within_five_seconds(rig, mirrors):
    rig.run(SIMPLE)
    mirrors.weave()
    before = {name: rig.status(name).position for name in mirrors.by_name}
    rig.run("INSERT INTO t (id, v) VALUES (1, 'brief') USING TTL 2")
    expired = time.monotonic() + 2
    for name in mirrors.by_name:
        rig.wait_for(name, position=before[name] + 2)  # It has taken the insert, and the expiry.
    assert time.monotonic() - expired < 5
    assert [mirror.rows() for mirror in mirrors] == [[], []]


def test_static_values_show_in_every_row_of_their_partition(rig, mirrors):
    rig.run("CREATE TABLE t (p int, c int, s text STATIC, v text, PRIMARY KEY (p, c))")
    rig.run("INSERT INTO t (p, s) VALUES (1, 'alone')", "INSERT INTO t (p, c, s) VALUES (2, 1, 'copied')")
    mirrors.weave()
    assert [row["s"] for row in mirrors.check(key=["c"])] == ["copied"]
    rig.run("INSERT INTO t (p, c) VALUES (1, 1)", "INSERT INTO t (p, c, s) VALUES (2, 2, 'changed')")
    assert sorted(row["s"] for row in mirrors.check(key=["c"])) == ["alone", "changed", "changed"]
    rig.run("DELETE s FROM t WHERE p = 2", "UPDATE t SET s = 'new' WHERE p = 1")
    assert {(row["p"], row["s"]) for row in mirrors.check(key=["c"])} == {(1, "new"), (2, None)}


def test_rows_deleted_in_a_gap_leave_the_mirror_and_the_rest_never_do(rig, mirrors, pg):
    rig.run(SIMPLE)
    rig.insert("id, v", numbered(300))
    mirrors.weave()
    pg.query("""CREATE TABLE deleted (id int);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO deleted VALUES (old.id); RETURN NULL; END';
        CREATE TRIGGER note AFTER DELETE ON t FOR EACH ROW EXECUTE FUNCTION note()""")
    rig.unweave()
    rig.run("DELETE FROM t WHERE id IN (5, 6)", "UPDATE t SET v = 'missed' WHERE id = 7")
    rig.run("ALTER TABLE t ADD n int", "INSERT INTO t (id, n) VALUES (1000, 1)")
    mirrors.weave()
    assert len(mirrors.check()) == 299
    assert pg.rows("deleted") == [{"id": 5}, {"id": 6}]
    assert "changed while the trigger was not running" in rig.status("pg").detail


def test_a_copy_goes_on_after_a_crash_and_meets_the_writes_made_meanwhile(rig, mirrors):
    rig.run(SIMPLE)
    rig.insert("id, v", numbered(3000))
    mirrors.weave()
    for mirror in mirrors:
        mirror.query("INSERT INTO t (id, v) VALUES (-1, 'stray')")
    before = rig.status("pg").position
    rig.weave(options={"batch": 5}, **mirrors.triggers())
    mirrors.call("resync")
    wait_until(lambda: rig.status("pg").position > before + 50, "the copy to be under way")
    mirrors.call("pause")
    assert "% copied" in rig.status("pg").detail
    rig.run(*(f"DELETE FROM t WHERE id = {i}" for i in range(0, 3000, 100)))
    rig.insert("id, v", [(i, "newer") for i in range(1, 3000, 100)])
    rig.host.kill()
    rig.host.start()
    rig.weave(wait=False, **mirrors.triggers())
    mirrors.call("resume")
    assert len(mirrors.check()) == 2970
    assert rig.status("pg").position - before <= 3000 + 60 + 2, "the copy began again"


def test_a_mirror_that_is_removed_is_made_again(rig, mirrors, pg, lite):
    rig.run(SIMPLE)
    rig.insert("id, v", numbered(20))
    mirrors.weave(search=["v"])
    pg.query("DROP TABLE t")
    lite.path.unlink()
    rig.run("INSERT INTO t (id, v) VALUES (100, 'wakes them')")
    assert len(mirrors.check()) == 21
    lite.query("DROP TABLE t")
    rig.run("DELETE FROM t WHERE id = 1")
    assert len(mirrors.check()) == 20
    assert [mirror.search("wakes") for mirror in mirrors] == [[100], [100]]
    assert "the sink lacks changes" in rig.status("lite").detail


def test_a_column_that_is_dropped_from_a_mirror_comes_back_with_its_values(rig, mirrors):
    rig.run("CREATE TABLE t (id int PRIMARY KEY, v text, w text)")
    rig.run("INSERT INTO t (id, v, w) VALUES (1, 'found', 'kept')")
    mirrors.weave(search=["v"])
    for statement in ("INSERT INTO t (id) VALUES (2)", "ALTER TABLE t ADD n int"):
        for mirror in mirrors:
            mirror.query("ALTER TABLE t DROP COLUMN w")
        rig.run(statement)
        mirrors.check()
        assert [mirror.search("found") for mirror in mirrors] == [[1], [1]]


@pytest.mark.embedded
@pytest.mark.parametrize("how", ["backup", "plain copy"])
def test_restored_data_resyncs_although_the_sinks_are_ahead(rig, mirrors, receiver, tmp_path, how):
    data, saved = rig.host.folder / "data", tmp_path / "saved"
    rig.run(SIMPLE)
    rig.insert("id, v", numbered(10))
    rig.weave(hook=receiver.trigger(rig.table), **mirrors.triggers())
    if how == "backup":
        done = rig.host.command("backup", saved)
        assert done.returncode == 0, done.stderr
    else:
        rig.host.stop()
        shutil.copytree(data, saved)
        rig.host.start()
    rig.run("DELETE FROM t WHERE id = 1", "UPDATE t SET v = 'lost' WHERE id = 2")
    rig.insert("id, v", numbered(5, start=100))
    rig.settle("hook", "pg", "lite")
    rig.host.stop()

    shutil.rmtree(data)
    shutil.copytree(saved, data)
    mirrors.by_name["pg"].server.stop()  # So that the log overtakes this sink before they meet.
    rig.host.start()
    rig.insert("id, v", numbered(20, start=200))
    mirrors.by_name["pg"].server.start()
    assert [row["id"] for row in mirrors.check() if row["id"] < 200] == list(range(10))
    if how == "backup":  # No id is used twice, so a receiver that de-duplicates misses nothing.
        rig.settle("hook")
        assert {c["key"]["id"] for c in receiver.changes() if c["key"]} >= set(range(200, 220))
        assert receiver.changes()[-1]["id"][:16] != receiver.changes()[0]["id"][:16]
        assert "restored" in rig.status("pg").detail


def test_columns_limit_a_mirror_and_can_be_changed(rig, mirrors):
    rig.run("CREATE TABLE t (id int PRIMARY KEY, a text, b text)")
    rig.run("INSERT INTO t (id, a, b) VALUES (1, 'a', 'b')")
    mirrors.weave(columns=["a"])
    assert [mirror.rows() for mirror in mirrors] == [[{"id": 1, "a": "a"}]] * 2
    mirrors.weave(columns=["b"])
    assert [mirror.rows() for mirror in mirrors] == [[{"id": 1, "b": "b"}]] * 2


def test_each_change_takes_effect_once_although_the_host_is_killed(rig, pg):
    rig.run(SIMPLE)
    rig.weave(options={"batch": 7}, pg=pg.trigger(rig.table))
    pg.query("""CREATE TABLE effects (id int);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO effects VALUES (new.id); RETURN NULL; END';
        CREATE TRIGGER note AFTER INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION note()""")
    for start in (0, 500):
        rig.insert("id, v", numbered(500, start))
        rig.host.kill()
        rig.host.start()
    rig.settle("pg")
    assert pg.query("SELECT count(*) AS n, count(DISTINCT id) AS ids FROM effects") == [
        {"n": 1000, "ids": 1000}
    ]


def test_a_blocked_sink_holds_up_no_writer_trigger_reload_or_stop(rig, mirrors, receiver):
    rig.run(SIMPLE)
    triggers = {"hook": receiver.trigger(rig.table), **mirrors.triggers()}
    rig.weave(**triggers)
    with contextlib.ExitStack() as stack:
        for mirror in mirrors:
            mirror.lock(stack.enter_context(contextlib.closing(mirror.connect())))
        rig.insert("id, v", numbered(10))
        rig.settle("hook")
        wait_until(lambda: "the sink has been busy" in (rig.status("pg").detail or ""), "status to say so")
        rig.weave(wait=False, options={"batch": 3}, **triggers)
        rig.host.restart()
        assert [rig.status(name).pending for name in mirrors.by_name] == [10, 10]
    assert len(mirrors.check()) == 10
