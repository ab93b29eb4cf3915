"""A system clock that jumps, or is wrong at a start, destroys nothing and reorders no writes."""

import contextlib
import mmap
import os
import time

import pytest
from cassandra import InvalidRequest, Unavailable
from harness import ROOT, build_plugin, wait_until
from indexing import beside, column, new_table, on, verify, weave
from recipes import recipe, succeeds
from test_damage import mirrored
from weaving import built, install

HOUR, DAY = 3600, 86400
PATIENCE = 300


class Clock:
    """The system clock as one host sees it. The driver, which stamps plain writes, has the true one."""

    def __init__(self, host, library):
        self.host, path = host, host.folder / "clock"
        path.write_bytes(bytes(16))
        with path.open("r+b") as file:
            self.setting = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
        sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
        self.env = {"LD_PRELOAD": str(library), "CLOCK_FILE": str(path), "ASAN_OPTIONS": sanitizer}
        host.start(env=self.env)

    def set(self, error):
        self.setting[0] = error
        return self.status()

    def let_pass(self, seconds):
        self.setting[1] += seconds
        return self.status()

    def restart(self, error, how="stop"):
        getattr(self.host, how)()
        self.setting[0] = error
        self.host.start(env=self.env)

    def status(self):
        return self.host.execute("SELECT * FROM weft.clock").one()

    def error_of_stamps(self, table):
        """How far from the true time the host stamps a write."""
        self.host.execute(f"DELETE FROM {table} WHERE k = 99 IF EXISTS")
        self.host.execute(f"INSERT INTO {table} (k, v) VALUES (99, 0) IF NOT EXISTS")
        return column(self.host, f"SELECT writetime(v) FROM {table} WHERE k = 99")[0] / 1e6 - time.time()


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    output = tmp_path_factory.mktemp("clock") / "clock.so"
    return build_plugin(ROOT / "tests/cassandra/wrong_clock.c", output, "-fno-sanitize=all")


@pytest.fixture
def clock(new_host, library):
    return Clock(new_host(), library)


@pytest.fixture
def table(clock):
    return new_table(clock.host, "(k int PRIMARY KEY, v int, l list<int>) WITH gc_grace_seconds = 3600")


def own_write(host, statement):
    """A write that the host stamps."""
    done = host.command("cql", "-e", statement)
    assert done.returncode == 0, done.stderr


def compact(host):
    done = host.command("compact")
    assert done.returncode == 0 or "keeps nothing itself" in done.stderr


@pytest.mark.parametrize("how", ["stop", "kill", "running"])
def test_writes_keep_their_order_when_the_clock_goes_an_hour_back(clock, table, how):
    host = clock.host
    host.execute(f"INSERT INTO {table} (k, v, l) VALUES (1, 1, [1])")
    host.execute(f"UPDATE {table} SET l = [0] + l WHERE k = 1")
    own_write(host, f"INSERT INTO {table} (k, v) VALUES (2, 1)")
    clock.set(-HOUR) if how == "running" else clock.restart(-HOUR, how)
    for step in (2, 3):  # While the host doubts the clock, and once it follows it.
        host.execute(f"UPDATE {table} SET v = 0 WHERE k = 1")
        assert host.execute(f"UPDATE {table} SET v = {step} WHERE k = 1 IF v = 0").was_applied
        host.execute(f"UPDATE {table} SET l = l + [{step}] WHERE k = 1")
        host.execute(f"UPDATE {table} SET l = [{1 - step}] + l WHERE k = 1")
        own_write(host, f"UPDATE {table} SET v = {step} WHERE k = 2")
        assert column(host, f"SELECT v FROM {table} WHERE k IN (1, 2)") == [step, step]
        host.execute(f"DELETE FROM {table} WHERE k = 3")
        assert host.execute(f"INSERT INTO {table} (k, v) VALUES (3, {step}) IF NOT EXISTS").was_applied
        assert column(host, f"SELECT v FROM {table} WHERE k = 3") == [step]
        assert clock.status().problem
        clock.let_pass(PATIENCE)
    assert column(host, f"SELECT l FROM {table} WHERE k = 1") == [[-2, -1, 0, 1, 2, 3]]


