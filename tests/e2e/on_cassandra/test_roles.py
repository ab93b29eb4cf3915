"""`users: cassandra`: the cluster's own roles, grants and masks, held against what the cluster itself does.

Weft logs in with exactly the grants that the manual gives. WEFT_CASSANDRA_WITH_ROLES may name a throwaway
node that has SETTINGS.
"""

import contextlib
import os
import re

import pytest
from cassandra import InvalidRequest, Unauthorized
from cassandra.auth import PlainTextAuthProvider
from cassandra.cluster import NoHostAvailable
from cassandra.query import SimpleStatement
from cluster import Cassandra, only
from frames import Wire
from harness import ROOT, Host, wait_until, weft
from indexing import on
from nodes import FRUGAL_JAVA, Nodes
from sinks import SqliteMirror

SETTINGS = [
    "authenticator: PasswordAuthenticator",
    "authorizer: CassandraAuthorizer",
    "dynamic_data_masking_enabled: true",
    "user_defined_functions_enabled: true",
    *(f"{cache}_validity: 0ms" for cache in ("roles", "permissions", "credentials")),
]
QUICK_LOGINS = " -Dcassandra.superuser_setup_delay_ms=0 -Dcassandra.auth_bcrypt_gensalt_log2_rounds=4"
QUICK_LOGINS += " -Dcassandra.role_password_update_min_interval_in_ms=0"
ONE_REPLICA = "{'class': 'SimpleStrategy', 'replication_factor': 1}"
SECRETS = ["078-05-1120", "219-09-9999", "457-55-5462"]

SCHEMA = [
    "CREATE TYPE shop.place (town text, zip int)",
    """CREATE TABLE shop.people (id int PRIMARY KEY, state text, n int,
        ssn text MASKED WITH mask_inner(1, null), tags list<int> MASKED WITH mask_replace([1, 2]),
        home frozen<place> MASKED WITH mask_replace({town: 'a:b'}), born date MASKED WITH DEFAULT)""",
    "CREATE TABLE shop.visits (id int, who text MASKED WITH DEFAULT, state text, PRIMARY KEY (id, who))",
    "CREATE TABLE shop.orders (id int PRIMARY KEY, v text, l list<int>)",
    "CREATE TABLE shop.plain (id int PRIMARY KEY, v text)",
    *(
        f"INSERT INTO shop.people (id, state, n, ssn, tags, home) "
        f"VALUES ({i}, 'PA', {i}, '{ssn}', [9], {{zip: 5}})"
        for i, ssn in enumerate(SECRETS)
    ),
    *(f"INSERT INTO shop.visits (id, who, state) VALUES (1, '{ssn}', 'PA')" for ssn in SECRETS),
    "INSERT INTO shop.orders (id, v) VALUES (1, 'a')",
]
INDEXES = {
    "by_state": on("shop.people", "state"),
    "by_n_ssn": on("shop.people", "n", "ssn"),
    "by_ssn": on("shop.people", "ssn"),
    "visits_by_state": on("shop.visits", "state"),
    "orders_by_v": on("shop.orders", "v"),
}
GRANTS = {
    "nobody": [],
    "reader": ["SELECT ON KEYSPACE shop"],
    "writer": ["MODIFY ON ALL TABLES IN KEYSPACE shop"],
    "clerk": ["SELECT, MODIFY ON shop.people", "SELECT, MODIFY ON shop.orders"],
    "searcher": ["SELECT, SELECT_MASKED ON KEYSPACE shop"],
    "auditor": ["SELECT, UNMASK ON ALL KEYSPACES"],
    "monitor": ["SELECT ON KEYSPACE system_views"],
    "owner": ["CREATE, ALTER, DROP ON KEYSPACE shop"],
    "heir": ["clerk"],
    "deputy": ["cassandra"],
}


def manuals_grants():
    (block,) = re.findall(r"```sql\n(CREATE ROLE weft .*?)```", (ROOT / "docs/roles.md").read_text(), re.S)
    return [statement for statement in re.sub("--.*", "", block).split(";") if statement.strip()]


def login(role):
    return PlainTextAuthProvider(role, "cassandra" if role == "cassandra" else "secret")


