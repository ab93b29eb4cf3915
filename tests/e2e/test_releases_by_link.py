"""A YAML file that is deployed by moving a link, with the data outside the release's folder."""

import shutil

import pytest
from weaving import start_with_table


def deploy(host, release, path):
    folder = host.folder / release
    folder.mkdir()
    link = host.folder / "next"
    link.symlink_to(release)
    link.replace(host.folder / "current")
    host.config = host.folder / "current/weft.yaml"
    return host.configure(storage={"path": path})


@pytest.mark.embedded
@pytest.mark.parametrize("path", ["../data", "./.././data/"])
def test_a_reload_follows_the_link_and_the_old_release_can_go(new_host, path):
    host = start_with_table(deploy(new_host(), "v1", path))
    deploy(host, "v2", "../data").reload()
    shutil.rmtree(host.folder / "v1")
    host.execute("INSERT INTO ks.t (k, v) VALUES (1, 'kept')")
    assert host.command("compact").returncode == 0
    done = deploy(host, "v3", "data").command("reload")
    assert done.returncode == 1 and "storage.path cannot change" in done.stderr
    assert deploy(host, "v4", path).restart().rows("SELECT v FROM ks.t") == [("kept",)]
