/* The query.plan join point: serving a SELECT that the primary key cannot.
 *
 * Advice runs for each page, with the values bound, and may make offers. The host takes the best:
 * one that gives the order asked for, then the one that claims most, then the cheapest. Its cursor
 * only names candidates. The host fetches each row, asks the cursor to confirm it, and checks every
 * restriction itself, so a stale candidate cannot give a wrong row. Only with `fill` does a cursor
 * answer for a row itself. */
#ifndef WEFT_QUERY_H
#define WEFT_QUERY_H

#include <weft/table.h>

/* Leave unclaimed an operator that you do not know. */
typedef enum weft_operator {
    WEFT_EQ,
    WEFT_IN,
    WEFT_LT,
    WEFT_LE,
    WEFT_GT,
    WEFT_GE,
    WEFT_PREFIX,   /* LIKE 'abc%'; the value is the prefix. */
    WEFT_CONTAINS, /* One of a multi-valued expression's values is equal. */

    /* Since 1.1. These have no values. */
    WEFT_IS_NULL,
    WEFT_IS_NOT_NULL,

    WEFT_NE, /* Since 1.1. Only in conditions (function.h). */
} weft_operator;

/* `tags CONTAINS x` arrives as values(tags), `m CONTAINS KEY k` as keys(m), and `m[k] = v` as
 * entries(m), each with WEFT_CONTAINS. Null satisfies only WEFT_IS_NULL. May grow. */
typedef struct weft_restriction {
    const weft_expr *expr;
    weft_operator op;
    const weft_bytes *values; /* None is null. One; or for WEFT_IN any number, sorted and distinct. */
    size_t value_count;

    /* Since 1.1. Of a slice such as `(a, b) < (1, 2)`: its columns and then NULL. No field of the value is
     * null. The first column that differs decides, and fails the row if it is null. Otherwise NULL. */
    const weft_column *const *tuple;
} weft_restriction;

/* One part of the ORDER BY. May grow. */
typedef struct weft_ordering {
    const weft_expr *expr;
    bool descending;
} weft_ordering;

/* Its memory is the cursor's, and lives until the next call of `next`. */
typedef struct weft_candidate {
    const weft_bytes *key; /* The row's primary key. */
    const void *entry;     /* The cursor's own. */
} weft_candidate;

/* One thread uses a cursor, within one statement. Each callback receives the offer's `cursor`, and
 * its error fails the statement. */
typedef struct weft_cursor_ops {
    size_t size;

    /* Begins after a position, or at the start if that is null. The position comes back from the
     * client, perhaps after a reload: fail with WEFT_INVALID if it is not one of this cursor's. */
    weft_status (*open)(void *cursor, weft_bytes after, weft_error *error);

    /* Gives between one and `wanted` candidates, or none at the end. */
    weft_status (*next)(void *cursor, size_t wanted, const weft_candidate **candidates, size_t *count,
                        weft_error *error);

    /* Says whether `row`, as it is now, is due at this candidate. A row that has several candidates
     * is confirmed for one of them only. */
    weft_status (*confirm)(void *cursor, const weft_candidate *candidate, const weft_row *row, bool *due,
                           weft_error *error);

    /* Appends the candidate's position, for the client's paging state. */
    void (*position)(void *cursor, const weft_candidate *candidate, weft_buf *out);

    /* Optional. Called once for every offer, whether or not it was taken or opened. */
    void (*close)(void *cursor);

    /* Since 1.1, and optional. Whether `next` is known to have no more. With this, `open` may be called again
     * to start afresh: among offers that seek different restrictions the host reads a few candidates of each
     * in turn, and takes the first to finish. */
    bool (*is_finished)(void *cursor);

    /* Since 1.1, and optional. Spares the host a fetch: sets a value for each of the offer's `held`, and
     * vouches that at the second `now` the row has them, is due at this candidate, and meets each `sought`
     * restriction on other columns. They live as the candidate does. Return false to have the row fetched. */
    bool (*fill)(void *cursor, const weft_candidate *candidate, int64_t now, weft_bytes *values);

    /* Since 1.1, and optional. For EXPLAIN: warns the request if another declaration would make the query
     * much cheaper. `lacking` are the columns for which rows are fetched, if holding those would be enough.
     */
    void (*explain)(void *cursor, weft_request *request, const weft_column *const *lacking, size_t count);
} weft_cursor_ops;

