/* Functions that plugins add to CQL, and expressions over a row that call them. */
#ifndef WEFT_FUNCTION_H
#define WEFT_FUNCTION_H

#include <weft/query.h>
#include <weft/value.h>

/* A function's results, or an expression's. Add one with
 * WEFT_ARENA_PUSH(arena, values->items, values->count, value). */
typedef struct weft_values {
    weft_bytes *items;
    size_t count;
} weft_values;

/* A function is pure: the same arguments give the same results until its `revision` changes. It
 * can be called before `start`, and where the instance stands by or failed to start, so it may use
 * only what `configure` made. */
typedef struct weft_function {
    size_t size;
    const char *name;            /* In lower case. */
    const weft_kind *parameters; /* Scalar kinds. An ascii argument passes for text. */
    size_t parameter_count;
    weft_kind result;
    bool multi_valued; /* It gives any number of results, and is queried with CONTAINS. */
    uint64_t revision; /* Change it when results change: whatever stored them is then rebuilt. */

    /* Adds its results, held in `arena`, to the empty `results`; none means null. It is not called
     * with a null argument, and is called once for each value of a multi-valued one. An error fails the
     * statement, or the `evaluate`, that made the call. */
    weft_status (*call)(void *context, const weft_bytes *arguments, weft_values *results, weft_arena *arena,
                        weft_error *error);
    void *context;

    /* Optional. Judges an argument that is written as a constant, when the expression is compiled. */
    weft_status (*check_constant)(void *context, size_t index, weft_bytes value, weft_error *error);

    /* Since 1.1, for a multi-valued function from text to text. What CONTAINS or LIKE looks for among its
     * results passes through it too, and all that comes out must be there. */
    bool splits_sought;
} weft_function;

struct weft_function_api {
    size_t size;

    /* In `configure`. Of two instances of one plugin the first one's function is used; any other
     * clash of names, with CQL's own functions too, is a mistake. */
    void (*add)(weft_plugin *plugin, const weft_function *function);
};

/* A value, or null, that an expression has from one time until before another. Now is 0. */
typedef struct weft_span {
    weft_bytes value;
    int64_t from, until;
} weft_span;

typedef struct weft_spans {
    weft_span *items;
    size_t count;
} weft_spans;

/* An expression is written as in CQL: `zip`, `casefold(json_text(doc, '$.name'))`. The parts of a
 * collection are the multi-valued `values(c)`, `keys(c)` and `entries(c)`, whose values are tuples
 * of key and value; `full(c)` is `c`. An expression reads rows of any version of its table.
 * It lives as long as its arena, at most until `destroy`, and many threads can evaluate it at once. */
struct weft_expr_api {
    size_t size;

    /* Compiles `text` into `arena`, from `check` onwards; the plugin needs
     * WEFT_PLUGIN_USES_FUNCTIONS. Fails on bad syntax, unknown names and wrong types. With no `table`
     * it checks what it can, and sets `*expr` to NULL. */
    weft_status (*compile)(weft_plugin *plugin, const weft_table *table, const char *text, weft_arena *arena,
                           const weft_expr **expr, weft_error *error);

    /* One spelling for all the ways to write the expression, so that equal text is equal meaning. */
    const char *(*text)(const weft_expr *expr);

    /* Changes when a function's revision or library does, or a column is dropped and added again. */
    uint64_t (*fingerprint)(const weft_expr *expr);

    const weft_type *(*type)(const weft_expr *expr); /* Of each value. */
    bool (*is_multi_valued)(const weft_expr *expr);

    /* The column, if the expression is nothing more; and each column that it reads, then NULL. */
    const weft_column *(*column)(const weft_expr *expr);
    const weft_column *(*input)(const weft_expr *expr, size_t index);

    /* Sets `values` to the expression's values for the row: none for null, and perhaps repeats.
     * They point into the row or into `arena`. Fails if a function does. */
    weft_status (*evaluate)(const weft_expr *expr, const weft_row *row, weft_values *values,
                            weft_arena *arena, weft_error *error);

    /* The same for an expression that reads one column, with `input` in its place; or in the place
     * of an element, where it reads the column through `values` or `keys`. */
    weft_status (*apply)(const weft_expr *expr, weft_bytes input, weft_values *values, weft_arena *arena,
                         weft_error *error);

    /* As `evaluate`, for a row that advice was handed, at every time until its last cell expires.
     * A null span covers each time that has no value. A value may come in several spans. */
    weft_status (*forecast)(const weft_expr *expr, const weft_row *row, weft_spans *spans, weft_arena *arena,
                            weft_error *error);

    /* Since 1.1. As `compile`, for what may follow WHERE, with constants for values: `a = 1 AND b IS NULL`.
     * With no `table` it gives none. */
    weft_status (*compile_conditions)(weft_plugin *plugin, const weft_table *table, const char *text,
                                      weft_arena *arena, const struct weft_restriction ***conditions,
                                      size_t *count, weft_error *error);

    /* Since 1.1. Whether one value of the condition's expression, or null for none, meets it. */
    bool (*meets)(const struct weft_restriction *condition, weft_bytes value);
};

/* Since 1.1. Sets `met` to whether a row meets a condition. Fails as `evaluate` does. */
static inline weft_status weft_row_meets(const weft_row *row, const weft_restriction *condition, bool *met,
                                         weft_arena *arena, weft_error *error) {
    weft_values values = {NULL, 0};
    WEFT_TRY(weft->expr->evaluate(condition->expr, row, &values, arena, error));
    weft_bytes none = {NULL, 0};
    *met = !values.count && weft->expr->meets(condition, none);
    for (size_t i = 0; i < values.count && !*met; i++)
        *met = weft->expr->meets(condition, values.items[i]);
    return WEFT_OK;
}

#endif
