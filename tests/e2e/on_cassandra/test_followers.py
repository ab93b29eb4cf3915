"""Read advice and plugins' sessions through a host that does not lead."""

import pytest
from cluster import leads, only
from harness import wait_until
from indexing import on, plugins, wait_for
from lines import LINES, PUT, UNAUTHORIZED, Lines, cell, with_lines
from observers import observer, with_admins
from test_read_advice import install_all

PRIVATE = {"pointcut": {"tables": ["ks.notes"]}}
ENTRIES = [
    LINES,
    *plugins({"by_v": on("ks.notes", "v")}),
    {"name": "tenant", "operators": ["ops"], **PRIVATE},
    {"name": "mask", "column": "v", "readers": ["ops"], **PRIVATE},
]


@pytest.fixture
def pair(new_host):
    def make(name, **settings):
        return with_admins(
            only(with_lines(install_all(new_host(name, plugins=ENTRIES, **settings)))), "alice"
        )

    first = make("first")
    storage = {**first.settings["storage"], "lease": "3s"}
    first.configure(storage=storage).start().new_keyspace("ks")
    first.execute("CREATE TABLE ks.notes (tenant text, c int, v text, l list<int>, PRIMARY KEY (tenant, c))")
    for tenant in "alice", "bob":
        first.execute(f"INSERT INTO ks.notes (tenant, c, v, l) VALUES ('{tenant}', 1, 'secret', [1, 2])")
    wait_for(first, "by_v")
    return first, make("second", storage=storage).start()


def assert_guarded(host):
    bobs = "tenant = 'bob' AND c = 1"
    with observer(host, "alice") as alice:
        assert alice.rows("SELECT tenant, v FROM ks.notes") == [("alice", "****")]
        assert alice.rows("SELECT count(*) FROM ks.notes") == [(1,)]
        assert not list(
            alice.session.execute(alice.session.prepare("SELECT * FROM ks.notes WHERE tenant = ?"), ["bob"])
        )
        assert alice.rows(f"UPDATE ks.notes SET l = [] WHERE {bobs} IF l = [9]") == [(False,)]
        assert "has 0 elements" in alice.rows(f"UPDATE ks.notes SET l[5] = 1 WHERE {bobs}")
        assert "Unauthorized" in alice.rows("SELECT * FROM ks.by_v")
        assert {key for key, *_ in alice.rows("CALL weft.cells('ks.notes', 'classic')")} == {"alice"}


def test_a_follower_shows_only_what_advice_does_and_its_sessions_outlast_a_change_of_leader(pair):
    first, second = pair
    assert_guarded(second)
    with Lines(second, "alice") as alice, Lines(second, "ops") as ops:
        insert = alice.prepare("INSERT INTO ks.notes (tenant, c) VALUES (?, 1)")
        for _ in "as a follower", "as the leader":
            assert (
                alice.rows(insert, ["alice"]) == [] and alice.run(insert, ["bob"])["status"] == UNAUTHORIZED
            )
            assert alice.read("ks.notes", ["bob"])["rows"] == [] != ops.read("ks.notes", ["bob"])["rows"]
            assert ops.write(cell("ks.notes", PUT, ["bob", 2], "v", value="cell")) == {"ok": True}
            assert ops.rows("SELECT c, [c] FROM ks.notes WHERE v = 'cell'") == [[2, [2]]]
            first.stop()
    wait_until(lambda: leads(second), "the lead")
    assert_guarded(second)
    assert "has not drained" not in second.log()
