"""Damage and failures of the embedded engine: what is refused, what status shows, and what salvage saves."""

import contextlib
import errno
import itertools
import os
import random
import resource
import shutil
import sqlite3
import tarfile

import pytest
from cassandra.protocol import ServerError
from damage import (
    contents,
    flip,
    insert,
    largest,
    problem,
    stop_with_failure,
    try_to_start,
    value_of,
    with_tables,
)
from disks import FaultyDisk
from harness import BUILD, ROOT, SEED, scaled, wait_until, weft
from test_metrics import await_port, get

pytestmark = pytest.mark.embedded

INDEX = {"name": "index", "indexes": {"by_v": {"table": "ks.t", "columns": ["v"]}}}
MIRROR = {"table": "ks.t", "sink": "sqlite", "with": {"path": "mirror.db", "table": "t"}}
TRIGGER = {"name": "trigger", "triggers": {"mirror": MIRROR}}


def stored(host, key, table="t"):
    with contextlib.suppress(ServerError):
        return host.execute(f"INSERT INTO ks.{table} (k, v) VALUES ({key}, '{value_of(key)}')") is not None
    return False


def rows_of(host, table="t"):
    return dict(host.rows(f"SELECT k, v FROM ks.{table}"))


def mirrored(host):
    with contextlib.closing(sqlite3.connect(host.folder / "mirror.db", timeout=60)) as mirror:
        return dict(mirror.execute("SELECT k, v FROM t"))


def caught_up(host):
    wait_until(lambda: host.rows("SELECT state, pending FROM weft.triggers") == [("following", 0)])
    wait_until(lambda: host.rows("SELECT state FROM weft.indexes") == [("ready",)])


def file_of_rows(data):
    return next(path for path in data.glob("db/*.sst") if b"namerows" in path.read_bytes())


def salvage_in_place(host):
    """The damaged directory is moved aside, and the host is not started."""
    (host.folder / "data").rename(host.folder / "damaged")
    return weft("salvage", host.folder / "damaged", host.folder / "data")


def assert_refused_untouched(host, cause):
    before = contents(host.folder / "data")
    for _ in range(2):
        assert cause in try_to_start(host)
    assert contents(host.folder / "data") == before


@pytest.mark.parametrize(
    ("gone", "cause"),
    [
        (["db"], "db/ is missing"),
        (["db/*"], "db/CURRENT is missing"),
        (["db", "FORMAT"], "no file FORMAT"),
        (["db", "SYNCED", "SCHEMA"], "db/ is missing"),
        (["db/*.sst"], ".sst is missing"),
    ],
)
def test_a_database_is_not_made_in_what_is_left_of_a_directory(host, gone, cause):
    with_tables(host, "t").stop()
    for path in [path for pattern in gone for path in (host.folder / "data").glob(pattern)]:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert_refused_untouched(host, cause)


def test_a_first_start_that_was_cut_short_is_begun_again(host):
    host.kill()
    data = host.folder / "data"
    (data / "FORMAT").rename(data / "CREATING")
    (data / "db/CURRENT").unlink()
    (data / "lost+found").mkdir()
    assert stored(with_tables(host.start(), "t"), 1)
    assert rows_of(host.restart()) == {1: value_of(1)}


def test_a_clean_stop_leaves_no_row_in_the_log(host):
    rows = insert(with_tables(host, "t"), "t", range(100))
    host.stop()
    for log in host.folder.glob("data/db/*.log"):
        log.unlink()
    assert rows_of(host.start()) == rows


def test_no_write_is_acknowledged_into_files_that_were_removed_under_the_host(host):
    rows = insert(with_tables(host, "t"), "t", range(100))
    for log in host.folder.glob("data/db/*.log"):
        log.unlink()
    assert not stored(host, 100)
    assert "has been removed" in problem(host)
    wait_until(lambda: stored(host, 100), "writes to go on")
    host.kill()
    assert rows_of(host.start()) == rows | {100: value_of(100)}

    shutil.rmtree(host.folder / "data/db")
    assert not any(stored(host, key) for key in range(200, 203))
    assert host.command("status").returncode == 1
    host.kill()


