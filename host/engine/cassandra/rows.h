/* Writes whole rows under the leader's stamps: those of derived tables, and Weft's own records. */
#ifndef HOST_ENGINE_CASSANDRA_ROWS_H
#define HOST_ENGINE_CASSANDRA_ROWS_H

#include "host/engine/engine.h"

/* Effects of the kinds EFFECT_PUT_ROW and EFFECT_REMOVE_ROW. Starts as {0}, and grows in an arena. */
typedef struct row_list {
    effect *items;
    size_t count;
} row_list;

static inline void row_list_add(row_list *self, effect added, weft_arena *arena) {
    WEFT_ARENA_PUSH(arena, self->items, self->count, added);
}

/* Writes each row at QUORUM with the stamp `first` plus its position, or with new stamps if that is 0.
 * Repeats for as long as the lease and its patience last. Rows of a dropped table are left out. */
weft_status rows_write(row_list rows, int64_t first, weft_arena *arena, weft_error *error);

/* The same, with new stamps, but first in one attempt with other threads' rows: an index has few partitions,
 * and a node takes the writes to each in turn. If that fails, this thread goes on by itself. */
weft_status rows_write_shared(row_list rows, weft_arena *arena, weft_error *error);

/* One attempt, with the stamp of this host's clock, for a record that needs no lease. */
weft_status rows_write_unled(effect row, weft_arena *arena, weft_error *error);

/* Whether to sweep around a row once it is gone: true for one row in several hundred, so that a long
 * run of tombstones is all but sure to be swept. */
bool rows_sample(void);

/* Covers the tombstones between the live neighbours of a row that is gone with one range tombstone,
 * which Cassandra counts once. Every row with a stamp up to `settled` must have been written. */
weft_status rows_sweep(const weft_table *table, const weft_bytes *key, int64_t settled, weft_arena *arena,
                       weft_error *error);

#endif
