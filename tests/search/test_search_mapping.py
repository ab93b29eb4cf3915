"""The mapping follows the table, respects a user's own, and replaces what a cluster once guessed."""

import json
from decimal import Decimal

import pytest
from harness import wait_until

SHOP = (
    "CREATE TABLE t (id int PRIMARY KEY, price decimal, at timestamp, note text, tags map<text, int>, u uuid)"
)
UUID = "5d1c0e6a-93b7-4241-8000-000000000001"


def add_rows(rig):
    for i, price in enumerate(["10", "10.75"], 1):
        values = f"{i}, {price}, '2026-03-0{i}T09:30:00Z', '2020-01-0{i}', {{'k': {i}}}, {UUID}"
        rig.run(f"INSERT INTO t (id, price, at, note, tags, u) VALUES ({values})")


def test_the_mapping_follows_alter_and_a_table_made_again(rig, index):
    rig.run("CREATE TYPE spot (x int)", "CREATE TABLE t (id int PRIMARY KEY, v int, at frozen<spot>)")
    rig.weave(es=index.trigger(rig.table))
    rig.run("INSERT INTO t (id, v, at) VALUES (1, 1, {x: 1})", "ALTER TABLE t ADD price decimal")
    rig.run("ALTER TYPE spot ADD y double", "ALTER TABLE t DROP v", "ALTER TABLE t RENAME id TO k")
    rig.run("INSERT INTO t (k, price, at) VALUES (2, 10, {y: 2})")
    rig.settle("es")
    assert index.documents() == {
        "1": {"k": 1, "at": {"x": 1, "y": None}},
        "2": {"k": 2, "price": 10, "at": {"x": None, "y": 2}},
    }
    assert index.fields()["price"]["type"] == index.fields()["at"]["properties"]["y"]["type"] == "double"

    rig.run("DROP TABLE t", "CREATE TABLE t (k text PRIMARY KEY, v map<int, int>, at timestamp)")
    rig.run("INSERT INTO t (k, v, at) VALUES ('a', {1: 2}, 0)")
    index.comes_to_hold({"a": {"k": "a", "v": [{"key": 1, "value": 2}], "at": "1970-01-01T00:00:00.000Z"}})
    assert index.fields()["at"] == {"type": "date"}
    rig.wait_for("es", state="following", pending=0, failed=0)


@pytest.mark.parametrize("by_template", [False, True])
def test_a_users_mapping_is_kept_and_given_the_forms_that_it_takes(rig, cluster, index, by_template):
    theirs = {
        "price": {"type": "float"},
        "at": {"type": "date", "format": "yyyy-MM-dd HH:mm:ss.SSSX"},
        "seconds": {"type": "date", "format": "epoch_second"},
        "tags": {"type": "flat_object"},
        "pair": {"type": "integer"},
    }
    rule = {"words": {"match_mapping_type": "string", "mapping": {"type": "keyword"}}}
    mappings = {"_meta": {"team": "shop"}, "dynamic_templates": [rule], "properties": theirs}
    if by_template:
        template = {"index_patterns": [index.name], "template": {"mappings": mappings}}
        cluster("PUT", f"/_index_template/{cluster.prefix}", template)
    else:
        index("PUT", body={"mappings": mappings})
    rig.run(SHOP, "ALTER TABLE t ADD (seconds timestamp, pair tuple<int, int>)")
    add_rows(rig)
    rig.run("UPDATE t SET seconds = 1500, pair = (3, 4) WHERE id = 2")
    rig.weave(es=index.trigger(rig.table))
    assert rig.status("es").failed == 0
    assert {name: index.fields()[name] for name in theirs} == theirs
    assert index.fields()["note"] == {"type": "keyword"}
    assert index("GET", "/_mapping")[index.name]["mappings"]["_meta"]["team"] == "shop"
    assert index.ids(query={"term": {"tags.k": "2"}}) == index.ids(query={"term": {"pair": 4}}) == ["2"]
    assert index.search(query={"ids": {"values": ["2"]}}, sort="seconds")["hits"]["hits"][0]["sort"] == [1500]


def test_a_mapping_that_is_not_dynamic_gains_only_wefts_own_fields(rig, index):
    index("PUT", body={"mappings": {"dynamic": False, "properties": {"note": {"type": "text"}}}})
    rig.run(SHOP)
    add_rows(rig)
    rig.weave(es=index.trigger(rig.table))
    assert [name for name in index.fields() if not name.startswith("weft_")] == ["note"]
    rig.run("TRUNCATE t")
    index.comes_to_hold({})


