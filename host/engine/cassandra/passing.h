/* The engine's part in passing clients' statements on to the cluster. */
#ifndef HOST_ENGINE_CASSANDRA_PASSING_H
#define HOST_ENGINE_CASSANDRA_PASSING_H

#include "host/engine/cassandra/driver/nodes.h"
#include "host/engine/passing.h"

const engine_passing *passing_open(const cassandra_options *options);
void passing_close(void);

/* How many requests this host has sent on clients' connections. */
uint64_t passing_count(void);

#endif
