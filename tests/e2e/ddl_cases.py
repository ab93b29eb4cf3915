"""Schema statements, each with the way that Cassandra 5 answers it.

Each script runs in order in a keyspace of its own, which `KS` stands for. test_schema.py holds the host
to these answers, and tests/cassandra/referee compares them with Cassandra's.
"""

from cassandra import AlreadyExists, InvalidRequest, Unauthorized
from cassandra.protocol import ConfigurationException, SyntaxException

ERRORS = {
    AlreadyExists: "exists",
    InvalidRequest: "invalid",
    Unauthorized: "denied",
    ConfigurationException: "config",
    SyntaxException: "syntax",
}

SIMPLE = "{'class': 'SimpleStrategy', 'replication_factor': 1}"
ALTER = "ALTER TABLE t WITH"

SCRIPTS = {
    "keyspaces": f"""
exists  CREATE KEYSPACE KS WITH replication = {SIMPLE}
ok      CREATE KEYSPACE IF NOT EXISTS KS WITH replication = {SIMPLE}
invalid CREATE KEYSPACE KS_b WITH durable_writes = true
config  CREATE KEYSPACE KS_b WITH replication = {{'replication_factor': 1}}
config  CREATE KEYSPACE KS_b WITH replication = {{'class': 'Nothing'}}
invalid CREATE KEYSPACE KS_b WITH replication = {{'class': 'LocalStrategy'}}
config  CREATE KEYSPACE KS_b WITH replication = {{'class': 'SimpleStrategy', 'replication_factor': 'x'}}
config  CREATE KEYSPACE KS_b WITH replication = {{'class': 'SimpleStrategy', 'replication_factor': -1}}
config  CREATE KEYSPACE KS_b WITH replication = {{'class': 'SimpleStrategy', 'copies': 1}}
syntax  CREATE KEYSPACE KS_b WITH replication = 1
syntax  CREATE KEYSPACE KS_b WITH replication = {SIMPLE} AND colour = 'red'
syntax  CREATE KEYSPACE KS_b WITH replication = {SIMPLE} AND replication = {SIMPLE}
syntax  CREATE KEYSPACE KS_b
invalid CREATE KEYSPACE "a b" WITH replication = {SIMPLE}
invalid CREATE KEYSPACE {"k" * 49} WITH replication = {SIMPLE}
ok      CREATE KEYSPACE KS_b WITH replication = {{'class': 'SimpleStrategy'}}
ok      DROP KEYSPACE KS_b
invalid DROP KEYSPACE KS_b
ok      DROP KEYSPACE IF EXISTS KS_b
invalid USE KS_b
invalid ALTER KEYSPACE KS_b WITH durable_writes = false
ok      ALTER KEYSPACE IF EXISTS KS_b WITH durable_writes = false
ok      ALTER KEYSPACE KS WITH durable_writes = false
ok      ALTER KEYSPACE KS WITH replication = {{'class': 'NetworkTopologyStrategy', 'replication_factor': 1}}
denied  DROP KEYSPACE system
denied  DROP TABLE system.local
denied  ALTER TABLE system_schema.tables ADD x int
denied  CREATE TABLE system.t (k int PRIMARY KEY)
""",
    "tables": """
ok      CREATE TABLE t (k int PRIMARY KEY, v text)
exists  CREATE TABLE t (k int PRIMARY KEY)
ok      CREATE TABLE IF NOT EXISTS t (k int PRIMARY KEY)
ok      CREATE COLUMNFAMILY "Mixed" ("Key" int, "select" text, "a""b" int, "zé" varchar, PRIMARY KEY ("Key"),)
ok      CREATE TABLE w (z int, y int, c int, b int, s int STATIC, a int, PRIMARY KEY ((z, y), c, b))
        WITH CLUSTERING ORDER BY (c DESC)
ok      CREATE TABLE n (k frozen<map<int, list<int>>> PRIMARY KEY, t tuple<int, set<int>>, d list<duration>,
        m map<text, frozen<set<int>>>, f frozen<tuple<int>>)
ok      CREATE TABLE counts (k int, c int, n counter, s counter STATIC, PRIMARY KEY (k, c))
invalid CREATE TABLE KS_b.u (k int PRIMARY KEY)
invalid CREATE TABLE u (k int)
invalid CREATE TABLE u (k int PRIMARY KEY, v int PRIMARY KEY)
invalid CREATE TABLE u (k int PRIMARY KEY, k text)
invalid CREATE TABLE u (k int, PRIMARY KEY (j))
invalid CREATE TABLE u (k int, PRIMARY KEY (k, k))
invalid CREATE TABLE u (k list<int> PRIMARY KEY)
invalid CREATE TABLE u (k counter PRIMARY KEY)
invalid CREATE TABLE u (k duration PRIMARY KEY)
invalid CREATE TABLE u (k tuple<duration> PRIMARY KEY)
invalid CREATE TABLE u (k int, c int STATIC, PRIMARY KEY (k, c))
invalid CREATE TABLE u (k int PRIMARY KEY, s int STATIC)
invalid CREATE TABLE u (k int PRIMARY KEY, n counter, v int)
invalid CREATE TABLE u (k int PRIMARY KEY, n counter) WITH default_time_to_live = 1
invalid CREATE TABLE u (k int PRIMARY KEY, v nothing)
invalid CREATE TABLE u (k int PRIMARY KEY, v list<list<int>>)
syntax  CREATE TABLE u (k int PRIMARY KEY, v frozen<int>)
invalid CREATE TABLE u (k int PRIMARY KEY, v set<duration>)
invalid CREATE TABLE u (k int, c int, PRIMARY KEY (k, c)) WITH CLUSTERING ORDER BY (k DESC)
invalid CREATE TABLE u (k int, c int, d int, PRIMARY KEY (k, c, d)) WITH CLUSTERING ORDER BY (d DESC)
invalid CREATE TABLE u (k int, c int, d int, PRIMARY KEY (k, c, d)) WITH CLUSTERING ORDER BY (d ASC, c ASC)
syntax  CREATE TABLE u (k int, c int, PRIMARY KEY (k, c)) WITH CLUSTERING ORDER BY (c)
syntax  CREATE TABLE u ()
config  CREATE TABLE "a-b" (k int PRIMARY KEY)
config  CREATE TABLE u (k int PRIMARY KEY) WITH id = 'x'
ok      TRUNCATE t
ok      TRUNCATE TABLE KS.t
invalid TRUNCATE u
ok      DROP TABLE t
invalid DROP TABLE t
ok      DROP TABLE IF EXISTS t
ok      DROP TABLE IF EXISTS KS_b.t
""",
    "alterations": """
ok      CREATE TABLE t (k int, c int, v int, a ascii, l list<int>, PRIMARY KEY (k, c))
ok      CREATE TABLE flat (k int PRIMARY KEY)
ok      CREATE TABLE counts (k int PRIMARY KEY, n counter)
ok      ALTER TABLE t ADD s text STATIC
ok      ALTER TABLE t ADD (x int, y set<int>)
invalid ALTER TABLE t ADD x int
invalid ALTER TABLE t ADD (z int, z int)
ok      ALTER TABLE t ADD IF NOT EXISTS (x text, w int)
invalid ALTER TABLE flat ADD s int STATIC
config  ALTER TABLE t ADD n counter
config  ALTER TABLE counts ADD v int
invalid ALTER TABLE u ADD v int
ok      ALTER TABLE IF EXISTS u ADD v int
ok      ALTER TABLE t DROP (v, a, l)
ok      ALTER TABLE t DROP s USING TIMESTAMP 5
invalid ALTER TABLE t DROP v
ok      ALTER TABLE t DROP IF EXISTS v
invalid ALTER TABLE t DROP c
invalid ALTER TABLE t ADD v text
invalid ALTER TABLE t ADD v blob
invalid ALTER TABLE t ADD v varint
invalid ALTER TABLE t ADD v int STATIC
invalid ALTER TABLE t ADD l frozen<list<int>>
invalid ALTER TABLE t ADD l list<text>
ok      ALTER TABLE t ADD (v int, a text, l list<int>)
ok      ALTER TABLE t DROP a
ok      ALTER TABLE t ADD a blob
ok      ALTER TABLE counts DROP n
invalid ALTER TABLE counts ADD n counter
config  ALTER TABLE counts ADD v int
ok      ALTER TABLE counts ADD m counter
invalid ALTER TABLE counts WITH default_time_to_live = 5
ok      ALTER TABLE t RENAME k TO key2 AND c TO "C"
invalid ALTER TABLE t RENAME v TO v2
invalid ALTER TABLE t RENAME key2 TO v
invalid ALTER TABLE t RENAME k TO j
invalid ALTER TABLE t ALTER v TYPE blob
""",
    "options": f"""
ok      CREATE TABLE t (k int PRIMARY KEY) WITH comment = 'it''s' AND gc_grace_seconds = '10'
ok      CREATE TABLE a (k int PRIMARY KEY) WITH compaction = {{'class': 'LeveledCompactionStrategy',
        'sstable_size_in_mb': 100}} AND compression = {{'enabled': false}} AND caching = {{'keys': 'none'}}
        AND speculative_retry = 'none' AND additional_write_policy = '95.5PERCENTILE' AND extensions = {{}}
ok      CREATE TABLE b (k int PRIMARY KEY) WITH compaction = {{'class': 'TimeWindowCompactionStrategy',
        'compaction_window_unit': 'DAYS', 'compaction_window_size': 1}} AND crc_check_chance = 0.5
        AND compression = {{'class': 'ZstdCompressor', 'chunk_length_in_kb': 64}} AND read_repair = 'none'
        AND caching = {{'keys': 'ALL', 'rows_per_partition': 10}} AND speculative_retry = '20ms'
ok      CREATE TABLE c (k int PRIMARY KEY) WITH compaction = {{'class': 'UnifiedCompactionStrategy'}}
        AND speculative_retry = 'max(50ms,99p)' AND allow_auto_snapshot = false AND bloom_filter_fp_chance = 1
ok      {ALTER} default_time_to_live = 60 AND min_index_interval = 64
syntax  {ALTER} read_repair_chance = 0.1
syntax  {ALTER} gc_grace_seconds = 'soon'
syntax  {ALTER} gc_grace_seconds = 1.5
syntax  {ALTER} comment = {{'a': 'b'}}
syntax  {ALTER} caching = 'ALL'
config  {ALTER} gc_grace_seconds = -1
config  {ALTER} default_time_to_live = -1
config  {ALTER} default_time_to_live = 630720001
config  {ALTER} bloom_filter_fp_chance = 0
config  {ALTER} crc_check_chance = 2
config  {ALTER} max_index_interval = 1
config  {ALTER} speculative_retry = 'often'
config  {ALTER} speculative_retry = '100p'
config  {ALTER} caching = {{'keys': 'SOME'}}
config  {ALTER} caching = {{'rows': 'ALL'}}
config  {ALTER} compaction = {{'min_threshold': 4}}
config  {ALTER} compaction = {{'class': 'Nothing'}}
config  {ALTER} compaction = {{'class': 'SizeTieredCompactionStrategy', 'min_threshold': 1}}
config  {ALTER} compaction = {{'class': 'SizeTieredCompactionStrategy', 'fanout_size': 5}}
config  {ALTER} compression = {{'chunk_length_in_kb': 4}}
config  {ALTER} compression = {{'class': 'LZ4Compressor', 'chunk_length_in_kb': 3}}
config  {ALTER} id = '5a1c395e-b41f-11e5-9f22-ba0be0483c18'
""",
    "types": """
ok      CREATE TYPE place (street text, zip int)
ok      CREATE TYPE person (name text, home frozen<place>, tags set<text>,)
ok      CREATE TYPE "Id" (n int)
invalid CREATE TYPE place (street text)
ok      CREATE TYPE IF NOT EXISTS place (street text)
invalid CREATE TYPE KS_b.u (a int)
invalid CREATE TYPE u (a int, a text)
invalid CREATE TYPE u (a counter)
invalid CREATE TYPE u (a place)
invalid CREATE TYPE u (a frozen<u>)
syntax  CREATE TYPE text (a int)
syntax  CREATE TYPE KS.interval (a int)
invalid CREATE TABLE t (k int PRIMARY KEY, p person)
invalid CREATE TABLE t (k place PRIMARY KEY)
ok      CREATE TABLE t (k frozen<"Id">, c frozen<person>, p place, l list<frozen<place>>, PRIMARY KEY (k, c))
ok      ALTER TYPE place ADD city text
invalid ALTER TYPE place ADD city text
ok      ALTER TYPE place ADD IF NOT EXISTS city text
invalid ALTER TYPE place ADD n counter
invalid ALTER TYPE place ADD owner frozen<person>
invalid ALTER TYPE "Id" ADD m int
ok      ALTER TYPE "Id" RENAME n TO m
ok      ALTER TYPE place RENAME street TO road AND zip TO code
invalid ALTER TYPE place RENAME street TO lane
ok      ALTER TYPE place RENAME IF EXISTS street TO lane
invalid ALTER TYPE place RENAME road TO code
invalid ALTER TYPE place ALTER road TYPE blob
invalid ALTER TYPE u ADD a int
ok      ALTER TYPE IF EXISTS u ADD a int
invalid ALTER TABLE t DROP p
invalid DROP TYPE place
invalid DROP TYPE person
invalid DROP TYPE u
ok      DROP TYPE IF EXISTS u
ok      CREATE TYPE u (a int)
ok      DROP TYPE u
""",
    "indexes": """
ok      CREATE TABLE t (k int, c int, v text, "Wx" int, s set<int>, m map<int, int>, f frozen<list<int>>,
        d duration, PRIMARY KEY (k, c))
ok      CREATE TABLE counts (k int, c int, n counter, PRIMARY KEY (k, c))
ok      CREATE INDEX ON t (v)
invalid CREATE INDEX ON t (v)
ok      CREATE INDEX IF NOT EXISTS ON t (v)
invalid CREATE INDEX t_v_idx ON t (c)
ok      CREATE INDEX IF NOT EXISTS t_v_idx ON t (c)
ok      CREATE INDEX by_c ON KS.t (c)
ok      CREATE CUSTOM INDEX ON t ("Wx") USING 'StorageAttachedIndex'
ok      CREATE INDEX loosely ON t (v) USING 'sai' WITH OPTIONS = {'case_sensitive': false}
ok      CREATE INDEX ON t (s)
ok      CREATE INDEX ON t (KEYS(m))
ok      CREATE INDEX ON t (ENTRIES(m))
ok      CREATE INDEX ON t (FULL(f))
invalid CREATE INDEX ON t (f)
invalid CREATE INDEX ON t (FULL(s))
invalid CREATE INDEX ON t (KEYS(s))
invalid CREATE INDEX ON t (VALUES(v))
invalid CREATE INDEX ON t (d)
invalid CREATE INDEX ON t (k)
invalid CREATE INDEX ON t (nothing)
invalid CREATE INDEX ON t ()
invalid CREATE INDEX ON u (v)
invalid CREATE INDEX ON counts (c)
config  CREATE CUSTOM INDEX ON t (m)
invalid CREATE INDEX ON t (m) WITH OPTIONS = {'a': 'b'}
config  CREATE INDEX "a b" ON t (m)
invalid ALTER TABLE t DROP v
invalid ALTER TABLE t RENAME c TO c2
ok      DROP INDEX by_c
ok      ALTER TABLE t RENAME c TO c2
invalid DROP INDEX by_c
ok      DROP INDEX IF EXISTS KS.by_c
invalid DESCRIBE INDEX by_c
ok      DESCRIBE t_v_idx
invalid DESCRIBE nothing
invalid DESCRIBE TYPE nothing
""",
}


def cases(script, keyspace):
    """Pairs of an answer and a statement."""
    lines = SCRIPTS[script].strip().replace("\n        ", " ").replace("KS", keyspace).splitlines()
    return [line.split(maxsplit=1) for line in lines]


def wrong_answers(session, keyspace, script):
    """Runs a script in a new keyspace, and returns each statement that was answered otherwise."""
    session.execute(f"CREATE KEYSPACE {keyspace} WITH replication = {SIMPLE}")
    session.execute(f"USE {keyspace}")
    wrong = []
    for expected, statement in cases(script, keyspace):
        try:
            session.execute(statement)
            answer, why = "ok", ""
        except tuple(ERRORS) as error:
            answer, why = ERRORS[type(error)], str(error)
        if answer != expected:
            wrong.append(f"{statement}: {answer}, not {expected} {why}")
    return wrong
