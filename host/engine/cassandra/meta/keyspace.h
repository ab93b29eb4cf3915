/* Weft's own keyspace in the cluster, which holds the metadata table and the lease. */
#ifndef HOST_ENGINE_CASSANDRA_META_KEYSPACE_H
#define HOST_ENGINE_CASSANDRA_META_KEYSPACE_H

#include "host/engine/cassandra/leader/metadata.h"

/* Makes the keyspace and its tables where they are missing. */
weft_status keyspace_open(const char *keyspace_name, weft_error *error);

extern const metadata cluster_metadata;

#endif
