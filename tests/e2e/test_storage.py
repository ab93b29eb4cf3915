"""The embedded engine: its data directory, tombstones, space, backups and disk faults."""

import contextlib
import errno
import itertools
import os
import random
import shutil
import stat
import subprocess

import pytest
from cassandra.protocol import ServerError
from damage import contents, table_file_bytes
from disks import FaultyDisk
from filling import fill
from harness import BUILD, SEED, scaled, wait_until, weft

pytestmark = pytest.mark.embedded


def test_the_data_directory_is_private_and_has_one_host(host):
    assert stat.S_IMODE((host.folder / "data").stat().st_mode) == 0o700
    second = weft("serve", "-c", host.config)
    assert second.returncode == 1
    assert "another weft is already using it" in second.stderr


@pytest.mark.parametrize(
    ("label", "cause"),
    [
        ("weft format 3\npartitioner murmur3\n", "it has format 3, and this release reads up to format 2"),
        ("something else\n", "its file FORMAT is damaged"),
        (None, "no file FORMAT"),
    ],
)
def test_a_directory_of_another_format_is_refused_untouched(host, label, cause):
    host.stop()
    data = host.folder / "data"
    (data / "FORMAT").unlink()
    if label:
        (data / "FORMAT").write_text(label)
    before = contents(data)
    refused = weft("serve", "-c", host.config)
    assert refused.returncode == 1
    assert cause in refused.stderr
    assert contents(data) == before


def test_the_partitioner_is_the_directorys_own(new_host):
    host = new_host(storage={"path": "data", "partitioner": "random"}).start()
    host.stop()
    host.configure(storage={"path": "data"}).start()
    assert host.rows("SELECT partitioner FROM system.local")[0][0].endswith("RandomPartitioner")
    host.stop()
    refused = weft("serve", "-c", host.configure(storage={"path": "data", "partitioner": "murmur3"}).config)
    assert "made with the partitioner random, which cannot change to murmur3" in refused.stderr


@pytest.mark.parametrize("order", ["ASC", "DESC"])
def test_late_writes_lose_to_overlapping_range_tombstones_as_in_a_model(shared_host, order):
    rng, table = random.Random(SEED), f"{shared_host.new_keyspace()}.t"
    shared_host.execute(
        f"CREATE TABLE {table} (p int, a int, b int, v int, PRIMARY KEY (p, a, b))"
        f" WITH CLUSTERING ORDER BY (a {order}, b ASC)"
    )
    keys = [(a, b) for a in range(-3, 4) for b in range(3)]
    for partition in range(scaled(8)):
        written, deleted = {}, dict.fromkeys(keys, -1)
        for _ in range(30):
            statements = []
            for _ in range(rng.randint(1, 4)):
                timestamp, (a, b), high = rng.randrange(100), rng.choice(keys), rng.randint(-3, 3)
                if rng.random() < 0.7:
                    value = rng.randrange(100)
                    written[a, b] = max(written.get((a, b), (-1, 0)), (timestamp, value))
                    statements.append(
                        f"UPDATE {table} USING TIMESTAMP {timestamp} SET v = {value}"
                        f" WHERE p = {partition} AND a = {a} AND b = {b};"
                    )
                    continue
                where, hit = rng.choice(
                    [
                        (f"AND a > {a} AND a <= {high}", [k for k in keys if a < k[0] <= high]),
                        (f"AND a < {a}", [k for k in keys if k[0] < a]),
                        (f"AND a = {a}", [k for k in keys if k[0] == a]),
                        (f"AND a = {a} AND b >= {b}", [k for k in keys if k[0] == a and k[1] >= b]),
                        (f"AND a = {a} AND b = {b}", [(a, b)]),
                        ("", keys),
                    ]
                )
                timestamp //= 2 if hit is keys else 1
                deleted.update({key: max(deleted[key], timestamp) for key in hit})
                statements.append(
                    f"DELETE FROM {table} USING TIMESTAMP {timestamp} WHERE p = {partition} {where};"
                )
            shared_host.execute(f"BEGIN BATCH {' '.join(statements)} APPLY BATCH")
            expected = sorted((*key, value) for key, (at, value) in written.items() if at > deleted[key])
            assert sorted(shared_host.rows(f"SELECT a, b, v FROM {table} WHERE p = {partition}")) == expected


