/* The home data center, in which the lease is decided and Weft's own work takes its quorums. It is recorded
 * in the cluster, since two hosts with different homes could both lead. */
#ifndef HOST_ENGINE_CASSANDRA_META_HOME_H
#define HOST_ENGINE_CASSANDRA_META_HOME_H

#include <stdbool.h>
#include <stdint.h>
#include <weft/error.h>

/* Reads the record, or makes it for this host's data center. If it names `move_from`, which may be NULL,
 * moves the home to this host's. */
weft_status home_open(const char *move_from, weft_error *error);
void home_close(void);

typedef struct home_state {
    int64_t version; /* Rises with each move. */
    bool is_moved;   /* Nobody has led since. */
} home_state;

/* Reads the record again, and sends Weft's own work where it says. */
weft_status home_follow(home_state *state, uint32_t reply_ms, weft_error *error);

/* Records that a leader has seen to the move. */
weft_status home_note_leader(weft_error *error);

#endif
