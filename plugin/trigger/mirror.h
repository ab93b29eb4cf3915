/* A mirror: a sink made of an SQL dialect (weft/sink_sql.h). Beside the mirror's own table the
 * database holds
 *
 *     weft_mirrors           whose each mirror is, and its position
 *     weft_mirror_columns    its layout: the columns that Weft made, and so may alter
 *     weft_seen_HASH         during a resync, the keys that it has brought so far
 *
 * mirror.c claims the table, layout.c makes and alters it, apply.c writes its rows, and sql.c runs
 * the statements. */
#ifndef TRIGGER_MIRROR_H
#define TRIGGER_MIRROR_H

#include <weft/plugin.h>
#include <weft/sink_sql.h>

enum { MIRROR_LONGEST_NAME = 63 }; /* Of its table. Every dialect can take that. */

extern const weft_sink mirror_sink;

/* Returns the `self` for mirror_sink, which takes over the dialect's. */
void *mirror_new(const weft_sink *database, void *database_self, const weft_node *entry,
                 const char *trigger_name, const char *default_table);

typedef struct layout_column {
    const char *source; /* Its name in CQL... */
    const char *name;   /* ...and in SQL, which differs only where it must. */
    const char *type;
    bool searched;
} layout_column;

typedef struct layout {
    layout_column *columns;
    size_t count; /* 0 until the table is made. */
    size_t key_count;
} layout;

typedef struct mirror {
    const weft_sink *database;
    const weft_sql_dialect *sql;
    void *database_self;
    const char *trigger_name;
    const char *table, *quoted_table;
    const char *id; /* The table's name as the database compares it. */
    const char *seen_table;
    const weft_node *search_node;
    const char **search;
    size_t search_count;
    weft_arena settings;

    /* As last committed, and read again at each connection. */
    weft_position position;
    layout layout;
    bool sweeping; /* The table of seen keys exists. */
    weft_arena session;

    weft_arena scratch; /* Of one call. */
} mirror;

/* sql.c. Results and texts are in the mirror's scratch arena. */

/* Runs a statement that has no parameters. */
WEFT_PRINTF(3, 4) weft_status sql_do(mirror *self, weft_error *error, const char *format, ...);

/* Runs `before (SELECT the statement's rows) AS given after`. */
weft_status sql_run(mirror *self, const char *before, const char *after, weft_sql_statement *statement,
                    weft_error *error);

/* Returns a statement whose one row is of texts and int64_ts, as the letters t and i of `kinds` say. */
weft_sql_statement sql_row(mirror *self, const char *kinds, ...);

/* Commits after WEFT_OK, and rolls back after WEFT_INVALID. After another failure the connection is
 * closed, which does as well. Frees the scratch arena, and returns the outcome. */
weft_status sql_end(mirror *self, weft_status status, weft_error *error);

/* Sets `columns->results` to the names of a table's columns: none if there is no such table. */
weft_status sql_column_names(mirror *self, const char *table, weft_sql_statement *columns, weft_error *error);

/* Whether any row of the mirror meets an SQL condition. */
weft_status sql_has_rows(mirror *self, const char *condition, bool *any, weft_error *error);

/* Returns `pattern` once for each column from `from` up to `to`, with `separator` between. In the
 * pattern, @ stands for the column's quoted name, % for its type and # for its place from 1. */
const char *sql_each(mirror *self, const layout *of, size_t from, size_t to, const char *pattern,
                     const char *separator);

/* apply.c */

/* Within a transaction, moves the stored position on, provided that it is where this connection left
 * it. That shuts out a rival, and a predecessor whose last transaction is still under way. */
weft_status mirror_advance(mirror *self, weft_position to, weft_error *error);

weft_status mirror_apply(void *context, const weft_delivery *delivery, weft_error *error);

/* layout.c. Each is called within a transaction. */

weft_status layout_load(mirror *self, weft_error *error);

/* Removes what is left of a mirror whose table is gone. */
weft_status layout_forget(mirror *self, weft_error *error);

/* Forgets the columns that somebody has dropped from the table, and says whether there were any. */
weft_status layout_forget_lost(mirror *self, bool *any, weft_error *error);

/* Makes or alters the table to hold rows of this shape. */
weft_status layout_apply(mirror *self, const weft_shape *of, weft_error *error);

#endif
