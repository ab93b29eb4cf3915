"""Rounds on what only Cassandra has: storage-attached indexes, views, vectors, masks and functions. The
schema is made straight on the cluster, as that of an application which is older than Weft."""

import random
import struct

from statement import Statement

FEATURES = [
    *["SAI", "SAI with an analyzer", "ANN", "similarity", "view", "masked column", "masking functions"],
    *["native vector", "CQL function", "native IF", "native BATCH", "native schema", "native IF NOT EXISTS"],
]
NAMES = ["Ann", "ann", "ANN", "Bob", "bob", "Åsa", "asa", "Eve"]
TAGS = ["red", "green", "blue"]
ANALYZERS = ["'case_sensitive': 'false'", "'ascii': 'true'", "'case_sensitive': 'false', 'normalize': 'true'"]
MASKS = ["mask_default()", "mask_inner(1, 1)", "mask_replace('x')", "DEFAULT"]
FUTILE_CHANGES = [
    "CREATE INDEX IF NOT EXISTS by_n ON t (n) USING 'sai'",
    "CREATE INDEX IF NOT EXISTS ON t (n) USING 'sai'",
    "CREATE INDEX by_name ON t (secret)",
    "CREATE TABLE IF NOT EXISTS t (k int PRIMARY KEY)",
    "CREATE TABLE seen (k int PRIMARY KEY)",
    "ALTER TABLE t DROP n",
    "DROP TABLE t",
    "DROP TABLE IF EXISTS seen",
    "TRUNCATE seen",
    "UPDATE seen SET name = 'x' WHERE n = 1 AND p = 1 AND c = 1",
]
LENGTH = 300
WEFTS = "{wefts}"  # Weft's keyspace, on both sides: an approximate search can differ between equal tables.


class Direct(Statement):
    """It goes around Weft."""


