/* <weft/advice.h>: what mutation.pre and mutation.post advice reads of a mutation, and does to it. */
#include "host/api/api.h"
#include "host/model/elements.h"
#include "host/model/merge.h"
#include "host/model/value.h"
#include "host/store/pending.h"
#include "host/store/store.h"

ACCESSOR(const weft_table *, table_of, const weft_mutation, self->table)
ACCESSOR(weft_mutation_kind, kind_of, const weft_mutation, self->kind)
ACCESSOR(int64_t, timestamp_of, const weft_mutation, self->timestamp)
ACCESSOR(const char *, user_of, const weft_mutation, self->request->client.user)
ACCESSOR(const char *, address_of, const weft_mutation, self->request->client.address)
ACCESSOR(weft_request *, request_of, const weft_mutation, self->request)
ACCESSOR(bool, is_added, const weft_mutation, self->added)

/* Adds the elements that an edit writes to those of the column's earlier edits. */
static void add_elements(const edit *change, weft_values *written, weft_arena *arena) {
    const weft_type *type = change->column->type;
    bool whole = change->op == EDIT_SET || change->op == EDIT_ADD || change->op == EDIT_PREPEND;
    if (type->kind == WEFT_UDT) {
        if (!written->items)
            *written = (weft_values){WEFT_ARENA_NEW(arena, weft_bytes, type->count), type->count};
        for (elements each = elements_of(type, whole ? change->value : WEFT_NULL); elements_next(&each);)
            written->items[each.index] = each.value;
        if (!whole)
            written->items[weft_bytes_int(change->element)] = change->value;
    } else if (whole) {
        for (elements each = elements_of(type, change->value); elements_next(&each);)
            WEFT_ARENA_PUSH(arena, written->items, written->count, each.value);
    } else {
        if (type->kind != WEFT_LIST)
            WEFT_ARENA_PUSH(arena, written->items, written->count, change->element);
        if (type->kind != WEFT_SET)
            WEFT_ARENA_PUSH(arena, written->items, written->count, change->value);
    }
}

static weft_bytes value_of(const weft_mutation *mutation, const weft_column *asked) {
    const weft_table *table = mutation->table;
    const weft_column *column = table_column_by_id(table, asked->id);
    if (!column)
        return WEFT_NULL;
    if (column->position < table->key_count)
        return column->role == WEFT_PARTITION_KEY || mutation_names_row(mutation)
                   ? mutation->key[column->position]
                   : WEFT_NULL;

    weft_arena *arena = &mutation->request->arena;
    weft_values written = {0};
    for (const edit *each = mutation->edits; each < mutation->edits + mutation->edit_count; each++) {
        if (each->column->id != column->id || !each->value.data || each->op == EDIT_SUBTRACT)
            continue;
        if (!column_has_paths(column))
            return each->value;
        add_elements(each, &written, arena);
    }
    return written.count ? elements_join(column->type, written.items, written.count, arena) : WEFT_NULL;
}

static weft_status set_value(weft_mutation *mutation, const weft_column *asked, weft_bytes value,
                             weft_error *error) {
    const weft_table *table = mutation->table;
    const weft_column *column = table_column_by_id(table, asked->id);
    if (!column || column->position < table->key_count || table->has_counters)
        return weft_fail(error, WEFT_INVALID,
                         "advice cannot set %s of %s: it is a key, a counter, or dropped", asked->name,
                         table->full_name);
    if (mutation_deletes_rows(mutation) || (mutation->statics_only && column->role != WEFT_STATIC))
        return weft_fail(error, WEFT_INVALID, "advice cannot set %s: this mutation writes no row of %s",
                         column->name, table->full_name);

    weft_arena *arena = &mutation->request->arena;
    value = weft_arena_copy(arena, value);
    WEFT_TRY(value_normalize(column->type, &value, arena, error));
    const edit *old = mutation->edits;
    size_t old_count = mutation->edit_count;
    mutation->edits = NULL;
    mutation->edit_count = 0;
    for (size_t i = 0; i < old_count; i++)
        if (old[i].column->id != column->id)
            WEFT_ARENA_PUSH(arena, mutation->edits, mutation->edit_count, old[i]);
    mutation_edit(mutation, column, EDIT_SET, WEFT_NULL, value, arena);
    return WEFT_OK;
}

static weft_status read_stored(const weft_mutation *mutation, bool is_static, const weft_row **row,
                               weft_error *error) {
    request *self = mutation->request;
    engine_slice slice = {.rows = {.partition = mutation->key, .limit = 1}, .statics_only = true};
    if (!is_static)
        slice = engine_slice_of_row(mutation->table, mutation->key);
    weft_page page;
    weft_view view = request_lazy_view(self, NULL);
    WEFT_TRY(store_read(&view, mutation->table, &slice, &page, 1, ROW_CELLS | ROW_DEAD, &self->arena, error));
    *row = page.count ? page.rows[0] : NULL;
    return WEFT_OK;
}

/* What the batch so far makes of `stored`, which may be NULL. */
static weft_status foresee(const weft_mutation *mutation, const weft_row *stored, bool is_static,
                           weft_row **merged, weft_error *error) {
    request *self = mutation->request;
    if (!stored)
        stored = row_new(mutation->table, mutation->key, is_static, &self->arena);
    return row_merge(stored, mutation->history, mutation->history_count, self->view.now, merged, &self->arena,
                     error);
}

static weft_status rows_of(weft_mutation *mutation, const weft_row **before, const weft_row **after,
                           weft_error *error) {
    *before = *after = NULL;
    const weft_row *stored = NULL;
    weft_row *merged = NULL, *statics = NULL;
    if (mutation->statics_only || (mutation->table->has_statics && mutation_names_row(mutation))) {
        WEFT_TRY(read_stored(mutation, true, &stored, error));
        WEFT_TRY(foresee(mutation, stored, true, &statics, error));
        merged = statics;
    }
    if (mutation_names_row(mutation)) {
        if (!mutation->stored_known)
            WEFT_TRY(read_stored(mutation, false, &mutation->stored, error));
        mutation->stored_known = true;
        stored = mutation->stored;
        WEFT_TRY(foresee(mutation, stored, false, &merged, error));
        merged->statics = statics;
    }
    request *self = mutation->request;
    *before = row_at(stored, self->view.now, &self->arena);
    *after = row_at(merged, self->view.now, &self->arena);
    return WEFT_OK;
}

static weft_view *view_of(const weft_mutation *mutation) {
    return pending_view(mutation->request, mutation->write, NULL, &mutation->request->arena);
}

const struct weft_mutation_api mutation_api = {
    .size = sizeof mutation_api,
    .table = table_of,
    .kind = kind_of,
    .timestamp = timestamp_of,
    .user = user_of,
    .address = address_of,
    .touches = mutation_touches,
    .value = value_of,
    .set = set_value,
    .rows = rows_of,
    .request = request_of,
    .is_added = is_added,
    .view = view_of,
};
