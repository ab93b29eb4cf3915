/* Intents and rows as bytes. Tables and columns go by their ids, and are read back as they are now:
 * what has been dropped since is left out. */
#ifndef HOST_ENGINE_CASSANDRA_CODEC_H
#define HOST_ENGINE_CASSANDRA_CODEC_H

#include "host/engine/cassandra/rows.h"

typedef struct mutation_list {
    weft_mutation **items;
    size_t count;
} mutation_list;

/* What an intent stands for: either mutations, or rows that have their stamps. */
typedef struct promise {
    int64_t term;            /* In which it was first made. */
    mutation_list part;      /* May have been applied... */
    const weft_row **before; /* ...to these rows, in the order of sightings. */
    size_t before_count;
    mutation_list rest; /* To be applied afterwards. */

    row_list rows;
    int64_t first_stamp;
} promise;

weft_bytes promise_encode(const promise *self, weft_arena *arena);
weft_status promise_decode(weft_bytes encoded, promise *self, weft_arena *arena, weft_error *error);

/* A table's id and the first `count` values of a row. */
void values_encode(const weft_table *table, const weft_bytes *values, size_t count, weft_buf *out);

/* The values, with null for the rest of the table's columns. `*table` is NULL if it is gone. */
weft_bytes *values_decode(weft_reader *reader, const weft_table **table, weft_arena *arena);

/* A row's own cells. Decoding resolves it with all of them live, and yields NULL if its table is gone. */
void row_encode_cells(const weft_row *row, weft_buf *out);
weft_row *row_decode_cells(weft_reader *reader, weft_arena *arena);

#endif
