"""Seeded workloads over collections, statics, counters and conditions, while everything around them fails."""

import contextlib
import itertools
import random
import time

from harness import SEED, scaled, wait_until
from sinks import unordered

pytest_plugins = ["sinks"]

SCHEMA = [
    """CREATE TABLE t (p int, c int, s int STATIC, labels set<int> STATIC, v int, l list<int>,
                       tags set<text>, m map<text, int>, PRIMARY KEY (p, c))""",
    "CREATE TABLE counts (p int, c int, n counter, PRIMARY KEY (p, c))",
]
STATICS = ("s", "labels")

STATEMENTS = [
    "INSERT INTO t (p, c, v, l, tags, m) VALUES ({p}, {c}, {n}, [{n}, {k}], {{'{k}'}}, {{'{k}': {n}}})",
    "INSERT INTO t (p, c, s) VALUES ({p}, {c}, {n})",
    "INSERT INTO t (p, c, v) VALUES ({p}, {c}, {n}) USING TIMESTAMP 1",
    "INSERT INTO t (p, c, v) VALUES ({p}, {c}, {n}) IF NOT EXISTS",
    "UPDATE t SET v = {k} WHERE p = {p} AND c = {c} IF v != {k}",
    "UPDATE t SET l = l + [{n}], tags = tags + {{'{k}'}}, m['{k}'] = {n} WHERE p = {p} AND c = {c}",
    "UPDATE t SET l = l - [{k}], tags = tags - {{'{k}'}}, v = null WHERE p = {p} AND c = {c}",
    "UPDATE t SET s = {n}, labels = labels + {{{k}}} WHERE p = {p}",
    "UPDATE t SET s = {k} WHERE p = {p} IF s = null",
    "DELETE m['{k}'], l FROM t WHERE p = {p} AND c = {c}",
    "DELETE s, labels FROM t WHERE p = {p}",
    "DELETE FROM t WHERE p = {p} AND c = {c} IF EXISTS",
    "DELETE FROM t WHERE p = {p} AND c > {c} AND c < {end}",
    "DELETE FROM t WHERE p = {k}",
    """BEGIN BATCH DELETE FROM t WHERE p = {p} AND c = {c}; UPDATE t SET v = {n} WHERE p = {k} AND c = {c};
       UPDATE t SET s = {n} WHERE p = {k}; APPLY BATCH""",
    "UPDATE counts SET n = n + {k} WHERE p = {p} AND c = {c}",
    "UPDATE counts SET n = n - 1 WHERE p = {p} AND c = 0",
]


class Workload:
    """Writes, among disturbances after which no change may be missing."""

    statements = STATEMENTS

    def __init__(self, rig, triggers, postgres):
        self.rig, self.triggers, self.postgres = rig, triggers, postgres
        self.random = random.Random(SEED)
        self.numbers = itertools.count(100)
        self.marks = []

    def statement(self):
        pick = self.random.randrange
        text = self.random.choice(self.statements)
        c = pick(8)
        return text.format(p=pick(12), c=c, end=c + 3, k=pick(4), n=next(self.numbers))

    def write_in_turn(self):
        """Writes values that the receiver must see in this order."""
        for _ in range(5):
            self.marks.append(-next(self.numbers))
            p, c = self.random.randrange(100, 110), self.random.randrange(2)
            self.rig.run(f"UPDATE t SET v = {self.marks[-1]} WHERE p = {p} AND c = {c}")

    def write_during(self, disturbance):
        running = [self.rig.session.execute_async(self.statement()) for _ in range(120)]
        running[40].result()
        disturbance()
        for future in running:
            with contextlib.suppress(Exception if disturbance == self.kill_host else ()):
                future.result()

    def kill_host(self):
        self.rig.host.kill()
        self.rig.host.start()

    def crash_postgres(self):
        self.postgres.stop(crash=True)
        self.postgres.start()

    def reload(self):
        self.rig.weave(wait=False, options={"batch": self.random.randrange(1, 200)}, **self.triggers)

    def pause(self):
        self.rig.call("pause", self.random.choice(list(self.triggers)))

    def resume(self):
        for name in self.triggers:
            self.rig.call("resume", name)

    def resync(self):
        for name in ("pg", "lite"):
            self.rig.call("resync", name)

    def truncate(self):
        self.rig.run("TRUNCATE t")

    def disturbances(self):
        twice = [self.kill_host, self.crash_postgres, self.reload, self.pause]
        return [*twice, *twice, self.resume, self.resync, self.truncate]

    def run(self, laps):
        disturbances = self.disturbances()
        for _ in range(laps):
            for disturbance in self.random.sample(disturbances, len(disturbances)):
                self.write_in_turn()
                self.write_during(disturbance)
        self.write_during(self.resume)


