"""A real `weft serve` in a temporary folder, and the stock driver connected to it.

WEFT_BUILD names the build folder, WEFT_SEED the seed of random tests, and WEFT_SCALE multiplies
their sizes.
"""

import itertools
import json
import os
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

import yaml
from cassandra.cluster import EXEC_PROFILE_DEFAULT, Cluster, ExecutionProfile
from cassandra.policies import ConstantReconnectionPolicy, FallthroughRetryPolicy, RoundRobinPolicy

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("WEFT_BUILD", "build")
WEFT = BUILD / "weft"
SEED = int(os.environ.get("WEFT_SEED", "1"))
DEADLINE = 60

_keyspaces = itertools.count(1)


def scaled(count):
    return max(1, round(count * float(os.environ.get("WEFT_SCALE", "1"))))


def wait_until(condition, what="the condition", deadline=DEADLINE):
    """Polls until `condition()` is true, and returns its value."""
    end, pause = time.monotonic() + deadline, 0.005
    while not (value := condition()):
        assert time.monotonic() < end, f"gave up waiting for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value


def build_plugin(source, output, *flags):
    """Compiles C as a stranger would, with only the public headers. WEFT_CC may add sanitizers."""
    compiler = shlex.split(os.environ.get("WEFT_CC", "cc"))
    common = ["-std=c17", "-D_GNU_SOURCE", "-Wall", "-Werror", "-shared", "-fPIC", "-pthread"]
    subprocess.run(
        [*compiler, *common, *flags, "-I", ROOT / "hooks/include", source, "-o", output], check=True
    )
    return output


def weft(*arguments, **options):
    """Runs the binary to its end."""
    return subprocess.run(
        [WEFT, *map(str, arguments)], capture_output=True, text=True, timeout=240, **options
    )


class Host:
    """One host. `settings` is its YAML as a dict; `configure` and `reload` change it."""

    def __init__(self, folder, storage=None):
        self.folder = Path(folder)
        self.plugin_dir = self.folder / "plugins"
        self.plugin_dir.mkdir(parents=True, exist_ok=True)
        self.config = self.folder / "weft.yaml"
        self.log_file = self.folder / "weft.log"
        self.log_file.touch()
        self.settings = {
            "listen": "127.0.0.1:0",
            "storage": storage or {"path": "data"},
            "plugin_dir": "plugins",
        }
        self.binary = WEFT
        self.process = self.port = self.cluster = self._session = None
        self.configure()

    def configure(self, **settings):
        """Sets top-level keys and writes the file. None removes a key."""
        self.settings = {k: v for k, v in {**self.settings, **settings}.items() if v is not None}
        self.config.write_text(yaml.safe_dump(self.settings, sort_keys=False, allow_unicode=True))
        return self

    def log(self):
        return self.log_file.read_text(errors="replace")

    def start(self, env=None, wrapper=()):
        seen = len(self.log())
        with self.log_file.open("ab") as log:
            command = [*wrapper, self.binary, "serve", "-c", self.config]
            self.process = subprocess.Popen(command, stderr=log, env={**os.environ, **(env or {})})

        def listening():
            assert self.process.poll() is None, f"the host ended:\n{self.log()[seen:]}"
            return re.search(r"listening on \S+:(\d+)", self.log()[seen:])

        self.port = int(wait_until(listening, "the host to listen").group(1))
        return self

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    def connect(self, **options):
        """A new driver instance, which the caller shuts down.

        It repeats nothing, so a test sees the host's own error. The default policy would raise
        NoHostAvailable in its place, at times before another thread has put the cause into it.
        """
        profile = ExecutionProfile(RoundRobinPolicy(), FallthroughRetryPolicy(), request_timeout=DEADLINE)
        defaults = {
            "protocol_version": 4,
            "execution_profiles": {EXEC_PROFILE_DEFAULT: profile},
            "reconnection_policy": ConstantReconnectionPolicy(0.1, max_attempts=None),
            "schema_metadata_enabled": False,
            "connect_timeout": DEADLINE,
            "control_connection_timeout": DEADLINE,
        }
        return Cluster(["127.0.0.1"], port=self.port, **{**defaults, **options})

    @property
    def session(self):
        """The host's usual session. A restart needs a new one, and new prepared statements."""
        if not self._session:
            self.cluster = self.connect()
            self._session = self.cluster.connect()
        return self._session

    def execute(self, statement, values=None, **options):
        return self.session.execute(statement, values, **options)

    def rows(self, statement, values=None):
        """Every page of a result, as plain tuples."""
        return [tuple(row) for row in self.execute(statement, values)]

    def new_keyspace(self, name=None):
        name = name or f"ks{os.getpid()}_{next(_keyspaces)}"
        replication = "{'class': 'SimpleStrategy', 'replication_factor': 1}"
        self.execute(f"CREATE KEYSPACE {name} WITH replication = {replication}")
        return name

    def command(self, *arguments, **options):
        """Runs `weft ARGUMENTS` against this host."""
        return weft(*arguments, "--server", self.address, **options)

    def json(self, *arguments):
        """The rows of a command that must succeed, as dicts."""
        done = self.command(*arguments, "--json")
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    def reload(self, **settings):
        """Changes the file, and reloads with success."""
        done = self.configure(**settings).command("reload")
        assert done.returncode == 0, done.stdout + done.stderr

    def sighup(self):
        """Sends SIGHUP, and returns the log's line about the result."""
        seen = len(self.log())
        self.process.send_signal(signal.SIGHUP)
        pattern = r"^.*\b(reloaded|reload refused)\b.*\n"
        return wait_until(lambda: re.search(pattern, self.log()[seen:], re.M), "a reload").group(0)

    def disconnect(self):
        if self.cluster:
            self.cluster.shutdown()
        self.cluster = self._session = None

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process = None
        self.disconnect()

    def stop(self):
        """Stops with SIGTERM. The host must exit with 0, which a sanitizer's finding prevents."""
        self.disconnect()
        process, self.process = self.process, None
        if process:
            process.terminate()
            try:
                assert process.wait(DEADLINE) == 0, f"exit {process.returncode}:\n{self.log()[-8000:]}"
            finally:
                process.kill()

    def restart(self):
        self.stop()
        return self.start()
