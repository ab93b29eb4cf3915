/* A column, or a table WITH ID, that is dropped and made again between two looks at the cluster's schema
 * has lost its data and looks the same. The leader tells by the times that Cassandra keeps, of which it
 * records the last that it saw. */
#ifndef HOST_ENGINE_CASSANDRA_META_LINEAGE_H
#define HOST_ENGINE_CASSANDRA_META_LINEAGE_H

#include "host/engine/cassandra/leader/commit.h"
#include "host/engine/cassandra/meta/native_schema.h"

/* On the leader, once the catalog shows the snapshot: marks a gap in each table that has lost data so. */
weft_status lineage_follow(const leader_parts *parts, const native_schema *snapshot, weft_error *error);

#endif