def test_expired_cells_old_tombstones_and_dropped_data_give_their_space_back(host):
    def size():
        host.execute("CALL weft.compact()")
        return table_file_bytes(host)

    host.new_keyspace("ks")
    for name in "expiring", "deleted", "altered", "dropped":
        host.execute(f"CREATE TABLE ks.{name} (k int PRIMARY KEY, v text) WITH gc_grace_seconds = 0")
        verb = "UPDATE ks.expiring USING TTL 2" if name == "expiring" else f"UPDATE ks.{name}"
        fill(host, f"{verb} SET v = ? WHERE k = ?", 3000, "n:500", "n")
    assert size() > 3_000_000
    fill(host, "DELETE FROM ks.deleted WHERE k = ?", 3000, "n")
    host.execute("ALTER TABLE ks.altered DROP v")
    host.execute("DROP TABLE ks.dropped")
    wait_until(lambda: size() < 20_000, "the space to come back")


def test_compaction_keeps_tombstones_within_their_grace(host):
    host.new_keyspace("ks")
    host.execute("CREATE TABLE ks.t (p int, c int, v int, PRIMARY KEY (p, c))")
    for target in (
        "FROM ks.t USING TIMESTAMP 9 WHERE p = 0",
        "FROM ks.t USING TIMESTAMP 9 WHERE p = 1 AND c = 0",
        "v FROM ks.t USING TIMESTAMP 9 WHERE p = 2 AND c = 0",
    ):
        host.execute(f"DELETE {target}")
    host.execute("CALL weft.compact()")
    host.restart()
    for partition in range(4):
        host.execute(f"UPDATE ks.t USING TIMESTAMP 8 SET v = 1 WHERE p = {partition} AND c = 0")
    assert host.rows("SELECT p FROM ks.t") == [(3,)]


def test_a_backup_taken_under_load_restores_with_its_index_whole(new_host, tmp_path):
    woven = [{"name": "index", "indexes": {"by_v": {"table": "ks.t", "columns": ["v"]}}}]
    host = new_host(plugins=woven).start()
    host.new_keyspace("ks")
    host.execute("CREATE TABLE ks.t (k int PRIMARY KEY, v int)")
    fill(host, "INSERT INTO ks.t (k, v) VALUES (?, ?)", 2000, "n", "n")
    wait_until(lambda: host.rows("SELECT state FROM weft.indexes") == [("ready",)])
    churn = [BUILD / "weft-load", f"--port={host.port}", "--seconds=60", "--rate=3000", "--random=2000"]
    with subprocess.Popen([*churn, "UPDATE ks.t SET v = ? WHERE k = ?", "r%50", "n"]) as writer:
        wait_until(lambda: len(host.rows("SELECT k FROM ks.t WHERE v = 7")) > 1, "the load")
        done = host.command("backup", tmp_path / "copy")
        assert writer.poll() is None
        writer.kill()
    assert done.returncode == 0, done.stderr
    assert "File exists" in host.command("backup", tmp_path / "copy").stderr

    restored = new_host("restored", plugins=woven)
    shutil.copytree(tmp_path / "copy", restored.folder / "data")
    assert restored.start().rows("SELECT count(*) FROM ks.t") == [(2000,)]
    assert restored.rows("SELECT state FROM weft.indexes") == [("ready",)]
    assert restored.command("index", "verify", "by_v").returncode == 0


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EIO], ids=errno.errorcode.get)
def test_a_failing_disk_fails_writes_keeps_reads_and_loses_nothing(new_host, number):
    def stored(key):
        try:
            host.execute(f"INSERT INTO ks.t (k, v) VALUES ({key}, 1)")
        except ServerError as failure:
            assert os.strerror(number) in str(failure)
            return False
        return True

    host = new_host(plugins=[{"name": "index", "indexes": {"by_v": {"table": "ks.t", "columns": ["v"]}}}])
    disk = FaultyDisk(host)
    host.start(disk.env).new_keyspace("ks")
    host.execute("CREATE TABLE ks.t (k int PRIMARY KEY, v int)")
    assert stored(1)
    wait_until(lambda: host.rows("SELECT state FROM weft.indexes") == [("ready",)])

    disk.fail_with(number)
    assert not stored(2)
    assert not stored(2)
    assert host.rows("SELECT k FROM ks.t") == host.rows("SELECT k FROM ks.t WHERE v = 1") == [(1,)]
    disk.mend()
    wait_until(lambda: stored(3), "the host to take writes again")

    host.kill()
    kept = sorted(host.start().rows("SELECT k FROM ks.t"))
    assert {(1,), (3,)} <= set(kept)
    assert sorted(host.rows("SELECT k FROM ks.t WHERE v = 1")) == kept


