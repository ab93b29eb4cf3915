"""The limits of docs/limits.md on statements, schemas, indexes and the YAML. Each is tried just under and
far over, on a host whose memory is capped."""

import os
import shutil
import struct

import frames as f
import pytest
from frames import KB, MB, in_keyspace, insert, start_capped
from harness import BUILD, Host, build_plugin, weft

pytestmark = pytest.mark.embedded

FILL = "int fill(int n, char *out, size_t size) { if (n < size) memset(out, 'x', n); return n; }"


@pytest.fixture(scope="module")
def roomy(tmp_path_factory):
    """Its frames are large enough to carry what is over the other limits."""
    made = Host(tmp_path_factory.mktemp("host"), storage={"sync": "periodic"})
    (made.folder / "fill.c").write_text(f"#include <string.h>\n{FILL}\n")
    build_plugin(made.folder / "fill.c", made.plugin_dir / "fill.so")
    made.configure(
        limits={"frame_size": "160MB"}, functions={"fill": function()}, plugins=[{"name": "index"}]
    )
    yield start_capped(made)
    made.stop()


def function(arguments=1):
    return {"library": "fill.so", "symbol": "fill", "args": ["int"] * arguments, "returns": "text"}


def listed(count, form="{}", between=", "):
    return between.join(map(form.format, range(count)) if "{" in form else [form] * count)


def nested(opening, core, closing, depth):
    return opening * depth + core + closing * depth


