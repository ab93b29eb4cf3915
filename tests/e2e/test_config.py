"""The YAML: every mistake with its place, references and secrets, limits, and files as people save them."""

import json
import os
import resource
import subprocess

import pytest
from harness import ROOT, WEFT, weft

SHIPPED = (ROOT / "config/weft.yaml").read_text()


@pytest.fixture
def check(tmp_path):
    """Checks a text, and returns the mistakes less the file's name."""

    def run(text, **environment):
        (tmp_path / "weft.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        done = weft("check", cwd=tmp_path, env={**os.environ, **environment})
        assert done.returncode == (1 if done.stderr else 0), done.stderr
        return [line.removeprefix("weft.yaml:") for line in done.stderr.splitlines()]

    return run


def test_one_run_reports_every_mistake_in_the_files_order(check):
    assert check(
        """\
plugin_dri: plugins
storage: {sync: allways, path: [a]}
log: verbose
plugins:
  - name: example
    max_lenght: 10
    pointcut: {tables: [users], colums: [a]}
  - name: example
    as: second
    max_length: ten
    max_length: 11
  - name: trace
    slow: soon
    join_points: [engine.raed]
    colour: red
  - name: retry
    enabled: perhaps
    pointcut: {tables: []}
  - name: trace
  - trace
  - as: nameless
  - name: trace.so
  - name: ../trace
"""
    ) == [
        '1:1: unknown key "plugin_dri" (did you mean "plugin_dir"?)',
        '2:17: sync must be always or periodic, not "allways" (did you mean "always"?)',
        "2:32: path must be a path, not a list",
        '3:6: log must be a mapping of keys to values, not "verbose"',
        '6:5: unknown key "max_lenght" (did you mean "max_length"?)',
        '7:25: "users" matches no table: write KEYSPACE.users, or "*.users"',
        '7:33: unknown key "colums" (did you mean "columns"?)',
        '10:17: max_length must be a whole number from 1 to 65535, not "ten"',
        '11:5: the key "max_length" is repeated: it is also on line 10',
        '13:11: slow must be a time such as 250ms, 5s, 2m or 1h, not "soon"',
        '14:19: no join point matches "engine.raed" (did you mean "engine.read"?): weft status lists them',
        '15:5: unknown key "colour"; the keys here are name, as, enabled, pointcut, slow, join_points',
        '17:14: enabled must be true or false, not "perhaps"',
        "18:15: retry has only around advice, which a pointcut cannot narrow",
        "18:24: this list is empty: leave it out to select everything, or set enabled: false",
        "19:11: there is already an instance called trace: give this one another name with `as`",
        "20:5: each plugin must be a mapping, as in `- name: index`",
        '21:5: the key "name" is missing',
        "22:11: name a plugin without its .so",
        '23:11: "../trace" cannot be a name: use up to 48 letters, digits, _ and -',
    ]


@pytest.mark.parametrize(
    "text, mistake",
    [
        (
            "plugins:\n  - name: exampel\n",
            '2:11: no plugin "exampel" (did you mean "example"?): exampel.so is in neither',
        ),
        ("storage:\n\tpath: data\n", "2:1: YAML allows no tab here"),
        (
            "log: {level: info\nlisten: x\n",
            "2:7: did not find expected ',' or '}' while parsing a flow mapping that begins on line 1",
        ),
        (b"# ok\n# caf\xe9\n", "save the file as UTF-8 text"),
        (
            "log: {level: ${X}}\n",
            "flow mapping: within {...} or [...], put a value that has ${...} in quotes",
        ),
        ("plugins:\n- name: trace\n  join_points: *.pre\n", "put a pattern that begins with * in quotes"),
        (
            "plugins:\n- name: trace\n   slow: 1\n",
            "3:8: mapping values are not allowed in this context: check",
        ),
        ("log: {level: info\n", "close the bracket"),
        ("a: [json_text(doc, '$.a'), b}\n", "put a call that has a JSON path in double quotes"),
        ("plugins:\n  - name: trace\n   slow: 1\n", "line this up with the other keys of its entry"),
        ("plugins:\n    name: trace\n  - name: retry\n", "check the indentation and the dashes"),
        ("log: {level:info}\n", 'unknown key "level:info": put a space after the colon'),
        ("```yaml\nlog: {}\n", "remove it, or put the value in quotes"),
        ("plugin_dir:\xa0x\nlog: {}\n", "line 1 has a no-break space"),
        ("log:\n\xa0\xa0level: info\n", "it holds a no-break space"),
        ("- a\n", "1:1: the file must be a mapping"),
        ("log: {}\n---\nlog: {}\n", "2:1: a second document begins here"),
        ("log: *other\n", "1:6: no anchor &other"),
        ("log: &self [*self]\n", "1:13: no anchor &self"),
        ("? [a]\n: b\n", "1:3: a key must be plain text"),
        ('plugin_dir: "a\\0b"\n', "1:13: text cannot hold a NUL"),
        ('"\\e[31m\\n": 1\n', '1:1: unknown key "\\x1b[31m\\n"'),
        ("plugin_dir: ${NOT_SET}\n", "1:13: the environment variable NOT_SET is not set"),
        ("plugin_dir: ${file:absent}\n", "absent: No such file or directory"),
        ("plugin_dir: ${file:.}\n", "is not an ordinary file"),
        ("plugin_dir: ${OPEN\n", "1:13: a ${ is never closed"),
        ("plugin_timeout: 0\n", "1:17: plugin_timeout must be more than 0"),
        ("plugin_timeout: -1s\n", "must be a time"),
        ("plugin_timeout: 99999999999999999999h\n", "must be a time"),
        ("plugins: [{name: trace, join_points: []}]\n", "1:38: this list is empty"),
        ("plugins: [{name: trace, join_points: {a: b}}]\n", "1:38: join_points must be text"),
        ("plugins: [{name: trace, as: weft}]\n", "is the host's own"),
    ],
)
def test_a_mistake_names_its_cause(check, text, mistake):
    (found,) = check(text)
    assert mistake in found


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# nothing\n",
        "---\n",
        "plugins:\nstorage: ~\nlog: {level: WARNING}\nplugin_timeout: 1.5 S\n",
        "plugin_dir: $${not a reference} $5\n",
        "plugins:\n- &base {name: example, max_length: 9}\n- {<<: *base, as: other, max_length: 8}\n",
        "log: {level: info}\n".encode("utf-16"),
    ],
)
def test_these_are_no_mistakes(check, text):
    assert check(text) == []


