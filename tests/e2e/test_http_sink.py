"""The http sink, against a loopback service that fails in every way that a real one does."""

import itertools
import json
import threading

import pytest
from harness import wait_until, weft

pytest_plugins = ["sinks"]

SIMPLE = "CREATE TABLE t (id int PRIMARY KEY, v text)"
OK = (200, "", {})


def test_changes_go_in_batches_of_json_lines_with_the_headers_given(rig, receiver):
    rig.run(SIMPLE)
    rig.weave(hook={**receiver.trigger(rig.table, headers={"X-Key": "k 1"}), "batch": 40})
    rig.call("pause", "hook")
    awkward = 'line\nbreak "quoted" \\ \0 \u2028 🧵'
    rig.insert("id, v", [(i, awkward) for i in range(100)])
    rig.call("resume", "hook")
    rig.settle("hook")
    assert [len(request.lines) for request in receiver.requests] == [40, 40, 20]
    assert {change["after"]["v"] for change in receiver.changes()} == {awkward}
    first = receiver.requests[0]
    assert (first.path, first.headers["X-Key"]) == ("/hook", "k 1")
    assert first.headers["Content-Type"] == "application/x-ndjson"


def test_an_outage_is_retried_with_the_same_ids_and_retry_after_is_honoured(rig, receiver):
    answers = iter([(401, "", {}), (302, "", {"Location": "/elsewhere"}), (429, "", {"Retry-After": "1"})])
    receiver.answer = lambda request: next(answers, OK)
    rig.run(SIMPLE)
    rig.weave(hook=receiver.trigger(rig.table))
    rig.run("INSERT INTO t (id) VALUES (1)")
    assert rig.wait_for("hook", state="following", pending=0, failed=0).last_error == "HTTP 429"
    assert len({(request.path, request.lines[0]["id"]) for request in receiver.requests}) == 1
    waits = [later.time - earlier.time for earlier, later in itertools.pairwise(receiver.requests)]
    assert all(wait >= least for wait, least in zip(waits, [0.05, 0.1, 1], strict=True)), waits


def test_a_refused_change_is_isolated_and_can_be_replayed_or_discarded(rig, receiver):
    def answer(request):
        if len(request.lines) > 20:
            return 413, "", {}
        return (422, "unlucky", {}) if any(line["key"]["id"] in refused for line in request.lines) else OK

    refused, receiver.answer = {13, 14}, answer
    rig.run(SIMPLE)
    rig.weave(hook=receiver.trigger(rig.table))
    rig.call("pause", "hook")
    rig.insert("id", [(i,) for i in range(100)])
    rig.call("resume", "hook")
    rig.wait_for("hook", pending=0, failed=2)
    positions = [change["position"] for change in receiver.changes()]
    assert len(positions) == 98 and positions == sorted(positions)
    assert [row.reason for row in rig.call("errors", "hook")] == ["HTTP 422: unlucky"] * 2

    refused.remove(13)
    rig.call("replay", "hook")
    rig.wait_for("hook", pending=0, failed=1)
    last = receiver.changes()[-1]
    assert (last["kind"], last["key"], last["replayed"]) == ("insert", {"id": 13}, True)
    assert [row["result"] for row in rig.host.json("trigger", "replay", "hook", "--discard")] == ["discarded"]
    rig.wait_for("hook", pending=0, failed=0)


def test_a_silent_service_times_out_and_holds_up_no_reload(rig, receiver):
    speak = threading.Event()
    receiver.answer = lambda request: speak.wait() and OK
    rig.run(SIMPLE)
    rig.weave(hook=receiver.trigger(rig.table, timeout="1h"))
    try:
        rig.run("INSERT INTO t (id) VALUES (1)")
        wait_until(lambda: receiver.requests, "the request")
        rig.weave(wait=False, hook=receiver.trigger(rig.table, timeout="200ms"))
        assert "Timeout" in rig.wait_for("hook", state="retrying", pending=1).last_error
    finally:
        speak.set()
    rig.settle("hook")


def test_secrets_stay_out_of_the_log_and_status_even_when_echoed(rig, receiver):
    def echo(request):
        return 403, f"no: {secrets} {request.path} {request.headers['Authorization']}\x1b[2J", {}

    # One holds another, so that hiding the shorter first would leave a part of it.
    secrets = ["header-token-s3cret", "query-s3cret", "path-s3cret-0123456789", "url-s3cret"]
    receiver.answer = echo
    url = receiver.url.replace("//", f"//u:{secrets[3]}@") + f"/{secrets[2]}?token={secrets[1]}"
    rig.run(SIMPLE)
    rig.weave(hook=receiver.trigger(rig.table, url=url, headers={"X-Token": f"Bearer {secrets[0]}"}))
    rig.run("INSERT INTO t (id) VALUES (1)")
    error = rig.wait_for("hook", state="retrying").last_error
    assert error.startswith("HTTP 403: no: ") and "\x1b" not in error
    assert "s3cret" not in error + rig.host.log() + rig.host.command("status").stdout
    assert receiver.requests[0].headers["Authorization"].removeprefix("Basic ") not in error
    assert receiver.requests[0].path == f"/{secrets[2]}?token={secrets[1]}"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"headers": {"X-A": "s3cret\r\nX-B: 1"}}, "line break"),
        ({"headers": {"X-A: 1\r\nX-B": "s3cret"}}, "header's name"),
        ({"url": "file:///s3cret"}, "http://"),
        ({"url": "http://u:s3cret@/ x"}, "url is not"),
    ],
)
def test_settings_that_would_forge_a_request_are_mistakes(new_host, receiver, settings, words):
    plugins = [{"name": "trigger", "triggers": {"x": receiver.trigger("a.b", **settings)}}]
    done = weft("check", "-c", new_host(plugins=plugins).config)
    assert done.returncode == 1
    assert words in done.stdout + done.stderr and "s3cret" not in done.stdout + done.stderr


