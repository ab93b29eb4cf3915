/* One trigger's PostgreSQL database, and the parts of the dialect that have files of their own. */
#ifndef POSTGRES_DATABASE_H
#define POSTGRES_DATABASE_H

#include "connection.h"

#define SEARCH_COLUMN "search_vector"

/* On in the sink's own transactions, which a guard lets pass. */
#define WRITING_SETTING "weft.writing"

typedef struct database {
    connection connection;
    const char *schema;
    bool cuts_nanoseconds;
    const char *begin; /* What is run in place of BEGIN. */
    weft_link *link;
    weft_arena arena;
} database;

/* postgres.c */

weft_status database_run(void *context, weft_sql_statement *statement, weft_error *error);
weft_status database_execute(database *self, const char *text, weft_arena *arena, weft_error *error);

/* Returns an SQL expression for a table's OID, which is null if there is no such table. */
const char *database_table_id(const char *table, weft_arena *arena);

/* search.c and guard.c. These are the dialect's. */

weft_status search_add(void *self, const char *table, const char *const *columns,
                       const weft_type *const *types, size_t count, weft_error *error);
weft_status search_drop(void *self, const char *table, weft_error *error);
weft_status search_find(void *self, const char *table, bool *whole, weft_error *error);

weft_status guard_add(void *self, const char *table, const char *mirror, const char *const *columns,
                      size_t count, weft_error *error);
weft_status guard_find(void *self, const char *table, weft_sql_guard *found, weft_error *error);

#endif