class Site:
    """A cluster with roles, a leader and a follower."""

    def __init__(self, stack, address, folder):
        self.stack, self.address, self.sessions = stack, address, {}
        self.admin = self.direct("cassandra")
        for role in ("weft", *GRANTS):
            self.admin.execute(f"DROP ROLE IF EXISTS {role}")
        for keyspace in ("shop", "weft_engine"):
            self.admin.execute(f"DROP KEYSPACE IF EXISTS {keyspace}")
        for statement in [
            f"CREATE KEYSPACE shop WITH replication = {ONE_REPLICA}",
            *SCHEMA,
            *manuals_grants(),
        ]:
            self.admin.execute(statement.replace("'...'", "'secret'").replace("': 3}", "': 1}"))
        for role, grants in GRANTS.items():
            self.admin.execute(f"CREATE ROLE {role} WITH LOGIN = true AND PASSWORD = 'secret'")
            for grant in grants:
                self.admin.execute(f"GRANT {grant} TO {role}")

        self.mirror = SqliteMirror(folder / "mirror.db")
        triggers = {"orders": self.mirror.trigger("shop.orders")}
        plugins = [{"name": "index", "indexes": INDEXES}, {"name": "trigger", "triggers": triggers}]
        storage = {"engine": "cassandra", "hosts": [address], "user": "weft", "password": "secret"}
        self.leader, self.follower = (only(Host(folder / name, storage)) for name in ("leader", "follower"))
        for host in self.leader, self.follower:
            stack.callback(host.stop)
            host.configure(users="cassandra", plugins=plugins).start()
            self.await_plugins()

    def direct(self, role):
        if (None, role) not in self.sessions:
            made = Cassandra([self.address], auth_provider=login(role))
            self.sessions[None, role] = self.stack.enter_context(contextlib.closing(made)).session
        return self.sessions[None, role]

    def through(self, role, host=None):
        host = host or self.leader
        if (host, role) not in self.sessions:
            driver = self.stack.enter_context(host.connect(auth_provider=login(role)))
            self.sessions[host, role] = driver.connect()
        return self.sessions[host, role]

    def states(self):
        ask = self.through("cassandra").execute
        return {
            row.state for table in ("indexes", "triggers") for row in ask(f"SELECT state FROM weft.{table}")
        }

    def await_plugins(self):
        wait_until(lambda: self.states() == {"ready", "following"}, "the indexes and the mirror")

    def command(self, role, *arguments, **options):
        environment = os.environ | {"WEFT_PASSWORD": login(role).password}
        return self.leader.command(*arguments, "--user", role, env=environment, **options)

    def mirrored(self):
        return {row["id"]: row["v"] for row in self.mirror.rows("orders")}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("roles")
    with contextlib.ExitStack() as stack:
        address = os.environ.get("WEFT_CASSANDRA_WITH_ROLES")
        if not address:
            (node,) = stack.enter_context(
                Nodes(folder, settings=SETTINGS, java_flags=FRUGAL_JAVA + QUICK_LOGINS)
            )
            wait_until(lambda: "Created default superuser" in node.log(), "the first role")
            address = node.address
        yield Site(stack, address, folder)


def outcome(session, statement):
    try:
        return sorted((tuple(row) for row in session.execute(statement)), key=repr)
    except Unauthorized:
        return "unauthorized"


# Weft answers these from an index. The cluster is asked the same with ALLOW FILTERING.
QUERIES = [
    "SELECT * FROM shop.people WHERE state = 'PA'",
    "SELECT JSON * FROM shop.people WHERE state = 'PA'",
    "SELECT max(ssn), count(*) FROM shop.people WHERE state = 'PA'",
    "SELECT textAsBlob(ssn), writetime(ssn), home.zip FROM shop.people WHERE state = 'PA'",
    f"SELECT id, ssn FROM shop.people WHERE ssn = '{SECRETS[0]}'",
    "SELECT id, ssn FROM shop.people WHERE n = 1 AND ssn > '1'",
    "SELECT * FROM shop.visits WHERE state = 'PA'",
    "SELECT id FROM shop.orders WHERE v = 'a'",
]
# These leave the tables as they were.
STATEMENTS = [
    "SELECT * FROM shop.people WHERE id = 1",
    "SELECT * FROM shop.plain",
    "SELECT role FROM system_auth.roles",
    "SELECT cluster_name FROM system.local WHERE key = 'none'",
    "DELETE FROM shop.plain WHERE id = 1",
    "DELETE FROM shop.orders WHERE id = 7",
    "DELETE FROM shop.orders WHERE id IN ()",
    "UPDATE shop.orders SET l = l - [1] WHERE id = 7",
    "UPDATE shop.orders SET v = 'b' WHERE id = 1 IF v = 'z'",
    "DELETE FROM shop.people WHERE id = 7 IF EXISTS",
    "DELETE FROM shop.people WHERE id = 7 IF ssn = 'x'",
    "BEGIN BATCH DELETE FROM shop.orders WHERE id = 7; DELETE FROM shop.visits WHERE id = 7; APPLY BATCH",
    "BEGIN BATCH DELETE FROM shop.orders WHERE id = 7; DELETE FROM shop.plain WHERE id = 7; APPLY BATCH",
    "ALTER TABLE shop.orders WITH comment = ''",
    "ALTER TABLE shop.orders DROP IF EXISTS nothing",
    "CREATE TABLE IF NOT EXISTS shop.orders (id int PRIMARY KEY)",
    "ALTER TYPE shop.place ADD IF NOT EXISTS zip int",
    "DROP TYPE IF EXISTS shop.nothing",
    f"ALTER KEYSPACE shop WITH replication = {ONE_REPLICA}",
    "DROP KEYSPACE IF EXISTS nothing",
    "LIST ALL PERMISSIONS OF clerk",
]


