"""`weft cells`: listing rows as cells, and loading cells as rows."""

import datetime
import random
import re
import struct
import uuid

import pytest
from harness import ROOT, SEED, scaled, wait_until

pytestmark = pytest.mark.embedded

STAMP = 1378321501291000
READING = struct.unpack(">d", bytes.fromhex("40586ecf14f52e23"))[0]
SERIES = (
    "(id text, start bigint, offset int, score double, temperature double, PRIMARY KEY ((id, start), offset))"
)
SUBSCRIPTIONS = """(subscription_type text, subscription_target_id text, entitytype text, entityid uuid,
    created timestamp, subscriber uuid, muted boolean,
    PRIMARY KEY ((subscription_type, subscription_target_id), entitytype, entityid))"""
EVERYTHING = """(k text, at timestamp, pair tuple<int, text>, owner text STATIC, "a:b" blob, l list<int>,
    s set<text>, m map<double, frozen<set<int>>>, home address, PRIMARY KEY (k, at, pair))
    WITH CLUSTERING ORDER BY (at DESC, pair ASC)"""


@pytest.fixture
def make_table(shared_host):
    keyspace = shared_host.new_keyspace()
    shared_host.execute(f"CREATE TYPE {keyspace}.address (street text, zip int)")

    def make(definition, name="t"):
        shared_host.execute(f"CREATE TABLE {keyspace}.{name} {definition}")
        return f"{keyspace}.{name}"

    return make


