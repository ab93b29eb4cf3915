-- The functions on numbers, collections and times, at their edges.

CREATE TABLE n (k int PRIMARY KEY, ti tinyint, si smallint, i int, bi bigint, vi varint, f float, d double, de decimal)
INSERT INTO n (k, ti, si, i, bi, vi, f, d, de) VALUES (0, 0, 0, 0, 0, 0, -0.0, -0.0, 0.00)
INSERT INTO n (k, ti, si, i, bi, vi, f, d, de) VALUES (1, 3, 5, 7, 20, 100, 2.5, 0.49999999999999994, 2.5)
INSERT INTO n (k, ti, si, i, bi, vi, f, d, de) VALUES (2, -128, -32768, -2147483648, -9223372036854775808, -128, -2.5, -3.5, -2.50)
INSERT INTO n (k, ti, si, i, bi, vi, f, d, de) VALUES (3, 127, 1000, 1000, 1000, 1000, 1e30, 1e300, 1e3)
INSERT INTO n (k, f, d) VALUES (4, NaN, -Infinity)
SELECT k, abs(ti), abs(si), abs(i), abs(bi), abs(vi), abs(f), abs(d), abs(de) FROM n
SELECT k, round(ti), round(si), round(i), round(bi), round(vi), round(f), round(d), round(de) FROM n
SELECT k, exp(ti), exp(si), exp(i), exp(bi), exp(f), exp(d) FROM n
SELECT k, log(ti), log(si), log(i), log(bi), log(f), log(d) FROM n
SELECT k, log10(ti), log10(si), log10(i), log10(bi), log10(f), log10(d) FROM n
SELECT abs(-1), round(1.5), abs((int)null) FROM n WHERE k = 1
SELECT de + f, de * d, de - bi, vi / d FROM n WHERE k = 1
SELECT abs('a') FROM n
PREPARE UPDATE n SET i = abs(?) WHERE k = round(?)
CREATE TABLE c (k int PRIMARY KEY, l list<int>, s set<decimal>, m map<text, double>, f frozen<list<tinyint>>, t set<text>, d list<double>)
INSERT INTO c (k, l, s, m, f, t, d) VALUES (0, [3, 1, 3], {1.5, 2}, {'b': 1, 'a': 2}, [100, 100], {'x', 'y'}, [0.1, 0.2])
INSERT INTO c (k, f) VALUES (1, [])
SELECT map_keys(m), map_values(m), collection_count(l), collection_count(m), collection_count(f) FROM c
SELECT collection_min(l), collection_max(l), collection_min(t), collection_max(s), collection_min(f) FROM c
SELECT collection_sum(l), collection_avg(l), collection_sum(s), collection_avg(s), collection_sum(f), collection_avg(f) FROM c
SELECT collection_sum(d), collection_avg(map_values(m)), collection_max(map_keys(m)), sum(collection_count(l)) FROM c
SELECT collection_count(writetime(l)) FROM c
SELECT collection_count(k), collection_min(k), collection_sum(k) FROM c
SELECT collection_count(k) FROM c
SELECT collection_min(m) FROM c
SELECT collection_sum(t) FROM c
SELECT map_keys(l) FROM c
SELECT collection_count([1, 2]) FROM c
SELECT collection_count((list<int>)[1, 2]) FROM c
SELECT collection_max([k, 2]) FROM c
SELECT mapKeys(m) FROM c
UPDATE c SET t = map_keys({'p': 1}) WHERE k = 2
SELECT * FROM c WHERE k = collection_min([1, 2])
SELECT k, t FROM c
CREATE TABLE w (k int PRIMARY KEY, ts timestamp, id timeuuid, day date, t time)
INSERT INTO w (k, ts, id, day, t) VALUES (0, '2024-03-31 10:20:30.456+0000', minTimeuuid('2024-02-29 23:59+0000'), '2024-03-31', '10:20:30.123456789')
INSERT INTO w (k, ts, id, day, t) VALUES (1, '1969-11-15 10:20:30+0000', minTimeuuid('1960-01-01+0000'), '1969-11-15', '00:00:00')
INSERT INTO w (k) VALUES (2)
SELECT floor(ts, 1h), floor(id, 1d), floor(day, 1w), floor(t, 7m), floor(t, 5ns) FROM w WHERE k IN (0, 2)
SELECT floor(ts, 1mo), floor(id, 1y), floor(day, 3mo), floor(ts, 1mo2d3h), floor(day, 1mo15d) FROM w WHERE k = 0
SELECT floor(ts, 1h) FROM w WHERE k = 1
SELECT floor(day, 2d) FROM w WHERE k = 1
SELECT floor(ts, 1mo, '2024-01-31+0000'), floor(id, 2d, '2024-01-01 06:00+0000'), floor(day, 1mo, '2023-12-31') FROM w WHERE k = 0
SELECT floor(ts, 1d, '1950-01-01+0000'), floor(day, 1y, '1950-06-01') FROM w
SELECT floor(ts, 1d, '2050-01-01+0000') FROM w WHERE k = 0
SELECT floor(ts, 0s), floor(day, 0d), floor(t, 0s) FROM w WHERE k = 0
SELECT floor(ts, -1h) FROM w WHERE k = 0
SELECT floor(t, -1h) FROM w WHERE k = 0
SELECT floor(ts, 1us) FROM w WHERE k = 0
SELECT floor(day, 1h) FROM w WHERE k = 0
SELECT floor(t, 1d) FROM w WHERE k = 0
SELECT floor(ts, null) FROM w WHERE k = 0
SELECT floor(ts, 1h, null) FROM w WHERE k = 0
SELECT floor(ts) FROM w
SELECT floor(k, 1h) FROM w
PREPARE SELECT floor(ts, ?, ?) FROM w
SELECT toTimestamp(ts) FROM w
SELECT toDate(day) FROM w
SELECT unixTimestampOf(id) FROM w
SELECT minTimeuuid(day), maxTimeuuid(id) FROM w
SELECT minTimeuuid(0), toDate(0), toTimestamp(0), toUnixTimestamp(0) FROM w
SELECT minTimeuuid(0) FROM w
SELECT toDate(0) FROM w
SELECT toTimestamp(0) FROM w
SELECT toUnixTimestamp(0) FROM w
SELECT toTimestamp('2024-01-01') FROM w
