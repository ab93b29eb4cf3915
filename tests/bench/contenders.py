"""What `make bench-peers` compares. A contender's `turn` fills a new table, measures, and drops it."""

import contextlib
import re
import subprocess
import tempfile
import time
from pathlib import Path

from cassandra.cluster import Cluster
from harness import BUILD, wait_until
from loadgen import finish_load, running_host, start_load
from nodes import Nodes
from sinks import Postgres
from workload import BY_ZIP, COLUMNS, COVERING_BY_ZIP, ROWS_PER_ZIP, Workload

WEFT, COVERING = "Weft", "Weft, covering"
INSERT, UPDATE, RELOADING = "insert", "update", "update, reloading"
BY_ONE, BY_TWO, BY_KEY = "query by one column", "query by two columns", "read by primary key"

# What makes Cassandra 5 fastest at this workload.
FAST_CASSANDRA = [
    "memtable: {configurations: {default: {class_name: TrieMemtable}}}",
    "memtable_allocation_type: offheap_objects",
    "sstable: {selected_format: bti}",
    "storage_compatibility_mode: NONE",
]
BATCH_COMMIT_LOG = ["commitlog_sync: batch", "commitlog_sync_period: 0ms", "concurrent_writes: 128"]


def measure(workload, seconds, lines, filtering=""):
    """Each line but the first is run twice, and the second counts: caches and compilers are then warm."""
    runs = {
        BY_ONE: workload.by_one,
        BY_TWO: lambda **options: workload.by_two(filtering, **options),
        BY_KEY: workload.by_key,
        UPDATE: workload.update,
    }
    figures = {INSERT: workload.insert()}
    for line, run in runs.items():
        if line in lines:
            run(seconds=1, seed=2)
            figures[line] = run(seconds=seconds)
    return figures


class Weft:
    def __init__(self, name, host, layout):
        self.name, self.host, self.layout = name, host, layout

    def weave(self, version):
        """A reload with a new `version` restarts a plugin, and so swaps the generation."""
        index = {"name": "index", "indexes": {"by_zip": {"table": "bench.t", **self.layout}}}
        guard = {"name": "example", "pointcut": {"tables": ["other.*"]}, "max_length": 100 + version}
        self.host.configure(plugins=[index, guard])
        assert "reloaded" in self.host.sighup()

    def update_while_reloading(self, workload, seconds):
        writer = start_load(*workload.update_arguments(), random=workload.rows, seconds=seconds, seed=3)
        began, reloads = time.monotonic(), 0
        while writer.poll() is None:
            reloads += 1
            self.weave(reloads)
            time.sleep(max(0, began + reloads / 10 - time.monotonic()))
        return finish_load(writer)

    def turn(self, rows, seconds, lines):
        self.host.execute(f"CREATE TABLE bench.t ({COLUMNS})")
        self.weave(0)
        wait_until(lambda: self.host.rows("SELECT state FROM weft.indexes") == [("ready",)])
        workload = Workload(self.host.port, "bench.t", rows)
        figures = measure(workload, seconds, lines)
        if self.name == WEFT:
            figures[RELOADING] = self.update_while_reloading(workload, seconds)
        self.host.execute("DROP TABLE bench.t")
        self.host.execute("CALL weft.compact()")
        return figures


class CassandraIndex:
    def __init__(self, name, session, port, statements, filtering="", by_zip=None):
        self.name, self.session, self.port, self.statements = name, session, port, statements
        self.filtering, self.by_zip = filtering, by_zip

    def turn(self, rows, seconds, lines):
        replication = "{'class': 'SimpleStrategy', 'replication_factor': 1}"
        self.session.execute(f"CREATE KEYSPACE bench WITH replication = {replication}")
        for statement in f"CREATE TABLE bench.t ({COLUMNS})", *self.statements:
            self.session.execute(statement)
        workload = Workload(self.port, "bench.t", rows, self.by_zip)
        # A view has one column of its table in its key, and so cannot serve two.
        figures = measure(workload, seconds, lines - {BY_TWO} if self.by_zip else lines, self.filtering)
        self.session.execute("DROP KEYSPACE bench")
        return figures


