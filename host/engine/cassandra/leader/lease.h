/* The lease that makes one host the leader, and the timestamps, or stamps, of the leader's own writes.
 *
 * No two hosts' clocks are compared. The holder renews the lease by a lightweight transaction, and
 * trusts it for four fifths of its length from when it asked. Another host takes it only after it
 * has watched it go unrenewed for the whole length. Each renewal also records a ceiling for the
 * holder's stamps, and its successor begins above that. Clients' writes never take these stamps. */
#ifndef HOST_ENGINE_CASSANDRA_LEADER_LEASE_H
#define HOST_ENGINE_CASSANDRA_LEADER_LEASE_H

#include "host/engine/cassandra/leader/metadata.h"

/* `run_id` stands for this process, and no other ever. */
lease *lease_new(const metadata *meta, const uint8_t run_id[16], int64_t length_ms);
void lease_free(lease *self);

/* For one thread at a time. The first takes the lease if it is free or has run out, and is for while it is
 * not held. The second returns how many milliseconds to wait until its next call. The third frees the lease
 * for the next host, if it is still this one's. */
weft_status lease_contend(lease *self, weft_error *error);
int64_t lease_renew(lease *self);
void lease_release(lease *self);

/* From taking the lease until it is lost, given up or released. */
bool lease_is_held(const lease *self);

/* For a leader that cannot go on: every lease_check fails from now on. */
void lease_give_up(lease *self);

/* Rises each time that the lease is taken. */
int64_t lease_term(const lease *self);

/* For the thread that contends: whether the lease was taken in a home where nobody had led yet. */
bool lease_is_moved(const lease *self);

/* The holder as last seen. False if there was none. */
bool lease_holder(lease *self, uint8_t run_id[16]);

/* Whether lease_check would succeed at once. */
bool lease_is_sure(const lease *self);

/* Succeeds only if no other host can have taken the lease yet. Waits for a renewal that is late. */
weft_status lease_check(const lease *self, weft_error *error);

/* lease_check, and `count` stamps from `*first` up, which are above all earlier ones of any host. */
weft_status lease_stamps(lease *self, size_t count, int64_t *first, weft_error *error);

/* A stamp between all that have been given and all that will be. */
int64_t lease_now(lease *self);

/* How long a write that has been begun is retried, and a request waits for a leader. */
int64_t lease_patience_ms(const lease *self);

#endif
