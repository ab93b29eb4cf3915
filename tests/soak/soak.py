"""soak.py SECONDS RATE: 1,000 connections under mixed load, and a reload every second that replaces a plugin.

It fails if a request or a reload fails, if descriptors pile up, or if memory keeps growing. Memory
rises and falls with the engine's write buffers, so peaks are compared, and only in a run long enough
to have them.
"""

import asyncio
import os
import random
import resource
import shutil
import struct
import sys
import tempfile
import time
from pathlib import Path

import frames as f
from frames import MB
from harness import DEADLINE, ROOT, SEED, Host, build_plugin, wait_until

CONNECTIONS = 1000
KEYS = 5000
SHORTEST_FOR_MEMORY = 180
MEMORY_NOISE = 16 * MB
DESCRIPTOR_NOISE = 30  # Connections that are being replaced, and the engine's files.

STATEMENTS = {
    "insert": "INSERT INTO soak.t (k, zip, v) VALUES (?, ?, ?)",
    "read": "SELECT * FROM soak.t WHERE k = ?",
    "search": "SELECT k FROM soak.t WHERE zip = ? LIMIT 10",
    "delete": "DELETE FROM soak.t WHERE k = ?",
}


class Soak:
    def __init__(self, host, seconds, rate):
        self.host, self.seconds, self.rate = host, seconds, rate
        self.end = time.monotonic() + seconds
        self.answered = self.reloads = 0
        self.samples = []
        with f.Wire(host) as wire:
            self.ids = {name: f.string(wire.prepare(text)) for name, text in STATEMENTS.items()}

    def running(self):
        return time.monotonic() < self.end

    def request(self, chance):
        def key():
            return str(chance.randrange(KEYS))

        def row():
            return [key(), key()[:3], chance.randbytes(chance.randrange(1000))]

        kind = chance.choices([*STATEMENTS, "batch", "text", "prepare"], [40, 25, 15, 5, 5, 9, 1])[0]
        if kind == "batch":
            entries = [b"\1" + self.ids["insert"] + b"\0\3" + b"".join(map(f.value, row())) for _ in range(3)]
            return f.frame(f.BATCH, b"\0\0\3" + b"".join(entries) + b"\0\1\0")
        if kind == "text":
            return f.frame(
                f.QUERY, f.query(f"UPDATE soak.t USING TTL 5 SET zip = '{key()[:3]}' WHERE k = '{key()}'")
            )
        if kind == "prepare":
            return f.frame(f.PREPARE, f.value(f"{f.PING} LIMIT {chance.randrange(1, 100)}"))
        values = {"insert": row(), "search": [key()[:3]]}.get(kind, [key()])
        return f.frame(f.EXECUTE, self.ids[kind] + f.parameters(values))

    async def client(self, chance):
        """Makes requests one after another, with pauses, and now and then a new connection."""
        startup = f.frame(f.STARTUP, b"\0\1" + f.string("CQL_VERSION") + f.string("3.0.0"))
        while self.running():
            reader, writer = await asyncio.open_connection("127.0.0.1", self.host.port)
            request = startup
            while request is startup or (self.running() and chance.random() > 0.002):
                writer.write(request)
                *fields, length = struct.unpack(">BBhBI", await reader.readexactly(9))
                reply = f.Reply(*fields, await reader.readexactly(length))
                assert reply.opcode != f.ERROR, reply.message
                self.answered += 1
                request = self.request(chance)
                await asyncio.sleep(chance.uniform(0, 2 * CONNECTIONS / self.rate))
            writer.close()
            await writer.wait_closed()

    def reload_and_sample(self, builds):
        began = time.monotonic()
        while self.running():
            self.reloads += 1
            shutil.copy(builds[self.reloads % 2], self.host.plugin_dir / "gate.so")
            line = self.host.sighup()
            assert "reloaded" in line and "gate" in line, line
            sample = f.resident_bytes(self.host), len(os.listdir(f"/proc/{self.host.process.pid}/fd"))
            if self.running():
                self.samples.append(sample)
            if self.reloads % 30 == 0:
                print(f"{self.answered} requests, {sample[0] // MB} MB, {sample[1]} descriptors")
            time.sleep(max(0, began + self.reloads - time.monotonic()))

    async def run(self, builds):
        clients = [self.client(random.Random(f"{SEED} {n}")) for n in range(CONNECTIONS)]
        try:
            work = asyncio.gather(asyncio.to_thread(self.reload_and_sample, builds), *clients)
            await asyncio.wait_for(work, self.seconds + DEADLINE)
        finally:
            self.end = 0

    def judge(self):
        third = len(self.samples) // 3
        middle, last = (
            [max(c) for c in zip(*s, strict=True)]
            for s in (self.samples[third:-third], self.samples[-third:])
        )
        print(f"{self.answered} requests and {self.reloads} reloads in {self.seconds} s, and none failed")
        print(f"peak descriptors: {middle[1]} in the middle third, {last[1]} in the last")
        print(f"peak memory: {middle[0] // MB} MB in the middle third, {last[0] // MB} MB in the last")
        assert CONNECTIONS <= last[1] <= middle[1] + DESCRIPTOR_NOISE, "descriptors are not flat"
        if self.seconds < SHORTEST_FOR_MEMORY or f.is_sanitized():
            print(f"memory is judged only without a sanitizer, and from {SHORTEST_FOR_MEMORY} s on")
        else:
            assert last[0] <= middle[0] + MEMORY_NOISE, "memory is not flat"


def prepare(host):
    host.execute(f.create_keyspace("soak"))
    host.execute("CREATE TABLE soak.t (k text PRIMARY KEY, zip text, v blob)")
    mirror = {"table": "soak.t", "sink": "sqlite", "with": {"path": "mirror.db"}}
    host.reload(
        plugins=[
            {"name": "gate", "file": "weft.yaml"},
            {"name": "index", "indexes": {"by_zip": {"table": "soak.t", "columns": ["zip"]}}},
            {"name": "trigger", "triggers": {"mirror": mirror}},
        ]
    )
    wait_until(lambda: host.rows("SELECT state FROM weft.indexes") == [("ready",)], "the index")
    host.disconnect()


def main(seconds, rate):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with tempfile.TemporaryDirectory() as folder:
        source = ROOT / "tests/e2e/fixtures/gate.c"
        builds = [build_plugin(source, Path(folder) / f"gate{level}.so", f"-O{level}") for level in (0, 2)]
        host = Host(Path(folder) / "host", storage={"cache_size": "8MB"})  # Soon full.
        shutil.copy(builds[0], host.plugin_dir / "gate.so")
        try:
            prepare(host.start())
            soak = Soak(host, seconds, rate)
            asyncio.run(soak.run(builds))
            soak.judge()
            verdict = host.command("index", "verify", "by_zip")
            assert verdict.returncode == 0, verdict.stdout + verdict.stderr
        finally:
            host.stop()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