class RoughWorkload(Workload):
    """Adds expiry, schema changes, and each way in which a mirror comes to need a copy."""

    statements = (
        *STATEMENTS,
        "INSERT INTO t (p, c, v) VALUES ({p}, {c}, {n}) USING TTL 1",
        "UPDATE t USING TTL 1 SET s = {n}, m['{k}'] = {n} WHERE p = {p} AND c = {c}",
    )

    def __init__(self, rig, mirrors, postgres):
        super().__init__(rig, mirrors.triggers(search=["tags"]), postgres)
        self.mirrors, self.extra = mirrors, False

    def reload(self):
        options = {"batch": self.random.randrange(1, 50), "log_limit": self.random.choice(["8KB", "1GB"])}
        self.rig.weave(wait=False, options=options, **self.triggers)

    def leave_a_gap(self):
        self.random.choice([self.rig.weave, self.rig.unweave])()  # The triggers leave, or the plugin.
        self.rig.run(*(self.statement() for _ in range(20)))
        self.reload()

    def skip_backlog(self):
        self.mirrors.call("resync", "--skip-backlog")

    def alter(self):
        self.extra = not self.extra
        self.rig.run("ALTER TABLE t ADD extra int" if self.extra else "ALTER TABLE t DROP extra")
        if self.extra:
            self.rig.run(f"UPDATE t SET extra = {next(self.numbers)} WHERE p = 100 AND c = 0")

    def drop_a_mirror(self):
        self.random.choice(list(self.mirrors)).query("DROP TABLE IF EXISTS t")

    def disturbances(self):
        rough = [self.leave_a_gap, self.skip_backlog, self.alter, self.alter, self.drop_a_mirror]
        return [
            *rough,
            self.kill_host,
            self.crash_postgres,
            self.reload,
            self.pause,
            self.resume,
            self.resync,
        ]


def own_part(change, row):
    """What a change is the authority on: a partition's static values, or a row's other ones."""
    return row and {k: v for k, v in row.items() if (k in STATICS) == ("static" in change)}


def rebuild(changes):
    """The table that these changes make. Each must begin where the last one of its row ended."""
    rows = {}
    for change in changes:
        if change["kind"] == "truncate":
            rows.clear()
            continue
        key = tuple(change["key"].values())
        assert own_part(change, change["before"]) == rows.pop(key, None), change
        if change["after"]:
            rows[key] = own_part(change, change["after"])
    no_statics = dict.fromkeys(STATICS)
    return unordered(
        {**row, **rows.get((p, None), no_statics)} for (p, c), row in rows.items() if c is not None
    )


def test_mirrors_and_a_receiver_keep_up_through_crashes_outages_pauses_and_reloads(
    rig, mirrors, receiver, postgres
):
    rig.run(*SCHEMA)
    triggers = {"hook": receiver.trigger(rig.table), **mirrors.triggers()}
    triggers |= {f"{name}_counts": m.trigger(f"{rig.keyspace}.counts") for name, m in mirrors.by_name.items()}
    rig.weave(**triggers)
    flaky = random.Random(SEED)
    receiver.answer = lambda request: (503 if flaky.random() < 0.02 else 200, "", {})

    workload = Workload(rig, triggers, postgres)
    workload.run(scaled(1))
    rig.settle(*triggers)

    rows = mirrors.check(key=["c"])
    assert rows and [m.rows("counts") for m in mirrors] == [rig.source("counts")] * 2
    changes = receiver.changes()
    first = changes[0]["position"]
    assert [change["position"] for change in changes] == list(range(first, first + len(changes)))
    assert rebuild(changes) == rows
    assert [c["after"]["v"] for c in changes if c["after"] and c["key"]["p"] >= 100] == workload.marks
    assert {rig.status(name).failed for name in triggers} == {0}
    assert rig.status("hook").resyncs == 0


def test_mirrors_converge_through_expiry_alters_gaps_and_full_logs(rig, mirrors, postgres):
    rig.run(*SCHEMA)
    workload = RoughWorkload(rig, mirrors, postgres)
    rig.weave(**workload.triggers)
    workload.run(scaled(1))
    expired = time.time() + 1
    wait_until(lambda: time.time() > expired, "the TTLs to run out")
    with contextlib.suppress(AssertionError):  # The check then shows how they differ.
        wait_until(lambda: mirrors.are_right(key=["c"]), "expiry to reach the mirrors")
    assert mirrors.check(key=["c"])
    assert {rig.status(name).failed for name in mirrors.by_name} == {0}
