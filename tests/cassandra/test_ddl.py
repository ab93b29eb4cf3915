"""Cassandra answers the scripts of ddl_cases.py as they say, and then shows the schema that Weft shows."""

import pytest
from cassandra.cluster import Cluster
from ddl_cases import SCRIPTS, wrong_answers
from harness import DEADLINE, Host
from nodes import Nodes


@pytest.fixture(scope="module")
def sessions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ddl")
    host = Host(folder / "weft").configure(plugins=[{"name": "index"}]).start()
    try:
        with (
            Nodes(folder) as (node,),
            Cluster(
                [node.host], port=node.port, protocol_version=4, schema_metadata_enabled=False
            ) as cluster,
        ):
            cassandra = cluster.connect()
            cassandra.default_timeout = DEADLINE
            yield cassandra, host.session
    finally:
        host.stop()


def shown(session, keyspace):
    """DESCRIBE and system_schema, less ids, and less the tables that hold Weft's indexes."""
    lines = {"describe": sorted(tuple(row) for row in session.execute(f"DESCRIBE KEYSPACE {keyspace}"))}
    tables = {row[2].strip('"') for row in lines["describe"] if row[1] == "table"}
    for name in ("keyspaces", "types", "tables", "columns", "indexes"):
        rows = session.execute(f"SELECT * FROM system_schema.{name} WHERE keyspace_name = '{keyspace}'")
        lines[name] = [
            [item for item in row._asdict().items() if item[0] != "id"]
            for row in rows
            if name not in ("tables", "columns") or row.table_name in tables
        ]
    return lines


@pytest.mark.parametrize("script", SCRIPTS)
def test_both_servers_answer_and_describe_alike(sessions, script):
    keyspace = f"ddl_{script}"
    assert [wrong_answers(session, keyspace, script) for session in sessions] == [[], []]
    cassandra, weft = (shown(session, keyspace) for session in sessions)
    assert cassandra["describe"]
    for part in cassandra:
        assert weft[part] == cassandra[part]
