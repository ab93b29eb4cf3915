"""Reads and writes that are one request to Cassandra: passed on, or only checked by a plugin."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from cassandra import WriteTimeout
from harness import DEADLINE, wait_until
from indexing import on, verify, weave
from weaving import built, events, install

pytest_plugins = ["relay", "sinks"]


only_in_weft = pytest.mark.parametrize("rig", ["in Weft"], indirect=True)


@pytest.fixture(params=["in Weft", "passed on"])
def rig(relayed, request):
    if request.param == "in Weft":
        install(relayed.host, built("observer"), "observer")
        relayed.host.reload(plugins=[{"name": "observer", "plain": True, "schema": True}])
    relayed.run("CREATE TABLE t (k text PRIMARY KEY, v int)", "INSERT INTO t (k, v) VALUES ('a', 0)")
    return relayed


def held_write(rig, relay):
    relay.hold(b"needle")
    write = rig.session.execute_async("INSERT INTO t (k, v) VALUES ('needle', 1)")
    wait_until(lambda: relay.held, "the write to be sent")
    return write


def test_reads_that_wait_for_cassandra_take_no_threads_and_hold_up_no_others(rig, relay):
    def threads():
        return len(os.listdir(f"/proc/{rig.host.process.pid}/task"))

    rig.insert("k, v", [(f"needle{n}", n) for n in range(50)])
    select, before, reads = rig.session.prepare("SELECT v FROM t WHERE k = ?"), threads(), []
    relay.hold(b"needle")
    for n in range(50):
        reads.append(rig.session.execute_async(select, [f"needle{n}"]))
        wait_until(lambda: len(relay.held) == len(reads), "the read to be sent")
    assert rig.session.execute(select, ["a"]).one().v == 0
    assert threads() < before + 10
    relay.release()
    assert [read.result().one().v for read in reads] == list(range(50))


@pytest.mark.parametrize("restriction", ["", "AND at < now()"])
def test_a_read_costs_one_request(rig, relay, restriction):
    rig.run("CREATE TABLE log (k text, at timeuuid, PRIMARY KEY (k, at))")
    rig.run("INSERT INTO log (k, at) VALUES ('needle', now())")
    select = f"SELECT count(*) FROM log WHERE k = 'needle' {restriction}"
    assert rig.host.rows(select) == [(1,)]  # The node has now prepared it.
    relay.set_trap(b"needle", count=2)
    assert rig.host.rows(select) == [(1,)]
    assert relay.count == 1


@only_in_weft
def test_a_truncate_waits_for_a_plain_write_that_began_before_it(rig, relay):
    write = held_write(rig, relay)
    with ThreadPoolExecutor() as pool:
        truncate = pool.submit(rig.run, "TRUNCATE t")
        with pytest.raises(TimeoutError):
            truncate.result(timeout=2)
        relay.release()
    write.result(), truncate.result()
    assert rig.source() == []


@pytest.mark.parametrize("rig", ["passed on"], indirect=True)
def test_a_write_is_finished_though_the_workers_become_fewer_than_those_that_wait_for_it(rig, relay):
    writes = [held_write(rig, relay)]
    writes += [rig.session.execute_async("UPDATE t SET v = 2 WHERE k = 'needle'") for _ in range(10)]
    assert rig.host.rows("SELECT v FROM t WHERE k = 'a'") == [(0,)]  # So those ten have their workers.
    rig.host.reload(limits={"workers": 2})
    relay.release()
    for write in writes:
        write.result()


@only_in_weft
def test_a_condition_waits_for_a_plain_write_to_its_partition(rig, relay):
    write = held_write(rig, relay)
    relay.holding = None
    condition = rig.session.execute_async("INSERT INTO t (k, v) VALUES ('needle', 2) IF NOT EXISTS")
    rig.run(*(f"INSERT INTO t (k, v) VALUES ('a', {n}) IF NOT EXISTS" for n in range(20)))
    relay.release()
    write.result()
    assert not condition.result().was_applied


def test_a_build_waits_for_a_plain_write_that_began_before_it(rig, relay):
    write = held_write(rig, relay)
    relay.holding = None
    with ThreadPoolExecutor() as pool:
        build = pool.submit(weave, rig.host, by_v=on(rig.table, "v"))
        with pytest.raises(TimeoutError):
            build.result(timeout=2)
        relay.release()
    write.result(), build.result()
    assert rig.host.rows("SELECT k FROM t WHERE v = 1") == [("needle",)]
    assert verify(rig.host) == (0, [])


@pytest.mark.parametrize("cut", [True, False])
def test_a_write_that_gets_no_answer_fails_unreported_and_frees_its_partition(rig, relay, cut):
    install(rig.host, built("witness"), "witness")
    rig.host.reload(plugins=[{"name": "witness", "post_only": True}])
    write = held_write(rig, relay)
    if cut:
        relay.cut()
    with pytest.raises(WriteTimeout, match="was lost" if cut else "did not answer in time"):
        write.result()
    relay.holding = None
    rig.run("INSERT INTO t (k, v) VALUES ('needle', 2)")
    assert rig.host.rows("SELECT v FROM t WHERE k = 'needle'") == [(2,)]
    assert events(rig.host) == ["witness post insert from 127.0.0.1"]


def test_a_read_whose_connection_is_cut_is_sent_again(rig, relay):
    rig.run("INSERT INTO t (k, v) VALUES ('needle', 1)")
    relay.set_trap(b"needle")
    assert rig.host.rows("SELECT v FROM t WHERE k = 'needle'") == [(1,)]
    assert relay.sprung.is_set()


def test_a_stop_answers_the_write_that_is_under_way(rig, relay):
    write = held_write(rig, relay)
    rig.host.process.terminate()
    with pytest.raises(subprocess.TimeoutExpired):
        rig.host.process.wait(1)
    relay.release()
    write.result()
    assert rig.host.process.wait(DEADLINE) == 0


def test_many_clients_of_one_partition_cannot_take_the_worker_that_its_write_needs(new_host):
    host = new_host(limits={"workers": 2}).start()
    table = f"{host.new_keyspace()}.t"
    host.execute(f"CREATE TABLE {table} (k int PRIMARY KEY, n counter)")
    with host.connect() as cluster:
        sessions = [cluster.connect() for _ in range(4)]
        adds = [each.execute_async(f"UPDATE {table} SET n = n + 1 WHERE k = 0") for each in sessions * 100]
        for add in adds:
            add.result()
    assert host.rows(f"SELECT n FROM {table}") == [(400,)]
