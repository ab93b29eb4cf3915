/* Since 1.1. For derived tables that follow one table exactly: the recipe of watch.h, written out. It is
 * compiled into the plugin, and is no part of the ABI. */
#ifndef WEFT_FOLLOW_H
#define WEFT_FOLLOW_H

#include <weft/plugin.h>

/* An instance has at most one. Set the first four fields. */
typedef struct weft_follower {
    weft_plugin *plugin;
    const weft_table *table;

    /* The row.change advice, which a backfill calls too, perhaps for a row that it has seen. */
    void (*visit)(void *context, const weft_change *change);
    void *context;

    weft_watch *watch;
    uint64_t definition;
    bool complete;
} weft_follower;

/* Whether the derived tables hold every row. */
static inline bool weft_follower_is_current(const weft_follower *self) {
    return !weft->watch->has_gap(self->watch) && __atomic_load_n(&self->complete, __ATOMIC_SEQ_CST);
}

/* The state holds the definition, and whether a pass over the table has been completed for it. */
static inline weft_status weft_follower_note(weft_follower *self, bool complete, bool gap,
                                             weft_error *error) {
    uint8_t note[9] = {complete};
    weft_bytes_from_int(note + 1, (int64_t)self->definition, 8);
    weft_batch *batch = weft->batch->begin(self->plugin);
    weft->state->put(batch, weft_bytes_str("follower"), weft_bytes_of(note, sizeof note));
    if (gap)
        weft->watch->mark_gap(batch, self->watch);
    WEFT_TRY(weft->batch->commit(batch, true, error));
    __atomic_store_n(&self->complete, complete, __ATOMIC_SEQ_CST);
    return WEFT_OK;
}

static inline weft_status weft_follower_empty(weft_follower *self, weft_error *error) {
    WEFT_TRY(weft_follower_note(self, false, false, error));
    weft_arena arena = {0};
    const weft_table **tables = NULL;
    weft_status status = WEFT_OK;
    for (size_t left = weft->derived->list(self->plugin, &tables, &arena); left && status == WEFT_OK; left--)
        status = weft->derived->truncate(self->plugin, tables[left - 1], error);
    weft_arena_free(&arena);
    return status == WEFT_OK ? weft->watch->clear_gap(self->watch, error) : status;
}

static inline weft_status weft_follower_catch_up(weft_follower *self, weft_task *task, weft_error *error) {
    if (weft->watch->has_gap(self->watch))
        WEFT_TRY(weft_follower_empty(self, error));
    weft_backfill pass = {sizeof pass, self->table, self->visit, NULL, self->context};
    weft_status status = WEFT_OK;
    while (status == WEFT_OK && !pass.done && !weft->task->cancelled(task))
        status = weft->backfill->step(self->plugin, &pass, 128, error);
    weft_buf_free(&pass.position);
    return pass.done ? weft_follower_note(self, true, false, error) : status;
}

static inline void weft_follower_run(void *context, weft_task *task) {
    weft_follower *self = (weft_follower *)context;
    for (bool failed = false, go_on = true; go_on; go_on = weft->task->sleep(task, failed ? 2000 : 250)) {
        weft_error error;
        failed = !weft_follower_is_current(self) && weft_follower_catch_up(self, task, &error) != WEFT_OK;
        if (failed)
            weft->plugin->say(self->plugin, WEFT_WARNING, "cannot catch up yet: %s", error.message);
    }
}

/* In `start`: opens a watch, and starts a task. At first, after a gap, and when `definition` differs from
 * the last start's, that empties all the instance's derived tables and backfills them. Advice that cannot
 * be repeated must do nothing while the watch has a gap. Fails as weft->watch->open and the storage do. */
static inline weft_status weft_follow(weft_follower *self, uint64_t definition, weft_error *error) {
    WEFT_TRY(weft->watch->open(self->plugin, "follower", self->table, &self->watch, error));
    weft_arena arena = {0};
    weft_reader note = {{0}};
    weft_status status =
        weft->state->get(self->plugin, weft_bytes_str("follower"), &note.rest, &arena, error);
    self->definition = definition;
    self->complete = weft_read_int(&note, 1);
    if (status == WEFT_OK && (uint64_t)weft_read_int(&note, 8) != definition)
        status = weft_follower_note(self, false, true, error);
    weft_arena_free(&arena);
    if (status == WEFT_OK)
        weft->task->spawn(self->plugin, "follower", weft_follower_run, self);
    return status;
}

/* Finds the instance's derived table of this name, or makes it. Its columns are `columns`, and then those
 * of the followed table's primary key in the role `key_role`, unless that is WEFT_REGULAR. Fails as
 * weft->derived->create does, and with WEFT_EXISTS if the table that it finds has other columns or was made
 * for another table. */
static inline weft_status weft_follower_table(const weft_follower *self, const char *name,
                                              const weft_derived_column *columns, size_t count,
                                              weft_role key_role, const weft_table **table,
                                              weft_error *error) {
    weft_arena arena = {0};
    size_t total = count + (key_role == WEFT_REGULAR ? 0 : weft->table->key_count(self->table));
    weft_derived_column *all = WEFT_ARENA_NEW(&arena, weft_derived_column, total);
    for (size_t i = 0; i < count; i++)
        all[i] = columns[i];
    for (size_t i = count; i < total; i++) {
        const weft_column *key = weft->table->column(self->table, i - count);
        all[i] = (weft_derived_column){weft->column->name(key), weft->column->type(key), key_role};
    }
    *table = weft->table->find(
        weft_arena_printf(&arena, "\"%s\".\"%s\"", weft->table->keyspace(self->table), name));
    const char *owner = *table ? weft->table->owner(*table) : NULL;
    bool is_own = owner && !strcmp(owner, weft->plugin->name(self->plugin));
    bool fits = is_own && weft->table->base_id(*table) == weft->table->id(self->table) &&
                weft->table->column_count(*table) == total;
    for (size_t i = 0; fits && i < count;
         i++) { /* A table's key can be renamed, and changes in no other way. */
        const weft_column *own = weft->table->column_named(*table, all[i].name, NULL);
        fits = own && weft->type->kind(weft->column->type(own)) == weft->type->kind(all[i].type);
    }
    weft_status status = WEFT_OK;
    if (!is_own)
        status = weft->derived->create(self->plugin, self->table, name, all, total, table, error);
    else if (!fits)
        status =
            weft_fail(error, WEFT_EXISTS, "%s was made for another table or column: choose a new name", name);
    weft_arena_free(&arena);
    return status;
}

#endif
