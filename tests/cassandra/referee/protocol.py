"""A blocking client of protocol v4 that leaves values as bytes. A driver would hide differences by
decoding them, and drops its connection over a value that Python cannot hold."""

import socket
import struct
from dataclasses import dataclass, field

import lz4.block

UNSET = "unset"

ERROR, STARTUP, QUERY, PREPARE, EXECUTE, BATCH = 0x00, 0x01, 0x07, 0x09, 0x0A, 0x0D
COMPRESSED_FLAG, PAYLOAD_FLAG, WARNING_FLAG = 0x01, 0x04, 0x08
KINDS = {1: "void", 2: "rows", 3: "keyspace", 4: "prepared", 5: "schema"}
ERRORS = {
    0x0000: "ServerError",
    0x000A: "ProtocolError",
    0x1100: "WriteTimeout",
    0x1200: "ReadTimeout",
    0x1300: "ReadFailure",
    0x1400: "FunctionFailure",
    0x1500: "WriteFailure",
    0x2000: "SyntaxError",
    0x2100: "Unauthorized",
    0x2200: "Invalid",
    0x2300: "ConfigError",
    0x2400: "AlreadyExists",
    0x2500: "Unprepared",
}
SCALARS = dict(
    enumerate(
        ["custom", "ascii", "bigint", "blob", "boolean", "counter", "decimal", "double", "float", "int", ""]
        + ["timestamp", "uuid", "text", "varint", "timeuuid", "inet", "date", "time", "smallint", "tinyint"]
        + ["duration"]
    )
)
CONTAINERS = {0x20: ("list", 1), 0x21: ("map", 2), 0x22: ("set", 1)}


@dataclass
class Reply:
    kind: str  # Of the result, or the class of the error.
    message: str = ""
    columns: list = field(default_factory=list)  # Of (name, type).
    rows: list = field(default_factory=list)
    markers: list = field(default_factory=list)
    detail: tuple = ()  # What a schema change names, or which markers route a prepared statement.
    fullest: int = 0  # The most rows that a page had.
    token: bytes = None  # The paging state, or the prepared statement's id.

    @property
    def ok(self):
        return self.kind in KINDS.values()


class Reader:
    def __init__(self, data):
        self.data, self.at = data, 0

    def take(self, count):
        self.at += count
        assert self.at <= len(self.data), "a reply is cut short"
        return self.data[self.at - count : self.at]

    def int(self):
        return int.from_bytes(self.take(4), "big", signed=True)

    def short(self):
        return int.from_bytes(self.take(2), "big")

    def string(self):
        return self.take(self.short()).decode(errors="replace")

    def value(self):
        length = self.int()
        return None if length < 0 else self.take(length)

    def type(self):
        code = self.short()
        if code in CONTAINERS:
            name, count = CONTAINERS[code]
            return f"{name}<{', '.join(self.type() for _ in range(count))}>"
        if code == 0x31:
            return f"tuple<{', '.join(self.type() for _ in range(self.short()))}>"
        if code == 0x30:
            name = f"{self.string()}.{self.string()}"
            return f"{name}({', '.join(f'{self.string()} {self.type()}' for _ in range(self.short()))})"
        name = self.string() if code == 0 else SCALARS[code]
        return (
            "timeuuid" if name.endswith(".LegacyTimeUUIDType") else name
        )  # As min and max of one are typed.

    def columns(self, flags, count):
        if flags & 4:
            return []
        shared_table = flags & 1 and (self.string(), self.string())
        columns = []
        for _ in range(count):
            shared_table or (self.string(), self.string())
            columns.append((self.string(), self.type()))
        return columns

    def result(self):
        reply = Reply(KINDS[self.int()])
        if reply.kind == "prepared":
            reply.token = self.take(self.short())
            flags, count = self.int(), self.int()
            reply.detail = tuple(self.short() for _ in range(self.int()))
            reply.markers = self.columns(flags, count)
            reply.columns = self.columns(self.int(), self.int())
        elif reply.kind == "rows":
            flags, count = self.int(), self.int()
            reply.token = self.value() if flags & 2 else None
            reply.columns = self.columns(flags, count)
            reply.rows = [tuple(self.value() for _ in range(count)) for _ in range(self.int())]
        else:
            while self.at < len(self.data):
                if (
                    len(reply.detail) == 4
                ):  # A function's name is followed by a count of its parameters' types.
                    self.short()
                    reply.detail += ("(",)
                else:
                    reply.detail += (self.string(),)
        return reply


