/* The advice: each change of a trigger's table goes into its log, in the batch of the write. */
#include "trigger.h"

/* The trigger's binding, if it is to this table. */
static const binding *bound_to(const trigger *self, const weft_table *table) {
    const binding *bound = self->binding;
    return bound && bound->shape->table_id == weft->table->id(table) ? bound : NULL;
}

/* Binds to a version of the table that schema advice has not told of, as when an ALTER overtakes a
 * draining generation. The shape lands before the change that needs it. */
static const binding *rebind(trigger *self, const binding *stale, const weft_table *table) {
    pthread_mutex_lock(&self->lock);
    binding *next = binding_new(self, table, stale->shape);
    next->watch = stale->watch;
    weft_batch *batch = weft->batch->begin(self->plugin);
    shape_store(&self->shapes, next->shape, batch);
    weft_error ignored;
    if (weft->batch->commit(batch, false, &ignored) == WEFT_OK)
        self->binding = next;
    else
        next = NULL;
    pthread_mutex_unlock(&self->lock);
    return next;
}

/* A static row is there for a trigger only while a column that it carries has a value. */
static const weft_bytes *if_any_value(const weft_shape *of, const weft_bytes *values) {
    for (size_t i = of->key_count; values && i < of->column_count; i++)
        if (values[i].data)
            return values;
    return NULL;
}

static weft_event_kind kind_of(const weft_event *event, weft_cause cause) {
    if (event->after)
        return event->before ? WEFT_EVENT_UPDATE : WEFT_EVENT_INSERT;
    return cause == WEFT_BY_EXPIRY ? WEFT_EVENT_EXPIRE : WEFT_EVENT_DELETE;
}

bool capture_describe(trigger *self, const weft_change *change, logged *described) {
    const weft_table *table = weft->change->table(change);
    const binding *present = bound_to(self, table);
    if (!present)
        return false;
    const binding *bound = present->table == table ? present : rebind(self, present, table);
    if (!bound) {
        weft->watch->mark_gap(weft->change->batch(change), present->watch);
        return false;
    }

    weft_arena *arena = weft->change->arena(change);
    weft_cause cause = weft->change->cause(change);
    const weft_shape *of = &bound->shape->public;
    weft_event event = {.shape = of,
                        .key = weft->change->key(change),
                        .before = binding_values(bound, weft->change->before(change), arena),
                        .after = binding_values(bound, weft->change->after(change), arena),
                        .copied = cause == WEFT_BY_BACKFILL};
    event.is_static = !event.key[of->key_count - 1].data;
    if (event.is_static) {
        event.before = if_any_value(of, event.before);
        event.after = if_any_value(of, event.after);
    }
    event.kind = kind_of(&event, cause);
    *described = (logged){.event = event};
    return true;
}

static void capture(trigger *self, const binding *bound, const weft_change *change) {
    logged described;
    if (!capture_describe(self, change, &described))
        return;
    const weft_event *event = &described.event;
    if (entry_rows_equal(event->shape, event->before, event->after))
        return; /* Only its expiry changed, or columns that the trigger does not carry. */

    weft_batch *batch = weft->change->batch(change);
    if (!trigger_is_full(self, WHEN_FULL_RESYNC)) {
        trigger_log(self, &described, batch);
        return;
    }
    bool task_knows = atomic_exchange(&self->log_was_full, true);
    weft->watch->mark_gap(batch, bound->watch);
    if (!task_knows)
        weft->task->wake(self->task);
}

static void on_change(void *context, const weft_change *change) {
    const trigger_list *list = context;
    const weft_table *table = weft->change->table(change);
    for (size_t i = 0; i < list->count; i++) {
        const binding *bound = bound_to(list->items[i], table);
        if (bound)
            capture(list->items[i], bound, change);
    }
}

static weft_status refuse_when_full(void *context, weft_mutation *mutation, weft_error *error) {
    const trigger_list *list = context;
    for (size_t i = 0; i < list->count; i++) {
        const trigger *self = list->items[i];
        if (bound_to(self, weft->mutation->table(mutation)) && trigger_is_full(self, WHEN_FULL_REFUSE))
            return weft_fail(error, WEFT_INVALID,
                             "the backlog of trigger %s has passed its log_limit, so %s takes no writes "
                             "until its sink catches up; see `weft %s list`",
                             self->name, self->settings.table, weft->plugin->name(self->plugin));
    }
    return WEFT_OK;
}

/* What the log could not be told of, a copy will find. */
static void mark_gap(trigger *self) {
    const binding *bound = self->binding;
    if (!bound)
        return;
    weft_batch *batch = weft->batch->begin(self->plugin);
    weft->watch->mark_gap(batch, bound->watch);
    weft_error ignored;
    (void)weft->batch->commit(batch, true, &ignored); /* The mark shows even if this fails. */
}

static weft_status log_truncate(trigger *self, const binding *bound, weft_error *error) {
    weft_batch *batch = weft->batch->begin(self->plugin);
    trigger_log_truncate(self, bound->shape, batch);
    return weft->batch->commit(batch, true, error);
}

static weft_status follow_ddl(trigger *self, const weft_ddl *ddl, weft_error *error) {
    const weft_table *before = weft->ddl->before(ddl), *after = weft->ddl->after(ddl);
    const binding *bound = before ? bound_to(self, before) : NULL;
    weft_ddl_kind kind = weft->ddl->kind(ddl);
    if (bound && kind == WEFT_TRUNCATE)
        return log_truncate(self, bound, error);
    if (bound && after && column_drop_log(self, bound, ddl, error) != WEFT_OK)
        mark_gap(self);
    if (bound || (after && after == weft->table->find(self->settings.table)))
        return binding_follow(self, kind == WEFT_CREATE_TABLE, error);
    return WEFT_OK;
}

static weft_status before_ddl(void *context, weft_ddl *ddl, weft_error *error) {
    const trigger_list *list = context;
    const weft_table *table = weft->ddl->after(ddl) ? weft->ddl->before(ddl) : NULL;
    for (size_t i = 0; table && i < list->count; i++) {
        const binding *bound = bound_to(list->items[i], table);
        if (bound)
            column_drop_foresee(list->items[i], bound, ddl);
    }
    return WEFT_OK;
}

static void on_ddl(void *context, const weft_ddl *ddl) {
    const trigger_list *list = context;
    for (size_t i = 0; i < list->count; i++) {
        trigger *self = list->items[i];
        weft_error error;
        if (!self->sink)
            continue;
        if (follow_ddl(self, ddl, &error) != WEFT_OK) {
            weft->plugin->say(self->plugin, WEFT_ERROR, "%s: %s", self->name, error.message);
            mark_gap(self);
        }
        weft->task->wake(self->task);
    }
}

void capture_advise(trigger_list *list) {
    weft->advise->row_change(list->plugin, on_change, WEFT_WATCHED | WEFT_ON_EXPIRY);
    weft->advise->schema_pre(list->plugin, before_ddl, WEFT_SKIPPABLE);
    weft->advise->schema_post(list->plugin, on_ddl, WEFT_SKIPPABLE);
    bool refuses = false;
    for (size_t i = 0; i < list->count; i++)
        refuses |= list->items[i]->settings.when_full == WHEN_FULL_REFUSE;
    if (refuses)
        weft->advise->mutation_pre(list->plugin, refuse_when_full, WEFT_WATCHED);
}
