"""Large values and collections, which the embedded engine stores apart from their rows."""

import contextlib
import random
import re
import sqlite3
from pathlib import Path

import pytest
from damage import flip, largest, table_file_bytes
from harness import SEED, scaled, wait_until, weft
from indexing import on, plugins, wait_for, weave

pytestmark = pytest.mark.embedded

MEGABYTE = 1 << 20
COLUMNS = "n int, b text, s set<int>, m map<int, text>, l list<int>, shared set<int> STATIC"
TABLE = f"(p int, c int, {COLUMNS}, PRIMARY KEY (p, c))"


def with_table(host, options=""):
    host.new_keyspace("ks")
    host.execute(f"CREATE TABLE ks.t {TABLE} {options}")
    return host


def run(host, statement, *values):
    return [tuple(row) for row in host.session.execute(host.session.prepare(statement), values)]


class Model:
    """Cassandra's rules, for writes whose timestamps all differ. A cell is its timestamp and its value."""

    def __init__(self):
        self.cells, self.deletes = {}, {}

    def put(self, place, at, value):
        if at > self.cells.get(place, (0,))[0]:
            self.cells[place] = at, value

    def delete(self, prefix, at):
        self.deletes[prefix] = max(at, self.deletes.get(prefix, 0))

    def live(self):
        rows = {}
        for place, (at, value) in sorted(self.cells.items()):
            if value is not None and all(at > self.deletes.get(place[:n], 0) for n in (1, 2, 3)):
                rows.setdefault(place[:2], {}).setdefault(place[2], {})[place[3]] = value
        return rows

    def rows(self):
        """With `c` of -1 for a partition's static row."""
        live = self.live()
        for (p, c), row in live.items():
            if c >= 0 or not any(other[0] == p and other[1] >= 0 for other in live):
                shared = live.get((p, -1), {}).get("shared")
                plain = [row.get(name, {}).get(0) for name in "nb"]
                sets = [each and set(each) for each in (row.get("s"), shared)]
                yield p, c if c >= 0 else None, *plain, sets[0], row.get("m"), sets[1]


def random_write(host, model, rng, at):
    p, c = rng.randrange(2), rng.randrange(2)
    update, where = f"UPDATE ks.t USING TIMESTAMP {at} SET", f"WHERE p = {p} AND c = {c}"
    kind = rng.choices(["plain", "elements", "whole", "row", "partition"], [20, 60, 8, 3, 1])[0]
    column = rng.choice(["s", "m", "shared"])
    owner = p, -1 if column == "shared" else c, column
    if column == "shared" and kind in ("elements", "whole"):
        where = f"WHERE p = {p}"
    keys = rng.sample(range(600), rng.choice([1, 2, 30, 300]))
    elements = {key: f"{at}-" * rng.choice([1, 8]) if column == "m" else True for key in keys}
    given = elements if column == "m" else set(keys)
    if kind == "plain":
        name, value = rng.choice(
            [("n", rng.randrange(3)), ("b", f"{at:9}" * rng.choice([1, 1000])), ("b", None)]
        )
        run(host, f"{update} {name} = ? {where}", value)
        model.put((p, c, name, 0), at, value)
    elif kind == "elements" and rng.random() < 0.4:
        run(host, f"{update} {column} = {column} - ? {where}", set(keys))
        for key in keys:
            model.put((*owner, key), at, None)
    elif kind in ("elements", "whole"):
        run(host, f"{update} {column} = {'' if kind == 'whole' else f'{column} +'} ? {where}", given)
        model.delete(owner, at - 1 if kind == "whole" else 0)
        for key, value in elements.items():
            model.put((*owner, key), at, value)
    else:
        host.execute(f"DELETE FROM ks.t USING TIMESTAMP {at} {where if kind == 'row' else f'WHERE p = {p}'}")
        model.delete((p, c) if kind == "row" else (p,), at)


def in_order(rows):
    return sorted(rows, key=lambda row: (row[0], row[1] or 0))


def check(host, model, rng):
    expected = in_order(model.rows())
    assert in_order(host.rows("SELECT p, c, n, b, s, m, shared FROM ks.t")) == expected
    assert in_order(host.rows("SELECT p, c, n FROM ks.t")) == [row[:3] for row in expected]
    for p, c, n, _, s, *_ in expected:
        if c is not None:
            assert host.rows(f"SELECT n, s FROM ks.t WHERE p = {p} AND c = {c}") == [(n, s)]
    element = rng.randrange(600)
    found = in_order(host.rows(f"SELECT p, c FROM ks.t WHERE s CONTAINS {element}"))
    assert found == [row[:2] for row in expected if element in (row[4] or ())]
    assert in_order(host.rows("SELECT p, c, n, b FROM ks.t WHERE n = 1")) == [
        r[:4] for r in expected if r[2] == 1
    ]


