"""The bulk format of the http sink, against a stand-in for a cluster. tests/search has the real one."""

import json

import pytest
from harness import wait_until, weft

pytest_plugins = ["sinks"]


class Cluster:
    """As much of OpenSearch as the sink needs to keep one index, named t."""

    def __init__(self):
        self.index, self.made, self.reject = None, 0, lambda document: None
        self.documents = {}

    def __call__(self, request):
        name, _, endpoint = request.path.partition("?")[0][1:].partition("/")
        body = request.lines[0] if request.lines else None
        if name == "_aliases":
            answer = self.alias(body)
        elif name == "t" and request.method == "PUT" and not endpoint:
            self.made += 1
            self.index = {"aliases": {}, "mappings": {}, "settings": {"index.uuid": str(self.made)}}
            self.documents, answer = {}, {}
        elif not self.index or name not in ("t", *self.index["aliases"]):
            return 404, json.dumps({"error": {"type": "index_not_found_exception", "reason": name}}), {}
        elif endpoint == "_bulk":
            answer = self.bulk(iter(request.lines))
        else:
            answer = getattr(self, endpoint[1:] or "describe")(body)
        return 200, json.dumps(answer), {}

    def describe(self, body):
        return {"t": self.index}

    def refresh(self, body):
        return {}

    def alias(self, body):
        self.index["aliases"] = {each["add"]["alias"]: {} for each in body["actions"] if "add" in each}
        return {}

    def mapping(self, body):
        fields = self.index["mappings"].get("properties", {}) | body["properties"]
        self.index["mappings"] = body | {"properties": fields}
        return {}

    def bulk(self, lines):
        items = []
        for line in lines:
            [(action, target)] = line.items()
            was_there = target["_id"] in self.documents
            if action == "delete":
                self.documents.pop(target["_id"], None)
                result = {"status": 200, "result": "deleted"} if was_there else {"status": 404}
            elif not (document := next(lines)):
                result = {"status": 409, "error": {"type": "version_conflict_engine_exception"}}
            elif not (result := self.reject(document)):
                self.documents[target["_id"]] = document
                result = {"status": 200, "result": "updated" if was_there else "created"}
            items.append({action: result})
        return {"items": items}

    def mget(self, body):
        found = (self.documents.get(key, {}) for key in body["ids"])
        return {
            "docs": [{"found": bool(d), "_version": d.get("weft_version", 1), "_source": d} for d in found]
        }

    def own(self, query):
        return {
            key: d
            for key, d in self.documents.items()
            if d.get("weft_trigger") in query["terms"]["weft_trigger"]
        }

    def search(self, body):
        if "aggs" not in body:  # The scroll for strays.
            return {"hits": {"hits": []}}
        versions = [document["weft_version"] for document in self.own(body["aggs"]["own"]["filter"]).values()]
        ends = {"min": min(versions, default=None), "max": max(versions, default=None)}
        own = {"doc_count": len(versions), "versions": ends}
        return {"hits": {"total": {"value": len(self.documents)}}, "aggregations": {"own": own}}

    def delete_by_query(self, body):
        query, before = body["query"]["bool"], len(self.documents)
        newer, spared = query["must_not"]
        for key, document in self.own(query["filter"]).items():
            if (
                document["weft_version"] < newer["range"]["weft_version"]["gte"]
                and key not in spared["ids"]["values"]
            ):
                del self.documents[key]
        return {"deleted": before - len(self.documents)}

    def contents(self):
        return {
            key: {k: v for k, v in d.items() if not k.startswith("weft_")}
            for key, d in self.documents.copy().items()
        }


@pytest.fixture
def cluster(receiver):
    receiver.answer = Cluster()
    return receiver.answer


def test_an_index_is_kept_equal_to_the_table(rig, receiver, cluster):
    rig.run("CREATE TABLE t (p text, c int, s int STATIC, v int, w int, PRIMARY KEY (p, c))")
    rig.run(*(f"INSERT INTO t (p, c, s, v) VALUES ('a', {c}, 9, {c})" for c in (1, 2, 3)))
    trigger = receiver.trigger(rig.table, url=receiver.url + "/t/_bulk", format="bulk")
    rig.weave(es=trigger)
    cluster.documents["theirs"] = {"kept": True}
    rig.run("DELETE FROM t WHERE p = 'a' AND c = 1")
    rig.unweave()
    rig.run("DELETE FROM t WHERE p = 'a' AND c = 2")
    rig.weave(es=trigger)
    rig.run("ALTER TABLE t DROP w")
    rig.settle("es")
    assert cluster.contents() == {
        "theirs": {"kept": True},
        '["a"]': {"p": "a", "s": 9},
        '["a",3]': {"p": "a", "c": 3, "v": 3},
    }
    rig.run("TRUNCATE t", "INSERT INTO t (p, c) VALUES ('b', 1)")
    rig.settle("es")
    assert set(cluster.documents) == {"theirs", '["b",1]'}


def test_what_a_pipeline_that_is_added_later_does_to_documents_is_no_difference(rig, receiver, cluster):
    rig.run("CREATE TABLE t (id int PRIMARY KEY, v text)")
    rig.weave(es=receiver.trigger(rig.table, url=receiver.url, format="bulk"))
    cluster.index["settings"]["index.default_pipeline"] = "enrich"
    cluster.reject = lambda document: document.update(language="en")
    rig.run("INSERT INTO t (id, v) VALUES (1, 'one')")
    rig.settle("es")
    assert cluster.contents() == {"1": {"id": 1, "v": "one", "language": "en"}}
    done = rig.host.command("trigger", "verify", "es", "--json")
    assert (done.returncode, json.loads(done.stdout)) == (0, [])


