"""The YAML's `functions`: plain C, called through libffi."""

import datetime

import pytest
from cassandra import InvalidRequest
from harness import wait_until
from weaving import built, events, install, plugin_row, probe


def declared(args, returns, **more):
    return {"library": "plain.so", "args": args.split(), "returns": returns, **more}


FUNCTIONS = {
    "scale": declared("int", "int"),
    "negate": declared("tinyint", "tinyint"),
    "halve": declared("float", "float"),
    "Wordy": declared("text", "boolean", symbol="is_long"),
    "next_day": declared("timestamp", "timestamp"),
    "mixed": declared("boolean tinyint smallint int bigint float double text", "text"),
    "pad": declared("int", "text"),
    "garble": declared("int", "text"),
    "hypot": declared("double double", "double", library="libm.so.6"),
}


@pytest.fixture
def host(new_host):
    host = new_host(functions=FUNCTIONS)
    install(host, built("plain_library"), "plain")
    host.start()
    host.session.set_keyspace(host.new_keyspace("ks"))
    columns = "a boolean, b tinyint, c smallint, e bigint, f float, g double, h text, at timestamp"
    host.execute(f"CREATE TABLE t (k int PRIMARY KEY, d int, {columns})")
    host.execute(
        "INSERT INTO t (k, a, b, c, d, e, f, g, h, at) "
        "VALUES (1, true, 5, -300, -70000, -5000000000, 1.5, -3, 'né', '2020-02-28')"
    )
    return host


def value(host, expression):
    return host.rows(f"SELECT {expression} FROM t WHERE k = 1")[0][0]


def test_every_type_goes_in_and_comes_out(host):
    assert value(host, "mixed(a, b, c, d, e, f, g, h)") == "1 5 -300 -70000 -5000000000 1.5 -3 né"
    assert [
        value(host, call) for call in ("scale(d)", "negate(b)", "halve(f)", "wordy(h)", "hypot(g, 4)")
    ] == [-140000, -5, 0.75, False, 5.0]
    assert value(host, "next_day(at)") == datetime.datetime(2020, 2, 29)
    assert host.rows("SELECT k FROM t WHERE scale(d) = scale(-70000) ALLOW FILTERING") == [(1,)]


def test_text_of_any_length_null_and_what_c_cannot_take(host):
    for width in (0, 255, 256, 70000):
        assert value(host, f"pad({width})") == " " * width
    assert value(host, "pad(-1)") is None
    host.execute("UPDATE t SET d = null, h = blobAsText(0x610062) WHERE k = 1")
    assert value(host, "scale(d)") is None
    for call, message in [("pad(2000000)", "limit"), ("garble(k)", "not UTF-8"), ("wordy(h)", "holds a NUL")]:
        with pytest.raises(InvalidRequest, match=message):
            value(host, call)


def test_a_new_library_restarts_just_the_plugins_that_use_functions(host):
    install(host, probe(), "plain_user")
    install(host, probe("a", "-DFLAGS=WEFT_PLUGIN_USES_FUNCTIONS"), "user")
    host.reload(plugins=[{"name": "plain_user"}, {"name": "user"}])
    assert "no plugin changed" in host.sighup()
    since = len(host.log())
    install(host, built("plain_library", "-DFACTOR=3"), "plain")
    assert "restarted user, restarted scale() (new file)" in host.sighup()
    assert {event.split()[0] for event in events(host, since)} == {"user"}
    assert value(host, "scale(d)") == -210000
    assert plugin_row(host, "hypot()").since_generation == 1

    assert "restarted user, removed scale()" in host.configure(functions=None).sighup()
    with pytest.raises(InvalidRequest, match="scale"):
        value(host, "scale(d)")


def test_a_new_library_rebuilds_the_index_that_uses_it(host):
    def found(number):
        try:
            return host.rows(f"SELECT k FROM t WHERE scale(d) = {number}")
        except InvalidRequest:
            return None

    host.reload(
        plugins=[{"name": "index", "indexes": {"scaled": {"table": "ks.t", "columns": ["scale(d)"]}}}]
    )
    assert wait_until(lambda: found(-140000), "the index") == [(1,)]
    install(host, built("plain_library", "-DFACTOR=3"), "plain")
    host.reload()
    assert not found(-140000)
    assert wait_until(lambda: found(-210000), "the rebuilt index") == [(1,)]


def test_mistaken_functions_refuse_the_reload(host):
    for name, function, message in [
        ("absent", declared("int", "int"), 'exports no function "absent"'),
        ("scale", declared("itn", "int"), '(did you mean "int"?)'),
        ("scale", declared("int " * 17, "int"), "at most 16 arguments"),
        ("scale", declared("int", "int", library="nowhere.so"), "is not in the plugin folder"),
        ("scale", {"library": "plain.so", "args": []}, 'the key "returns" is missing'),
        ("2x", declared("int", "int"), "cannot be a function's name"),
        ("Round", declared("int", "int", symbol="scale"), "CQL already has a function called round"),
        ("casefold", declared("int", "int", symbol="scale"), "index already has a function called casefold"),
    ]:
        line = host.configure(functions={name: function}, plugins=[{"name": "index"}]).sighup()
        assert "reload refused" in line and message in line
    assert value(host, "scale(d)") == -140000
