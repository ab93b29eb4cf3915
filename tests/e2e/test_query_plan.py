"""The query.plan join point and plugins' functions, with a cursor that names every key regardless."""

from pathlib import Path

import pytest
from harness import Host, build_plugin
from statements import Keyspace

ROWS = [(k, ["Abc", "abd", "xyz"][k % 3], f"Name{k % 2}", k % 5) for k in range(0, 100, 7)]


@pytest.fixture(scope="module")
def cql(tmp_path_factory):
    host = Host(tmp_path_factory.mktemp("plan"))
    build_plugin(Path(__file__).parent / "fixtures/countdown.c", host.plugin_dir / "countdown.so")
    made = Keyspace(host.configure(plugins=[{"name": "countdown"}]).start())
    made("CREATE TABLE t (k int PRIMARY KEY, v text, name text, n int)")
    made.fill("INSERT INTO t (k, v, name, n) VALUES (?, ?, ?, ?)", ROWS)
    yield made
    host.stop()


def keys(test):
    return [row[0] for row in reversed(ROWS) if test(*row)]


@pytest.mark.parametrize(
    ("where", "test"),
    [
        ("v = 'abd'", lambda k, v, name, n: v == "abd"),
        ("v IN ('xyz', 'Abc', 'no')", lambda k, v, name, n: v != "abd"),
        ("v > 'Abc' AND v < 'b'", lambda k, v, name, n: v == "abd"),
        ("v LIKE 'ab%'", lambda k, v, name, n: v == "abd"),
        ("lower(v) LIKE lower('AB%')", lambda k, v, name, n: v != "xyz"),
        ("letters(v) CONTAINS 'b' AND letters(v) CONTAINS 'c'", lambda k, v, name, n: v == "Abc"),
        ("name = 'NAME1'", lambda k, v, name, n: k % 2),
        ("v = 'abd' AND n > 1 ALLOW FILTERING", lambda k, v, name, n: v == "abd" and n > 1),
    ],
)
def test_the_host_rechecks_each_candidate_before_limits_and_pages(cql, where, test):
    for page in (1, 3, 5000):
        assert cql.column(f"SELECT k FROM t WHERE {where}", page=page) == keys(test)
    assert cql.column(f"SELECT count(*) FROM t WHERE {where}") == [len(keys(test))]
    limited = where.replace("ALLOW", "LIMIT 2 ALLOW") if "ALLOW" in where else f"{where} LIMIT 2"
    assert cql.column(f"SELECT k FROM t WHERE {limited}", page=1) == keys(test)[:2]


def test_an_offer_gives_an_order_that_the_key_cannot(cql):
    assert cql.column("SELECT k FROM t ORDER BY k DESC", page=4) == keys(lambda *row: True)
    cql.refuses(
        "SELECT k FROM t WHERE v = 'abd' ORDER BY n ALLOW FILTERING", saying="ORDER BY is only supported"
    )


def test_a_refusal_carries_the_reasons_and_allow_filtering_scans(cql):
    cql.refuses("SELECT k FROM t WHERE n = 2", saying="use ALLOW FILTERING. countdown only knows v")
    cql.refuses(
        "SELECT k FROM t WHERE v = 'a' AND n = 2", saying="countdown does not serve the restriction on n"
    )
    cql.refuses(
        "SELECT k FROM t WHERE v = 'a' GROUP BY k", saying="countdown cannot serve a query with GROUP BY"
    )
    found = cql.column("SELECT k FROM t WHERE lower(name) = lower(?) ALLOW FILTERING", "NAME0")
    assert sorted(found, reverse=True) == keys(lambda k, *rest: k % 2 == 0)


def test_explain_names_the_offer_and_what_is_left(cql):
    explain = "EXPLAIN SELECT * FROM t WHERE"
    assert cql(f"{explain} v = ? AND n IN (1, 2) ALLOW FILTERING", "a") == [
        ("cursor", "countdown", "v = ?", "n IN (1, 2)")
    ]
    assert cql(f"{explain} k = 7 AND v = 'abd'") == [("primary key", None, "k = 7", "v = 'abd'")]
    assert cql(f"{explain} n = 1 ALLOW FILTERING") == [("scan", None, None, "n = 1")]


def test_functions_can_be_selected_and_their_results_are_checked(cql):
    assert cql("SELECT lower(v), lower(letters(v)) FROM t WHERE k = 0") == [("abc", ["a", "b", "c"])]
    cql.refuses("SELECT letters('é') FROM t", saying="letters returned a bad value")
    cql.refuses("SELECT * FROM t WHERE letters(v) = 'a'", saying="restrict it with CONTAINS")
    cql.refuses("SELECT lower(n) FROM t", saying="Type error")


def test_paging_survives_a_reload_but_not_the_loss_of_its_offer(cql):
    text = "SELECT k FROM t WHERE v = 'abd' ALLOW FILTERING"
    state = cql.execute(text, page=2).paging_state
    lowered = cql.session.prepare("SELECT lower(v) FROM t WHERE k = 0")
    cql.refuses(text, paging_state=state + b"x", saying="not a position of countdown")

    cql.host.reload(plugins=None)
    cql.refuses(text, paging_state=state, saying="run it again from the start")
    with pytest.raises(Exception, match="Unknown function lower"):
        cql.session.execute(lowered)

    cql.host.reload(plugins=[{"name": "countdown"}])
    assert cql.column(text, paging_state=state) == keys(lambda k, v, *rest: v == "abd")[2:]
    assert cql.session.execute(lowered).one()[0] == "abc"
