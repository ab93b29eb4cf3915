/* Turns a modification and its bound values into mutations. */
#include "host/cql/limits.h"
#include "host/cql/write/write.h"
#include "host/model/value_json.h"

weft_status using_timestamp(const using_clause *using, const scope *in, int64_t *timestamp) {
    weft_bytes value;
    if (!using->timestamp)
        return WEFT_OK;
    WEFT_TRY(expr_value(using->timestamp, in, &value));
    if (is_unset(value))
        return WEFT_OK;
    if (!value.len)
        return cql_invalid(in->error, "Invalid null value of timestamp");
    *timestamp = weft_bytes_int(value);
    return WEFT_OK;
}

static weft_status using_ttl(const modification *plan, const scope *in, int32_t *ttl) {
    weft_bytes value = {NULL, UNSET_LEN};
    if (plan->using.ttl)
        WEFT_TRY(expr_value(plan->using.ttl, in, &value));
    *ttl = is_unset(value) ? plan->table->default_ttl : (int32_t)weft_bytes_int(value);
    if (*ttl < 0)
        return cql_invalid(in->error, "A TTL must be greater or equal to 0, but was %d", *ttl);
    if (*ttl > TTL_LIMIT)
        return cql_invalid(in->error, "ttl is too large. requested (%d) maximum (%d)", *ttl, TTL_LIMIT);
    return WEFT_OK;
}

static weft_status add_counter_edit(const assignment *source, weft_bytes amount, const scope *in,
                                    weft_mutation *mutation) {
    if (!amount.len)
        return cql_invalid(in->error, "Invalid null value for counter increment");
    if (source->op == EDIT_SUBTRACT && weft_bytes_int(amount) == INT64_MIN)
        return cql_invalid(in->error, "The negation of the decrement overflows a signed 8-byte counter");
    if (source->op == EDIT_SUBTRACT)
        amount = weft_arena_int(in->arena, -weft_bytes_int(amount), 8);
    mutation_edit(mutation, source->column, EDIT_ADD, WEFT_NULL, amount, in->arena);
    return WEFT_OK;
}

static weft_status add_edit(const assignment *source, const scope *in, weft_mutation *mutation) {
    weft_kind kind = source->column->type->kind;
    weft_bytes element = WEFT_NULL, value = WEFT_NULL;
    if (source->element)
        WEFT_TRY(expr_value(source->element, in, &element));
    if (source->value)
        WEFT_TRY(expr_value(source->value, in, &value));

    if (is_unset(element) && !source->value && kind != WEFT_MAP)
        return WEFT_OK;
    if (source->element && !element.data)
        return cql_invalid(in->error, "Invalid %s value for an element of %s",
                           is_unset(element) ? "unset" : "null", source->column->name);
    if (is_unset(value))
        return WEFT_OK;
    if (kind == WEFT_COUNTER && source->value)
        return add_counter_edit(source, value, in, mutation);
    if (value.data || source->op == EDIT_SET || source->op == EDIT_DELETE || source->op == EDIT_ELEMENT)
        mutation_edit(mutation, source->column, source->op, element, value, in->arena);
    return WEFT_OK;
}

/* Passes on a failure, unless it must wait for the conditions. */
static weft_status defer(write_batch *batch, weft_status status, const scope *in) {
    if (status == WEFT_OK || !batch->is_conditional)
        return status;
    if (!batch->fault)
        batch->fault = memcpy(weft_arena_alloc(in->arena, sizeof *in->error), in->error, sizeof *in->error);
    return WEFT_OK;
}

static weft_status add_edits(write_batch *batch, const modification *plan, const scope *in,
                             weft_mutation *mutation) {
    for (size_t i = 0; i < plan->assignment_count; i++)
        WEFT_TRY(defer(batch, add_edit(&plan->assignments[i], in, mutation), in));
    return WEFT_OK;
}

static weft_status too_large(weft_error *error) {
    return cql_invalid(error, "Batch too large: one write is limited to %d mutations and %d bytes",
                       COMBINATION_LIMIT, WRITE_BYTE_LIMIT);
}

static weft_status push_mutation(write_batch *batch, const weft_mutation *mutation, const scope *in) {
    size_t key_count =
        mutation_names_row(mutation) ? mutation->table->key_count : mutation->table->partition_count;
    for (size_t i = 0; i < key_count; i++)
        batch->bytes += mutation->key[i].len;
    for (size_t i = 0; i < mutation->edit_count; i++) {
        const edit *each = &mutation->edits[i];
        if (each->value.len > VALUE_BYTE_LIMIT)
            return cql_invalid(in->error, "The value for %s has %zu bytes, over the limit of %d",
                               each->column->name, each->value.len, VALUE_BYTE_LIMIT);
        batch->bytes += sizeof *each + each->element.len + each->value.len;
    }
    if (batch->bytes > WRITE_BYTE_LIMIT || batch->count == COMBINATION_LIMIT)
        return too_large(in->error);
    WEFT_ARENA_PUSH(in->arena, batch->mutations, batch->count, *mutation);
    return WEFT_OK;
}