@pytest.mark.parametrize("role", GRANTS)
def test_a_role_may_do_through_weft_just_what_it_may_do_directly(site, role):
    direct, hosts = site.direct(role), [site.leader, site.follower]
    for turn, statement in enumerate(QUERIES + STATEMENTS):
        wanted = outcome(direct, statement + " ALLOW FILTERING" * (statement in QUERIES))
        for host in hosts if turn < 2 else [hosts[(turn + len(role)) % 2]]:
            assert outcome(site.through(role, host), statement) == wanted, statement


def test_what_weft_itself_does_to_a_followed_table_needs_the_grant_and_is_done_as_the_role(site):
    def ask(role, statement):
        return outcome(site.through(role, site.follower), statement)

    assert ask("owner", "CREATE TABLE shop.made (id int PRIMARY KEY, v int)") == []
    assert ask("reader", "CREATE INDEX made_by_v ON shop.made (v)") == "unauthorized"
    assert ask("owner", "CREATE INDEX made_by_v ON shop.made (v)") == []
    site.await_plugins()
    assert ask("owner", "INSERT INTO shop.made (id, v) VALUES (1, 2)") == []  # A creator is granted all.
    for statement in [
        "TRUNCATE shop.made",
        "DROP INDEX shop.made_by_v",
        "DROP TABLE shop.made",
        "DROP KEYSPACE shop",
    ]:
        assert ask("reader", statement) == "unauthorized"
    assert ask("owner", "SELECT id FROM shop.made WHERE v = 2") == [(1,)]
    assert ask("writer", "TRUNCATE shop.made") == []
    assert ask("owner", "SELECT id FROM shop.made WHERE v = 2") == []
    assert ask("owner", "DROP TABLE shop.made") == []  # Weft's own login may not.
    assert not site.admin.execute(
        "SELECT * FROM system_schema.tables WHERE keyspace_name = 'shop' AND table_name = 'made'"
    ).one()


def test_a_statement_that_weft_runs_calls_the_clusters_functions_as_the_role(site):
    for signature, body in [
        ("up (x text) RETURNS NULL ON NULL INPUT RETURNS text", "x.toUpperCase()"),
        ("up (x int) RETURNS NULL ON NULL INPUT RETURNS int", "x + 1"),
        ("size (x list<int>) RETURNS NULL ON NULL INPUT RETURNS int", "x.size()"),
        ("town (x place) RETURNS NULL ON NULL INPUT RETURNS text", 'x.getString("town")'),
    ]:
        site.admin.execute(f"CREATE FUNCTION shop.{signature} LANGUAGE java AS 'return {body};'")
    write = "UPDATE shop.orders SET v = shop.up('b') WHERE id = 20"
    assert outcome(site.direct("clerk"), write) == "unauthorized"
    assert outcome(site.through("clerk", site.follower), write) == "unauthorized"
    site.admin.execute("GRANT EXECUTE ON ALL FUNCTIONS IN KEYSPACE shop TO clerk")

    for host in site.leader, site.follower:
        clerk = site.through("clerk", host)
        clerk.execute(write)
        clerk.execute(clerk.prepare("INSERT INTO shop.orders (id, v) VALUES (up(20), up((text)?))"), ["c"])
        clerk.execute("UPDATE shop.orders SET v = mask_inner(town({town: 'Erie'}), 1, 1) WHERE id = 22")
        assert clerk.execute("UPDATE shop.orders SET v = up('d') WHERE id = 21 IF v = up('c')").was_applied
        wanted = {20: "B", 21: "D", 22: "E**e"}
        for key, value in wanted.items():
            assert outcome(clerk, f"SELECT id FROM shop.orders WHERE v = '{value}'") == [(key,)]
        wait_until(lambda wanted=wanted: wanted.items() <= site.mirrored().items(), "the mirror")
        clerk.execute("DELETE FROM shop.orders WHERE id IN (20, 21, up(21))")

        selected = "up(ssn), shop.up(n), mask_inner(state, 1, 0), size(tags)"
        query = f"SELECT {selected} FROM shop.people WHERE state = up('pa')"
        direct = site.direct("clerk").execute(query + " ALLOW FILTERING")
        rows = sorted(map(tuple, direct))
        assert rows[0] == ("0**********", 1, "P*", 2)
        for statement in query, clerk.prepare(query):
            served = clerk.execute(statement)
            assert (served.column_names, sorted(map(tuple, served))) == (direct.column_names, rows)
    with pytest.raises(InvalidRequest, match="Unknown function nothing"):
        clerk.execute("UPDATE shop.orders SET v = nothing('a') WHERE id = 20")


