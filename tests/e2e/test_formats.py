"""A data directory that an earlier release wrote opens whole. tests/formats/ has one of each format."""

import contextlib
import datetime
import json
import random
import shutil
import sqlite3
import subprocess
import tarfile
import time

import pytest
from harness import ROOT, SEED, WEFT, scaled, wait_until

pytestmark = pytest.mark.embedded

KEY = """k = 1 AND a = 'a' AND b = 0x00ff AND c = true AND d = -1 AND e = -2 AND f = -3 AND g = -0.5
    AND h = 123e4567-e89b-42d3-a456-426614174000 AND i = 50554d6e-29bb-11e5-b345-feff819cdc9f
    AND j = -123456789012345678901234567890 AND l = 1.25 AND m = '01:02:03' AND n = '::1'
    AND o = {'x': 1} AND p = (1, 'y') AND q = {street: 'Loom Lane', number: 7}"""
SERIES = "sensor = 's' AND day = '2020-01-02'"


@pytest.fixture(params=sorted(ROOT.glob("tests/formats/[0-9]*")), ids=lambda folder: folder.name)
def source(request):
    return request.param


def unpack(archive_path, host):
    shutil.rmtree(host.folder / "data", ignore_errors=True)
    with tarfile.open(archive_path) as archive:
        archive.extractall(host.folder)
    return host


@pytest.fixture
def old(new_host, source):
    host = unpack(source / "data.tar.gz", new_host())
    shutil.copy(source / "weft.yaml", host.config)
    return host.start()


def as_json(host, selection):
    return [json.loads(text) for (text,) in host.rows(f"SELECT JSON {selection}")]


def test_it_has_its_schema_rows_and_tombstones(old):
    assert sorted(old.rows("SELECT id, state, zip, age FROM old.people")) == [
        ("u1", "PA", "18964", None),
        ("u2", "PA", "19103", 30),
        ("ü4", "NY", "", None),
    ]
    options = "FROM system_schema.tables WHERE keyspace_name = 'old' AND table_name = 'people'"
    assert old.rows(f"SELECT comment {options}") == [("who's who",)]
    assert old.rows("SELECT hits FROM old.hits WHERE page = '/'") == [(42,)]
    assert old.rows(f"SELECT CAST(l AS text) FROM old.keys WHERE {KEY}") == [("1.250",)]
    (parts,) = as_json(old, "l, u, d FROM old.parts")
    assert parts == {"l": ["a", "b", "c"], "u": {"street": "Warp Way", "number": 2}, "d": "1mo2d3s"}
    lasts = {1: "one", 2: "two"} if datetime.date.today().year < 2046 else {1: "one"}
    assert old.rows("SELECT m FROM old.parts") == [(lasts,)]

    old.execute(f"UPDATE old.series USING TIMESTAMP 15 SET reading = 9 WHERE {SERIES} AND at = 4000")
    series = old.rows(f"SELECT reading, unit, writetime(reading) FROM old.series WHERE {SERIES}")
    assert series == [(2.5, "°C", 10), (-1.5, "°C", 10)]


def test_it_has_its_indexes_ready(old):
    names = ["by_place", "by_reading", "by_tag", "by_word"]
    ready = [(name, "ready", 1) for name in names]
    wait_until(lambda: sorted(old.rows("SELECT name, state, progress FROM weft.indexes")) == ready)
    assert old.rows("SELECT id FROM old.people WHERE state = 'PA' AND zip > '18'") == [("u1",), ("u2",)]
    assert old.rows("SELECT id FROM old.people WHERE words(casefold(bio)) CONTAINS 'flax'") == [("u2",)]
    assert old.rows("SELECT id FROM old.people WHERE tags CONTAINS 'b'") == [("ü4",), ("u1",)]
    assert old.rows("SELECT reading FROM old.series WHERE sensor = 's' AND reading < 0") == [(-1.5,)]
    for name in names:
        assert old.command("index", "verify", name).returncode == 0
    assert "must be built again" not in old.log(), "an index stopped answering"
    assert "row_token" in old.execute("SELECT * FROM old.by_tag").column_names


def test_it_delivers_its_backlog(old, source):
    resyncs = 0 if source.name == "1" else 1  # Later formats can tell that the directory is a copy.
    status = "SELECT state, pending, resyncs FROM weft.triggers"
    wait_until(lambda: old.rows(status) == [("paused", 8, resyncs)], "six changes and two alterations")
    old.command("trigger", "resume", "people", check=True)
    wait_until(lambda: old.rows(status)[0][:2] == ("following", 0))
    with contextlib.closing(sqlite3.connect(old.folder / "mirror.db", timeout=60)) as mirror:
        mirrored = mirror.execute("SELECT id, zip, age FROM people ORDER BY id").fetchall()
    assert mirrored == [("u1", "18964", None), ("u2", "19103", 30), ("ü4", "", None)]
    assert old.rows(status) == [("following", 0, resyncs)]


def check_large_rows(host):
    host.execute("UPDATE old.large USING TIMESTAMP 15 SET s = s + {100} WHERE k = 3")
    expected = [(key, f"{key:02}" * 100_000, set(range(key, key + 500)) - {100}) for key in range(20)]
    assert sorted(host.rows("SELECT k, b, s FROM old.large")) == expected
    assert host.rows("SELECT c, b FROM old.shared WHERE k = 0") == [
        (0, random.Random(0).randbytes(10_000).hex())
    ]


def test_its_large_columns_are_whole_and_a_read_parts_them_from_their_rows(new_host, source):
    host = unpack(source / "large.tar.gz", new_host()).start()
    check_large_rows(host)
    assert (host.folder / "data/FORMAT").read_text().startswith("weft format 2\n")

    def rows_are_small():
        host.execute("CALL weft.compact()")
        files = [path.read_bytes() for path in host.folder.glob("data/db/*.sst")]
        return sum(len(each) for each in files if b"namerows" in each) < 10_000

    wait_until(rows_are_small)
    check_large_rows(host.restart())


def test_a_kill_at_any_moment_of_the_migration_loses_nothing(new_host):
    host, rng = new_host(), random.Random(SEED)
    for _ in range(scaled(6)):
        unpack(ROOT / "tests/formats/1/large.tar.gz", host)
        with subprocess.Popen([WEFT, "serve", "-c", host.config], stderr=subprocess.DEVNULL) as starting:
            try:
                while "format 2" not in (host.folder / "data/FORMAT").read_text():
                    assert starting.poll() is None
                time.sleep(rng.choice([0, rng.uniform(0, 0.05)]))
            finally:
                starting.kill()
        host.start().execute("SELECT n FROM old.large")
        time.sleep(rng.uniform(0, 0.3))
        host.kill()
        check_large_rows(host.start())
        host.stop()
