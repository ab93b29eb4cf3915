"""Stock cqlsh."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import wait_until

SCHEMA = """
CREATE KEYSPACE shop WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};
CREATE TYPE shop.place (street text, "Zip" int);
CREATE TYPE shop.home (at frozen<place>, keys set<text>);
CREATE TABLE shop.users (id int, at timestamp, email text, state text, tags set<text>, home frozen<place>,
    plan text STATIC, PRIMARY KEY (id, at)) WITH CLUSTERING ORDER BY (at DESC) AND comment = 'it''s; all';
CREATE TABLE shop."Visits" (page text PRIMARY KEY, n counter) WITH gc_grace_seconds = 60;
CREATE INDEX ON shop.users (tags);
CREATE CUSTOM INDEX by_email ON shop.users (email) USING 'sai' WITH OPTIONS = {'case_sensitive': 'false'};
"""
PLUGINS = [{"name": "index", "indexes": {"users_by_state": {"table": "shop.users", "columns": ["state"]}}}]


def cqlsh(host, script):
    """The output of a script, which must give no error or warning."""
    (host.folder / "script.cql").write_text(script)
    patience = ["--connect-timeout=60", "--request-timeout=60"]
    done = subprocess.run(
        [Path(sys.executable).parent / "cqlsh", "127.0.0.1", str(host.port), *patience, "-f", "script.cql"],
        cwd=host.folder,
        env={**os.environ, "HOME": str(host.folder), "LC_ALL": "C.UTF-8"},
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def shop(new_host):
    host = new_host(plugins=PLUGINS).start()
    cqlsh(host, SCHEMA)
    wait_until(lambda: host.rows("SELECT state FROM weft.indexes") == [("ready",)] * 3, "the indexes")
    return host


@pytest.mark.embedded
def test_a_dump_of_the_schema_replays_on_an_empty_host(shop, new_host):
    dump = cqlsh(shop, "DESCRIBE SCHEMA;")
    assert dump.count("CREATE ") == SCHEMA.count("CREATE ")
    empty = new_host("empty", plugins=PLUGINS).start()
    assert cqlsh(empty, dump + "DESCRIBE SCHEMA;") == dump


def test_rows_survive_copy_to_and_copy_from(shop):
    insert = shop.session.prepare(
        "INSERT INTO shop.users (id, at, email, state, tags, home, plan) VALUES (?, ?, ?, ?, ?, ?, 'free')"
    )
    for n in range(200):
        shop.execute(
            insert, (n // 2, n * 1000, f'zoë,"{n}"@example.org', f"S{n % 5}", {"a", str(n)}, ("Elm", n))
        )
    before = shop.rows("SELECT JSON * FROM shop.users")
    cqlsh(
        shop,
        """COPY shop.users TO 'users.csv' WITH NUMPROCESSES = 1;
        TRUNCATE shop.users;
        COPY shop.users FROM 'users.csv' WITH NUMPROCESSES = 1;""",
    )
    assert len((shop.folder / "users.csv").read_text().splitlines()) == 200
    assert shop.rows("SELECT JSON * FROM shop.users") == before
    assert shop.rows("SELECT count(*) FROM shop.users WHERE state = 'S1'") == [(40,)]


def test_it_prints_index_and_status_tables_and_every_listing(shop):
    shop.execute("INSERT INTO shop.users (id, at, state) VALUES (7, 0, 'Ōita')")
    wanted = {
        "SELECT * FROM shop.users_by_state": "Ōita",
        "SELECT name, state FROM weft.indexes": "users_by_state | ready",
        "DESCRIBE CLUSTER": "Partitioner: Murmur3Partitioner",
        "DESCRIBE KEYSPACES": "system_virtual_schema",
        "DESCRIBE TABLES": '"Visits"',
        "DESCRIBE TYPES": "home  place",
        "DESCRIBE FUNCTIONS": "",
        "DESCRIBE FULL SCHEMA": "-- CREATE TABLE weft.indexes",
        "USE shop; DESCRIBE CLUSTER": "Snitch",
        "DESCRIBE users": "CREATE INDEX users_tags_idx ON shop.users (values(tags));",
        "CALL index.verify('users_by_state')": "",
    }
    marker = "SHOW HOST;\n"
    printed = cqlsh(shop, "".join(f"{marker}{statement};\n" for statement in wanted)).split("Connected to ")[
        1:
    ]
    for (statement, text), output in zip(wanted.items(), printed, strict=True):
        assert text in output, statement