def test_the_last_acknowledged_write_counts_and_an_unfinished_one_does_not(host):
    rows = insert(with_tables(host, "t"), "t", range(50), concurrency=1)
    host.kill()
    log = largest(host.folder, "data/db/*.log")
    whole = log.read_bytes()
    start = end = 0  # Of the record with the last row. A header has 7 bytes, and the length from the fifth.
    while end <= whole.index(value_of(49).encode()):
        start, end = end, end + 7 + int.from_bytes(whole[end + 4 : end + 6], "little")
    for size in (start, end - 1):
        log.write_bytes(whole[:size])
        assert_refused_untouched(host, f"{log.name} has {size} of its")
    for at in (start + 4, start + 5, end - 1):  # A wrong length makes it look unfinished.
        log.write_bytes(whole)
        flip(log, at, 5)
        assert_refused_untouched(host, f"is damaged from byte {start}")
    log.write_bytes(whole + whole[start : end - 9])
    assert rows_of(host.start()) == rows


def test_a_manifest_that_has_lost_its_last_edits_is_refused_and_needs_none_to_be_salvaged(host):
    rows = insert(with_tables(host, "t", "emptied"), "t", range(300))
    insert(host, "emptied", range(100))
    manifest = largest(host.folder, "data/db/MANIFEST-*")
    size = manifest.stat().st_size
    host.command("compact", check=True)
    rows |= insert(host, "t", range(100), version=1)
    host.execute("DELETE FROM ks.t WHERE k = 200")
    del rows[200]
    host.execute("TRUNCATE ks.emptied")
    host.kill()
    os.truncate(manifest, size)
    assert_refused_untouched(host, manifest.name)

    for path in (manifest, manifest.parent / "CURRENT"):
        path.unlink()
    salvage_in_place(host)
    assert (rows_of(host.start()), rows_of(host, "emptied")) == (rows, {})


def test_a_bad_block_shows_everywhere_and_other_writes_go_on(new_host, tmp_path):
    metrics = (
        [{"name": "metrics", "listen": "127.0.0.1:0"}] if (BUILD / "plugins/metrics.so").exists() else []
    )
    host = with_tables(new_host(plugins=metrics).start(), "t", "other")
    insert(host, "t", range(1000))
    host.command("compact", check=True)
    flip(file_of_rows(host.folder / "data"), 10000)
    assert host.command("status").returncode == 0

    compacted = host.command("compact")
    assert compacted.returncode == 1 and "checksum mismatch" in compacted.stderr
    status = host.command("status")
    assert status.returncode == 1 and "weft salvage" in status.stdout
    if metrics:
        code, text = get(await_port(host), "/health")
        assert code == 503 and "the data is damaged" in text
    wait_until(lambda: stored(host, 1, "other"), "writes to go on")
    with pytest.raises(ServerError, match="the data is damaged"):
        rows_of(host)
    assert "the data is damaged" in stop_with_failure(host)

    host.start()  # Nothing reads the block, and it is found again.
    assert "is damaged from byte" in wait_until(lambda: problem(host))
    assert rows_of(host, "other") == {1: value_of(1)}
    backed_up = host.command("backup", tmp_path / "copy")
    assert backed_up.returncode == 1 and "is damaged" in backed_up.stderr
    host.kill()


def test_an_index_on_a_table_that_cannot_be_read_waits_and_says_why(host):
    insert(with_tables(host, "t"), "t", range(1000))
    host.command("compact", check=True)
    host.stop()
    flip(file_of_rows(host.folder / "data"), 10)
    host.start().reload(plugins=[INDEX])
    shown = "SELECT state, detail FROM weft.indexes"
    wait_until(lambda: "the data is damaged" in host.rows(shown)[0][1], "the cause")
    assert host.rows(shown)[0][0] == "building"
    assert "must be built again" not in host.log()
    host.kill()


