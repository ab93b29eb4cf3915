/* Intents and rows as bytes. Tables and columns go by their ids, and are read back as they are now:
 * what has been dropped since is left out. */
#ifndef HOST_ENGINE_CASSANDRA_LEADER_CODEC_H
#define HOST_ENGINE_CASSANDRA_LEADER_CODEC_H

#include "host/engine/cassandra/data/row_pairs.h"
#include "host/engine/cassandra/leader/metadata.h"

/* What an intent stands for: either mutations, or rows that have their stamps. */
typedef struct intent_body {
    int64_t term;       /* In which it was first made. */
    mutation_list part; /* May have been applied... */
    row_pairs seen;     /* ...to these rows. Only each `before` is recorded. */
    bool is_guarded;    /* `part` went as a lightweight transaction. */
    mutation_list rest; /* To be applied afterwards. */

    row_list rows;
    int64_t first_stamp; /* Or 0 for the rows of a part, which come before `rest` and take new stamps. */

    weft_bytes description; /* The store's: see engine_write. */
} intent_body;

weft_bytes intent_body_encode(const intent_body *self, weft_arena *arena);
weft_status intent_body_decode(weft_bytes encoded, intent_body *self, weft_arena *arena, weft_error *error);

/* A table's id and the first `count` values of a row. */
void values_encode(const weft_table *table, const weft_bytes *values, size_t count, weft_buf *out);

/* The values, with null for the rest of the table's columns. `*table` is NULL if it is gone. */
weft_bytes *values_decode(weft_reader *reader, const weft_table **table, weft_arena *arena);

/* A row's own cells. Decoding resolves it with all of them live, and yields NULL if its table is gone. */
void row_encode_cells(const weft_row *row, weft_buf *out);
weft_row *row_decode_cells(weft_reader *reader, weft_arena *arena);

#endif
