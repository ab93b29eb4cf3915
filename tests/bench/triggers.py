"""`make bench-triggers`: a PostgreSQL mirror's lag, what a backlog costs writers, and how fast it drains.

PostgreSQL has its default settings, so each batch is synced. A row is about 130 bytes.
"""

import argparse
import statistics
import time

from harness import wait_until
from loadgen import load, memory_mb, running_host
from sinks import Postgres, PostgresMirror, Rig

TABLE = "CREATE TABLE t (id bigint PRIMARY KEY, sent bigint, name text)"


def report(label, figure):
    print(f"  {label:<52} {figure}", flush=True)


def write(rig, rows, **options):
    """Goes round the same rows, so that the table stays one size and every write is a change."""
    statement = f"INSERT INTO {rig.table} (id, sent, name) VALUES (?, ?, ?)"
    return load(rig.host.port, statement, f"n%{rows}", "t", "r:110", **options)


def lag(rig, mirror, seconds):
    """From the client's sending a write to PostgreSQL's committing it."""
    count = 1000 * seconds
    written = write(rig, count, count=count, rate=1000)
    rig.settle("pg")
    [found] = mirror.query("""
        SELECT count(*) AS rows, percentile_cont(ARRAY[0.5, 0.99]) WITHIN GROUP (
            ORDER BY extract(epoch FROM pg_xact_commit_timestamp(xmin)) * 1000 - sent / 1000.0) AS lags
        FROM t""")
    assert found["rows"] == count, found
    report(
        f"lag at {written['rate']:,.0f} writes a second",
        "p50 {:.1f} ms, p99 {:.1f} ms".format(*found["lags"]),
    )


def writers(rig, rows, before_each=lambda: None):
    """The median rate of five passes over the table, and the host's memory after them."""
    rates = []
    for _ in range(5):
        before_each()
        rates.append(write(rig, rows, count=rows)["rate"])
    return statistics.median(rates), memory_mb(rig.host)


def backlog(rig, rows, changes):
    def empty_the_log():
        rig.call("resync", "pg", "--skip-backlog")
        rig.wait_for("pg", log_bytes=0)

    rig.call("pause", "pg")
    writers(rig, rows, empty_the_log)  # Fills the table and the host's caches.
    rate, memory = writers(rig, rows, empty_the_log)
    report("writes, from an empty backlog", f"{rate:,.0f} /s, {memory:.0f} MB")
    write(rig, rows, count=changes)
    pending = rig.status("pg").pending
    later_rate, memory = writers(rig, rows)
    report(
        f"writes, with a backlog of {pending:,}",
        f"{later_rate:,.0f} /s ({later_rate / rate - 1:+.0%}), {memory:.0f} MB",
    )


def drain(rig, mirror):
    before, began = rig.status("pg"), time.monotonic()
    rig.call("resume", "pg")
    end = before.position + before.pending
    wait_until(lambda: rig.status("pg").position >= end, "the backlog to drain", deadline=3600)
    rate = before.pending / (time.monotonic() - began)
    report(f"delivery of {before.pending:,} changes", f"{rate:,.0f} /s, {memory_mb(rig.host):.0f} MB")

    rig.settle("pg")
    [mirrored] = mirror.query("SELECT count(*) AS rows, sum(sent) AS sent FROM t")
    sent = [value for (value,) in rig.host.rows(f"SELECT sent FROM {rig.table}")]
    assert mirrored == {"rows": len(sent), "sent": sum(sent)}, "the mirror differs from the table"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000, help="in the table")
    parser.add_argument("--backlog", type=int, default=5_000_000, help="changes")
    parser.add_argument("--seconds", type=int, default=20, help="of measuring lag")
    options = parser.parse_args()

    postgres = Postgres("track_commit_timestamp=on").start()
    try:
        with running_host() as host:
            rig, mirror = Rig(host), PostgresMirror(postgres)
            rig.run(TABLE)
            rig.weave(pg=mirror.trigger(rig.table))
            lag(rig, mirror, options.seconds)
            backlog(rig, options.rows, options.backlog)
            drain(rig, mirror)
    finally:
        postgres.close()


if __name__ == "__main__":
    main()
