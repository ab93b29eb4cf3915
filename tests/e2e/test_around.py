"""Around advice, and the two shipped plugins that are made of it: trace and retry."""

import pytest
from cassandra import InvalidRequest
from weaving import built, events, install, probe, stamp, with_table

READ = "SELECT k FROM ks.t WHERE k = 0"
WRITE = "INSERT INTO ks.t (k, v) VALUES (0, 'plain')"


@pytest.fixture(scope="module")
def running(shared_host):
    install(shared_host, built("meddler"), "meddler")
    install(shared_host, probe())
    stamp(with_table(shared_host))
    return shared_host


@pytest.fixture
def host(running):
    running.reload(plugins=[])
    return running


def meddler(does, at, **more):
    return {"name": "meddler", "does": does, "join_points": at, **more}


def arm(host, times, name="meddler"):
    host.execute(f"CALL {name}.arm('{times}')")
    return len(host.log())


def failure(host, statement):
    """By the command line, since drivers retry some errors themselves."""
    done = host.command("cql", "-e", statement)
    assert done.returncode == 1
    return done.stderr


def test_around_advice_nests_in_order_and_reads_arguments_and_results(host):
    outer, inner = (
        meddler("tell", ["mutation.pre", "*n.pre"], **{"as": name}) for name in ("outer", "inner")
    )
    host.reload(plugins=[outer, {"name": "probe"}, inner])
    arm(host, 1, "outer")
    since = arm(host, 1, "inner")
    with pytest.raises(InvalidRequest, match="refused by probe"):
        host.execute("INSERT INTO ks.t (k, v) VALUES (1, 'probe:refuse')")
    assert events(host, since) == [
        "outer enters mutation.pre of probe on t",
        "inner enters mutation.pre of probe on t",
        "inner leaves with 2",
        "outer leaves with 2",
    ]
    row = host.execute("SELECT * FROM weft.join_points WHERE name = 'mutation.pre'").one()
    assert row.advice == "outer (around), inner (around), probe"
    assert row.signature == "weft_status (void *self, weft_mutation *mutation, weft_error *error)"
    assert row.signature in host.command("status").stdout


def test_around_advice_can_replace_a_result(host):
    host.reload(plugins=[meddler("forgive", "mutation.pre"), {"name": "probe"}])
    arm(host, 1)
    host.execute("INSERT INTO ks.t (k, v) VALUES (2, 'probe:refuse')")
    assert host.rows("SELECT v FROM ks.t WHERE k = 2") == [("probe:refuse",)]


def test_advice_that_neither_proceeds_nor_answers_fails_the_call(host):
    host.reload(plugins=[meddler("forget", "engine.write")])
    arm(host, 1)
    assert "meddler neither proceeded nor set a result" in failure(host, "INSERT INTO ks.t (k) VALUES (3)")
    assert host.rows("SELECT v FROM ks.t WHERE k = 3") == []


def test_advice_that_fails_in_silence_is_given_words(host):
    host.reload(plugins=[meddler("sulk", "engine.read")])
    arm(host, 1)
    assert "a plugin failed at engine.read, and gave no reason" in failure(host, READ)


def test_proceed_repeats_only_where_that_is_safe(host):
    host.reload(plugins=[meddler("repeat", ["engine.read", "engine.write"])])
    since = arm(host, 2)
    assert host.rows(READ) == [(0,)]
    host.execute(WRITE)
    assert events(host, since) == ["meddler engine.read repeated", "meddler engine.write not repeated"]


def test_an_operator_finds_the_slow_plugin_with_trace_and_takes_it_out_again(host):
    plugins = [{"name": "probe", "as": "quick"}, {"name": "probe", "as": "tardy"}]
    host.reload(plugins=plugins)
    since = len(host.log())
    host.reload(plugins=[{"name": "trace", "slow": "50ms"}, *plugins])
    for order in ["plain"] * 8 + ["tardy:dawdle"]:
        host.execute("INSERT INTO ks.t (k, v) VALUES (0, %s)", [order])
    assert "refused by tardy" in failure(host, "INSERT INTO ks.t (k, v) VALUES (0, 'tardy:refuse')")

    rows = {(row.join_point, row.target): row for row in host.execute("SELECT * FROM weft.trace")}
    quick, tardy = rows["mutation.pre", "quick"], rows["mutation.pre", "tardy"]
    assert (quick.calls, quick.errors, tardy.calls, tardy.errors) == (10, 0, 10, 1)
    assert 0 < tardy.p50_us < 60000 <= tardy.p99_us == tardy.max_us <= tardy.total_us and tardy.slow >= 1
    assert rows["engine.write", "host"].calls == 9
    assert "trace: slow call: tardy took" in host.log()[since:]

    host.reload(plugins=plugins)
    assert "weft.trace" in failure(host, "SELECT * FROM weft.trace")
    assert events(host, since) == []


def retry_counts(host):
    return host.rows("SELECT repeats, recovered, given_up, over_budget FROM weft.retry")[0]


def test_retry_hides_transient_errors_up_to_its_attempts(host):
    host.reload(
        plugins=[{"name": "retry", "attempts": 3, "backoff": "1ms"}, meddler("time_out", "engine.read")]
    )
    arm(host, 2)
    assert host.command("cql", "-e", READ).returncode == 0
    assert retry_counts(host) == (2, 1, 0, 0)
    arm(host, 3)
    assert "meddled with engine.read" in failure(host, READ)
    assert retry_counts(host) == (4, 1, 1, 0)


@pytest.mark.parametrize(
    "does, at, statement", [("time_out", "engine.write", WRITE), ("break", "engine.read", READ)]
)
def test_retry_repeats_neither_a_write_nor_a_lasting_error(host, does, at, statement):
    host.reload(plugins=[{"name": "retry"}, meddler(does, at)])
    arm(host, 1)
    assert f"meddled with {at}" in failure(host, statement)
    assert retry_counts(host) == (0, 0, 0, 0)


def test_retry_keeps_to_its_budget_and_earns_it_back(host):
    retry = {"name": "retry", "attempts": 9, "backoff": "1ms", "reserve": 2, "budget_percent": 25}
    host.reload(plugins=[retry, meddler("time_out", "engine.read")])
    arm(host, 100)
    failure(host, READ)
    assert retry_counts(host) == (2, 0, 0, 1)
    arm(host, 0)
    for _ in range(4):
        host.execute(READ)
    arm(host, 1)
    assert host.command("cql", "-e", READ).returncode == 0
    assert retry_counts(host) == (3, 1, 0, 1)
