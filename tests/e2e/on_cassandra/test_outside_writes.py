"""Writes that go straight to the cluster are noticed and mended, and Weft's own raise no alarm."""

import itertools

import pytest
from cassandra import InvalidRequest
from cluster import leads
from harness import wait_until, weft
from indexing import meanwhile, on, verify, wait_for
from outside import OUTSIDE_WRITES, Followed, needed_a_pass, watchful
from recipes import recipe

pytest_plugins = ["relay", "sinks"]


@pytest.fixture
def follow(new_host, cassandra, lite):
    return lambda rows=10, **storage: Followed(
        watchful(new_host(), **storage).start(), cassandra, lite, rows=rows
    )


def await_censuses(relay, count=3):
    seen = []
    relay.refusing = lambda frame: b"coordinator_write_latency" in frame and seen.append(frame)
    wait_until(lambda: len(seen) > count, "the nodes to be asked for their counts")
    relay.refusing = None


def warnings_of(rig, value):
    result = rig.host.execute(f"SELECT k FROM {rig.table} WHERE v = '{value}'")
    return [row.k for row in result], result.response_future.warnings or []


def test_each_kind_of_outside_write_is_mended(follow):
    rig = follow()
    for statement in OUTSIDE_WRITES:
        rig.check_mends(statement)
    assert rig.source() == [] and "truncated around Weft" in rig.standing().last_cause
    assert rig.host.command("status").returncode == 0
    _, since = rig.host.log().split(f"{rig.table} needs a pass", 1)
    assert "is ready" not in since, "an index was built again"


def test_the_problem_clears_on_a_table_with_a_unique_index(follow):
    rig = follow(rows=1)
    rig.plugins[0]["indexes"]["by_v"]["unique"] = True
    rig.host.reload(plugins=rig.plugins)
    wait_for(rig.host, "by_v")
    rig.check_mends(OUTSIDE_WRITES[0])
    wait_until(lambda: warnings_of(rig, "inserted") == ([100], []), "the warning to end")
    rig.around("INSERT INTO {t} (k, c, v) VALUES (101, 0, 'inserted')")
    wait_until(lambda: "duplicate" in rig.host.command("status").stdout, "the duplicate to show")
    rig.check_mends("DELETE FROM {t} WHERE k = 100")
    wait_until(lambda: rig.host.command("status").returncode == 0, "the problem to clear")


def test_a_paused_mirror_keeps_the_problem_and_holds_up_no_index(follow):
    rig = follow()
    rig.host.execute("CALL trigger.pause('mirror')")
    rig.around("INSERT INTO {t} (k, c, v) VALUES (100, 0, 'outside')")
    wait_until(lambda: warnings_of(rig, "outside") == ([100], []), "the index, which no mirror holds up")
    done = rig.host.command("status")
    assert done.returncode == 1 and "written around Weft, through the node at" in done.stdout
    rig.host.execute("CALL trigger.resume('mirror')")
    rig.await_mending("the mirror")
    assert rig.status("mirror").resyncs == 1 and "around Weft" in rig.status("mirror").detail


def test_a_steady_writer_is_throttled_and_status_names_capture(follow):
    rig = follow(mend_share=0.001, rows=300, lease="3s")
    keys = itertools.count(1000)
    rig.check_mends("DELETE FROM {t} WHERE k = 0")
    with meanwhile(lambda: rig.around(f"INSERT INTO {{t}} (k, c, v) VALUES ({next(keys)}, 0, 'steady')")):
        wait_until(lambda: "weft capture" in (rig.standing().problem or ""), "status to name the mend")
    standing = rig.standing()
    assert (standing.state, standing.passes) == ("waiting", 1) and "next pass is due in" in standing.problem
    assert rig.host.command("status").returncode == 1
    keys, (warning,) = warnings_of(rig, "first")
    assert len(keys) == 299 and "may miss outside writes" in warning and rig.table in warning

    rig.host.kill()  # The doubt is stored.
    rig.host.start()
    rig.await_mending("what the last leader had noticed")
    assert warnings_of(rig, "steady")[1] == []