def listing(host, *arguments):
    done = host.command("cells", *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def cells(host, *arguments):
    return [line for line in listing(host, *arguments).splitlines() if not line.startswith("---")]


def load(host, table, text):
    return host.command("cells", table, "--load", "-", input=text)


def composite(*parts):
    return b"".join(struct.pack(">H", len(part)) + part + b"\0" for part in parts).hex()


def test_an_insert_is_a_marker_and_then_a_cell_a_column(shared_host, make_table):
    table = make_table(SERIES)
    for start in (7, 8):
        shared_host.execute(
            f"INSERT INTO {table} (id, start, offset, temperature, score) "
            f"VALUES ('probe', {start}, 1000, {READING}, {READING}) USING TIMESTAMP {STAMP}"
        )
    key = ["--key", "probe", "--key", "7"]
    assert cells(shared_host, table, *key) == [
        "RowKey: probe:7",
        f"=> (name=1000:, value=, timestamp={STAMP})",
        f"=> (name=1000:score, value=40586ecf14f52e23, timestamp={STAMP})",
        f"=> (name=1000:temperature, value=40586ecf14f52e23, timestamp={STAMP})",
    ]
    offset = struct.pack(">i", 1000)
    assert cells(shared_host, table, "--raw", *key)[:3] == [
        f"RowKey: {composite(b'probe', struct.pack('>q', 7))}",
        f"=> (name={composite(offset, b'')}, value=, timestamp={STAMP})",
        f"=> (name={composite(offset, b'score')}, value=40586ecf14f52e23, timestamp={STAMP})",
    ]
    first = {"key": "probe:7", "name": "1000:", "value": "", "timestamp": STAMP, "ttl": None}
    assert shared_host.json("cells", table, *key)[0] == first
    assert len(shared_host.json("cells", table)) == 6


def test_loaded_cells_read_back_as_rows_and_vanish_without_a_marker(shared_host, make_table):
    table = make_table(SUBSCRIPTIONS)
    marked, bare, subscriber = uuid.UUID(int=1), uuid.UUID(int=2), uuid.uuid4()
    text = f"""RowKey: follow:org\\:42
        => (name=post:{marked}:, value=, timestamp={STAMP})
        => (name=post:{marked}:created, value={1378321501291:016x}, timestamp={STAMP})
        => (name=post:{marked}:subscriber, value={subscriber.hex}, timestamp={STAMP + 1}, ttl=5000)
        RowKey: {composite(b"follow", b"org:42")}
        => (name={composite(b"post", bare.bytes, b"muted")}, value=01)"""
    assert load(shared_host, table, text).stdout == "loaded 4 cells\n"

    created = datetime.datetime(2013, 9, 4, 19, 5, 1, 291000)
    assert shared_host.rows(f"SELECT * FROM {table}") == [
        ("follow", "org:42", "post", marked, created, None, subscriber),
        ("follow", "org:42", "post", bare, None, True, None),
    ]
    written, left = shared_host.rows(f"SELECT writetime(subscriber), ttl(subscriber) FROM {table}")[0]
    assert written == STAMP + 1 and 4000 < left <= 5000
    assert re.search(r":subscriber, .*, ttl=(4\d\d\d|5000)\)", listing(shared_host, table))

    shared_host.execute(
        f"DELETE created, subscriber, muted FROM {table} WHERE subscription_type = 'follow' AND "
        f"subscription_target_id = 'org:42' AND entitytype = 'post' AND entityid IN ({marked}, {bare})"
    )
    assert shared_host.rows(f"SELECT entityid FROM {table}") == [(marked,)]


@pytest.mark.parametrize("form", [[], ["--raw"]], ids=["classic", "raw"])
def test_a_listing_loads_as_the_same_table(shared_host, make_table, form):
    source, target = make_table(EVERYTHING), make_table(EVERYTHING, "copy")
    rng = random.Random(SEED)

    def text():
        return "".join(
            rng.choices(["a", ":", "\\", " ", "\n", "\0", "\x1b[2J", "é", "\u202e", ", value=", ")"], k=3)
        )

    insert = shared_host.session.prepare(
        f'INSERT INTO {source} (k, at, pair, owner, "a:b", l, s, m, home) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)'
    )
    keys = [text() for _ in range(4)]
    for _ in range(max(600, scaled(600))):  # More than one page of rows, and one request's worth of text.
        key = rng.choice(keys), rng.randrange(2**40), (rng.randrange(3), text())
        collections = [3, 1, 3], {text(), ""}, {rng.random(): {1, 2}}
        shared_host.execute(insert, (*key, text(), rng.randbytes(2), *collections, (text(), None)))
    shared_host.execute(f"INSERT INTO {source} (k, owner) VALUES ('only statics', 'x')")

    original = listing(shared_host, source, *form)
    assert not re.search("[\0\x1b\u202e]", original)
    done = load(shared_host, target, original)
    assert done.stdout == f"loaded {len(re.findall('^=>', original, re.M))} cells\n", done.stderr
    assert listing(shared_host, target, *form) == original
    assert shared_host.rows(f"SELECT * FROM {target}") == shared_host.rows(f"SELECT * FROM {source}")


def test_a_page_may_end_at_a_static_row(shared_host, make_table):
    table = make_table("(k int, c int, s int STATIC, PRIMARY KEY (k, c))")
    text = "".join(
        f"RowKey: {k}\n=> (name=:s, value=00000001)\n=> (name=1:, value=)\n=> (name=2:, value=)\n"
        for k in range(600)
    )
    assert load(shared_host, table, text).returncode == 0
    listed = sorted((int(cell["key"]), cell["name"]) for cell in shared_host.json("cells", table))
    assert listed == [(k, name) for k in range(600) for name in ("1:", "2:", ":s")]


def test_a_file_as_people_save_it_loads(shared_host, make_table, tmp_path):
    table = make_table("(k int PRIMARY KEY, cafe blob)")
    lines = [
        "\ufeffUsing default limit of 100",
        "",
        "------",
        "rowkey: 1 ",
        "\t=> (name=, value=, timestamp=5)  ",
    ]
    lines += ["=> (NAME=cafe, VALUE=CAFE, timestamp=5)", "", "1 Row Returned.", "Elapsed time: 3 msec(s)."]
    (tmp_path / "saved").write_bytes("\r\n".join(lines).encode())
    assert shared_host.json("cells", table, "--load", tmp_path / "saved") == [{"cells": 2}]
    assert shared_host.rows(f"SELECT * FROM {table}") == [(1, b"\xca\xfe")]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("=> (name=1:scroe, value=00)", 'did you mean "score"'),
        ("=> (name=1:score, value=00)", "score: a value of 1 byte is no valid double"),
        ("=> (name=1:score, value=xyz)", "not pairs of hex digits"),
        ("=> (name=x:score, value=)", "offset: 'x' is no valid int"),
        ("=> (name=1:id, value=)", "part of the key"),
        ("=> (name=1, value=)", "needs 2"),
        ("=> (name=1:\\q, value=)", "escape"),
        ("=> (name=1:, value=00)", "must have an empty value"),
        ("=> (name=1:, value=, ttl=-1)", "ttl"),
        ("=> (name=1:, value=, timestamp=soon)", "timestamp"),
        ("=> (name=0004000003e800000000, value=)", "RowKey"),
        ("=> (name=1:, val", "expected"),
        ("\0", "not UTF-8 text"),
    ],
)
def test_a_mistake_names_its_line_and_nothing_is_loaded(shared_host, make_table, line, cause):
    table = make_table(SERIES)
    good = "".join(f"=> (name={offset}:, value=, timestamp={STAMP})\n" for offset in range(4000))
    done = load(shared_host, table, f"RowKey: probe:7\n{good}{line}\n")
    assert done.returncode == 1
    assert "line 4002" in done.stderr and cause in done.stderr and "nothing was loaded" in done.stderr
    assert shared_host.rows(f"SELECT * FROM {table}") == []


