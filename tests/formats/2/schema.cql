CREATE KEYSPACE old WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};
CREATE TYPE old.address (street text, number int);
CREATE TABLE old.people (id text PRIMARY KEY, state text, zip text, bio text, tags set<text>, gone int)
    WITH comment = 'who''s who';
CREATE INDEX by_tag ON old.people (tags);
CREATE TABLE old.series (sensor text, day date, at timestamp, reading double, unit text STATIC,
    PRIMARY KEY ((sensor, day), at)) WITH CLUSTERING ORDER BY (at DESC) AND gc_grace_seconds = 2000000000;
CREATE TABLE old.hits (page text PRIMARY KEY, hits counter);
CREATE TABLE old.keys (k int, a ascii, b blob, c boolean, d tinyint, e smallint, f bigint, g float, h uuid,
    i timeuuid, j varint, l decimal, m time, n inet, o frozen<map<text, int>>, p tuple<int, text>,
    q frozen<address>, PRIMARY KEY (k, a, b, c, d, e, f, g, h, i, j, l, m, n, o, p, q));
CREATE TABLE old.parts (k int PRIMARY KEY, l list<text>, m map<int, text>, u address, d duration);