def test_columns_that_grow_and_shrink_follow_a_model_and_keep_their_indexes(host):
    with_table(host)
    weave(host, by_n=on("ks.t", "n"), by_s=on("ks.t", "s"), by_c=on("ks.t", "c", include=["m"]))
    rng, model = random.Random(SEED), Model()
    times = [10 * (turn + 30) for turn in range(scaled(500))]
    for turn in range(len(times) - 8):
        other = turn + rng.choice([0, 0, 1, 8])
        times[turn], times[other] = times[other], times[turn]
    for turn, at in enumerate(times):
        random_write(host, model, rng, at)
        if turn % 4 == 0:
            check(host, model, rng)
        if turn % 200 == 90:
            host.execute("CALL weft.compact()")
        if turn % 200 == 190:
            host.kill()
            wait_for(host.start(), "by_n")
    for name in "by_n", "by_s", "by_c":
        host.command("index", "verify", name, check=True)


def test_a_long_list_is_edited_in_every_way(host):
    with_table(host)
    for change in "? ", "l + [-1]", "[-2] + l", "l - [500]":
        values = [list(range(1000))] if "?" in change else []
        run(host, f"UPDATE ks.t SET l = {change} WHERE p = 0 AND c = 0", *values)
    host.execute("UPDATE ks.t SET l[1] = -3 WHERE p = 0 AND c = 0")
    host.execute("DELETE l[2] FROM ks.t WHERE p = 0 AND c = 0")
    assert host.rows("SELECT l FROM ks.t") == [([-2, -3, *range(2, 500), *range(501, 1000), -1],)]
    assert host.rows("UPDATE ks.t SET n = 1 WHERE p = 0 AND c = 0 IF l[1] = -3") == [(True,)]


def bytes_moved(host):
    counts = Path(f"/proc/{host.process.pid}/io").read_text()
    return sum(int(re.search(rf"{name}: (\d+)", counts).group(1)) for name in ("rchar", "wchar"))


def test_small_changes_and_reads_leave_large_columns_on_disk(new_host):
    host = with_table(new_host().start())
    rng = random.Random(SEED)
    run(host, "UPDATE ks.t SET b = ?, n = 0 WHERE p = 0 AND c = 0", rng.randbytes(2 * MEGABYTE).hex())
    run(host, "UPDATE ks.t SET s = ? WHERE p = 0 AND c = 0", set(range(0, 100_000, 2)))
    mirror = {"table": "ks.t", "columns": ["n"], "sink": "sqlite", "with": {"path": "mirror.db"}}
    indexes = plugins({"by_n": on("ks.t", "n", unique=True)})
    host.reload(plugins=[*indexes, {"name": "trigger", "triggers": {"copy": mirror}}])
    wait_for(host, "by_n")
    wait_until(lambda: host.rows("SELECT state, pending FROM weft.triggers") == [("following", 0)])
    host.command("trigger", "pause", "copy", check=True)
    host.execute("CALL weft.compact()")
    wait_for(host.restart(), "by_n")

    def moved_in_a_round():
        before, n = bytes_moved(host), rng.randrange(1 << 30)
        host.execute(f"UPDATE ks.t SET n = {n}, s = s + {{{n % 50_000 * 2 + 1}}} WHERE p = 0 AND c = 0")
        assert host.rows(f"UPDATE ks.t SET s = s - {{4}} WHERE p = 0 AND c = 0 IF n = {n}") == [(True,)]
        for where in "p = 0 AND c = 0", "p = 0", f"n = {n}":
            assert host.rows(f"SELECT n, l FROM ks.t WHERE {where}") == [(n, None)]
        return bytes_moved(host) - before

    # The host checks its files after a start, and that too is counted.
    assert sorted(moved_in_a_round() for _ in range(21))[10] < 50_000
    host.command("trigger", "resume", "copy", check=True)
    wait_until(lambda: host.rows("SELECT pending FROM weft.triggers") == [(0,)])
    with contextlib.closing(sqlite3.connect(host.folder / "mirror.db", timeout=60)) as copy:
        assert copy.execute("SELECT n FROM t").fetchall() == host.rows("SELECT n FROM ks.t")


