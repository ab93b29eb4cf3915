"""`make bench-triggers`: a PostgreSQL mirror's lag, what a backlog costs writers, and how fast it drains.

PostgreSQL has its default settings, so each batch is synced. A row is about 130 bytes. Writes go
round the same rows, so that the table stays one size, every write is a change, and no two changes
of a batch are of one row.
"""

import argparse
import statistics
import time

from harness import wait_until
from loadgen import cpu_seconds, load, memory_mb, running_host
from sinks import Postgres, PostgresMirror, Rig

TABLE = "CREATE TABLE t (id bigint PRIMARY KEY, sent bigint, name text)"
PASSES = 5


def report(label, figure):
    print(f"  {label:<52} {figure}", flush=True)


def write(rig, rows, **options):
    statement = f"INSERT INTO {rig.table} (id, sent, name) VALUES (?, ?, ?)"
    return load(rig.host.port, statement, f"n%{rows}", "t", "r:110", **options)


def lag(rig, mirror, seconds):
    """From the client's sending a write to the time of PostgreSQL's commit."""
    count = 1000 * seconds
    written = write(rig, count, count=count, rate=1000)
    rig.settle("pg")
    [found] = mirror.query("""
        SELECT count(*) AS rows, percentile_cont(ARRAY[0.5, 0.99]) WITHIN GROUP (
            ORDER BY extract(epoch FROM pg_xact_commit_timestamp(xmin)) * 1000 - sent / 1000.0) AS lags
        FROM t""")
    assert found["rows"] == count, found
    figure = "p50 {:.1f} ms, p99 {:.1f} ms".format(*found["lags"])
    report(f"lag at {written['rate']:,.0f} writes a second", figure)


def writers(rig, rows, before_each=lambda: None):
    """Medians over passes through the table: the rate, the host's CPU for a write, and its memory."""
    passes = []
    for _ in range(PASSES):
        before_each()
        cpu = cpu_seconds(rig.host.process.pid)
        rate = write(rig, rows, count=rows)["rate"]
        passes.append((rate, (cpu_seconds(rig.host.process.pid) - cpu) / rows * 1e6, memory_mb(rig.host)))
    return [statistics.median(figures) for figures in zip(*passes, strict=True)]


def backlog(rig, rows, changes):
    def empty_the_log():
        rig.call("resync", "pg", "--skip-backlog")
        rig.wait_for("pg", log_bytes=0)

    figures = "{:,.0f} /s, {:.1f} us of CPU each, {:.0f} MB"
    rig.call("pause", "pg")
    writers(rig, rows, empty_the_log)  # Fills the table and the host's caches.
    empty = writers(rig, rows, empty_the_log)
    report("writes, from an empty backlog", figures.format(*empty))

    memory = []
    for _ in range(PASSES):
        write(rig, rows, count=changes // PASSES)
        memory.append(f"{memory_mb(rig.host):.0f}")
    now = rig.status("pg")
    report(f"memory as the backlog grows to {now.log_bytes / 2**20:,.0f} MB", ", ".join(memory) + " MB")
    full = writers(rig, rows)
    report(f"writes, with a backlog of {now.pending:,}", figures.format(*full))
    report("  against an empty one", f"{full[0] / empty[0] - 1:+.0%} in rate, {full[2] - empty[2]:+.0f} MB")


def drain(rig, mirror, seconds):
    """Delivers the backlog, or as much of it as the time allows. A copy then takes the rest's place."""
    [backend] = mirror.query("SELECT pid FROM pg_stat_activity WHERE application_name = 'weft'")
    pids = [rig.host.process.pid, backend["pid"]]
    before, began, cpu = rig.status("pg"), time.monotonic(), [cpu_seconds(pid) for pid in pids]
    rig.call("resume", "pg")

    def delivered():
        return rig.status("pg").position - before.position

    def is_over():
        return delivered() >= before.pending or time.monotonic() - began > seconds

    wait_until(is_over, "the backlog to drain", deadline=seconds * 2)
    count, took = delivered(), time.monotonic() - began
    report(f"delivery of {count:,} changes", f"{count / took:,.0f} /s, {memory_mb(rig.host):.0f} MB")
    each = [(cpu_seconds(pid) - start) / count * 1e6 for pid, start in zip(pids, cpu, strict=True)]
    report("  CPU for each", "{:.1f} us in the host, {:.1f} us in PostgreSQL".format(*each))

    if count < before.pending:
        rig.call("resync", "pg", "--skip-backlog")
    rig.settle("pg")
    [mirrored] = mirror.query("SELECT count(*) AS rows, sum(sent) AS sent FROM t")
    sent = [value for (value,) in rig.host.rows(f"SELECT sent FROM {rig.table}")]
    assert mirrored == {"rows": len(sent), "sent": sum(sent)}, "the mirror differs from the table"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000, help="in the table")
    parser.add_argument("--backlog", type=int, default=5_000_000, help="changes")
    parser.add_argument("--lag-seconds", type=int, default=15, help="of measuring lag")
    parser.add_argument("--drain-seconds", type=int, default=45, help="of delivering the backlog, at most")
    options = parser.parse_args()

    postgres = Postgres("track_commit_timestamp=on").start()
    try:
        with running_host() as host:
            rig, mirror = Rig(host), PostgresMirror(postgres)
            rig.run(TABLE)
            rig.weave(pg=mirror.trigger(rig.table))
            lag(rig, mirror, options.lag_seconds)
            backlog(rig, options.rows, options.backlog)
            drain(rig, mirror, options.drain_seconds)
    finally:
        postgres.close()


if __name__ == "__main__":
    main()