def test_a_disk_that_fills_under_load_and_compaction_loses_no_acknowledged_write(new_host):
    host = new_host(plugins=[{"name": "index", "indexes": {"by_v": {"table": "ks.t", "columns": ["v"]}}}])
    disk = FaultyDisk(host)
    host.start(disk.env).new_keyspace("ks")
    host.execute("CREATE TABLE ks.t (k int PRIMARY KEY, v int)")
    wait_until(lambda: host.rows("SELECT state FROM weft.indexes") == [("ready",)])
    insert, acknowledged = host.session.prepare("INSERT INTO ks.t (k, v) VALUES (?, 1)"), set()
    keys = itertools.count()

    def burst(meanwhile=lambda: None):
        """Whether all of it was acknowledged."""
        sent = {key: host.session.execute_async(insert, [key]) for key in itertools.islice(keys, 100)}
        meanwhile()
        for key, reply in sent.items():
            with contextlib.suppress(ServerError):
                reply.result()
                acknowledged.add((key,))
        return all((key,) in acknowledged for key in sent)

    assert burst()
    burst(lambda: disk.fail_with(errno.ENOSPC))
    assert not burst(lambda: host.command("cql", "-e", "CALL weft.compact()"))
    disk.mend()
    wait_until(burst, "the host to take writes again")
    disk.fail_with(errno.ENOSPC)  # This time a flush is the first to meet it.
    host.command("cql", "-e", "CALL weft.compact()")
    disk.mend()
    wait_until(burst, "the host to take writes again")

    for _ in range(2):
        kept = set(host.rows("SELECT k FROM ks.t"))
        assert acknowledged <= kept == set(host.rows("SELECT k FROM ks.t WHERE v = 1"))
        lost = {key for key in range(next(keys)) if (key,) not in kept}
        assert not host.rows(f"SELECT k FROM ks.t WHERE k IN ({', '.join(map(str, lost))})")
        host.kill()
        host.start()


def test_a_small_cache_gives_the_rows_that_were_written(new_host):
    """Point reads come through the row cache, and scans do not."""
    host, rng = new_host(storage={"path": "data", "cache_size": "512KB"}).start(), random.Random(SEED)
    host.new_keyspace("ks")
    host.execute("CREATE TABLE ks.t (k int PRIMARY KEY, v text)")
    for _ in range(scaled(6)):
        fill(host, "UPDATE ks.t SET v = ? WHERE k = ?", 4000, f"r%999:{rng.randint(3, 250)}", "r%3000")
        fill(host, "DELETE FROM ks.t WHERE k = ?", 300, f"r/{rng.randint(1, 99)}%3000")
        if rng.random() < 0.3:
            host.execute("TRUNCATE ks.t")
        every_key = f"SELECT * FROM ks.t WHERE k IN ({', '.join(map(str, range(3000)))})"
        assert sorted(host.rows(every_key)) == sorted(host.rows("SELECT * FROM ks.t"))
