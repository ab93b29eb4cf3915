"""`make bench`: writes with and without an index, index queries, a build, and a churned index."""

import argparse
import time

from harness import wait_until
from loadgen import finish_load, load, memory_mb, running_host, show, start_load
from workload import COLUMNS, Workload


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


def by_zip(workload):
    return {"table": workload.table, "columns": ["zip", "state"]}


def writes_and_queries(host, rows, seconds):
    plain, indexed = new_workload(host, "plain", rows), new_workload(host, "indexed", rows)
    weave(host, indexed_by_zip=by_zip(indexed))
    show("insert, no index", plain.insert())
    show("insert, indexed", indexed.insert())
    show("query by one column, 20 rows", indexed.by_one(seconds=seconds))
    show("query by two columns, 10 rows", indexed.by_two(seconds=seconds))
    show("read by primary key", indexed.by_key(seconds=seconds))
    show("update, no index", plain.update(seconds=seconds))
    show("update of the indexed column", indexed.update(seconds=seconds))

    writer = start_load(*indexed.update_arguments(), random=rows, seconds=seconds)
    while writer.poll() is None:
        host.sighup()
        time.sleep(0.1)
    show("the same, with a reload every 100 ms", finish_load(writer))


def churn(host, seconds, changes=150_000):
    """One row takes many values in turn, which leaves a run of deleted entries in its index."""
    for name in "fresh", "churned":
        host.execute(f"CREATE TABLE bench.{name} (id int PRIMARY KEY, v bigint)")
    weave(
        host,
        **{f"{name}_by_v": {"table": f"bench.{name}", "columns": ["v"]} for name in ("fresh", "churned")},
    )
    host.execute(f"INSERT INTO bench.fresh (id, v) VALUES (0, {changes})")
    load(host.port, "UPDATE bench.churned SET v = ? WHERE id = 0", "n", count=changes)
    time.sleep(5)
    for name in "fresh", "churned":
        query = f"SELECT id FROM bench.{name} WHERE v >= 0 AND v <= {changes}"
        show(f"range query, {name} index", load(host.port, query, rows=1, in_flight=32, seconds=seconds))


def build(host, rows, seconds):
    workload = new_workload(host, "large", rows)
    show("insert, no index", workload.insert())
    before = memory_mb(host, "VmHWM")
    took = weave(host, large_by_zip=by_zip(workload))
    print(f"  {'build':<52} {rows / took:>9,.0f} rows/s; peak memory {before:.0f} MB before it, ", end="")
    print(f"{memory_mb(host, 'VmHWM'):.0f} MB after")
    workload.by_one(seconds=2 * seconds)
    show("query by one column, 20 rows", workload.by_one(seconds=seconds))
    show("query by two columns, 10 rows", workload.by_two(seconds=seconds))
    show("read by primary key", workload.by_key(seconds=seconds))
    show("update of the indexed column", workload.update(seconds=seconds))
    host.kill()
    began = time.monotonic()
    host.start().command("cql", "-e", "SELECT * FROM bench.large WHERE id = 0", check=True)
    print(f"  {'from a start after kill -9 to the first answer':<52} {time.monotonic() - began:>9.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=400_000)
    parser.add_argument("--seconds", type=int, default=4, help="of each timed line")
    parser.add_argument("--sync", default="always")
    parser.add_argument(
        "--scale", type=int, nargs="+", metavar="ROWS", help="build and query at these sizes instead"
    )
    options = parser.parse_args()

    for rows in options.scale or [options.rows]:
        print(f"{rows:,} rows, sync: {options.sync}")
        with running_host(options.sync) as host:
            host.new_keyspace("bench")
            if options.scale:
                build(host, rows, options.seconds)
            else:
                writes_and_queries(host, rows, options.seconds)
                churn(host, options.seconds)


if __name__ == "__main__":
    main()
