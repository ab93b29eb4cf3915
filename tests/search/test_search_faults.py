"""An index stays equal to its table through rivals, late requests and damage, or status says why not."""

import shutil

import pytest
from harness import wait_until, weft

SIMPLE = "CREATE TABLE t (id int PRIMARY KEY, v double)"


def documents(rig):
    return {str(row["id"]): {k: v for k, v in row.items() if v is not None} for row in rig.source()}


def fill(rig, ids, v=1):
    rig.insert("id, v", [(i, v) for i in ids])


def test_an_index_belongs_to_its_source_until_it_is_handed_over(new_rig, index):
    production, staging = new_rig("production"), new_rig("staging")
    for rig, ids in ((production, [1, 2]), (staging, [2, 3])):
        rig.run(SIMPLE)
        fill(rig, ids, v=ids[0])
    production.weave(es=index.trigger(production.table))
    staging.weave(wait=False, other=index.trigger(staging.table))
    assert "trigger claim other" in staging.wait_for("other", state="retrying").last_error
    assert staging.host.command("status").returncode == 1
    assert index.documents() == documents(production)

    staging.call("claim", "other")
    index.comes_to_hold(documents(staging))
    fill(production, [4])
    wait_until(lambda: "trigger claim es" in (production.status("es").last_error or ""), "the refusal")
    assert index.documents() == documents(staging)


def test_two_tables_cannot_share_an_index_under_any_name(rig, cluster, index):
    lake = rig.host.new_keyspace() + ".t"
    rig.run(SIMPLE, f"CREATE TABLE {lake} (id int PRIMARY KEY)", f"INSERT INTO {lake} (id) VALUES (1)")
    fill(rig, [1])
    rig.weave(sea=index.trigger(rig.table))
    alias = cluster.index("alias")
    index("PUT", f"/_alias/{alias.name}")
    rig.weave(wait=False, sea=index.trigger(rig.table), lake=alias.trigger(lake))
    assert "trigger claim lake" in rig.wait_for("lake", state="retrying").last_error
    assert index.documents() == documents(rig)

    triggers = {"sea": index.trigger(rig.table), "lake": index.trigger(lake)}
    done = weft("check", "-c", rig.host.configure(plugins=[{"name": "trigger", "triggers": triggers}]).config)
    assert done.returncode == 1 and "sea" in done.stdout + done.stderr


def test_a_document_of_someone_elses_is_neither_overwritten_nor_deleted(rig, index):
    for key in ("1", "2"):
        index.put(key, {"theirs": True})
    rig.run(SIMPLE)
    fill(rig, [1, 3])
    rig.weave(es=index.trigger(rig.table))
    fill(rig, [2])
    rig.run("DELETE FROM t WHERE id = 2", "TRUNCATE t")
    fill(rig, [4])
    rig.wait_for("es", pending=0, resyncs=0)
    assert index.documents() == {"1": {"theirs": True}, "2": {"theirs": True}, **documents(rig)}
    assert "that the trigger did not write" in rig.call("errors", "es")[0].reason


def test_what_is_set_aside_keeps_its_last_good_version_through_a_resync(rig, index):
    rig.run("CREATE TABLE t (p int, c int, s double STATIC, v double, PRIMARY KEY (p, c))")
    rig.run(*(f"INSERT INTO t (p, c, s, v) VALUES ({p}, 1, 1, 1)" for p in (1, 2, 3)))
    rig.weave(es=index.trigger(rig.table))
    good = index.documents()
    rig.unweave()
    rig.run("UPDATE t SET v = NaN WHERE p = 1 AND c = 1", "UPDATE t SET s = NaN WHERE p = 2")
    rig.run("DELETE FROM t WHERE p = 3")
    rig.weave(es=index.trigger(rig.table))
    rig.call("resync", "es")
    assert rig.wait_for("es", state="following", pending=0, resyncs=2).failed
    assert index.documents() == {key: good[key] for key in ("[1]", "[1,1]", "[2]", "[2,1]")}

    rig.run("UPDATE t SET v = 2 WHERE p = 1 AND c = 1", "DELETE s FROM t WHERE p = 2")
    rig.call("replay", "es")
    rig.wait_for("es", pending=0, failed=0)
    assert set(index.documents()) == {"[1]", "[1,1]", "[2,1]"} and index.get("[1,1]")["v"] == 2


def test_a_late_request_changes_nothing(rig, cluster, index, proxy):
    index("PUT", body={"settings": {"index.gc_deletes": "0s"}})
    rig.run(SIMPLE)
    fill(rig, [0])
    rig.weave(es=index.trigger(rig.table, through=proxy))
    insert, delete = "INSERT INTO t (id, v) VALUES (1, {})", "DELETE FROM t WHERE id = 1"
    for endpoint, given_up, then in [
        ("_bulk", insert.format(1), insert.format(2)),
        ("_bulk", delete, insert.format(3)),
        ("_bulk", insert.format(4), delete),
        ("_bulk", insert.format(5), "TRUNCATE t"),
        ("_bulk", insert.format(6), insert.format(7)),
        ("_delete_by_query", "TRUNCATE t", insert.format(8)),
    ]:
        withheld = proxy.withhold(endpoint)
        rig.run(given_up)
        (request,) = wait_until(withheld.copy, "the request")
        rig.run(then)
        rig.settle("es")
        index("POST", "/_flush")
        assert index.documents() == documents(rig)
        proxy.forward(request)
        assert index.documents() == documents(rig), given_up
    assert cluster.names() == {index.name}