class SearchIndex:
    """The three endpoints of Elasticsearch that the sink uses, for an index named t."""

    def __init__(self):
        self.documents, self.searchable, self.reject = {}, {}, lambda document: None

    def __call__(self, request):
        endpoints = {"/t/_bulk": self.bulk, "/t/_refresh": self.refresh, "/t/_delete_by_query": self.delete}
        return 200, json.dumps(endpoints[request.path](request.lines)), {}

    def bulk(self, lines):
        items, lines = [], iter(lines)
        for line in lines:
            [(action, target)] = line.items()
            if action == "delete":
                result = {"status": 200 if self.documents.pop(target["_id"], None) else 404}
            elif not (result := self.reject(document := next(lines))):
                self.documents[target["_id"]], result = document, {"status": 201}
            items.append({action: {**target, **result}})
        return {
            "errors": any("error" in result for item in items for result in item.values()),
            "items": items,
        }

    def refresh(self, lines):
        self.searchable = dict(self.documents)
        return {}

    def matches(self, query, document):
        [(kind, body)] = query.items()
        if kind == "bool":
            wanted = all(self.matches(part, document) for part in body["filter"])
            return wanted and not any(self.matches(part, document) for part in body.get("must_not", []))
        [(field, value)] = body.items()
        if field not in document:
            return False
        return document[field] == value if kind == "term" else document[field] > value["gt"]

    def delete(self, lines):
        for key, document in self.searchable.items():
            if self.matches(lines[0]["query"], document):
                del self.documents[key]
        return {"timed_out": False, "failures": []}

    def contents(self):
        return {
            key: {k: v for k, v in d.items() if not k.startswith("weft_")}
            for key, d in self.documents.items()
        }


def test_bulk_keeps_an_index_equal_to_the_table(rig, receiver):
    index = receiver.answer = SearchIndex()
    index.documents["theirs"] = {"kept": True}
    rig.run("CREATE TABLE t (p text, c int, s int STATIC, v int, w int, PRIMARY KEY (p, c))")
    rig.run(*(f"INSERT INTO t (p, c, s, v) VALUES ('a', {c}, 9, {c})" for c in (1, 2, 3)))
    trigger = receiver.trigger(rig.table, url=receiver.url + "/t/_bulk", format="bulk")
    rig.weave(es=trigger)
    rig.run("DELETE FROM t WHERE p = 'a' AND c = 1")
    rig.unweave()
    rig.run("DELETE FROM t WHERE p = 'a' AND c = 2")
    rig.weave(es=trigger)
    rig.run("ALTER TABLE t DROP w")
    rig.settle("es")
    assert index.contents() == {
        "theirs": {"kept": True},
        '["a"]': {"p": "a", "s": 9},
        '["a",3]': {"p": "a", "c": 3, "v": 3},
    }
    rig.run("TRUNCATE t", "INSERT INTO t (p, c) VALUES ('b', 1)")
    rig.settle("es")
    assert set(index.documents) == {"theirs", '["b",1]'}


def test_two_triggers_on_one_index_leave_each_others_documents_alone(rig, receiver):
    index = receiver.answer = SearchIndex()
    rig.run(SIMPLE, "INSERT INTO t (id) VALUES (1)")
    rig.run("CREATE TABLE u (id int PRIMARY KEY)", "INSERT INTO u (id) VALUES (2)")
    settings = {"url": receiver.url + "/t", "format": "bulk"}
    rig.weave(**{name: receiver.trigger(f"{rig.keyspace}.{name}", **settings) for name in "tu"})
    assert set(index.documents) == {"1", "2"}
    rig.run("TRUNCATE u")
    rig.settle("u")
    assert set(index.documents) == {"1"}


def test_bulk_reads_each_item_and_tells_a_bad_document_from_a_busy_cluster(rig, receiver):
    busy = iter([{"status": 429, "error": {"type": "es_rejected_execution_exception", "reason": "full"}}])
    bad = {"status": 400, "error": {"type": "mapper_parsing_exception", "reason": "not a date"}}
    index = receiver.answer = SearchIndex()
    index.reject = lambda document: {"bad": bad, "busy": document["v"] == "busy" and next(busy, None)}.get(
        document["v"]
    )
    rig.run("CREATE TABLE t (id text PRIMARY KEY, v text)")
    rig.weave(es=receiver.trigger(rig.table, url=receiver.url, format="bulk"))
    rig.call("pause", "es")
    rows = [("a", "ok"), ("b", "busy"), ("c", "bad"), ("x" * 600, "ok"), ("[d", "ok")]
    rig.run(*(f"INSERT INTO t (id, v) VALUES {row}" for row in rows), "DELETE FROM t WHERE id = 'c'")
    rig.call("resume", "es")
    status = rig.wait_for("es", state="following", pending=0)
    assert set(index.documents) == {"a", "b", '["[d"]'}
    assert "es_rejected_execution_exception" in status.last_error
    first, second = (row.reason for row in rig.call("errors", "es"))
    assert first == "HTTP 400: mapper_parsing_exception: not a date" and "512 bytes" in second
