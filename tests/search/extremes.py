"""Values at the edges of every CQL type, each as a literal and as a document holds it."""

from decimal import Decimal

REFUSED = object()  # No field can hold it, so its row is set aside.

TYPES = ['CREATE TYPE place (name text, "Zip" int, "a.b" double, since timestamp)']


def same(*values):
    return [(f"'{value}'" if isinstance(value, str) else str(value), value) for value in values]


def bare(*texts):
    return [(text, text) for text in texts]


def integers(bits):
    return same(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1, 0)


def decimals(*texts):
    return [(text, Decimal(text)) for text in texts]


def pairs(*entries):
    return [{"key": key, "value": value} for key, value in entries]


NOT_FINITE = [("NaN", REFUSED), ("Infinity", REFUSED), ("-Infinity", REFUSED)]
EPOCH = "1970-01-01T00:00:00.000Z"

VALUES = {
    "ascii": same("", "2020-01-01", "~"),
    "text": same("", 'a "b" \\ \n \0 \u2028 🧵', "€" * 10922, "€" * 10923, "x" * 70000),
    "tinyint": integers(8),
    "smallint": integers(16),
    "int": [*integers(32), ("blob_as_int(0x)", None)],
    "bigint": integers(64),
    "varint": [*same(1, 2**53 + 1, 2**63, -(10**300) - 1), (str(10**400), REFUSED)],
    "decimal": [
        *decimals("10", "10.75", "0." + "3" * 60, "-1E+300", "5E-324"),
        ("1E-400", REFUSED),
        ("blob_as_decimal(0x8000000101)", REFUSED),
    ],
    "float": decimals("3.4028235E38", "1.4E-45", "-0.0", "0.1") + NOT_FINITE,
    "double": decimals("1.7976931348623157E308", "4.9E-324", "-0.0", "0.1") + NOT_FINITE,
    "boolean": [("true", True), ("false", False), ("blob_as_boolean(0x)", None)],
    "blob": bare("0x", "0x00ff", "0x" + "ab" * 40000),
    "uuid": bare("00000000-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-ffffffffffff"),
    "timeuuid": bare("00000000-0000-1000-8080-808080808080", "ffffffff-ffff-1fff-bf7f-7f7f7f7f7f7f"),
    "inet": [*same("0.0.0.0", "192.0.2.255"), ("'2001:db8::1'", "2001:db8:0:0:0:0:0:1")],
    "timestamp": [
        ("0", EPOCH),
        ("-1", "1969-12-31T23:59:59.999Z"),
        ("-62167219200000", "0000-01-01T00:00:00.000Z"),
        ("253402300799999", "9999-12-31T23:59:59.999Z"),
        *same(-62167219200001, 253402300800000, 2**63 - 1, -(2**63) + 1),
        (str(-(2**63)), REFUSED),
        ("blob_as_timestamp(0x)", None),
    ],
    "date": [
        *same("0001-01-01", "1582-10-10", "9999-12-31"),
        ("0", -(2**31) * 86400000),
        (str(2**32 - 1), (2**31 - 1) * 86400000),
    ],
    "time": same("00:00:00.000000000", "23:59:59.999999999"),
    "duration": bare("0s", "-1y2mo3d4h5m6s7ms8us9ns", "2147483647d"),
    "list<double>": [("[1, 2.5]", [1, Decimal("2.5")]), ("[1, NaN]", REFUSED)],
    "set<timestamp>": [("{0, 253402300800000}", [EPOCH, 253402300800000])],
    "map<text, int>": [
        (
            "{'': 0, '.': 1, '_id': 2, 'a': 3, 'a.b': 4}",
            pairs(("", 0), (".", 1), ("_id", 2), ("a", 3), ("a.b", 4)),
        ),
        (str({f"{i:04}": i for i in range(1500)}), pairs(*((f"{i:04}", i) for i in range(1500)))),
    ],
    "tuple<int, text>": [("(1, 'a')", {"0": 1, "1": "a"}), ("(1)", {"0": 1, "1": None})],
    "frozen<place>": [
        (
            """{name: 'x', "Zip": 7, since: 0}""",
            {"name": "x", "Zip": 7, "a_b_287d22a5": None, "since": EPOCH},
        ),
        ("""{"a.b": -Infinity}""", REFUSED),
    ],
    "frozen<list<list<int>>>": [("[]", []), ("[[], [1, 2], [3]]", [[], [1, 2], [3]])],
    "list<frozen<map<frozen<tuple<date, boolean>>, frozen<map<int, frozen<set<text>>>>>>>": [
        (
            "[{}, {('2020-01-01', true): {1: {'a', 'b'}, 2: {}}}]",
            [[], pairs(({"0": "2020-01-01", "1": True}, pairs((1, ["a", "b"]), (2, []))))],
        )
    ],
}
