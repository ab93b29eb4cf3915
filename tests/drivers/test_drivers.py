"""Stock drivers at their default settings, across a restart of the host.

Each client makes the schema, works, prints `waiting` and reads a line. When it has found the host again
it prints `reconnected`, and works with the statements that it prepared before. What its driver logs
goes to its output too, and may hold warnings or errors only while the host is away.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import DEADLINE, ROOT, Host, wait_until
from ports import free_port

HERE = Path(__file__).parent
INSTALLED = ROOT / "build/drivers"

CLIENTS = {
    "python": [sys.executable, HERE / "python/client.py"],
    "node": ["node", HERE / "node/client.js"],
    # The one setting that is changed: a test on a busy machine cannot promise answers within 2 s.
    "java": [
        "java",
        f"-Ddatastax-java-driver.basic.request.timeout={DEADLINE}s",
        "-cp",
        INSTALLED / "java/*",
        HERE / "java/Client.java",
    ],
}

SCHEMA = [
    "CREATE KEYSPACE app WITH replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': 1}",
    "CREATE TYPE app.place (street text, zip int)",
    "CREATE TABLE app.events (round int, n int, note text, tags set<text>, place frozen<place>,"
    " PRIMARY KEY (round, n))",
    "CREATE INDEX ON app.events (note)",
]

# What the Python driver says of any server whose newest protocol is not its own first choice.
EXPECTED = "Downgrading core protocol version"


def complaints(text):
    return [line for line in text.splitlines() if re.search("WARN|ERROR", line) and EXPECTED not in line]


@pytest.fixture
def host(tmp_path):
    made = Host(tmp_path).configure(listen=f"127.0.0.1:{free_port()}", plugins=[{"name": "index"}]).start()
    yield made
    made.stop()


@pytest.mark.parametrize("driver", CLIENTS)
def test_a_driver_works_quietly_across_a_restart(host, driver):
    output = host.folder / "client.log"
    environment = os.environ | {"NODE_PATH": str(INSTALLED / "node/node_modules")}
    with output.open("wb") as log:
        command = [*CLIENTS[driver], str(host.port), *SCHEMA]
        client = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=environment)

    def until(pattern):
        def seen():
            assert client.poll() is None, output.read_text()
            return re.search(pattern, output.read_text(), re.M)

        wait_until(seen, pattern, 3 * DEADLINE)

    try:
        until("^waiting$")
        host.stop()
        until(r"(?s)^waiting$.*\bWARN")  # The driver has noticed.
        host.start()
        client.communicate(b"\n", timeout=3 * DEADLINE)
    finally:
        client.kill()

    text = output.read_text()
    assert client.returncode == 0, text
    before, _, after = re.split("^(?:waiting|reconnected)$", text, flags=re.M)
    assert complaints(before + after) == []
    assert host.rows("SELECT count(*) FROM app.events") == [(50,)]
