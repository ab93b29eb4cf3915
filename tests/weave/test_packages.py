"""Each way of getting Weft, outside the checkout. Two of them compile it afresh, so this is slow."""

import os

from harness import BUILD, ROOT
from installation import run, use


def newest(pattern):
    return max(BUILD.glob(pattern), key=os.path.getmtime)


def install_from(sources, prefix):
    run("make", f"-j{os.cpu_count()}", "install", f"PREFIX={prefix}", cwd=sources)
    run("rm", "-r", sources)
    return prefix


def test_from_the_deb(new_host, tmp_path):
    package, root = newest("weft_*.deb"), tmp_path / "root"
    assert "librocksdb" in run("dpkg-deb", "--field", package, "Depends")
    run("apt-get", "install", "--simulate", package)
    for folder in ("info", "updates"):
        (root / "var/lib/dpkg" / folder).mkdir(parents=True)
    (root / "var/lib/dpkg/status").touch()
    dpkg = ["dpkg", f"--root={root}", f"--log={tmp_path}/dpkg.log", "--force-not-root,depends,bad-path"]
    run(*dpkg, "--install", package)
    run(root / "usr/bin/weft", "check", "-c", root / "etc/weft/weft.yaml")
    use(root / "usr", new_host(), tmp_path)
    run(*dpkg, "--purge", "weft")
    assert not (root / "usr").exists() and not (root / "etc").exists()


def test_from_the_tarball(new_host, tmp_path):
    run("tar", "xf", newest("weft-*.tar.gz"), cwd=tmp_path)
    (sources,) = tmp_path.iterdir()
    use(install_from(sources, tmp_path / "prefix"), new_host(), tmp_path)


def test_from_a_clone(new_host, tmp_path):
    run("git", "clone", ROOT.as_uri(), tmp_path / "clone")
    use(install_from(tmp_path / "clone", tmp_path / "prefix"), new_host(), tmp_path)