def test_ordinary_traffic_raises_no_alarm_and_hides_no_outside_write(relay, follow):
    rig = follow(hosts=[relay.address])
    rig.run(
        "CREATE TABLE n (k int PRIMARY KEY, n counter)", "CREATE TABLE plain (k int PRIMARY KEY, l list<int>)"
    )
    rig.plugins[1]["triggers"]["n"] = rig.mirror.trigger(f"{rig.keyspace}.n")
    rig.host.reload(plugins=rig.plugins)
    turns = itertools.count()

    def write():
        i = next(turns)
        rig.run(
            f"INSERT INTO t (k, c, v) VALUES ({i % 50}, {i % 3}, 'v{i}') USING TTL 1000",
            f"UPDATE t SET v = 'in' WHERE k IN (60, 61, 62) AND c IN (0, {i})",
            f"UPDATE t SET v = 'if' WHERE k = {i % 70} AND c = 0 IF EXISTS",
            f"DELETE FROM t WHERE k = {i % 63} AND c > 1",
            f"DELETE FROM t WHERE k = {i % 63} AND c > 5 AND c < 3",
            f"UPDATE n SET n = n + 1 WHERE k IN ({i % 5}, 9)",
            """BEGIN BATCH UPDATE t SET v = 'b' WHERE k = 70 AND c = 0; UPDATE plain SET l = [1] WHERE k = 70;
                DELETE FROM t WHERE k = 71; UPDATE t SET v = 'b' WHERE k = 70 AND c = 1; APPLY BATCH""",
        )
        rig.around(f"UPDATE {rig.keyspace}.plain SET l = [2] WHERE k = 1 IF EXISTS")

    with meanwhile(write, write):
        await_censuses(relay, 6)
    inserts = "".join(f"INSERT INTO t (k, c, v) VALUES ({k}, 0, '{'x' * 500}');" for k in range(200))
    with pytest.raises(InvalidRequest, match="Batch too large"):
        rig.run(f"BEGIN BATCH {inserts} APPLY BATCH")
    rig.run("TRUNCATE t", "ALTER TABLE t ADD w int", "INSERT INTO t (k, c, v) VALUES (1, 0, 'last')")
    rig.host.restart()
    await_censuses(relay)
    assert rig.host.rows("SELECT state, passes FROM weft.outside_writes") == [("sound", 0)] * 2
    assert not needed_a_pass(rig.host, rig.keyspace)

    with meanwhile(write, write):
        for key, condition in (200, ""), (201, "IF NOT EXISTS"):
            rig.around(f"INSERT INTO {{t}} (k, c, v) VALUES ({key}, 0, 'outside') {condition}")
            wait_until(lambda key=key: key in warnings_of(rig, "outside")[0], "one write among many")
    rig.await_mending("all")


def test_nothing_is_forgotten_between_leaders_or_while_no_host_runs(follow, new_host):
    rig = follow(notice_every="1h", lease="2s")
    for statement in OUTSIDE_WRITES[0], OUTSIDE_WRITES[3]:
        rig.host.stop()
        rig.around(statement)
        rig.host.start()
        rig.await_mending(statement)

    settings = {key: rig.host.settings[key] for key in ("storage", "plugins")}
    for name, statement, end in ("second", OUTSIDE_WRITES[1], "stop"), ("third", OUTSIDE_WRITES[-1], "kill"):
        follower = watchful(new_host(name, **settings), **settings["storage"]).start()
        assert follower.rows("SELECT name FROM weft.outside_writes") == [(rig.table,)]
        rig.around(statement)
        getattr(rig.host, end)()
        wait_until(lambda follower=follower: leads(follower), "the next leader")
        rig.host = follower
        rig.await_mending(statement)


def test_a_leader_that_dies_at_rest_costs_no_pass_and_hides_no_write(follow):
    rig = follow(notice_every="1h", lease="2s")
    for outside_write in None, OUTSIDE_WRITES[0], OUTSIDE_WRITES[3], None:
        rig.insert("k, c, v", [(k, 1, f"after {outside_write}") for k in range(3)])
        rig.run("DELETE FROM t WHERE k = 0 AND c = 1 IF EXISTS")
        rig.host.kill()
        if outside_write:
            rig.around(outside_write)
        seen = len(rig.host.log())
        rig.host.start()
        wait_until(rig.is_mended, "all to be right")
        assert ("needs a pass" in rig.host.log()[seen:]) == bool(outside_write)


def test_a_plugin_that_knows_nothing_of_passes_is_given_a_gap(new_host, cassandra):
    host = watchful(new_host()).start()
    host.new_keyspace("shop")
    host.execute("CREATE TABLE shop.orders (id int PRIMARY KEY, customer text, amount bigint)")
    host.reload(plugins=[recipe(host, "totals")])
    host.execute("INSERT INTO shop.orders (id, customer, amount) VALUES (1, 'ada', 5)")
    for key, total in (2, 12), (3, 19):
        cassandra.execute(f"INSERT INTO shop.orders (id, customer, amount) VALUES ({key}, 'ada', 7)")
        wait_until(
            lambda total=total: host.rows("SELECT sum FROM shop.customer_totals") == [(total,)], "the sum"
        )
    wait_until(lambda: host.command("status").returncode == 0, "the problem to clear")


def test_an_outside_write_to_a_row_that_will_expire_leaves_nothing_wrong_when_it_does(follow):
    rig = follow()
    rig.run(
        "ALTER TABLE t ADD w int", "CREATE TABLE orders (id int PRIMARY KEY, customer text, amount bigint)"
    )
    orders = f"{rig.keyspace}.orders"
    totals = recipe(rig.host, "totals", table=orders, pointcut={"tables": [orders]})
    rig.host.reload(plugins=[*rig.plugins, totals])
    order = f"INSERT INTO {orders} (id, customer, amount) VALUES"
    rig.run(
        "UPDATE t USING TTL 9 SET v = 'brief' WHERE k = 50 AND c = 0",
        f"{order} (1, 'ada', 100)",
        *(f"{order} ({key}, 'ada', 5) USING TTL 9" for key in (2, 3)),
    )
    rig.around("UPDATE {t} SET w = 1 WHERE k = 50 AND c = 0")
    rig.around(f"DELETE FROM {orders} WHERE id = 2")
    rig.around(f"{order} (3, 'ada', 7) USING TTL 9")
    rig.run(f"{order} (4, 'zoe', 1) USING TTL 12")

    def sums():
        return sorted(rig.host.rows(f"SELECT customer, sum FROM {rig.keyspace}.customer_totals"))

    wait_until(lambda: len(rig.source("orders")) == 1, "the expiries")
    wait_until(lambda: sums() == [("ada", 100)] and rig.is_mended(), "them to be reported")


