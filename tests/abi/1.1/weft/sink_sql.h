/* A sink for an SQL database supplies a connection and a dialect, and the trigger plugin keeps the
 * mirror: it makes and alters the table, applies each delivery in one transaction with its
 * position, and removes the rows that a copy did not bring. It reads `table`, `search` and `history`
 * under "with". The database must know "quoted" names, the types text and bigint, row values, ON CONFLICT,
 * UPDATE FROM, CAST and RETURNING, and must be able to alter a table within a transaction.
 *
 * The caveats of sink.h hold. The sink's `connect` and `disconnect` open and close the connection,
 * and closing must roll back. Its `probe` is called outside any transaction, before the mirror's own. The
 * mirror fills in the link, but for `retry_after_milliseconds`. */
#ifndef WEFT_SINK_SQL_H
#define WEFT_SINK_SQL_H

#include <weft/sink.h>

/* A statement, and the rows that its `given` query stands for. Values never appear in its text. All
 * of it is the mirror's, and lives until `run` returns. */
typedef struct weft_sql_statement {
    size_t size;
    const char *text;
    const weft_type *const *types; /* `width` of them. */
    size_t width;                  /* 0 if it has no `given`. */
    const weft_bytes *const *rows; /* Each begins with `width` values; see weft_sql_is_null. */
    size_t row_count;              /* At least 1 if it has a `given`. No two rows have one key. */

    /* `run` appends the values of the result, row after row, as text in `arena`. None is null. */
    weft_arena *arena;
    const char **results;
    size_t result_count;
} weft_sql_statement;

typedef enum weft_sql_guard {
    WEFT_GUARD_INTACT,
    WEFT_GUARD_ABSENT,    /* Or it has been turned off, or has come with a copy of the table. */
    WEFT_GUARD_FORBIDDEN, /* The sink may not put one on this table. */
} weft_sql_guard;

/* Each `self` is what the sink's `configure` returned. A function without one can be called by
 * several triggers at once. All is required that is not called optional. */
