"""`make bench`: writes with and without an index, index queries, and a churned index.
`make bench-scale`: how builds and queries hold up as the table grows."""

import argparse
import itertools
import statistics
import time

from harness import wait_until
from loadgen import cpu_seconds, finish_load, load, memory_mb, running_host, show, start_load
from workload import BY_ZIP, COLUMNS, COVERING_BY_ZIP, Workload

RUNS = 3


def median_run(run, **options):
    return sorted((run(**options) for _ in range(RUNS)), key=lambda figures: figures["rate"])[RUNS // 2]


def wait_until_idle(host):
    """So that one line's compactions are not charged to the next."""

    def is_idle():
        before = cpu_seconds(host.process.pid)
        time.sleep(0.5)
        return cpu_seconds(host.process.pid) - before < 0.02

    wait_until(is_idle, "compaction to end", deadline=600)


def note(label, text):
    print(f"  {label:<52} {text}", flush=True)


def weave(host, **indexes):
    """Weaves the indexes, and returns the seconds until all were ready."""
    began = time.monotonic()
    host.reload(plugins=[{"name": "index", "indexes": indexes}])
    states = "SELECT state FROM weft.indexes"
    wait_until(lambda: set(host.rows(states)) == {("ready",)}, "the build", deadline=1800)
    return time.monotonic() - began


def new_workload(host, name, rows):
    host.execute(f"CREATE TABLE bench.{name} ({COLUMNS})")
    return Workload(host.port, f"bench.{name}", rows)


def writes_and_queries(host, rows, seconds):
    plain, indexed = new_workload(host, "plain", rows), new_workload(host, "indexed", rows)
    weave(host, indexed_by_zip={"table": indexed.table, **BY_ZIP})
    show("insert, no index", plain.insert())
    show("insert, indexed", indexed.insert())
    wait_until_idle(host)
    show("query by one column, 20 rows", median_run(indexed.by_one, seconds=seconds))
    show("query by two columns, 10 rows", median_run(indexed.by_two, seconds=seconds))
    show("read by primary key", median_run(indexed.by_key, seconds=seconds))
    show("update, no index", median_run(plain.update, seconds=seconds))
    show("update of the indexed column", median_run(indexed.update, seconds=seconds))

    writer = start_load(*indexed.update_arguments(), random=rows, seconds=seconds)
    while writer.poll() is None:
        host.sighup()
        time.sleep(0.1)
    show("the same, with a reload every 100 ms", finish_load(writer))


def churn(host, seconds, changes=150_000):
    """One row takes many values in turn, which leaves a run of deleted entries in its index. Another
    index is written gently throughout, so that the host is never idle."""
    names = "fresh", "churned", "other"
    for name in names:
        host.execute(f"CREATE TABLE bench.{name} (id int PRIMARY KEY, v bigint)")
    weave(host, **{f"{name}_by_v": {"table": f"bench.{name}", "columns": ["v"]} for name in names})
    host.execute(f"INSERT INTO bench.fresh (id, v) VALUES (0, {changes})")

    def query(name):
        statement = f"SELECT id FROM bench.{name} WHERE v >= 0 AND v <= {changes}"
        return load(host.port, statement, rows=1, in_flight=32, seconds=seconds)

    update = "UPDATE bench.{} SET v = ? WHERE id = 0".format
    with start_load(host.port, update("other"), "n", rate=50, count=changes) as gentle:
        try:
            load(host.port, update("churned"), "n", count=changes)
            show(f"range query, just after {changes:,} changes", query("churned"))
            show("the same on a fresh index", query("fresh"))
        finally:
            gentle.kill()


def build(host, workload, layout):
    """In a process of its own, so that the peak is the build's. Returns seconds, CPU seconds, and the
    MB at rest and at the peak."""
    host.configure(plugins=[{"name": "index"}]).restart()
    workload.port = host.port
    host.command("index", "drop", "large_by_zip")
    time.sleep(3)  # Its files go after a pause.
    wait_until_idle(host)
    cpu, rest = cpu_seconds(host.process.pid), memory_mb(host)
    took = weave(host, large_by_zip={"table": workload.table, **layout})
    return took, cpu_seconds(host.process.pid) - cpu, rest, memory_mb(host, "VmHWM")


def at_scale(host, rows, seconds, builds):
    """Returns the rate of each read."""
    workload, rates = new_workload(host, "large", rows), {}

    def read(label, run):
        wait_until_idle(host)
        run(seconds=2 * seconds, seed=2)  # Fills the cache.
        seeds = itertools.count(3)
        rates[label] = median_run(lambda: run(seconds=seconds, seed=next(seeds)))
        show(label, rates[label])

    show("insert, no index", workload.insert())
    note("build, covering", f"{rows / build(host, workload, COVERING_BY_ZIP)[0]:>9,.0f} rows/s")
    read("query for 20 rows, covered", workload.by_one)
    note("memory", f"{memory_mb(host, 'VmHWM'):>9.0f} MB at most")
    runs = [build(host, workload, BY_ZIP) for _ in range(builds)]
    took, cpu, rest, peak = map(statistics.median, zip(*runs, strict=True))
    note("build", f"{rows / took:>9,.0f} rows/s, {cpu / rows * 1e6:.1f} µs of CPU a row")
    note("memory", f"{rest:>9.0f} MB at rest, {peak:.0f} MB at the build's peak")
    read("query for 20 rows, not covered", workload.by_one)
    read("query by two columns, 10 rows", workload.by_two)
    read("read by primary key", workload.by_key)
    note("memory", f"{memory_mb(host, 'VmHWM'):>9.0f} MB at most")
    show("update of the indexed column", workload.update(seconds=seconds))
    host.kill()
    began = time.monotonic()
    host.start().command("cql", "-e", "SELECT * FROM bench.large WHERE id = 0", check=True)
    note("from a start after kill -9 to the first answer", f"{time.monotonic() - began:>9.2f} s")
    churn(host, seconds)
    return {label: figures["rate"] for label, figures in rates.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=400_000)
    parser.add_argument("--seconds", type=int, default=2, help="of each timed run")
    parser.add_argument("--sync", default="always")
    parser.add_argument(
        "--scale", type=int, nargs="+", metavar="ROWS", help="build and query at these sizes instead"
    )
    parser.add_argument("--builds", type=int, default=RUNS, help="at each size; the median is shown")
    options = parser.parse_args()

    sizes = []
    for rows in options.scale or [options.rows]:
        print(f"{rows:,} rows, sync: {options.sync}")
        with running_host(options.sync) as host:
            host.new_keyspace("bench")
            if options.scale:
                sizes.append((rows, at_scale(host, rows, options.seconds, options.builds)))
            else:
                writes_and_queries(host, rows, options.seconds)
                churn(host, options.seconds)
    for (few, rates), (many, later_rates) in itertools.pairwise(sizes):
        print(f"{many:,} rows against {few:,}")
        for label, rate in rates.items():
            note(label, f"{later_rates[label] / rate:>9.0%}")


if __name__ == "__main__":
    main()
