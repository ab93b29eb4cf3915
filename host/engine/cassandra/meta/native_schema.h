/* The cluster's own schema, read from system_schema as drafts of Weft's definitions. */
#ifndef HOST_ENGINE_CASSANDRA_META_NATIVE_SCHEMA_H
#define HOST_ENGINE_CASSANDRA_META_NATIVE_SCHEMA_H

#include "host/engine/engine.h"
#include "host/protocol/client.h"

/* Each is the rows of one table of system_schema, in order of keyspace and name. */
typedef struct native_rows {
    const column_spec *columns;
    size_t width;
    const weft_bytes **rows;
    size_t count;
} native_rows;

typedef struct native_schema {
    const engine_host *host; /* Set by the caller. */
    native_rows keyspaces, types, tables, views, columns, masks, indexes, functions, aggregates, dropped;
    native_rows written; /* Of `columns`: the two names, and as `time` when each row was written. */
    weft_arena *arena;
} native_schema;

/* Leaves out Cassandra's own keyspaces, Weft's, and any whose name the host has for itself. */
weft_status native_read(native_schema *self, weft_arena *arena, weft_error *error);

/* A column of the row at `index`; and the same as a string, which is "" for null. */
weft_bytes native_value(const native_rows *rows, size_t index, const char *column);
const char *native_text(const native_schema *self, const native_rows *rows, size_t index, const char *column);

/* Whether there is a row for the keyspace and, unless `name` is NULL, for that object of it. */
bool native_lists(const native_rows *rows, const char *keyspace_name, const char *name);

/* Each drafts the row at `index`. The last two take user types from the catalog, and fail with the
 * reason if Weft cannot represent it. A table's names and ids are set even then; no column has an id. */
keyspace native_keyspace(const native_schema *self, size_t index);
weft_status native_type(const native_schema *self, size_t index, weft_type *draft, weft_error *error);
weft_status native_table(const native_schema *self, size_t index, weft_table *draft, weft_error *error);

uint64_t native_table_id(const native_schema *self, size_t index);

/* When the oldest of a table's columns was defined; and when a name was last dropped, or NO_TIMESTAMP. */
int64_t native_creation_time(const native_schema *self, const weft_table *table);
int64_t native_drop_time(const native_schema *self, const weft_table *table, const char *column);

/* Weft's id for the table that has this one in Cassandra. */
uint64_t native_id(const uint8_t uuid[16]);

#endif
