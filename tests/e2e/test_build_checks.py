"""The checks that guard the build fail when they should: the floors of host/, and the libraries' versions."""

import os
import shutil
import subprocess

import pytest
from harness import ROOT


@pytest.fixture
def sources(tmp_path):
    for folder in ("host", "hooks", "config", "plugin", "docs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    return tmp_path


def layers(folder):
    return subprocess.run([ROOT / "tests/layers"], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(
    "file, included, allowed",
    [
        ("host/exec/new.c", "host/store/store.h", True),
        ("host/cql/select/new.c", "host/cql/cql.h", True),
        ("host/store/new.c", "host/api/api.h", False),
        ("host/cql/select/new.c", "host/wire/reply.h", False),
        ("host/store/new.c", "../api/api.h", False),
        ("host/engine/new.c", "host/engine/embedded/embedded.h", False),
        ("host/engine/embedded/new.c", "host/engine/cassandra/cassandra.h", False),
        ("host/engine/cassandra/new.c", "host/engine/embedded/embedded.h", False),
        ("host/engine/cassandra/driver/new.c", "host/engine/cassandra/leader/lease.h", False),
        ("host/attic/new.c", "host/model/row.h", False),
    ],
)
def test_an_include_may_only_go_down(sources, file, included, allowed):
    (sources / file).parent.mkdir(exist_ok=True)
    (sources / file).write_text(f'#include "{included}"\n')
    done = layers(sources)
    assert (done.returncode, done.stdout.split(":")[0]) == ((0, "") if allowed else (1, file))


def test_an_old_library_is_named_before_anything_is_compiled(tmp_path):
    (tmp_path / "rocksdb.pc").write_text("Name: rocksdb\nDescription: old\nVersion: 6.11.4\n")
    done = subprocess.run(
        ["make", "-j2", "-C", ROOT, f"BUILD={tmp_path}/build"],
        env={"PATH": os.environ["PATH"], "PKG_CONFIG_PATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode != 0 and not list(tmp_path.rglob("*.o"))
    assert (
        "needs rocksdb 7.8 or later, and this system has 6.11.4" in done.stderr and "Debian 12" in done.stderr
    )
