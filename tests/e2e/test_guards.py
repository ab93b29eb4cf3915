"""Guards fail closed: a plugin that does not start never lets through what it would have refused."""

import pytest
from faulty_plugins import (
    assert_guarded,
    assert_refused,
    assert_serves_other,
    assert_status_says,
    faulty,
    guard,
    insert,
    set_scene,
)
from harness import wait_until
from indexing import on, plugins, wait_for
from weaving import await_event, events, install, plugin_row


@pytest.fixture
def scene(new_host):
    host = set_scene(new_host())
    (host.folder / "key").touch()
    return host


def refused_reload(host, *entries):
    done = host.configure(plugins=list(entries)).command("reload")
    assert done.returncode == 1 and "reload refused: " in done.stderr, done.stdout + done.stderr
    return done.stderr


def test_a_reload_whose_start_fails_leaves_the_working_instance_and_runs_its_task_again(scene):
    scene.reload(plugins=[guard(key="key", task=True)])
    await_event(scene, "guard task begins")
    before = plugin_row(scene, "guard")
    (scene.folder / "key").unlink()
    install(scene, faulty("b"), "faulty")
    for entry in guard(key="kye", task=True), guard("renamed", key="kye"), guard(key="key", task=True):
        seen = len(scene.log())
        assert "it did not start: cannot read its key" in refused_reload(scene, entry)
        wait_until(lambda seen=seen: events(scene, seen) == ["guard task ends", "guard task begins"])
        assert plugin_row(scene, "guard") == before
        assert_guarded(scene, "a")
    assert_status_says(scene, "the last reload was refused")
    (scene.folder / "key").touch()
    scene.reload()
    assert_guarded(scene, "b")
    assert scene.command("status").returncode == 0


def test_a_refused_reload_goes_back_on_what_had_started_and_runs_no_task_of_abi_1_0_twice(scene):
    install(scene, faulty("old", "-DCLAIMS_MINOR=0"), "faulty")
    install(scene, faulty("late", "-DFLAGS=WEFT_PLUGIN_OPTIONAL"), "late")
    scene.reload(plugins=[*plugins({"by_v": on("ks.guarded", "v")}), guard(task=True)])
    wait_for(scene, "by_v")
    born = plugin_row(scene, "guard").since_generation
    changed = plugins({"by_v": on("ks.guarded", "c", "v")})
    refused_reload(scene, *changed, {"name": "late", "key": "kye"})
    wait_until(lambda: events(scene).count("guard task begins") == 2, "the task")
    assert plugin_row(scene, "guard").since_generation > born
    assert_guarded(scene, "old")
    wait_for(scene, "by_v")
    assert scene.rows("SELECT c FROM ks.guarded WHERE v = 'plain'") == [(0,)]
    assert scene.command("index", "verify", "by_v").returncode == 0


WRITES = [
    insert("guarded"),
    insert("guarded", suffix="IF NOT EXISTS"),
    "DELETE FROM ks.guarded WHERE k = 1",
    f"BEGIN BATCH {insert('other', 'batched')}; {insert('guarded')}; APPLY BATCH",
]
SCHEMA_CHANGES = ["ALTER TABLE ks.guarded ADD w int", "TRUNCATE ks.guarded", "DROP TABLE ks.guarded"]
SEARCH = "SELECT k FROM ks.guarded WHERE v = 'plain' ALLOW FILTERING"
READ = "SELECT v FROM ks.guarded WHERE k = 1"


def test_what_a_guard_decides_is_refused_while_it_is_not_running_and_nothing_else(scene):
    for settings, refused, served in [
        ({}, WRITES, [READ, SEARCH]),
        ({"at": "engine.write", "guards": False}, WRITES, [READ]),
        ({"at": "schema.pre", "guards": False}, SCHEMA_CHANGES, [READ, WRITES[2]]),
        ({"at": "engine.schema", "guards": False}, SCHEMA_CHANGES, [READ]),
        ({"at": "query.plan", "guards": False}, [SEARCH], [READ, WRITES[2]]),
        ({"at": "engine.read", "guards": False}, [READ, SEARCH, WRITES[1]], [WRITES[2]]),
        ({"guards": False}, [], [READ, SEARCH, WRITES[2]]),
        *(
            ({"at": f"engine.{call}", "guards": False}, [], [READ, WRITES[2]])
            for call in ("flush", "state", "log_read", "log_trim")
        ),
    ]:
        scene.configure(plugins=[guard(key="kye", **settings)])
        if not settings:
            scene.restart()
        done = scene.command("reload")
        assert done.returncode == 1 and "guard is not running: it did not start" in done.stderr
        for statement in refused:
            assert_refused(scene, statement, "cannot read its key")
        for statement in served:
            scene.execute(statement)
        assert_serves_other(scene)
        assert_status_says(scene, "it did not start: cannot read its key")
    assert not scene.rows("SELECT * FROM ks.guarded")
    assert ("batched",) not in scene.rows("SELECT v FROM ks.other")
    scene.reload(plugins=[guard(key="key")])
    assert_guarded(scene)


def test_an_optional_plugin_is_done_without_and_finds_a_gap(scene):
    install(scene, faulty("a", "-DFLAGS=WEFT_PLUGIN_OPTIONAL"), "faulty")
    scene.reload(plugins=[guard(key="key", watches="ks.guarded")])
    await_event(scene, "guard task begins")
    (scene.folder / "key").unlink()
    scene.restart().execute(insert("guarded"))
    assert_status_says(scene, "cannot read its key")
    (scene.folder / "key").touch()
    seen = len(scene.log())
    scene.reload()
    wait_until(lambda: "guard has a gap" in events(scene, seen), "the gap")
