"""A plugin that crashes again on the same work is quarantined, and one that hangs holds up only its own."""

import contextlib
import re
import signal
import uuid

import pytest
from conftest import make_host
from faulty_plugins import (
    BRIEF,
    arm,
    asked,
    assert_guarded,
    assert_refused,
    assert_serves_other,
    assert_status_says,
    await_death,
    await_state,
    comes_up,
    disarm,
    faulty,
    guard,
    insert,
    set_scene,
)
from harness import DEADLINE, wait_until
from weaving import await_event, events, install, plugin_row

embedded = pytest.mark.embedded


@pytest.fixture(scope="module")
def shared_scene(tmp_path_factory, cassandra):
    with contextlib.ExitStack() as stack:
        yield set_scene(make_host(stack, cassandra, tmp_path_factory.mktemp("host")))


@pytest.fixture
def scene(shared_scene):
    """Each test leaves it running, with no plugin woven, and none with crashes that count."""
    yield shared_scene
    disarm(shared_scene)
    if not shared_scene.process:
        shared_scene.configure(plugins=[]).start()
    install(shared_scene, faulty(), "faulty")
    shared_scene.reload(plugins=[], plugin_timeout=BRIEF)


@pytest.fixture
def name(request):
    return "g_" + re.sub(r"\W", "_", request.node.name)[-40:]


def fill_wide_partition(host):
    for first in range(0, 2500, 250):
        rows = (f"INSERT INTO ks.guarded (k, c) VALUES (-1, {c});" for c in range(first, first + 250))
        host.execute(f"BEGIN UNLOGGED BATCH {' '.join(rows)} APPLY BATCH")


WORK = {
    "mutation.pre": insert("guarded"),
    "row.pre": insert("guarded", "{unique}"),
    "row.claim": insert("guarded", "{unique}"),
    "batch.judge": insert("guarded", "{unique}"),
    "row.change": insert("guarded", "{unique}"),
    "mutation.post": "UPDATE ks.guarded SET v = '{unique}' WHERE k = 0 AND c = 0",
    "request.end": insert("guarded"),
    "expiry": insert("guarded", suffix="USING TTL 2"),
    "wide delete": "DELETE FROM ks.guarded WHERE k = -1",
    "query.plan": "SELECT k FROM ks.guarded WHERE v = 'plain' ALLOW FILTERING",
    "read.pre": "SELECT v FROM ks.guarded WHERE k = 0",
    "read.row": "SELECT v FROM ks.guarded WHERE k = 0",
    "schema.pre": "ALTER TABLE ks.guarded WITH comment = '{unique}'",
    "schema.post": "ALTER TABLE ks.guarded WITH comment = '{unique}'",
    "engine.read": "SELECT v FROM ks.guarded WHERE k = 0",
    "engine.write": insert("guarded"),
    "engine.flush": insert("guarded"),
    "engine.schema": "ALTER TABLE ks.guarded WITH comment = '{unique}'",
    "function": "SELECT fragile(v) FROM ks.other",
}


def work(at):
    return WORK[at].format(unique=uuid.uuid4())


def crash_twice(host, at):
    """The second crash is at the host's own work, or else at the client's second try."""
    arm(host)
    if at in ("configure", "check", "start"):
        host.stop()
    for attempt in range(2):
        if not host.process and not comes_up(host):
            continue
        if at == "engine.read":
            host.execute(insert("other"))  # Unlike a read, this waits until the host leads.
        if at in WORK and not (attempt and at == "expiry"):
            with asked(host, work(at)):
                await_death(host)
        else:
            await_death(host)
    host.start()


