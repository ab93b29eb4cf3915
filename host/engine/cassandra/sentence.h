/* A CQL statement that is being put together. Names are always quoted and values always bound, so
 * nothing of a user's is ever read as CQL. */
#ifndef HOST_ENGINE_CASSANDRA_SENTENCE_H
#define HOST_ENGINE_CASSANDRA_SENTENCE_H

#include "host/wire/client.h"

/* Starts as {arena}. */
typedef struct sentence {
    weft_arena *arena;
    weft_buf text;
    weft_bytes *values;
    size_t value_count;
} sentence;

void sentence_say(sentence *self, const char *words);

/* Each says `words` first. */
void sentence_name(sentence *self, const char *words, const char *name);
void sentence_table(sentence *self, const char *words, const weft_table *table);
void sentence_bind(sentence *self, const char *words, weft_bytes value);
void sentence_number(sentence *self, const char *words, int64_t number, size_t width);

/* The names of the table's first `count` columns, with commas between them. */
void sentence_columns(sentence *self, const char *words, const weft_table *table, size_t count);

/* " WHERE" and the first `count` columns of the key. */
void sentence_where(sentence *self, const weft_table *table, const weft_bytes *key, size_t count);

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

/* Goes on from a sentence_where of the partition key. */
void sentence_span(sentence *self, const weft_table *table, const span *rows);

/* The finished statement, in the arena. */
client_statement *sentence_end(sentence *self);

/* The name that Cassandra knows a table by. A derived table's does not change when it is renamed. */
enum { NATIVE_NAME_SIZE = 24 };
const char *native_name(const weft_table *table, char room[NATIVE_NAME_SIZE]);

#endif
