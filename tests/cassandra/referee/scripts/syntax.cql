-- What is odd but legal, and what only looks so.

create table Words (key int, values int, type int, count int, ttl int, writetime int, json int, distinct int,
    static int, date int, time int, timestamp int, text int, user int, role int, language int, default int,
    unset int, like int, per int, partition int, group int, filtering int, contains int, exists int, list int,
    map int, tuple int, frozen int, cast int, function int, options int, keys int, all int, as int, call int,
    explain int, replace int, cluster int, tables int, counter int, vector int, ann int, masked int, primary key (key))
insert into words (key, values, type, count, ttl, writetime, json, distinct, static, date, like, per, group, cast, as, default)
    values (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16)
select key, values, type, count, ttl, writetime, json, distinct, static, date, like, per, group, cast, as from words
select json from words
select json json from words
select distinct from words
select distinct, json as j from words
select json + 1 from words
select distinct * 2 from words
select json distinct key from words
select count(count), ttl(ttl), cast(cast as text) as as from words
select key from words where contains = 1 and like = 2 and cast = 3 allow filtering
update words using ttl 0 set ttl = 1, timestamp = 2, exists = 3 where key = 1 if exists = null
update words set list = 1 where key = 1 if exists
delete json, default from words where key = 1
describe table words
CREATE TABLE "a_B" ("Ké y" int PRIMARY KEY, "1st" int, "a""b" int, "from" int, "a.b" int, "_x" int)
INSERT INTO "a_B" ("Ké y", "1st", "a""b", "from") VALUES (1, 2, 3, 4) USING TIMESTAMP 5
INSERT INTO "a_B" JSON '{"\"Ké y\"": 2, "\"a\"b\"": 3, "1st": 4, "FROM": 1}' USING TIMESTAMP 5
INSERT INTO "a_B" JSON '{"\"Ké y\"": 2, "\"a\"\"b\"": 3}' USING TIMESTAMP 5
SELECT JSON * FROM "a_B"
SELECT "1st" + "from", writetime("a""b"), toJson("Ké y"), CAST("Ké y" AS text) FROM "a_B"
SELECT * FROM a_B
DESC "a_B"
CREATE TABLE bad (_x int PRIMARY KEY)
CREATE TABLE bad (1a int PRIMARY KEY)
CREATE TABLE bad ("" int PRIMARY KEY)
CREATE TABLE bad (`a` int PRIMARY KEY)
CREATE TABLE bad (order int PRIMARY KEY)
CREATE TABLE bad (k "int" PRIMARY KEY)
CREATE TABLE bad (k varchar(10) PRIMARY KEY)
CREATE TABLE bad (k int NOT NULL PRIMARY KEY)
CREATE TABLE bad (k int PRIMARY KEY, v frozen<frozen<list<int>>>, p1d int)
CREATE TABLE p (P1 int PRIMARY KEY, PT int, P int, e1 int, x0 int)
CREATE TABLE pd (P1D int PRIMARY KEY)
CREATE TABLE t (PRIMARY KEY (k, c), k INT, c Int, v VARCHAR, l LIST<FROZEN<MAP<INT,SET<INT>>>>, d double, u tuple<int>, n duration)
INSERT INTO t(k,c,v)VALUES(1,-1,'a''b -- c /* d */')
INSERT/**/INTO t (k, c, v) VALUES (1, - 2, $$it's $ "so"$$) /* done */ ;
INSERT INTO t (k, c, u, d) VALUES ((1), (((3))), (4), 1e+2);;
INSERT INTO t (k, c, d) VALUES (1, +4, 1)
INSERT INTO t (k, c, d) VALUES (1, 4, .5)
INSERT INTO t (k, c, d) VALUES (1, 4, 5.)
INSERT INTO t (k, c, d) VALUES (1, 2*3, nan)
INSERT INTO t (k, c, d) VALUES (1, 9-2, 1)
INSERT INTO t (k, c, d) VALUES (1, 9 - 1, -infinity)
INSERT INTO t (k, c, v) VALUES (1, 9, "text")
INSERT INTO t (k, c, v) VALUES (1, 9, 'a' 'b')
INSERT INTO t (k, c, v) VALUES (1, 9, 'a' + 'b')
INSERT INTO t (k, c, v) VALUES (1, 10, 'back\slash\')
INSERT INTO t (k, c, l) VALUES (1, 11, [{1: {2, 1}}, {}])
INSERT INTO t (k, c, l) VALUES (1, 11, [{1: {2},}])
INSERT INTO t (k, c, n) VALUES (1, 12, 1H2M)
INSERT INTO t (k, c, n) VALUES (1, 13, P)
INSERT INTO t (k, c, n) VALUES (1, 14, PT)
INSERT INTO t (k, c, v) VALUES (1, CAST(15.5 AS int), CAST(1 AS text))
INSERT INTO t (k, c) VALUES (1, 16) USING TTL 5000 AND TTL 6000
INSERT INTO t (k, c) VALUES (1, 17) USING TTL 5000, TIMESTAMP 1
INSERT INTO t (k, c) VALUES (1, 18) USING TIMESTAMP -1
INSERT INTO t (k, c) VALUES (1, 19) USING TTL null
INSERT INTO t (k, c) VALUES (1, 20) USING TTL 1 IF NOT EXISTS
SELECT*FROM t WHERE(k=1)AND((c>=-2))
SELECT c FROM {keyspace} . t WHERE k = 1 AND (c) > (3) AND (c) <= (10)
SELECT c FROM t WHERE k = 1 AND (c) IN ((3), (4))
SELECT c FROM t WHERE (k = 1 AND c = 3)
SELECT c-1 FROM t
SELECT c -1 FROM t
SELECT c+1, c- 1, -c, -(-c), c*-1, 2*(c+1)%3 FROM t
SELECT c x FROM t
SELECT c FROM t x
SELECT system.count(c), system.max(c), SYSTEM.toJson(k), system.token(k), "count"(c) FROM t
SELECT count(), count(2), count(null), count(k, c) FROM t
SELECT count(2) FROM t
SELECT count('a') FROM t
SELECT countRows() FROM t
SELECT count_rows() FROM t
SELECT system.count(*) FROM t
SELECT max(*) FROM t
SELECT count(DISTINCT k) FROM t
SELECT "toJson"(k) FROM t
SELECT nosuch(k) FROM t
SELECT {keyspace}.toJson(k) FROM t
SELECT ttl(v, d) FROM t
SELECT null FROM t
SELECT (int)null FROM t
SELECT blobAsBlob(0x00), varcharAsBlob(v) FROM t
SELECT varcharAsBlob(v), blobAsVarchar(0x61) FROM t
SELECT c FROM t WHERE k = 1 LIMIT 1; SELECT c FROM t
SELECT c FROM t WHERE k = 1 /* open
SELECT c FROM t WHERE k = 1 ORDER BY k, c
SELECT c FROM t WHERE k = 1 GROUP BY c, c
SELECT c FROM t WHERE k = 1 AND k = 1
SELECT c FROM t WHERE k = 1 AND token(k) > token(0)
SELECT c FROM t WHERE k IN (1, 2) AND token(k) = token(1)
SELECT c FROM t WHERE token(k) > token(1) AND token(k) < token(1)
SELECT c FROM t WHERE k = 1 ALLOW FILTERING LIMIT 1
SELECT c FROM t WHERE k = '1'
SELECT c FROM t WHERE k = 1 AND v = '' ALLOW FILTERING
SELECT c FROM t WHERE k = c ALLOW FILTERING
SELECT c FROM t WHERE k + 1 = 2 ALLOW FILTERING
SELECT c FROM t WHERE k IN 1
;
USE "{keyspace}";
CREATE SCHEMA IF NOT EXISTS {keyspace} WITH REPLICATION = { 'class' : 'SimpleStrategy', 'replication_factor' : '1' } AND DURABLE_WRITES = TRUE
ALTER SCHEMA {keyspace} WITH durable_writes = 'false'
DROP SCHEMA IF EXISTS nosuch
DESCRIBE ONLY KEYSPACE
DESCRIBE TABLES
TRUNCATE TABLE {keyspace}.p
TRUNCATE TABLE IF EXISTS p
DROP COLUMNFAMILY p
