/* The hosts that share the cluster. Each keeps a record of itself there, which expires when it stops,
 * and shows the others in system.peers and weft.hosts. */
#ifndef HOST_ENGINE_CASSANDRA_HOSTS_H
#define HOST_ENGINE_CASSANDRA_HOSTS_H

#include "host/engine/cassandra/cassandra.h"
#include "host/engine/cassandra/leader/commit.h"

/* Chooses this host's address and its id for drivers, which follows from the address. */
void hosts_open(const cassandra_options *options, const leader_parts *parts, const uint8_t run_id[16],
                uint8_t host_id[16]);

/* Writes the record, and from then on keeps it up and reads the others. */
weft_status hosts_start(weft_error *error);
void hosts_close(void);

/* Has the records written and read again soon. */
void hosts_wake(void);

/* A connection to the holder of the lease, for the caller to close. */
weft_status hosts_reach_leader(client **link, weft_error *error);

/* Drops that connection if the lease has moved on, so that nobody waits for a host that is frozen. */
void hosts_follow_lease(void);

/* Whether `key` is the one in this host's record, which only those who can read Weft's keyspace know. */
bool hosts_know_key(weft_bytes key);

#endif
