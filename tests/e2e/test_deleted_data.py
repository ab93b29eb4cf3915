"""On the embedded engine, what has been deleted stops costing time and space, with no command."""

import random
import re
import threading
from functools import partial

import pytest
from damage import table_file_bytes
from filling import fill
from harness import SEED, scaled, wait_until
from indexing import column, new_table, on, paged, weave

pytestmark = pytest.mark.embedded

QUEUE = "(q int, at int, status int, body text, PRIMARY KEY (q, at))"


def deleted_rows_in(result):
    events = result.get_query_trace().events
    return sum(int(count) for each in events for count in re.findall(r"(\d+) deleted rows", each.description))


def deleted_rows_read(host, statement):
    return deleted_rows_in(host.execute(statement, trace=True))


@pytest.mark.parametrize(
    "query, head",
    [
        ("WHERE q = 0", 5000),
        ("WHERE q = 0 ORDER BY at DESC", 0),
        ("", 5000),
    ],
)
def test_the_head_of_a_queue_is_walked_to_once(shared_host, query, head):
    host, table = shared_host, new_table(shared_host, QUEUE)
    fill(host, f"INSERT INTO {table} (q, at) VALUES (0, ?)", 5001, "n")
    fill(host, f"DELETE FROM {table} WHERE q = 0 AND at = ?", 5000, "n", first=int(not head))
    select = f"SELECT at FROM {table} {query} LIMIT 1"
    assert [deleted_rows_read(host, select) for _ in range(2)] == [5000, 0]
    assert column(host, select) == [head]

    host.execute(f"INSERT INTO {table} (q, at) VALUES (0, 3000) USING TIMESTAMP 1")
    assert column(host, select) == [head], "the tombstone is gone"
    host.execute(f"INSERT INTO {table} (q, at) VALUES (0, 2000)")
    assert (column(host, select), deleted_rows_read(host, select)) == ([2000], 0)


def test_consumers_that_come_together_leave_the_walk_to_one(host):
    table, other, count = new_table(host, QUEUE), new_table(host, QUEUE), scaled(200_000)
    fill(host, f"DELETE FROM {table} WHERE q = 0 AND at = ?", count, "n")
    host.execute(f"INSERT INTO {table} (q, at) VALUES (0, {count})")

    def few_walk():
        """Those that begin in the same millisecond all walk, so a busy machine may need another try."""
        send, asked = host.restart().session.execute_async, []
        for at in range(12):
            asked.append(send(f"SELECT at FROM {table} WHERE q = 0 LIMIT 1", trace=True))
            send(f"INSERT INTO {other} (q, at) VALUES (0, {at})")
        results = [each.result() for each in asked]
        assert [each.one().at for each in results] == [count] * len(asked)
        return sum(deleted_rows_in(each) > 0 for each in results) <= len(asked) // 3

    assert any(few_walk() for _ in range(10))


def test_scans_past_runs_of_deleted_rows_and_entries_follow_a_model(host):
    table, rng, rows = new_table(host, QUEUE), random.Random(SEED), {}
    weave(host, by_status=on(table, "status", "at"))
    for _ in range(scaled(300)):
        first, count, status = rng.randrange(3000), rng.choice([1, 1, 5, 400]), rng.randrange(3)
        if rng.random() < 0.45:
            fill(
                host, f"UPDATE {table} SET status = {status} WHERE q = 0 AND at = ?", count, "n", first=first
            )
            rows |= dict.fromkeys(range(first, first + count), status)
        else:
            if rng.random() < 0.5:
                fill(host, f"DELETE FROM {table} WHERE q = 0 AND at = ?", count, "n", first=first)
            else:
                host.execute(f"DELETE FROM {table} WHERE q = 0 AND at >= {first} AND at < {first + count}")
            rows = {at: each for at, each in rows.items() if not first <= at < first + count}
        low, high = sorted(rng.choices(range(-500, 4000), k=2))
        order, limit = rng.choice(["ASC", "DESC"]), rng.choice([1, 10, 500])
        within = sorted((at for at in rows if low <= at < high), reverse=order == "DESC")
        for where, kept in (
            ("q = 0", within),
            (f"status = {status}", [at for at in within if rows[at] == status]),
        ):
            select = (
                f"SELECT at FROM {table} WHERE {where} AND at >= {low} AND at < {high} ORDER BY at {order}"
            )
            assert paged(host, f"{select} LIMIT {limit}", 200) == [(at,) for at in kept[:limit]]


