"""Data directories with known rows, and ways to damage them."""

import contextlib

from cassandra.concurrent import execute_concurrent_with_args


def contents(folder):
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


def table_file_bytes(host):
    """Counts again if a running host removes a file meanwhile."""
    while True:
        with contextlib.suppress(FileNotFoundError):
            return sum(path.stat().st_size for path in host.folder.glob("data/db/*.sst"))


def flip(path, at, bit=4):
    data = bytearray(path.read_bytes())
    data[at] ^= 1 << bit
    path.write_bytes(data)


def largest(data, pattern):
    return max(data.glob(pattern), key=lambda path: path.stat().st_size)


def value_of(key, version=0):
    """Each is found in a file by its text, and compresses to about half."""
    return f"row-{key:05}-{version}-" + f"{hash((key, version)) % 2**60:015x}" * 3


def insert(host, table, keys, version=0, concurrency=20):
    statement = host.session.prepare(f"INSERT INTO ks.{table} (k, v) VALUES (?, ?)")
    rows = {key: value_of(key, version) for key in keys}
    execute_concurrent_with_args(host.session, statement, rows.items(), concurrency=concurrency)
    return rows


def with_tables(host, *names):
    host.new_keyspace("ks")
    for name in names:
        host.execute(f"CREATE TABLE ks.{name} (k int PRIMARY KEY, v text)")
    return host


def problem(host):
    return host.rows("SELECT problem FROM weft.storage")[0][0]


def try_to_start(host):
    """None once it serves; otherwise what it said as it refused."""
    seen = len(host.log())
    with contextlib.suppress(AssertionError):
        host.start()
        return None
    process, host.process = host.process, None
    assert process.wait(1) == 1, host.log()[seen:]
    return host.log()[seen:]


def stop_with_failure(host):
    """Returns the last line of its log."""
    host.disconnect()
    process, host.process = host.process, None
    process.terminate()
    assert process.wait(60) == 1
    return host.log().splitlines()[-1]
