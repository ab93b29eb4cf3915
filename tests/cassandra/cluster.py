"""A Cassandra cluster as the storage of test hosts, which leave it as they found it."""

import contextlib
import itertools
import os

from cassandra import ConsistencyLevel
from cassandra.cluster import EXEC_PROFILE_DEFAULT, Cluster, ExecutionProfile
from cassandra.policies import (
    ConstantReconnectionPolicy,
    FallthroughRetryPolicy,
    HostFilterPolicy,
    RoundRobinPolicy,
)

OWN = f"weft_test_{os.getpid()}_"


class Cassandra:
    """`session` goes straight to the nodes at `addresses`, around Weft."""

    def __init__(self, addresses, **options):
        self.addresses, self.port = addresses, int(addresses[0].split(":")[1])
        profile = ExecutionProfile(
            load_balancing_policy=RoundRobinPolicy(),
            consistency_level=ConsistencyLevel.QUORUM,
            request_timeout=120,
        )
        self.driver = Cluster(
            [address.split(":")[0] for address in addresses],
            port=self.port,
            protocol_version=4,
            execution_profiles={EXEC_PROFILE_DEFAULT: profile},
            reconnection_policy=ConstantReconnectionPolicy(0.5, max_attempts=None),
            schema_metadata_enabled=False,
            connect_timeout=60,
            control_connection_timeout=60,
            **options,
        )
        self.session = self.driver.connect()
        self.execute = self.session.execute
        self.lent = set()

    def close(self):
        self.driver.shutdown()

    def rows(self, statement, values=None):
        return [tuple(row) for row in self.execute(statement, values)]

    def keyspaces(self):
        return {name for (name,) in self.rows("SELECT keyspace_name FROM system_schema.keyspaces")}

    def new_keyspace(self, name, replicas=1):
        replication = f"{{'class': 'SimpleStrategy', 'replication_factor': {replicas}}}"
        self.execute(f"CREATE KEYSPACE {name} WITH replication = {replication}")
        return name

    @contextlib.contextmanager
    def storage(self, **settings):
        """The `storage` section for hosts that share nothing with any others but the users' tables.
        Keyspaces that are made inside the block are dropped at its end."""
        own = next(name for n in itertools.count() if (name := f"{OWN}{n}") not in self.lent)
        self.lent.add(own)
        before = self.keyspaces()
        if own in before:
            for table in ("records", "lease"):
                self.execute(f"TRUNCATE {own}.{table}")
        try:
            yield {"engine": "cassandra", "hosts": self.addresses, "keyspace": own, "lease": "1s", **settings}
        finally:
            for name in self.keyspaces() - before:
                if not name.startswith(OWN):
                    self.execute(f'DROP KEYSPACE "{name}"')
            self.lent.remove(own)


def only(host):
    """Makes the host's sessions send everything to it, and nothing to its peers."""
    connect = host.connect

    def connect_to_it(**options):
        policy = HostFilterPolicy(RoundRobinPolicy(), lambda peer: peer.endpoint.port == host.port)
        profile = ExecutionProfile(policy, FallthroughRetryPolicy(), request_timeout=120)
        return connect(execution_profiles={EXEC_PROFILE_DEFAULT: profile}, **options)

    host.connect = connect_to_it
    return host


def leads(host):
    return ("leader",) in host.rows("SELECT role FROM weft.hosts WHERE this_host = true ALLOW FILTERING")
