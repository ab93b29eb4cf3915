/* Expanding an edit into the cells that it writes, as Cassandra does. */
#ifndef HOST_MODEL_EXPAND_H
#define HOST_MODEL_EXPAND_H

#include "host/model/mutation.h"

/* In place of a TTL: the cell is an amount to add to a counter. */
enum { COUNTER_DELTA = -1 };

typedef struct expansion {
    const weft_row *stored; /* The row before the batch, against which list positions count. */
    int64_t now;            /* In seconds. */
    weft_arena *arena;
    cell *cells; /* In no order. */
    size_t count;

    /* The live cells of the list that was last edited by position or by value. */
    const weft_column *listed_column;
    const cell **listed;
    size_t listed_count;
} expansion;

/* Adds the edit's cells. Fails with WEFT_INVALID for a list index that is out of range. */
weft_status expand_edit(expansion *into, const edit *change, weft_error *error);

/* A value, or with null a tombstone, written at `now`. */
cell cell_new(weft_bytes value, int64_t timestamp, int32_t ttl, int64_t now);

#endif
