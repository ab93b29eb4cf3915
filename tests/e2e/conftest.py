"""Fixtures: hosts that are stopped, and must stop cleanly, when their test ends."""

import contextlib

import pytest
from harness import Host


@pytest.fixture
def new_host(tmp_path):
    """Makes hosts that are configured and not yet started."""
    with contextlib.ExitStack() as stack:

        def make(name="host", **settings):
            made = Host(tmp_path / name).configure(**settings)
            stack.callback(made.stop)
            return made

        yield make


@pytest.fixture
def host(new_host):
    """A running host with no plugins."""
    return new_host().start()


@pytest.fixture(scope="module")
def shared_host(tmp_path_factory):
    """One running host for a file's tests, each of which uses a keyspace of its own."""
    made = Host(tmp_path_factory.mktemp("host")).start()
    yield made
    made.stop()
