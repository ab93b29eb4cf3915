/* What a SELECT asks Cassandra for, and the rows and cells that its answer comes to. */
#ifndef HOST_ENGINE_CASSANDRA_DATA_SELECTION_H
#define HOST_ENGINE_CASSANDRA_DATA_SELECTION_H

#include "host/engine/cassandra/driver/builder.h"

typedef struct selection {
    const weft_table *table;
    bool cells; /* Timestamps and TTLs too. */
    weft_arena *arena;
} selection;

/* "SELECT ... FROM table". Returns how many columns that is. */
size_t selection_append(const selection *self, cql_builder *out);

/* Fails if one row of the answer is not of the table's types, as after a change not yet noticed. */
weft_status selection_check(const selection *self, const weft_bytes *answer, weft_error *error);

/* The resolved row, or static row, in one row of an answer that came at `now`. NULL if the answer has
 * no such part. */
weft_row *selection_row(const selection *self, const weft_bytes *answer, bool is_static,
                        const weft_row *statics, int64_t now);

#endif
