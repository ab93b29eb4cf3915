"""Fixtures. One node serves the run: its own, or the throwaway one whose port is in WEFT_SEARCH_PORT."""

import contextlib
import os

import pytest
from harness import Host

pytest.register_assert_rewrite("opensearch")

from opensearch import Cluster, Proxy, running_node  # noqa: E402
from sinks import Rig  # noqa: E402


def pytest_collection_modifyitems(items):
    for item in items:  # Installing OpenSearch does not count against the first test.
        item.add_marker(pytest.mark.timeout(func_only=True))


@pytest.fixture(scope="session")
def port():
    given = os.environ.get("WEFT_SEARCH_PORT")
    with contextlib.nullcontext(int(given)) if given else running_node() as found:
        yield found


@pytest.fixture
def cluster(port):
    with contextlib.closing(Cluster(port)) as made:
        yield made


@pytest.fixture
def index(cluster):
    return cluster.index()


@pytest.fixture
def proxy(cluster):
    with contextlib.closing(Proxy(cluster)) as made:
        yield made


@pytest.fixture
def new_rig(tmp_path, cluster):
    """Its hosts stop before the indexes are removed, which they would make again."""
    with contextlib.ExitStack() as stack:

        def make(name="host"):
            host = Host(tmp_path / name)
            stack.callback(host.stop)
            return Rig(host.start())

        yield make


@pytest.fixture
def rig(new_rig):
    return new_rig()
