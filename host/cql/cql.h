/* CQL, as the wire sees it: prepare a statement, bind its values, run it, read the result. */
#ifndef HOST_CQL_CQL_H
#define HOST_CQL_CQL_H

#include "host/store/request.h"

/* A bound value that the client left unset has this length, and no data. */
#define UNSET_LEN SIZE_MAX

/* A bind marker, or a column of a result. */
typedef struct column_spec {
    const char *keyspace, *table, *name;
    const weft_type *type;
} column_spec;

/* Immutable, so many threads can run one. */
typedef struct statement statement;

/* What a client learns when it prepares. It lives as long as its statement. */
typedef struct statement_shape {
    const column_spec *markers;
    size_t marker_count;
    const uint16_t *routing; /* The marker for each partition key column, or none. */
    size_t routing_count;
    const column_spec *columns; /* None where they are only known once it has run. */
    size_t column_count;
} statement_shape;

typedef struct bindings {
    weft_bytes *values;       /* As the client sent them, not yet validated. */
    const char *const *names; /* NULL where they go by position. */
    size_t count;
} bindings;

typedef struct run_options {
    int32_t page_size;       /* 0 or less for no paging. */
    weft_bytes paging_state; /* Null for the first page. */
    int64_t timestamp;       /* The client's default, or NO_TIMESTAMP. */
} run_options;

typedef enum result_kind { RESULT_VOID, RESULT_ROWS, RESULT_KEYSPACE, RESULT_SCHEMA } result_kind;

/* Starts as {0}. It points into the request's arena and the statement; the caller frees `rows`. */
typedef struct result {
    result_kind kind;

    const column_spec *columns;
    size_t column_count;
    weft_buf rows; /* Each value as weft_buf_add_value writes it. */
    size_t row_count;
    weft_bytes paging_state; /* Null on the last page. */

    const char *keyspace; /* Of USE. */
    weft_ddl change;      /* Of RESULT_SCHEMA: the step to announce. */

    /* For `weft`, in the reply's custom payload: "weft-progress" and "weft-flag". */
    const char *progress; /* A fraction in decimal, or NULL. */
    bool flagged;
} result;

typedef enum batch_kind { BATCH_LOGGED, BATCH_UNLOGGED, BATCH_COUNTER } batch_kind;

/* Parses and checks `text` against the catalog, in the client's keyspace. */
weft_status cql_prepare(request *self, weft_bytes text, statement **prepared, weft_error *error);

void statement_release(statement *prepared);
const statement_shape *statement_describe(const statement *prepared);

/* True when the schema or the generation has changed under it: prepare its text again. */
bool statement_is_stale(const statement *prepared, const request *self);

/* Whether it writes, or may need a plugin that runs only on the host that leads. */
bool statement_needs_leader(const statement *prepared, const request *self);

/* Both check the client's access level. */
weft_status cql_run(request *self, const statement *prepared, bindings values, const run_options *options,
                    result *out, weft_error *error);
weft_status cql_run_batch(request *self, batch_kind kind, const statement *const *statements,
                          const bindings *values, size_t count, const run_options *options, result *out,
                          weft_error *error);

#endif