def test_salvage_rebuilds_indexes_and_pauses_triggers(new_host):
    host = with_tables(new_host().start(), "t")
    host.reload(plugins=[INDEX, TRIGGER])
    rows = insert(host, "t", range(1000))
    caught_up(host)
    host.command("compact", check=True)
    host.stop()
    flip(file_of_rows(host.folder / "data"), 10000)

    assert weft("salvage", "--check", host.folder / "data").returncode == 1
    done = salvage_in_place(host)
    assert done.returncode == 1
    low, high = map(int, done.stdout.split("ks.t (tokens ")[1].split(")")[0].split(" to "))
    saved = rows_of(host.start())
    lost = rows.keys() - saved.keys()
    assert 0 < len(lost) < 60 and saved.items() <= rows.items()
    assert host.rows(f"SELECT k FROM ks.t WHERE token(k) > {low} AND token(k) < {high}") == []

    wait_until(lambda: host.rows("SELECT state FROM weft.indexes") == [("ready",)])
    assert dict(host.rows("SELECT k, v FROM ks.by_v")) == saved
    assert host.command("index", "verify", "by_v").returncode == 0
    wait_until(lambda: host.rows("SELECT state FROM weft.triggers") == [("paused",)])
    assert mirrored(host) == rows
    host.restart().command("trigger", "resume", "mirror", check=True)
    wait_until(lambda: mirrored(host) == saved, "the mirror to follow")


@pytest.mark.parametrize("compacted", [False, True])
def test_a_table_file_without_its_index_loses_no_row(new_host, compacted):
    host = with_tables(new_host(storage={"path": "data", "partitioner": "random"}).start(), "t")
    rows = insert(host, "t", range(500))
    if compacted:  # And so compressed.
        host.command("compact", check=True)
    host.stop()
    flip(file_of_rows(host.folder / "data"), -3)
    (host.folder / "data/FORMAT").unlink()
    done = salvage_in_place(host)
    assert done.returncode == 0 and "and nothing is lost" in done.stdout
    assert rows_of(host.start()) == rows


@pytest.mark.parametrize("at", [-3, -60], ids=["footer", "directory"])
def test_a_table_file_with_a_damaged_end_still_erases_what_it_erased(host, at):
    insert(with_tables(host, "t"), "t", range(100))
    host.command("compact", check=True)
    host.execute("TRUNCATE ks.t")
    rows = insert(host, "t", range(50, 60), version=1)
    host.stop()
    for path in host.folder.glob("data/db/*.sst"):
        flip(path, at)
    salvage_in_place(host)
    assert rows_of(host.start()) == rows


def test_check_proves_a_backup_and_salvage_writes_only_to_a_new_folder(host, tmp_path):
    insert(with_tables(host, "t"), "t", range(100))
    copy = tmp_path / "copy"
    host.command("backup", copy, check=True)
    before = contents(copy)
    checked = weft("salvage", "--check", copy)
    assert (checked.returncode, checked.stdout) == (0, f"ks.t: 100 rows can be read\n{copy} is whole\n")

    for arguments, code, cause in [
        (["--check", host.folder / "data"], 1, "another weft is already using it"),
        (["--check", host.plugin_dir], 1, "it is not a data directory"),
        ([copy, host.folder], 1, "it is not empty"),
        ([copy, copy / "db/new"], 1, "must stay as it is"),
        ([copy], 2, "salvage takes DIR and NEW_DIR"),
    ]:
        refused = weft("salvage", *arguments)
        assert refused.returncode == code and cause in refused.stderr
    assert contents(copy) == before

    manifest = largest(copy, "db/MANIFEST-*")
    os.truncate(manifest, manifest.stat().st_size - 1)
    checked = weft("salvage", "--check", copy)
    assert checked.returncode == 1 and manifest.name in checked.stdout


def test_a_directory_of_the_first_release_is_checked_and_salvaged_too(new_host):
    host = new_host()
    with tarfile.open(ROOT / "tests/formats/1/data.tar.gz") as archive:
        archive.extractall(host.folder)
    assert weft("salvage", "--check", host.folder / "data").returncode == 0
    (host.folder / "data/db/CURRENT").unlink()
    assert_refused_untouched(host, "db/CURRENT is missing")
    assert salvage_in_place(host).returncode == 0
    assert sorted(host.start().rows("SELECT id FROM old.people")) == [("u1",), ("u2",), ("ü4",)]


