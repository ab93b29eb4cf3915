"""What a client is told beside its result: traces, and warnings."""

import re
from pathlib import Path

import pytest
from cassandra.auth import PlainTextAuthProvider
from cassandra.concurrent import execute_concurrent_with_args
from frames import TRACING, Wire
from harness import DEADLINE, build_plugin
from indexing import load, on, plugins, wait_for
from observers import observer, with_admins
from test_access import PASSWORD, users
from test_cqlsh import cqlsh
from test_read_advice import install_all


def traced(session, statement, values=None):
    return session.execute(statement, values, trace=True).get_query_trace(DEADLINE)


def story(trace):
    return "\n".join(event.description for event in trace.events)


def with_users_table(host):
    host.start().new_keyspace("ks")
    host.execute("CREATE TABLE ks.users (id int PRIMARY KEY, state text, name text)")
    load(host, "ks.users", "id, state", [(n, "PA" if n < 7 else "NY") for n in range(20)])
    wait_for(host, "by_state")
    return host


def with_warner(host):
    build_plugin(Path(__file__).parent / "fixtures/warner.c", host.plugin_dir / "warner.so")
    return host


def delete_rows(session, table, partition, count):
    delete = session.prepare(f"DELETE FROM {table} WHERE k = '{partition}' AND c = ?")
    execute_concurrent_with_args(session, delete, [(c,) for c in range(count)], concurrency=200)


@pytest.fixture
def indexed(new_host):
    return with_users_table(new_host(plugins=plugins({"by_state": on("ks.users", "state")})))


def test_a_trace_gives_the_route_the_index_the_rows_and_the_time_in_each_plugin(indexed):
    text = "SELECT name FROM ks.users WHERE state = ?"
    for version in 3, 4, 5:
        with indexed.connect(protocol_version=version) as cluster:
            session = cluster.connect()
            trace = traced(session, session.prepare(text), ["PA"])
        assert (trace.request_type, trace.parameters["query"]) == ("Execute CQL3 prepared query", text)
        assert (trace.client, trace.coordinator) == ("127.0.0.1", "127.0.0.1")
        for line in [
            "Route: runs on this host",
            "Route to the rows of ks.users: cursor of the index by_state",
            "Read 7 live rows and 0 deleted rows of ks.users in ",
            "Returned 7 rows",
        ]:
            assert line in story(trace)
        assert re.search(r"Plugin index: \d+ us in cursor.confirm, called 7 times", story(trace))
        times = [event.source_elapsed for event in trace.events if event.source_elapsed]
        assert times == sorted(times) and times[-1] <= trace.duration

    written = story(traced(indexed.session, "UPDATE ks.users SET state = 'OH' WHERE id = 1"))
    assert re.search(r"Plugin index: \d+ us in row.change", written)
    with Wire(indexed) as wire:
        assert not wire.query("SELECT * FROM ks.users").flags & TRACING


def test_cqlsh_shows_a_trace(indexed):
    shown = cqlsh(indexed, "TRACING ON\nSELECT id FROM ks.users WHERE state = 'PA';\n")
    assert all(words in shown for words in ("Tracing session", "index by_state", "Request complete"))


@pytest.mark.embedded
def test_only_the_latest_traces_are_kept_and_a_long_text_is_cut(host):
    first = traced(host.session, f"SELECT key FROM system.local WHERE key = '{'é' * 5000}'")
    assert 500 < len(first.parameters["query"].encode()) <= 1024
    for waited in [
        host.session.execute_async("SELECT key FROM system.local", trace=True) for _ in range(1000)
    ]:
        waited.result()
    kept = host.rows("SELECT session_id FROM system_traces.sessions")
    assert len(kept) == 1000 and (first.trace_id,) not in kept


@pytest.mark.embedded
def test_a_trace_is_shown_to_its_user_and_to_admins(new_host):
    host = with_admins(new_host()).configure(users=users(ops="admin", ann="read", bob="write")).start()
    with host.connect(auth_provider=PlainTextAuthProvider("ann", PASSWORD), protocol_version=5) as cluster:
        trace = traced(cluster.connect(), "SELECT key FROM system.local")
    for table in "sessions", "events":
        assert host.rows(f"SELECT DISTINCT session_id FROM system_traces.{table}") == [(trace.trace_id,)]
        with observer(host, "bob") as bob:
            assert bob.rows(f"SELECT * FROM system_traces.{table}") == []


def test_neither_a_trace_nor_a_warning_tells_of_rows_that_advice_hides(new_host):
    tenant = {"name": "tenant", "operators": ["ops"], "pointcut": {"tables": ["ks.notes"]}}
    host = with_admins(install_all(new_host(plugins=[tenant])), "alice").start()
    host.new_keyspace("ks")
    host.execute("CREATE TABLE ks.notes (tenant text, c int, PRIMARY KEY (tenant, c))")
    secret = traced(host.session, "INSERT INTO ks.notes (tenant, c) VALUES ('secret', 1)")
    delete = host.session.prepare("DELETE FROM ks.notes WHERE tenant = 'bob' AND c = ?")
    execute_concurrent_with_args(host.session, delete, [(c,) for c in range(1100)], concurrency=200)
    bobs = "SELECT * FROM ks.notes WHERE tenant = 'bob'"
    assert host.execute(bobs).response_future.warnings
    with observer(host, "alice") as alice:
        assert not alice.session.execute(bobs).response_future.warnings
        assert "live rows" not in story(traced(alice.session, "SELECT * FROM ks.notes"))
        assert alice.rows(f"SELECT * FROM system_traces.sessions WHERE session_id = {secret.trace_id}") == []


def test_a_read_that_crosses_very_many_deleted_rows_is_warned_of(host):
    table = f"{host.new_keyspace()}.t"
    host.execute(f"CREATE TABLE {table} (k text, c int, PRIMARY KEY (k, c))")
    for version in 3, 4, 5:
        key = f"v{version}"  # A later read of the same rows leaps over them.
        host.execute(f"INSERT INTO {table} (k, c) VALUES ('{key}', 5000)")
        delete_rows(host.session, table, key, 1100)
        with host.connect(protocol_version=version) as cluster:
            session = cluster.connect()
            wide, narrow = (
                session.execute(f"SELECT c FROM {table} WHERE k = '{key}' AND c >= {c}") for c in (0, 900)
            )
        assert wide.one() == narrow.one() == (5000,) and not narrow.response_future.warnings
        if version == 3:
            assert not wide.response_future.warnings
        else:
            assert re.search("Read 1 live rows and 1100 .*tombstone", wide.response_future.warnings[0])


def test_a_plugins_warnings_reach_the_client_once_each_as_text_and_within_limits(new_host):
    host = with_warner(new_host(plugins=[{"name": "warner"}])).start()
    table = f"{host.new_keyspace()}.t"
    host.execute(f"CREATE TABLE {table} (k text PRIMARY KEY)")

    def warnings(*keys):
        inserts = "".join(f"INSERT INTO {table} (k) VALUES ('{key}');" for key in keys)
        return host.execute(f"BEGIN UNLOGGED BATCH {inserts} APPLY BATCH").response_future.warnings

    assert warnings("a", "b") == ["before a", "before b", "after"]
    assert warnings("é" * 600)[0] == "before " + "é" * 496 + "?"
    assert len(warnings(*range(30))) == 16