@pytest.mark.parametrize(
    "at, does",
    [
        ("mutation.pre", "segv"),
        ("row.pre", "abort"),
        ("row.claim", "segv"),
        ("batch.judge", "abort"),
        ("row.change", "abort"),
        ("mutation.post", "overflow"),
        ("request.end", "segv"),
        ("expiry", "overflow"),
        ("wide delete", "segv"),
        ("query.plan", "abort"),
        ("read.pre", "abort"),
        ("read.row", "segv"),
        ("schema.pre", "segv"),
        ("schema.post", "abort"),
        ("task", "overflow"),
        ("start", "abort"),
        ("configure", "segv"),
        pytest.param("check", "segv", marks=embedded),
        pytest.param("function", "exit", marks=embedded),
        ("engine.read", "segv"),
        ("engine.write", "abort"),
        ("engine.schema", "segv"),
        ("engine.flush", "abort"),
        ("engine.state", "segv"),
        ("engine.log_read", "abort"),
        ("engine.log_trim", "segv"),
        pytest.param("thread", "segv", marks=embedded),
    ],
)
def test_a_second_crash_quarantines_a_guard_until_it_is_readmitted(scene, name, at, does):
    assert_serves_other(scene)
    scene.execute(work("mutation.post"))  # The row that the reads find.
    if at == "wide delete":
        fill_wide_partition(scene)
    # A sanitizer is so slow to report a crash that the host would go on as after a hang.
    scene.reload(plugins=[guard(name, at=at, does=does)], plugin_timeout="30s")
    seen = len(scene.log())
    crash_twice(scene, at)

    log = scene.log()[seen:]
    assert len(re.findall(r"crash: (SIG|exit)", log)) == 2
    assert re.search(r"crash:   from faulty\.so\+0x[0-9a-f]+\n", log)
    if at in WORK and at != "engine.flush":
        assert f"in plugin {name}, at " in log
        assert f", on table ks.{'other' if at == 'function' else 'guarded'}\n" in log
    await_state(scene, name, "quarantined")
    assert_status_says(scene, "it crashed twice", f"weft readmit {name}")
    assert_serves_other(scene)
    assert_refused(scene, insert("guarded", "forbidden"), "quarantined")
    if at == "wide delete":
        assert not scene.rows("SELECT c FROM ks.guarded WHERE k = -1")

    disarm(scene)
    scene.reload()
    assert plugin_row(scene, name).state == "quarantined"
    assert scene.command("readmit", name).returncode == 0
    assert_guarded(scene)
    assert ("forbidden",) not in scene.rows("SELECT v FROM ks.guarded")
    assert scene.command("status").returncode == 0


def test_a_new_file_ends_the_quarantine_and_finds_the_gap(scene, name):
    optional = "-DFLAGS=WEFT_PLUGIN_OPTIONAL"
    install(scene, faulty("a", optional), "faulty")
    scene.reload(plugins=[guard(name, at="mutation.pre", watches="ks.guarded")])
    await_event(scene, f"{name} task begins")
    crash_twice(scene, "mutation.pre")
    scene.execute(insert("guarded"))
    disarm(scene)
    install(scene, faulty("b", optional), "faulty")
    seen = len(scene.log())
    scene.reload()
    wait_until(lambda: f"{name} has a gap" in events(scene, seen), "the gap")
    assert_guarded(scene, "b")


@embedded
def test_what_is_no_second_crash_quarantines_nothing(scene, name):
    scene.reload(plugins=[guard(name, at="mutation.pre", task=True)])
    for _ in range(2):
        scene.process.send_signal(signal.SIGABRT)
        await_death(scene)
        scene.start()
    arm(scene)
    with asked(scene, insert("guarded")):
        await_death(scene)
    disarm(scene)
    with (scene.folder / "data/CRASHES").open("ab") as record:
        record.write(b"crash\t00ff\x00\xff")
    assert_guarded(scene.start())
    assert "CRASHES is damaged" in scene.log()
    done = scene.command("readmit", name)
    assert done.returncode == 1 and "is quarantined" in done.stderr


@embedded
def test_a_crash_in_the_very_first_configure_is_remembered(new_host):
    host = new_host(plugins=[guard(at="configure")])
    install(host, faulty(), "faulty")
    arm(host)
    assert not comes_up(host) and not comes_up(host)
    assert plugin_row(host.start(), "guard").state == "quarantined"
    disarm(host)
    assert host.command("readmit", "guard").returncode == 0
    assert plugin_row(host.restart(), "guard").state == "running"


@pytest.mark.parametrize(
    "at",
    [
        *["mutation.pre", "row.pre", "row.claim", "batch.judge", "row.change", "mutation.post"],
        *["query.plan", "read.pre", "read.row", "request.end", "schema.pre", "schema.post"],
    ],
)
def test_advice_that_hangs_is_named_and_the_other_tables_are_served(scene, name, at):
    scene.execute(work("mutation.post"))  # The row that the reads find.
    scene.reload(plugins=[guard(name, at=at, does="hang")])
    arm(scene)
    with asked(scene, work(at)) as client:
        wait_until(lambda: f"{name} has been in {at}" in scene.log(), "the hang's name")
        assert_serves_other(scene)
        assert_status_says(scene, f"{name} has been in {at}")
        disarm(scene)
        assert client.wait(DEADLINE) == 0
    assert_guarded(scene)


