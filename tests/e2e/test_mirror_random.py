"""Seeded writes of extreme and nested values and drops of columns, while the SQL mirrors are damaged and
replaced. PostgreSQL is behind PgBouncer. tests/search has the same for a search index."""

import contextlib
import itertools
import json
import os
import random
import shutil
import sqlite3
import subprocess

import psycopg
from harness import SEED, scaled, wait_until
from sql_extremes import REFUSED, TYPES, VALUES, expected, held

pytest_plugins = ["sinks", "pooler"]

KEYS = 30
SQL_ERRORS = (psycopg.Error, sqlite3.Error)

HARM = [
    "DELETE FROM t",
    "DROP TABLE t",
    "DELETE FROM t WHERE id % 3 = {key} % 3",
    "INSERT INTO t (id) VALUES (-1 - {key})",
    "UPDATE t SET {column} = NULL, note = 'edited'",
    "ALTER TABLE t DROP COLUMN {column}",
]
HARM_BY_SINK = {
    "postgres": [*HARM, "TRUNCATE t", "ALTER TABLE t DROP search_vector"],
    "sqlite": [*HARM, "DROP TABLE t_search"],
}


class Story:
    """`rows` is the table, as items of VALUES. Only those of `inserted` outlast their last value."""

    def __init__(self, rig, mirrors, pooler):
        self.rig, self.mirrors, self.pooler = rig, mirrors, pooler
        self.pg, self.lite = mirrors
        self.chance, self.names = random.Random(SEED), itertools.count()
        self.rows, self.inserted = {}, set()
        self.columns = dict(self.new_column() for _ in range(6))
        self.dump, self.older_file = None, self.lite.path.with_suffix(".older")

    def new_column(self):
        return f"c{next(self.names)}", self.chance.choice(list(VALUES))

    def write(self):
        key, (column, kind) = self.chance.randrange(KEYS), self.chance.choice(list(self.columns.items()))
        value = self.chance.choice(VALUES[kind])
        self.rows.setdefault(key, {})[column] = value
        if self.chance.random() < 0.9:
            self.rig.run(f"UPDATE t SET {column} = {value[0]} WHERE id = {key}")
            return
        self.rig.run(f"INSERT INTO t (id, note, {column}) VALUES ({key}, 'loom', {value[0]})")
        self.rows[key]["note"] = ("loom",) * 3
        self.inserted.add(key)

    def delete(self):
        key = self.chance.randrange(KEYS)
        self.rig.run(f"DELETE FROM t WHERE id = {key}")
        self.rows.pop(key, None)
        self.inserted.discard(key)

    def swap_column(self):
        old, (new, kind) = self.chance.choice(list(self.columns)), self.new_column()
        self.rig.run(f"ALTER TABLE t ADD {new} {kind}", f"ALTER TABLE t DROP {old}")
        self.columns[new] = kind
        for each in (self.columns, *self.rows.values()):
            each.pop(old, None)
        self.rows = {key: row for key, row in self.rows.items() if row or key in self.inserted}

    def go_on(self):
        weights = {self.write: 30, self.delete: 8, self.swap_column: 1}
        for step in self.chance.choices(list(weights), list(weights.values()), k=15):
            step()

    def harm(self, mirror, statement):
        column, key = self.chance.choice(list(self.columns)), self.chance.randrange(KEYS)
        with contextlib.suppress(*SQL_ERRORS):  # Earlier harm may not have been mended yet.
            mirror.query(statement.format(column=column, key=key))

    def back_up(self):
        server = self.pg.server
        self.dump = subprocess.check_output([server.bin / "pg_dump", "-n", self.pg.schema, server.dsn()])
        self.older_file.unlink(missing_ok=True)
        self.lite.query("VACUUM INTO ?", [str(self.older_file)])

    def restore_schema(self):
        server = self.pg.server
        script = f"DROP SCHEMA {self.pg.schema} CASCADE;".encode() + self.dump
        command = [server.bin / "psql", "-1", "-vON_ERROR_STOP=1", server.dsn()]
        done = subprocess.run(command, input=script, capture_output=True)
        assert done.returncode == 0 or b"deadlock" in done.stderr, done.stderr

    def move_older_file_over(self):
        os.replace(shutil.copy(self.older_file, self.older_file.with_suffix(".moving")), self.lite.path)

    def crash_host(self):
        self.rig.host.kill()
        self.rig.host.start()

    def leave_settings_in_the_pool(self):
        with self.pooler.connect() as client:
            client.execute(
                "SET search_path = public; SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Tokyo'"
            )
            client.execute("SET IntervalStyle = sql_standard; SET standard_conforming_strings = off")

    def mishaps(self):
        """Each of them once, in two lists that run side by side."""
        on_pg = [self.restore_schema, self.leave_settings_in_the_pool, self.crash_host]
        on_lite = [
            self.move_older_file_over,
            lambda: shutil.copyfile(self.older_file, self.lite.path),
            lambda: self.lite.path.unlink(missing_ok=True),
            self.crash_host,
        ]
        for ways, mirror in ((on_pg, self.pg), (on_lite, self.lite)):
            ways += [lambda m=mirror, s=statement: self.harm(m, s) for statement in HARM_BY_SINK[mirror.sink]]
            self.chance.shuffle(ways)
        return zip(on_pg, on_lite, strict=True)

    def wrong_keys(self, mirror):
        wanted = {
            key: {name: expected(mirror, v) for name, v in row.items() if expected(mirror, v) is not None}
            for key, row in self.rows.items()
        }
        found = held(mirror)
        return {key for key in wanted.keys() | found.keys() if wanted.get(key) != found.get(key)}

    def refused_keys(self, mirror):
        return {
            key for key, row in self.rows.items() if REFUSED in (expected(mirror, v) for v in row.values())
        }

    def faults(self, name, mirror):
        """What is wrong with a mirror, other than rows that `errors` names."""
        status = self.rig.status(name)
        if (status.state, status.pending) != ("following", 0):
            return status
        named = {json.loads(row.key)["id"] for row in self.rig.call("errors", name)}
        try:
            return (
                (mirror.columns() - {"search_vector"}) ^ {"id", "note", *self.columns}
                or self.wrong_keys(mirror) - named
                or (set(mirror.search("loom")) ^ self.inserted) - named
            )
        except SQL_ERRORS as error:
            return error

    def check(self):
        assert {row.id for row in self.rig.session.execute("SELECT id FROM t")} == set(self.rows)
        for name, mirror in self.mirrors.by_name.items():
            with contextlib.suppress(AssertionError):
                wait_until(lambda n=name, m=mirror: not self.faults(n, m))
                continue
            assert not self.faults(name, mirror), self.rig.status(name)


def test_mirrors_mend_themselves_or_status_names_the_rows(rig, mirrors, pg, new_pooler):
    story = Story(rig, mirrors, new_pooler(size=2))
    columns = ", ".join(map(" ".join, story.columns.items()))
    rig.run(*TYPES, f"CREATE TABLE t (id int PRIMARY KEY, note text, {columns})")
    triggers = mirrors.triggers(search=["note"])
    triggers["pg"]["with"]["dsn"] = story.pooler.dsn
    rig.weave(options={"batch": 7}, **triggers)

    for _ in range(scaled(1)):
        story.go_on()
        mirrors.settle()
        story.back_up()
        for i, pair in enumerate(story.mishaps()):
            story.go_on()
            for mishap in pair:
                mishap()
            if i % 5 == 0:  # Often, since a later copy would hide what one mishap left behind.
                story.check()
    assert story.rows
    if any(story.wrong_keys(mirror) for mirror in mirrors):
        assert rig.host.command("status").returncode == 1

    mirrors.call("replay")
    for name, mirror in mirrors.by_name.items():
        wait_until(lambda m=mirror: story.wrong_keys(m) == story.refused_keys(m), f"{name} to be whole")
    assert pg.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename = 't'") == []
