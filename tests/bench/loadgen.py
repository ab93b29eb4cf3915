"""Running build/weft-load, and what else the benchmarks share."""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BUILD, Host


def start_load(port, statement, *patterns, **options):
    """Starts the generator. Options are its flags: count=1000, in_flight=32. See `weft-load --help`."""
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    command = [BUILD / "weft-load", f"--port={port}", *flags, statement, *patterns]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def finish_load(process):
    """The figures of a run: count, seconds, rate, p50_ms and p99_ms. Any bad reply ends the benchmark."""
    output, _ = process.communicate()
    if process.returncode:
        sys.exit("the load generator failed")
    return json.loads(output)


def load(port, statement, *patterns, **options):
    return finish_load(start_load(port, statement, *patterns, **options))


@contextlib.contextmanager
def running_host(sync="always", **settings):
    """A host in a temporary folder under the build folder, which is on a real disk."""
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        host = Host(folder, {"path": "data", "sync": sync}).configure(**settings).start()
        try:
            yield host
        finally:
            host.stop()


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_mb(host, field="VmRSS"):
    """Resident memory now, or with VmHWM at its highest."""
    status = Path(f"/proc/{host.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status).group(1)) / 1024


def show(label, figures):
    print(f"  {label:<52} {figures['rate']:>9,.0f} /s   p99 {figures['p99_ms']:>7.2f} ms", flush=True)
