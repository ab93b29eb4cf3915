"""A table with an index and a mirror, for the tests of writes that go around Weft."""

import re

from cluster import only
from harness import wait_until
from indexing import on, verify, wait_for
from sinks import Rig

SCHEMA = "CREATE TABLE t (k int, c int, v text, PRIMARY KEY (k, c))"

# Each changes the index and the mirror of `Followed`, when they are run in this order.
OUTSIDE_WRITES = [
    "INSERT INTO {t} (k, c, v) VALUES (100, 0, 'inserted')",
    "UPDATE {t} SET v = 'updated' WHERE k = 1 AND c = 0",
    "DELETE FROM {t} WHERE k = 2",
    "INSERT INTO {t} (k, c, v) VALUES (101, 0, 'new') IF NOT EXISTS",
    "UPDATE {t} SET v = 'swapped' WHERE k = 3 AND c = 0 IF v = 'first'",
    "DELETE FROM {t} WHERE k = 4 AND c = 0 IF EXISTS",
    "TRUNCATE {t}",
]


def needed_a_pass(host, keyspace):
    """A table that a release left, in another keyspace, gets one at the first start."""
    return re.search(rf" {keyspace}\.\w+ needs a pass", host.log())


def watchful(host, **storage):
    """Has a host that is not yet started look often, and mend at once."""
    settings = {"notice_every": "250ms", "mend_share": 1, "lease": "10s", **storage}
    return only(host).configure(storage=host.settings["storage"] | settings)


def unwatchful(host):
    """Has a host that is not yet started leave outside writes alone, so that no pass hides a difference."""
    return host.configure(storage=host.settings["storage"] | {"notice_every": "never"})


class Followed(Rig):
    """The table t, with the index by_v and the trigger `mirror`. `cassandra` goes around Weft."""

    def __init__(self, host, cassandra, mirror, replicas=1, rows=10):
        super().__init__(host)
        self.cassandra, self.mirror = cassandra, mirror
        replication = f"{{'class': 'SimpleStrategy', 'replication_factor': {replicas}}}"
        self.run(f"ALTER KEYSPACE {self.keyspace} WITH replication = {replication}", SCHEMA)
        self.insert("k, c, v", [(k, 0, "first") for k in range(rows)])
        self.plugins = [
            {"name": "index", "indexes": {"by_v": on(self.table, "v")}},
            {"name": "trigger", "triggers": {"mirror": mirror.trigger(self.table)}},
        ]
        host.reload(plugins=self.plugins)
        wait_for(host, "by_v")
        self.settle("mirror")

    def around(self, statement):
        self.cassandra.execute(statement.format(t=self.table))

    def standing(self):
        return self.host.execute("SELECT * FROM weft.outside_writes WHERE name = %s", [self.table]).one()

    def is_mended(self):
        return self.standing().state == "sound" and self.mirror.rows() == self.source()

    def await_mending(self, what, passes=0):
        """Waits for more than that many passes, after which all must be right."""
        wait_until(
            lambda: self.standing().passes > passes and self.is_mended(), f"the mending of {what}", 120
        )
        assert verify(self.host) == (0, [])

    def check_mends(self, statement):
        passes = self.standing().passes
        self.around(statement)
        self.await_mending(statement, passes)
