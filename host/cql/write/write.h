/* INSERT, UPDATE and DELETE. Each is a modification: some rows, what to do to their columns, and
 * perhaps conditions. A statement on its own runs as a batch of one. */
#ifndef HOST_CQL_WRITE_WRITE_H
#define HOST_CQL_WRITE_WRITE_H

#include "host/cql/where/where.h"

/* What a statement does to one column, as written and then as compiled. */
typedef struct assignment {
    const term *target; /* A column, or an element or field of one. */
    const term *source; /* NULL in a DELETE. */
    edit_op op;

    const weft_column *column;
    weft_expr *element, *value; /* NULL where the edit has none. */
} assignment;

typedef struct condition {
    weft_expr *subject;
    int op;
    comparand value;
} condition;

typedef enum existence { EXISTS_ANY, EXISTS_REQUIRED, EXISTS_FORBIDDEN } existence;

/* USING TTL and TIMESTAMP. */
typedef struct using_clause {
    const term *ttl_source, *timestamp_source;
    weft_expr *ttl, *timestamp;
} using_clause;

typedef struct modification {
    weft_mutation_kind kind; /* An insert, an update, or WEFT_DELETE_ROW for any delete of rows. */
    const char *verb;
    qualified_name name;
    assignment *assignments; /* Once it is prepared, none is of a key column. */
    size_t assignment_count;
    using_clause using;
    relations where_source, if_source;
    existence existence;
    const term *json_source;
    bool json_leaves_unset;

    const weft_table *table;
    weft_expr **key; /* Of an INSERT with VALUES, by position. */
    weft_expr *json;
    where where;
    condition *conditions; /* As many as `if_source`. */
    bool statics_only;     /* It names partitions and no rows. */
} modification;

static inline bool modification_is_conditional(const modification *self) {
    return self->existence != EXISTS_ANY || self->if_source.count;
}

void *parse_insert(parser *p);
void *parse_update(parser *p);
void *parse_delete(parser *p);
using_clause parse_using(parser *p, bool allows_ttl);

weft_status modification_prepare(void *body, preparation *prep, weft_error *error);
weft_status using_compile(const compiler *c, using_clause *using);
weft_status condition_compile(const compiler *c, const relation *source, condition *compiled);

/* A modification with its bound values. */
typedef struct write_step {
    const modification *plan;
    const weft_bytes *values;
    const weft_bytes *key; /* Of its first mutation, once it has one. */
} write_step;

/* The steps of a statement or a batch, and the mutations that they come to. */
typedef struct write_batch {
    const execution *run;
    write_step *steps;
    size_t step_count;
    bool is_batch, is_logged, is_conditional;
    int64_t timestamp; /* For steps that have none of their own. */

    weft_mutation *mutations;
    size_t count;
    size_t bytes, combinations; /* Held against the limits. */

    /* What is wrong with a value to be written. As in Cassandra, it only counts if the conditions hold. */
    weft_error *fault;
} write_batch;

/* Sets `*timestamp`, unless the clause leaves it as it is. */
weft_status using_timestamp(const using_clause *using, const scope *in, int64_t *timestamp);

/* Appends the step's mutations to the batch's. */
weft_status add_mutations(write_batch *batch, write_step *step, weft_error *error);

/* Writes the mutations if the steps' conditions hold, and makes the result that says whether they did. */
weft_status write_conditionally(write_batch *batch, weft_error *error);

#endif
