/* IF, IF EXISTS and IF NOT EXISTS: decided on the stored rows while their partition is locked. */
#include "host/cql/write/decision.h"
#include "host/model/clock.h"
#include "host/model/elements.h"
#include "host/model/large.h"
#include "host/model/scalar.h"
#include "host/model/value.h"
#include "host/store/doubted_expiry.h"
#include "host/store/store.h"

static weft_status compile_subject(const compiler *c, const relation *source, weft_expr **subject,
                                   receiver *each) {
    const term *written = source->subject;
    bool is_part = written->kind == TERM_ELEMENT || written->kind == TERM_FIELD;
    const term *named = is_part ? written->items[0] : written;
    if (named->kind != TERM_COLUMN || source->op == WEFT_PREFIX || operator_tests_null(source->op) ||
        (is_part && (source->op == WEFT_CONTAINS || source->op == OP_CONTAINS_KEY)))
        return weft_fail(c->error, WEFT_SYNTAX,
                         "%s %s is no condition: compare a column, an element or a field",
                         term_text(c, written), operator_names[source->op]);

    WEFT_TRY(expr_compile(c, written->kind == TERM_ELEMENT ? named : written, (receiver){0}, subject));
    const weft_column *column = expr_input(*subject, 0);
    if (column->role <= WEFT_CLUSTERING)
        return cql_invalid(c->error, "PRIMARY KEY column '%s' cannot have IF conditions", column->name);
    *each = written->kind == TERM_FIELD
                ? receiver_of_field(c, column->name, written->name.name, (*subject)->type)
                : (receiver){column->name, (*subject)->type};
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

/* Unlike a restriction, a condition can ask for null, which an empty collection is unless it is frozen. */
static weft_status compare(const condition *self, weft_bytes stored, weft_bytes wanted, weft_error *error,
                           bool *holds) {
    const weft_type *type = self->subject->type;
    bool takes_null = self->op == WEFT_EQ || self->op == WEFT_IN || self->op == OP_NE;
    if (is_unset(wanted) && self->op != WEFT_IN)
        return cql_invalid(error, "Invalid 'unset' value in condition");
    if (wanted.data && type_is_collection(type) && !type->frozen && !elements_of(type, wanted).count)
        wanted = WEFT_NULL;
    if (!wanted.data && !takes_null)
        return cql_invalid(error, "Invalid comparison with null%s for operator \"%s\"",
                           type->frozen ? "" : " or an empty collection", operator_names[self->op]);
    if (!is_unset(wanted) && (takes_null || stored.data))
        *holds |= operator_holds(self->op, value_compare(type, stored, wanted));
    return WEFT_OK;
}

/* In a bound list Cassandra reads no bytes as null, unless the type is a string. Drivers send null so. */
static void read_empty_as_null(const weft_type *type, weft_values list) {
    bool is_string = type->kind == WEFT_TEXT || type->kind == WEFT_ASCII || type->kind == WEFT_BLOB;
    for (size_t i = 0; !is_string && scalar_of(type->kind) && i < list.count; i++)
        if (!list.items[i].len)
            list.items[i] = WEFT_NULL;
}

static weft_status condition_holds(const condition *self, const scope *in, bool *holds) {
    weft_values stored = {0}, wanted;
    WEFT_TRY(comparand_values(&self->value, in, &wanted));
    if (self->value.is_list)
        read_empty_as_null(self->subject->type, wanted);
    WEFT_TRY(expr_values(self->subject, in, &stored));
    if (!stored.count)
        stored = (weft_values){WEFT_ARENA_NEW(in->arena, weft_bytes, 1), 1};
    *holds = false;
    for (size_t s = 0; s < stored.count; s++)
        for (size_t w = 0; w < wanted.count; w++)
            WEFT_TRY(compare(self, stored.items[s], wanted.items[w], in->error, holds));
    return WEFT_OK;
}

static int compare_targets(const void *a, const void *b) {
    const target *x = a, *y = b;
    const weft_table *table = x->step->plan->table;
    if (x->is_static || y->is_static)
        return y->is_static - x->is_static;
    return clustering_compare(table, x->step->key + table->partition_count,
                              y->step->key + table->partition_count,
                              table->key_count - table->partition_count);
}

/* The row with this key, or the partition's static row. */
static engine_slice slice_of_row(const weft_table *table, const weft_bytes *key, bool is_static) {
    weft_bound row = {key + table->partition_count,
                      is_static ? 0 : table->key_count - table->partition_count};
    return (engine_slice){{key, row, row, .limit = 1}, .statics_only = is_static};
}

static weft_status read_targets(decision *self, weft_arena *arena, weft_error *error) {
    const weft_table *table = self->table;
    engine_slice *slices = WEFT_ARENA_NEW(arena, engine_slice, self->count + 1);
    weft_page *pages = WEFT_ARENA_NEW(arena, weft_page, self->count + 1);
    for (size_t i = 0; i < self->count; i++)
        slices[i] = slice_of_row(table, self->targets[i].step->key, self->targets[i].is_static);
    slices[self->count] = slice_of_row(table, self->targets[0].step->key, true);
    size_t count = self->count + table->has_statics;
    WEFT_TRY(doubted_expiry_check(self->reading, &self->view, table, slices, count, arena, error));
    WEFT_TRY(store_read(&self->view, table, slices, pages, count, 0, arena, error));
    if (store_engine()->leadership)
        tell_guards(self, pages, arena);
    self->statics = pages[self->count].count ? pages[self->count].rows[0] : NULL;
    for (size_t i = 0; i < self->count; i++) {
        self->targets[i].row = pages[i].count ? pages[i].rows[0] : NULL;
        WEFT_TRY(reading_show(self->reading, &self->targets[i].row, arena, error));
    }
    return reading_show(self->reading, &self->statics, arena, error);
}

/* Every condition is tried, so that a wrong one is refused whatever is stored. */
static weft_status check_target(decision *self, const target *aim, weft_arena *arena, weft_error *error) {
    const modification *plan = aim->step->plan;
    scope in = {arena, error, aim->step->values, aim->row ? aim->row : self->statics,
                .client = &self->batch->run->request->client};
    self->applied &=
        plan->existence == EXISTS_ANY || (plan->existence == EXISTS_REQUIRED) == (aim->row != NULL);
    for (size_t i = 0; i < plan->if_source.count; i++) {
        bool holds;
        WEFT_TRY(condition_holds(&plan->conditions[i], &in, &holds));
        self->applied &= holds;
    }
    return WEFT_OK;
}

/* Turns each `v = v + 1` on a number or a string into the value that it comes to. On null it does nothing. */
static weft_status work_out_sums(const decision *self, weft_mutation *mutation, weft_arena *arena,
                                 weft_error *error) {
    weft_page page = {0};
    bool is_read = false;
    size_t kept = 0;
    for (size_t i = 0; i < mutation->edit_count; i++) {
        edit each = mutation->edits[i];
        native_call sum;
        if (each.op == EDIT_ADD && native_sum_of(each.column->type, &sum)) {
            engine_slice slice = slice_of_row(self->table, mutation->key, mutation->statics_only);
            WEFT_TRY(reading_admit_edit(self->reading, each.column, error));
            if (!is_read)
                WEFT_TRY(
                    reading_page(self->reading, &self->view, self->table, slice, 0, &page, arena, error));
            is_read = true;
            const weft_row *row = page.count ? page.rows[0] : self->statics;
            weft_bytes operands[] = {row ? row_value(row, each.column) : WEFT_NULL, each.value};
            WEFT_TRY(native_apply(&sum, operands, &each.value, arena, error));
            if (!each.value.data)
                continue;
            each.op = EDIT_SET;
        }
        mutation->edits[kept++] = each;
    }
    mutation->edit_count = kept;
    return WEFT_OK;
}

static int64_t later(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static int64_t latest_in(const weft_row *row) {
    int64_t latest = later(row->range_deleted, later(row->marker.timestamp, row->tombstone.timestamp));
    for (size_t i = 0; i < row->cell_count; i++)
        latest = later(latest, row->cells[i].timestamp);
    for (size_t i = 0; i < row->large_count; i++)
        latest = later(latest, row->large[i].latest);
    return row->statics ? later(latest, latest_in(row->statics)) : latest;
}

/* Clients stamp their own writes, by clocks that need not have gone back with the host's. A write that
 * answers "applied" must win over what its rows hold all the same. Cassandra shows no tombstones, so it is
 * also no earlier than the client's own time. */
static weft_status outrank_stored(const decision *self, int64_t *timestamp, weft_arena *arena,
                                  weft_error *error) {
    *timestamp = later(*timestamp, self->batch->run->asked->timestamp);
    const weft_table *table = self->table;
    engine_slice *slices = WEFT_ARENA_NEW(arena, engine_slice, self->batch->count + 1);
    size_t count = 0;
    for (size_t i = 0; i < self->batch->count; i++)
        if (mutation_names_row(&self->batch->mutations[i]))
            slices[count++] = slice_of_row(table, self->batch->mutations[i].key, false);
    if (table->has_statics)
        slices[count++] = slice_of_row(table, self->targets[0].step->key, true);
    weft_page *pages = WEFT_ARENA_NEW(arena, weft_page, count);
    WEFT_TRY(store_read(&self->view, table, slices, pages, count, ROW_CELLS | ROW_DEAD, arena, error));
    for (size_t i = 0; i < count; i++) {
        int64_t latest = pages[i].count ? latest_in(pages[i].rows[0]) : NO_TIMESTAMP;
        if (latest < INT64_MAX - 2) /* By two, for the deletes that come just before. */
            *timestamp = later(*timestamp, latest + 2);
    }
    return WEFT_OK;
}

static weft_status decide(void *context, request *asker, bool *apply, weft_error *error) {
    decision *self = context;
    self->view = self->reading ? asker->view : request_lazy_view(asker, NULL);
    self->view.snapshot = NULL;
    self->view.consistency = (engine_consistency){FOR_CONDITION, .statement = self->told};
    self->view.now = clock_seconds();
    WEFT_TRY(read_targets(self, &asker->arena, error));
    self->applied = true;
    for (size_t i = 0; i < self->count; i++)
        WEFT_TRY(check_target(self, &self->targets[i], &asker->arena, error));
    *apply = self->applied;
    if (!self->applied)
        return report_refusal(self, error);
    if (self->batch->fault) {
        *error = *self->batch->fault;
        return error->status;
    }

    /* Stamped under the lock, so that writes win in the order in which they were decided. As in
     * Cassandra, a delete of a range or a partition comes just before the rest of its batch. */
    int64_t timestamp = clock_timestamp();
    if (clock_may_lag())
        WEFT_TRY(outrank_stored(self, &timestamp, &asker->arena, error));
    for (size_t i = 0; i < self->batch->count; i++) {
        weft_mutation *mutation = &self->batch->mutations[i];
        WEFT_TRY(work_out_sums(self, mutation, &asker->arena, error));
        mutation->timestamp =
            timestamp - (mutation->kind == WEFT_DELETE_RANGE || mutation->kind == WEFT_DELETE_PARTITION);
        for (size_t e = 0; e < mutation->edit_count; e++)
            mutation->edits[e].timestamp = timestamp;
    }
    return WEFT_OK;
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

static weft_status mixed_conditions(weft_error *error) {
    return cql_invalid(error, "Cannot mix IF conditions, IF EXISTS and IF NOT EXISTS for the same row");
}

weft_status write_conditionally(write_batch *batch, weft_error *error) {
    request *asker = batch->run->request;
    decision self = {batch, batch->steps[0].plan->table,
                     WEFT_ARENA_NEW(&asker->arena, target, batch->step_count)};
    self.told = asker->view.consistency.statement;
    bool tests_statics = false;
    for (size_t i = 0; i < batch->step_count; i++) {
        const modification *plan = batch->steps[i].plan;
        unsigned roles = 0;
        for (size_t c = 0; c < plan->if_source.count; c++)
            roles |= expr_roles(plan->conditions[c].subject);
        tests_statics |= roles & 1U << WEFT_STATIC;
        if (modification_is_conditional(plan))
            self.targets[self.count++] =
                (target){&batch->steps[i], plan->statics_only || roles == 1U << WEFT_STATIC};
    }
    WEFT_TRY(check_one_partition(batch, self.targets[0].step->key, error));
    qsort(self.targets, self.count, sizeof *self.targets, compare_targets);
    for (size_t i = 1; i < self.count; i++) {
        target *each = &self.targets[i];
        each->is_repeat = compare_targets(each - 1, each) == 0;
        if (each->is_repeat && each[-1].step->plan->existence != each->step->plan->existence)
            return mixed_conditions(error);
    }
    if (tests_statics && self.targets[0].is_static && self.targets[0].step->plan->existence != EXISTS_ANY)
        return mixed_conditions(error);

    WEFT_TRY(grants_admit_read(asker, self.table, error));
    WEFT_TRY(reading_open(asker, self.table, WEFT_FOR_CONDITION, &self.reading, error));
    WEFT_TRY(store_write(asker, batch->mutations, batch->count, decide, &self, error));
    if (self.applied)
        report_applied(&self);
    return WEFT_OK;
}
