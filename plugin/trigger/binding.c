/* Keeping a trigger bound to its table through CREATE, ALTER and DROP, whether it sees them happen
 * or finds them done when it starts. */
#include "trigger.h"

static bool is_listed(const trigger_settings *settings, const weft_table *table, const weft_column *column) {
    bool listed = !settings->columns || weft->column->role(column) <= WEFT_CLUSTERING;
    for (size_t i = 0; !listed && i < settings->column_count; i++)
        listed = weft->table->column_written(table, settings->columns[i], NULL) == column;
    return listed;
}

static bool was_carried(const shape *former, const weft_table *table, const weft_column *column) {
    return former && former->table_id == weft->table->id(table) &&
           shape_position(&former->public, weft->column->name(column)) < former->public.column_count;
}

/* A name that matches nothing may be a misspelling of a column that the sink holds. So while the list has
 * one, no column is given up. */
binding *binding_new(trigger *self, const weft_table *table, const shape *former) {
    const trigger_settings *settings = &self->settings;
    size_t all = weft->table->column_count(table), count = 0;
    binding *made = WEFT_ARENA_NEW(&self->arena, binding, 1);
    *made = (binding){table, WEFT_ARENA_NEW(&self->arena, const weft_column *, all)};
    for (size_t i = 0; !made->unknown_name && i < settings->column_count; i++)
        if (!weft->table->column_written(table, settings->columns[i], NULL))
            made->unknown_name = settings->columns[i];
    for (size_t i = 0; i < all; i++) {
        const weft_column *column = weft->table->column(table, i);
        bool listed = is_listed(settings, table, column);
        if (listed || (made->unknown_name && was_carried(former, table, column))) {
            made->columns[count++] = column;
            made->keeps_unlisted |= !listed;
        }
    }
    made->has_every_column = count == all;
    made->shape = shape_of(&self->shapes, table, made->columns, count);
    return made;
}

const weft_bytes *binding_values(const binding *bound, const weft_row *row, weft_arena *arena) {
    if (!row)
        return NULL;
    if (bound->has_every_column && weft->row->table(row) == bound->table)
        return weft->row->values(row);
    size_t count = bound->shape->public.column_count;
    weft_bytes *values = weft_arena_alloc(arena, count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = weft->row->value(row, bound->columns[i]);
    return values;
}

/* Whether the table that had this shape is still there. */
static bool still_exists(const shape *old) {
    weft_buf name = {0};
    weft_buf_printf(&name, "\"%s\".\"%s\"", old->public.keyspace, old->public.table);
    const weft_table *table = weft->table->find(weft_buf_str(&name));
    weft_buf_free(&name);
    return table && weft->table->id(table) == old->table_id;
}

static bool same_type(const weft_type *a, const weft_type *b) {
    weft_buf left = {0}, right = {0};
    weft->type->encode(a, &left);
    weft->type->encode(b, &right);
    bool same = weft_bytes_equal(weft_buf_bytes(&left), weft_buf_bytes(&right));
    weft_buf_free(&left);
    weft_buf_free(&right);
    return same;
}

/* The entry that leads from one shape to another. Another table's rows come by a copy in any case. */
static logged alteration(const shape *from, const shape *to) {
    const weft_shape *old = &from->public, *new = &to->public;
    logged made = {.event.shape = new, .is_alter = true};
    for (size_t i = 0; from->table_id == to->table_id && i < old->column_count; i++) {
        size_t now_at = shape_position(new, old->names[i]);
        if (now_at == new->column_count)
            made.narrowed = true;
        else
            made.retyped |= !same_type(old->types[i], new->types[now_at]);
    }
    return made;
}

static bool is_empty(const weft_table *table) {
    weft_arena arena = {0};
    weft_page page = {0};
    weft_error ignored;
    weft_status status = weft->view->read(NULL, table, &(weft_slice){.limit = 1}, 1, &page, &arena, &ignored);
    weft_arena_free(&arena);
    return status == WEFT_OK && page.count == 0;
}

/* A watch on a table stays open until the plugin is destroyed, so that any thread can use it. */
static weft_status open_watch(trigger *self, binding *next, weft_error *error) {
    const binding *present = self->binding;
    if (!present || present->shape->table_id != next->shape->table_id)
        return weft->watch->open(self->plugin, self->name, next->table, &next->watch, error);
    next->watch = present->watch;
    return WEFT_OK;
}

/* Makes the binding to `table`. A new, empty table has nothing to copy if the sink holds no rows of
 * an earlier one. No write advice can be waiting for the lock then, so the gap can be cleared. */
static weft_status bind(trigger *self, const weft_table *table, const shape *old, bool just_created,
                        record *changed, binding **next, weft_error *error) {
    *next = binding_new(self, table, old);
    WEFT_TRY(open_watch(self, *next, error));
    if (just_created && (changed->is_new || changed->table_dropped) && is_empty(table)) {
        WEFT_TRY(weft->watch->clear_gap((*next)->watch, error));
        changed->is_new = false;
    }
    return WEFT_OK;
}

/* Logs what took the table from the shape `old` to the binding `next`. Either can be NULL. */
static void log_difference(trigger *self, const shape *old, const binding *next, record *changed,
                           weft_batch *batch) {
    if (old && !changed->table_dropped && !still_exists(old)) {
        trigger_log_truncate(self, old, batch);
        changed->table_dropped = true;
    }
    if (!next)
        return;
    shape_store(&self->shapes, next->shape, batch);
    if (old && old != next->shape) {
        logged alter = alteration(old, next->shape);
        trigger_log(self, &alter, batch);
    }
    changed->shape_id = next->shape->id;
    changed->table_dropped = false;
}

weft_status binding_follow(trigger *self, bool just_created, weft_error *error) {
    record changed = trigger_edit(self);
    const weft_table *table = weft->table->find(self->settings.table);
    const shape *old = NULL;
    binding *next = NULL;
    weft_status status =
        changed.shape_id ? shape_find(&self->shapes, changed.shape_id, &old, error) : WEFT_OK;
    if (status == WEFT_OK && table)
        status = bind(self, table, old, just_created, &changed, &next, error);

    if (status == WEFT_OK) {
        weft_batch *batch = weft->batch->begin(self->plugin);
        log_difference(self, old, next, &changed, batch);
        record_put(batch, self->name, &changed);
        status = weft->batch->commit(batch, true, error);
    }
    if (status == WEFT_OK) {
        self->record = changed;
        self->binding = next;
    } else if (next && next->watch) {
        next->table = NULL;
        self->binding = next;
    }
    self->out_of_date = status != WEFT_OK;
    pthread_mutex_unlock(&self->lock);
    return status;
}