def test_a_request_that_is_late_within_the_cluster_loses_by_its_version(rig, index, proxy):
    rig.run(SIMPLE)
    rig.weave(es=index.trigger(rig.table, through=proxy))
    withheld = proxy.withhold("_bulk")
    rig.run("BEGIN BATCH INSERT INTO t (id, v) VALUES (1, 1) INSERT INTO t (id, v) VALUES (2, 1) APPLY BATCH")
    (request,) = wait_until(withheld.copy, "the request")
    rig.run("DELETE FROM t WHERE id = 1", "UPDATE t SET v = 2 WHERE id = 2")
    rig.settle("es")
    request.path = f"/{index.name}/_bulk"  # As if it had passed the alias in time.
    assert proxy.forward(request)[1].count(b'"status":409') == 2
    assert index.documents() == documents(rig)


def test_neither_a_lost_answer_nor_a_crash_costs_a_resync(rig, index, proxy):
    rig.run(SIMPLE)
    fill(rig, range(10))
    rig.weave(es=index.trigger(rig.table, through=proxy))
    withheld = proxy.withhold("_bulk", after_forwarding=True)
    fill(rig, range(5, 20), v=2)
    wait_until(lambda: withheld, "the request")
    rig.run("DELETE FROM t WHERE id IN (19, 18)")
    rig.host.kill()
    rig.host.start()
    rig.settle("es")
    rig.host.restart()
    assert rig.wait_for("es", state="following", pending=0).resyncs == 0
    assert index.documents() == documents(rig)


def test_an_error_about_the_index_is_an_outage_and_sets_nothing_aside(rig, cluster):
    first, second, alias = (cluster.index(name) for name in ("first", "second", "alias"))
    for each in (first, second):
        each("PUT", body={"aliases": {alias.name: {}}})
    rig.run(SIMPLE)
    fill(rig, [0])
    rig.weave(wait=False, es=alias.trigger(rig.table))
    assert "no write index" in rig.wait_for("es", state="retrying").last_error
    first("PUT", f"/_alias/{alias.name}", {"is_write_index": True})
    rig.settle("es")

    def setting(name, value):
        return lambda: first("PUT", "/_settings", {name: value})

    for i, (words, harm, mend) in enumerate(
        [
            ("block", setting("blocks.write", True), setting("blocks.write", None)),
            ("pipeline", setting("default_pipeline", "absent"), setting("default_pipeline", None)),
            ("closed", lambda: first("POST", "/_close"), lambda: first("POST", "/_open")),
        ]
    ):
        harm()
        fill(rig, [i + 1])
        wait_until(lambda words=words: words in rig.status("es").last_error, words)
        mend()
        assert rig.wait_for("es", state="following", pending=0).failed == 0
    assert alias.documents() == documents(rig)

    moves = [
        {"add": {"index": i.name, "alias": alias.name, "is_write_index": i is second}}
        for i in (first, second)
    ]
    cluster("POST", "/_aliases", {"actions": moves})
    second.comes_to_hold(documents(rig))
    first.comes_to_hold({})


def damages():
    """Ways to damage an index, given a snapshot of it in which every row has an older value."""

    def replace(index, snapshot):
        index("DELETE")
        index("PUT", allow=[400])  # The trigger may have been quicker.

    def revert(index, snapshot):
        """As when a node's disk is put back: the index and its count are the same."""
        script = "ctx._source.v = 1; ctx._source.weft_version -= 60000000"
        index("POST", "/_refresh")
        index("POST", "/_update_by_query?refresh", {"script": script})

    return {
        "deleted": lambda index, snapshot: index("DELETE"),
        "emptied": lambda index, snapshot: index.empty(),
        "replaced": replace,
        "restored": lambda index, snapshot: index.restore(snapshot),
        "reverted": revert,
        "short": lambda index, snapshot: index("DELETE", "/_doc/1"),
        "overwritten": lambda index, snapshot: index.put("1", {"v": 7}),
        "stray": lambda index, snapshot: index.put("99", index.get("1")),
    }


def test_damage_is_noticed_and_mended_while_idle_and_after_a_stop(rig, cluster):
    rig.run(SIMPLE)
    fill(rig, range(5))
    indexes = {name: cluster.index(name) for name in [*damages(), "untouched"]}
    rig.weave(**{name: index.trigger(rig.table) for name, index in indexes.items()})
    snapshot = indexes["restored"].snapshot()
    fill(rig, range(5), v=2)
    for stopped in (False, True):
        rig.settle(*indexes)
        if stopped:
            rig.host.stop()
        for name, damage in damages().items():
            damage(indexes[name], snapshot)
        if stopped:
            rig.host.start()
        for index in indexes.values():
            index.comes_to_hold(documents(rig))
    rig.settle(*indexes)
    assert rig.status("untouched").resyncs == 0 and rig.host.command("status").returncode == 0
    assert indexes["deleted"].fields()["v"] == {"type": "double"}


