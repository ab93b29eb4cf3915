/* Removes all that Weft has made in a cluster: its derived tables, and its own keyspace. */
#ifndef HOST_ENGINE_CASSANDRA_REMOVAL_H
#define HOST_ENGINE_CASSANDRA_REMOVAL_H

#include "host/engine/cassandra/driver/nodes.h"

/* Gives `show` each statement and, if `for_real`, then runs it. It runs none while a host is up. No engine
 * may be open. */
weft_status cassandra_remove(const cassandra_options *options, bool for_real, void (*show)(const char *text),
                             weft_error *error);

#endif
