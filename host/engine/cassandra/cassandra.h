/* The Cassandra engine: Weft's tables as native tables of an existing cluster (docs/cassandra.md).
 * A process has at most one, so its parts take no handle. From the bottom up:
 *
 *     nodes, flight        connections to the nodes, and a request routed over them
 *     cluster, deferred    requests that are waited for, and that are not
 *     sentence             CQL text with its bound values
 *     read, apply, rows    slices, mutations and derived rows as such requests
 *     shelves              Weft's own records in the cluster
 *     lease                which host leads, and that host's clock
 *     journal, logs        intents, and the state and log entries that commit with them
 *     shadows, landing     rows that will expire, and how effects land
 *     write                the protocol of an observed write, with sightings, lists and codec
 *     native, schema       the cluster's schema in the catalog, and back
 *     role, hosts          taking and leaving the lead, and the other hosts */
#ifndef HOST_ENGINE_CASSANDRA_CASSANDRA_H
#define HOST_ENGINE_CASSANDRA_CASSANDRA_H

#include "host/engine/engine.h"

#include <sys/socket.h>

/* A string that was not given is NULL. */
typedef struct cassandra_options {
    const char *const *hosts;
    size_t host_count;
    const char *user, *password;
    bool tls;
    const char *ca, *certificate, *key;
    const char *data_center; /* Of the nodes to use. By default, that of the first one reached. */
    const char *keyspace;    /* Weft's own. */
    const char *advertise;   /* Where drivers and other hosts reach this one. */
    int64_t lease_ms;
} cassandra_options;

/* `options` must last until the engine is closed. */
weft_status cassandra_open(const cassandra_options *options, engine **opened, weft_error *error);

/* Tells the other hosts of a hash of this one's plugins and functions, and of its certificate in PEM. */
void cassandra_announce(uint64_t weave, weft_bytes certificate);

/* Reads IP:PORT or [IPV6]:PORT. */
bool cassandra_parse_address(const char *text, struct sockaddr_storage *address);

#endif
