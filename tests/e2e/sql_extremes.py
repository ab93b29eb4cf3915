"""Values at the edges of every CQL type: a literal, PostgreSQL's text for it, and what SQLite holds."""

import math
import struct

REFUSED = object()  # The database cannot hold it, so its row is set aside.

TYPES = ['CREATE TYPE place (name text, "Zip" int, since timestamp)']


def texts(*values):
    return [("'" + value.replace("'", "''") + "'", value, value) for value in values]


def bare(*values):
    return [(value, value, value) for value in values]


def integers(bits):
    return [(str(n), str(n), n) for n in (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1, 0)]


def single(number):
    return struct.unpack("f", struct.pack("f", number))[0]


NOT_FINITE = [("NaN",) * 3, ("Infinity", "Infinity", math.inf), ("-Infinity", "-Infinity", -math.inf)]
WIDE_MAP = "{" + ", ".join(f'"{i:04}": {i}' for i in range(1500)) + "}"

VALUES = {
    "ascii": texts("", "NULL", "\\N"),
    "text": [*texts("", 'it\'s "b" \\ \n \u2028 🧵', "€" * 70000), ("'a\0b'", REFUSED, "a\0b")],
    "tinyint": integers(8),
    "smallint": integers(16),
    "int": [*integers(32), ("blob_as_int(0x)", None, None)],
    "bigint": integers(64),
    "varint": bare("0", str(2**63), str(-(10**400) - 1)),
    "decimal": [
        *bare("10.750", "0." + "3" * 60),
        ("-1E+300", "-1" + "0" * 300, "-1E+300"),
        ("1E-400", "0." + "0" * 399 + "1", "1E-400"),
        ("1E-20000", REFUSED, "1E-20000"),
        ("blob_as_decimal(0x88ca6c0001)", REFUSED, "1E+2000000000"),
    ],
    "float": [
        ("3.4028235E38", "3.4028235e+38", single(3.4028235e38)),
        ("1.4E-45", "1e-45", single(1.4e-45)),
        ("0.1", "0.1", single(0.1)),
        *NOT_FINITE,
    ],
    "double": [
        ("1.7976931348623157E308", "1.7976931348623157e+308", 1.7976931348623157e308),
        ("4.9E-324", "5e-324", 5e-324),
        *NOT_FINITE,
    ],
    "boolean": [("false", "false", 0), ("blob_as_boolean(0x02)", "true", 1)],
    "blob": [("0x" + digits, "\\x" + digits, bytes.fromhex(digits)) for digits in ("", "00ff", "ab" * 40000)],
    "uuid": bare("00000000-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-ffffffffffff"),
    "timeuuid": bare("00000000-0000-1000-8080-808080808080", "ffffffff-ffff-1fff-bf7f-7f7f7f7f7f7f"),
    "inet": [
        ("'0.0.0.0'", "0.0.0.0/32", "0.0.0.0"),
        ("'2001:db8::1'", "2001:db8::1/128", "2001:db8::1"),
    ],
    "timestamp": [
        ("-1", "1969-12-31 23:59:59.999+00", "1969-12-31T23:59:59.999Z"),
        ("-62167219200001", "0002-12-31 23:59:59.999+00 BC", "-0001-12-31T23:59:59.999Z"),
        ("253402300800000", "10000-01-01 00:00:00+00", "+10000-01-01T00:00:00.000Z"),
        (str(2**63 - 1), REFUSED, "+292278994-08-17T07:12:55.807Z"),
        (str(-(2**63)), REFUSED, "-292275055-05-16T16:47:04.192Z"),
    ],
    "date": [
        *texts("0001-01-01", "1582-10-10", "9999-12-31"),
        ("0", REFUSED, "-5877641-06-23"),
        (str(2**32 - 1), REFUSED, "+5881580-07-11"),
    ],
    "time": [
        ("'23:59:59.999999'", "23:59:59.999999", "23:59:59.999999000"),
        ("'23:59:59.999999999'", REFUSED, "23:59:59.999999999"),
    ],
    "duration": [
        ("-1y2mo3d4h5m6s7ms8us", "-1 years -2 mons -3 days -04:05:06.007008", "-1y2mo3d4h5m6s7ms8us"),
        ("2147483647d", "2147483647 days", "2147483647d"),
        ("9223372036854775us", "2562047:47:16.854775", "2562047h47m16s854ms775us"),
        ("1ns", REFUSED, "1ns"),
    ],
    "list<double>": [("[1, NaN, -Infinity]", "{1,NaN,-Infinity}", '[1.0, "NaN", "-Infinity"]')],
    "set<text>": [
        ("""{'', '"\\', 'NULL', '{,}'}""", r'{"","\"\\","NULL","{,}"}', r'["", "\"\\", "NULL", "{,}"]'),
        ("{'\0'}", REFUSED, r'["\u0000"]'),
    ],
    "list<blob>": [("[0x, 0x00]", r'{"\\x","\\x00"}', '["0x", "0x00"]')],
    "map<text, int>": [
        ("{'': 0, 'a.b': 1}", *['{"": 0, "a.b": 1}'] * 2),
        (WIDE_MAP.replace('"', "'"), WIDE_MAP, WIDE_MAP),
        ("{'\0': 1}", REFUSED, r'{"\u0000": 1}'),
    ],
    "map<int, decimal>": [
        ("{1: 1.10, 2: 0." + "3" * 60 + "}", *['{"1": 1.10, "2": 0.' + "3" * 60 + "}"] * 2),
        ("{1: 1E-20000}", REFUSED, '{"1": 1E-20000}'),
    ],
    "tuple<bigint, time>": [
        (f"({2**63 - 1}, '00:00:00.000000001')", *[f'[{2**63 - 1}, "00:00:00.000000001"]'] * 2),
        ("(1)", "[1, null]", "[1, null]"),
    ],
    "frozen<place>": [
        (
            """{name: 'x', "Zip": 7}""",
            r'{"name": "x", "\"Zip\"": 7, "since": null}',
            r'{"name": "x", "\"Zip\"": 7, "since": null}',
        )
    ],
    "frozen<list<list<int>>>": bare("[]", "[[], [1, 2], [3]]"),
    "list<frozen<map<frozen<tuple<date, boolean>>, frozen<map<int, frozen<set<float>>>>>>>": [
        (
            "[{}, {('2020-01-01', true): {1: {0.1, NaN}, 2: {}}}]",
            *[r'[{}, {"[\"2020-01-01\", true]": {"1": [0.1, "NaN"], "2": []}}]'] * 2,
        )
    ],
}


def expected(mirror, value):
    """What this mirror should hold for an item of VALUES."""
    return value[1 if mirror.sink == "postgres" else 2]


def held(mirror):
    """The rows of t by id, in the forms of VALUES and without their nulls."""
    cast = "::text" if mirror.sink == "postgres" else ""
    columns = [f"{name}{cast}" for name in mirror.columns() - {"id", "search_vector"}]
    rows = mirror.query(f"SELECT {', '.join(['id', *columns])} FROM t")
    return {row.pop("id"): {name: value for name, value in row.items() if value is not None} for row in rows}
