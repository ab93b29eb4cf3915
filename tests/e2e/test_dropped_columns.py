"""What ALTER TABLE ... DROP spares, and what many of them cost."""

import re
from pathlib import Path

import pytest
from harness import wait_until
from indexing import column, new_table, on, verify, wait_for, weave

pytest_plugins = ["sinks"]


def run(host, table, *statements):
    for statement in statements:
        rows = host.rows(statement.replace(" t ", f" {table} "))
    return rows


def flush_to_disk(host):
    host.command("compact")
    host.restart()


def test_a_drop_with_a_timestamp_spares_the_later_cells(host):
    table = new_table(host, "(k int PRIMARY KEY, v text, tags set<int>, z int)")
    run(
        host,
        table,
        "INSERT INTO t (k, v, tags) VALUES (1, 'at', {1}) USING TIMESTAMP 100",
        "INSERT INTO t (k, v) VALUES (2, 'later') USING TIMESTAMP 101",
        "INSERT INTO t (k, v) VALUES (3, 'deleted meanwhile') USING TIMESTAMP 101",
        "INSERT INTO t (k, v) VALUES (4, 'latest') USING TIMESTAMP 300",
        "UPDATE t USING TIMESTAMP 200 SET tags = tags + {2, 3} WHERE k = 1",
        "ALTER TABLE t DROP (v, tags) USING TIMESTAMP 100",
        "UPDATE t SET z = 1 WHERE k IN (1, 2)",
        "DELETE FROM t WHERE k = 3",
    )
    flush_to_disk(host)
    select = "SELECT k, v, tags, z FROM t WHERE k IN (1, 2, 3, 4)"
    assert run(
        host,
        table,
        "ALTER TABLE t ADD (v text, tags set<int>)",
        "UPDATE t USING TIMESTAMP 100 SET v = 'too early' WHERE k = 1",
        "UPDATE t SET tags = tags + {4}, z = 2 WHERE k = 1",
        select,
    ) == [(1, None, {2, 3, 4}, 2), (2, "later", None, 1), (4, "latest", None, None)]

    run(host, table, "ALTER TABLE t DROP v USING TIMESTAMP 200", "ALTER TABLE t ADD v text")
    flush_to_disk(host)
    assert [row[1] for row in run(host, table, select)] == [None, None, "latest"]
    assert "DROP v USING TIMESTAMP 200;" in host.rows(f"DESCRIBE TABLE {table} WITH INTERNALS")[0][3]
    run(host, table, "ALTER TABLE t DROP v", "ALTER TABLE t ADD v text")
    assert [row[1] for row in run(host, table, select)] == [None, None, None]


def test_cells_that_come_back_reach_mirrors(rig, mirrors):
    rig.run("CREATE TABLE t (id int PRIMARY KEY, v text)")
    mirrors.weave()
    rig.run("INSERT INTO t (id, v) VALUES (1, 'spared')", "ALTER TABLE t DROP v USING TIMESTAMP 5")
    assert mirrors.check() == [{"id": 1}]
    rig.run("ALTER TABLE t ADD v text")
    wait_until(mirrors.are_right, "the mirrors to have the cell")
    assert mirrors.check() == [{"id": 1, "v": "spared"}]


@pytest.mark.embedded  # Cassandra fails to read such a row while its column is dropped.
def test_rows_that_come_back_reach_an_index(host):
    table = new_table(host, "(p int, c int, v text, PRIMARY KEY (p, c))")
    run(
        host,
        table,
        "UPDATE t SET v = 'spared' WHERE p = 1 AND c = 2",
        "ALTER TABLE t DROP v USING TIMESTAMP 5",
    )
    weave(host, by_c=on(table, "c"))
    run(host, table, "ALTER TABLE t ADD v text")
    wait_for(host, "by_c")
    assert column(host, f"SELECT v FROM {table} WHERE c = 2") == ["spared"]
    assert verify(host) == (0, [])


@pytest.mark.embedded
def test_a_cell_expires_after_an_earlier_one_went_with_its_column(rig, mirrors):
    rig.run("CREATE TABLE t (id int PRIMARY KEY, a int, b int)")
    mirrors.weave()
    rig.run("UPDATE t USING TTL 2 SET a = 1 WHERE id = 1", "UPDATE t USING TTL 3 SET b = 1 WHERE id = 1")
    rig.run("ALTER TABLE t DROP a")
    wait_until(lambda: not rig.source() and mirrors.are_right(), "the row to leave the mirrors")


@pytest.mark.embedded
def test_late_rounds_of_add_and_drop_cost_no_more_than_early_ones(new_host):
    host = new_host(storage={"path": "data", "sync": "periodic"}).start()
    table = new_table(host, "(k int PRIMARY KEY)")

    def figure(file, name):
        return int(re.search(rf"{name}:\s*(\d+)", Path(f"/proc/{host.process.pid}/{file}").read_text())[1])

    def cost_of_rounds(prefix, count=100):
        memory, written = figure("status", "RssAnon") * 1024, figure("io", "wchar")
        for n in range(count):
            run(host, table, f"ALTER TABLE t ADD {prefix}{n} int", f"ALTER TABLE t DROP {prefix}{n}")
        return figure("status", "RssAnon") * 1024 - memory, figure("io", "wchar") - written

    early = cost_of_rounds("a")
    for prefix in "bc":
        names = [f"{prefix}{n}" for n in range(3500)]
        run(
            host,
            table,
            f"ALTER TABLE t ADD ({' int, '.join(names)} int)",
            f"ALTER TABLE t DROP ({', '.join(names)})",
        )
    late = cost_of_rounds("d")
    assert late[0] < 2 * early[0] + (16 << 20)  # A copy of the earlier drops for each would be over 40 MB.
    assert late[1] < 2 * early[1] + (4 << 20)
    listed = (
        f"SELECT count(*) FROM system_schema.dropped_columns WHERE keyspace_name = '{table.split('.')[0]}'"
    )
    assert column(host.restart(), listed) == [7200]
