/* The leader's list of the tables that plugins select, and each host's lease on it.
 *
 * A host first writes a record of itself, which outlives its lease, and then reads the list. The leader first
 * writes the list, and then reads the hosts' records. So either a host sees the new list, or the leader sees
 * that host, and waits until its record names the new version or has expired. A host names a version only
 * once the cluster has answered each write that it passed on under an earlier one. No lease depends on the
 * leader, so all of them go on while there is none. */
#ifndef HOST_ENGINE_CASSANDRA_SELECTION_LEASE_H
#define HOST_ENGINE_CASSANDRA_SELECTION_LEASE_H

#include "host/engine/cassandra/leader/commit.h"

/* Takes the lease, and keeps it until the last of these gives it up. Call that once no request is left. */
void selection_lease_open(const leader_parts *parts, const uint8_t run_id[16]);
void selection_lease_close(void);

/* Whether this host publishes the list. It may begin once it has read the stored watches. */
void selection_lease_set_leading(bool leading);

/* Reads the list now. The leader first publishes its own, and does not wait for the others. */
weft_status selection_lease_refresh(weft_error *error);

/* As in engine_passing. */
const selected_tables *selection_lease_hold(void);
void selection_lease_release(const selected_tables *held);
bool selection_lease_is_held(const selected_tables *held);
weft_status selection_lease_await_hosts(weft_error *error);

#endif
