"""The target changes under a trigger, which notices and mends it; and `weft trigger verify`."""

import contextlib
import json
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import threading
import time

import psycopg
import pytest
from harness import wait_until
from sinks import Postgres, PostgresMirror, SqliteMirror

pytest_plugins = ["sinks", "pooler"]

SIMPLE = "CREATE TABLE t (id int PRIMARY KEY, v text)"


def fill(rig, start, end):
    rig.insert("id, v", [(i, f"row{i} {'x' * 200}") for i in range(start, end)])


def wait_until_right(rig, name, mirror):
    def is_right():
        with contextlib.suppress(psycopg.Error, sqlite3.Error):
            return (
                rig.status(name).state == "following"
                and mirror.rows() == rig.source()
                and mirror.search("row7") == [7]
            )

    wait_until(is_right, f"{name} to be mended")


def restore_only_the_table(mirror):
    """From a dump, which brings Weft's triggers along, less a row."""
    server = mirror.server
    dump = subprocess.check_output(
        [server.bin / "pg_dump", "--clean", "-t", f"{mirror.schema}.t", server.dsn()], text=True
    )
    older = "".join(line for line in dump.splitlines(keepends=True) if not line.startswith("3\t"))
    subprocess.run(
        [server.bin / "psql", "-1", "-vON_ERROR_STOP=1", server.dsn()],
        input=older,
        text=True,
        check=True,
        capture_output=True,
    )


DAMAGE = {
    "emptied": ("TRUNCATE t", "DELETE FROM t"),
    "dropped": ("DROP TABLE t",) * 2,
    "edited": ("UPDATE t SET v = 'edited' WHERE id = 3",) * 2,
    "column": ("ALTER TABLE t ALTER n TYPE real", "ALTER TABLE t DROP COLUMN n"),
    "search": ("ALTER TABLE t DROP search_vector", "DROP TABLE t_search"),
    "unguarded": (
        "ALTER TABLE t DISABLE TRIGGER ALL; DELETE FROM t WHERE id = 3",
        "DROP TRIGGER weft_guard_t_delete; DELETE FROM t WHERE id = 3",
    ),
}


def test_an_idle_trigger_mends_each_kind_of_damage_and_minds_no_column_of_ones_own(
    rig, postgres, pg, lite, tmp_path
):
    rig.run(
        "CREATE TABLE t (id int PRIMARY KEY, v text, n int)",
        f"INSERT INTO t (id, n) VALUES (-1, {2**24 + 1})",
    )
    fill(rig, 0, 20)
    damaged = {f"pg_{kind}": (PostgresMirror(postgres), on_pg) for kind, (on_pg, _) in DAMAGE.items()}
    damaged |= {
        f"lite_{kind}": (SqliteMirror(tmp_path / kind), on_lite) for kind, (_, on_lite) in DAMAGE.items()
    }
    mirrors = {name: mirror for name, (mirror, _) in damaged.items()} | {"restored": PostgresMirror(postgres)}
    rig.weave(
        **{
            name: m.trigger(rig.table, search=["v"])
            for name, m in {**mirrors, "pg": pg, "lite": lite}.items()
        }
    )
    for mirror in (pg, lite):
        mirror.query("ALTER TABLE t ADD mine text")
        mirror.query("UPDATE t SET mine = 'mine'")

    restore_only_the_table(mirrors["restored"])
    for mirror, script in damaged.values():
        for statement in script.split(";"):
            mirror.query(statement)
    for name, mirror in mirrors.items():
        wait_until_right(rig, name, mirror)
    assert [rig.status(name).resyncs for name in ("pg", "lite", "pg_search", "lite_search")] == [0] * 4
    wait_until(lambda: rig.host.command("status").returncode == 0, "status to be good again")