def test_a_disk_that_fails_shows_in_status_and_a_refused_write_stays_refused(new_host):
    host = new_host()
    disk = FaultyDisk(host)
    with_tables(host.start(disk.env), "t").reload(plugins=[INDEX, TRIGGER])
    caught_up(host)
    for key, number in enumerate([errno.EIO, errno.ENOSPC, errno.EDQUOT]):
        disk.fail_with(number)
        assert not stored(host, 100 + key)
        assert os.strerror(number) in problem(host)
        assert host.command("status").returncode == host.command("compact").returncode == 1
        disk.mend()
        wait_until(lambda key=key: stored(host, key), "writes to go on")
        assert problem(host) is None
    caught_up(host)
    assert mirrored(host) == rows_of(host) == {key: value_of(key) for key in range(3)}

    disk.fail_with(errno.EIO)
    assert os.strerror(errno.EIO) in stop_with_failure(host)
    assert sorted(rows_of(host.start())) == [0, 1, 2]


def test_writes_go_on_once_there_are_descriptors_again(host):
    rows = insert(with_tables(host, "t"), "t", range(100))
    limits = resource.prlimit(host.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(host.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    with pytest.raises(ServerError, match="Too many open files"):
        host.execute("CALL weft.compact()")
    assert not stored(host, 500)
    assert "Too many open files" in problem(host)
    assert rows_of(host) == rows
    resource.prlimit(host.process.pid, resource.RLIMIT_NOFILE, limits)
    wait_until(lambda: stored(host, 100), "writes to go on")
    host.kill()
    assert rows_of(host.start()) == rows | {100: value_of(100)}


def test_failures_that_come_and_go_under_load_leave_rows_index_and_mirror_in_step(new_host):
    host, rng = new_host(), random.Random(SEED)
    disk = FaultyDisk(host)
    with_tables(host.start(disk.env), "t").reload(plugins=[INDEX, TRIGGER])
    caught_up(host)
    write, keys, acknowledged = (
        host.session.prepare("INSERT INTO ks.t (k, v) VALUES (?, ?)"),
        itertools.count(),
        set(),
    )

    @contextlib.contextmanager
    def limited(kind, most):
        before = resource.prlimit(host.process.pid, kind)
        resource.prlimit(host.process.pid, kind, (most, before[1]))
        yield
        resource.prlimit(host.process.pid, kind, before)

    @contextlib.contextmanager
    def failing(number, syncs=False):
        disk.fail_with(number, syncs)
        yield
        disk.mend()

    def send():
        return {
            key: host.session.execute_async(write, [key, value_of(key)])
            for key in itertools.islice(keys, 100)
        }

    def all_acknowledged(sent):
        for key, reply in sent.items():
            with contextlib.suppress(ServerError):
                reply.result()
                acknowledged.add(key)
        return sent.keys() <= acknowledged

    faults = [
        lambda: failing(rng.choice([errno.EIO, errno.ENOSPC])),
        lambda: failing(errno.EIO, syncs=True),
        lambda: limited(resource.RLIMIT_NOFILE, 3),
        lambda: limited(resource.RLIMIT_FSIZE, largest(host.folder, "data/db/*.log").stat().st_size + 999),
    ]
    for turn in range(scaled(len(faults))):
        sent = send()
        with faults[turn % len(faults)]():
            compacting = host.session.execute_async("CALL weft.compact()") if rng.random() < 0.5 else None
            all_acknowledged(sent | send())
            with contextlib.suppress(ServerError):
                compacting and compacting.result()
        wait_until(lambda: all_acknowledged(send()), "writes to go on")

    for _ in range(2):
        caught_up(host)
        rows = rows_of(host)
        assert acknowledged <= rows.keys()
        assert rows == mirrored(host) == dict(host.rows("SELECT k, v FROM ks.by_v"))
        host.kill()
        host.start()
