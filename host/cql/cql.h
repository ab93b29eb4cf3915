/* CQL, as the executor sees it: prepare a statement, bind its values, run it, read the result. */
#ifndef HOST_CQL_CQL_H
#define HOST_CQL_CQL_H

#include "host/protocol/request.h"
#include "host/protocol/result.h"
#include "host/store/request.h"

/* Immutable, so many threads can run one. */
typedef struct statement statement;

/* Parses and checks `text` against the catalog, in the client's keyspace. */
weft_status cql_prepare(request *self, weft_bytes text, statement **prepared, weft_error *error);

void statement_release(statement *prepared);
const statement_shape *statement_describe(const statement *prepared);

/* True when the schema or the generation has changed under it: prepare its text again. */
bool statement_is_stale(const statement *prepared, const request *self);

/* Whether it writes, or may need more of a plugin than its settings. */
bool statement_needs_plugins(const statement *prepared, const request *self);

/* Whether it calls a function of a plugin's, or of the YAML. */
bool statement_calls_plugins(const statement *prepared);

/* Fails unless the client has this level of access. */
weft_status statement_check_access(const client_info *client, access_level needed, weft_error *error);

/* What a statement works on, for sharing out the workers. */
typedef struct statement_subject {
    enum { SUBJECT_QUERY, SUBJECT_WRITE, SUBJECT_SCHEMA, SUBJECT_STATUS, SUBJECT_COMMAND } kind;
    uint64_t id; /* Of the first table, or of the command. */
} statement_subject;

statement_subject statement_subject_of(const statement *prepared);

/* Both check the client's access level, and normalize the values of `asked` in place. */
weft_status cql_run(request *self, const statement *prepared, const client_request *asked, result *out,
                    weft_error *error);
weft_status cql_run_batch(request *self, const statement *const *statements, const client_request *asked,
                          result *out, weft_error *error);

#endif
