-- A dropped column loses the cells up to the drop's timestamp. Later ones are there when its name comes back.

CREATE TABLE t (k int, c int, v text, tags set<int>, m map<int, int>, s int STATIC, other int, PRIMARY KEY (k, c))
INSERT INTO t (k, c, v, tags) VALUES (1, 1, 'before', {1}) USING TIMESTAMP 99
INSERT INTO t (k, c, v) VALUES (1, 2, 'at') USING TIMESTAMP 100
INSERT INTO t (k, c, v) VALUES (1, 3, 'after') USING TIMESTAMP 101
INSERT INTO t (k, c, v) VALUES (1, 4, 'deleted meanwhile') USING TIMESTAMP 101
UPDATE t USING TIMESTAMP 200 SET tags = tags + {2, 3}, m[1] = 1, m[2] = 2, s = 7 WHERE k = 1 AND c = 1
UPDATE t USING TIMESTAMP 50 SET v = 'all that it has' WHERE k = 2 AND c = 1
UPDATE t USING TIMESTAMP 200 SET v = 'all that it has' WHERE k = 2 AND c = 2
ALTER TABLE t DROP (v, tags, m, s) USING TIMESTAMP 100
SELECT * FROM t WHERE k = 1
UPDATE t USING TIMESTAMP 300 SET other = 1 WHERE k = 1 AND c IN (1, 3)
DELETE FROM t USING TIMESTAMP 300 WHERE k = 1 AND c = 4
ALTER TABLE t ADD (v text, tags set<int>, m map<int, int>, s int STATIC)
SELECT * FROM t
SELECT writetime(v) FROM t
SELECT column_name, dropped_time, kind, type FROM system_schema.dropped_columns WHERE keyspace_name = '{keyspace}'

-- So do writes that come afterwards.
UPDATE t USING TIMESTAMP 100 SET v = 'late' WHERE k = 1 AND c = 1
UPDATE t USING TIMESTAMP 101 SET v = 'in time' WHERE k = 1 AND c = 2
UPDATE t USING TIMESTAMP 60 SET tags = tags + {9} WHERE k = 3 AND c = 1
SELECT * FROM t

-- With no timestamp, the drop's is the present.
ALTER TABLE t DROP v
ALTER TABLE t ADD v blob
UPDATE t USING TIMESTAMP 5000 SET v = 0x02 WHERE k = 1 AND c = 2
SELECT * FROM t WHERE k = 1
ALTER TABLE t DROP v USING TIMESTAMP 9000000000000000
ALTER TABLE t ADD v blob
UPDATE t SET v = 0x01 WHERE k = 1 AND c = 1
SELECT * FROM t WHERE k = 1
ALTER TABLE t DROP other USING TIMESTAMP -5
ALTER TABLE t ADD other int
SELECT * FROM t WHERE k = 1
ALTER TABLE t DROP other USING TIMESTAMP 9223372036854775808
