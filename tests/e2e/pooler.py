"""A real PgBouncer in transaction mode, in front of the tests' PostgreSQL."""

import contextlib
import shutil
import subprocess

import psycopg
import pytest
from harness import wait_until
from ports import free_port


class Pooler:
    """Its clients share `size` sessions of the server."""

    def __init__(self, server, size):
        program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
        assert program, "these tests need PgBouncer: apt-get install pgbouncer"
        port = free_port()
        self.dsn = f"host=127.0.0.1 port={port} dbname=postgres user=weft"
        settings = server.folder / f"pgbouncer-{port}.ini"
        settings.write_text(f"""[databases]
postgres = {server.dsn()}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = {size}
server_login_retry = 0
""")
        settings.chmod(0o644)
        self.process = subprocess.Popen([program, "--quiet", settings], **server.as_user)

    def accepts(self):
        assert self.process.poll() is None, "PgBouncer ended"
        with contextlib.suppress(psycopg.OperationalError), self.connect():
            return True

    def connect(self):
        return psycopg.connect(self.dsn, autocommit=True, prepare_threshold=None)


@pytest.fixture
def new_pooler(pg):
    made = []

    def start(size):
        made.append(Pooler(pg.server, size))
        wait_until(made[-1].accepts, "PgBouncer to start")
        return made[-1]

    yield start
    for pooler in made:
        pooler.process.kill()
        pooler.process.wait()
