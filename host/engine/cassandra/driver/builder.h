/* A CQL statement that is being put together. Names are always quoted and values always bound, so
 * nothing of a user's is ever read as CQL. */
#ifndef HOST_ENGINE_CASSANDRA_DRIVER_BUILDER_H
#define HOST_ENGINE_CASSANDRA_DRIVER_BUILDER_H

#include "host/protocol/client.h"

/* Starts as {arena}. */
typedef struct cql_builder {
    weft_arena *arena;
    weft_buf text;
    weft_bytes *values;
    size_t value_count;
} cql_builder;

void builder_add(cql_builder *self, const char *text);

/* Each appends `text` first. */
void builder_name(cql_builder *self, const char *text, const char *name);
void builder_table(cql_builder *self, const char *text, const weft_table *table);
void builder_bind(cql_builder *self, const char *text, weft_bytes value);
void builder_number(cql_builder *self, const char *text, int64_t number, size_t width);

/* The names of the table's first `count` columns, with commas between them. */
void builder_columns(cql_builder *self, const char *text, const weft_table *table, size_t count);

/* " WHERE" and the first `count` columns of the key. */
void builder_where(cql_builder *self, const weft_table *table, const weft_bytes *key, size_t count);

/* Rows of a partition that one WHERE can name: those that begin with `prefix`, and whose next
 * clustering values lie between two bounds, over columns that all run the same way. */
typedef struct span {
    const weft_bytes *prefix;
    size_t prefix_count;
    weft_bound start, end; /* In the table's order, without the prefix. */
} span;

/* Splits the rows between two bounds into spans, in the table's order. Returns how many. */
size_t spans_between(const weft_table *table, weft_bound start, weft_bound end, span **spans,
                     weft_arena *arena);

/* Goes on from a builder_where of the partition key. */
void builder_span(cql_builder *self, const weft_table *table, const span *rows);

/* The finished statement, in the arena. */
client_statement *builder_finish(cql_builder *self);

/* The name that Cassandra knows a table by. A derived table's does not change when it is renamed. */
enum { NATIVE_NAME_SIZE = 24 };
const char *native_name(const weft_table *table, char room[NATIVE_NAME_SIZE]);

#endif
