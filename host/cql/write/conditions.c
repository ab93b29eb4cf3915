/* IF, IF EXISTS and IF NOT EXISTS: decided on the stored rows while their partition is locked. */
#include "host/cql/write/write.h"
#include "host/model/clock.h"
#include "host/model/value.h"
#include "host/store/store.h"

static weft_status compile_subject(const compiler *c, const relation *source, weft_expr **subject,
                                   receiver *each) {
    const term *written = source->subject;
    bool is_part = written->kind == TERM_ELEMENT || written->kind == TERM_FIELD;
    const term *named = is_part ? written->items[0] : written;
    if (named->kind != TERM_COLUMN || source->op == WEFT_PREFIX ||
        (is_part && (source->op == WEFT_CONTAINS || source->op == OP_CONTAINS_KEY)))
        return weft_fail(c->error, WEFT_SYNTAX,
                         "%s %s is no condition: compare a column, an element or a field",
                         term_text(c, written), operator_names[source->op]);

    WEFT_TRY(expr_compile(c, written->kind == TERM_ELEMENT ? named : written, (receiver){0}, subject));
    const weft_column *column = expr_input(*subject, 0);
    if (column->role <= WEFT_CLUSTERING)
        return cql_invalid(c->error, "PRIMARY KEY column '%s' cannot have IF conditions", column->name);
    *each = (receiver){is_part ? term_text(c, written) : column->name, (*subject)->type};
    if (written->kind != TERM_ELEMENT)
        return WEFT_OK;
    if (column->type->kind == WEFT_SET)
        return cql_invalid(c->error, "Invalid element access syntax for set column %s", column->name);
    WEFT_TRY(expr_of_element(c, *subject, written->items[1], subject));
    *each = receiver_within(c, "value", column->name, (*subject)->type);
    return WEFT_OK;
}

weft_status condition_compile(const compiler *c, const relation *source, condition *compiled) {
    receiver each;
    compiled->op = source->op;
    WEFT_TRY(compile_subject(c, source, &compiled->subject, &each));
    if (source->op == WEFT_CONTAINS || source->op == OP_CONTAINS_KEY)
        WEFT_TRY(relation_parts(c, source, &compiled->subject, &each));
    WEFT_TRY(relation_check_order(source, each.type, c->error));
    return comparand_compile(c, source, each, &compiled->value);
}

/* Unlike a restriction, a condition can ask for null. A collection that is not frozen is null when it
 * is empty, and compares as the empty one. */
static weft_status compare(const condition *self, weft_bytes stored, weft_bytes wanted, weft_error *error,
                           bool *holds) {
    static const uint8_t no_elements[4];
    const weft_type *type = self->subject->type;
    bool takes_null = self->op == WEFT_EQ || self->op == WEFT_IN || self->op == OP_NE;
    if (is_unset(wanted) && self->op != WEFT_IN)
        return cql_invalid(error, "Invalid 'unset' value in condition");
    if (!wanted.data && !takes_null)
        return cql_invalid(error, "Invalid comparison with null for operator \"%s\"",
                           operator_names[self->op]);
    if (!stored.data && wanted.data && type_is_collection(type) && !type->frozen)
        stored = weft_bytes_of(no_elements, sizeof no_elements);
    if (!is_unset(wanted) && (takes_null || stored.data))
        *holds |= operator_holds(self->op, value_compare(type, stored, wanted));
    return WEFT_OK;
}

static weft_status condition_holds(const condition *self, const scope *in, bool *holds) {
    weft_values stored = {0}, wanted;
    WEFT_TRY(comparand_values(&self->value, in, &wanted));
    WEFT_TRY(expr_values(self->subject, in, &stored));
    if (!stored.count)
        stored = (weft_values){WEFT_ARENA_NEW(in->arena, weft_bytes, 1), 1};
    *holds = false;
    for (size_t s = 0; s < stored.count; s++)
        for (size_t w = 0; w < wanted.count; w++)
            WEFT_TRY(compare(self, stored.items[s], wanted.items[w], in->error, holds));
    return WEFT_OK;
}

