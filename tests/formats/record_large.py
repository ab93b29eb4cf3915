"""Records FOLDER/large.tar.gz, a data directory with large columns, with the binary of a release."""

import random
import sys
import tarfile
import tempfile
from pathlib import Path

from harness import Host
from record import anonymous

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        target, host = Path(sys.argv[1]), Host(folder)
        host.binary = Path(sys.argv[2]).resolve()
        host.start().new_keyspace("old")
        host.execute("CREATE TABLE old.large (k int PRIMARY KEY, n int, b text, s set<int>)")
        insert = host.session.prepare(
            "INSERT INTO old.large (k, n, b, s) VALUES (?, 0, ?, ?) USING TIMESTAMP 10"
        )
        for key in range(20):
            host.execute(insert, [key, f"{key:02}" * 100_000, set(range(key, key + 500))])
            host.execute(f"UPDATE old.large USING TIMESTAMP 20 SET s = s - {{100}} WHERE k = {key}")
            if key == 9:
                host.execute("CALL weft.compact()")
        host.execute("CREATE TABLE old.shared (k int, c int, b text STATIC, PRIMARY KEY (k, c))")
        host.execute(
            f"INSERT INTO old.shared (k, c, b) VALUES (0, 0, '{random.Random(0).randbytes(10_000).hex()}')"
        )
        host.kill()
        with tarfile.open(target / "large.tar.gz", "w:gz") as archive:
            archive.add(host.folder / "data", "data", filter=anonymous)