def test_a_write_to_a_deleted_index_does_not_bring_it_back_with_only_the_new_rows(rig, cluster, index):
    rig.run(SIMPLE)
    fill(rig, range(5))
    rig.weave(es=index.trigger(rig.table))
    for statement in ("INSERT INTO t (id, v) VALUES (9, 9)", "DELETE FROM t WHERE id = 1"):
        index("DELETE")
        rig.run(statement)
        rig.settle("es")
        assert index.documents() == documents(rig) and cluster.names() == {index.name}


def test_an_index_follows_a_data_directory_that_is_put_back(rig, index):
    data, copy = rig.host.folder / "data", rig.host.folder / "copy"
    rig.run(SIMPLE)
    fill(rig, range(3))
    rig.weave(es=index.trigger(rig.table))
    rig.host.stop()
    shutil.copytree(data, copy)
    rig.host.start()
    fill(rig, [2, 3], v=2)
    rig.run("DELETE FROM t WHERE id = 0")
    rig.settle("es")
    rig.host.stop()
    shutil.rmtree(data)
    copy.rename(data)
    rig.host.start()
    rig.settle("es")
    assert index.documents() == documents(rig) and set(documents(rig)) == {"0", "1", "2"}


def test_a_truncate_of_more_rows_than_one_request_deletes_leaves_none(rig, index):
    rig.run(SIMPLE)
    fill(rig, range(5100))
    rig.weave(es=index.trigger(rig.table))
    assert rig.host.command("trigger", "verify", "es").returncode == 0
    rig.run("TRUNCATE t")
    rig.wait_for("es", pending=0, resyncs=0)
    assert index.ids() == []


@pytest.mark.parametrize("pipeline", [None, "default_pipeline", "final_pipeline"])
def test_a_value_that_is_edited_in_place_is_repaired_in_the_background(rig, index, pipeline):
    index("PUT", body={"settings": {pipeline: "_none"} if pipeline else {}})
    rig.run("CREATE TABLE t (id int PRIMARY KEY, v decimal)", "INSERT INTO t (id, v) VALUES (0, 1.5)")
    rig.weave(options={"verify_every": "100ms"}, es=index.trigger(rig.table))
    edited = index.get("0") | {"v": 7}  # Under the same version, so that only its value shows the edit.
    index("PUT", f"/_doc/0?refresh&version_type=external_gte&version={edited['weft_version']}", edited)
    wait_until(lambda: index.documents() == documents(rig), "the edit to be undone")
    wait_until(lambda: rig.host.command("status").returncode == 0, "status to be good again")
    assert (rig.status("es").resyncs, rig.status("es").last_error) == (0, None)


@pytest.mark.parametrize("by_pipeline", [False, True])
def test_an_edit_is_found_where_the_cluster_stores_other_values_than_it_is_sent(
    rig, cluster, index, by_pipeline
):
    cluster("PUT", f"/_ingest/pipeline/{cluster.prefix}", {"processors": [{"remove": {"field": "id"}}]})
    piped, trimmed = {"default_pipeline": cluster.prefix}, {"_source": {"excludes": ["id"]}}
    index("PUT", body={"settings": piped} if by_pipeline else {"mappings": trimmed})
    rig.run(SIMPLE)
    fill(rig, [0])
    rig.weave(es=index.trigger(rig.table))
    assert rig.host.command("trigger", "verify", "es").returncode == 0
    index.put("0", index.get("0") | {"id": 0, "v": 7})
    assert "different" in rig.host.command("trigger", "verify", "es", "--repair").stdout
    assert index.documents() == {"0": {"v": 1}}
    assert rig.host.command("trigger", "verify", "es").returncode == 0


def test_verify_finds_each_difference_and_repairs_it(rig, index):
    rig.run("CREATE TABLE t (id int PRIMARY KEY, v decimal)", f"INSERT INTO t (id, v) VALUES (0, {10**30})")
    fill(rig, range(1, 5))
    rig.weave(es=index.trigger(rig.table))
    fill(rig, [5])
    rig.run("ALTER TABLE t ADD later int")
    rig.settle("es")
    assert rig.host.command("trigger", "verify", "es").returncode == 0

    index.put("0", index.get("0") | {"v": 10**30 + 1})
    index.put("stray", index.get("1"))
    index("DELETE", "/_doc/1?refresh")
    index.put("2", {"unmarked": True})
    damaged = index.documents()
    done = rig.host.command("trigger", "verify", "es")
    assert done.returncode == 1, done.stdout
    assert [done.stdout.count(word) for word in ("different", "missing")] == [2, 1] and "stray" in done.stdout
    rig.host.command("trigger", "verify", "es", "--repair")
    assert index.documents() == documents(rig) != damaged
    assert (
        rig.host.command("trigger", "verify", "es").returncode == rig.host.command("status").returncode == 0
    )
