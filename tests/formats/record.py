"""Records FOLDER/data.tar.gz from FOLDER's YAML and scripts. It is run once, by the release that brings a
format: what is recorded then is what tests/e2e/test_formats.py must open for good."""

import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from harness import Host, wait_until


def anonymous(member):
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return None if Path(member.name).name.startswith("LOG") else member


def record(source, host):
    shutil.copy(source / "weft.yaml", host.config)
    host.start().command("cql", "-f", source / "schema.cql", check=True)
    wait_until(lambda: set(host.rows("SELECT state FROM weft.indexes")) == {("ready",)})
    wait_until(lambda: host.rows("SELECT state, pending FROM weft.triggers") == [("following", 0)])
    host.command("trigger", "pause", "people", check=True)
    host.command("cql", "-f", source / "rows.cql", check=True)
    host.kill()
    with tarfile.open(source / "data.tar.gz", "w:gz") as archive:
        for each in [host.folder / "data", *host.folder.glob("mirror.db*")]:
            archive.add(each, each.name, filter=anonymous)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        record(Path(sys.argv[1]), Host(folder))
