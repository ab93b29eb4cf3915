"""`make bench-cassandra`: Weft in front of one Cassandra node, beside that node alone, its view and SAI."""

import argparse
import collections
import contextlib
import json
import statistics
import tempfile
from pathlib import Path

from cluster import Cassandra
from contenders import BY_KEY, BY_ONE, BY_TWO, COVERING, FAST_CASSANDRA, INSERT, UPDATE
from harness import BUILD, Host
from indexing import weave
from loadgen import cpu_seconds
from nodes import Nodes
from workload import BY_ZIP, COLUMNS, COVERING_BY_ZIP, Workload

DIRECT, PLAIN, INDEXED, VIEW, SAI, SAI_ON_BOTH = (
    "direct",
    "Weft",
    "Weft, indexed",
    "view",
    "SAI",
    "SAI on both",
)
LINES = {
    DIRECT: [BY_KEY, UPDATE],
    PLAIN: [BY_KEY, UPDATE],
    INDEXED: [BY_ONE, BY_TWO, UPDATE],
    COVERING: [BY_ONE, UPDATE],
    VIEW: [BY_ONE, UPDATE],
    SAI: [BY_ONE, BY_TWO, UPDATE],
    SAI_ON_BOTH: [BY_TWO],
}
THROUGH_WEFT = PLAIN, INDEXED, COVERING
LAYOUTS = {INDEXED: BY_ZIP, COVERING: {**COVERING_BY_ZIP, "partition": 1, "buckets": 1}}
# The line, Weft's contender, the peers of which the fastest counts, and the ratio aimed at.
TARGETS = [
    (INSERT, PLAIN, [DIRECT], 0.8),
    (UPDATE, PLAIN, [DIRECT], 0.8),
    (BY_KEY, PLAIN, [DIRECT], 0.8),
    (UPDATE, INDEXED, [VIEW], 0.8),
    (BY_ONE, COVERING, [VIEW], 0.7),
    (BY_TWO, INDEXED, [SAI_ON_BOTH], 3),
    (BY_TWO, INDEXED, [SAI], 3),
]


class Bench:
    def __init__(self, node, cassandra, host, options):
        self.node, self.cassandra, self.host, self.options = node, cassandra, host, options
        self.results = collections.defaultdict(lambda: collections.defaultdict(list))

    def table(self, name, keyspace, rows):
        """Makes the contender's table, empty, and returns its workload."""
        table, through_weft = f"{keyspace}.t", name in THROUGH_WEFT
        maker = self.host if through_weft else self.cassandra
        maker.new_keyspace(keyspace)
        maker.execute(f"CREATE TABLE {table} ({COLUMNS})")
        for column in {SAI: ["zip"], SAI_ON_BOTH: ["zip", "state"]}.get(name, []):
            maker.execute(f"CREATE INDEX ON {table} ({column}) USING 'sai'")
        if name in LAYOUTS:
            self.indexes[f"{keyspace}_by_zip"] = {"table": table, **LAYOUTS[name], **self.options.layout}
            weave(self.host, **self.indexes)
        if name == VIEW:
            maker.execute(f"""CREATE MATERIALIZED VIEW {keyspace}.by_zip AS SELECT * FROM {table}
                              WHERE zip IS NOT NULL AND id IS NOT NULL PRIMARY KEY (zip, id)""")
        port = self.host.port if through_weft else self.node.port
        return Workload(port, table, rows, f"{keyspace}.by_zip" if name == VIEW else None)

    def spent(self):
        ((reads, writes),) = self.host.rows("SELECT reads, writes FROM weft.cassandra")
        node, host = (cpu_seconds(each.process.pid) * 1e6 for each in (self.node, self.host))
        return {"reads": reads, "writes": writes, "node_us": node, "host_us": host}

    def measure(self, line, name, run, **options):
        before = self.spent()
        figures = run(**options)
        figures |= {key: (total - before[key]) / figures["count"] for key, total in self.spent().items()}
        self.results[line][name].append(figures)

    def run(self, prefix, rows, turns, seconds):
        """Each line is run for every contender in turn, so that they meet the same conditions."""
        self.results.clear()
        self.indexes = {}
        chosen = [name for name in LINES if not self.options.only or name in self.options.only]
        workloads = {name: self.table(name, f"{prefix}{n}", rows) for n, name in enumerate(chosen)}
        for turn in range(turns):
            for name, workload in workloads.items():
                first, end = rows * turn // turns, rows * (turn + 1) // turns
                self.measure(INSERT, name, workload.insert, first=first, count=end - first)
        for line in BY_KEY, BY_ONE, BY_TWO, UPDATE:
            print(f"{prefix}: {line}", flush=True)
            for turn in range(turns):
                for name, workload in workloads.items():
                    runs = {
                        BY_KEY: workload.by_key,
                        BY_ONE: workload.by_one,
                        BY_TWO: workload.by_two,
                        UPDATE: workload.update,
                    }
                    filtering = {"suffix": " ALLOW FILTERING"} if (line, name) == (BY_TWO, SAI) else {}
                    if line in LINES[name]:
                        self.measure(line, name, runs[line], seconds=seconds, seed=turn + 1, **filtering)
        for n, name in enumerate(chosen):
            (self.host if name in THROUGH_WEFT else self.cassandra).execute(f"DROP KEYSPACE {prefix}{n}")

    def median(self, line, name, figure="rate"):
        return statistics.median(each[figure] for each in self.results[line][name])

    def show(self):
        print(
            f"\n{'':<38}{'a second':>9}{'spread':>8}{'p99 ms':>8}"
            "  CPU µs: node  host   requests: reads  writes"
        )
        for line, by_name in self.results.items():
            for n, (name, runs) in enumerate(by_name.items()):
                rate, p99, node, host, reads, writes = (
                    self.median(line, name, figure)
                    for figure in ("rate", "p99_ms", "node_us", "host_us", "reads", "writes")
                )
                spread = (max(each["rate"] for each in runs) - min(each["rate"] for each in runs)) / rate
                own = f"{host:>6.0f}{reads:>18.2f}{writes:>8.2f}" if name in THROUGH_WEFT else ""
                print(
                    f"{'' if n else line:<23}{name:<15}{rate:>9,.0f}{spread:>8.0%}{p99:>8.1f}"
                    f"{node:>14.0f}{own}"
                )
        print()
        for line, name, peers, target in TARGETS:
            present = [peer for peer in peers if peer in self.results[line]]
            if present and name in self.results[line]:
                best = max(present, key=lambda peer, line=line: self.median(line, peer))
                ratio = self.median(line, name) / self.median(line, best)
                label = f"{line}: {name} against {best}"
                print(f"{label:<58}{ratio:>5.2f}x of {target}x: {'met' if ratio >= target else 'MISSED'}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=400_000)
    parser.add_argument("--seconds", type=int, default=2, help="of each timed run")
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=LINES, metavar="NAME")
    parser.add_argument(
        "--layout", type=json.loads, default={}, metavar="JSON", help="more keys of the index"
    )
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=BUILD)))
        (node,) = stack.enter_context(Nodes(folder, 1, FAST_CASSANDRA, "4G", "-XX:+UseParallelGC"))
        cassandra = stack.enter_context(contextlib.closing(Cassandra([node.address])))
        host = Host(folder / "host", {"engine": "cassandra", "hosts": [node.address]}).start()
        stack.callback(host.stop)
        bench = Bench(node, cassandra, host, options)
        bench.run("warming", options.rows // 8, 1, options.seconds)
        bench.run("measuring", options.rows, options.turns, options.seconds)
        bench.show()


if __name__ == "__main__":
    main()
