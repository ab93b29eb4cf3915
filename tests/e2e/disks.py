"""A disk that fills up, fails or loses power: see fixtures/faulty_disk.c."""

import os
import subprocess
from pathlib import Path


class FaultyDisk:
    def __init__(self, host):
        self.database = host.folder / "data/db"
        self.journal, self.fault = host.folder / "synced", host.folder / "fault"
        library = host.folder / "faulty_disk.so"
        source = Path(__file__).parent / "fixtures/faulty_disk.c"
        subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", library], check=True)
        self.env = {
            "LD_PRELOAD": str(library),
            "WEFT_DISK_JOURNAL": str(self.journal),
            "WEFT_DISK_FAULT": str(self.fault),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        }

    def fail_with(self, number, syncs=False):
        self.fault.write_text(str(-number if syncs else number))

    def mend(self):
        self.fault.unlink()

    def lose_power(self, rng):
        """After a kill: cuts each growing file somewhere in what was not synced. Returns the bytes lost."""
        synced, lost = {}, 0
        for line in self.journal.read_text().splitlines():
            name, size = line.split()
            synced[name] = max(int(size), synced.get(name, 0))
        for file in self.database.iterdir():
            if file.suffix in (".log", ".sst") or file.name.startswith("MANIFEST"):
                size = file.stat().st_size
                least = min(size, synced.get(file.name, 0))
                synced[file.name] = rng.choice([least, least, rng.randint(least, size)])
                os.truncate(file, synced[file.name])
                lost += size - synced[file.name]
        self.journal.write_text(
            "".join(f"{name} {size}\n" for name, size in synced.items() if (self.database / name).exists())
        )
        return lost
