"""`make bench-changes`: small changes to large rows, and reads past deleted ones, each beside the same on a
small or fresh table."""

import argparse
import itertools
import random
import statistics
import time

from damage import table_file_bytes
from harness import wait_until
from indexes import note, wait_until_idle
from indexing import on, plugins, wait_for
from loadgen import load, running_host

ELEMENTS, DELETES, TURNS = 100_000, 200_000, 3
STATEMENTS = {
    "update an int": ("UPDATE {} SET n = ? WHERE k = 0", "n"),
    "add to the collection": ("UPDATE {} SET s[?] = 0 WHERE k = 0", "n"),
    "read the int": ("SELECT n FROM {} WHERE k = 0",),
}


def compare(label, run, tables):
    """`run` gives a table's figures. The first table is the yardstick."""
    runs = [[1e6 / run(table)["rate"] for table in tables] for _ in range(TURNS)]
    base, *others = map(statistics.median, zip(*runs, strict=True))
    note(label, f"{base:>7.1f} µs" + "".join(f"{each / base:>11.1f}x" for each in others))


def fill_rows(host, prefix):
    """A collection is a map here, since the load generator binds no sets. Their cells are alike."""
    tables = [f"bench.{prefix}_{kind}" for kind in ("small", "blob", "full", "emptied")]
    for table in tables:
        host.execute(f"CREATE TABLE {table} (k int PRIMARY KEY, n int, b blob, s map<int, int>)")
        host.execute(f"INSERT INTO {table} (k, n) VALUES (0, 0)")
    blob = host.session.prepare(f"UPDATE {tables[1]} SET b = ? WHERE k = 0")
    host.execute(blob, [random.randbytes(8 << 20)])
    for table in tables[2:]:
        load(host.port, f"UPDATE {table} SET s[?] = 0 WHERE k = 0", "n", first=1 << 30, count=ELEMENTS)
    load(host.port, f"DELETE s[?] FROM {tables[3]} WHERE k = 0", "n", first=1 << 30, count=ELEMENTS)
    return tables


def follow(host, tables):
    names = [table.split(".")[1] for table in tables]
    mirrors = {
        name: {"table": table, "columns": ["n"], "sink": "sqlite", "with": {"path": f"{name}.db"}}
        for name, table in zip(names, tables, strict=True)
    }
    indexes = {f"{name}_by_n": on(table, "n") for name, table in zip(names, tables, strict=True)}
    host.reload(plugins=[*plugins(indexes), {"name": "trigger", "triggers": mirrors}])
    for name in names:
        wait_for(host, f"{name}_by_n")
    wait_until(lambda: set(host.rows("SELECT state FROM weft.triggers")) == {("following",)})
    for name in names:
        host.command("trigger", "pause", name, check=True)


def large_rows(host, prefix, count):
    tables = fill_rows(host, prefix)
    if prefix == "followed":
        follow(host, tables)
    wait_until_idle(host)
    note(prefix, f"{'small row':>10}{'8 MB blob':>12}{'100,000':>12}{'emptied':>12}")
    firsts = itertools.count(0, count)
    for label, (statement, *patterns) in STATEMENTS.items():

        def run(table, statement=statement, patterns=patterns):
            # The small row's collection stays small: it is given the same few elements.
            own = ["n%8"] if table == tables[0] and "s[" in statement else patterns
            return load(
                host.port, statement.format(table), *own, first=next(firsts), count=count, in_flight=32
            )

        compare(f"  {label}", run, tables)


def queues(host, seconds):
    tables = "bench.fresh", "bench.used"
    for table in tables:
        host.execute(f"CREATE TABLE {table} (q int, at int, status int, PRIMARY KEY (q, at))")
    host.reload(
        plugins=plugins({f"by_status{n}": on(table, "status", "at") for n, table in enumerate(tables)})
    )
    for n, table in enumerate(tables):
        wait_for(host, f"by_status{n}")
        first = 0 if n else DELETES
        insert = f"INSERT INTO {table} (q, at, status) VALUES (0, ?, 0)"
        load(host.port, insert, "n", first=first, count=DELETES + 1000 - first)
    load(host.port, "DELETE FROM bench.used WHERE q = 0 AND at = ?", "n", count=DELETES)
    note(f"after {DELETES:,} deletes", f"{'fresh':>10}{'used':>12}")
    for label, where in ("the head of a queue", "q = 0"), ("the same by a status index", "status = 0"):

        def run(table, where=where):
            select = f"SELECT at FROM {table} WHERE {where} ORDER BY at LIMIT 10"
            return load(host.port, select, rows=10, in_flight=32, seconds=seconds)

        compare(f"  {label}", run, tables)


def expiry(host, rows=200_000, ttl=15):
    host.execute("CREATE TABLE bench.brief (k int PRIMARY KEY, v text)")
    load(host.port, f"UPDATE bench.brief USING TTL {ttl} SET v = ? WHERE k = ?", "n:1000", "n", count=rows)
    expired, full = time.monotonic() + ttl, table_file_bytes(host)
    wait_until(lambda: table_file_bytes(host) < full / 10, "the space to come back", deadline=300)
    sizes = f"{full >> 20} MB became {table_file_bytes(host) >> 20}"
    note("expired rows", f"{sizes}, {time.monotonic() - expired:.1f} s after the last expired")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=20_000, help="requests in each run on a large row")
    parser.add_argument("--seconds", type=int, default=1, help="of each run on a queue")
    options = parser.parse_args()
    for part in (
        lambda host: large_rows(host, "plain", options.count),
        lambda host: large_rows(host, "followed", options.count),
        lambda host: queues(host, options.seconds),
        expiry,
    ):
        with running_host("periodic") as host:
            host.new_keyspace("bench")
            part(host)


if __name__ == "__main__":
    main()
