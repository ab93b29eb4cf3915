"""The last release, whose binary is in WEFT_RELEASED, as the first writer of a cluster."""

import os
from pathlib import Path

from harness import Host
from indexing import new_table, on, weave


def released_binary():
    return Path(os.environ["WEFT_RELEASED"]).resolve()


def write_with_release(cassandra, folder, storage):
    """Leaves Weft's keyspace as the release made it, with a lease, a journal, an index and row images."""
    cassandra.execute(f"DROP KEYSPACE IF EXISTS {storage['keyspace']}")
    host = Host(folder, storage)
    host.binary = released_binary()
    try:
        assert "weft 0.1.0" in host.start().log()
        table = new_table(host, "(k int PRIMARY KEY, v text)")
        weave(host, by_release=on(table, "v"))
        host.execute(f"INSERT INTO {table} (k, v) VALUES (1, 'lasting')")
        host.execute(f"INSERT INTO {table} (k, v) VALUES (2, 'passing') USING TTL 86400")
    finally:
        host.stop()
