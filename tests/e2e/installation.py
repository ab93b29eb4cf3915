"""An installed Weft, used from outside the checkout as a stranger would."""

import os
import shutil
import subprocess

from harness import BUILD, ROOT, wait_until
from weaving import WEAVE, start_with_table

# Not those of the make that runs the tests.
ENVIRONMENT = {k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "MFLAGS", "CFLAGS"))}


def run(*command, **options):
    """Runs a command that must succeed, and returns what it printed."""
    options = {"env": ENVIRONMENT, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, **options}
    done = subprocess.run(command, text=True, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


def make(*arguments):
    """Runs the checkout's make on the build that is under test, and rebuilds none of it."""
    return run("make", "-C", ROOT, "--old-file=all", f"BUILD={BUILD}", f"WEAVE={WEAVE}", *arguments)


def environment_of(prefix):
    path = f"{prefix}/bin:{os.environ['PATH']}"
    return {**ENVIRONMENT, "PATH": path, "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}


def use(prefix, host, folder):
    """From `weft new` to a running plugin, and then the main job."""
    environment = environment_of(prefix)
    run("weft", "new", "my-guard", cwd=folder, env=environment)
    assert run("make", "test", cwd=folder / "my-guard", env=environment).count("\nok - ") == 2

    host.binary = prefix / "bin/weft"
    start_with_table(host).execute("INSERT INTO ks.t (k, v) VALUES (1, 'before')")
    shutil.copy(folder / "my-guard/my-guard.so", host.plugin_dir)
    assert "added my-guard" in host.configure(plugins=[{"name": "my-guard"}]).sighup()
    host.execute("INSERT INTO ks.t (k, v) VALUES (2, 'an ordinary write of some length')")

    index = {"name": "index", "indexes": {"by_v": {"table": "ks.t", "columns": ["v"]}}}
    assert "added index" in host.configure(plugins=[{"name": "my-guard", "max_bytes": 5}, index]).sighup()
    assert (
        "longer than 5 bytes" in host.command("cql", "-e", "UPDATE ks.t SET v = 'abcdef' WHERE k = 1").stderr
    )
    host.execute("INSERT INTO ks.t (k, v) VALUES (3, 'after')")
    wait_until(lambda: host.rows("SELECT state FROM weft.indexes") == [("ready",)], "the index")
    assert host.rows("SELECT k FROM ks.t WHERE v > 'a' ORDER BY v") == [(3,), (2,), (1,)]
    files = {file for (file,) in host.rows("SELECT file FROM weft.plugins WHERE name = 'index'")}
    assert files <= {"built in", f"{prefix}/lib/weft/plugins/index.so"}