def test_a_table_that_is_only_granted_to_the_sink_is_mended(rig, pg, postgres):
    user, least = f"{pg.schema}_sink", "SELECT, INSERT, UPDATE, DELETE"
    rights = {"t": "ALL", "u": least, "w": least}
    pg.query(f"CREATE USER {user} PASSWORD '{postgres.PASSWORD}'; GRANT ALL ON SCHEMA {pg.schema} TO {user}")
    for table, granted in rights.items():
        pg.query(f"CREATE TABLE {table} (id int PRIMARY KEY, v text); GRANT {granted} ON {table} TO {user}")
    rig.run(SIMPLE)
    fill(rig, 0, 5)
    dsn = f"{postgres.dsn()} user={user}"
    rig.weave(**{table: pg.trigger(rig.table, table=table, dsn=dsn) for table in rights})
    pg.query("DELETE FROM t WHERE id = 3; TRUNCATE u")
    pg.query("UPDATE w SET id = -1 WHERE id = 1; UPDATE w SET v = 'edited' WHERE id = 2")
    wait_until(lambda: all(pg.rows(table) == rig.source() for table in rights), "all to be mended")
    assert [rig.status(name).last_error for name in rights] == [None] * 3


def test_a_policy_that_hides_a_row_from_the_sink_is_an_outage(rig, pg, postgres):
    user = f"{pg.schema}_sink"
    pg.query(f"CREATE USER {user} PASSWORD '{postgres.PASSWORD}'; GRANT ALL ON SCHEMA {pg.schema} TO {user}")
    rig.run(SIMPLE)
    fill(rig, 0, 2)
    rig.weave(pg=pg.trigger(rig.table, dsn=f"{postgres.dsn()} user={user}"))
    pg.query("CREATE POLICY mine ON t USING (id = 0)")
    pg.query("ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    rig.run("DELETE FROM t WHERE id = 1")
    assert "row-level security" in rig.wait_for("pg", state="retrying").last_error
    pg.query(f"ALTER USER {user} BYPASSRLS")
    rig.settle("pg")
    assert pg.rows() == rig.source()


def test_what_no_guard_sees_is_repaired_in_the_background_or_status_says_so(rig, postgres, tmp_path):
    function = "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {}; END'; "
    trigger = "CREATE TRIGGER mine BEFORE {} ON t FOR EACH ROW EXECUTE FUNCTION f()"
    unseen = "SET weft.writing = on; "
    mended = {
        "rewritten": "ALTER TABLE t ALTER v TYPE text USING upper(v)",
        "blanked": "ALTER TABLE t DROP v, ADD v text",
        "stray": unseen + "INSERT INTO t (id) VALUES (-1)",
        "widened": "ALTER TABLE t ALTER x TYPE double precision[]",
    }
    lasting = {
        "altering": function.format("NEW.v = upper(NEW.v); RETURN NEW") + trigger.format("INSERT OR UPDATE"),
        "keeping": function.format("RETURN NULL") + trigger.format("DELETE"),
    }
    mirrors = {name: PostgresMirror(postgres) for name in mended | lasting}
    mirrors["displacing"] = SqliteMirror(tmp_path / "mirror.db")
    mirrors["displacing"].query("CREATE TABLE t (id int PRIMARY KEY, v text)")
    mirrors["displacing"].query(
        "CREATE TRIGGER mine BEFORE INSERT ON t BEGIN DELETE FROM t WHERE v = new.v; END"
    )
    rig.run("CREATE TABLE t (id int PRIMARY KEY, v text, x list<float>)")
    rig.insert("id, v, x", [(1, "a", [0.1]), (2, "b", None), (3, "c", None)])
    rig.weave(options={"verify_every": "100ms"}, **{n: m.trigger(rig.table) for n, m in mirrors.items()})
    for name, statements in (mended | lasting).items():
        mirrors[name].query(statements)
    rig.run("DELETE FROM t WHERE id = 3", "INSERT INTO t (id, v) VALUES (4, 'a')")

    for name in [*lasting, "displacing"]:
        wait_until(lambda n=name: "differs from the table" in (rig.status(n).detail or ""), name)
    assert verify(rig, "altering", "--repair") == (1, [("different", '{"id":4}', False)])
    wanted = [{"id": 1, "v": "a"}, {"id": 2, "v": "b"}, {"id": 4, "v": "a"}]
    for name in mended:
        wait_until(lambda n=name: mirrors[n].query("SELECT id, v FROM t ORDER BY id") == wanted, name)
    assert verify(rig, "widened") == (0, [])

    for name in lasting:
        mirrors[name].query("DROP TRIGGER mine ON t")
    rig.run("UPDATE t SET v = 'd' WHERE id = 4")
    wait_until(lambda: all(m.query("SELECT count(*) AS n FROM t") == [{"n": 3}] for m in mirrors.values()))
    wait_until(lambda: rig.host.command("status").returncode == 0, "status to be good again")
    assert {(rig.status(name).resyncs, rig.status(name).last_error) for name in mirrors} == {(0, None)}


def test_a_row_that_a_table_and_its_heir_both_have_is_reported(rig, pg):
    rig.run(SIMPLE)
    fill(rig, 0, 3)
    rig.weave(options={"verify_every": "100ms"}, pg=pg.trigger(rig.table))
    pg.query("CREATE TABLE heir () INHERITS (t); INSERT INTO heir SELECT * FROM t WHERE id = 1")
    wait_until(lambda: "differs from the table" in (rig.status("pg").detail or ""), "the row to be found")
    done = rig.host.command("trigger", "verify", "pg", "--repair")
    assert (done.returncode, 'the row {"id":1} twice' in done.stderr) == (1, True)


def test_cells_that_expire_during_a_verification_are_no_difference(rig, lite):
    rig.run("CREATE TABLE t (id int, c int, s int STATIC, v int, PRIMARY KEY (id, c))")
    rig.insert("id, c", [(1, 0), (2, 0)])
    rig.weave(lite=lite.trigger(rig.table))
    for _ in range(3):
        rig.run("UPDATE t USING TTL 1 SET s = 1 WHERE id = 1")
        rig.run("UPDATE t USING TTL 1 SET v = 1 WHERE id = 2 AND c = 0")
        time.sleep(1 - time.time() % 1)  # Cells expire on the second, and the log tells a little later.
        assert verify(rig, "lite") == (0, [])


def test_sqlite_search_is_right_after_edits_that_fired_no_trigger(rig, tmp_path):
    """More words than the index has: taking them out of it would fail."""
    longer = f"UPDATE t SET v = '{'word ' * 100}' WHERE id = 7"
    edits = {
        "longer": longer,
        "overwritten": longer,
        "deleted": "DELETE FROM t WHERE rowid = 2",
        "stray": f"INSERT INTO t (rowid, id, v) VALUES (-1, -1, '{'word ' * 100}')",
    }
    mirrors = {name: SqliteMirror(tmp_path / f"{name}.db") for name in edits}
    rig.run(SIMPLE)
    fill(rig, 0, 10)
    triggers = {name: mirror.trigger(rig.table, search=["v"]) for name, mirror in mirrors.items()}
    rig.weave(options={"verify_every": 0}, **triggers)

    def edit(name):
        with contextlib.closing(mirrors[name].connect()) as connection:
            made = dict(connection.execute("SELECT name, sql FROM sqlite_schema WHERE type = 'trigger'"))
            steps = [*(f"DROP TRIGGER {each}" for each in made), edits[name], *made.values()]
            connection.executescript(f"BEGIN IMMEDIATE; {';'.join(steps)}; COMMIT")

    edit("overwritten")
    rig.run("UPDATE t SET v = 'row7' WHERE id = 7")
    wait_until_right(rig, "overwritten", mirrors.pop("overwritten"))
    rig.settle(*mirrors)
    for name in mirrors:
        edit(name)
    rig.weave(options={"verify_every": "100ms"}, **triggers)
    for name, mirror in mirrors.items():
        wait_until_right(rig, name, mirror)
        assert (rig.status(name).resyncs, rig.status(name).last_error) == (0, None)


def test_sqlite_search_is_right_after_a_replace_and_after_rows_are_numbered_afresh(rig, lite, tmp_path):
    renumbered = SqliteMirror(tmp_path / "renumbered.db")
    rig.run("CREATE TABLE t (id text PRIMARY KEY, v text)")
    rig.insert("id, v", [(word, word) for word in ("ant", "bee", "cat")])
    triggers = {"lite": lite.trigger(rig.table, search=["v"])}
    triggers["renumbered"] = renumbered.trigger(rig.table, search=["v"])
    rig.weave(**triggers)
    rig.run(f"DELETE FROM t WHERE id = '{renumbered.query('SELECT id FROM t WHERE rowid = 1')[0]['id']}'")
    rig.settle(*triggers)
    rig.host.stop()
    word = lite.rows()[0]["id"]
    lite.query("INSERT OR REPLACE INTO t VALUES (?, 'edited')", [word])
    renumbered.query("UPDATE t SET rowid = rowid - 1")  # As a dump and its restore do.
    rig.host.start()
    wait_until(lambda: lite.rows() == rig.source(), "the edit to be undone")
    rig.settle(*triggers)
    assert lite.search(word) == renumbered.search(word) == [word]


def test_a_verification_finds_a_row_that_has_left_the_sqlite_search_index(rig, lite):
    rig.run(SIMPLE)
    fill(rig, 0, 10)
    rig.weave(lite=lite.trigger(rig.table, search=["v"]))
    lite.query("DELETE FROM t_search WHERE rowid = 7")
    assert verify(rig, "lite") == (0, [])
    assert lite.search("row7") == [7]


@pytest.mark.parametrize("other", ["ADD v text", "RENAME u TO v; ALTER TABLE t RENAME former TO u"])
def test_search_and_the_guard_do_not_follow_a_column_that_is_renamed(rig, mirrors, lite, other):
    rig.run('CREATE TABLE t (id int PRIMARY KEY, u text, v text, "Odd""" int)')
    fill(rig, 0, 10)
    triggers = mirrors.triggers(search=["v", '"Odd"""'])
    rig.weave(options={"verify_every": "100ms"}, **triggers)
    for mirror in mirrors:
        with contextlib.closing(mirror.connect()) as connection:
            for each in f"BEGIN; ALTER TABLE t RENAME v TO former; ALTER TABLE t {other}; COMMIT".split(";"):
                connection.execute(each)
    rig.run("INSERT INTO t (id, v) VALUES (10, 'silk')")

    def finds(mirror):
        with contextlib.suppress(psycopg.Error, sqlite3.Error):
            return (mirror.search("silk"), mirror.search("row7")) == ([10], [7])

    wait_until(lambda: all(map(finds, mirrors)), "search to be of the new column")
    rig.weave(options={"verify_every": 0}, **triggers)
    lite.query("UPDATE t SET v = 'edited'")
    assert lite.query("SELECT count(*) AS n FROM weft_mirror_edits") == [{"n": 1}]


def test_an_older_sqlite_file_put_in_its_place_is_brought_up_to_date(rig, tmp_path):
    ways = {"moved": os.replace, "copied": shutil.copyfile, "vacuumed": os.replace, "crashed": os.replace}
    mirrors = {name: SqliteMirror(tmp_path / f"{name}.db") for name in ways}
    rig.run(SIMPLE)
    fill(rig, 0, 300)
    rig.weave(**{name: mirror.trigger(rig.table, search=["v"]) for name, mirror in mirrors.items()})
    for name, mirror in mirrors.items():
        with (
            contextlib.closing(mirror.connect()) as live,
            contextlib.closing(sqlite3.connect(tmp_path / name)) as older,
        ):
            live.backup(older)
            if name == "vacuumed":
                older.execute("VACUUM")
    fill(rig, 300, 900)
    rig.settle(*ways)
    for name in ways:
        wait_until(lambda n=name: (tmp_path / f"{n}.db-wal").stat().st_size == 0, "a checkpoint")
    fill(rig, 900, 906)  # These are in the WAL, with the latest position.
    rig.settle(*ways)

    for name in ("moved", "copied", "vacuumed"):
        ways[name](tmp_path / name, mirrors[name].path)
    for name in ("moved", "copied", "vacuumed"):
        wait_until_right(rig, name, mirrors[name])
    fill(rig, 906, 910)
    rig.settle(*ways)
    rig.host.kill()
    os.replace(tmp_path / "crashed", mirrors["crashed"].path)
    rig.host.start()
    for name, mirror in mirrors.items():
        wait_until_right(rig, name, mirror)
        assert mirror.query("PRAGMA integrity_check") == [{"integrity_check": "ok"}]


def test_a_copy_that_is_not_in_wal_mode_locks_nobody_out(rig, lite, tmp_path):
    def await_checkpoint():
        wait_until(lambda: (tmp_path / "mirror.db-wal").stat().st_size == 0, "a checkpoint")

    rig.run(SIMPLE)
    fill(rig, 0, 5)
    rig.weave(lite=lite.trigger(rig.table))
    lite.query("CREATE TABLE mine (x)")
    await_checkpoint()
    lite.query("VACUUM INTO ?", [str(tmp_path / "copy")])
    fill(rig, 5, 6)  # The WAL now has pages, but not the first, which says the mode.
    rig.settle("lite")
    shutil.copyfile(tmp_path / "copy", lite.path)
    rig.wait_for("lite", resyncs=1, state="following", pending=0)
    await_checkpoint()
    assert lite.query("PRAGMA journal_mode") == [{"journal_mode": "wal"}]
    lite.query("INSERT INTO mine VALUES (1)")
    assert lite.rows() == rig.source()


def test_a_copy_as_new_as_the_sqlite_file_is_noticed_and_a_checkpoint_by_others_is_not(rig, lite, tmp_path):
    """The copy has the same rows on other pages."""
    shared = SqliteMirror(tmp_path / "shared.db")
    rig.run(SIMPLE)
    fill(rig, 0, 300)
    rig.weave(lite=lite.trigger(rig.table, search=["v"]), shared=shared.trigger(rig.table, search=["v"]))
    rig.run(*(f"DELETE FROM t WHERE id = {key}" for key in range(8, 200)))
    rig.settle("lite")
    wait_until(lambda: (tmp_path / "mirror.db-wal").stat().st_size == 0, "a checkpoint")
    lite.query("VACUUM INTO ?", [str(tmp_path / "copy")])
    shutil.copyfile(tmp_path / "copy", lite.path)
    for i, mode in enumerate(["PASSIVE", "FULL", "RESTART", "TRUNCATE"] * 5):
        fill(rig, 300 + i, 301 + i)
        shared.query(f"CREATE TABLE mine{i} (x)")
        shared.query(f"PRAGMA wal_checkpoint({mode})")
    rig.wait_for("lite", resyncs=1)
    for name, mirror in (("lite", lite), ("shared", shared)):
        wait_until_right(rig, name, mirror)
        assert mirror.query("PRAGMA integrity_check") == [{"integrity_check": "ok"}]
    assert (rig.status("shared").resyncs, rig.status("shared").last_error) == (0, None)


def test_an_sqlite_file_that_loses_its_wal_is_mended_once_nobody_has_the_former_one(rig, tmp_path):
    lost = {"wal": ["wal"], "shm": ["shm"], "both": ["wal", "shm"], "held": ["wal", "shm"], "emptied": []}
    mirrors = {name: SqliteMirror(tmp_path / name) for name in lost}
    rig.run(SIMPLE)
    fill(rig, 0, 10)
    triggers = {name: mirror.trigger(rig.table, search=["v"]) for name, mirror in mirrors.items()}
    rig.weave(sharing=mirrors["both"].trigger(rig.table, table="u"), **triggers)
    with contextlib.closing(mirrors["held"].connect()) as reader:
        reader.execute("SELECT * FROM t").fetchall()
        for name, suffixes in lost.items():
            for suffix in suffixes:
                (tmp_path / f"{name}-{suffix}").unlink()
        with contextlib.closing(mirrors["emptied"].connect()) as snapshot:  # It holds off checkpoints.
            snapshot.executescript("BEGIN; SELECT * FROM t")
            rig.run("DELETE FROM t WHERE id = 1")
            rig.settle("emptied")
            os.truncate(tmp_path / "emptied-wal", 0)
        fill(rig, 10, 12)
        wait_until(
            lambda: "close it once" in (rig.status("held").last_error or ""), "the reader to be noticed"
        )
        assert rig.host.command("status").returncode == 1
    rig.settle("sharing", *mirrors)
    for name, mirror in mirrors.items():
        wait_until_right(rig, name, mirror)
        assert rig.status(name).resyncs >= 1
    assert mirrors["both"].rows("u") == rig.source()


def verify(rig, name, *options):
    done = rig.host.command("trigger", "verify", name, *options, "--json")
    assert done.stdout, done.stderr
    return done.returncode, sorted(
        (row["problem"], row["row"], row["repaired"]) for row in json.loads(done.stdout)
    )


@pytest.mark.parametrize("name", ["pg", "lite"])
def test_verify_finds_and_repairs_exactly_what_is_wrong_under_writes(rig, mirrors, name):
    mirror, stop = mirrors.by_name[name], threading.Event()
    rig.run(SIMPLE)
    fill(rig, 0, 2500)
    rig.weave(**{name: mirror.trigger(rig.table)})

    def write():
        for i in range(10**9):
            if stop.is_set():
                return
            rig.run(f"INSERT INTO t (id, v) VALUES ({100 + i % 300}, '{i}') USING TTL {i % 2}")
            rig.run(f"DELETE FROM t WHERE id = {100 + i * 7 % 300}")

    writer = threading.Thread(target=write)
    writer.start()
    try:
        for statement in (
            "DELETE FROM t WHERE id = 1",
            "UPDATE t SET v = NULL WHERE id = 2",
            "INSERT INTO t (id) VALUES (-3)",
        ):
            mirror.query(statement)
        wrong = [("different", '{"id":2}'), ("missing", '{"id":1}'), ("stray", '{"id":-3}')]
        assert verify(rig, name) == (1, [(*each, False) for each in wrong])
        assert rig.host.command("status").returncode == 1
        assert verify(rig, name, "--repair") == (0, [(*each, True) for each in wrong])
    finally:
        stop.set()
        writer.join()
    assert (rig.host.command("status").returncode, rig.status(name).resyncs) == (0, 0)
    wait_until(lambda: mirror.rows() == rig.source(), "the last rows to expire")
    rig.call("pause", name)
    assert "resume it first" in rig.host.command("trigger", "verify", name).stderr


def test_behind_pgbouncer_no_setting_is_inherited_or_left_behind(rig, pg, postgres, new_pooler):
    pooler, other = new_pooler(size=1), PostgresMirror(postgres)
    rig.run(SIMPLE)
    triggers = {"a": pg.trigger(rig.table, dsn=pooler.dsn), "b": other.trigger(rig.table, dsn=pooler.dsn)}
    triggers["plain"] = {
        "table": rig.table,
        "sink": "postgres",
        "with": {"dsn": pooler.dsn, "table": rig.keyspace},
    }
    with pooler.connect() as client:
        client.execute(f"SET search_path = {other.schema}; CREATE TEMPORARY TABLE t (mine int)")
        rig.weave(**triggers)
        fill(rig, 0, 5)
        rig.settle(*triggers)
        assert client.execute("SHOW search_path").fetchone() == (other.schema,)
        assert client.execute("SELECT * FROM t").fetchall() == []
    assert pg.rows() == other.rows() == rig.source()
    assert len(pg.query(f"SELECT * FROM public.{rig.keyspace}")) == 5
    assert [rig.status(name).last_error for name in triggers] == [None] * 3


def test_of_several_hosts_a_standby_and_a_silent_one_are_passed_over_and_a_failover_is_followed(rig):
    with contextlib.ExitStack() as stack:
        primary, standby = (stack.enter_context(contextlib.closing(Postgres("fsync=off"))) for _ in range(2))
        silent = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        mirror = PostgresMirror(primary.start())
        shutil.rmtree(standby.folder / "data")
        copy = [primary.bin / "pg_basebackup", "--no-sync", "-cfast", "-Ddata", "-d", primary.dsn()]
        subprocess.run(copy, check=True, **standby.as_user)
        (standby.folder / "data/standby.signal").touch()  # It follows nothing, so it will lack rows.
        standby.start()

        ports = f"{standby.port},{silent.getsockname()[1]},{primary.port}"
        dsn = f"{primary.dsn()} host=127.0.0.1,127.0.0.1,127.0.0.1 port={ports} connect_timeout=1"
        rig.run(SIMPLE)
        fill(rig, 0, 10)
        rig.weave(pg=mirror.trigger(rig.table, dsn=dsn, search=["v"]))
        assert mirror.rows() == rig.source()

        with standby.connect() as connection:
            connection.execute("SELECT pg_promote(wait => false)")
        sessions = mirror.query("SELECT pid FROM pg_stat_activity WHERE application_name = 'weft'")
        for pid in [primary.process.pid, *(row["pid"] for row in sessions)]:
            os.kill(pid, signal.SIGSTOP)
            stack.callback(os.kill, pid, signal.SIGCONT)
        mirror.server = standby
        fill(rig, 10, 12)
        wait_until_right(rig, "pg", mirror)
