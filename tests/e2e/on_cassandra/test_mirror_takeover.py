"""A mirror belongs to the hosts that share Weft's keyspace, whichever of them leads."""

from cluster import leads, only
from harness import wait_until
from sinks import Mirrors, Rig, SqliteMirror

pytest_plugins = ["sinks"]


def test_a_mirror_follows_the_lead_and_each_hosts_own_file_catches_up(new_host, pg):
    rig = Rig(only(new_host("first")).start())
    first = rig.host
    rig.run("CREATE TABLE t (id int PRIMARY KEY, v text)", "INSERT INTO t (id) VALUES (1)")
    own = SqliteMirror(first.folder / "mirror.db")
    rig.weave(pg=pg.trigger(rig.table), lite=own.trigger(rig.table, path="mirror.db"))
    second = only(new_host("second", **first.settings)).start()

    for key, (leaving, taking) in enumerate([(first, second), (second, first)], 2):
        leaving.kill()
        rig.host = taking
        wait_until(lambda host=taking: leads(host), "the lead to pass")
        rig.run(f"INSERT INTO t (id) VALUES ({key})", f"DELETE FROM t WHERE id = {key - 1}")
        mirrors = Mirrors(rig, pg=pg, lite=SqliteMirror(taking.folder / "mirror.db"))
        assert mirrors.check() == [{"id": key, "v": None}]
        assert (rig.status("pg").resyncs, rig.status("pg").last_error) == (0, None)
        leaving.start()
