/* One pipelined connection to each node of the data center, kept up in the background, and the ring
 * that says which of them holds a token. */
#ifndef HOST_ENGINE_CASSANDRA_NODES_H
#define HOST_ENGINE_CASSANDRA_NODES_H

#include "host/engine/cassandra/cassandra.h"
#include "host/wire/client.h"

/* Fails unless one of the hosts can be reached. Sets the catalog's partitioner. */
weft_status nodes_open(const cassandra_options *options, void (*on_schema_change)(void), weft_error *error);
void nodes_close(void);

/* A connection for the caller to close, or NULL if no node is up: to a replica of the murmur3 `token`
 * unless that is NULL, and if possible not the one to `avoid`. */
client *nodes_pick(const int64_t *token, const client *avoid);

/* The same node for as long as it is up, so that one schema change follows another there. */
client *nodes_pick_steady(void);

/* Every open connection, each for the caller to close. Returns how many. */
size_t nodes_connections(client ***connections, weft_arena *arena);

/* client_push on every connection. */
void nodes_push(void);

/* How many nodes the data center has, up or not. */
size_t nodes_count(void);

#endif
