/* What a kind of statement supplies: how it is parsed, prepared and run. */
#ifndef HOST_CQL_STATEMENT_H
#define HOST_CQL_STATEMENT_H

#include "host/cql/cql.h"
#include "host/cql/syntax/term.h"

/* A statement that is being prepared. */
typedef struct preparation {
    const request *request;        /* For its client and generation. Keep no pointer into it. */
    weft_arena *arena;             /* The statement's own, which its parser used too. */
    statement_shape *shape;        /* Set `columns` where they are known before it runs. */
    column_spec *markers;          /* Filled in as terms are compiled. */
    const weft_column **receivers; /* For each marker, the column whose value it is, or NULL. */
    const weft_table **tables;
    size_t table_count;    /* The statement is stale once one of `tables` is altered or dropped... */
    bool calls_plugins;    /* ...or, with this, once there is a new generation... */
    bool names_user_types; /* ...or, with this, after any schema change. */
    uint64_t command;      /* A hash of the name of the command that it calls, or 0. */
    bool needs_plugins;    /* See statement_needs_plugins. */
    bool reads_any_table;  /* Which one is only known when it runs. */
} preparation;

/* One run of a statement. */
typedef struct execution {
    request *request;
    const weft_bytes *values; /* By marker: valid, normalized, and perhaps unset. */
    const client_request *asked;
    result *out;
} execution;

typedef struct statement_class {
    access_level access;

    /* Begins after the statement's first word. Returns its body, in the parser's arena. */
    void *(*parse)(parser *p);

    /* Optional. Checks the body, and may add a plan to it. */
    weft_status (*prepare)(void *body, preparation *prep, weft_error *error);

    /* Many threads may run one body at once. */
    weft_status (*run)(const void *body, const execution *run, weft_error *error);
} statement_class;

/* One for each first word. DESC is DESCRIBE, and BEGIN opens a batch. */
extern const statement_class select_class, explain_class, insert_class, update_class, delete_class,
    batch_class;
extern const statement_class create_class, alter_class, drop_class, truncate_class, use_class, describe_class,
    call_class;

/* Fails with WEFT_INVALID: the request is wrong. */
#define cql_invalid(error, ...) weft_fail(error, WEFT_INVALID, __VA_ARGS__)

static inline bool is_unset(weft_bytes value) {
    return value.len == UNSET_LEN;
}

/* Gives a name without a keyspace the client's, copied into the statement, or fails as Cassandra does. */
weft_status prepare_keyspace(preparation *prep, qualified_name *name, weft_error *error);

/* The same, and finds the table, on which the statement then depends. */
weft_status prepare_table(preparation *prep, qualified_name *name, const weft_table **table,
                          weft_error *error);

/* The body of a statement of this class, or NULL for one of another. */
const void *statement_body(const statement *prepared, const statement_class *wanted);

/* Checks the client's access and values for a statement, and sets `run->values`. */
weft_status statement_bind(const statement *prepared, client_statement given, execution *run,
                           weft_error *error);

#endif