def test_a_brief_jump_ahead_is_shown_and_destroys_nothing(clock, table):
    host = clock.host
    weave(host, by_v=on(table, "v"))
    host.execute(f"INSERT INTO {table} (k, v) VALUES (1, 1) USING TTL {DAY}")
    host.execute(f"DELETE FROM {table} USING TIMESTAMP 10 WHERE k = 2")
    assert clock.status() is None

    assert "jumped by 172800 s" in clock.set(2 * DAY).problem
    assert "the system clock has jumped 172800 s ahead" in host.log()
    assert host.command("status").returncode == 1
    assert abs(clock.error_of_stamps(table)) < 60
    host.execute(f"UPDATE {table} SET l = [1] WHERE k = 1")
    compact(host)

    status = clock.set(0)
    assert (status.jumps, status.last_jump_s, status.problem) == (1, 2 * DAY, None)
    assert host.command("status").returncode == 0
    assert abs(clock.error_of_stamps(table)) < 60
    host.execute(f"INSERT INTO {table} (k, v) VALUES (2, 1) USING TIMESTAMP 5")
    assert column(host, f"SELECT k FROM {table} WHERE v = 1") == [1]


@pytest.mark.embedded
@pytest.mark.parametrize("vouched", [False, True])
def test_a_jump_that_lasts_is_followed(clock, table, vouched):
    host = clock.host
    host.execute(f"INSERT INTO {table} (k, v) VALUES (1, 1) USING TTL {DAY}")
    clock.set(2 * DAY)
    assert clock.let_pass(PATIENCE // 2).problem
    assert column(host, f"SELECT k FROM {table}") == [1]
    host.execute("CALL weft.trust_clock()") if vouched else clock.let_pass(PATIENCE // 2)
    assert clock.status().problem is None
    assert column(host, f"SELECT k FROM {table}") == []
    assert clock.error_of_stamps(table) > DAY


@pytest.mark.embedded
def test_a_start_with_the_clock_ahead_destroys_nothing(clock, table):
    host = clock.host
    weave(host, by_v=on(table, "v"))
    host.execute(f"INSERT INTO {table} (k, v) VALUES (1, 1) USING TTL {DAY}")
    for _ in range(2):  # A second start does not make the time any surer.
        clock.restart(2 * DAY)
        assert clock.status().expiry_waits_s > 0
        assert column(host, f"SELECT k FROM {table}") == []
        host.execute(f"INSERT INTO {table} (k, v) VALUES (2, 2)")
        host.execute(f"DELETE FROM {table} WHERE k = 2")
        compact(host)
    assert clock.set(0).problem is None
    assert column(host, f"SELECT k FROM {table} WHERE v = 1") == [1]
    assert abs(clock.error_of_stamps(table)) < 60


@pytest.mark.embedded
@pytest.mark.parametrize("wrong", [True, False], ids=["wrong", "right"])
def test_no_write_is_decided_on_an_expiry_that_is_in_doubt(clock, wrong):
    host = clock.host
    table = new_table(host, "(k int PRIMARY KEY, email text)")
    host.reload(plugins=[recipe(host, "unique", table=table, pointcut={"tables": [table]})])
    insert = f"INSERT INTO {table} (k, email) VALUES"
    wait_until(lambda: succeeds(host, f"{insert} (1, 'a') USING TTL {DAY}"), "the e-mails to be listed")
    host.execute(f"{insert} (2, 'b') USING TTL {DAY}")
    host.execute(f"{insert} (3, 'c') USING TTL {9 * DAY}")
    clock.restart(2 * DAY)
    by_condition, by_judge = f"{insert} (1, 'z') IF NOT EXISTS", f"{insert} (4, 'b')"
    for statement in by_condition, by_judge:
        with pytest.raises(Unavailable, match="only if the system clock is right"):
            host.execute(statement)
    assert not host.execute(f"{insert} (3, 'y') IF NOT EXISTS").was_applied
    assert host.execute(f"{insert} (5, 'e') IF NOT EXISTS").was_applied

    clock.set(0) if wrong else host.execute("CALL weft.trust_clock()")
    assert host.execute(by_condition).was_applied != wrong
    with pytest.raises(InvalidRequest, match="is taken") if wrong else contextlib.nullcontext():
        host.execute(by_judge)


@pytest.mark.embedded
def test_writes_and_builds_after_a_start_with_the_clock_ahead_keep_what_is_hidden(clock, table):
    host, early, late = clock.host, on(table, "v"), on(table, "v", "k")
    weave(host, early=early)
    for k in range(3):
        host.execute(f"INSERT INTO {table} (k, v) VALUES ({k}, 1) USING TTL {DAY}")
    clock.restart(2 * DAY)
    weave(host, early=early, late=late)  # The table looks empty.
    host.execute(f"UPDATE {table} SET l = [1] WHERE k = 0")
    host.execute(f"DELETE FROM {table} USING TIMESTAMP 1 WHERE k = 1")
    assert host.rows(f"SELECT k, v, l FROM {table}") == [(0, None, [1])]
    assert column(host, f"SELECT k FROM {table} WHERE v = 1") == []
    compact(host)
    clock.set(0)
    assert sorted(host.rows(f"SELECT k, v, l FROM {table}")) == [(0, 1, [1]), (1, 1, None), (2, 1, None)]
    for index in "early", "late":
        assert sorted(column(host, f"SELECT k FROM {beside(table, index)}")) == [0, 1, 2]
    assert verify(host) == (0, [])


@pytest.mark.embedded
@pytest.mark.parametrize("wrong", [True, False], ids=["wrong", "right"])
def test_a_mirror_that_is_written_and_resynced_after_a_long_stop_ends_as_its_table(clock, table, wrong):
    host = clock.host
    mirror = {"table": table, "sink": "sqlite", "with": {"path": "mirror.db", "table": "t"}}
    host.reload(plugins=[{"name": "trigger", "triggers": {"mirror": mirror}}])

    def caught_up():
        return host.rows("SELECT state, pending FROM weft.triggers") == [("following", 0)]

    for k in range(2):
        host.execute(f"INSERT INTO {table} (k, v) VALUES ({k}, 1) USING TTL {DAY}")
    wait_until(caught_up)
    clock.restart(2 * DAY)
    host.execute(f"UPDATE {table} SET l = [1] WHERE k = 0")
    host.command("trigger", "resync", "mirror", check=True)
    wait_until(caught_up)
    clock.set(0) if wrong else clock.let_pass(PATIENCE)
    expected = {0: 1, 1: 1} if wrong else {0: None}
    assert dict(host.rows(f"SELECT k, v FROM {table}")) == expected
    wait_until(lambda: mirrored(host) == expected, "the mirror to match")


@pytest.mark.embedded
def test_what_expired_during_a_long_stop_is_reported_in_the_end(clock):
    host = clock.host
    table = new_table(host, "(p int, c int, PRIMARY KEY (p, c))")
    install(host, built("stall"), "stall")
    (host.folder / "release").touch()
    host.reload(plugins=[{"name": "stall"}])
    host.execute(f"INSERT INTO {table} (p, c) VALUES (1, 3000) USING TTL {DAY}")
    clock.restart(2 * DAY)
    compact(host)
    assert "standing still" not in host.log()
    assert clock.let_pass(PATIENCE) is None
    wait_until(lambda: "standing still" in host.log(), "the row's removal to pass row.change")


@pytest.mark.embedded
def test_timestamps_that_a_wrong_clock_left_ahead_are_shown_until_an_operator_takes_them_back(clock, table):
    host = clock.host
    clock.set(2 * DAY)
    clock.let_pass(PATIENCE)
    assert clock.error_of_stamps(table) > DAY
    clock.restart(0)
    assert "timestamps are" in clock.let_pass(PATIENCE).problem
    host.execute("CALL weft.trust_clock()")
    host.execute(f"INSERT INTO {table} (k, v) VALUES (1, 1) IF NOT EXISTS")
    clock.restart(0)
    assert clock.status() is None
    host.execute(f"INSERT INTO {table} (k, v) VALUES (2, 1) IF NOT EXISTS")
    assert column(host, f"SELECT writetime(v) FROM {table} WHERE k = 2")[0] / 1e6 < time.time() + HOUR
