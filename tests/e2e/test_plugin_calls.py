"""The calls of the ABI that no shipped plugin makes, and what a plugin is told when it misuses one."""

import pytest
from cassandra import InvalidRequest
from weaving import built, install, with_table


@pytest.fixture(scope="module")
def running(shared_host):
    install(shared_host, built("ledger"), "ledger")
    with_table(shared_host).execute("INSERT INTO ks.t (k, v) VALUES (1, 'kept')")
    shared_host.reload(plugins=[{"name": "ledger"}])
    do(shared_host, "create", "ledger")
    return shared_host


@pytest.fixture
def host(running):
    do(running, "truncate")
    return running


def do(host, *words):
    done = host.command("ledger", "do", *words)
    assert done.returncode == 0, done.stderr


def lines(host):
    return sorted(line for (line,) in host.rows("SELECT line FROM ks.ledger"))


def test_a_batch_lands_whole_or_not_at_all_and_a_derived_table_can_be_emptied(host):
    do(host, "abandon", "second")
    assert lines(host) == []
    do(host, "commit", "second")
    assert lines(host) == ["first", "second"]
    do(host, "truncate")
    assert lines(host) == []


@pytest.mark.parametrize(
    "words, reason",
    [
        (["commit"], "ledger made a bad write to ks.ledger: key column line is null"),
        (["write the base", "1234"], "ks.t is not a derived table of the plugin ledger"),
        (["overfill a key"], "key column b has 65536 bytes, and may have 65535"),
        (["truncate the base"], "ks.t is not a derived table of the plugin ledger"),
        (["create", "t"], "there is already a table ks.t"),
        (["create", "no good"], '"no good" cannot name a table'),
        (["create without a key"], "needs a partition key"),
        (["backfill without a size"], "a backfill needs its size"),
    ],
)
def test_a_misused_call_says_why_and_changes_nothing(host, words, reason):
    done = host.command("ledger", "do", *words)
    assert done.returncode == 1 and reason in done.stderr
    assert lines(host) == []
    assert host.rows("SELECT k, v FROM ks.t") == [(1, "kept")]


def test_advice_registered_after_configure_is_ignored(host):
    do(host, "register late")
    host.reload()
    assert "ledger: adding advice belongs in configure, and is ignored" in host.log()
    assert host.rows("SELECT advice FROM weft.join_points WHERE name = 'row.change'") == [(None,)]


def test_an_offer_without_callbacks_is_ignored(host):
    assert host.rows("SELECT k FROM ks.t WHERE v = 'kept' ALLOW FILTERING") == [(1,)]
    assert "ledger: an offer is ignored" in host.log()


def test_a_function_that_fails_in_silence_is_named(host):
    with pytest.raises(InvalidRequest, match="a plugin failed at sulk, and gave no reason"):
        host.execute("SELECT sulk(v) FROM ks.t")