@pytest.mark.parametrize(
    "calls",
    [["write", "read", "state", "log_read", "log_trim"], ["flush", "schema"]],
    ids=["rows and logs", "disk and schema"],
)
def test_around_advice_that_hangs_on_every_call_is_left_out_until_it_returns(scene, name, calls):
    """The instances hang side by side, so that the host's patience is waited out once."""
    places = {f"{name[-30:]}_{call}": f"engine.{call}" for call in calls}
    scene.reload(plugins=[guard(each, at=at, does="hang", armed=each) for each, at in places.items()])
    with contextlib.ExitStack() as stack:
        clients = []
        for each, at in reversed(places.items()):
            (scene.folder / each).touch()
            stack.callback((scene.folder / each).unlink, missing_ok=True)
            if at in WORK:
                statement = insert("other") if at == "engine.flush" else work(at)
                clients.append(stack.enter_context(asked(scene, statement)))
            await_event(scene, f"{each} hangs")
        for each, at in places.items():
            await_state(scene, each, "quarantined")
            assert_status_says(scene, f"it hangs at {at}")
        assert_serves_other(scene)
        if "schema" not in calls:  # That keeps the table locked.
            assert_refused(scene, insert("guarded", "forbidden"), "it hangs at")
        for each in places:
            (scene.folder / each).unlink()
        assert {client.wait(DEADLINE) for client in clients} == {0}
    for each in places:
        await_state(scene, each, "running")
    assert_guarded(scene)


def test_a_task_that_hangs_holds_up_no_other_plugins_tasks(scene, name):
    scene.reload(plugins=[guard(name, at="task", does="hang")])
    arm(scene)
    await_event(scene, f"{name} hangs")
    seen = len(scene.log())
    scene.reload(plugins=[guard(name, task=True), guard("bystander", task=True)])
    wait_until(lambda: "bystander task begins" in events(scene, seen), "the other task")
    assert_status_says(scene, f"{name} has not ended its task work")
    assert_guarded(scene)
    assert f"{name} task begins" not in events(scene, seen)
    disarm(scene)
    wait_until(lambda: f"{name} task begins" in events(scene, seen), "the successor's task")


def test_a_start_that_hangs_is_one_that_fails(scene, name):
    scene.reload(plugins=[guard(name)])
    arm(scene)
    done = scene.configure(plugins=[guard(name, at="start", does="hang")]).command("reload")
    assert done.returncode == 1 and "it did not start within" in done.stderr
    assert_guarded(scene)
    scene.kill()
    assert_serves_other(scene.start())
    assert_refused(scene, insert("guarded"), "it did not start within")
    disarm(scene)
    scene.reload()
    assert_guarded(scene)


def test_advice_that_hangs_on_expiry_is_left_out_until_it_returns(scene, name):
    bystander = {"name": "faulty", "as": "bystander", "pointcut": {"tables": ["ks.other"]}}
    scene.reload(plugins=[guard(name, at="expiry", does="hang", watches="ks.guarded"), bystander])
    await_event(scene, f"{name} task begins")
    scene.execute(insert("guarded", suffix="USING TTL 2"))
    arm(scene)
    await_event(scene, f"{name} hangs")
    seen = len(scene.log())
    scene.execute(insert("other", suffix="USING TTL 2"))
    wait_until(lambda: "bystander expiry" in events(scene, seen), "the other table's expiry")
    await_state(scene, name, "quarantined")
    assert_refused(scene, insert("guarded"), "it hangs at row.change, on table ks.guarded")
    disarm(scene)
    wait_until(lambda: f"{name} has a gap" in events(scene, seen), "the plugin to return")
    assert_guarded(scene)


@pytest.mark.parametrize(
    "at, statement",
    [("mutation.pre", "DELETE FROM ks.guarded WHERE k = -2 AND c = 1"), ("schema.pre", work("schema.pre"))],
    ids=["partition", "table"],
)
def test_a_row_that_stays_locked_holds_up_no_other_expiry_and_is_reported_later(scene, name, at, statement):
    bystander = {"name": "faulty", "as": "bystander", "pointcut": {"tables": ["ks.other"]}}
    scene.reload(plugins=[guard(name, at=at, does="hang"), bystander])
    seen = len(scene.log())
    scene.execute("INSERT INTO ks.guarded (k, c, v) VALUES (-2, 0, 'brief') USING TTL 2")
    arm(scene)
    with asked(scene, statement) as client:
        await_event(scene, f"{name} hangs")
        scene.execute(insert("other", suffix="USING TTL 3"))
        wait_until(lambda: "bystander expiry" in events(scene, seen), "the other table's expiry")
        disarm(scene)
        assert client.wait(DEADLINE) == 0
    wait_until(lambda: f"{name} expiry" in events(scene, seen), "the row's own expiry")


def test_advice_that_hangs_on_an_unfinished_delete_does_not_keep_the_host_from_serving(scene, name):
    fill_wide_partition(scene)
    scene.reload(plugins=[guard(name, at="wide delete", does="hang")])
    arm(scene)
    with asked(scene, WORK["wide delete"]):
        await_event(scene, f"{name} hangs")
        scene.kill()
    assert_serves_other(scene.start())
    await_state(scene, name, "quarantined")
    assert not scene.rows("SELECT c FROM ks.guarded WHERE k = -1")
    disarm(scene)
    await_state(scene, name, "running")