def test_a_row_whose_ttl_is_lengthened_or_removed_outside_stays_in_the_index(follow):
    rig = follow()
    rig.plugins[0]["indexes"]["covering"] = on(rig.table, "v", include="all")
    rig.run("ALTER TABLE t ADD w int")
    rig.host.reload(plugins=rig.plugins)
    wait_for(rig.host, "covering")
    insert = f"INSERT INTO {rig.table} (k, c, v) VALUES ({{}}, 0, 'kept') USING TTL {{}}"
    rig.run(insert.format(50, 7), insert.format(51, 7), insert.format(52, 9))
    rig.check_mends(f"BEGIN BATCH {insert.format(50, 0)}; {insert.format(51, 1000)}; APPLY BATCH")
    wait_until(lambda: len(rig.source()) == 12 and rig.is_mended(), "the last expiry to be reported")
    wait_until(lambda: verify(rig.host) == (0, []), "the index to be right")
    assert sorted(warnings_of(rig, "kept")[0]) == [50, 51]


def test_a_sink_that_is_no_mirror_gets_no_copy_and_status_says_what_it_lacks(follow, receiver):
    rig = follow()
    rig.plugins[1]["triggers"]["hook"] = receiver.trigger(rig.table) | {"start": "now"}
    rig.host.reload(plugins=rig.plugins)
    rig.settle("hook")
    rig.check_mends(OUTSIDE_WRITES[0])
    assert "around Weft are not among its changes" in rig.status("hook").detail and not receiver.changes()


def test_an_outside_row_that_cannot_be_indexed_fails_the_index_until_it_is_gone(follow):
    rig = follow()
    rig.around(f"INSERT INTO {{t}} (k, c, v) VALUES (100, 0, '{'x' * 70000}')")
    assert "k = 100" in wait_for(rig.host, "by_v", "failed").detail
    rig.around("DELETE FROM {t} WHERE k = 100")
    wait_until(lambda: rig.host.command("status").returncode == 0, "the problem to clear")
    assert verify(rig.host) == (0, [])


def test_a_column_that_is_dropped_while_the_schema_is_read_costs_no_build(relay, follow):
    rig = follow(hosts=[relay.address])
    rig.run("ALTER TABLE t ADD x int")
    versions, dropped, stale = [], [], []

    def drop_after_columns(request, reply):
        """The node's version then lags for a while, as it does while it flushes the change."""
        if b"schema_version" in request:
            if dropped and len(stale) < 6:
                stale.append(request)
                return reply[:4] + versions[-1]
            versions.append(reply[4:])
        elif b"system_schema.columns" in request and versions and not dropped:
            dropped.append(rig.around("ALTER TABLE {t} DROP x"))
        return reply

    relay.rewriting = drop_after_columns
    wait_until(lambda: versions, "a look at the schema's version")
    rig.around("ALTER TABLE {t} WITH comment = 'read the schema'")
    wait_until(lambda: len(stale) == 6, "the schema to have been read and applied")
    assert "made again" not in rig.host.log()


def test_a_pass_waits_for_a_column_that_was_added_just_before_the_write(relay, follow):
    rig = follow(hosts=[relay.address])
    rig.plugins[1]["triggers"]["mirror"]["verify_every"] = 0
    rig.host.reload(plugins=rig.plugins)
    relay.hold(b"system_schema.keyspaces")
    rig.around("ALTER TABLE {t} ADD x int")
    rig.around("UPDATE {t} SET x = 7 WHERE k = 1 AND c = 0")
    await_censuses(relay, 6)
    relay.release()
    wait_until(lambda: 7 in [row.get("x") for row in rig.mirror.rows()], "the new column's value")


def test_counts_that_cannot_be_read_are_a_problem_and_are_made_up_for(relay, follow):
    rig = follow(hosts=[relay.address])
    relay.refusing = lambda frame: b"system_views" in frame and (0x2100, b"")
    wait_until(lambda: "needs SELECT on system_views" in rig.host.command("status").stdout, "the problem")
    rig.around(OUTSIDE_WRITES[0])
    assert rig.standing().state == "unchecked"
    relay.refusing = None
    rig.await_mending("a write from meanwhile")


@pytest.mark.parametrize(
    ("key", "value"),
    [("notice_every", "1ms"), ("notice_every", "soon"), ("mend_share", 0), ("mend_share", "10%")],
)
def test_a_mistaken_setting_is_named(new_host, key, value):
    done = weft("check", "-c", watchful(new_host(), **{key: value}).config)
    assert done.returncode == 1 and "weft.yaml:" in done.stderr + done.stdout
