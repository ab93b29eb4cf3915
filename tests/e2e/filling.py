"""Running a statement many times, quickly. `weft-load --help` gives the patterns and options."""

import subprocess

from harness import BUILD


def fill(host, statement, count, *patterns, **options):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    command = [BUILD / "weft-load", f"--port={host.port}", f"--count={count}", *flags, statement, *patterns]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
