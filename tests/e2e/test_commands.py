"""CALL, and the status tables that plugins supply."""

import pytest
from cassandra import InvalidRequest
from cassandra.protocol import ServerError
from cassandra.query import SimpleStatement
from harness import Host, wait_until
from weaving import built, install

TWO = [{"name": "steps"}, {"name": "steps", "as": "other"}]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    host = Host(tmp_path_factory.mktemp("host")).configure(plugins=TWO)
    install(host, built("steps"), "steps")
    yield host.start()
    host.stop()


def test_each_step_of_a_command_is_a_page(served):
    result = served.execute("CALL steps.count(3)")
    assert [tuple(row) for row in result.current_rows] == [(1, None)]
    assert result.response_future.custom_payload == {"weft-progress": b"0.5000"}
    assert [row.n for row in result] == [1, 2, 3]


def test_arguments_can_be_bound_and_stay_text(served):
    note = 'it\'s; "é"\n--'
    prepared = served.session.prepare("CALL other.count(?, :note)")
    assert served.rows(prepared, ("2", note)) == [(1, note), (2, note)]
    for bad, why in [(None, "is null"), ("a\0b", "NUL")]:
        with pytest.raises(InvalidRequest, match=f"Argument 2 of other.count .*{why}"):
            served.execute(prepared, ("2", bad))


def test_the_exit_code_tells_a_flag_from_wrong_usage(served):
    exits = [served.command("steps", "count", *rest).returncode for rest in (["2"], ["2", "x"], [])]
    assert exits == [0, 1, 2]


def test_an_unknown_name_lists_the_known_ones(served):
    for call, known in [("steps.cont", "count, drop"), ("stops.count", "steps, other"), ("weft.x", "reload")]:
        with pytest.raises(InvalidRequest, match=known):
            served.execute(f"CALL {call}()")
    assert served.rows("SELECT name, usage, summary FROM weft.commands WHERE plugin = 'other'") == [
        ("count", "LAST [NOTE]", "Count in steps"),
        ("drop", "HOW", "Go wrong"),
    ]


@pytest.mark.parametrize(
    ("how", "why"),
    [
        ("short", "part way through a row"),
        ("real", "floating"),
        ("wide", "out of range"),
        ("silent", "no reason"),
    ],
)
def test_a_command_that_goes_wrong_is_named(served, how, why):
    with pytest.raises((ServerError, InvalidRequest), match=f"steps drop.*{why}"):
        served.execute(f"CALL steps.drop('{how}')")


def test_text_that_is_not_utf8_is_escaped(served):
    assert served.rows("CALL steps.drop('latin')") == [(1, "caf\\xe9")]


def test_a_foreign_paging_state_is_refused(served):
    for statement in ("CALL steps.count(3)", "DESCRIBE KEYSPACES"):
        with pytest.raises(InvalidRequest, match="paging state"):
            served.execute(statement, paging_state=b"\x07abc")


@pytest.mark.parametrize("page", [1, 3, 100])
@pytest.mark.parametrize(
    ("clause", "expected"),
    [
        ("", [(name, n) for name in ("other", "steps") for n in (1, 2, 3, 4)]),
        ("WHERE instance = 'steps' AND n > 1 AND n <= 3", [("steps", 2), ("steps", 3)]),
        ("WHERE instance = 'other' AND n < 4 ORDER BY n DESC", [("other", 3), ("other", 2), ("other", 1)]),
        ("WHERE instance IN ('steps', 'none') AND n IN (4, 1)", [("steps", 1), ("steps", 4)]),
        ("WHERE half = 1.5 ALLOW FILTERING", [("other", 3), ("steps", 3)]),
        (
            "WHERE token(instance) >= token('steps') AND token(instance) <= token('steps') LIMIT 1",
            [("steps", 1)],
        ),
        ("PER PARTITION LIMIT 1", [("other", 1), ("steps", 1)]),
    ],
)
def test_a_status_table_is_sorted_filtered_and_paged(served, clause, expected, page):
    statement = SimpleStatement(f"SELECT instance, n FROM weft.numbers {clause}", fetch_size=page)
    assert served.rows(statement) == expected


def test_a_driver_sees_status_tables_come_change_and_go(host):
    def columns():
        table = cluster.metadata.keyspaces["weft"].tables.get("numbers")
        return sorted(table.columns) if table else []

    def version():
        return host.rows("SELECT schema_version FROM system.local")

    with host.connect(schema_metadata_enabled=True, schema_event_refresh_window=0) as cluster:
        cluster.connect()
        bare = version()
        install(host, built("steps"), "steps")
        host.reload(plugins=TWO[:1])
        assert version() == bare  # Or hosts whose plugins differ would never agree.
        wait_until(lambda: columns() == ["half", "instance", "n"])

        install(host, built("steps", "-DWIDER"), "steps")
        host.reload()
        assert host.rows("SELECT * FROM weft.numbers LIMIT 1") == [("steps", 1, 0.5, True)]
        wait_until(lambda: "added" in columns())

        host.reload(plugins=None)
        assert version() == bare
        wait_until(lambda: not columns())
