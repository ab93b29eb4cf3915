"""Claims, added mutations, pending reads and a request's context, through the fixture claimer.c."""

import collections
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from cassandra import InvalidRequest, Unauthorized, Unavailable, WriteTimeout
from conftest import ON_CASSANDRA
from harness import SEED, scaled, wait_until
from recipes import batch, recipe, succeeds
from weaving import built, events, install


@pytest.fixture(scope="module")
def woven(shared_host):
    host = shared_host
    host.new_keyspace("ks")
    columns = "k int, c int, keys text, v text, hops int, next int, s text static, PRIMARY KEY (k, c)"
    host.execute(f"CREATE TABLE ks.t ({columns})")
    host.execute("CREATE TABLE ks.other (k int PRIMARY KEY)")
    install(host, built("claimer"), "claimer")
    claimer = {"name": "claimer", "pointcut": {"tables": ["ks.t"]}, "stall": "stall", "outage": "outage"}
    host.reload(plugins=[claimer, recipe(host, "audit", pointcut={"tables": ["ks.*"]}, keyspace="ks")])
    return host


@pytest.fixture
def host(woven):
    yield woven
    for name in "stall", "outage":
        (woven.folder / name).unlink(missing_ok=True)


def insert(k, c=0, using="", **values):
    values = {"k": k, "c": c, **values}
    return f"INSERT INTO ks.t ({', '.join(values)}) VALUES ({', '.join(map(repr, values.values()))}) {using}"


def tally(host, letters):
    rows = [row for row in host.rows("SELECT key, n, state FROM ks.tally") if row[0] in letters]
    assert all(n == state for _, n, state in rows), rows
    return {key: n for key, n, _ in rows}


def trail(host, k, c=0):
    query = "SELECT request, what, address FROM ks.changes WHERE source = 'ks.t' AND row_key = %s"
    return host.rows(query, [f'{{"k":{k},"c":{c}}}'])


def stalled(host, statement):
    seen = len(host.log())
    (host.folder / "stall").touch()
    answer = host.session.execute_async(statement)
    wait_until(lambda: "claimer stalls" in events(host, seen), "the write to stall")
    return answer


def test_random_claims_and_additions_in_random_orders_never_deadlock_and_count_exactly(host):
    letters = "abcdefghijklmnop"

    def write(writer):
        rng, counted = random.Random(SEED * 100 + writer), collections.Counter()
        for turn in range(scaled(15)):
            statements = []
            for row in range(rng.randint(1, 3)):
                keys, hops = "".join(rng.choices(letters, k=rng.randint(0, 4))), rng.choice([0, 0, 1, 2])
                k, other = rng.sample(range(100, 140), 2)
                c = writer * 10**6 + turn * 100 + row * 10
                statements.append(insert(k, c, keys=keys, hops=hops, next=other))
                counted.update(keys * (hops + 1))
            host.execute(batch(*statements))  # A deadlock would end in a timeout.
        return counted

    with ThreadPoolExecutor(32) as pool:
        expected = sum(pool.map(write, range(32)), collections.Counter())
    assert tally(host, letters) == expected


def test_a_wait_for_a_claim_ends_and_holds_up_nothing_else(host):
    host.reload(limits={"lock_wait": "1s"})
    host.execute(
        batch(insert(3, keys="q", using="USING TTL 2"), "INSERT INTO ks.other (k) VALUES (1) USING TTL 2")
    )
    holder = stalled(host, insert(1, keys="q", v="stall"))
    with pytest.raises(WriteTimeout, match="lock_wait"):
        host.execute(insert(2, keys="rq"))
    host.execute(insert(2, keys="r"))
    other = """SELECT what FROM ks.changes WHERE source = 'ks.other' AND row_key = '{"k":1}'"""
    wait_until(lambda: ("expiry",) in host.rows(other), "another table's expiry")
    assert [what for _, what, _ in trail(host, 3)] == ["insert"]
    (host.folder / "stall").unlink()
    holder.result()
    wait_until(lambda: len(trail(host, 3)) == 2, "the expiry that needed the claim")
    assert tally(host, "qr") == {"q": 2, "r": 1}
    host.reload(limits=None)


def test_a_view_shows_a_partition_as_the_batch_will_leave_it(host):
    rng = random.Random(SEED)

    def statement(stamp):
        c, word, using = rng.randrange(8), rng.choice("xyz"), f"USING TIMESTAMP {stamp}"
        return rng.choice(
            [
                *[insert(0, c, using, v=word)] * 5,
                f"UPDATE ks.t {using} SET s = '{word}' WHERE k = 0",
                f"UPDATE ks.t {using} SET v = '{word}' WHERE k = 0 AND c = {c}",
                f"DELETE FROM ks.t {using} WHERE k = 0 AND c = {c}",
                f"DELETE FROM ks.t {using} WHERE k = 0 AND c >= {c} AND c < {c + rng.randint(1, 8)}",
                f"DELETE FROM ks.t {using} WHERE k = 0",
            ]
        )

    for turn in range(scaled(100)):
        statements = [statement(turn * 10 + rng.randrange(1, 10)) for _ in range(rng.randint(1, 6))]
        with pytest.raises(InvalidRequest) as refused:
            host.execute(batch(*statements, insert(4, v="look")))
        host.execute(batch(*statements))
        rows = host.rows("SELECT c, v, s FROM ks.t WHERE k = 0")
        shown = [f" {-1 if c is None else c}:{v or ''}:{s or ''}" for c, v, s in rows]
        expected = f"{''.join(shown)} |{''.join(reversed(shown))} |"
        assert re.search("<(.*)>", str(refused.value))[1] == expected, statements


