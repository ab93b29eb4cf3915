"""A trigger destroys nothing that is somebody else's, and loses nothing by default."""

import shutil
import stat

import pytest
from cassandra import InvalidRequest
from harness import wait_until, weft
from sinks import Mirrors, Rig

pytest_plugins = ["sinks"]

SIMPLE = "CREATE TABLE t (id int PRIMARY KEY, v text)"


def refusal(rig, name):
    def refused():
        now = rig.status(name)
        return now.state == "retrying" and f"weft trigger claim {name}" in now.last_error and now.last_error

    return wait_until(refused, f"{name} to be refused")


def test_another_source_is_refused_until_it_claims_the_mirror(rig, mirrors, new_host):
    rig.run(SIMPLE)
    mirrors.weave()
    staging = Rig(new_host("staging").start())
    rivals = Mirrors(staging, **mirrors.by_name)
    staging.run(SIMPLE, "INSERT INTO t (id, v) VALUES (2, 'staging')")
    staging.weave(wait=False, **rivals.triggers())
    assert all("another source" in refusal(staging, name) for name in mirrors.by_name)
    assert staging.host.command("status").returncode == 1
    rig.run("INSERT INTO t (id, v) VALUES (1, 'production')")
    mirrors.check()

    rivals.call("claim")
    assert rivals.check() == [{"id": 2, "v": "staging"}]
    rig.run("INSERT INTO t (id, v) VALUES (3, 'refused in its turn')")
    for name in mirrors.by_name:
        refusal(rig, name)
    rivals.check()


def test_a_mirror_that_is_dropped_is_still_its_owners(rig, mirrors, new_host):
    rig.run(SIMPLE, "INSERT INTO t (id, v) VALUES (1, 'production')")
    mirrors.weave()
    rig.host.stop()
    for mirror in mirrors:
        mirror.query("DROP TABLE t")
    staging = Rig(new_host("staging").start())
    staging.run(SIMPLE)
    staging.weave(wait=False, **Mirrors(staging, **mirrors.by_name).triggers())
    assert all("another source" in refusal(staging, name) for name in mirrors.by_name)
    rig.host.start()
    mirrors.check()


@pytest.mark.embedded
def test_a_backup_older_than_the_trigger_is_the_same_source_and_two_of_it_do_not_fight(rig, lite, new_host):
    rig.run(SIMPLE, "INSERT INTO t (id) VALUES (1)")
    restored = new_host("restored")
    rig.host.command("backup", restored.folder / "data", check=True)
    rig.weave(lite=lite.trigger(rig.table))
    rig.run("INSERT INTO t (id) VALUES (2)")
    rig.settle("lite")

    Rig(restored.start()).weave(lite=lite.trigger(rig.table))
    rig.run("INSERT INTO t (id) VALUES (3)")
    assert "a copy of this data" in refusal(rig, "lite")
    assert lite.rows() == [{"id": 1, "v": None}]


def test_a_throwaway_host_reaches_a_sink_only_when_asked(new_host, lite, receiver):
    triggers = {"lite": lite.trigger("k.t"), "hook": receiver.trigger("k.t")}
    config = new_host(plugins=[{"name": "trigger", "triggers": triggers}]).config
    script = """CREATE KEYSPACE k WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};
        CREATE TABLE k.t (id int PRIMARY KEY); INSERT INTO k.t (id) VALUES (1);"""
    done = weft(
        "cql",
        "-c",
        config,
        "-e",
        script + "CALL trigger.tail('lite', '--count', '1'); SELECT state FROM weft.triggers",
    )
    assert (done.stdout.count("isolated"), "--real-sinks" in done.stderr) == (2, True), done.stderr
    assert not lite.path.exists() and not receiver.requests
    weft("cql", "-c", config, "--real-sinks", "-e", script + "CALL trigger.verify('lite')", check=True)
    assert lite.rows() == [{"id": 1}]
    assert stat.S_IMODE(lite.path.stat().st_mode) == 0o600


def test_check_finds_two_triggers_with_one_target(new_host):
    def to(source, sink, **settings):
        return {"table": source, "sink": sink, "with": settings}

    triggers = {
        "a": to("sea.t", "sqlite", path="m.db"),
        "b": to("lake.u", "sqlite", path="plugins/../m.db", table="T"),
        "c": to("lake.t", "sqlite", path="other.db"),
        "d": to("sea.t", "postgres", dsn="host=127.0.0.1 dbname=x"),
        "e": to("lake.t", "postgres", dsn="postgresql://127.0.0.1:5432/x"),
        "f": to("lake.t", "postgres", dsn="host=127.0.0.1 dbname=x", schema="lake"),
    }
    done = weft("check", "-c", new_host(plugins=[{"name": "trigger", "triggers": triggers}]).config)
    said = done.stdout + done.stderr
    assert (done.returncode, said.count("the same target")) == (1, 2)
    assert "triggers a and b" in said and "triggers d and e" in said


