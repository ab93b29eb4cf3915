/* Reads of several partitions in one request, which costs a node a third to a half less than one for each. */
#ifndef HOST_ENGINE_CASSANDRA_DATA_MULTI_READ_H
#define HOST_ENGINE_CASSANDRA_DATA_MULTI_READ_H

#include "host/engine/cassandra/driver/cluster.h"

/* As cluster_run, for SELECTs of one table at one consistency level; each request has its own
 * outcome.
 *
 * One that is `joinable` has no LIMIT or paging state, and begins its WHERE with the first column of the
 * key, `=?`. Its reply may lack a paging state though its page is full, and have others' rows in `body`. */
void multi_read_run(cluster_request *requests, size_t count, weft_arena *arena);

#endif
