"""The constants and JSON at the edges of each type, right and wrong, which chance would seldom find."""

from statement import Statement

WHOLE = "0 -0 007 1.0 '1' '' 127 128 -129 32768 2147483648 9223372036854775808 -9223372036854775808"
REAL = "1 1. 1e7 9999999.0 0.001 1e-4 1e50 1e400 1e-45 4.9e-324 -0.0 -NaN '1'"
CONSTANTS = {
    **dict.fromkeys(["tinyint", "smallint", "int", "bigint", "varint"], WHOLE.split()),
    **dict.fromkeys(["float", "double"], REAL.split()),
    "decimal": ["1.", "1.50", "-0.0", "1e7", "0.000001", "0.0000001", "1e2147483647", "1e-300", "NaN"],
    "ascii": ["''", "'é'", "1", "$$a'b$$"],
    "blob": ["0x", "0XaB", "0x123", "'0x00'"],
    "boolean": ["tRuE", "'true'", "1"],
    "timeuuid": ["123e4567-e89b-12d3-A456-426614174000", "123e4567-e89b-42d3-a456-426614174000"],
    "inet": ["''", "'::1'", "'::ffff:1.2.3.4'", "'FE80::a:0'", "1"],
    "timestamp": [
        *["''", "'123'", "'-123'", "'2020-1-2'", "'2020-1-2 3:4:5'", "'2020-02-30'", "'2020-02-32'", "1.5"],
        *["'2020-02-03 24:00'", "'2020-02-03 24:01'", "'2020-02-03 23:00:60'", "'2020-02-03 23'"],
        *["'2020-02-03t23:00z'", "'2020-02-03 23:00:00.'", "'2020-02-03T01:02:03.123456789Z'", "'20-02-03'"],
        *["'12020-02-03'", "'-0020-02-03'", "'2020-01-02+0100'", "'2020-01-02 Z'", "'2020-01-02 03:04 GMT'"],
        *["9223372036854775807", "-9223372036854775808", "-62200000000000", "253402300800000", "-1"],
    ],
    "date": [
        *["''", "0", "4294967295", "4294967296", "-1", "'123'", "'2020-1-2'", "'2020-02-29'", "'2021-02-29'"],
        *["'+12020-02-03'", "'12020-02-03'", "'-0020-02-03'", "'+5881580-07-12'", "'2020-01-02 03:04'"],
    ],
    "time": [
        *["''", "'1:2:3'", "'01:02'", "'24:00:00'", "'01:02:03.'", "'01:02:03.1234567890'", "'5'", "-1"],
        *["86399999999999", "86400000000000"],
    ],
    "duration": ["0s", "1", "'1h'", "1h1h", "1m1h", "-1y13mo8d", "1500us", "2µs", "PT1H", "2147483648d"],
}
JSON = ["1", "1.0", "1.5e3", "3000000000", "true", '"1"', '""', '"0x0a"', '"TRUE"', "[]", "null"]


def statements():
    yield Statement(
        f"CREATE TABLE t (k int PRIMARY KEY, {', '.join(f'a_{t} {t}' for t in CONSTANTS)})", set()
    )
    for type, constants in CONSTANTS.items():
        documents = [] if type == "inet" else JSON  # Cassandra would look a string up as a host name.
        if type in ("tinyint", "smallint", "duration"):  # It would store a value that it holds to be invalid.
            documents = [each for each in documents if each != '""']
        writes = [f"(k, a_{type}) VALUES (0, {each})" for each in [*constants, f"blobAs{type}(0x)"]]
        for write in writes + [f"""JSON '{{"k": 0, "a_{type}": {each}}}'""" for each in documents]:
            yield Statement(f"INSERT INTO t {write}", {type})
            yield Statement(f"SELECT a_{type}, toJson(a_{type}) FROM t", set(), changes=False)
            yield Statement(f"SELECT JSON a_{type} FROM t", set(), changes=False)
            yield Statement(f"SELECT CAST(a_{type} AS text) FROM t", set(), changes=False)
