"""The README's samples work as written, and the manual's links lead somewhere."""

import contextlib
import json
import re
import sqlite3

import pytest
from harness import ROOT, wait_until
from manual import samples

PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


@pytest.mark.embedded
def test_the_samples_index_and_mirror_a_row(new_host):
    host = new_host()
    (settings,), (queries, rows) = samples("../README.md", "yaml"), samples("../README.md", "sql")
    host.config.write_text(f"listen: 127.0.0.1:0\n{settings}")
    host.start().command("cql", input=rows, check=True)
    for query in queries.splitlines():
        assert json.loads(host.command("cql", "-e", query, "--json").stdout) == [{"id": "u42"}]

    wait_until(lambda: host.rows("SELECT state, pending FROM weft.triggers") == [("following", 0)])
    with contextlib.closing(sqlite3.connect(host.folder / "reports.db")) as mirror:
        assert mirror.execute("SELECT id, zip FROM users").fetchall() == [("u42", "18964")]
    assert host.command("status").returncode == host.command("reload").returncode == 0


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"


def test_the_readme_lists_every_page():
    listed = re.findall(r"docs/(\S+\.md)", PAGES[0].read_text())
    assert {page.name for page in PAGES[1:]} == set(listed)
