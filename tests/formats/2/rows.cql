INSERT INTO old.people (id, state, zip, bio, tags, gone) VALUES ('u1', 'PA', '18964', 'Weaves WOOL', {'a', 'b'}, 1);
INSERT INTO old.people (id, state, bio) VALUES ('u2', 'PA', 'spins wool and flax');
INSERT INTO old.people (id, state, zip) VALUES ('u3', 'NY', '10001');
INSERT INTO old.series (sensor, day, at, reading, unit) VALUES ('s', '2020-01-02', 1000, -1.5, '°C') USING TIMESTAMP 10;
INSERT INTO old.series (sensor, day, at, reading) VALUES ('s', '2020-01-02', 2000, 2.5) USING TIMESTAMP 10;
INSERT INTO old.series (sensor, day, at, reading) VALUES ('s', '2020-01-02', 3000, 3.5) USING TIMESTAMP 10;
DELETE FROM old.series USING TIMESTAMP 20 WHERE sensor = 's' AND day = '2020-01-02' AND at > 2500;
UPDATE old.hits SET hits = hits + 40 WHERE page = '/';
INSERT INTO old.keys (k, a, b, c, d, e, f, g, h, i, j, l, m, n, o, p, q) VALUES (1, 'a', 0x00ff, true, -1, -2, -3, -0.5,
    123e4567-e89b-42d3-a456-426614174000, 50554d6e-29bb-11e5-b345-feff819cdc9f, -123456789012345678901234567890, 1.250,
    '01:02:03', '::1', {'x': 1}, (1, 'y'), {street: 'Loom Lane', number: 7});
INSERT INTO old.parts (k, l, m, u, d) VALUES (1, ['b', 'c'], {1: 'one'}, {street: 'Warp Way', number: 1}, 1mo2d3s);
UPDATE old.parts USING TTL 630720000 SET m[2] = 'two' WHERE k = 1;

-- What is above is in files, and the rest only in the write-ahead log.
CALL weft.compact();

ALTER TABLE old.people DROP gone;
ALTER TABLE old.people ADD age int;
UPDATE old.people SET zip = '19103', age = 30 WHERE id = 'u2';
DELETE FROM old.people WHERE id = 'u3';
INSERT INTO old.people (id, state, zip, tags) VALUES ('ü4', 'NY', '', {'b'});
UPDATE old.hits SET hits = hits + 2 WHERE page = '/';
UPDATE old.parts SET l = ['a'] + l, u.number = 2 WHERE k = 1;