class Round:
    def __init__(self, rng):
        self.rng = rng
        self.analyzer = rng.choice(ANALYZERS)
        self.similarity = rng.choice(["cosine", "euclidean"])

    def create(self):
        sai = "CREATE INDEX {} ON {{keyspace}}.t ({}) USING 'sai'".format
        for text in [
            "CREATE TABLE {keyspace}.t (p int, c int, name text, n int, tags set<text>, e vector<float, 3>,"
            f" secret text MASKED WITH {self.rng.choice(MASKS)}, PRIMARY KEY (p, c))",
            "CREATE TABLE {keyspace}.other (k int PRIMARY KEY, v int)",
            sai("by_name", "name") + f" WITH OPTIONS = {{{self.analyzer}}}",
            sai("by_n", "n"),
            sai("by_tag", "tags"),
            sai("by_e", "e") + f" WITH OPTIONS = {{'similarity_function': '{self.similarity}'}}",
            "CREATE MATERIALIZED VIEW {keyspace}.seen AS SELECT p, c, n, name FROM {keyspace}.t"
            " WHERE n IS NOT NULL AND p IS NOT NULL AND c IS NOT NULL PRIMARY KEY (n, p, c)",
            "CREATE FUNCTION {keyspace}.twice (n int) RETURNS NULL ON NULL INPUT RETURNS int"
            " LANGUAGE java AS 'return 2 * n;'",
        ]:
            yield Direct(text, set())
        for where in (
            "WHERE name = 'x'",
            "WHERE n = 0",
            "WHERE tags CONTAINS 'x'",
            "ORDER BY e ANN OF [1, 1, 1]",
        ):
            yield Statement(f"SELECT p FROM t {where} LIMIT 1", set(), changes=False, patient=True)

    def key(self):
        return self.rng.randrange(6), self.rng.randrange(4)

    def vector(self):
        return str([round(self.rng.uniform(0.1, 1), 5) for _ in range(3)])

    def assignment(self):
        rng = self.rng
        return rng.choice(
            [
                f"name = '{rng.choice(NAMES)}'",
                f"n = {rng.choice([*range(5), 'null'])}",
                f"tags = tags {rng.choice('+-')} {{'{rng.choice(TAGS)}'}}",
                f"secret = 's{rng.randrange(100)}'",
            ]
        )

    def change(self):
        rng, (p, c) = self.rng, self.key()
        row = f"p = {p} AND c = {c}"
        changes = {
            f"INSERT INTO t (p, c, name, n, e, secret) VALUES ({p}, {c}, '{rng.choice(NAMES)}',"
            f" {rng.randrange(5)}, {self.vector()}, 'hush{p}')": 4,
            f"UPDATE t SET {self.assignment()} WHERE {row}": 3,
            f"UPDATE t SET {self.assignment()} WHERE p IN ({p}, {p + 1}) AND c = {c}": 1,
            f"DELETE FROM t WHERE {row}": 1,
            f"UPDATE t SET e = [1, 2] WHERE {row}": 0.3,
        }
        return rng.choices([*changes], changes.values())[0]

    def write(self):
        rng, (p, c) = self.rng, self.key()
        choice = rng.random()
        if choice < 0.15:
            condition = rng.choice(["EXISTS", f"n < {rng.randrange(5)}", f"name = '{rng.choice(NAMES)}'"])
            text = f"UPDATE t SET {self.assignment()} WHERE p = {p} AND c = {c} IF {condition}"
            return Statement(text, {"native IF"}, prepared=rng.random() < 0.5)
        if choice < 0.3:
            parts = [self.change(), f"UPDATE other SET v = {c} WHERE k = {p}"]
            text = f"BEGIN BATCH {'; '.join(parts)}; APPLY BATCH"
            as_frame = (0, [(part, []) for part in parts]) if rng.random() < 0.5 else None
            return Statement(text, {"native BATCH"}, batch=as_frame)
        return Statement(self.change(), {"native vector", "masked column"}, prepared=rng.random() < 0.3)

    def read(self):
        rng = self.rng
        name, n, (p, _) = rng.choice(NAMES), rng.randrange(5), self.key()
        filtering = rng.choice(["", " ALLOW FILTERING"])
        limit = rng.choice(["", "", f" LIMIT {rng.randint(1, 5)}"])
        analyzed = "SAI with an analyzer"
        text, feature, *bound = rng.choice(
            [
                (f"SELECT * FROM t WHERE name = ?{limit}{filtering}", analyzed, name.encode()),
                (f"SELECT p, c FROM t WHERE p = {p} AND name = '{name}'{filtering}", analyzed),
                (f"SELECT p, c, n FROM t WHERE n >= ?{limit}{filtering}", "SAI", struct.pack(">i", n)),
                (f"SELECT count(*) FROM t WHERE n < {n} AND tags CONTAINS '{rng.choice(TAGS)}'", "SAI"),
                (f"SELECT p, c FROM t WHERE n = {n} AND secret > 'i'{filtering}", "SAI"),
                (f"SELECT c FROM {WEFTS}.t WHERE p = {p} ORDER BY e ANN OF {self.vector()} LIMIT 2", "ANN"),
                (f"SELECT similarity_{self.similarity}(e, {self.vector()}) AS s FROM t", "similarity"),
                (f"SELECT * FROM seen WHERE n = {n}{limit}", "view"),
                ("SELECT JSON * FROM seen", "view"),
                (f"SELECT mask_inner(name, 1, 0), mask_hash(secret) FROM t{limit}", "masking functions"),
                (f"SELECT twice(n) AS doubled FROM t WHERE p = {p}", "CQL function"),
                ("SELECT * FROM other", "native BATCH"),
                (f"SELECT e, secret FROM t WHERE p = {p}", "native vector"),
            ]
        )
        page_size = None if feature == "ANN" else rng.choice([None, 1, 3, 100])
        return Statement(text, {feature}, False, bound, prepared=rng.random() < 0.5, page_size=page_size)

    def inspect(self):
        tables = dict.fromkeys(["indexes", "columns", "column_masks", "functions"], "*")
        texts = [
            f"SELECT {what} FROM system_schema.{name} WHERE keyspace_name = '{{keyspace}}'"
            for name, what in {**tables, "views": "view_name, base_table_name, where_clause"}.items()
        ]
        texts += [
            f"DESCRIBE {what}" for what in ("KEYSPACE", "TABLES", "FUNCTIONS", "TABLE t", "by_name", "seen")
        ]
        for text in texts:
            yield Statement(text, {"native schema"}, changes=False, page_size=self.rng.choice([None, 2]))


def statements(seed, name):
    rng = random.Random(f"{seed}/{name}")
    made = Round(rng)
    yield from made.create()
    futile = dict(zip(rng.sample(range(LENGTH), len(FUTILE_CHANGES)), FUTILE_CHANGES, strict=True))
    for step in range(LENGTH):
        if step in futile:
            yield Statement(futile[step], {"native IF NOT EXISTS"})
        else:
            yield made.write() if rng.random() < (0.9 if step < 25 else 0.35) else made.read()
        if step % 20 == 19:
            yield Statement("SELECT * FROM t", set(), changes=False)
    yield from made.inspect()
    for text in "DROP INDEX by_tag", "ALTER TABLE t ALTER secret DROP MASKED", "DROP MATERIALIZED VIEW seen":
        yield Statement(text, {"native schema"})
    yield from made.inspect()
