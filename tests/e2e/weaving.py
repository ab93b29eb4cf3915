"""Fixture plugins, and the scene in which the weaver's tests put them."""

import functools
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, build_plugin, wait_until

FIXTURES = Path(__file__).parent / "fixtures"

WEAVE = "static" if (BUILD / "woven").exists() else "dynamic"
needs_shipped_so = pytest.mark.skipif(WEAVE == "static", reason="the shipped plugins are linked in")

_builds = tempfile.TemporaryDirectory(prefix="weft-fixtures-")


@functools.cache
def built(fixture, *flags):
    """The .so of a fixture, compiled once for each set of flags."""
    return build_plugin(
        FIXTURES / f"{fixture}.c", Path(tempfile.mkdtemp(dir=_builds.name)) / "built.so", *flags
    )


def probe(version="a", *flags):
    return built("probe", f'-DVERSION="{version}"', *flags)


def install(host, library, name="probe"):
    """Overwrites in place, as cp does: the way that kills a process which has the file mapped."""
    return shutil.copyfile(library, host.plugin_dir / f"{name}.so")


def with_table(host):
    host.new_keyspace("ks")
    host.execute("CREATE TABLE ks.t (k int PRIMARY KEY, v text, stamp text)")
    return host


def start_with_table(host, **options):
    return with_table(host.start(**options))


def probed(new_host, *entries, **settings):
    """A running host with the table ks.t, and these entries of probe.so."""
    host = new_host(plugins=[{"name": "probe", **entry} for entry in entries or [{}]], **settings)
    install(host, probe())
    return start_with_table(host)


def stamp(host):
    """Writes a row, and returns what the woven probes stamped on it."""
    host.execute("INSERT INTO ks.t (k, v, stamp) VALUES (0, 'plain', '')")
    return host.rows("SELECT stamp FROM ks.t WHERE k = 0")[0][0]


def events(host, since=0):
    """What the fixtures have logged, as `instance what`."""
    return [" ".join(found) for found in re.findall(r" ([\w-]+): event (.*)", host.log()[since:])]


def await_event(host, event):
    wait_until(lambda: event in events(host), event)


def plugin_row(host, name):
    return host.execute("SELECT * FROM weft.plugins WHERE name = %s", [name]).one()


def host_row(host):
    return host.execute("SELECT * FROM weft.host").one()
