/* Runs modifications: one alone, or several as a batch, from CQL's BEGIN BATCH or the protocol's BATCH.
 * A batch of any kind is one write to the store. */
#include "hooks/thread.h"
#include "host/cql/write/write.h"
#include "host/model/clock.h"
#include "host/store/store.h"

static weft_status attempt_steps(write_batch *batch, const using_clause *using, weft_error *error) {
    const execution *run = batch->run;
    batch->timestamp = run->asked->has_timestamp ? run->asked->timestamp : clock_timestamp();
    if (using)
        WEFT_TRY(
            using_timestamp(using, &(scope){&run->request->arena, error, run->values}, &batch->timestamp));
    for (size_t i = 0; i < batch->step_count; i++)
        batch->is_conditional |= modification_is_conditional(batch->steps[i].plan);
    for (size_t i = 0; i < batch->step_count; i++)
        WEFT_TRY(add_mutations(batch, &batch->steps[i], error));
    if (batch->is_conditional)
        return write_conditionally(batch, error);
    if (batch->count)
        WEFT_TRY(store_write(run->request, batch->mutations, batch->count, NULL, NULL, error));
    run->out->kind = RESULT_VOID;
    return WEFT_OK;
}

static engine_statement *tell_engine(const write_batch *batch) {
    request *asker = batch->run->request;
    engine_statement *told = WEFT_ARENA_NEW(&asker->arena, engine_statement, 1),
                     *known = asker->view.consistency.statement;
    *told = (engine_statement){&asker->arena, batch->run->asked->serial_consistency,
                               known ? known->data_center : NULL, batch->is_batch, batch->is_logged};
    return asker->view.consistency.statement = told;
}

/* A condition is decided again if it meets an open write, or its row is changed from outside the host. */
static weft_status run_steps(const write_batch *given, const using_clause *using, weft_error *error) {
    enum { CONTENTION_MS = 5000 };
    engine_statement *told = tell_engine(given);
    for (int64_t deadline = 0;;) {
        write_batch batch = *given;
        told->is_contended = false;
        weft_status status = attempt_steps(&batch, using, error);
        given->run->out->warnings = told->warnings;
        given->run->out->warning_count = told->warning_count;
        if (!told->is_contended || (deadline && deadline_after(0) > deadline))
            return status;
        WEFT_TRY(store_engine()->ops->await_writes(batch.steps->plan->table, batch.steps->key, error));
        deadline = deadline ? deadline : deadline_after(CONTENTION_MS);
    }
}

static weft_status run_modification(const void *body, const execution *run, weft_error *error) {
    return run_steps(&(write_batch){run, &(write_step){body, run->values}, 1}, NULL, error);
}

const statement_class insert_class = {ACCESS_WRITE, parse_insert, modification_prepare, run_modification};
const statement_class update_class = {ACCESS_WRITE, parse_update, modification_prepare, run_modification};
const statement_class delete_class = {ACCESS_WRITE, parse_delete, modification_prepare, run_modification};

static weft_status check_batch(batch_kind kind, const write_step *steps, size_t count, bool stamped,
                               weft_error *error) {
    bool counters = false, others = false, conditional = false, own_stamps = false, tables = false,
         in = false;
    for (size_t i = 0; i < count; i++) {
        const modification *plan = steps[i].plan;
        *(plan->table->has_counters ? &counters : &others) = true;
        conditional |= modification_is_conditional(plan);
        own_stamps |= plan->using.timestamp != NULL;
        tables |= plan->table->id != steps[0].plan->table->id;
        in |= plan->where.partition_in || plan->where.clustering_in;
    }
    const struct {
        bool broken;
        const char *rule;
    } rules[] = {
        {stamped && own_stamps, "Timestamp must be set either on BATCH or individual statements"},
        {conditional && (stamped || own_stamps), "Cannot provide custom timestamp for conditional BATCH"},
        {stamped && counters, "Cannot provide custom timestamp for a BATCH containing counters"},
        {counters && others, "Counter and non-counter mutations cannot exist in the same batch"},
        {kind == BATCH_COUNTER && others, "Cannot include non-counter statement in a counter batch"},
        {kind == BATCH_LOGGED && counters, "Cannot include a counter statement in a logged batch"},
        {conditional && tables, "Batch with conditions cannot span multiple tables"},
        {conditional && in, "IN on the primary key is not supported in a batch with conditions"},
    };
    for (size_t i = 0; i < WEFT_COUNT(rules); i++)
        if (rules[i].broken)
            return cql_invalid(error, "%s", rules[i].rule);
    return WEFT_OK;
}

