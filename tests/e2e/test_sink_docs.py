"""The samples in the manual's pages on triggers and sinks work as written."""

import json
import re

import yaml
from harness import build_plugin, weft
from manual import samples

pytest_plugins = ["sinks"]

USERS = "CREATE TABLE users (id int PRIMARY KEY, name text, bio text)"


def triggers_in(sample, rig):
    return yaml.safe_load(sample.replace("shop.", f"{rig.keyspace}."))["plugins"][0]["triggers"]


def test_the_settings_pass_check(new_host):
    host = new_host()
    for name in ("pg.secret", "hook.secret"):
        (host.folder / name).write_text("secret\n")
    for sample in (samples("triggers.md", "yaml")[0], samples("sinks.md", "yaml")[0]):
        host.config.write_text(sample)
        done = weft("check", "-c", host.config)
        assert done.returncode == 0, done.stdout + done.stderr


def test_the_searches_find_the_best_match_first(rig, pg, lite):
    rig.run(USERS, "INSERT INTO users (id, name, bio) VALUES (1, 'Ada', 'saw a loom at the works once')")
    rig.run("INSERT INTO users (id, name, bio) VALUES (2, 'Joseph', 'loom after loom')")
    rig.weave(**{m.sink: m.trigger(f"{rig.keyspace}.users", search=["name", "bio"]) for m in (lite, pg)})
    for mirror, query in zip((lite, pg), samples("sql-sinks.md", "sql"), strict=True):
        assert mirror.query(query) == [{"name": "Joseph"}, {"name": "Ada"}]


def test_a_sink_without_apply_is_a_mistake(new_host):
    host = new_host(plugins=yaml.safe_load(samples("writing-a-sink.md", "yaml")[0])["plugins"])
    source = host.folder / "journal.c"
    source.write_text(samples("writing-a-sink.md", "c")[0].replace(", .apply = apply", ""))
    build_plugin(source, host.plugin_dir / "journal.so", "-Wno-unused-function")
    done = weft("check", "-c", host.config)
    assert done.returncode == 1 and "the sink journal lacks apply" in done.stdout + done.stderr


def test_the_sample_sink_builds_and_writes_lines_like_the_sample(rig):
    source = rig.host.folder / "journal.c"
    source.write_text(samples("writing-a-sink.md", "c")[0])
    build_plugin(source, rig.host.plugin_dir / "journal.so")
    rig.run("CREATE TABLE users (id int PRIMARY KEY, name text)")
    rig.weave(**triggers_in(samples("writing-a-sink.md", "yaml")[0], rig))
    rig.run(*(f"UPDATE users SET name = '{name}' WHERE id = 7" for name in ("Ada", "Ada L.")))
    rig.settle("users_journal")

    written = json.loads((rig.host.folder / "users.jsonl").read_text().splitlines()[-1])
    shown = json.loads(samples("http-sink.md", "json")[0])
    assert list(written) == list(shown)
    assert all(written[key] == shown[key] for key in ("kind", "key", "before", "after"))
    assert re.sub(r"\d", "0", written["time"]) == re.sub(r"\d", "0", shown["time"])