def test_a_key_that_is_too_long_is_found_before_anything_is_loaded(shared_host, make_table):
    table = make_table("(k text PRIMARY KEY)")
    done = load(
        shared_host, table, f"RowKey: a\n=> (name=, value=)\nRowKey: {'b' * 65536}\n=> (name=, value=)\n"
    )
    assert "line 4: Key length of 65536" in done.stderr and "nothing was loaded" in done.stderr


def test_wrong_tables_keys_and_files_are_refused(shared_host, make_table, tmp_path):
    table, counters = make_table(SERIES), make_table("(k int PRIMARY KEY, n counter)", "counters")
    for arguments, code, cause in [
        (["no.such"], 1, "there is no table no.such"),
        (["system.local"], 1, "has no cells"),
        ([table, "--key", "probe"], 2, "one --key for each column"),
        ([table, "--key", "probe", "--key", "x"], 1, "start: 'x' is no valid bigint"),
        ([table, "--key", "probe", "--load", "-"], 2, "does not go with --load"),
        ([table, "--load", tmp_path / "absent"], 1, "No such file"),
        ([table, "--load", tmp_path], 1, "Is a directory"),
        ([table, "--load", "/dev/zero"], 1, "line 1 is longer than 16 MiB"),
        ([counters, "--load", "/dev/null"], 1, "holds counters"),
    ]:
        done = shared_host.command("cells", *arguments)
        assert (done.returncode, cause in done.stderr) == (code, True), done.stderr


def test_loads_pass_the_join_points_and_an_index_is_a_wide_row(new_host):
    index = {"name": "index", "indexes": {"by_place": {"table": "shop.users", "columns": ["state", "zip"]}}}
    guard = {"name": "example", "column": "email"}
    host = new_host(plugins=[guard, index]).start()
    host.new_keyspace("shop")
    host.execute("CREATE TABLE shop.users (id text PRIMARY KEY, state text, zip text, email text)")
    wait_until(lambda: host.rows("SELECT state FROM weft.indexes") == [("ready",)], "the index")

    state, code = f"=> (name=state, value={b'PA'.hex()})\n", "=> (name=zip, value={})\n".format
    assert (
        load(host, "shop.users", f"RowKey: u42\n{state}{code(b'18964'.hex())}RowKey: u7\n{state}").returncode
        == 0
    )
    refused = load(host, "shop.users", f"RowKey: u9\n{state}=> (name=email, value={b'nobody'.hex()})")
    assert refused.returncode == 1 and "the first 0 of 2 cells were loaded" in refused.stderr

    assert [cell["name"] for cell in host.json("cells", "shop.by_place")] == ["PA:\\N:u7:", "PA:18964:u42:"]
    assert "derived table" in load(host, "shop.by_place", "").stderr


def test_the_manual_shows_what_the_commands_print(host, tmp_path):
    manual = (ROOT / "docs/cells.md").read_text()
    for statement in re.search(r"```sql\n(.*?);\n```", manual, re.S)[1].split(";"):
        host.execute(statement)
    examples = re.findall(r"^\$ (.*)\n((?:[^$`].*\n)*)", manual, re.M)
    assert len(examples) == 4
    for command, output in examples:
        program, *arguments = command.split()
        if program == "cat":
            (tmp_path / arguments[0]).write_text(output)
        else:
            assert host.command(*arguments, cwd=tmp_path).stdout == output