def test_a_users_field_does_not_cut_off_a_fraction_unless_it_says_so(rig, index):
    theirs = {"a": {"type": "long"}, "b": {"type": "long", "coerce": True}}
    index("PUT", body={"mappings": {"properties": theirs}})
    rig.run("CREATE TABLE t (id int PRIMARY KEY, a decimal, b double)")
    rig.insert("id, a, b", [(1, Decimal("10.00"), 10.75), (2, Decimal("10.75"), 10)])
    rig.weave(es=index.trigger(rig.table))
    assert index.ids() == ["1"]
    assert "column a has a fraction" in rig.call("errors", "es")[0].reason


def test_a_number_is_held_against_its_field_with_all_of_its_digits(rig, index):
    whole, single = {"type": "long"}, {"type": "float"}
    cases = [  # The type, the field, values that it holds, and values that it would change.
        ("decimal", whole, ["1.5E+1", "-0.00", "100E-2"], ["10.0000000000000000001", "-1E-400", "15E-1"]),
        ("decimal", whole, [f"{2**53 + 1}.0"], [f"{2**53}.5"]),
        ("decimal", whole | {"coerce": False}, ["10.0"], ["10.0000000000000000001"]),
        ("decimal", {"type": "keyword", "fields": {"n": whole}}, ["10"], ["10.5"]),
        ("decimal", {"type": "keyword"}, ["1E-400"], []),
        ("text", whole, ["'10'"], ["'10.5'", "' 10.5 '"]),
        ("list<double>", single, ["[0, 1.4E-45]"], ["[1, -1E-60]"]),
    ]
    index("PUT", body={"mappings": {"properties": {f"c{i}": case[1] for i, case in enumerate(cases)}}})
    rig.run(f"CREATE TABLE t (id text PRIMARY KEY, {', '.join(f'c{i} {c[0]}' for i, c in enumerate(cases))})")
    for i, (_, _, held, changed) in enumerate(cases):
        rig.run(*(f"INSERT INTO t (id, c{i}) VALUES ($${i} {v}$$, {v})" for v in held + changed))
    rig.weave(es=index.trigger(rig.table))
    assert set(index.ids()) == {f"{i} {v}" for i, case in enumerate(cases) for v in case[2]}
    assert rig.status("es").failed == sum(len(case[3]) for case in cases)
    assert index.ids(query={"term": {"c1": 2**53 + 1}}) == [f"1 {2**53 + 1}.0"]


def test_status_tells_of_a_fraction_that_was_cut_off_already(rig, index):
    index("PUT", body={"mappings": {"properties": {"v": {"type": "long", "coerce": True}}}})
    rig.run("CREATE TABLE t (id int PRIMARY KEY, v decimal)", "INSERT INTO t (id, v) VALUES (1, 10.75)")
    rig.weave(options={"verify_every": "100ms"}, es=index.trigger(rig.table))
    index("PUT", "/_mapping", {"properties": {"v": {"type": "long", "coerce": False}}})
    wait_until(lambda: rig.host.command("status").returncode == 1, "status to tell")
    assert "column v has a fraction" in rig.host.command("trigger", "verify", "es", "--repair").stdout


def ids_above(index, field, bound=10.5):
    return index.ids(query={"range": {field: {"gt": bound}}})


@pytest.mark.parametrize("copied", [False, True])
def test_each_key_of_a_map_that_is_an_object_gets_the_field_for_its_values(rig, index, copied):
    rule = {"cents": {"path_match": r"m\.c\d", "match_pattern": "regex", "mapping": {"type": "integer"}}}
    theirs = {name: {"type": "object"} for name in ("m", "words", "deep")}
    theirs["closed"] = {"type": "object", "dynamic": False}
    index("PUT", body={"mappings": {"dynamic_templates": [rule], "properties": theirs}})
    rig.run(
        "CREATE TYPE spot (x double)",
        "CREATE TABLE t (id int PRIMARY KEY, m map<text, decimal>, words map<text, text>,"
        " deep map<int, frozen<map<int, spot>>>, closed map<int, int>)",
    )
    if not copied:
        rig.weave(es=index.trigger(rig.table))
    for i, (price, word) in enumerate([("10", "2020-01-01"), ("10.75", "wool")], 1):
        m, deep = f"{{'a': {price}, 'b.c': {price}, 'c1': 1}}", f"{{1: {{2: {{x: {2**24 + i - 1}}}}}}}"
        values = f"{i}, {m}, {{'key': '{word}', 'value': 'v'}}, {deep}, {{1: 1}}"
        rig.run(f"INSERT INTO t (id, m, words, deep, closed) VALUES ({values})")
    for i, m in enumerate(["{'c2': 1.5}", "{'\0': 1}", "{'z': 1, 'z.b': 1}", "{'': 1}"], 3):
        rig.run(f"INSERT INTO t (id, m) VALUES ({i}, {m})")
    rig.weave(es=index.trigger(rig.table))
    assert (
        ids_above(index, "m.a")
        == ids_above(index, "m.b.c")
        == ids_above(index, "deep.1.value.x", 2**24)
        == ["2"]
    )
    assert index.ids(query={"term": {"words.key.keyword": "wool"}}) == ["2"]
    assert index.get("2")["words"] == {"key": "wool", "value": "v"}
    assert index.fields()["m"]["properties"]["c1"] == {"type": "integer"}
    assert "properties" not in index.fields()["closed"]
    assert (rig.status("es").failed, rig.status("es").last_error) == (4, None)