def short_bytes(data):
    return struct.pack(">H", len(data)) + data


def value(data):
    if data is None or data is UNSET:
        return struct.pack(">i", -1 if data is None else -2)
    return struct.pack(">i", len(data)) + data


def values(items):
    """A list goes by position and a dict by name."""
    if isinstance(items, dict):
        parts = [short_bytes(name.encode()) + value(each) for name, each in items.items()]
    else:
        parts = map(value, items)
    return struct.pack(">H", len(items)) + b"".join(parts)


def parameters(bound=(), page_size=None, paging_state=None, timestamp=None):
    flags, body = 0, b""
    if bound:
        flags, body = 0x41 if isinstance(bound, dict) else 0x01, values(bound)
    if page_size:
        flags, body = flags | 0x04, body + struct.pack(">i", page_size)
    if paging_state:
        flags, body = flags | 0x08, body + value(paging_state)
    if timestamp is not None:
        flags, body = flags | 0x20, body + struct.pack(">q", timestamp)
    return struct.pack(">HB", 1, flags) + body


class Connection:
    def __init__(self, address, compress=False):
        host, port = address.rsplit(":", 1)
        self.socket = socket.create_connection((host, int(port)), timeout=120)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.input = self.socket.makefile("rb")
        self.compress = False
        options = [b"CQL_VERSION", b"3.0.0"] + [b"COMPRESSION", b"lz4"] * compress
        self.ask(STARTUP, struct.pack(">H", len(options) // 2) + b"".join(map(short_bytes, options)))
        self.compress = compress

    def close(self):
        self.input.close()
        self.socket.close()

    def ask(self, opcode, body):
        if self.compress:
            body = struct.pack(">i", len(body)) + lz4.block.compress(body, store_size=False)
        self.socket.sendall(struct.pack(">BBhBi", 4, self.compress, 0, opcode, len(body)) + body)
        header = self.input.read(9)
        if len(header) < 9:
            raise ConnectionError("the server closed the connection")
        _, flags, _, answer, length = struct.unpack(">BBhBi", header)
        body = self.input.read(length)
        if flags & COMPRESSED_FLAG:
            body = lz4.block.decompress(body[4:], uncompressed_size=int.from_bytes(body[:4], "big"))
        reader = Reader(body)
        for _ in range(reader.short() if flags & WARNING_FLAG else 0):
            reader.string()
        for _ in range(reader.short() if flags & PAYLOAD_FLAG else 0):
            reader.string(), reader.value()
        if answer == ERROR:
            code = reader.int()
            return Reply(ERRORS.get(code, hex(code)), reader.string())
        return reader.result() if body else Reply("void")

    def query(self, text, **options):
        return self.ask(QUERY, value(text.encode()) + parameters(**options))

    def prepare(self, text):
        return self.ask(PREPARE, value(text.encode()))

    def execute(self, prepared, **options):
        return self.ask(EXECUTE, short_bytes(prepared.token) + parameters(**options))

    def batch(self, kind, statements, timestamp=None):
        """`statements` are pairs of text and values."""
        parts = b"".join(b"\0" + value(text.encode()) + values(bound) for text, bound in statements)
        return self.ask(
            BATCH, struct.pack(">BH", kind, len(statements)) + parts + parameters(timestamp=timestamp)
        )