static weft_status add_json_edits(const modification *plan, const scope *in, weft_mutation *mutation) {
    const weft_table *table = plan->table;
    weft_bytes json, *values = WEFT_ARENA_NEW(in->arena, weft_bytes, table->column_count);
    bool *given = WEFT_ARENA_NEW(in->arena, bool, table->column_count);
    WEFT_TRY(expr_value(plan->json, in, &json));
    if (!json.data)
        return cql_invalid(in->error, "Got null for INSERT JSON values");
    WEFT_TRY(values_from_json(table, json, values, given, in->arena, in->error));
    mutation->key = values;
    for (size_t i = table->key_count; i < table->column_count; i++)
        if (given[i] || !plan->json_leaves_unset)
            mutation_edit(mutation, &table->columns[i], EDIT_SET, WEFT_NULL, values[i], in->arena);
    return WEFT_OK;
}

static weft_status add_insert(write_batch *batch, const modification *plan, const scope *in,
                              weft_mutation *mutation) {
    const weft_table *table = plan->table;
    size_t key_count = plan->statics_only ? table->partition_count : table->key_count;
    WEFT_TRY(defer(batch, using_ttl(plan, in, &mutation->ttl), in));
    WEFT_TRY(add_edits(batch, plan, in, mutation));
    if (plan->json) {
        WEFT_TRY(add_json_edits(plan, in, mutation));
    } else {
        weft_bytes *key = WEFT_ARENA_NEW(in->arena, weft_bytes, table->key_count);
        for (size_t i = 0; i < key_count; i++)
            WEFT_TRY(expr_value(plan->key[i], in, &key[i]));
        mutation->key = key;
    }
    for (size_t i = 0; i < key_count; i++)
        if (!mutation->key[i].data)
            return cql_invalid(in->error, "Invalid %s value in condition for column %s",
                               is_unset(mutation->key[i]) ? "unset" : "null", table->columns[i].name);
    return push_mutation(batch, mutation, in);
}

/* Aims a copy of `model` at one range of one partition. */
static weft_mutation aim(const weft_mutation *model, const modification *plan, const weft_bytes *partition,
                         const row_range *range, weft_arena *arena) {
    const weft_table *table = plan->table;
    weft_mutation aimed = *model;
    weft_bytes *key = WEFT_ARENA_NEW(arena, weft_bytes, table->key_count);
    aimed.key = memcpy(key, partition, table->partition_count * sizeof *key);
    if (plan->where.fixed_count == table->key_count) {
        for (size_t i = 0; i < range->start.count; i++)
            key[table->partition_count + i] = range->start.values[i];
        if (aimed.kind == WEFT_DELETE_ROW && !table_has_clustering(table))
            aimed.kind = WEFT_DELETE_PARTITION;
    } else if (aimed.kind == WEFT_DELETE_ROW) {
        aimed.kind =
            where_restricts(&plan->where, WEFT_CLUSTERING) ? WEFT_DELETE_RANGE : WEFT_DELETE_PARTITION;
        aimed.start = range->start;
        aimed.end = range->end;
    }
    return aimed;
}

static weft_status add_where(write_batch *batch, const modification *plan, const scope *in,
                             weft_mutation *model) {
    weft_restriction *bound;
    key_space keys;
    WEFT_TRY(where_bind(&plan->where, false, in, &bound));
    WEFT_TRY(where_keys(&plan->where, bound, in, &keys));
    WEFT_TRY(partition_keys_check(plan->table, keys.partitions, in->error));
    batch->combinations += keys.combinations;
    if (batch->combinations > COMBINATION_LIMIT)
        return too_large(in->error);
    if (keys.range_count)
        WEFT_TRY(defer(batch, using_ttl(plan, in, &model->ttl), in));
    if (keys.range_count && keys.partitions.count)
        WEFT_TRY(add_edits(batch, plan, in, model));
    for (size_t i = 0; i < keys.partitions.count * keys.range_count; i++) {
        weft_mutation aimed = aim(model, plan, key_list_at(keys.partitions, i / keys.range_count),
                                  &keys.ranges[i % keys.range_count], in->arena);
        if (i) { /* Advice may change one mutation's edits, so each has its own. */
            aimed.edits = NULL;
            aimed.edit_count = 0;
            for (size_t e = 0; e < model->edit_count; e++)
                WEFT_ARENA_PUSH(in->arena, aimed.edits, aimed.edit_count, model->edits[e]);
        }
        WEFT_TRY(push_mutation(batch, &aimed, in));
    }
    return WEFT_OK;
}

weft_status add_mutations(write_batch *batch, write_step *step, weft_error *error) {
    const modification *plan = step->plan;
    request *asker = batch->run->request;
    scope in = {&asker->arena, error, step->values, .client = &asker->client};
    weft_mutation model = {plan->table, plan->kind, .statics_only = plan->statics_only,
                           .timestamp = batch->timestamp};
    WEFT_TRY(using_timestamp(&plan->using, &in, &model.timestamp));
    if (model.timestamp == NO_TIMESTAMP)
        return cql_invalid(error, "Out of bound timestamp: it must be above the least 64-bit integer");
    size_t first = batch->count;
    WEFT_TRY(plan->kind == WEFT_INSERT ? add_insert(batch, plan, &in, &model)
                                       : add_where(batch, plan, &in, &model));
    step->key = batch->count > first ? batch->mutations[first].key : NULL;
    return WEFT_OK;
}