static const struct {
    const char *word;
    const statement_class *class;
} members[] = {{"INSERT", &insert_class}, {"UPDATE", &update_class}, {"DELETE", &delete_class}};

weft_status cql_run_batch(request *self, const statement *const *statements, const client_request *asked,
                          result *out, weft_error *error) {
    execution run = {self, NULL, asked, out};
    size_t count = asked->batch_count;
    write_step *steps = WEFT_ARENA_NEW(&self->arena, write_step, count);
    for (size_t i = 0; i < count; i++) {
        for (size_t m = 0; m < WEFT_COUNT(members) && !steps[i].plan; m++)
            steps[i].plan = statement_body(statements[i], members[m].class);
        if (!steps[i].plan)
            return cql_invalid(
                error, "Invalid statement in batch: only UPDATE, INSERT and DELETE statements are allowed");
        WEFT_TRY(statement_bind(statements[i], asked->batch[i], &run, error));
        steps[i].values = run.values;
    }
    WEFT_TRY(check_batch(asked->batch_kind, steps, count, false, error));
    return run_steps(&(write_batch){&run, steps, count, true, .is_logged = asked->batch_kind == BATCH_LOGGED},
                     NULL, error);
}

typedef struct batch_statement {
    batch_kind kind;
    using_clause using;
    write_step *steps; /* Without values. */
    size_t count;
} batch_statement;

static void *parse_batch(parser *p) {
    batch_statement *self = WEFT_ARENA_NEW(p->arena, batch_statement, 1);
    self->kind = parser_accept(p, "UNLOGGED")  ? BATCH_UNLOGGED
                 : parser_accept(p, "COUNTER") ? BATCH_COUNTER
                                               : BATCH_LOGGED;
    parser_expect(p, "BATCH");
    self->using = parse_using(p, true);
    while (!p->failed && !parser_accept(p, "APPLY BATCH")) {
        write_step step = {0};
        for (size_t m = 0; m < WEFT_COUNT(members) && !step.plan; m++)
            if (parser_accept(p, members[m].word))
                step.plan = members[m].class->parse(p);
        if (!step.plan)
            parser_expected(p, "INSERT, UPDATE, DELETE or APPLY BATCH");
        parser_accept(p, ";");
        WEFT_ARENA_PUSH(p->arena, self->steps, self->count, step);
    }
    return self;
}

static weft_status prepare_batch(void *body, preparation *prep, weft_error *error) {
    batch_statement *self = body;
    if (self->using.ttl_source)
        return cql_invalid(error, "Global TTL on the BATCH statement is not supported.");
    for (size_t i = 0; i < self->count; i++)
        WEFT_TRY(modification_prepare((modification *)self->steps[i].plan, prep, error));
    if (self->count)
        WEFT_TRY(
            using_compile(&(compiler){prep->arena, error, self->steps[0].plan->table, prep}, &self->using));
    /* Cassandra does not tell drivers how to route a batch whose timestamp is bound. */
    for (size_t i = 0;
         self->using.timestamp && self->using.timestamp->kind == EXPR_MARKER && i < prep->shape->marker_count;
         i++)
        prep->receivers[i] = NULL;
    return check_batch(self->kind, self->steps, self->count, self->using.timestamp_source, error);
}

static weft_status run_batch(const void *body, const execution *run, weft_error *error) {
    const batch_statement *self = body;
    write_step *steps = WEFT_ARENA_NEW(&run->request->arena, write_step, self->count);
    for (size_t i = 0; i < self->count; i++)
        steps[i] = (write_step){self->steps[i].plan, run->values};
    return run_steps(&(write_batch){run, steps, self->count, true, .is_logged = self->kind == BATCH_LOGGED},
                     &self->using, error);
}

const statement_class batch_class = {ACCESS_WRITE, parse_batch, prepare_batch, run_batch};
