/* A mirror: a sink made of an SQL dialect (weft/sink_sql.h). docs/format.md has the tables that it keeps
 * beside the mirror's own.
 *
 *     mirror.c       its settings
 *     claim.c        whose the table is, and whether it is as Weft left it
 *     layout.c       making and altering it
 *     apply.c        writing its rows
 *     spelling.c     keys that are two in CQL and one in SQL
 *     sweep.c        finding the rows that a copy or a verification did not meet
 *     compare.c      a verification
 *     sql.c          running statements */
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
    const char *copied_table, *compared_table, *spellings_table;
    const weft_node *search_node;
    const char **search;
    size_t search_count;
    weft_arena settings;

    /* As last committed, and read again at each connection. */
    weft_link *link;
    weft_position position;
    layout layout;
    bool copying, comparing;  /* The table of keys that are copied, or compared, exists. */
    bool spelled;             /* So does that of spellings. */
    const char *strict_words; /* What the dialect's query of that name gave, or "". */
    bool guarded;
    bool has_rows; /* For certain, unless something else has removed them. */
    weft_arena session;

    uint64_t rows_met; /* Compared or written since a verification began, and so no fewer than are right. */
    bool has_strays;   /* It had more rows than that. */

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

/* Runs a query of the dialect's about a table, such as `column_names`. */
weft_status sql_ask(mirror *self, const char *query, const char *table, weft_sql_statement *answer,
                    weft_error *error);

/* Runs a statement that has no parameters, and keeps its results. */
weft_status sql_select(mirror *self, const char *text, weft_sql_statement *answer, weft_error *error);

/* A statement's rows with their first `width` values, and then a number. */
weft_sql_statement sql_numbered(mirror *self, const weft_sql_statement *rows, size_t width,
                                const int64_t *numbers);

void sql_add_row(mirror *self, weft_sql_statement *to, const weft_bytes *values);

/* Sets `columns->results` to the names of a table's columns: none if there is no such table. */
weft_status sql_column_names(mirror *self, const char *table, weft_sql_statement *columns, weft_error *error);

/* Whether any row of the mirror meets an SQL condition. */
weft_status sql_has_rows(mirror *self, const char *condition, bool *any, weft_error *error);

/* Returns `pattern` once for each column from `from` up to `to`, with `separator` between. In the
 * pattern, @ stands for the column's quoted name, % for its type and # for its place from 1. */
const char *sql_each(mirror *self, const layout *of, size_t from, size_t to, const char *pattern,
                     const char *separator);

/* claim.c */

weft_status mirror_connect(void *context, weft_link *link, weft_error *error);
weft_status mirror_probe(void *context, weft_error *error);

/* Runs `before (the mirror's id, as c1) AS given after`. */
weft_status mirror_run(mirror *self, const char *before, const char *after, weft_error *error);

/* Within a transaction, moves the stored position on, provided that it is where this connection left
 * it. That shuts out a rival, and a predecessor whose last transaction is still under way. */
weft_status mirror_advance(mirror *self, weft_position to, weft_error *error);

/* apply.c */

/* Fails with WEFT_INVALID if the mirror cannot hold the first `count` values of a row. */
weft_status mirror_holds(const mirror *self, const weft_shape *of, const weft_bytes *values, size_t count,
                         weft_error *error);

weft_status mirror_apply(void *context, const weft_delivery *delivery, weft_error *error);

/* compare.c */

weft_status mirror_verify(void *context, const weft_verification *step, weft_error *error);

/* sweep.c. `keys` names a table of keys. All but sweep_note_each are called within a transaction. */

weft_status sweep_begin(mirror *self, const char *keys, weft_error *error);
weft_status sweep_note(mirror *self, const char *keys, weft_sql_statement rows, weft_error *error);

/* Notes keys in transactions of its own, and passes over those that the mirror cannot have. */
weft_status sweep_note_each(mirror *self, const char *keys, const weft_shape *of,
                            const weft_bytes *const *rows, size_t count, weft_error *error);

/* Returns `FROM ... WHERE ...` for the mirror's rows whose keys are not noted. */
const char *sweep_unmet(mirror *self, const char *keys);

/* spelling.c. Each is called within a transaction. All but the first are only for a mirror that is `spelled`.
 */

weft_status spelling_prepare(mirror *self, const weft_shape *of, weft_error *error);

/* Fails with WEFT_INVALID if one of the rows would replace that of another key. */
weft_status spelling_claim(mirror *self, const weft_shape *of, const weft_sql_statement *rows,
                           weft_error *error);

/* Adds each row's spelling to it, and returns an SQL condition to follow others: that the row of the
 * mirror whose key is `key`, a pattern of sql_each, is not of another spelling. */
const char *spelling_condition(mirror *self, const weft_shape *of, weft_sql_statement *rows, const char *key);

/* `keys` have been through spelling_condition. */
weft_status spelling_release(mirror *self, weft_sql_statement *keys, weft_error *error);

/* layout.c. All but the first are called within a transaction. */

bool layout_same_name(const mirror *self, const char *a, const char *b);

weft_status layout_load(mirror *self, weft_error *error);

/* Removes what is left of a mirror whose table is gone. */
weft_status layout_forget(mirror *self, weft_error *error);

/* Fails if the table's columns or search are not as Weft left them. A `thorough` check may read every row. */
weft_status layout_check(mirror *self, bool thorough, weft_error *error);

/* Mends that, or leaves it to the next layout_apply, and says whether values may have been lost. */
weft_status layout_mend(mirror *self, bool *lost, weft_error *error);

/* Brings its search in step with rows that others may have written. */
weft_status layout_refresh_search(mirror *self, weft_error *error);

/* Puts a guard on the table, if the dialect can. */
weft_status layout_guard(mirror *self, weft_error *error);

/* Makes or alters the table to hold rows of this shape. */
weft_status layout_apply(mirror *self, const weft_shape *of, weft_error *error);

#endif
