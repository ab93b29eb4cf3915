/* Applies one part of an intent, at the client's consistency level and at Weft's own, and reads back what
 * became of its rows.
 *
 * Most writes are sent until they are known to be there. One that cannot be repeated (a counter's, a list's,
 * or one with a condition) is sent once; if no answer comes, its rows are watched in case it lands later. */
#ifndef HOST_ENGINE_CASSANDRA_LEADER_APPLYING_H
#define HOST_ENGINE_CASSANDRA_LEADER_APPLYING_H

#include "host/engine/cassandra/data/row_pairs.h"
#include "host/engine/cassandra/leader/lease.h"

typedef struct applying {
    lease *lease;
    const engine_write *write;
    mutation_list batch;
    row_pairs *seen; /* Each is given its `after`; or all are dropped, if nothing was applied. */
    weft_arena *arena;
    bool is_guarded; /* By the statement's guards. */
    bool is_untried; /* Nobody has sent it yet. */
    bool is_owed;    /* An earlier part has been applied. */

    /* Filled in. */
    bool may_be_repeated;
    weft_error *failure; /* What the client is to be told, in the arena; or NULL. */
    bool is_refused;     /* No further part is to follow. */
} applying;

/* Fails if it is to be tried again later. */
weft_status applying_run(applying *self, weft_error *error);

#endif