/* A conditional step, and what is stored where it aims. */
typedef struct target {
    const write_step *step;
    const weft_row *row; /* Its row, or the static row if it names no other; NULL if there is none. */
} target;

typedef struct decision {
    write_batch *batch;
    const weft_table *table;
    target *targets; /* In the table's order, with those that name no row first. */
    size_t count;
    const weft_row *statics;
    const weft_row *first; /* The partition's first row, where no target names one. */
    bool applied;
} decision;

static int compare_targets(const void *a, const void *b) {
    const write_step *x = ((const target *)a)->step, *y = ((const target *)b)->step;
    const weft_table *table = x->plan->table;
    if (x->plan->statics_only || y->plan->statics_only)
        return y->plan->statics_only - x->plan->statics_only;
    return clustering_compare(table, x->key + table->partition_count, y->key + table->partition_count,
                              table->key_count - table->partition_count);
}

static weft_status read_targets(decision *self, request *asker, weft_error *error) {
    const weft_table *table = self->table;
    const weft_bytes *partition = self->targets[0].step->key;
    engine_slice *slices = WEFT_ARENA_NEW(&asker->arena, engine_slice, self->count + 1);
    weft_page *pages = WEFT_ARENA_NEW(&asker->arena, weft_page, self->count + 1);
    for (size_t i = 0; i < self->count; i++) {
        const write_step *step = self->targets[i].step;
        weft_bound row = {step->key + table->partition_count,
                          step->plan->statics_only ? 0 : table->key_count - table->partition_count};
        slices[i].rows = (weft_slice){partition, row, row, .limit = 1};
    }
    slices[self->count] = (engine_slice){{partition, .limit = 1}, .statics_only = true};

    weft_view latest = asker->view;
    latest.snapshot = NULL;
    latest.now = clock_seconds();
    WEFT_TRY(
        store_read(&latest, table, slices, pages, self->count + table->has_statics, 0, &asker->arena, error));
    self->statics = pages[self->count].count ? pages[self->count].rows[0] : NULL;
    for (size_t i = 0; i < self->count; i++) {
        const weft_row *found = pages[i].count ? pages[i].rows[0] : NULL;
        bool statics_only = self->targets[i].step->plan->statics_only;
        self->targets[i].row = statics_only ? self->statics : found;
        self->first = statics_only ? found : NULL;
    }
    return WEFT_OK;
}

static weft_status target_holds(const decision *self, const target *aim, weft_error *error, bool *holds) {
    const modification *plan = aim->step->plan;
    weft_arena *arena = &self->batch->run->request->arena;
    const weft_row *row = aim->row ? aim->row : self->statics;
    scope in = {arena, error, aim->step->values, row};
    *holds &= plan->existence == EXISTS_ANY || (plan->existence == EXISTS_REQUIRED) == (aim->row != NULL);
    for (size_t i = 0; i < plan->if_source.count && *holds; i++)
        WEFT_TRY(condition_holds(&plan->conditions[i], &in, holds));
    return WEFT_OK;
}

static weft_status decide(void *context, request *asker, bool *apply, weft_error *error) {
    decision *self = context;
    WEFT_TRY(read_targets(self, asker, error));
    self->applied = true;
    for (size_t i = 0; i < self->count && self->applied; i++)
        WEFT_TRY(target_holds(self, &self->targets[i], error, &self->applied));
    *apply = self->applied;
    if (self->applied && self->batch->fault) {
        *error = *self->batch->fault;
        return error->status;
    }

    /* Stamped under the lock, so that writes win in the order in which they were decided. */
    int64_t timestamp = clock_timestamp();
    for (size_t i = 0; i < self->batch->count; i++) {
        weft_mutation *mutation = &self->batch->mutations[i];
        mutation->timestamp = timestamp;
        for (size_t e = 0; e < mutation->edit_count; e++)
            mutation->edits[e].timestamp = timestamp;
    }
    return WEFT_OK;
}