def test_a_key_that_a_user_maps_meanwhile_keeps_their_field(rig, index):
    index("PUT", body={"mappings": {"properties": {"m": {"type": "object"}}}})
    rig.run("CREATE TABLE t (id int PRIMARY KEY, m map<text, decimal>)")
    rig.weave(es=index.trigger(rig.table))
    index("PUT", "/_mapping", {"properties": {"m.a.b": {"type": "long"}}})
    rig.run(
        "INSERT INTO t (id, m) VALUES (1, {'a.b': 10})", "INSERT INTO t (id, m) VALUES (2, {'a.b': 10.75})"
    )
    assert rig.wait_for("es", pending=0, failed=1).last_error is None
    assert index.ids() == ["1"]


def test_a_template_that_leaves_the_type_open_gets_that_of_the_column(rig, index):
    templates = {
        "bare": {"store": True},
        "open": {"type": "{dynamic_type}", "store": True},
        "named": {"type": "double", "store": True, "meta": {"of": "{name}"}},
        "spot": {"type": "object"},
        "u": {"analyzer": "simple"},
    }
    rules = [{name: {"match": f"{name}*", "mapping": field}} for name, field in templates.items()]
    index("PUT", body={"mappings": {"dynamic_templates": rules}})
    rig.run(
        "CREATE TYPE spot (x decimal)",
        "CREATE TABLE t (id int PRIMARY KEY, bare decimal, open decimal, named decimal, spot spot,"
        " bare_map map<int, decimal>, u uuid)",
    )
    for i, v in enumerate(["10", "10.75"], 1):
        values = f"{i}, {v}, {v}, {v}, {{x: {v}}}, {{1: {v}}}, {UUID}"
        rig.run(f"INSERT INTO t (id, bare, open, named, spot, bare_map, u) VALUES ({values})")
    rig.weave(es=index.trigger(rig.table))
    for field in ("bare", "open", "named", "spot.x", "bare_map.value"):
        assert ids_above(index, field) == ["2"], field
    fields = index.fields()
    assert fields["bare"]["store"] and fields["open"]["store"] and fields["named"]["meta"] == {"of": "named"}
    assert fields["u"] == {"type": "text", "analyzer": "simple"}


def test_an_index_behind_an_alias_is_rebuilt_behind_it(rig, cluster, index):
    alias = cluster.index("alias")
    index("PUT", body={"aliases": {alias.name: {"is_write_index": True}}})
    rig.run("CREATE TABLE t (id int PRIMARY KEY, v int)")
    rig.weave(es=alias.trigger(rig.table))
    rig.run(
        "DROP TABLE t", "CREATE TABLE t (id int PRIMARY KEY, v text)", "INSERT INTO t (id, v) VALUES (1, 'a')"
    )
    alias.comes_to_hold({"1": {"id": 1, "v": "a"}})
    assert index.fields()["v"]["type"] == "text" and cluster.names() == {index.name}


def write_as_first_release(rig, cluster, index, stream=None):
    """Writes the rows as 0.1.0 did: SELECT JSON with three more fields, and no mapping."""
    scratch = cluster.index("scratch")
    rig.weave(es=scratch.trigger(rig.table))
    own = {name: scratch.get("1")[name] for name in ("weft_trigger", "weft_stream", "weft_position")}
    own["weft_stream"] = stream or own["weft_stream"]
    for row in sorted(
        (json.loads(text) for (text,) in rig.host.rows("SELECT JSON * FROM t")), key=lambda r: r["id"]
    ):
        index.put(str(row["id"]), row | own)
    return own