def test_added_mutations_pass_the_join_points_in_the_clients_request_up_to_a_depth(host):
    host.execute(insert(10, hops=8, next=11, keys="s"))
    assert tally(host, "s") == {"s": 9}
    assert len({trail(host, 10 + c % 2, c)[0] for c in range(9)}) == 1
    with pytest.raises(
        InvalidRequest, match="claimer cannot add a mutation of ks.t: additions are over 8 deep"
    ):
        host.execute(insert(12, hops=9, next=13))
    with pytest.raises(Unauthorized, match="not for an added one"):
        host.execute(insert(12, hops=1, next=13, v="refuse the added"))
    assert host.rows("SELECT k FROM ks.t WHERE k IN (12, 13)") == []


@pytest.mark.parametrize(
    "mistake, says",
    [
        ("add a null key", "key column k is null"),
        ("add to the tally", "ks.tally is a derived table"),
        ("write too soon", "only foreseen"),
        ("claim too soon", "claimer made a claim outside its row.claim advice"),
    ],
)
def test_a_plugins_mistake_is_named_and_nothing_is_stored(host, mistake, says):
    with pytest.raises(Exception, match=says):
        host.execute(insert(14, v=mistake))
    assert host.rows("SELECT k FROM ks.t WHERE k = 14") == []


def test_advice_hears_once_how_its_request_ended_before_the_client_does(host):
    seen = len(host.log())
    host.execute(insert(15, 9))
    host.execute(batch(insert(15, 0, v="tell"), insert(15, 1, v="tell"), insert(15, 1, keys="")))
    assert events(host, seen) == ["claimer 2 judged: stored"]
    with pytest.raises(Unauthorized, match="not for you"):
        host.execute(insert(16, v="refuse"))
    assert events(host, seen)[1:] == ["claimer 1 judged: not for you"]
    assert trail(host, 15, 0) == trail(host, 15, 1) != trail(host, 15, 9)


def test_a_wide_delete_that_a_kill_cuts_short_is_finished_in_its_clients_name(host):
    for first in range(0, 2500, 250):
        host.execute(batch(*(insert(17, c) for c in range(first, first + 250))))
    host.execute(insert(17, 2400, v="stall if deleted"))
    stalled(host, "DELETE FROM ks.t WHERE k = 17")
    host.kill()
    (host.folder / "stall").unlink()
    host.start()
    wait_until(lambda: len(trail(host, 17, 2499)) == 2, "the rest of the delete")
    first, last = trail(host, 17, 0)[-1], trail(host, 17, 2499)[-1]
    assert first == last and last[1:] == ("delete", "127.0.0.1")


@pytest.mark.embedded
def test_a_write_whose_advice_cannot_read_fails_whole(host):
    (host.folder / "outage").touch()
    with pytest.raises(Unavailable, match="an outage"):
        host.execute(insert(18, keys="t"))
    (host.folder / "outage").unlink()
    assert (host.rows("SELECT k FROM ks.t WHERE k = 18"), tally(host, "t")) == ([], {})


@pytest.mark.skipif(not ON_CASSANDRA, reason="only there is a write applied before its advice has run")
def test_an_unfinished_write_keeps_its_claims_through_a_kill_and_counts_once(host):
    (host.folder / "outage").touch()
    with pytest.raises(WriteTimeout, match="will be completed later"):
        host.execute(insert(18, keys="t"))
    for restarted in False, True:
        with pytest.raises(Unavailable, match="same claim is still unfinished"):
            host.execute(insert(19, keys="t"))
        host.execute(insert(19, v=f"no claim, {restarted}"))
        if not restarted:
            host.kill()
            host.start()
    (host.folder / "outage").unlink()
    wait_until(lambda: trail(host, 18), "the write to be finished")
    host.execute(insert(19, keys="t"))
    assert tally(host, "t") == {"t": 2}
    assert [entry[1:] for entry in trail(host, 18)] == [("insert", "127.0.0.1")]


@pytest.mark.skipif(not ON_CASSANDRA, reason="only there is a write applied before its advice has run")
def test_a_backfill_that_counts_waits_for_an_unfinished_write(host):
    host.execute(batch(insert(30, keys="W", v="counted", next=1), insert(31, v="counted", next=100)))
    (host.folder / "outage").touch()
    with pytest.raises(WriteTimeout, match="will be completed later"):
        host.execute("UPDATE ks.t SET next = 9 WHERE k = 30 AND c = 0")
    plugins = host.settings["plugins"]
    counting = recipe(host, "totals", table="ks.t", pointcut={"tables": ["ks.t"]}, by="v", sum="next")
    host.reload(plugins=[*plugins, counting])

    def totals():
        return host.rows("SELECT count, sum FROM ks.customer_totals WHERE v = 'counted'")

    wait_until(lambda: totals() or "one of the rows is still unfinished" in host.log(), "the backfill")
    (host.folder / "outage").unlink()
    wait_until(lambda: len(trail(host, 30)) == 2, "the write to be finished")
    wait_until(lambda: succeeds(host, insert(30, next=10)), "the partition to be free")
    wait_until(lambda: totals() == [(2, 110)], "exact totals")
    host.reload(plugins=plugins)


def test_a_table_with_no_base_goes_with_its_keyspace(host):
    host.execute(insert(20, keys="u"))
    host.reload(plugins=[])
    host.execute("DROP TABLE ks.t")
    host.restart()
    assert tally(host, "u") == {"u": 1}
    host.execute("DROP KEYSPACE ks")
    host.new_keyspace("ks")
    with pytest.raises(InvalidRequest, match="does not exist"):
        host.execute("SELECT * FROM ks.tally")
