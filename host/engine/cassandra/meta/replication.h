/* Gives Weft's own keyspace more replicas as the cluster grows. */
#ifndef HOST_ENGINE_CASSANDRA_META_REPLICATION_H
#define HOST_ENGINE_CASSANDRA_META_REPLICATION_H

#include "host/engine/cassandra/leader/lease.h"

/* How many replicas it should have in a data center; NULL is this host's. */
size_t replication_wanted(const char *center_name);

/* False for SimpleStrategy. */
weft_status replication_is_by_data_center(bool *is, weft_error *error);

/* Reads the whole keyspace at that level, which makes Cassandra repair the replicas that it asks. */
weft_status replication_repair(uint16_t level, weft_error *error);

/* From the first to the second, does the raising in the background while `fence` is held. */
void replication_start(const lease *fence);
void replication_stop(void);

/* Why the keyspace is still short of replicas, or NULL. */
const char *replication_problem(weft_arena *arena);

#endif