/* The columns that a refusal shows: all of them, or those that the conditions read. */
static size_t shown_columns(const decision *self, const weft_column **shown, weft_arena *arena) {
    const write_batch *batch = self->batch;
    size_t count = batch->is_batch ? self->table->key_count : 0;
    for (size_t i = 0; i < batch->step_count; i++)
        if (batch->steps[i].plan->existence != EXISTS_ANY)
            count = self->table->column_count;
    bool *seen = WEFT_ARENA_NEW(arena, bool, self->table->column_count);
    for (size_t i = 0; i < count; i++) {
        shown[i] = &self->table->columns[i];
        seen[i] = true;
    }
    for (size_t i = 0; i < batch->step_count; i++)
        for (size_t c = 0; c < batch->steps[i].plan->if_source.count; c++) {
            const weft_column *column = expr_input(batch->steps[i].plan->conditions[c].subject, 0);
            if (!seen[column->position])
                shown[count++] = column;
            seen[column->position] = true;
        }
    return count;
}

/* The rows that a refusal shows: those that the conditions name, or else what the partition has. */
static size_t shown_rows(const decision *self, const weft_row **shown) {
    size_t count = 0;
    for (size_t i = 0; i < self->count; i++) {
        const target *each = &self->targets[i];
        if (each->row && !each->step->plan->statics_only && (!i || compare_targets(each - 1, each) != 0))
            shown[count++] = each->row;
    }
    if (!count && (self->first || self->statics))
        shown[count++] = self->first ? self->first : self->statics;
    return count;
}

static void report(const decision *self, weft_arena *arena, result *out) {
    const weft_table *table = self->table;
    const weft_row **rows = WEFT_ARENA_NEW(arena, const weft_row *, self->count);
    const weft_column **columns = WEFT_ARENA_NEW(arena, const weft_column *, table->column_count);
    size_t row_count = self->applied ? 0 : shown_rows(self, rows);
    size_t column_count = row_count ? shown_columns(self, columns, arena) : 0;

    column_spec *specs = WEFT_ARENA_NEW(arena, column_spec, column_count + 1);
    specs[0] = (column_spec){table->keyspace, table->name, "[applied]", type_scalar(WEFT_BOOLEAN)};
    for (size_t i = 0; i < column_count; i++)
        specs[i + 1] = (column_spec){table->keyspace, table->name, columns[i]->name, columns[i]->type};
    *out = (result){RESULT_ROWS, specs, column_count + 1, out->rows, row_count ? row_count : 1};
    for (size_t r = 0; r < out->row_count; r++) {
        weft_buf_add_value(&out->rows, weft_arena_int(arena, self->applied, 1));
        for (size_t i = 0; i < column_count; i++)
            weft_buf_add_value(&out->rows, row_value(rows[r], columns[i]));
    }
}

static weft_status check_one_partition(const write_batch *batch, const weft_bytes *key, weft_error *error) {
    for (size_t i = 0; i < batch->count; i++) {
        const weft_mutation *each = &batch->mutations[i];
        for (size_t k = 0; k < each->table->partition_count; k++)
            if (!weft_bytes_equal(each->key[k], key[k]))
                return cql_invalid(error, "Batch with conditions cannot span multiple partitions");
    }
    return WEFT_OK;
}

weft_status write_conditionally(write_batch *batch, weft_error *error) {
    request *asker = batch->run->request;
    decision self = {batch, batch->steps[0].plan->table,
                     WEFT_ARENA_NEW(&asker->arena, target, batch->step_count)};
    for (size_t i = 0; i < batch->step_count; i++)
        if (modification_is_conditional(batch->steps[i].plan))
            self.targets[self.count++].step = &batch->steps[i];
    WEFT_TRY(check_one_partition(batch, self.targets[0].step->key, error));
    qsort(self.targets, self.count, sizeof *self.targets, compare_targets);
    for (size_t i = 1; i < self.count; i++)
        if (self.targets[i - 1].step->plan->existence != self.targets[i].step->plan->existence &&
            compare_targets(&self.targets[i - 1], &self.targets[i]) == 0)
            return cql_invalid(error,
                               "Cannot mix IF conditions, IF EXISTS and IF NOT EXISTS for the same row");

    WEFT_TRY(store_write(asker, batch->mutations, batch->count, decide, &self, error));
    report(&self, &asker->arena, batch->run->out);
    return WEFT_OK;
}