typedef struct weft_sql_dialect {
    size_t size;

    size_t longest_name;               /* In bytes, and at least 63. */
    bool names_ignore_case;            /* Of ASCII letters. */
    const char *const *reserved_names; /* Optional: what a column cannot be called. Ends with NULL. */

    const char *begin;       /* Begins a transaction that will write. */
    const char *lock_schema; /* Optional: keeps others from creating the same table meanwhile. */

    /* Selects the column names of the table whose name is in column c1 of the table `given`, and no
     * row if there is no such table. */
    const char *column_names;

    /* Appends the type of the column that holds values of `type`. Never change an answer: a mirror's
     * column is dropped and made again when its type differs. */
    void (*type_name)(const weft_type *type, weft_buf *out);

    /* Optional. Fails with WEFT_INVALID for a value, not null, that its column cannot hold. */
    weft_status (*holds)(const weft_type *type, weft_bytes value, bool in_key, weft_error *error);

    /* Appends a SELECT of parameters that yields a statement's rows, in columns c1, c2 and so on. `run`
     * may bind all the rows at once, or run the statement for each. */
    void (*given)(const weft_type *const *types, size_t width, weft_buf *out);

    /* Runs one statement. Fails with WEFT_INVALID when the database refuses the values themselves, and
     * must then be able to run ROLLBACK. */
    weft_status (*run)(void *self, weft_sql_statement *statement, weft_error *error);

    /* Optional, as a pair: without them, `search` is no setting. Within a transaction, they add
     * full-text search over these columns of a table, whose rows it must follow from then on, and
     * remove it, even if the table is gone. The names are not quoted. */
    weft_status (*add_search)(void *self, const char *table, const char *const *columns,
                              const weft_type *const *types, size_t count, weft_error *error);
    weft_status (*drop_search)(void *self, const char *table, weft_error *error);

    /* Since ABI 1.1, and all optional. Functions are called within a transaction, except `fits`. */

    const char *begin_reading; /* Begins a transaction that waits for no writer. */

    /* As a pair. As `column_names`, but each name is followed by the column's type; and whether a column of
     * the type `found` keeps all that one of `wanted`, which is from `type_name`, does. */
    const char *column_types;
    bool (*suits)(const char *wanted, const char *found);
    bool can_retype; /* It knows ALTER COLUMN ... TYPE ... USING. */

    /* As `column_names`, but only those that something follows, so that changing one or deleting its row
     * could change another table: all of them, if the user has a trigger there. To let rows swap unique
     * values, the others may be null for a moment; and if there are none, rows may be deleted and put back.
     * Without it, neither is done. */
    const char *referrers;

    /* As `holds`, for what depends on the sink's settings. */
    weft_status (*fits)(void *self, const weft_type *type, weft_bytes value, weft_error *error);

    /* Says whether all that `add_search` made is still there. If not, it is dropped and added again. */
    weft_status (*has_search)(void *self, const char *table, bool *whole, weft_error *error);

    /* As a pair. A guard notes that something other than a sink has inserted or deleted rows of the table, or
     * changed these columns. Such a transaction leaves a row in weft_mirror_edits with `mirror` as given,
     * any `writer`, and `examined` 0. `add_guard` replaces an earlier one. */
    weft_status (*add_guard)(void *self, const char *table, const char *mirror, const char *const *columns,
                             size_t count, weft_error *error);
    weft_status (*find_guard)(void *self, const char *table, weft_sql_guard *found, weft_error *error);

    /* Makes what people need in order to query columns of these types, unless that is there. */
    weft_status (*add_functions)(void *self, const weft_type *const *types, size_t count, weft_error *error);

    /* Indexes the table's rows for search afresh, before a resync or a repair: for a search that others'
     * writes can leave out of step. */
    weft_status (*refresh_search)(void *self, const char *table, weft_error *error);

    /* As `column_names`, but selects at most one text: words to follow INSERT and UPDATE, without which this
     * table would settle a conflict by dropping or changing a row. */
    const char *strict_words;

    /* Follows a text column in ON CONFLICT, so that no index that holds different texts equal is taken. */
    const char *exact_collation;

    /* As `has_search`, and asked after it, for what takes a pass over the table to tell. */
    weft_status (*search_has_rows)(void *self, const char *table, bool *whole, weft_error *error);

    /* Selects two names for each foreign key that is enforced: the table that has it, and the table to which
     * it refers. Several mirrors are then written and copied in an order that suits them. */
    const char *foreign_keys;
} weft_sql_dialect;

/* Returns `name` as a quoted SQL name, in `arena`. */
static inline const char *weft_sql_quoted(const char *name, weft_arena *arena) {
    weft_buf quoted = {NULL, 0, 0};
    weft_buf_add_str(&quoted, "\"");
    for (; *name; name++)
        weft_buf_add(&quoted, *name == '"' ? weft_bytes_str("\"\"") : weft_bytes_of(name, 1));
    weft_buf_add_str(&quoted, "\"");
    return (const char *)weft_arena_take(arena, &quoted).data;
}

/* SQL has nothing like CQL's empty number, date or tuple, so those are null too. */
static inline bool weft_sql_is_null(const weft_type *type, weft_bytes value) {
    if (value.len || !value.data)
        return !value.data;
    weft_kind kind = weft->type->kind(type);
    return kind != WEFT_TEXT && kind != WEFT_ASCII && kind != WEFT_BLOB;
}

/* The number in a float or a double. */
static inline double weft_sql_real(weft_bytes value) {
    union {
        int64_t bits;
        double number;
    } wide = {weft_bytes_int(value)};
    union {
        int32_t bits;
        float number;
    } narrow = {(int32_t)wide.bits};
    return value.len == sizeof narrow ? narrow.number : wide.number;
}

#endif