def test_names_are_read_as_cql_reads_them_and_a_wrong_one_costs_no_column(rig, lite):
    rig.run('CREATE TABLE "order" (id int PRIMARY KEY, userId text, "Note" text, "from" text, secret text)')
    rig.run("""INSERT INTO "order" (id, userid, "Note", "from", secret) VALUES (1, 'u', 'n', 'f', 's')""")
    table = f"{rig.keyspace}.Order"

    def weave(*columns):
        trigger = {**lite.trigger(table, search=["userId"]), "columns": list(columns)}
        index = {"name": "index", "indexes": {"by_from": {"table": table, "columns": ["from"]}}}
        example = {
            "name": "example",
            "column": "Secret",
            "pointcut": {"tables": [table], "columns": ["SECRET"]},
        }
        rig.host.reload(plugins=[{"name": "trigger", "triggers": {"x": trigger}}, index, example])
        rig.settle("x")
        assert lite.rows("order") == [{"id": 1, "userid": "u", "Note": "n", "from": "f"}]
        return rig.host.command("check", "-c", rig.host.config).returncode

    assert weave("userId", "Note", "from") == weave("userid", '"Note"', '"from"') == 0
    assert lite.query("SELECT userid FROM order_search('u')") == [{"userid": "u"}]
    with pytest.raises(InvalidRequest):
        rig.run("""UPDATE "order" SET secret = 'no address' WHERE id = 1""")
    assert weave("usrid", "Note", "from") == 1
    assert 'no column "usrid"' in rig.status("x").detail
    assert rig.host.command("status").returncode == 1


def test_rows_that_leave_with_a_dropped_column_leave_every_sink(rig, mirrors, receiver):
    rig.run("CREATE TABLE t (p int, c int, s int STATIC, flag int, v int, PRIMARY KEY (p, c))")
    rig.weave(hook=receiver.trigger(rig.table), **mirrors.triggers(columns=["v"]))
    rig.run(
        "INSERT INTO t (p, c, flag) VALUES (1, 1, 1)", "UPDATE t SET flag = 1, v = 1 WHERE p = 1 AND c = 2"
    )
    rig.run(
        "UPDATE t SET flag = 1, s = 1 WHERE p = 2 AND c = 1",
        "ALTER TABLE t DROP flag",
        "ALTER TABLE t DROP s",
    )
    assert len(mirrors.check()) == 2
    rig.wait_for("hook", pending=0, resyncs=0)
    assert [c["key"] for c in receiver.changes() if c["kind"] == "delete"] == [
        {"p": 2, "c": 1},
        {"p": 2, "c": None},
    ]


def test_a_large_table_is_copied_after_a_column_is_dropped(rig, lite):
    rig.run("CREATE TABLE t (p int, c int, flag int, PRIMARY KEY (p, c))")
    rig.insert("p, c", [(0, c) for c in range(20_000)])
    rig.run("UPDATE t SET flag = 1 WHERE p = 0 AND c = 20000")
    rig.weave(lite=lite.trigger(rig.table))
    rig.run("ALTER TABLE t DROP flag")
    rig.wait_for("lite", state="following", pending=0, resyncs=1)
    assert lite.query("SELECT count(*) AS n FROM t") == [{"n": 20_000}]


@pytest.mark.embedded
def test_no_id_is_used_twice_after_a_copied_data_directory_is_put_back(rig, receiver, tmp_path):
    data = rig.host.folder / "data"
    rig.run(SIMPLE)
    rig.weave(hook=receiver.trigger(rig.table))
    receiver.answer = lambda request: (503, "", {})
    rig.run("INSERT INTO t (id) VALUES (0)")
    rig.host.stop()
    receiver.answer = lambda request: (200, "", {})
    shutil.copytree(data, tmp_path / "saved")
    for key in (1, 2):
        shutil.rmtree(data)
        shutil.copytree(tmp_path / "saved", data)
        rig.host.start()
        rig.run(f"INSERT INTO t (id) VALUES ({key})")
        rig.settle("hook")
        rig.host.stop()
    assert [c["key"]["id"] for c in receiver.changes() if c["key"] and not c.get("copied")] == [0, 1, 2]


@pytest.mark.embedded
@pytest.mark.parametrize("how", ["in its place", "over it"])
def test_a_web_service_gets_a_resync_when_a_copied_data_directory_is_put_back(rig, receiver, tmp_path, how):
    data = rig.host.folder / "data"
    rig.run(SIMPLE, "INSERT INTO t (id) VALUES (1)")
    rig.weave(hook=receiver.trigger(rig.table))
    rig.host.stop()
    shutil.copytree(data, tmp_path / "saved")
    for path in data.iterdir():  # Which makes it no copy.
        path.chmod(0o700)
    rig.host.start()
    rig.run("DELETE FROM t WHERE id = 1")
    rig.wait_for("hook", state="following", pending=0, resyncs=0)
    rig.host.stop()

    shutil.rmtree(data if how == "in its place" else data / "db")
    shutil.copytree(tmp_path / "saved", data, dirs_exist_ok=True)
    rig.host.start()
    rig.settle("hook")
    assert [c["kind"] for c in receiver.changes()[-4:]] == ["delete", "copy_begin", "insert", "copy_end"]
    rig.host.restart()
    rig.wait_for("hook", state="following", pending=0, resyncs=1)


def test_a_web_service_keeps_its_history_by_default_and_status_warns_first(rig, receiver):
    rig.run(SIMPLE)
    rig.weave(options={"log_limit": "8KB"}, hook=receiver.trigger(rig.table))
    rig.call("pause", "hook")
    inserts = (f"INSERT INTO t (id, v) VALUES ({i}, '{'x' * 1000}')" for i in range(20))
    rig.run(*(next(inserts) for _ in range(5)))
    done = rig.host.command("status")
    assert (done.returncode, "writes will be refused" in done.stdout + done.stderr) == (1, True)
    with pytest.raises(InvalidRequest, match="backlog of trigger hook"):
        rig.run(*inserts)
    rig.call("resume", "hook")
    rig.wait_for("hook", pending=0, resyncs=0)
    assert len(receiver.changes()) == len(rig.source())
