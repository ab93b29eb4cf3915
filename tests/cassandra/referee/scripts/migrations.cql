-- A schema that changes under its rows.

CREATE TYPE address (street text, zip int)
CREATE TABLE people (id int, home frozen<address>, work address, past list<frozen<address>>, note text, tags set<text>, PRIMARY KEY (id, home))
INSERT INTO people (id, home, work, past, note, tags) VALUES (1, {street: 'a'}, {zip: 1}, [{street: 'b', zip: 2}], 'n', {'t'}) USING TIMESTAMP 10
ALTER TYPE address ADD city text
SELECT * FROM people
SELECT JSON * FROM people
SELECT home.city, work.city, writetime(work), writetime(work.zip), ttl(work.city) FROM people
SELECT id FROM people WHERE id = 1 AND home = {street: 'a', city: null}
SELECT id FROM people WHERE past CONTAINS {street: 'b', zip: 2} ALLOW FILTERING
UPDATE people USING TIMESTAMP 20 SET work.city = 'c' WHERE id = 1 AND home = {street: 'a'}
SELECT work, note FROM people
ALTER TYPE address RENAME street TO road
SELECT JSON home, work FROM people
ALTER TABLE people DROP note
SELECT note FROM people
ALTER TABLE people ADD note text
ALTER TABLE people DROP tags
ALTER TABLE people ADD tags set<text>
SELECT note, tags FROM people
ALTER TABLE people RENAME home TO residence AND id TO person
SELECT person, residence.road FROM people
SELECT column_name, kind, type FROM system_schema.dropped_columns WHERE keyspace_name = '{keyspace}'
DESCRIBE TABLE people
DESCRIBE TYPE address
DROP TABLE people
CREATE TABLE people (id text PRIMARY KEY) WITH default_time_to_live = 500000
SELECT * FROM people
ALTER TABLE people ADD v int
INSERT INTO people (id, v) VALUES ('default', 1)
INSERT INTO people (id, v) VALUES ('for good', 1) USING TTL 0
ALTER TABLE people WITH default_time_to_live = 0
INSERT INTO people (id, v) VALUES ('after', 1)
SELECT id, ttl(v) FROM people

-- Counters.
CREATE TABLE hits (page text, day int, total counter STATIC, n counter, PRIMARY KEY (page, day))
UPDATE hits SET n = n + 1, total = total + 1 WHERE page = 'a' AND day IN (1, 2, 2)
UPDATE hits SET n = n + 1, n = n + 10 WHERE page = 'b' AND day = 1
UPDATE hits SET n = n + 0 WHERE page = 'c' AND day = 1
UPDATE hits SET n = n + 9223372036854775807 WHERE page = 'a' AND day = 1
UPDATE hits SET n = 1 + n WHERE page = 'a' AND day = 1
UPDATE hits SET n = total + 1 WHERE page = 'a' AND day = 1
UPDATE hits SET n = n + 2 * 3 WHERE page = 'd' AND day = 1
UPDATE hits SET n = n - 2 - 3 WHERE page = 'e' AND day = 1
BEGIN UNLOGGED BATCH UPDATE hits SET n -= 1 WHERE page = 'f' AND day = 1; UPDATE hits SET n -= 1 WHERE page = 'f' AND day = 1 APPLY BATCH
SELECT * FROM hits
SELECT page, sum(n), max(n), avg(n) FROM hits WHERE day > 1 GROUP BY page ALLOW FILTERING
SELECT ttl(n) FROM hits
SELECT page FROM hits WHERE n = 0 ALLOW FILTERING
ALTER TABLE hits ADD m counter
ALTER TABLE hits ADD note text
ALTER TABLE hits WITH default_time_to_live = 5
TRUNCATE hits
UPDATE hits SET n = n + 1 WHERE page = 'a' AND day = 1
SELECT * FROM hits

-- Keys that are empty in part, and rows that are only a key.
CREATE TABLE paths (a text, b blob, c text, PRIMARY KEY ((a, b), c))
INSERT INTO paths (a, b, c) VALUES ('', 0x, '')
INSERT INTO paths (a, b, c) VALUES ('', 0x00, ' ')
INSERT INTO paths JSON '{"A": "x", "b": "0x", "c": "\u00e9\ud83d\ude00"}'
INSERT INTO paths JSON '{"a": "x", "a": "y", "b": "0x", "c": "twice"}'
INSERT INTO paths JSON '{"a": 1, "b": "0x", "c": ""}'
INSERT INTO paths JSON '{"a": "x", "b": "0x"}'
INSERT INTO paths JSON '  {"a" : "z" , "b":"0xAB","c":"\/"}  '
INSERT INTO paths JSON '{"a": "q", "b": "0x", "c": "",}'
INSERT INTO paths JSON '{a: "q", b: "0x", c: ""}'
INSERT INTO paths JSON 'null'
INSERT INTO paths JSON ''
INSERT INTO paths (a, b, c) JSON '{"a": "r", "b": "0x", "c": ""}'
SELECT token(a, b), a, b, c FROM paths
SELECT JSON * FROM paths
SELECT c FROM paths WHERE a = '' AND b IN (0x, 0x00) AND c >= ''
SELECT c FROM paths WHERE a = '' AND b IN (0x, 0x00) AND c > ''
SELECT c FROM paths WHERE a = '' AND b IN (0x, 0x00) AND c <= ''
SELECT c FROM paths WHERE a = '' ALLOW FILTERING
UPDATE paths SET c = 'x' WHERE a = '' AND b = 0x
DELETE FROM paths WHERE a = '' AND b = 0x AND c > 'b' AND c < 'a'
DELETE FROM paths WHERE a = '' AND b = 0x AND c IN ()
DELETE FROM paths WHERE a = '' AND b = 0x00 IF EXISTS
SELECT count(*) FROM paths
