"""Random writes of extreme values and changes of schema, while the index is damaged and requests go astray.

No command is given until the end, when the index must come to equal the table.
"""

import contextlib
import itertools
import random

from extremes import REFUSED, TYPES, VALUES
from harness import SEED, scaled, wait_until

KEYS = 25


class Story:
    """`rows` is the table, as documents."""

    def __init__(self, rig, index, proxy):
        self.rig, self.index, self.proxy = rig, index, proxy
        self.chance, self.names = random.Random(SEED), itertools.count()
        self.rows, self.columns, self.late, self.snapshots = {}, {}, [], []
        self.mishaps = []
        proxy.handle = self.handle

    def create(self):
        """The same names come back with other types."""
        self.rows, self.columns = {}, {f"c{i}": self.chance.choice(list(VALUES)) for i in range(5)}
        self.rig.run(f"CREATE TABLE t (id int PRIMARY KEY, {', '.join(map(' '.join, self.columns.items()))})")

    def write(self):
        key, (column, kind) = self.chance.randrange(KEYS), self.chance.choice(list(self.columns.items()))
        literal, value = self.chance.choice(VALUES[kind])
        self.rig.run(f"INSERT INTO t (id, {column}) VALUES ({key}, {literal})")
        self.rows.setdefault(str(key), {"id": key})[column] = value

    def delete(self):
        key = self.chance.randrange(KEYS)
        self.rig.run(f"DELETE FROM t WHERE id = {key}")
        self.rows.pop(str(key), None)

    def swap_column(self):
        old, new = self.chance.choice(list(self.columns)), f"d{next(self.names)}"
        self.columns[new] = self.chance.choice(list(VALUES))
        self.rig.run(f"ALTER TABLE t ADD {new} {self.columns[new]}", f"ALTER TABLE t DROP {old}")
        for each in (self.columns, *self.rows.values()):
            each.pop(old, None)

    def truncate(self):
        self.rig.run("TRUNCATE t")
        self.rows = {}

    def recreate(self):
        self.rig.run("DROP TABLE t")
        self.create()

    def crash(self):
        self.rig.host.kill()
        self.rig.host.start()

    def damage(self):
        index, key = self.index, self.chance.randrange(KEYS)
        ways = [
            lambda: index("DELETE"),
            lambda: (index("DELETE"), index("PUT")),
            index.empty,
            lambda: index("DELETE", f"/_doc/{key}?refresh") if index.get(str(key)) else None,
            lambda: self.snapshots.append(index.snapshot()),
            lambda: index.restore(self.snapshots[-1]) if self.snapshots else None,
        ]
        with contextlib.suppress(AssertionError):  # It may be missing, or being rebuilt.
            self.chance.choice(ways)()
        index("POST", "/_open", allow=[404])

    def trouble_network(self):
        self.mishaps.append(self.chance.choice(["late", "unanswered"]))

    def handle(self, request):
        is_write = "_bulk" in request.path or "_delete_by_query" in request.path
        mishap = is_write and self.mishaps and self.mishaps.pop()
        if mishap == "late":
            self.late.append(request)
            return 504, b""
        answer = self.proxy.forward(request)
        return (502, b"") if mishap else answer

    def land_late_requests(self):
        while self.late:
            self.proxy.forward(self.late.pop())

    def catch_up(self):
        self.rig.settle("es")

    def step(self):
        weights = {
            self.write: 120,
            self.delete: 20,
            self.catch_up: 8,
            self.damage: 7,
            self.trouble_network: 4,
            self.land_late_requests: 3,
            self.swap_column: 3,
            self.truncate: 1,
            self.recreate: 1,
            self.crash: 1,
        }
        self.chance.choices(list(weights), list(weights.values()))[0]()

    def check(self):
        """Every row has its document, but those that cannot have one, which must be set aside."""
        assert {str(key) for (key,) in self.rig.host.rows(f"SELECT id FROM {self.rig.table}")} == set(
            self.rows
        )
        refused = {key for key, row in self.rows.items() if REFUSED in row.values()}
        wanted = {
            key: {column: value for column, value in row.items() if value is not None}
            for key, row in self.rows.items()
            if key not in refused
        }
        self.catch_up()
        self.land_late_requests()
        self.index.comes_to_hold(wanted, ignoring=refused)
        self.catch_up()
        assert self.rig.status("es").failed >= len(refused)
        return refused


def test_an_index_converges_on_its_table(rig, index, proxy):
    story = Story(rig, index, proxy)
    rig.run(*TYPES)
    story.create()
    rig.weave(es={**index.trigger(rig.table, through=proxy), "batch": 7})
    for _ in range(scaled(3)):
        for _ in range(130):
            story.step()
        refused = story.check()

    story.mishaps.clear()
    rig.run(*(f"DELETE FROM t WHERE id = {key}" for key in refused))
    story.rows = {key: row for key, row in story.rows.items() if key not in refused}
    story.check()
    rig.call("replay", "es")
    rig.wait_for("es", state="following", pending=0, failed=0)
    wait_until(lambda: rig.host.command("trigger", "verify", "es").returncode == 0, "a clean verification")
