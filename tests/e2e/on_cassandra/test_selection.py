"""Each host passes writes on under a lease of its own, and stops before a table is followed."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from cluster import leads, only
from harness import wait_until
from indexing import on, plugins, refusal, verify, weave

pytest_plugins = ["relay"]


@pytest.fixture
def hosts(new_host, relay):
    """A leader, whose lease is long, and a follower that reaches the node through the relay."""
    first = only(new_host("first", plugins=plugins({"by_v": on("ks.indexed", "v")})))
    storage = {**first.settings["storage"], "lease": "10m"}
    first.configure(storage=storage).start().new_keyspace("ks")
    second = new_host("second", storage={**storage, "hosts": [relay.address]}, plugins=plugins({}))
    only(second).start()
    for table in "t", "indexed":
        second.execute(f"CREATE TABLE ks.{table} (k text PRIMARY KEY, v int, email text)")
    return first, second


def test_plain_tables_need_no_leader(hosts, cassandra):
    first, second = hosts
    second.execute("INSERT INTO ks.indexed (k, v) VALUES ('a', 1)")
    first.kill()
    own = second.settings["storage"]["keyspace"]
    leases = f"SELECT key FROM {own}.records WHERE shelf = 'selection' AND part = 0x AND key > 0x"
    wait_until(lambda: len(cassandra.rows(leases)) == 1, "the leader's lease on the list to run out")
    second.execute("CREATE TABLE ks.new (k int PRIMARY KEY)")
    second.execute(second.session.prepare("INSERT INTO ks.t (k, v) VALUES (?, 1) IF NOT EXISTS"), ["a"])
    assert second.rows("SELECT k FROM ks.t WHERE v = 1 ALLOW FILTERING") == [("a",)]
    assert second.rows("SELECT v FROM ks.indexed WHERE k = 'a'") == [(1,)]
    second.execute("TRUNCATE ks.t")
    assert not leads(second)


def test_a_build_waits_for_the_write_that_another_host_has_passed_on(hosts, relay):
    first, second = hosts
    relay.hold(b"needle")
    write = second.session.execute_async("INSERT INTO ks.t (k, v) VALUES ('needle', 1)")
    wait_until(lambda: relay.held, "the write to be sent")
    with ThreadPoolExecutor() as pool:
        build = pool.submit(weave, first, t_by_v=on("ks.t", "v"))
        with pytest.raises(TimeoutError):
            build.result(timeout=2)
        relay.release()
    write.result(), build.result()
    second.execute("INSERT INTO ks.t (k, v) VALUES ('after', 1)")
    assert sorted(second.rows("SELECT k FROM ks.t WHERE v = 1")) == [("after",), ("needle",)]

    first.reload(plugins=[{"name": "example"}])  # The follower's own YAML has no such guard.
    assert "must hold an @" in refusal(second, "UPDATE ks.indexed SET email = 'bad' WHERE k = 'a'")


def test_a_host_that_slept_through_the_change_passes_nothing_on_when_it_wakes(hosts):
    first, second = hosts
    insert = second.session.prepare("INSERT INTO ks.t (k, v) VALUES (?, 1)")
    second.execute(insert, ["before"])
    second.process.send_signal(signal.SIGSTOP)
    try:
        writes = [second.session.execute_async(insert, [str(n)]) for n in range(20)]
        weave(first, t_by_v=on("ks.t", "v"))
    finally:
        second.process.send_signal(signal.SIGCONT)
    for write in writes:
        write.result()
    assert len(first.rows("SELECT k FROM ks.t WHERE v = 1")) == 21 and verify(first) == (0, [])
