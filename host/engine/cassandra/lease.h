/* The lease that makes one host the leader, and the clock that the leader stamps its own writes by.
 *
 * No two hosts' clocks are compared. The holder renews the lease by a lightweight transaction, and
 * trusts it for four fifths of its length from when it asked. Another host takes it only after it
 * has watched it go unrenewed for the whole length. Each renewal also records a ceiling for the
 * holder's stamps, and its successor begins above that. */
#ifndef HOST_ENGINE_CASSANDRA_LEASE_H
#define HOST_ENGINE_CASSANDRA_LEASE_H

#include "host/engine/cassandra/cassandra.h"

/* Makes the lease's table if there is none. `run_id` stands for this process, and no other ever. */
weft_status lease_open(const cassandra_options *options, const uint8_t run_id[16], weft_error *error);

/* Looks at the lease, and takes it if it is free or has run out; it is then renewed in the background.
 * For one thread, while the lease is not held. */
weft_status lease_contend(weft_error *error);

/* Stops renewing, and frees the lease for the next host if it is still this one's. */
void lease_release(void);

/* From taking the lease until it is lost, given up or released. */
bool lease_is_held(void);

/* For a leader that cannot go on: every lease_check fails from now on. */
void lease_give_up(void);

/* Rises each time that the lease is taken. */
int64_t lease_term(void);

/* The holder as last seen. False if there was none. */
bool lease_holder(uint8_t run_id[16]);

/* Whether lease_check would succeed at once. */
bool lease_is_sure(void);

/* Succeeds only if no other host can have taken the lease yet. Waits for a renewal that is late. */
weft_status lease_check(weft_error *error);

/* lease_check, and `count` stamps from `*first` up, which are above all earlier ones of any host. */
weft_status lease_stamps(size_t count, int64_t *first, weft_error *error);

/* How long a write that has been begun is retried, and a request waits for a leader. */
int64_t lease_patience_ms(void);

#endif