def test_a_row_that_is_written_while_readers_learn_a_run_is_seen_at_once(host):
    table, rng, stop = new_table(host, QUEUE), random.Random(SEED), threading.Event()
    fill(host, f"DELETE FROM {table} WHERE q = 0 AND at = ?", 3000, "n")
    select = f"SELECT at FROM {table} WHERE q = 0"

    def read():
        while not stop.is_set():
            fill(host, select, 200, in_flight=4)

    reader = threading.Thread(target=read)
    reader.start()
    try:
        for _ in range(scaled(400)):
            at = rng.randrange(3000)
            host.execute(f"INSERT INTO {table} (q, at) VALUES (0, {at})")
            assert column(host, select) == [at]
            host.execute(f"DELETE FROM {table} WHERE q = 0 AND at = {at}")
    finally:
        stop.set()
        reader.join()


def test_expired_and_deleted_rows_give_their_space_back_by_themselves(host):
    tables = [new_table(host, "(k int PRIMARY KEY, v text)") for _ in range(3)]
    for table, ttl, width, count in zip(
        tables, (0, 0, 4), (1000, 20_000, 1000), (3000, 150, 3000), strict=True
    ):
        fill(host, f"UPDATE {table} USING TTL {ttl} SET v = ? WHERE k = ?", count, f"r:{width}", "n")
    host.execute("CALL weft.compact()")
    full = table_file_bytes(host)
    for table in tables[:2]:
        fill(host, f"DELETE FROM {table} WHERE k = ?", 3000, "n")
    wait_until(lambda: table_file_bytes(host) < full / 10, "the space to come back")


def with_sets(host, table, size, ttl=0):
    rng, update = (
        random.Random(SEED),
        host.session.prepare(f"UPDATE {table} USING TTL {ttl} SET s = ? WHERE k = ?"),
    )
    for key in range(10_000 // size):
        host.execute(update, ({rng.randbytes(50).hex() for _ in range(size)}, key))


def with_maps(host, table):
    fill(host, f"UPDATE {table} SET m[?] = ? WHERE k = 0", 1000, "n", "r:1000")


def with_blobs(host, table):
    fill(host, f"UPDATE {table} SET v = ? WHERE k = ?", 50, "r:20000", "n")


@pytest.mark.parametrize(
    "load, removal",
    [
        (partial(with_sets, size=50), "DELETE FROM {} WHERE k = ?"),
        (partial(with_sets, size=1000), "DELETE s FROM {} WHERE k = ?"),
        (partial(with_sets, size=1000, ttl=3), None),
        (with_maps, "DELETE m[?] FROM {} WHERE k = 0"),
        (with_blobs, "DELETE FROM {} WHERE k = ?"),
        (with_blobs, "ALTER TABLE {} DROP v"),
        (with_blobs, "DROP TABLE {}"),
    ],
)
def test_space_comes_back_after_any_removal_and_a_restart(host, load, removal):
    table = new_table(
        host, "(k int PRIMARY KEY, v text, s set<text>, m map<int, text>) WITH gc_grace_seconds = 0"
    )
    load(host, table)
    host.execute("CALL weft.compact()")
    assert table_file_bytes(host) > 500_000 or not removal
    if removal and "?" in removal:
        fill(host, removal.format(table), 1000, "n")
    elif removal:
        host.execute(removal.format(table))
    else:
        wait_until(lambda: not host.rows(f"SELECT k FROM {table}"))
    host.restart()
    wait_until(lambda: table_file_bytes(host) < 300_000, "the space to come back")  # Below 256 KB it stays.


def test_space_comes_back_though_a_stop_cuts_its_compaction_short(host):
    table = new_table(host, "(k int PRIMARY KEY, v text)")
    fill(host, f"UPDATE {table} SET v = ? WHERE k = ?", 30_000, "r:4000", "n")
    host.execute("CALL weft.compact()")
    full = table_file_bytes(host)
    fill(host, f"DELETE FROM {table} WHERE k = ?", 15_000, "n")
    wait_until(lambda: abs(table_file_bytes(host) - full) > full / 20, "the compaction to begin")
    host.restart()
    wait_until(lambda: table_file_bytes(host) < full * 0.7, "the space to come back")