def batch_of(size):
    entry = b"\0" + f.value("INSERT INTO t (k, c, v) VALUES (0x01, ?, ?)") + b"\0\2"
    entries = [entry + f.value(struct.pack(">i", c)) + f.value(bytes(MB)) for c in range(size // MB)]
    return f.frame(f.BATCH, struct.pack(">BH", 1, len(entries)) + b"".join(entries) + b"\0\1\0")


def grid(rows, columns):
    return f"WHERE k IN ({listed(rows, '0x{:06x}')}) AND c IN ({listed(columns)})"


def table(name, columns="v int", options=""):
    return f"CREATE TABLE {name} (k int PRIMARY KEY, {columns}) {options}"


def ordered_by(count):
    key = listed(min(count, 4095), "c{}")
    create = f"CREATE TABLE IF NOT EXISTS o (k int, {key.replace(',', ' int,')} int, PRIMARY KEY (k, {key}))"
    return [create, f"SELECT k FROM o WHERE k = 1 ORDER BY {listed(count, 'c{}')}"]


def columns_in_a_life(count):
    changes = [f"ADD ({listed(500, 'c{} int')})", f"DROP ({listed(500, 'c{}')})"] * (count // 500)
    return [table(f"l{count}"), *(f"ALTER TABLE l{count} {change}" for change in changes)]


def definition_of(size):
    """Each column's type is a megabyte once it is written out."""
    fields = listed(16, "c{}" + "x" * 65000 + " int")
    return [
        f"CREATE TYPE IF NOT EXISTS big ({fields})",
        table(f"IF NOT EXISTS w{size}", listed(size // MB, "c{} frozen<big>")),
    ]


def indexes(count):
    creates = (f"CREATE INDEX ON i{count} (c{n})" for n in range(count))
    return [table(f"i{count}", listed(count, "c{} int")), *creates]


def indexed(target, key, text):
    return [
        "CREATE TABLE IF NOT EXISTS s (k text PRIMARY KEY, v text)",
        f"CREATE INDEX IF NOT EXISTS by_v ON s ({target})",
        f"INSERT INTO s (k, v) VALUES ('{key}', '{text}')",
    ]


def select(term):
    return f"SELECT {term} FROM system.local"


# The requests of a given size, as CQL or frames; a size just under the limit; one far over; and what the
# refusal says.
LIMITS = {
    "statement": (f.PING.ljust, 16 * MB, 100 * MB, "16777216"),
    "tokens": (lambda n: select(f"(list<int>) [{listed(n // 2, '1')}]"), 499_980, 10_000_000, "500000"),
    "term nesting": (lambda n: select(nested("(", "key", ")", n)), 63, 1_000_000, "64 levels"),
    "operators in a row": (lambda n: f"SELECT {listed(n, 'c', '+')} FROM t", 63, 1_000_000, "64 levels"),
    "markers": (
        lambda n: f.frame(f.PREPARE, f.value(f"SELECT c FROM t WHERE k IN ({listed(n, '?')})")),
        65535,
        200_000,
        "65535",
    ),
    "types of markers": (
        lambda n: f.frame(
            f.PREPARE, f.value(select(f"(list<tuple<{listed(5000, 'int')}>>) [{listed(n, '?')}]"))
        ),
        3200,
        65535,
        "33554432",
    ),
    "types of a result": (
        lambda n: [*definition_of(MB), f"SELECT {listed(n, 'c0')} FROM w{MB}"],
        31,
        4096,
        "33554432",
    ),
    "selectors": (lambda n: f"SELECT {listed(n, 'c')} FROM t", 4096, 200_000, "4096"),
    "order by": (ordered_by, 4095, 200_000, "4096"),
    "relations": (
        lambda n: f"SELECT c FROM t WHERE {listed(n, 'e CONTAINS {}', ' AND ')} ALLOW FILTERING",
        256,
        100_000,
        "256",
    ),
    "conditions": (
        lambda n: f"DELETE FROM t WHERE k = 0x01 AND c = 1 IF {listed(n, 'v != 0x{:06x}', ' AND ')}",
        256,
        100_000,
        "256",
    ),
    "in combinations": (lambda n: f"SELECT c FROM t {grid(n, n)}", 256, 50_000, "65536"),
    "mutations": (
        lambda n: f"BEGIN BATCH {f'UPDATE t SET v = 0x {grid(16, 256)};' * n} APPLY BATCH",
        16,
        500,
        "65536",
    ),
    "key": (lambda n: f.frame(f.QUERY, insert(key=bytes(n))), 65535, 8 * MB, "65535"),
    "value": (lambda n: f.frame(f.QUERY, insert(v=bytes(n))), 16 * MB, 100 * MB, "16777216"),
    "batch": (batch_of, 63 * MB, 150 * MB, "67108864"),
    "ttl": (
        lambda n: f"INSERT INTO t (k, c) VALUES (0x01, 1) USING TTL {n}",
        630720000,
        2**31 - 1,
        "630720000",
    ),
    "type nesting": (
        lambda n: table(f"d{n}", f"v {nested('tuple<', 'int', '>', n)}"),
        31,
        1_000_000,
        "levels",
    ),
    "type parts": (lambda n: table(f"p{n}", f"v tuple<{listed(n, 'int')}>"), 9999, 200_000, "too large"),
    "json nesting": (
        lambda n: [
            f"CREATE TABLE IF NOT EXISTS j (k int PRIMARY KEY, v {nested('tuple<', 'int', '>', 31)})",
            f"""INSERT INTO j JSON '{{"k": 1, "v": {nested("[", "1", "]", n)}}}'""",
        ],
        31,
        1_000_000,
        "depth",
    ),
    "digits": (lambda n: select(f"(varint) {'9' * n}"), 100_000, 10_000_000, "digits"),
    "function result": (lambda n: select(f"fill({n})"), MB, 2**31 - 1, "1048576"),
    "keyspace name": (lambda n: f.create_keyspace("k" * n), 48, MB, "48"),
    "table name": (lambda n: table("t" * n), 222, MB, "222"),
    "column name": (lambda n: table(f"n{n}", f"{'c' * n} int"), 65535, 8 * MB, "65535"),
    "columns": (lambda n: table(f"c{n}", listed(n - 1, "c{} int")), 4096, 150_000, "4096"),
    "fields": (lambda n: f"CREATE TYPE f{n} ({listed(n, 'c{} int')})", 4096, 150_000, "4096"),
    "columns in a life": (columns_in_a_life, 262_000, 1_000_000, "262144"),
    "definition": (definition_of, 15 * MB, 4000 * MB, "16 MiB"),
    "property entries": (
        lambda n: table(f"e{n}", options=f"WITH extensions = {{{listed(n, '$${}$$: 0x')}}}"),
        256,
        100_000,
        "256",
    ),
    "indexes of a table": (indexes, 256, 1000, "256"),
    "index targets": (
        lambda n: [table(f"g{n}", listed(7, "c{} int")), f"CREATE INDEX ON g{n} ({listed(n, 'c{}')})"],
        7,
        100_000,
        "64",
    ),
    "indexed value": (lambda n: indexed("v", "k", "v" * n), 8000, 8 * MB, "8000"),
    "indexed key": (lambda n: indexed("v", "k" * n, "v"), 8000, 65535, "8000"),
    "index entries": (lambda n: indexed("words(v)", "k", listed(n)), 10_000, 1_000_000, "10000"),
    "json path": (lambda n: select(f"json_text('1', '${'.a' * n}')"), 64, 1_000_000, "64"),
    "combining marks": (lambda n: select("casefold('e" + "\u0301" * n + "')"), 128, 1_000_000, "128"),
}


def first_refusal(wire, requests):
    for request in requests if isinstance(requests, list) else [requests]:
        wire.send(request if isinstance(request, bytes) else f.frame(f.QUERY, f.query(request)))
        if (reply := wire.read()).opcode == f.ERROR:
            assert reply.code != f.SERVER, reply.message
            return reply.message
    return None


SLOW = {"columns in a life", "indexes of a table"}


@pytest.mark.parametrize("limit", [pytest.param(name, marks=[f.slow] * (name in SLOW)) for name in LIMITS])
def test_a_limit_on_statements(roomy, limit):
    make, under, over, words = LIMITS[limit]
    with in_keyspace(roomy) as wire:
        assert first_refusal(wire, make(under)) is None
        assert words in first_refusal(wire, make(over))
        wire.run(f"DROP KEYSPACE {wire.keyspace}")


@pytest.mark.parametrize("json", ["12345678901234567890", '"1e100"', r'"\"[1]\""'])
def test_json_is_not_opened_again_and_again(roomy, json):
    with in_keyspace(roomy) as wire:
        reply = wire.query(f"""INSERT INTO t JSON '{{"k": "0x01", "c": 1, "e": {json}}}'""")
        assert reply.code == f.INVALID and "must be a JSON array" in reply.message


def test_a_page_is_bounded_in_bytes_and_so_is_a_result_without_pages(roomy):
    with in_keyspace(roomy) as wire:
        for c in range(12):
            assert wire.ask(f.QUERY, insert(c=c, v=bytes(MB))).opcode == f.RESULT
        page = wire.ask(f.QUERY, f.value("SELECT v FROM t") + struct.pack(">HBi", 1, 4, 5000))
        assert len(page.body) < 6 * MB and struct.unpack_from(">i", page.body, 4)[0] & 2
        assert len(wire.query(f"SELECT {listed(10, 'v')} FROM t").body) > 120 * MB
        assert wire.query(f"SELECT {listed(4000, 'v')} FROM t").code == f.INVALID


def unused(text):
    """What lies under a plugin that is not enabled is parsed, and no more."""
    return "plugins:\n- name: example\n  enabled: false\n" + "".join(
        f"  {line}\n" for line in text.splitlines()
    )


def doubled(levels, leaf="x"):
    lines = [f"a0: &a0 [{leaf}]", *(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]" for n in range(1, levels))]
    return unused("\n".join(lines))


def index(name="i", columns=1, buckets=1):
    entry = f"table: no.table, columns: [{listed(columns, 'c{}')}], buckets: {buckets}"
    return f"plugins: [{{name: index, indexes: {{{name}: {{{entry}}}}}}}]"


def trigger(name="t", batch=1, mirror="t"):
    entry = f"table: no.table, batch: {batch}, sink: sqlite, with: {{path: m.db, table: {mirror}}}"
    return f"plugins: [{{name: trigger, triggers: {{{name}: {{{entry}}}}}}}]"


def functions(count=1, arguments=1):
    return f"functions: {{{', '.join(f'f{n}: {function(arguments)}' for n in range(count))}}}"


YAML_LIMITS = {
    "size": (lambda n: "#" * n, 1023 * KB, 50 * MB, "1048576"),
    "nesting": (lambda n: unused("a: " + nested("[", "", "]", n)), 60, 400_000, "64 levels"),
    "aliased nodes": (doubled, 14, 60, "100000 nodes"),
    "aliased text": (lambda n: doubled(n, "x" * 500 * KB), 5, 14, "16777216"),
    "anchors": (lambda n: unused(f"a: [{listed(n, '&a{} x')}]"), 1000, 40_000, "1000 anchors"),
    "references": (lambda n: "data_center: datacenter1" + "${NIL}" * n, 1000, 100_000, "1000"),
    "plugins": (
        lambda n: "plugins:\n" + listed(n, "- {{name: example, as: p{}, enabled: false}}", "\n"),
        256,
        10_000,
        "256",
    ),
    "plugin name": (lambda n: f"plugins: [{{name: trigger, as: {'p' * n}}}]", 48, 500, "48"),
    "functions": (functions, 256, 8000, "256"),
    "arguments": (lambda n: functions(arguments=n), 16, 50_000, "16"),
    "index name": (lambda n: index(name="i" * n), 48, 500, "48"),
    "index columns": (lambda n: index(columns=n), 7, 50_000, "1 to 7"),
    "buckets": (lambda n: index(buckets=n), 1024, 2**40, "1024"),
    "trigger name": (lambda n: trigger(name="t" * n), 48, 1000, "48"),
    "delivery": (lambda n: trigger(batch=n), 100_000, 2**40, "100000"),
    "mirror name": (lambda n: trigger(mirror="m" * n), 63, 100_000, "63"),
}


@pytest.fixture(scope="module")
def bare(tmp_path_factory, roomy):
    made = Host(tmp_path_factory.mktemp("host"))
    shutil.copy(roomy.plugin_dir / "fill.so", made.plugin_dir)
    yield start_capped(made, env={"NIL": ""})
    made.stop()


def reload_with(host, text):
    with host.configure().config.open("a") as file:
        file.write(text)
    return host.command("reload")


@pytest.mark.parametrize("limit", YAML_LIMITS)
def test_a_limit_on_the_yaml(bare, limit):
    make, under, over, words = YAML_LIMITS[limit]
    done = reload_with(bare, make(under))
    assert done.returncode == 0, done.stderr
    refused = reload_with(bare, make(over))
    assert refused.returncode == 1 and words in refused.stderr
    bare.reload()


@pytest.mark.parametrize(
    ("size", "accepted"), [pytest.param(511 * MB, True, marks=f.slow), (8192 * MB, False)]
)
def test_a_plugins_file_is_bounded(bare, size, accepted):
    padded = bare.plugin_dir / "padded.so"
    shutil.copy(BUILD / "plugins/trace.so", padded)
    os.truncate(padded, size)
    done = reload_with(bare, "plugins: [{name: padded}]")
    assert done.returncode == 0 if accepted else "536870912" in done.stderr, done.stderr
    padded.unlink()
    bare.reload()


def test_a_password_is_bounded():
    assert weft("passwd", input="p" * 1024).returncode == 0
    assert "1024" in weft("passwd", input="p" * MB).stderr