def cassandra_indexes(session, port):
    sai = [f"CREATE INDEX ON bench.t ({column}) USING 'sai'" for column in ("zip", "state")]
    view = """CREATE MATERIALIZED VIEW bench.by_zip AS SELECT * FROM bench.t
              WHERE zip IS NOT NULL AND id IS NOT NULL PRIMARY KEY (zip, id)"""
    return [
        # The second index slows SAI's writes and is no help to its queries of one column.
        CassandraIndex("SAI", session, port, sai[:1], " ALLOW FILTERING"),
        CassandraIndex("SAI on both", session, port, sai),
        CassandraIndex("legacy index", session, port, ["CREATE INDEX ON bench.t (zip)"], " ALLOW FILTERING"),
        CassandraIndex("view", session, port, [view], by_zip="bench.by_zip"),
    ]


class PostgresBtree:
    """pgbench has no pipeline of separate transactions, so it has a connection for each request."""

    name = "PostgreSQL"
    CLIENTS = 32

    def __init__(self, server):
        self.server = server

    def run(self, statement, rows, seconds):
        with tempfile.TemporaryDirectory() as folder:
            script = Path(folder) / "script"
            script.write_text(f"\\set n random(0, {rows - 1})\n\\set r random(0, {rows - 1})\n{statement};\n")
            options = ["--no-vacuum", "--protocol=prepared", f"--client={self.CLIENTS}", f"--time={seconds}"]
            options += ["--log", f"--log-prefix={folder}/log", f"--file={script}", self.server.dsn()]
            done = subprocess.run([self.server.bin / "pgbench", *options], capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            (log,) = Path(folder).glob("log.*")
            latencies = sorted(int(line.split()[2]) for line in log.read_text().splitlines())
        rate = float(re.search(r"tps = ([\d.]+)", done.stdout).group(1))
        return {"rate": rate, "p99_ms": latencies[len(latencies) * 99 // 100] / 1000}

    def turn(self, rows, seconds, lines):
        zips = rows // ROWS_PER_ZIP

        def zip_of(number):
            return f"rpad(({number} % {zips})::text, 10, 'a')"

        def state_of(number):
            return f"rpad(({number} / {zips} % 2)::text, 2, 'a')"

        row = f"SELECT n, {zip_of('n')}, {state_of('n')}, rpad(n::text, 110, md5(n::text))"
        by_one = f"SELECT * FROM t WHERE zip = {zip_of(':n')}"
        statements = {
            BY_ONE: by_one,
            BY_TWO: f"{by_one} AND state = {state_of(':n')}",
            BY_KEY: "SELECT * FROM t WHERE id = :n",
            UPDATE: f"UPDATE t SET zip = {zip_of(':r')} WHERE id = :n",
        }
        with self.server.connect() as sql:
            sql.execute(f"CREATE TABLE t ({COLUMNS}); CREATE INDEX ON t (zip, state)")
            sql.execute("CREATE SEQUENCE ids MINVALUE 0 OWNED BY t.id")
            figures = {INSERT: self.run(f"INSERT INTO t {row} FROM nextval('ids') n", rows, seconds)}
            sql.execute(f"TRUNCATE t; INSERT INTO t {row} FROM generate_series(0, {rows - 1}) n")
            sql.execute("VACUUM ANALYZE t")
            for line, statement in statements.items():
                if line in lines:
                    figures[line] = self.run(statement, rows, seconds)
            sql.execute("DROP TABLE t")
        return figures


@contextlib.contextmanager
def contenders(sync):
    """All of them, running, with the durability of Weft's setting `sync`."""
    always = sync == "always"
    with contextlib.ExitStack() as stack:
        host = stack.enter_context(running_host(sync))
        host.new_keyspace("bench")
        wefts = [Weft(WEFT, host, BY_ZIP), Weft(COVERING, host, COVERING_BY_ZIP)]
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir=BUILD))
        settings = FAST_CASSANDRA + (BATCH_COMMIT_LOG if always else [])
        (node,) = stack.enter_context(Nodes(folder, 1, settings, "4G", "-XX:+UseParallelGC"))
        session = stack.enter_context(Cluster([node.host], port=node.port, protocol_version=4)).connect()
        session.default_timeout = 120
        postgres = Postgres("shared_buffers=256MB", f"synchronous_commit={'on' if always else 'off'}").start()
        stack.callback(postgres.close)
        yield [*wefts, *cassandra_indexes(session, node.port), PostgresBtree(postgres)]
