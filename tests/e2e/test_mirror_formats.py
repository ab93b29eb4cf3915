"""What a release left goes on working: its mirrors, its triggers' state, and sinks built against it."""

import json
import tarfile

import pytest
from harness import ROOT, build_plugin, wait_until
from sinks import Mirrors, Rig, SqliteMirror

pytest_plugins = ["sinks"]


@pytest.mark.embedded
@pytest.mark.parametrize("released", [1, 2])
def test_mirrors_are_put_right_and_only_by_their_own_source(new_host, rig, pg, released):
    host = new_host("old")
    with tarfile.open(ROOT / f"tests/formats/{released}/mirrors.tar.gz") as archive:
        archive.extractall(host.folder)
    pg.query(f"DROP SCHEMA {pg.schema}")
    pg.query((host.folder / "postgres.sql").read_text().replace("released", pg.schema))
    lite = SqliteMirror(host.folder / "mirror.db")
    strangers = Mirrors(rig, pg=pg, lite=lite)
    before = [mirror.rows() for mirror in strangers]
    if released == 1:
        pg.query("ALTER TABLE t ALTER id TYPE smallint")  # That release took over a table with such a type.
        assert all({"id": 2, "v": None, "m": None} in rows for rows in before), "a row left with its column"

    rig.run("CREATE TABLE t (id int PRIMARY KEY)")
    rig.weave(wait=False, **strangers.triggers())
    for name in strangers.by_name:
        assert f"trigger claim {name}" in rig.wait_for(name, state="retrying").last_error
    rig.unweave()
    assert [mirror.rows() for mirror in strangers] == before

    triggers = {name: mirror.trigger("old.t", search=["v"]) for name, mirror in strangers.by_name.items()}
    old = Rig(host.configure(plugins=[{"name": "trigger", "triggers": triggers}]).start())
    assert [(row.state, row.pending) for row in map(old.status, triggers)] == [("paused", 1)] * 2
    assert [row.key for row in old.call("errors", "pg")] == ['{"id":3}']
    mirrors = Mirrors(old, pg=pg, lite=lite)
    mirrors.call("resume")
    host.execute("INSERT INTO old.t (id) VALUES (100000)")
    mirrors.settle()
    for mirror, third in ((pg, "last good"), (lite, "a\0b")):
        assert {row["id"]: (row["v"], row["m"]) for row in mirror.rows()} == {
            1: ("loom", {"a": "NaN"}),
            3: (third, None),
            4: ("loom in the backlog", None),
            100000: (None, None),
        }
        assert sorted(mirror.search("loom")) == [1, 4]
        assert mirror.query("SELECT format FROM weft_mirrors") == [{"format": 2}]
        mirror.query("DELETE FROM t")
    wait_until(lambda: [mirror.search("backlog") for mirror in mirrors] == [[4]] * 2, "the guards to work")


def test_a_sink_and_a_dialect_built_for_abi_1_0_work(rig, lite):
    released, journal = ROOT / "tests/abi", rig.host.folder / "journal"
    for name, flags in (("dialect", ["-Wl,--no-as-needed", "-lsqlite3"]), ("journal", [])):
        build_plugin(
            released / f"{name}.c", rig.host.plugin_dir / f"{name}.so", "-I", released / "1.0", *flags
        )
    rig.run("CREATE TABLE t (id text PRIMARY KEY, v text)", "INSERT INTO t (id, v) VALUES ('a', 'copied')")
    rig.weave(
        sql={**lite.trigger(rig.table), "sink": "dialect", "verify_every": "100ms"},
        lines={"table": rig.table, "sink": "journal", "with": {"path": str(journal)}},
    )
    assert [json.loads(line)["kind"] for line in journal.read_text().splitlines()] == [
        "copy_begin",
        "insert",
        "copy_end",
    ]
    assert "cannot read back" in rig.host.command("trigger", "verify", "lines").stderr
    lite.query("DELETE FROM t")
    rig.run("INSERT INTO t (id, v) VALUES ('b', 'changed')")
    wait_until(lambda: lite.rows() == rig.source(), "the emptied mirror to be filled")
    lite.query("UPDATE t SET id = 'stray' WHERE id = 'a'")
    wait_until(lambda: lite.rows() == rig.source(), "an edit to be undone, although there is no guard")
