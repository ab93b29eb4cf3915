/* The path of a schema change: gates, schema.pre, gap marks, the engine, the catalog, schema.post. */
#include "host/store/schema_change.h"

#include "hooks/instance.h"
#include "hooks/logger.h"
#include "host/model/catalog.h"
#include "host/store/engine_calls.h"
#include "host/store/locks.h"
#include "host/store/watches.h"

/* Recursive, since schema advice makes and drops derived tables. */
static pthread_mutex_t schema_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void store_lock_schema(request *self) {
    if (self)
        request_hold_weave(self);
    pthread_mutex_lock(&schema_lock);
}

void store_unlock_schema(request *self) {
    pthread_mutex_unlock(&schema_lock);
    if (self)
        request_release_weave(self);
}

static const weft_table *table_of(const weft_ddl *step) {
    return step->before ? step->before : step->after;
}

static bool selects(const advice *candidate, const weft_ddl *step) {
    const weft_table *table = table_of(step);
    if (table)
        return !table->owner && advice_selects_table(candidate, table);
    return !(candidate->flags & WEFT_WATCHED) && !candidate->pointcut->table_count;
}

static weft_status run_schema_pre(const generation *held, weft_ddl *step, weft_error *error) {
    chain pre = generation_chain(held, JOIN_SCHEMA_PRE);
    for (const advice *each = pre.items; each < pre.items + pre.count; each++) {
        if (!selects(each, step))
            continue;
        error->message[0] = 0;
        step->advising = each->owner;
        plugin_enter(each->owner, "schema.pre");
        weft_status status =
            ((weft_status(*)(void *, weft_ddl *, weft_error *))each->call)(each->self, step, error);
        plugin_leave();
        step->advising = NULL;
        if (status != WEFT_OK)
            return status == WEFT_CONFIG ? status : advice_refusal(each, status, error);
    }
    if (step->kind != WEFT_CREATE_INDEX || step->index->claimant)
        return WEFT_OK;
    const char *class_name = step->index->statement.class_name;
    if (class_name)
        return weft_fail(error, WEFT_INVALID,
                         "no plugin carries out CREATE INDEX on %s USING '%s': `- name: index` under "
                         "`plugins` serves 'sai', and no USING",
                         step->before->full_name, class_name);
    return weft_fail(
        error, WEFT_INVALID,
        "no plugin carries out CREATE INDEX on %s: add `- name: index` under `plugins`, and reload",
        step->before->full_name);
}

static void run_schema_post(const generation *held, const weft_ddl *step) {
    chain post = generation_chain(held, JOIN_SCHEMA_POST);
    for (const advice *each = post.items; each < post.items + post.count; each++) {
        if (!selects(each, step))
            continue;
        plugin_enter(each->owner, "schema.post");
        ((void (*)(void *, const weft_ddl *))each->call)(each->self, step);
        plugin_leave();
    }
}

static bool concerns_watches(const weft_ddl *step) {
    return step->kind == WEFT_ALTER_TABLE || step->kind == WEFT_TRUNCATE;
}

static weft_status begin_changes(const generation *held, const weft_ddl *steps, size_t count,
                                 weft_error *error) {
    for (size_t i = 0; i < count; i++)
        if (concerns_watches(&steps[i]))
            WEFT_TRY(watches_begin_change(steps[i].before, held, error));
    return WEFT_OK;
}

/* A failure here leaves a gap stored, which costs a rebuild after the next start and no more. */
static void follow_changes(const generation *held, const weft_ddl *steps, size_t count) {
    for (size_t i = 0; i < count; i++)
        run_schema_post(held, &steps[i]);
    weft_error error;
    for (size_t i = 0; i < count; i++)
        if (concerns_watches(&steps[i]) && watches_end_change(steps[i].before, &error) != WEFT_OK)
            say(WEFT_WARNING, "%s: %s", steps[i].before->full_name, error.message);
}

