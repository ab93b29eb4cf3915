"""An instance's life: its order in a reload, what is kept, services, tasks, and failing to start."""

import json
import socket

from harness import weft
from weaving import await_event, events, install, plugin_row, probe, probed, stamp, start_with_table


def reload_events(host, *entries):
    seen = len(host.log())
    host.reload(plugins=[{"name": "probe", **entry} for entry in entries])
    return [event.removesuffix(" a") for event in events(host, seen)]


def test_a_reload_takes_its_steps_in_the_promised_order(new_host):
    host = probed(new_host, {"task": "obedient"})
    await_event(host, "probe task begins a")
    seen = len(host.log())
    install(host, probe("b"))
    host.reload()
    await_event(host, "probe task begins b")
    host.stop()
    assert [event.removeprefix("probe ") for event in events(host, seen)] == [
        *("configure b", "check b", "task ends a", "start b", "stop a", "destroy a", "task begins b"),
        *("task ends b", "stop b", "destroy b"),
    ]


def test_only_what_changed_is_restarted(new_host):
    one, two = {"as": "one", "label": "1"}, {"as": "two", "label": "2"}
    host = probed(new_host, one, two)
    assert stamp(host) == "1a2a"
    install(host, probe())
    assert reload_events(host, two, one) == []
    assert stamp(host) == "2a1a"
    assert reload_events(host, one, two) == []
    changed = reload_events(host, {**two, "pointcut": {"tables": "other.*"}})
    assert changed == [
        "two configure",
        "two check",
        "two start",
        "two stop",
        "one stop",
        "two destroy",
        "one destroy",
    ]
    assert "reloaded: restarted two (new settings), removed one (generation 4)" in host.log()
    assert stamp(host) == ""
    row = plugin_row(host, "two")
    assert (row.version, row.since_generation, row.pointcut) == ("a", 4, "tables other.*")


def test_a_secret_file_is_read_again_at_each_reload(new_host):
    host = probed(new_host)
    for secret in ("first", "second"):
        (host.folder / "label").write_text(secret + "\n")
        host.reload(plugins=[{"name": "probe", "label": "${file:label}"}])
        assert stamp(host) == secret + "a"


def test_a_refused_reload_destroys_what_it_configured_and_starts_nothing(new_host):
    host = probed(new_host)
    seen = len(host.log())
    host.configure(plugins=[{"name": "probe", "label": "x"}, {"name": "absent"}])
    assert "reload refused" in host.sighup()
    assert events(host, seen) == ["probe configure a", "probe check a", "probe destroy a"]
    assert stamp(host) == "a"


def test_a_provider_starts_first_stops_last_and_restarts_its_users(new_host):
    user, provider = {"as": "user", "needs": "giver"}, {"as": "giver", "label": "1"}
    host = probed(new_host, user, provider)
    assert stamp(host) == "a11a"
    assert reload_events(host, user, {**provider, "label": "2"}) == [
        *("giver configure", "user configure", "giver check", "user check", "giver start", "user start"),
        *("user stop", "giver stop", "user destroy", "giver destroy"),
    ]
    assert stamp(host) == "a22a"


def test_a_provider_that_no_entry_names_is_loaded_and_unloaded(new_host):
    host = probed(new_host)
    install(host, probe("b"), "giver")
    host.reload(plugins=[{"name": "probe", "needs": "giver"}])
    assert stamp(host) == "ab"
    assert "no plugin changed" in host.sighup()
    install(host, probe("c"), "giver")
    assert "restarted probe, restarted giver (new file)" in host.sighup()
    assert "removed giver" in host.configure(plugins=[{"name": "probe"}]).sighup()


def test_services_and_tables_that_cannot_be_had_are_mistakes(new_host):
    host = probed(new_host)
    install(host, probe("b"), "other")
    for entries, message in [
        ([{"needs": "trase"}], 'no plugin "trase" (did you mean "trace"?)'),
        ([{"needs": "trace"}], "trace does not provide the service probe"),
        ([{"needs": "other", "needs_version": 3}], "provides version 2 of the service probe, and version 3"),
        ([{"needs": "x"}, {"as": "x", "needs": "probe"}], "in a circle"),
        ([{"needs": "x"}, {"as": "x", "enabled": False}], "x is needed here, but has enabled: false"),
        ([{"status_table": "plugins"}], "the host already has the status table weft.plugins"),
        (
            [{"status_table": "s"}, {"name": "other", "status_table": "s"}],
            "probe already has the status table",
        ),
        ([{"status_table": "no good"}], "the plugin probe is faulty"),
    ]:
        line = host.configure(plugins=[{"name": "probe", **entry} for entry in entries]).sighup()
        assert "reload refused" in line and message in line
    host.reload(plugins=[{"name": "probe", "as": name, "status_table": "s"} for name in "yx"])
    assert host.rows("SELECT name FROM weft.s") == [("x",), ("y",)]


