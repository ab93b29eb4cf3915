/* Sends mutations to the cluster, at the consistency level that they need. */
#ifndef HOST_ENGINE_CASSANDRA_DATA_APPLY_H
#define HOST_ENGINE_CASSANDRA_DATA_APPLY_H

#include "host/engine/cassandra/driver/levels.h"

/* Those of one partition are together. */
typedef struct mutation_list {
    weft_mutation **items;
    size_t count;
} mutation_list;

/* Whether applying them twice is the same as once. It is not where they add to a counter or change a list,
 * since Cassandra gives each element that it is sent a new place. */
bool mutations_are_repeatable(mutation_list batch);

bool mutations_share_partition(mutation_list batch);

/* One attempt at Weft's own level, a partition to a request. */
weft_status apply_mutations(weft_mutation *const *mutations, size_t count, weft_arena *arena,
                            weft_error *error);

/* The first attempt at a client's write. */
typedef struct first_attempt {
    mutation_list batch;
    engine_statement *statement; /* Or NULL. */
    cluster_level level;
    bool is_guarded; /* It is to be a lightweight transaction, on the statement's guards. */

    /* Filled in, when it has failed. */
    bool has_applied_some, is_in_doubt;
} first_attempt;

/* Fails, and sets the statement's `is_contended`, if a guard does not hold. */
weft_status apply_first(first_attempt *self, weft_arena *arena, weft_error *error);

#endif
