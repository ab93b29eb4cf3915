"""CQL types, and random values of them as a literal, as wire bytes and as JSON."""

import datetime
import decimal
import ipaddress
import json
import math
import struct
import uuid
from dataclasses import dataclass, field

from protocol import value as framed

EPOCH = datetime.datetime(1970, 1, 1)


@dataclass(frozen=True)
class Value:
    literal: str
    wire: bytes
    json: str
    unsorted: bool = False  # The wire bytes may have a set or a map that is out of order.
    bindable: bool = (
        True  # Cassandra sorts a bound one, but not in a tuple, a user type or a descending column.
    )


NULL = Value("null", None, "null")


def quoted(text, wire):
    return Value("'" + text.replace("'", "''") + "'", wire, json.dumps(text))


def bare(text, wire):
    return Value(text, wire, json.dumps(text))


def varint_bytes(number):
    return number.to_bytes((number + (number < 0)).bit_length() // 8 + 1, "big", signed=True)


def whole(width):
    def make(rng):
        top = 1 << 8 * (width or rng.choice([2, 9, 17, 130])) - 1
        number = rng.choice(
            [rng.randint(-3, 9), rng.randint(-100, 100), rng.randrange(-top, top), top - 1, -top]
        )
        wire = number.to_bytes(width, "big", signed=True) if width else varint_bytes(number)
        return Value(str(number), wire, str(number))

    return make


def real(layout):
    # Few digits: Java 17 prints some longer numbers with a digit more than they need.
    def make(rng):
        special = ["0.0", "-0.0", "NaN", "Infinity", "-Infinity", "1e10", "2.5E-5", "3", "0.001", "1.0E7"]
        text = rng.choice(special) if rng.random() < 0.3 else str(rng.randint(-99999, 99999) / 100)
        number = float(text)
        return Value(text, struct.pack(layout, number), text if math.isfinite(number) else f'"{text}"')

    return make


def any_decimal(rng):
    # No two are equal: which of 1.0 and 1.00 a key keeps is not defined.
    digits = rng.choice([0, rng.randint(-99, 99), rng.randint(-(10**25), 10**25)])
    exponent = rng.choice([0, 0, -1, -2, -9, 3, -30]) if digits else 0
    digits += digits != 0 and digits % 10 == 0
    if digits % 7 == 3:
        digits, exponent = digits * 100, exponent - 2
    text = str(decimal.Decimal(f"{digits}e{exponent}"))
    return Value(text, struct.pack(">i", -exponent) + varint_bytes(digits), f'"{text}"')


def string(alphabet):
    def make(rng):
        text = "".join(rng.choices(alphabet, k=rng.choice([0, 1, 1, 2, 3, 9, 20])))
        return quoted(text, text.encode())

    return make


def blob(rng):
    data = bytes(rng.choices([0, 0, 1, 0x7F, 0x80, 0xFF], k=rng.choice([0, 1, 2, 4, 17])))
    return bare("0x" + data.hex(), data)


def boolean(rng):
    truth = rng.random() < 0.5
    return Value(rng.choice([str.lower, str.upper])(str(truth)), bytes([truth]), json.dumps(truth))


def uuids(*versions):
    def make(rng):
        data = bytearray(rng.choices([0, 1, 0x7F, 0x80, 0xFF], k=16))
        if rng.random() < 0.5:
            data[:8] = bytes.fromhex("a747c0002c2901ea")
        data[6] = rng.choice(versions) << 4 | 0x01
        data[7] = 0xEA
        return bare(str(uuid.UUID(bytes=bytes(data))), bytes(data))

    return make


def timestamp(rng):
    moment = EPOCH + datetime.timedelta(days=rng.randint(-20000, 30000))
    kind = rng.randrange(4)
    text = moment.date().isoformat()
    if kind > 0:
        moment += datetime.timedelta(milliseconds=rng.randrange(86400000))
        text = moment.isoformat(rng.choice("T "), "milliseconds")
    if kind > 1:
        zone, minutes = rng.choice([("Z", 0), ("+0130", 90), ("-08:00", -480), (" +02", 120), (" UTC", 0)])
        text, moment = text + zone, moment - datetime.timedelta(minutes=minutes)
    count = (moment - EPOCH) // datetime.timedelta(milliseconds=1)
    wire = struct.pack(">q", count)
    return Value(str(count), wire, f'"{count}"') if rng.random() < 0.25 else quoted(text, wire)


def date(rng):
    days = rng.choice([rng.randint(-2, 2), rng.randint(-30000, 40000)])
    wire = struct.pack(">I", days + 2**31)
    if rng.random() < 0.2:
        return bare(str(days + 2**31), wire)
    return quoted((EPOCH + datetime.timedelta(days=days)).date().isoformat(), wire)


def time(rng):
    seconds, fraction = rng.randrange(86400), rng.choice(["", ".5", ".000000001", ".123456"])
    nanoseconds = seconds * 10**9 + int(fraction[1:].ljust(9, "0"))
    wire = struct.pack(">q", nanoseconds)
    if rng.random() < 0.2:
        return bare(str(nanoseconds), wire)
    return quoted(f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{fraction}", wire)


def inet(rng):
    address = ipaddress.ip_address(bytes(rng.choices([0, 0, 1, 0xFE], k=rng.choice([4, 16]))))
    return quoted(str(address), address.packed)


def unsigned_vint(number):
    more = next(count for count in range(9) if number >> 7 * (count + 1) == 0 or count == 8)
    return (number | (0xFF00 >> more & 0xFF) << 8 * more).to_bytes(more + 1, "big")


def vint(number):
    return unsigned_vint(number << 1 ^ number >> 63)


def duration(rng):
    text, *parts = rng.choice(
        [
            ("3d", 0, 3, 0),
            ("1y2mo", 14, 0, 0),
            ("1mo2w1d", 1, 15, 0),
            ("1h30m", 0, 0, 5400 * 10**9),
            ("2d12H5s7ms", 0, 2, 43205007 * 10**6),
            ("15us9ns", 0, 0, 15009),
            ("P1Y2M3DT4H5M6S", 14, 3, 14706 * 10**9),
            ("P2W", 0, 14, 0),
            ("P0001-02-03T04:05:06", 14, 3, 14706 * 10**9),
        ]
    )
    sign = rng.choice([1, 1, -1])
    return bare("-" * (sign < 0) + text, b"".join(vint(sign * part) for part in parts))


MAKERS = {
    "ascii": string("abAB01 '\"\\\0\n:"),
    "text": string("abAB0 '\"\0\téß€😀"),
    "blob": blob,
    "boolean": boolean,
    "tinyint": whole(1),
    "smallint": whole(2),
    "int": whole(4),
    "bigint": whole(8),
    "counter": whole(8),
    "varint": whole(0),
    "decimal": any_decimal,
    "float": real(">f"),
    "double": real(">d"),
    "uuid": uuids(1, 1, 3, 4),
    "timeuuid": uuids(1),
    "timestamp": timestamp,
    "date": date,
    "time": time,
    "inet": inet,
    "duration": duration,
}
NUMBERS = ["tinyint", "smallint", "int", "bigint", "varint", "decimal", "float", "double"]
COLLECTIONS = ("list", "set", "map")
FIXED_WIDTH = ("bigint", "boolean", "double", "float", "int", "timestamp", "uuid", "timeuuid")


@dataclass
class Type:
    kind: str
    parameters: list = field(default_factory=list)
    frozen: bool = True
    name: str = None  # Of a user type, whose fields are named f0, f1, ...
    dimension: int = 0  # Of a vector.
    descending: bool = False  # Of a clustering column.
    never_empty: bool = False  # Of a partition key, where no bytes would be a mistake.
    pool: list = field(default_factory=list)

    def __str__(self):
        if not self.parameters:
            return self.kind
        if self.kind == "vector":
            return f"vector<{self.parameters[0]}, {self.dimension}>"
        text = self.name or f"{self.kind}<{', '.join(map(str, self.parameters))}>"
        return f"frozen<{text}>" if self.frozen and self.kind != "tuple" else text

    @property
    def has_fixed_width(self):
        return self.parameters[0].has_fixed_width if self.kind == "vector" else self.kind in FIXED_WIDTH

    def walk(self):
        for parameter in self.parameters:
            yield from parameter.walk()
        yield self

    def value(self, rng):
        """Usually one that it gave before, so that keys collide and filters match."""
        wanted = len(self.pool) + (len(self.pool) < 3 or rng.random() < 0.04)
        while len(self.pool) < wanted:
            if (made := self.fresh(rng)).wire or not self.never_empty:
                self.pool.append(made)
        return rng.choice(self.pool[:6] if rng.random() < 0.9 else self.pool)

    def fresh(self, rng):
        if not self.parameters:
            return MAKERS[self.kind](rng)
        if self.kind == "vector":
            return self.compose([self.parameters[0].value(rng) for _ in range(self.dimension)])
        if self.kind in COLLECTIONS:
            count = rng.choice([0, 1, 1, 2, 3])
            entries = [[each.value(rng) for each in self.parameters] for _ in range(count)]
            if self.kind == "map":  # Of a key that a literal repeats, Cassandra keeps either value.
                entries = {entry[0].wire: entry for entry in entries}.values()
            return self.compose([item for entry in entries for item in entry])
        return self.compose([NULL if rng.random() < 0.2 else each.value(rng) for each in self.parameters])

    def compose(self, items):
        wire = b"".join(framed(item.wire) for item in items)
        if self.kind in COLLECTIONS:
            wire = struct.pack(">i", len(items) // len(self.parameters)) + wire
        if self.kind == "vector":
            wire = b"".join(
                unsigned_vint(len(item.wire)) * (not self.has_fixed_width) + item.wire for item in items
            )
        if self.kind == "map":
            pairs = list(zip(items[::2], items[1::2], strict=True))
            keys = [key.json if key.json[0] == '"' else json.dumps(key.json) for key in items[::2]]
            literals = [f"{key.literal}: {item.literal}" for key, item in pairs]
            texts = [f"{key}: {item.json}" for key, item in zip(keys, items[1::2], strict=True)]
        elif self.kind == "udt":
            literals = [f"f{i}: {item.literal}" for i, item in enumerate(items) if item is not NULL or not i]
            texts = [f'"f{i}": {item.json}' for i, item in enumerate(items) if item is not NULL]
        else:
            literals, texts = [item.literal for item in items], [item.json for item in items]
        literal = {"list": "[%s]", "vector": "[%s]", "tuple": "(%s)"}.get(self.kind, "{%s}") % ", ".join(
            literals
        )
        text = ("{%s}" if self.kind in ("map", "udt") else "[%s]") % ", ".join(texts)
        unsorted = any(item.unsorted for item in items)
        bindable = all(item.bindable for item in items) if self.kind in COLLECTIONS else not unsorted
        unsorted |= self.kind in ("set", "map") and len(items) > len(self.parameters)
        return Value(literal, wire, text, unsorted, not unsorted if self.descending else bindable)


def scalar(rng, ordered=False):
    excluded = {"counter", "duration"} if ordered else {"counter"}
    return Type(rng.choice([kind for kind in MAKERS if kind not in excluded] + ["int", "text"] * 2))


def any_type(rng, names, ordered=False, frozen=True, nesting=0.4, kind=None):
    """`names` yields the names for user types."""
    if not kind and rng.random() >= nesting:
        return scalar(rng, ordered)
    kind = kind or rng.choice([*COLLECTIONS, *COLLECTIONS, "tuple", "udt", "vector"])
    if kind == "vector":
        element = any_type(rng, names, ordered, nesting=nesting / 3) if rng.random() < 0.7 else Type("float")
        if any(part.kind == "udt" for part in element.walk()):  # Cassandra's ALTER TYPE does not reach it.
            element = Type("float")
        return Type(kind, [element], dimension=rng.randint(1, 3))
    count = {"list": 1, "set": 1, "map": 2}.get(kind) or rng.randint(2, 3)
    parameters = [
        any_type(rng, names, ordered or (kind in ("set", "map") and not i), nesting=nesting / 3)
        for i in range(count)
    ]
    return Type(kind, parameters, frozen or kind == "tuple", next(names) if kind == "udt" else None)
