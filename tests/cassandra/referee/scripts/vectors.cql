-- Vectors: how each element is laid out, how their types are named, and what they refuse.

create table scalars (k int primary key, v_ascii vector<ascii, 2>, v_bigint vector<bigint, 2>, v_blob
    vector<blob, 2>, v_boolean vector<boolean, 2>, v_date vector<date, 2>, v_decimal vector<decimal, 2>, v_double
    vector<double, 2>, v_duration vector<duration, 2>, v_float vector<float, 2>, v_inet vector<inet, 2>, v_int
    vector<int, 2>, v_smallint vector<smallint, 2>, v_text vector<text, 2>, v_time vector<time, 2>, v_timestamp
    vector<timestamp, 2>, v_timeuuid vector<timeuuid, 2>, v_tinyint vector<tinyint, 2>, v_uuid vector<uuid, 2>,
    v_varint vector<varint, 2>)
insert into scalars (k, v_ascii, v_bigint, v_blob, v_boolean, v_date, v_decimal, v_double, v_duration,
    v_float, v_inet, v_int, v_smallint, v_text, v_time, v_timestamp, v_timeuuid, v_tinyint, v_uuid, v_varint)
    values (1, ['a', 'a'], [1, 1], [0x01, 0x01], [true, true], ['2020-01-02', '2020-01-02'], [1.5, 1.5], [1.5,
    1.5], [1d, 1d], [1.5, 1.5], ['10.0.0.1', '10.0.0.1'], [1, 1], [1, 1], ['é', 'é'], ['01:02:03', '01:02:03'],
    ['2020-01-02', '2020-01-02'], [a747c000-2c29-11ea-8080-808080808080, a747c000-2c29-11ea-8080-808080808080],
    [1, 1], [a747c000-2c29-41ea-8080-808080808080, a747c000-2c29-41ea-8080-808080808080], [300, 300])
select * from scalars
select json * from scalars

create type u (a int, "B" text, l list<int>, w vector<int, 2>)
create table nested (k int primary key, a frozen<vector<float, 2>>, b vector<list<int>, 2>,
    c vector<frozen<list<int>>, 2>, d vector<u, 1>, e vector<frozen<u>, 1>, f vector<tuple<int, list<text>>, 1>,
    g vector<vector<int, 2>, 2>, h list<vector<int, 2>>, i vector<map<int, frozen<set<text>>>, 2>,
    j tuple<vector<list<int>, 1>>, l vector<frozen<list<vector<frozen<set<int>>, 1>>>, 1>, m vector<counter, 1>)
insert into nested (k, a, b, c, d, e, f, g, h, i, j, l) values (1, [1, 2], [[1], []], [[], [2, 1]], [{a: 1}],
    [{w: [1, 2]}], [(1, ['x'])], [[1, 2], [3, 4]], [[1, 2]], [{2: {'b', 'a'}, 1: {}}, {}], ([[1]]), [[[{2, 1}]]])
select * from nested
select json * from nested
select column_name, type from system_schema.columns where keyspace_name = '{keyspace}' and table_name = 'nested'
describe table nested
describe type u
create table no (k int primary key, v vector<float, 0>)
create table no (k int primary key, v vector<float, -1>)
create table no (k int primary key, v vector<float, 3000000000>)
create table no (k int primary key, v vector<float>)
create table no (k int primary key, v vector<float, 1.5>)
create table no (k int primary key, v vector<list<list<int>>, 2>)

create table t (k vector<int, 2>, c vector<text, 2>, v vector<float, 2>, w vector<text, 2>, primary key (k, c))
insert into t (k, c, v) values ([1, 2], ['b', 'a'], [1, 2.5])
insert into t (k, c, w) values ([1, 2], ['aa', ''], ['', ''])
insert into t (k, c, v) values ([-1, 2], ['a', 'a'], [NaN, -0.0])
insert into t (k, c, v) values ([1, 2], ['c', 'a'], [1])
insert into t (k, c, v) values ([1, 2], ['c', 'a'], [1, 2, 3])
insert into t (k, c, v) values ([1, 2], ['c', 'a'], [1, null])
insert into t (k, c, v) values ([1, 2], ['c', 'a'], [1, blob_as_float(0x)])
insert into t (k, c, v) values ([1, 2], ['c', 'a'], {1, 2})
PREPARE insert into t (k, c, v) values (?, ['c', 'a'], [1, ?])
insert into t json '{"k": [5, 5], "c": ["x", "y"], "v": [1, null]}'
insert into t json '{"k": [5, 5], "c": ["x", "y"], "v": [1]}'
insert into t json '{"k": [5, 5], "c": ["x", "y"], "v": "[1, 2]"}'
select token(k), k, c, v, w from t
select json * from t
select v[0] from t
select collection_count(v) from t
select min(v), max(v), count(v) from t
select c from t where v > [1, 1] allow filtering
select c from t where v contains 1 allow filtering
select c from t where k = [1, 2] and c > ['aa', 'a']
update t set v = v + [1, 1] where k = [1, 2] and c = ['b', 'a']
update t set v = [3, 3] where k = [1, 2] and c = ['b', 'a'] if v > [1, 1]
update t set v = [4, 4] where k = [1, 2] and c = ['b', 'a'] if v = [1, 1]
update t set v = [4, 4] where k = [1, 2] and c = ['b', 'a'] if v[0] = 1
alter table t drop v
alter table t add v vector<float, 3>
alter table t add v blob
alter table t add v vector<float, 2>
alter table t drop w
alter table t add w blob

-- What Cassandra takes as text, although it is not UTF-8.
create table odd (k text primary key)
insert into odd (k) values (blob_as_text(0x61eda0bd))
insert into odd (k) values (blob_as_text(0xc080))
insert into odd (k) values (blob_as_text(0xf7bfbfbf))
insert into odd (k) values (blob_as_text(0xc081))
insert into odd (k) values (blob_as_text(0xe08080))
insert into odd (k) values (blob_as_text(0xf0808080))
insert into odd (k) values (blob_as_text(0xf888808080))
insert into odd (k) values (blob_as_text(0xeda0))
insert into odd (k) values (blob_as_text(0x80))
select * from odd
