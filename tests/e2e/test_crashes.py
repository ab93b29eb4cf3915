"""Kills and power cuts at random moments: under load, and in mid-build, mid-reload, mid-DDL and in
the middle of a wide delete. WEFT_CRASHES and WEFT_POWER_CUTS set how many."""

import contextlib
import itertools
import os
import random
import signal
import sqlite3
import subprocess
import threading
import time

import pytest
from disks import FaultyDisk
from harness import BUILD, SEED, wait_until

pytestmark = [pytest.mark.embedded, pytest.mark.timeout(0)]

WIDE, WIDE_ROWS = 1000, 5000  # A partition that takes several commits to delete.
WRITERS = 8


def plugins(round_number=0):
    """The round's number is in a setting of each plugin, so that a reload restarts both."""
    indexes = {
        "by_v": {"table": "ks.t", "columns": ["v"]},
        "other": {"table": "ks.side", "columns": ["v"], "buckets": 1 + round_number % 2},
    }
    mirror = {"sink": "sqlite"}
    triggers = {
        f"{name}_mirror": {"table": f"ks.{name}", **mirror, "with": {"path": f"{name}.db", "table": name}}
        for name in (("t", "side") if round_number % 2 else ("side", "t"))
    }
    return [{"name": "index", "indexes": indexes}, {"name": "trigger", "triggers": triggers}]


class Story:
    def __init__(self, host, env):
        self.host, self.env, self.rng = host, env, random.Random(SEED)
        self.values = itertools.count()
        self.allowed = {}  # For each key: its last acknowledged value, and any that was under way.
        self.wide_allowed = {0}
        self.side_must_be_empty = False
        host.start(env).new_keyspace("ks")
        host.execute("CREATE TABLE ks.t (pk int, ck int, v text, PRIMARY KEY (pk, ck))")
        host.execute("CREATE TABLE ks.side (pk int PRIMARY KEY, v text)")
        host.reload(plugins=plugins())

    def write_on(self, writer, rng, stopped):
        """One writer has one partition, and one request under way."""

        def next_write(_=None):
            if stopped.is_set():
                return
            cks = rng.sample(range(20), 2)
            kind, value = rng.random(), f"v{next(self.values) % 50}"
            if kind < 0.1:
                changes = dict.fromkeys(range(min(cks), max(cks)))
                statement = f"DELETE FROM ks.t WHERE pk = {writer} AND ck >= {min(cks)} AND ck < {max(cks)}"
            else:
                changes = dict.fromkeys(cks, value)
                inserts = (f"INSERT INTO ks.t (pk, ck, v) VALUES ({writer}, {ck}, '{value}');" for ck in cks)
                statement = f"BEGIN BATCH {' '.join(inserts)} APPLY BATCH"
            for ck, new in changes.items():
                self.allowed.setdefault((writer, ck), {None}).add(new)

            def acknowledged(_):
                self.allowed.update({(writer, ck): {new} for ck, new in changes.items()})
                next_write()

            with contextlib.suppress(Exception):  # The host may be gone.
                session.execute_async(statement).add_callback(acknowledged)

        session = self.host.session
        next_write()

    def begin_wide_delete(self, _):
        fill = f"INSERT INTO ks.t (pk, ck, v) VALUES ({WIDE}, ?, ?)"
        flags = [f"--port={self.host.port}", f"--count={WIDE_ROWS}"]
        subprocess.run([BUILD / "weft-load", *flags, fill, "n", "n%7"], check=True, stdout=subprocess.DEVNULL)
        self.wide_allowed = {0, WIDE_ROWS}
        deleting = self.host.session.execute_async(f"DELETE FROM ks.t WHERE pk = {WIDE}")
        deleting.add_callback(lambda _: self.wide_allowed.discard(WIDE_ROWS))

    def begin_build(self, _):
        self.host.session.execute_async("CALL index.rebuild('by_v')")

    def begin_reload(self, number):
        self.host.configure(plugins=plugins(number)).process.send_signal(signal.SIGHUP)

    def begin_ddl(self, number):
        self.host.execute(f"INSERT INTO ks.side (pk, v) VALUES ({number}, 'x')")
        self.side_must_be_empty = False
        truncating = self.host.session.execute_async("TRUNCATE ks.side")
        truncating.add_callback(lambda _: setattr(self, "side_must_be_empty", True))
        self.host.session.execute_async(
            f"ALTER TABLE ks.side {self.rng.choice(['ADD extra int', 'DROP extra'])}"
        )

    def crash(self, number):
        stopped = threading.Event()
        for writer in range(WRITERS):
            self.write_on(writer, random.Random(self.rng.random()), stopped)
        time.sleep(self.rng.uniform(0, 0.05))
        events = [self.begin_wide_delete, self.begin_build, self.begin_reload, self.begin_ddl, lambda _: None]
        events[number % len(events)](number)
        time.sleep(0.05 * self.rng.random() ** 2)  # Where the crash falls.
        self.host.process.kill()
        stopped.set()
        self.host.kill()

    def mirrored(self, name, columns):
        with contextlib.closing(sqlite3.connect(self.host.folder / f"{name}.db", timeout=60)) as mirror:
            return sorted(mirror.execute(f"SELECT {columns} FROM {name}"))

    def check(self):
        host = self.host
        table = sorted(host.rows("SELECT pk, ck, v FROM ks.t"))
        stored = {(pk, ck): v for pk, ck, v in table if pk != WIDE}
        assert stored.keys() <= self.allowed.keys()
        for key, allowed in self.allowed.items():
            assert stored.get(key) in allowed, f"row {key}"
        self.allowed = {key: {stored.get(key)} for key in self.allowed}
        wide = len(table) - len(stored)
        assert wide in self.wide_allowed
        side = sorted(host.rows("SELECT pk, v FROM ks.side"))
        assert not (side and self.side_must_be_empty)

        wait_until(lambda: host.rows("SELECT state FROM weft.indexes") == [("ready",)] * 2, "the indexes")
        assert sorted(host.rows("SELECT pk, ck, v FROM ks.by_v")) == table
        assert sorted(host.rows("SELECT pk, v FROM ks.side WHERE v = 'x'")) == side
        caught_up = [("following", 0)] * 2
        wait_until(lambda: host.rows("SELECT state, pending FROM weft.triggers") == caught_up, "the mirrors")
        assert self.mirrored("t", "pk, ck, v") == table
        assert self.mirrored("side", "pk, v") == side
        if wide:
            host.execute(f"DELETE FROM ks.t WHERE pk = {WIDE}")
        self.wide_allowed = {0}