def test_a_full_backlog_is_dropped_by_default_since_a_resync_makes_an_index_whole(rig, receiver, cluster):
    rig.run("CREATE TABLE t (id int PRIMARY KEY, v text)")
    rig.weave(options={"log_limit": "4KB"}, es=receiver.trigger(rig.table, url=receiver.url, format="bulk"))
    rig.call("pause", "es")
    rig.run(*(f"INSERT INTO t (id, v) VALUES ({i}, '{'x' * 1000}')" for i in range(10)))
    rig.call("resume", "es")
    assert "passed log_limit" in rig.wait_for("es", state="following", pending=0).detail
    assert len(cluster.contents()) == 10


def test_an_index_that_was_deleted_is_made_again_with_its_mapping(rig, receiver, cluster):
    rig.run("CREATE TYPE spot (at timestamp, tags map<text, decimal>)")
    rig.run("CREATE TABLE t (id int PRIMARY KEY, v frozen<spot>, pair tuple<int, text>)")
    rig.run("INSERT INTO t (id, v, pair) VALUES (1, {at: 0, tags: {'a.b': 10}}, (1, 'x'))")
    rig.weave(es=receiver.trigger(rig.table, url=receiver.url, format="bulk"))
    cluster.index = None
    rig.run("INSERT INTO t (id) VALUES (2)")
    rig.wait_for("es", state="following", pending=0, resyncs=1)
    spot = {"at": "1970-01-01T00:00:00.000Z", "tags": [{"key": "a.b", "value": 10}]}
    assert cluster.contents() == {
        "1": {"id": 1, "v": spot, "pair": {"0": 1, "1": "x"}},
        "2": {"id": 2, "v": None, "pair": None},
    }
    assert cluster.index["mappings"]["properties"]["v"]["properties"]["at"] == {"type": "date"}


@pytest.mark.parametrize(
    ("other", "is_same"), [("", True), ("/t/_bulk/", True), ("/%74", True), ("/u", False)]
)
def test_two_triggers_with_one_index_are_a_mistake(new_host, receiver, other, is_same):
    triggers = {
        name: receiver.trigger(f"{name}.t", url=receiver.url + path, format="bulk")
        for name, path in {"sea": "", "lake": other}.items()
    }
    done = weft("check", "-c", new_host(plugins=[{"name": "trigger", "triggers": triggers}]).config)
    assert done.returncode == is_same, done.stdout + done.stderr


def test_a_key_too_long_for_an_id_is_hashed(rig, receiver, cluster):
    rig.run("CREATE TABLE t (id text PRIMARY KEY)")
    rig.insert("id", [("a" * 512,), ("a" * 513,), ("a" * 60_000,)])
    rig.weave(es=receiver.trigger(rig.table, url=receiver.url, format="bulk"))
    assert sorted(map(len, cluster.documents)) == [len("[#") + 64] * 2 + [512]


@pytest.mark.parametrize("name", ["_all", "a*", "a,b"])
def test_a_url_that_could_name_many_indexes_reaches_none(rig, receiver, name):
    rig.run("CREATE TABLE t (id int PRIMARY KEY)")
    rig.weave(wait=False, es=receiver.trigger(rig.table, url=f"{receiver.url}/{name}", format="bulk"))
    assert "one index or alias" in rig.wait_for("es", state="retrying").last_error
    assert receiver.requests == []


@pytest.mark.parametrize("answer", ["", "{}", '{"t": []}', '{"t": {"mappings": 1}}'])
def test_a_service_that_is_no_cluster_is_an_outage(rig, receiver, answer):
    receiver.answer = lambda request: (200, answer, {})
    rig.run("CREATE TABLE t (id int PRIMARY KEY)")
    rig.weave(wait=False, es=receiver.trigger(rig.table, url=receiver.url, format="bulk"))
    assert "cluster" in rig.wait_for("es", state="retrying").last_error


def test_each_item_is_read_and_only_a_bad_document_is_set_aside(rig, receiver, cluster):
    def item(status, kind, reason):
        return {"status": status, "error": {"type": kind, "reason": reason}}

    passing = [
        item(400, "illegal_argument_exception", "no write index is defined"),
        item(429, "es_rejected_execution_exception", "full"),
    ]
    bad = item(400, "mapper_parsing_exception", "not a date")
    cluster.reject = lambda d: bad if d["v"] == "bad" else d["v"] == "busy" and passing and passing.pop()
    rig.run("CREATE TABLE t (id text PRIMARY KEY, v text)")
    rig.weave(es=receiver.trigger(rig.table, url=receiver.url, format="bulk"))
    rig.call("pause", "es")
    rows = [("a", "ok"), ("b", "busy"), ("c", "bad"), ("[d", "ok")]
    rig.run(*(f"INSERT INTO t (id, v) VALUES {row}" for row in rows))
    rig.call("resume", "es")
    wait_until(lambda: not passing, "both outages")
    assert "no write index" in rig.wait_for("es", state="following", pending=0, resyncs=0).last_error
    assert set(cluster.documents) == {"a", "b", '["[d"]'}
    assert [row.reason for row in rig.call("errors", "es")] == [
        "HTTP 400: mapper_parsing_exception: not a date"
    ]
