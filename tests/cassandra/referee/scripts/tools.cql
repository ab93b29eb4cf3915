-- What drivers, health checks and bulk readers ask of the system tables.

CREATE TABLE t (k int PRIMARY KEY, v text)
SELECT now() AS varies FROM system.local
SELECT key, bootstrapped, cql_version, data_center, rack, partitioner FROM system.local WHERE key = 'local'
SELECT count(*) FROM system.local
SELECT count(*) FROM system.peers
SELECT peer, data_center, rack, tokens, rpc_address, schema_version, host_id FROM system.peers WHERE peer = '127.0.0.9'
PREPARE SELECT * FROM system.local
PREPARE SELECT * FROM system.peers
PREPARE SELECT * FROM system.peers_v2 WHERE peer = :address AND peer_port = :port
PREPARE SELECT range_start, range_end, partitions_count, mean_partition_size FROM system.size_estimates WHERE keyspace_name = ? AND table_name = ?
PREPARE SELECT * FROM system.table_estimates WHERE keyspace_name = ? AND table_name = ?
PREPARE SELECT * FROM system_schema.keyspaces WHERE keyspace_name IN ?
PREPARE SELECT * FROM system_schema.tables WHERE keyspace_name = ? AND table_name = ?
PREPARE SELECT * FROM system_schema.columns
PREPARE SELECT * FROM system_schema.dropped_columns
PREPARE SELECT * FROM system_schema.indexes
PREPARE SELECT * FROM system_schema.types
PREPARE SELECT * FROM system_schema.views
PREPARE SELECT * FROM system_schema.functions WHERE keyspace_name = ? AND function_name = ? AND argument_types = ?
PREPARE SELECT * FROM system_schema.aggregates
PREPARE SELECT * FROM system_schema.triggers
PREPARE SELECT * FROM system_virtual_schema.keyspaces
PREPARE SELECT * FROM system_virtual_schema.tables
PREPARE SELECT * FROM system_virtual_schema.columns
SELECT JSON * FROM system_schema.keyspaces WHERE keyspace_name = '{keyspace}'
SELECT count(*) FROM system_schema.tables WHERE keyspace_name = '{keyspace}' AND table_name IN ('t', 'u')
SELECT column_name, type FROM system_schema.columns WHERE keyspace_name = '{keyspace}' AND kind = 'regular' ALLOW FILTERING
SELECT column_name FROM system_schema.columns WHERE keyspace_name = '{keyspace}' AND table_name = 't' ORDER BY column_name DESC
SELECT DISTINCT keyspace_name FROM system_schema.tables WHERE keyspace_name = '{keyspace}'
SELECT table_name FROM system_schema.tables WHERE table_name = 't'
SELECT * FROM system.schema_keyspaces
SELECT * FROM nosuch.t