@pytest.mark.parametrize("interrupted_at", [None, "/_reindex", "/_tasks/", "/_clone/", "-t DELETE"])
def test_an_index_of_the_first_release_is_rebuilt_with_all_that_is_the_users(
    rig, cluster, index, proxy, interrupted_at
):
    analysis = {"analyzer": {"mine": {"tokenizer": "whitespace"}}}
    settings = {"number_of_shards": 2, "number_of_replicas": 0, "analysis": analysis}
    aliases = {f"{cluster.prefix}-cheap": {"filter": {"term": {"id": 1}}}}
    theirs = {"type": "text", "analyzer": "mine"}
    index("PUT", body={"settings": settings, "aliases": aliases, "mappings": {"properties": {"bio": theirs}}})
    rig.run(SHOP, "ALTER TABLE t ADD bio text")
    add_rows(rig)
    own = write_as_first_release(rig, cluster, index)
    index.put("3", {"id": 3, **own})
    index.put("theirs", {"price": 5.5})
    above = {"range": {"price": {"gt": 10.5}}}
    assert index.ids(query=above) == []

    withheld = proxy.withhold(interrupted_at or "never", after_forwarding=interrupted_at == "-t DELETE")
    rig.weave(wait=False, es=index.trigger(rig.table, through=proxy))
    rig.wait_for("es", state="following", pending=0, failed=0, resyncs=1)
    assert len(withheld) == bool(interrupted_at)
    assert (
        index.ids(query=above) == index.ids(query={"range": {"at": {"gt": "2026-03-01T10:00:00Z"}}}) == ["2"]
    )
    assert index.ids(query={"term": {"u.keyword": UUID}}, sort="id") == ["1", "2"]
    assert set(index.documents()) == {"1", "2", "theirs"} and index.get("theirs") == {"price": Decimal("5.5")}
    assert (index.fields()["bio"], index.fields()["note"]["type"]) == (theirs, "text")
    kept = index("GET", "/_settings")[index.name]["settings"]["index"]
    assert (kept["number_of_shards"], kept["number_of_replicas"], kept["analysis"]) == ("2", "0", analysis)
    assert cluster.index("cheap").ids() == ["1"]
    assert cluster.names() == {index.name, cluster.index("scratch").name}
    index.put("theirs too", {})
    if interrupted_at == "/_reindex":
        proxy.forward(withheld[0])
        wait_until(lambda: not cluster("GET", "/_tasks?actions=*reindex")["nodes"], "the late reindex")
        assert cluster.names() == {index.name, cluster.index("scratch").name}


def test_a_rebuild_that_would_lose_anothers_document_is_not_done(rig, cluster, index):
    rig.run(SHOP)
    add_rows(rig)
    write_as_first_release(rig, cluster, index)
    index.put("theirs", {"at": "teatime"})
    before = index.documents()
    rig.weave(wait=False, es=index.trigger(rig.table))
    assert "'theirs', cannot be carried over" in rig.wait_for("es", state="retrying").last_error
    assert index.documents() == before

    index("DELETE", "/_doc/theirs")
    rig.wait_for("es", state="following", pending=0, resyncs=1)
    assert index.fields()["at"] == {"type": "date"}


def test_an_index_that_the_first_release_wrote_from_other_data_is_refused(rig, cluster, index):
    rig.run(SHOP)
    add_rows(rig)
    write_as_first_release(rig, cluster, index, stream="s1234567812345679")
    before = index("GET"), index.documents()
    rig.weave(wait=False, es=index.trigger(rig.table))
    assert "trigger claim es" in rig.wait_for("es", state="retrying").last_error
    assert (index("GET"), index.documents()) == before


@pytest.mark.parametrize("strings", [None, {"type": "text"}, {"type": "keyword", "ignore_above": 4}])
def test_an_index_that_was_reindexed_without_its_mapping_sorts_as_before(rig, cluster, index, strings):
    alias, second = cluster.index("alias"), cluster.index("second")
    index("PUT", body={"aliases": {alias.name: {}}})
    rules = [{"strings": {"match_mapping_type": "string", "mapping": strings}}] if strings else []
    second("PUT", body={"mappings": {"dynamic_templates": rules}})
    rig.run("CREATE TABLE t (id int PRIMARY KEY, price decimal)")
    rig.insert("id, price", [(1, Decimal("10.75")), (2, Decimal("10.5")), (3, Decimal("9.5"))])
    rig.weave(es=alias.trigger(rig.table))
    index("POST", "/_refresh")
    cluster("POST", "/_reindex?refresh", {"source": {"index": index.name}, "dest": {"index": second.name}})
    moves = [
        {"remove": {"index": index.name, "alias": alias.name}},
        {"add": {"index": second.name, "alias": alias.name}},
    ]
    cluster("POST", "/_aliases", {"actions": moves})
    rig.wait_for("es", state="following", pending=0, failed=0, resyncs=1)
    assert alias.ids(sort=["weft_sort.price", "id"]) == ["3", "2", "1"]
