/* The connections on which clients' statements are passed on. The cluster takes the role and the keyspace
 * of a statement from its connection, so each pair of them has its own, to each node that it uses. They are
 * shared among clients, made when first needed, and closed when idle. Thread-safe. */
#ifndef HOST_ENGINE_CASSANDRA_DRIVER_CLIENT_LINKS_H
#define HOST_ENGINE_CASSANDRA_DRIVER_CLIENT_LINKS_H

#include "host/engine/passing.h"
#include "host/protocol/client.h"

void client_links_open(void);
void client_links_close(void);

/* A connection for the caller to close, to the node that `node`, from nodes_pick, leads to. If there is none
 * yet this blocks to make one, and fails as the login or USE did. */
weft_status client_links_take(link_identity who, const client *node, client **link, weft_error *error);

/* client_push on each that has requests waiting for it. */
void client_links_push(void);

#endif