/* The steps, with each table's derived tables dropped or truncated just before it. */
static weft_ddl *with_derived(const weft_ddl *steps, size_t count, size_t *all_count, weft_arena *arena) {
    weft_ddl *all = NULL;
    for (const weft_ddl *step = steps; step < steps + count; step++) {
        const weft_table **tables;
        bool empties = step->kind == WEFT_DROP_TABLE || step->kind == WEFT_TRUNCATE;
        size_t table_count = empties ? catalog_tables(step->keyspace_name, &tables, arena) : 0;
        for (size_t i = 0; i < table_count; i++)
            if (tables[i]->owner && tables[i]->base_id == step->before->id)
                WEFT_ARENA_PUSH(arena, all, *all_count,
                                (weft_ddl){step->kind, step->keyspace_name, .before = tables[i]});
        WEFT_ARENA_PUSH(arena, all, *all_count, *step);
    }
    return all;
}

static weft_status carry_out(const generation *held, weft_ddl *steps, size_t count, weft_error *error) {
    WEFT_TRY(ENGINE_CALL(held, JOIN_ENGINE_SCHEMA, engine_schema_target)(steps, count, error));
    catalog_apply(steps, count);
    return WEFT_OK;
}

static weft_status change_behind_gates(request *self, weft_ddl *steps, size_t count, weft_error *error) {
    const generation *held = self->view.generation;
    for (size_t i = 0; i < count; i++)
        WEFT_TRY(run_schema_pre(held, &steps[i], error));
    WEFT_TRY(begin_changes(held, steps, count, error));
    size_t all_count = 0;
    weft_ddl *all = with_derived(steps, count, &all_count, &self->arena);
    WEFT_TRY(carry_out(held, all, all_count, error));
    follow_changes(held, steps, count);
    self->awaits.sync |= store_engine()->ops->flush != NULL;
    return WEFT_OK;
}

/* Closing several gates, while a batch enters several, needs their order. */
static int compare_gates(const void *a, const void *b) {
    uint64_t left = (*(const weft_table *const *)a)->id, right = (*(const weft_table *const *)b)->id;
    return (left > right) - (left < right);
}

static void close_gates(const weft_ddl *steps, size_t count) {
    const weft_table **tables = WEFT_NEW(const weft_table *, count);
    size_t table_count = 0;
    for (size_t i = 0; i < count; i++)
        if (table_of(&steps[i]))
            tables[table_count++] = table_of(&steps[i]);
    qsort(tables, table_count, sizeof *tables, compare_gates);
    for (size_t i = 0; i < table_count; i++)
        gate_close(tables[i]);
    free(tables);
}

static void open_gates(const weft_ddl *steps, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (table_of(&steps[i]))
            gate_open(table_of(&steps[i]));
}

weft_status store_change_schema(request *self, weft_ddl *steps, size_t count, weft_error *error) {
    close_gates(steps, count);
    weft_status status = change_behind_gates(self, steps, count, error);
    open_gates(steps, count);
    return status;
}

void store_notice_schema(weft_ddl *steps, size_t count, bool leading) {
    generation *held = generation_acquire();
    close_gates(steps, count);
    weft_error error;
    if (leading && begin_changes(held, steps, count, &error) != WEFT_OK)
        say(WEFT_ERROR, "cannot mark the gaps of a schema change: %s", error.message);
    catalog_apply(steps, count);
    if (leading)
        follow_changes(held, steps, count);
    open_gates(steps, count);
    generation_release(held);
}

weft_status store_change_derived(weft_ddl *step, weft_error *error) {
    /* Writes to the base table are what write the derived one, and none may be half-way. */
    bool empties = step->kind == WEFT_DROP_TABLE || step->kind == WEFT_TRUNCATE;
    const weft_table *base = empties ? catalog_table_by_id(step->before->base_id) : NULL;
    if (base)
        gate_close(base);
    generation *held = generation_acquire();
    weft_status status = carry_out(held, step, 1, error);
    generation_release(held);
    if (base)
        gate_open(base);
    return status;
}