def test_kills_lose_no_acknowledged_write_and_leave_no_index_or_mirror_wrong(new_host):
    story = Story(new_host(), {})
    for number in range(int(os.environ.get("WEFT_CRASHES", "5"))):
        story.crash(number)
        story.host.start()
        story.check()


def test_power_cuts_lose_no_acknowledged_write_and_leave_no_index_or_mirror_wrong(new_host):
    host = new_host()
    disk = FaultyDisk(host)
    story = Story(host, disk.env)
    for number in range(int(os.environ.get("WEFT_POWER_CUTS", "5"))):
        story.crash(number)
        disk.lose_power(story.rng)
        host.start(disk.env)
        story.check()


def test_a_power_cut_does_take_what_periodic_sync_has_not_reached(new_host):
    """Shows that the simulated cut bites: acknowledged writes go, and from the end."""
    host = new_host(storage={"path": "data", "sync": "periodic"})
    disk = FaultyDisk(host)
    host.start(disk.env).new_keyspace("ks")
    host.execute("CREATE TABLE ks.t (k int PRIMARY KEY)")
    written = 0

    def cut_loses_writes():
        nonlocal written
        for key in range(written, written + 20):
            host.execute(f"INSERT INTO ks.t (k) VALUES ({key})")
        host.kill()
        disk.lose_power(random.Random(written))
        kept = sorted(key for (key,) in host.start(disk.env).rows("SELECT k FROM ks.t"))
        assert kept == list(range(len(kept)))
        lost, written = len(kept) < written + 20, len(kept)
        return lost

    wait_until(cut_loses_writes, "a cut between two syncs")