typedef struct weft_offer {
    size_t size;
    const char *name; /* For EXPLAIN, and to find the same offer for the next page. */
    uint64_t claimed; /* Bit i: every row that meets restriction i and the others claimed is named. */
    bool ordered;     /* Candidates come in the order of the query's ORDER BY. */
    uint32_t cost;    /* Decides between offers that are otherwise equal; lower is better. */

    /* Optional, by restriction: NULL, or an expression of that restriction's column through which
     * the host passes both sides before it compares them, as a case-insensitive index needs. */
    const weft_expr *const *compare_through;

    const weft_cursor_ops *ops;
    void *cursor;

    /* Since 1.1. Expressions of all the columns outside the primary key by which the cursor finds and orders
     * its candidates. Where read advice conceals any column, an offer without them is not taken. */
    const weft_expr *const *keys;
    size_t key_count;

    /* The rest is since 1.1, and may all be zero. */
    uint64_t sought;       /* Those of `claimed` by which the cursor narrows its candidates. */
    uint8_t variant;       /* Tells apart offers of one name. */
    bool grouped;          /* The rows of each group of the GROUP BY come together. */
    bool in_table_order;   /* Candidates come as a scan would give their rows. */
    bool whole_partitions; /* Each stands for all rows of its partition, and is confirmed on the first. */
    bool in_shared_order;  /* Rows come in the same order as from this plugin's other offers that set it. */
    const weft_column *const *held; /* The columns outside the primary key that `fill` gives. */
    size_t held_count;
} weft_offer;

/* Since 1.1. A materialized view comes to schema advice as a CREATE INDEX of the class "materialized view",
 * whose targets are the view's key, with the options `partition`, `include` and `where`. For a SELECT from
 * it, query.plan runs for the instance that claimed that, with the view as the table and no restrictions.
 * That table's owner is "materialized view", and its columns have the ids of its base's. The host plans the
 * query itself, and reads these entries. */
typedef struct weft_view_offer {
    size_t size;

    /* A derived table of the base that has an entry for every row of the view. Its key begins with the
     * view's, in the same order; any further columns of it are ascending blobs. */
    const weft_table *entries;

    /* Expressions of the base that choose and order the rows. Where read advice conceals a column of one,
     * the query is refused. They live until `close`. */
    const weft_expr *const *keys;
    size_t key_count;

    void *context;

    /* Sets the view's values, by position, from an entry's. Returns false unless those are all exact at
     * `now`, in seconds. The base's key must be among them even so: the host then fetches that row, and has
     * `confirm` say whether it belongs in the view. */
    bool (*unpack)(void *context, const weft_bytes *entry, int64_t now, weft_bytes *values);
    weft_status (*confirm)(void *context, const weft_row *row, bool *due, weft_arena *arena,
                           weft_error *error);

    void (*close)(void *context); /* Optional. */
} weft_view_offer;

struct weft_query_api {
    size_t size;

    const weft_table *(*table)(const weft_query *query);

    /* The restrictions that a cursor could claim, at most 64, and the ORDER BY. NULL past the last. */
    const weft_restriction *(*restriction)(const weft_query *query, size_t index);
    const weft_ordering *(*ordering)(const weft_query *query, size_t index);

    /* The statement's memory, and the view from which the host will fetch the candidates. These,
     * and the query, live until the offers are closed. */
    weft_arena *(*arena)(weft_query *query);
    weft_view *(*view)(weft_query *query);

    /* Copies the offer, with its name, `ops` and arrays; `cursor` stays yours until `close`.
     * An offer without its sizes or a required callback is logged and ignored. */
    void (*offer)(weft_query *query, const weft_offer *offer);

    /* Says why there is no offer. The client reads it if the statement is refused. */
    WEFT_PRINTF(2, 3) void (*decline)(weft_query *query, const char *format, ...);

    weft_request *(*request)(const weft_query *query); /* Since 1.1. */

    /* Since 1.1. False if read advice keeps something of the table from this client (reading.h). Then quote
     * no stored row in `decline` or in an error. */
    bool (*sees_all)(const weft_query *query);

    /* Since 1.1. Copies the offer. One that is incomplete, or comes where no view is read or after another,
     * is logged and ignored. */
    void (*offer_view)(weft_query *query, const weft_view_offer *offer);

    /* Since 1.1. The GROUP BY. NULL past the last. */
    const weft_expr *(*grouping)(const weft_query *query, size_t index);

    /* Since 1.1. Whether an offer is of more use `in_table_order`: the query names its partitions, bounds
     * token(), or takes rows partition by partition. */
    bool (*prefers_table_order)(const weft_query *query);

    /* Since 1.1. Sets two bounds, each of one value or none, between which are the tokens of all its rows. */
    void (*tokens)(weft_query *query, weft_bound *first, weft_bound *last);

    /* Since 1.1. As `decline`, where the query is sound and something will serve it later. If the statement
     * is refused, this is all that the client reads. */
    WEFT_PRINTF(2, 3) void (*defer)(weft_query *query, const char *format, ...);

    bool (*allows_filtering)(const weft_query *query); /* Since 1.1. */

    /* Since 1.1. False if the expression reads a column by whose stored values this client may not search.
     * The host checks an offer's `keys`; let nothing else of that kind narrow a cursor. */
    bool (*may_search)(const weft_query *query, const weft_expr *expr);
};

#endif
