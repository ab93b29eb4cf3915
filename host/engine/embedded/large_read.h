/* Reading the cells of large columns (host/model/large.h), each of which has a key in FAMILY_LARGE. */
#ifndef HOST_ENGINE_EMBEDDED_LARGE_READ_H
#define HOST_ENGINE_EMBEDDED_LARGE_READ_H

#include "host/engine/embedded/fetch.h"
#include "host/model/large.h"

/* A large column as it is stored, and what has been read of it. */
typedef struct stored_column {
    large_column summary;
    cell_list all, live;
    weft_bytes *keys; /* Those of `all`. */
    bool has_all, has_live;
} stored_column;

typedef struct stored_columns {
    large_source source; /* First. */
    embedded *self;
    const weft_table *table;
    const snapshot *moment;
    weft_error **fault;
    stored_column *items;
    size_t count, bytes_read;
} stored_columns;

/* Lets a row that has just been decoded bring in its large columns. `fault` is as engine_lazy's. */
void large_attach(weft_row *row, embedded *self, const snapshot *moment, weft_error **fault,
                  weft_arena *arena);

/* For a row that outlives the snapshot or the `fault` that it was given. */
void large_hand_over(weft_row *row, const snapshot *moment, weft_error **fault);

static inline size_t large_bytes_read(const weft_row *row) {
    return row->source ? ((const stored_columns *)row->source)->bytes_read : 0;
}

#endif