def test_an_instance_that_fails_to_start_is_left_out_and_tried_again(new_host):
    host = probed(new_host)
    entries = {"as": "cold", "fails_to_start": True, "task": "obedient"}, {"as": "user", "needs": "cold"}, {}
    host.configure(plugins=[{"name": "probe", **entry} for entry in entries]).restart()
    assert [
        (row.state, row.problem.split(";")[0]) for row in (plugin_row(host, "cold"), plugin_row(host, "user"))
    ] == [
        ("failed", "it did not start: the oven is cold"),
        ("failed", "it needs cold, which did not start"),
    ]
    assert host.command("status").returncode == 1
    seen = len(host.log())
    assert host.command("reload").returncode == 1
    assert {"cold start a", "cold destroy a"} <= set(events(host, seen))
    assert not {"cold stop a", "cold task begins a", "user start a"} & set(events(host))


def test_health_reaches_status(new_host):
    done = probed(new_host, {"sick": True}).command("status")
    assert done.returncode == 1 and "it has a fever" in done.stdout


def test_the_schema_refuses_a_reload_but_not_a_start(new_host):
    host = probed(new_host)
    host.execute("CREATE TABLE ks.bare (k int PRIMARY KEY, stomp text)")
    host.reload(plugins=[{"name": "probe", "table": "ks.later"}])
    assert "there is no table ks.later" in host.log()
    assert weft("check", "-c", host.config).returncode == 0
    assert "there is no table ks.later" in host.command("check", "-c", host.config).stderr

    host.configure(plugins=[{"name": "probe", "table": "ks.bare"}])
    checked = host.command("check", "-c", host.config)
    assert checked.returncode == 1 and 'did you mean "stomp"' in checked.stderr
    assert "reload refused" in host.sighup()
    assert stamp(host.restart()) == "a"

    host.execute("CREATE TYPE ks.z (n int)")
    host.execute("CREATE TYPE ks.a (inside frozen<z>)")
    host.execute("CREATE TABLE ks.typed (k int PRIMARY KEY, stamp text, a frozen<a>)")
    host.configure(plugins=[{"name": "probe", "table": "ks.typed"}])
    assert host.command("check", "-c", host.config).returncode == 0


def test_a_pointcut_that_selects_nothing_is_doubted(new_host):
    host = probed(new_host, {"pointcut": {"tables": "k?.*", "columns": "stamp"}})
    assert host.command("check", "-c", host.config).returncode == 0
    host.config.write_text(
        "plugins:\n- name: example\n  pointcut: {tables: [ks.t, KS.tt], columns: [v, stanp]}\n"
    )
    assert weft("check", "-c", host.config).returncode == 0
    assert host.command("check", "-c", host.config).stderr.splitlines() == [
        f'{host.config}:3:29: "KS.tt" matches no table yet (did you mean "ks.t"?)',
        f'{host.config}:3:50: no table of this pointcut has a column "stanp" yet (did you mean "stamp"?)',
    ]
    host.reload(plugins=[{"name": "probe", "pointcut": {"tables": "ks.later"}}])
    assert '"ks.later" matches no table yet' in host.log()


def test_no_plugin_can_take_the_name_of_a_status_table_of_the_hosts(new_host):
    host = probed(new_host)
    taken = host.rows("SELECT table_name FROM system_schema.tables WHERE keyspace_name = 'weft'")
    line = host.configure(
        plugins=[{"name": "probe", "as": f"of_{name}", "status_table": name} for (name,) in taken]
    ).sighup()
    assert len(taken) == line.count("the host already has the status table") > 0


def test_a_message_stays_on_one_line_as_text_and_as_json(new_host):
    host = probed(new_host)
    shout = "INSERT INTO ks.t (k, v) VALUES (1, 'probe:shout')"
    escaped = 'one\\ntwo "\\x1b[31m\\xff é'
    host.execute(shout)
    assert host.log().endswith(f"Z warning probe: {escaped}\n")

    host.reload(log={"format": "json", "level": "warning"})
    seen = len(host.log())
    host.reload()
    host.execute(shout)
    line = json.loads(host.log()[seen:])
    assert (line["level"], line["plugin"], line["message"]) == ("warning", "probe", escaped)


def test_systemd_hears_of_readiness_reloads_and_the_stop(new_host, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        manager.settimeout(60)
        host = start_with_table(new_host(), env={"NOTIFY_SOCKET": str(tmp_path / "notify")})
        host.reload()
        host.stop()
        heard = [manager.recv(1000).split()[0] for _ in range(4)]
    assert heard == [b"READY=1", b"RELOADING=1", b"READY=1", b"STOPPING=1"]
