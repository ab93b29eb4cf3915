"""Records FOLDER/mirrors.tar.gz: a data directory with its SQLite mirror and a dump of its PostgreSQL one.
Like record.py, it is run once, by the release that brings a format."""

import contextlib
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from harness import Host
from record import anonymous
from sinks import Postgres, Rig

DELIVERED = [
    "CREATE TABLE t (id int PRIMARY KEY, v text, flag int, m map<text, double>)",
    "INSERT INTO t (id, v, m) VALUES (1, 'loom', {'a': NaN})",
    "UPDATE t SET flag = 1 WHERE id = 2",
    "INSERT INTO t (id, v) VALUES (3, 'last good')",
    "ALTER TABLE t DROP flag",
]


def record(target, host, postgres):
    with postgres.connect() as connection:
        connection.execute("CREATE SCHEMA released")
    rig = Rig(host.start())
    rig.run("CREATE KEYSPACE old WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}")
    rig.keyspace = "old"
    pg, lite = {"dsn": postgres.dsn(), "schema": "released"}, {"path": "mirror.db"}
    rig.run(DELIVERED[0])
    rig.weave(
        pg={"table": "old.t", "sink": "postgres", "with": {**pg, "search": ["v"]}},
        lite={"table": "old.t", "sink": "sqlite", "with": {**lite, "search": ["v"]}},
    )
    rig.run(*DELIVERED[1:])
    rig.settle("pg", "lite")
    rig.run("UPDATE t SET v = 'a\0b' WHERE id = 3")
    rig.wait_for("pg", pending=0, failed=1)
    rig.settle("lite")
    for name in ("pg", "lite"):
        rig.call("pause", name)
    rig.run("INSERT INTO t (id, v) VALUES (4, 'loom in the backlog')")
    host.stop()

    command = [postgres.bin / "pg_dump", "--inserts", "--no-owner", "-n", "released", postgres.dsn()]
    lines = subprocess.check_output(command, text=True).splitlines(keepends=True)
    (host.folder / "postgres.sql").write_text("".join(line for line in lines if not line.startswith("\\")))
    with tarfile.open(target, "w:gz") as archive:
        for name in ("data", "mirror.db", "postgres.sql"):
            archive.add(host.folder / name, name, filter=anonymous)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Postgres().start()) as server:
        record(Path(sys.argv[1]) / "mirrors.tar.gz", Host(folder), server)
