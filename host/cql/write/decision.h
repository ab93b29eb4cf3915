/* A conditional write while it is decided: what its conditions are about, and what is stored there. */
#ifndef HOST_CQL_WRITE_DECISION_H
#define HOST_CQL_WRITE_DECISION_H

#include "host/cql/write/write.h"
#include "host/store/reading.h"

/* A step that has conditions, and the row that they are about. */
typedef struct target {
    const write_step *step;
    bool is_static;      /* That is the partition's static row. */
    bool is_repeat;      /* It is the row of the target before this one too. */
    const weft_row *row; /* NULL if it does not exist. */
} target;

typedef struct decision {
    write_batch *batch;
    const weft_table *table;
    target *targets; /* In the table's order, with the static row's first. */
    size_t count;
    weft_view view;        /* The latest data... */
    weft_reading *reading; /* ...and how the client sees it, as every row here is. */
    const weft_row *statics;
    bool applied;
    engine_statement *told; /* To the engine. */
} decision;

/* Tells the engine what the conditions depend on, given a page for each target and then the static row's. */
void tell_guards(const decision *self, const weft_page *pages, weft_arena *arena);

/* Each makes the statement's result. The second reads, and needs the partition still locked. */
void report_applied(const decision *self);
weft_status report_refusal(const decision *self, weft_error *error);

#endif