def test_no_masked_value_shows_in_an_order_a_paging_state_or_a_conditions_reply(site):
    for role, query in [
        ("searcher", "SELECT id FROM shop.people WHERE ssn > '0'"),
        ("reader", "SELECT id FROM shop.visits WHERE state = 'PA'"),
    ]:
        result = site.through(role).execute(SimpleStatement(query, fetch_size=1))
        assert result.paging_state and not any(ssn.encode() in result.paging_state for ssn in SECRETS)
        assert len(list(result)) == len(SECRETS)

    reader = site.through("reader")
    with pytest.raises(Unauthorized, match="cannot query masked columns"):
        reader.execute("SELECT id FROM shop.people WHERE n = 1 ORDER BY ssn")
    with pytest.raises(Unauthorized, match="cannot query masked columns"):
        reader.execute("SELECT id FROM shop.people WHERE casefold(ssn) = 'x' ALLOW FILTERING")
    with pytest.raises(InvalidRequest, match="by_n_ssn is ordered by a masked column"):
        reader.execute("SELECT id FROM shop.people WHERE n = 1")

    failing = "UPDATE shop.people SET n = 0 WHERE id = 0 IF ssn = 'guess'"
    assert outcome(site.through("clerk"), failing) == [(False, "0**********")]
    assert outcome(site.through("deputy"), failing) == [(False, SECRETS[0])]
    assert SECRETS[0] not in str(
        outcome(site.through("clerk"), "INSERT INTO shop.people (id) VALUES (0) IF NOT EXISTS")
    )


def native_entries(site, role):
    """All that a role finds straight on the cluster, in the tables of the indexes."""
    listed = site.admin.execute("SELECT table_name FROM system_schema.tables WHERE keyspace_name = 'shop'")
    names = [name for (name,) in listed if name.startswith("weft_")]
    return str([outcome(site.direct(role), f"SELECT * FROM shop.{name}") for name in names])


def test_entries_and_cells_are_for_those_who_may_see_the_table_in_the_clear(site):
    for role, sees_people, sees_orders in [
        ("nobody", 0, 0),
        ("clerk", 0, 1),
        ("searcher", 0, 1),
        ("auditor", 1, 1),
    ]:
        for entries, table, sees in [
            ("by_ssn", "people", sees_people),
            ("orders_by_v", "orders", sees_orders),
        ]:
            assert (outcome(site.through(role), f"SELECT * FROM shop.{entries}") != "unauthorized") == sees
            assert (site.command(role, "cells", f"shop.{table}").returncode == 0) == sees
    assert SECRETS[0] in native_entries(site, "auditor")
    assert not any(ssn in native_entries(site, "reader") for ssn in SECRETS)

    cells = "RowKey: 7\n=> (name=v, value=62, timestamp=1)\n"
    for role, code in [("reader", 1), ("writer", 0)]:
        assert site.command(role, "cells", "shop.orders", "--load", "-", input=cells).returncode == code


def test_superusers_are_admins_and_status_is_for_those_who_may_read_the_system_views(site):
    for role, code in [("owner", 1), ("auditor", 1), ("deputy", 0)]:
        assert site.command(role, "reload").returncode == code
        assert site.command(role, "index", "verify", "by_ssn").returncode == code
    for role in ("clerk", "auditor", "monitor"):
        allowed = outcome(site.direct(role), "SELECT name FROM system_views.settings") != "unauthorized"
        # Its exit code would not tell: while the direct writes above are being mended, that is 1 for anyone.
        status = site.command(role, "status")
        assert allowed == (role == "monitor") == ("weft.indexes" in status.stdout)
        assert ("has no SELECT permission" in status.stderr) != allowed


