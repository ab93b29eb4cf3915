"""A client of fixtures/lines.c."""

import json
import re
import socket
import struct

from harness import DEADLINE, wait_until
from test_access import PASSWORD
from weaving import built, install

INVALID, SYNTAX, UNAUTHORIZED, UNAVAILABLE, UNPREPARED = 2, 3, 6, 8, 11
PUT, REMOVE, REMOVE_ROWS = 0, 1, 2
NOW, DEFAULT_TTL = -(2**63), -1
LINES = {"name": "lines"}


def with_lines(host):
    install(host, built("lines"), "lines")
    return host


def port_of(host, name="lines"):
    pattern = rf"{name} takes clients at 127.0.0.1:(\d+)"
    return int(wait_until(lambda: re.findall(pattern, host.log()), "the listener")[-1])


def hexed(value):
    """An int is CQL's."""
    if value is None:
        return "-"
    value = struct.pack(">i", value) if isinstance(value, int) else value
    return (value.encode() if isinstance(value, str) else value).hex()


def listed(values):
    return "!" + listed(values[1:]) if values and values[0] == "!" else ",".join(map(hexed, values))


def cell(table, action, key, column="", path=None, value=None, timestamp=NOW, ttl=0, start=(), end=()):
    return (
        table,
        action,
        listed(key),
        column,
        hexed(path),
        hexed(value),
        timestamp,
        ttl,
        listed(start),
        listed(end),
    )


class Lines:
    def __init__(self, host, user=None, name="lines", tls=None):
        self.socket = socket.create_connection(("127.0.0.1", port_of(host, name)), DEADLINE)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname="127.0.0.1")
        self.replies = self.socket.makefile("rb")
        if user:
            assert self.login(user) == {"ok": True}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.replies.close()
        self.socket.close()

    def send(self, *fields):
        self.socket.sendall("|".join(map(str, fields)).encode() + b"\n")

    def reply(self):
        """None once the host has hung up."""
        try:
            return json.loads(self.replies.readline() or "null")
        except ConnectionResetError:
            return None

    def ask(self, *fields):
        self.send(*fields)
        return self.reply()

    def login(self, user, password=PASSWORD):
        return self.ask("LOGIN", hexed(user), hexed(password))

    def run(self, statement, values=(), *more, level=0, size=0, state=None, timestamp=0, kind=-1):
        """`more` are a batch's other statements, each with its values."""
        rest = [field for text, bound in more for field in (text, listed(bound))]
        state = state[2:] if state else "-"
        return self.ask("RUN", level, size, state, timestamp, kind, statement, listed(values), *rest)

    def rows(self, statement, values=(), **options):
        reply = self.run(statement, values, **options)
        assert "rows" in reply, reply
        return reply["rows"]

    def prepare(self, text):
        return "#" + self.ask("PREPARE", text)["id"][2:]

    def read(
        self, table, partition=(), start=(), end=(), after=(), limit=100, reverse=0, tokens=(None, None)
    ):
        keys = map(listed, [partition, start, end, after])
        tokens = ["-" if token is None else struct.pack(">q", int(token)).hex() for token in tokens]
        return self.ask("READ", table, limit, reverse, *keys, *tokens)

    def write(self, *cells):
        return self.ask("WRITE", *(field for each in cells for field in each))