def test_secrets_are_used_and_never_shown(check, tmp_path):
    (tmp_path / "secret").write_bytes(b"\xef\xbb\xbf12\r\n")
    text = "plugins:\n- name: example\n  max_length: ${file:secret}${DIGIT}\n"
    assert check(text, DIGIT="3") == []
    assert check(text, DIGIT="x")[0].endswith('not "${file:secret}${DIGIT}"')
    (mistake,) = check("plugins:\n- name: trace\n  join_points: a-${WORD}\n", WORD="hunter2")
    assert 'matches "a-${WORD}"' in mistake


def laughs(leaf):
    return f"a0: &a0 {leaf}\n" + "".join(f"a{i}: &a{i} [{f'*a{i - 1}, ' * 10}]\n" for i in range(1, 12))


@pytest.mark.parametrize(
    "text, limit",
    [
        pytest.param("a: " + "[" * 500000, "limit of 64 levels", id="nesting"),
        pytest.param(
            "a0: &a0 x\n" + "".join(f"a{i}: &a{i} [*a{i - 1}]\n" for i in range(1, 99)),
            "limit of 64 levels",
            id="nested aliases",
        ),
        pytest.param(laughs("x"), "limit of 100000 nodes", id="aliases"),
        pytest.param(laughs("x" * 100000), "limit of 16777216 bytes", id="aliased text"),
        pytest.param("a: [" + "&a x, " * 1001 + "]", "limit of 1000 anchors", id="anchors"),
        pytest.param("plugin_dir: " + "${PATH}" * 1001, "limit of 1000 ${...}", id="references"),
        pytest.param("#" * 2**20 + "\n", "limit of 1048576 bytes", id="size"),
        pytest.param("plugins: [" + "{name: x}, " * 257 + "]", "limit of 256", id="entries"),
        pytest.param("".join(f"k{i}: 1\n" for i in range(49000)), "there is more to report", id="mistakes"),
    ],
)
def test_a_file_past_a_limit_is_refused_cheaply(check, text, limit):
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    assert limit in check(text)[-1]
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before < 10


def test_check_changes_nothing_and_serve_touches_nothing_after_a_mistake(tmp_path):
    config = tmp_path / "weft.yaml"
    config.write_text("listen: 127.0.0.1:0\nplugins: [{name: index}]\n")
    assert weft("check", "-c", config).returncode == 0
    config.write_text("listen: 127.0.0.1:0\nplugin: []\n")
    done = weft("serve", "-c", config)
    assert done.returncode == 1 and f'{config}:2:1: unknown key "plugin"' in done.stderr
    assert list(tmp_path.iterdir()) == [config]
    (mistake,) = json.loads(weft("check", "-c", config, "--json").stdout)
    assert (mistake["line"], mistake["column"]) == (2, 1)
    assert "No such file" in weft("check", "-c", tmp_path / "absent.yaml").stderr


def test_the_shipped_file_works_with_all_its_examples_enabled(check, tmp_path):
    (tmp_path / "pg.secret").write_text("secret")
    enabled = SHIPPED.replace("enabled: false", "enabled: true")
    assert check(SHIPPED) == check(enabled.replace("\n    # ", "\n    ")) == []


def test_the_shipped_file_means_the_same_however_it_was_saved(tmp_path):
    script = """CREATE KEYSPACE shop WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};
-- a comment
CREATE TABLE shop.users (id int PRIMARY KEY, name text);
CREATE INDEX ON shop.users (name);
INSERT INTO shop.users (id, name) VALUES (1, 'Zoë');
SELECT * FROM shop.users WHERE name = 'Zoë';
SELECT name, state FROM weft.plugins;
"""

    def as_windows_saves(text):
        text = text.replace("# ", "#\t").replace("-- ", "--\t").rstrip("\n")
        return "\ufeff" + text.replace("\n", "  \r\n")

    results = []
    for name, save in (("plain", str), ("mes données", as_windows_saves)):
        folder = tmp_path / name
        folder.mkdir()
        (folder / "weft.yaml").write_bytes(save(SHIPPED).encode())
        (folder / "run.cql").write_bytes(save(script).encode())
        command = [WEFT, "cql", "-c", folder / "weft.yaml", "-f", folder / "run.cql"]
        results.append(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
    assert results[0] == results[1] and "Zoë" in results[0]


def test_a_misspelt_function_gets_a_suggestion_in_the_yaml_and_in_a_query(check, tmp_path):
    said = 'Unknown function casefld called (did you mean "casefold"?)'
    (found,) = check("plugins: [{name: index, indexes: {i: {table: a.b, columns: [casefld(c)]}}}]\n")
    assert said in found
    assert check("plugins: [{name: index}]\n") == []
    query = "SELECT casefld(key) FROM system.local"
    assert said in weft("cql", "-c", tmp_path / "weft.yaml", "-e", query).stderr