def test_a_login_is_the_clusters_and_a_revoked_grant_ends(site):
    site.admin.execute("DROP ROLE IF EXISTS guest")
    site.admin.execute("CREATE ROLE guest WITH LOGIN = true AND PASSWORD = 'secret'")
    guest, query = site.through("guest"), "SELECT id FROM shop.orders WHERE v = 'a'"
    assert outcome(guest, query) == "unauthorized"
    site.admin.execute("GRANT SELECT ON shop.orders TO guest")
    assert outcome(guest, query) == [(1,)]
    site.admin.execute("REVOKE SELECT ON shop.orders FROM guest")
    wait_until(lambda: outcome(guest, query) == "unauthorized", "the grant to end")

    site.admin.execute("ALTER ROLE guest WITH PASSWORD = 'another'")
    for options, words in [({"auth_provider": login("guest")}, "incorrect"), ({}, "requires authentication")]:
        with site.leader.connect(**options) as driver, pytest.raises(NoHostAvailable, match=words):
            driver.connect()


def test_nothing_in_wefts_keyspace_lets_its_reader_act_as_a_host(site):
    records = list(
        site.admin.execute("SELECT key, value FROM weft_engine.records WHERE shelf = 'hosts' AND part = 0x")
    )
    assert len(records) == 2
    for process, record in records:
        for key in (record[1:17], process, record[-32:], process + record[-64:], process + bytes(64)):
            with Wire(site.leader, start=False) as wire:
                assert "not this host's key" in wire.startup(WEFT_HOST_KEY=key).message


def test_a_role_gets_its_trace_from_any_host_and_no_other_role_does(site):
    session = site.through("reader", site.follower)
    trace = session.execute("SELECT id FROM shop.orders WHERE v = 'private'", trace=True).get_query_trace(60)
    assert any("index orders_by_v" in event.description for event in trace.events)
    asked = f"SELECT parameters FROM system_traces.sessions WHERE session_id = {trace.trace_id}"
    assert "private" in site.through("reader").execute(asked).one().parameters["query"]
    assert not list(site.through("auditor").execute(asked))
    passed = session.execute("SELECT * FROM shop.plain", trace=True).get_query_trace(60)
    assert any("passed on" in event.description for event in passed.events)


def test_a_mask_that_is_added_keeps_the_mirror_and_covers_the_entries(site):
    site.through("writer").execute("INSERT INTO shop.orders (id, v) VALUES (2, 'hush')")
    wait_until(lambda: site.mirrored().get(2) == "hush", "the mirror")
    assert "hush" in native_entries(site, "reader")
    site.admin.execute("ALTER TABLE shop.orders ALTER v MASKED WITH DEFAULT")
    wait_until(lambda: "hush" not in native_entries(site, "reader"), "the entries to be masked")
    site.through("writer").execute("INSERT INTO shop.orders (id, v) VALUES (3, 'later')")
    wait_until(lambda: site.mirrored().get(3) == "later", "the mirror")
    assert outcome(site.through("searcher"), "SELECT id, v FROM shop.orders WHERE v = 'hush'") == [
        (2, "****")
    ]

    site.admin.execute("REVOKE UNMASK ON KEYSPACE shop FROM weft")
    wait_until(
        lambda: "storage.user lacks UNMASK" in site.command("deputy", "status").stdout, "the suspension"
    )
    assert site.command("deputy", "status").returncode == 1
    site.admin.execute("INSERT INTO shop.orders (id, v) VALUES (4, 'meanwhile')")
    site.admin.execute("GRANT UNMASK ON KEYSPACE shop TO weft")
    wait_until(lambda: site.mirrored().get(4) == "meanwhile", "the mirror to be copied again")
    site.await_plugins()
    assert site.mirrored().items() >= {1: "a", 2: "hush", 3: "later"}.items()


def test_the_password_changes_on_a_reload_and_the_same_grants_remove_weft(site):
    site.follower.stop()
    site.leader.configure(storage=site.leader.settings["storage"] | {"password": "rotated"})
    refused = site.command("deputy", "reload")
    assert refused.returncode == 1 and "refuses the new storage.password" in refused.stdout + refused.stderr
    site.admin.execute("ALTER ROLE weft WITH PASSWORD = 'rotated'")
    site.leader.configure(users=None)
    assert site.command("deputy", "reload").returncode == 0
    # A statement that is passed on needs a new connection under Weft's own login.
    assert site.leader.rows("SELECT * FROM shop.plain") == []

    site.leader.stop()
    done = weft("uninstall", "-c", site.leader.config, "--yes")
    assert done.returncode == 0, done.stderr
    left = site.admin.execute("SELECT keyspace_name, table_name FROM system_schema.tables")
    assert not [row for row in left if any(name.startswith("weft_") for name in row)]