def test_large_columns_expire_by_the_element_and_take_their_row_with_them(host):
    with_table(host)
    weave(host, by_c=on("ks.t", "c"), by_s=on("ks.t", "s"))
    run(host, "UPDATE ks.t USING TTL 2 SET b = ?, s = ? WHERE p = 0 AND c = 0", "x" * 9000, set(range(300)))
    run(host, "UPDATE ks.t USING TTL 2 SET s = ? WHERE p = 1 AND c = 0", set(range(300)))
    host.execute("UPDATE ks.t SET s = s + {5} WHERE p = 1 AND c = 0")
    run(host, "UPDATE ks.t USING TTL 2 SET s = ? WHERE p = 2 AND c = 0", set(range(300)))
    for sign in "+-":
        host.execute(f"UPDATE ks.t SET s = s {sign} {{5}} WHERE p = 2 AND c = 0")
    wait_until(lambda: host.rows("SELECT p FROM ks.t") == [(1,)])
    assert host.rows("SELECT p, s FROM ks.t WHERE c = 0") == [(1, {5})]
    wait_until(lambda: host.rows("SELECT count(*) FROM ks.by_s") == [(1,)], "the entries to go")
    for name in "by_c", "by_s":
        host.command("index", "verify", name, check=True)


def test_a_dropped_large_column_goes_but_for_the_cells_that_its_drop_spares(host):
    with_table(host)
    for at, first in (10, 0), (30, 1000):
        update = f"UPDATE ks.t USING TIMESTAMP {at} SET s = s + ?, b = ? WHERE p = 0 AND c = 0"
        run(host, update, set(range(first, first + 400)), random.Random(at).randbytes(200_000).hex())
    host.execute("ALTER TABLE ks.t DROP b")
    host.execute("ALTER TABLE ks.t DROP s USING TIMESTAMP 20")
    assert host.rows("SELECT p FROM ks.t") == []
    host.execute("CALL weft.compact()")
    assert table_file_bytes(host) < 100_000
    host.execute("ALTER TABLE ks.t ADD (s set<int>, b text)")
    assert host.rows("SELECT s, b FROM ks.t") == [(set(range(1000, 1400)), None)]
    host.execute("UPDATE ks.t SET s = s - {1000} WHERE p = 0 AND c = 0")
    host.execute("CALL weft.compact()")
    assert host.restart().rows("SELECT s FROM ks.t") == [(set(range(1001, 1400)),)]


def test_large_columns_come_through_a_backup_and_a_salvage_and_go_with_a_truncate(new_host):
    host, text = with_table(new_host().start()), random.Random(SEED).randbytes(200_000).hex()
    run(host, "INSERT INTO ks.t (p, c, b, s) VALUES (0, 0, ?, ?)", text, set(range(500)))
    host.command("backup", host.folder / "backup", check=True)
    host.stop()
    assert weft("salvage", host.folder / "data", host.folder / "saved").returncode == 0
    for copy in "backup", "saved":
        host.configure(storage={"path": copy}).start()
        assert host.rows("SELECT b, s FROM ks.t") == [(text, set(range(500)))]
        host.stop()
    host.configure(storage={"path": "data"}).start().execute("TRUNCATE ks.t")
    wait_until(lambda: table_file_bytes(host) < 50_000, "the space to come back")


def test_a_write_whose_advice_cannot_read_a_large_value_fails(new_host):
    host = with_table(new_host().start())
    run(
        host,
        "INSERT INTO ks.t (p, c, n, b) VALUES (0, 0, 1, ?)",
        random.Random(SEED).randbytes(100_000).hex(),
    )
    mirror = {"table": "ks.t", "sink": "sqlite", "with": {"path": "mirror.db"}}
    host.reload(plugins=[{"name": "trigger", "triggers": {"copy": mirror}}])
    wait_until(lambda: host.rows("SELECT state, pending FROM weft.triggers") == [("following", 0)])
    host.execute("CALL weft.compact()")
    host.stop()
    flip(largest(host.folder / "data", "db/*.sst"), 50_000)
    host.start()
    for statement in "UPDATE ks.t SET n = 2 WHERE p = 0 AND c = 0", "SELECT b FROM ks.t":
        done = host.command("cql", "-e", statement)
        assert done.returncode and "weft salvage" in done.stderr
    assert host.rows("SELECT n FROM ks.t") == [(1,)]
    host.kill()
