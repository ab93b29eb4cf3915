/* The write path: gates, partition locks, the condition, mutation.pre, gap marks, and the engine's
 * write, which calls back for row.change. */
#include "host/store/write.h"

#include "hooks/instance.h"
#include "host/model/clock.h"
#include "host/model/token.h"
#include "host/store/change.h"
#include "host/store/durable.h"
#include "host/store/engine_calls.h"
#include "host/store/locks.h"
#include "host/store/watches.h"

/* A table of the batch, and the row.change advice that runs for it. */
typedef struct written_table {
    const weft_table *table;
    const advice **observers;
    size_t observer_count;
} written_table;

typedef struct held_locks {
    const written_table *tables; /* Whose gates it is inside. */
    size_t table_count;
    const uint32_t *stripes;
    size_t stripe_count;
} held_locks;

typedef struct write_state {
    engine_write write; /* First, so that the engine's callback finds the rest. */
    request *request;
    weft_mutation *mutations; /* In the client's order. NULL for a chore. */
    write_condition *condition;
    void *context;
    written_table *tables; /* By rising id. */
    size_t table_count;
} write_state;

static weft_status check_mutation(const weft_mutation *mutation, weft_error *error) {
    const weft_table *table = mutation->table;
    if (table->owner)
        return weft_fail(error, WEFT_INVALID, "%s is a derived table, which only the plugin %s writes",
                         table->full_name, table->owner);
    if (table->source)
        return weft_fail(error, WEFT_UNAUTHORIZED, "%s is read-only", table->full_name);
    return key_check(table, mutation->key,
                     mutation_names_row(mutation) ? table->key_count : table->partition_count, error);
}

static int compare_partitions(const weft_mutation *a, const weft_mutation *b) {
    if (a->table->id != b->table->id)
        return a->table->id < b->table->id ? -1 : 1;
    int order = 0;
    for (size_t i = 0; !order && i < a->table->partition_count; i++)
        order = weft_bytes_compare(a->key[i], b->key[i]);
    return order;
}

/* A client's mutations are in one array, so their addresses keep its order within a partition. */
static int compare_mutations(const void *left, const void *right) {
    const weft_mutation *a = *(weft_mutation *const *)left, *b = *(weft_mutation *const *)right;
    int order = compare_partitions(a, b);
    return order ? order : ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void group_by_partition(write_state *state) {
    weft_mutation **sorted = state->write.mutations;
    if (state->write.count > 1)
        qsort(sorted, state->write.count, sizeof *sorted, compare_mutations);
    for (size_t i = 0, first = 0; i < state->write.count; i++) {
        if (i && compare_partitions(sorted[first], sorted[i]))
            first = i;
        sorted[i]->request = state->request;
        sorted[i]->history = &sorted[first];
        sorted[i]->history_count = i - first + 1;
        if (!i || sorted[i]->table->id != sorted[i - 1]->table->id)
            WEFT_ARENA_PUSH(&state->request->arena, state->tables, state->table_count,
                            (written_table){sorted[i]->table});
    }
}

/* Moves a mutation to the version of its table that is present now that it is inside the gate. */
static weft_status follow_schema(weft_mutation *mutation, weft_error *error) {
    const weft_table *present = table_present(mutation->table);
    if (!present)
        return weft_fail(error, WEFT_INVALID, "table %s has been dropped", mutation->table->full_name);
    for (size_t i = 0; present != mutation->table && i < mutation->edit_count; i++) {
        const weft_column *column = mutation->edits[i].column;
        mutation->edits[i].column = table_column_by_id(present, column->id);
        if (!mutation->edits[i].column)
            return weft_fail(error, WEFT_INVALID, "column %s has been dropped from %s", column->name,
                             present->full_name);
    }
    mutation->table = present;
    return WEFT_OK;
}

static weft_status run_mutation_pre(const write_state *state, weft_mutation *mutation, weft_error *error) {
    chain pre = generation_chain(state->request->view.generation, JOIN_MUTATION_PRE);
    for (const advice *each = pre.items; each < pre.items + pre.count; each++) {
        if (!advice_selects(each, mutation))
            continue;
        error->message[0] = 0;
        plugin_enter(each->owner, "mutation.pre");
        weft_status status =
            ((weft_status(*)(void *, weft_mutation *, weft_error *))each->call)(each->self, mutation, error);
        plugin_leave();
        if (status != WEFT_OK)
            return advice_refusal(each, status, error);
    }
    return WEFT_OK;
}

static bool concerns_columns(const advice *candidate, const weft_change *change) {
    if (!change->before || !change->after || !advice_has_columns(candidate))
        return true;
    for (size_t i = 0; i < candidate->pointcut->column_count; i++) {
        const weft_column *column = table_column_named(change->table, candidate->pointcut->columns[i], NULL);
        if (column && !weft_bytes_equal(row_value(change->before, column), row_value(change->after, column)))
            return true;
    }
    return false;
}

static void run_row_change(engine_write *write, const weft_row *before, const weft_row *after,
                           weft_cause cause) {
    if (!row_differs(before, after))
        return;
    const weft_row *row = after ? after : before;
    const written_table *written = ((write_state *)write)->tables;
    while (written->table->id != row->table->id)
        written++;

    weft_batch batch = {.effects = write->effects};
    weft_change change = {row->table, cause, row->values, before, after, &batch};
    for (size_t i = 0; i < written->observer_count; i++) {
        const advice *each = written->observers[i];
        if ((cause == WEFT_BY_EXPIRY && !(each->flags & WEFT_ON_EXPIRY)) || !concerns_columns(each, &change))
            continue;
        batch.owner = each->owner;
        plugin_enter(each->owner, "row.change");
        ((void (*)(void *, const weft_change *))each->call)(each->self, &change);
        plugin_leave();
    }
}

/* Decides once which row.change advice runs for a table, so that a watch is either kept or marked. */
static weft_status choose_observers(write_state *state, written_table *written, weft_mutation **mutations,
                                    size_t count, weft_error *error) {
    chain change = generation_chain(state->request->view.generation, JOIN_ROW_CHANGE);
    for (const advice *each = change.items; each < change.items + change.count; each++) {
        bool selected = false;
        for (size_t i = 0; i < count; i++)
            if (state->write.chore ? advice_selects_table(each, written->table)
                                   : advice_selects(each, mutations[i]))
                selected = true;
        if (selected)
            WEFT_ARENA_PUSH(&state->request->arena, written->observers, written->observer_count, each);
    }
    for (size_t i = 0; i < count; i++)
        mutations[i]->observed = written->observer_count > 0;
    return count ? watches_admit(written->table, written->observers, written->observer_count, error)
                 : WEFT_OK;
}

static weft_status commit(write_state *state, weft_error *error) {
    engine_write *write = &state->write;
    weft_mutation **first = write->mutations, **end = first;
    for (written_table *written = state->tables; written < state->tables + state->table_count;
         written++, first = end) {
        while (end < write->mutations + write->count && (*end)->table->id == written->table->id)
            end++;
        WEFT_TRY(choose_observers(state, written, first, (size_t)(end - first), error));
    }
    effects pending = {0};
    write->effects = &pending;
    write->changed = run_row_change;
    weft_status status = ENGINE_CALL(state->request->view.generation, JOIN_ENGINE_WRITE,
                                     engine_write_target)(write, write->count, error);
    write->effects = NULL;
    effects_clear(&pending);
    return status;
}

static void note_unreported(request *self, weft_mutation *mutation) {
    chain post = generation_chain(self->view.generation, JOIN_MUTATION_POST);
    for (const advice *each = post.items; each < post.items + post.count; each++) {
        if (advice_selects(each, mutation)) {
            WEFT_ARENA_PUSH(&self->arena, self->unreported, self->unreported_count, mutation);
            return;
        }
    }
}

static weft_status write_for_client(write_state *state, weft_error *error) {
    request *self = state->request;
    size_t count = state->write.count;
    for (size_t i = 0; i < count; i++)
        WEFT_TRY(follow_schema(&state->mutations[i], error));
    bool apply = true;
    if (state->condition)
        WEFT_TRY(state->condition(state->context, self, &apply, error));
    for (size_t i = 0; apply && i < count; i++)
        WEFT_TRY(run_mutation_pre(state, &state->mutations[i], error));
    if (apply)
        WEFT_TRY(commit(state, error));
    if (!self->awaits.ticket)
        self->awaits.ticket = state->write.ticket;
    for (size_t i = 0; apply && i < count; i++)
        note_unreported(self, &state->mutations[i]);

    /* A condition that failed waits too: it may have failed on a write that is not yet on disk. */
    self->awaits.sync |= durable_replies_wait() || self->unreported_count;
    return WEFT_OK;
}

static weft_status write_chore(write_state *state, weft_error *error) {
    size_t kept = 0;
    for (size_t i = 0; i < state->write.count; i++)
        if (follow_schema(state->write.mutations[i], error) == WEFT_OK)
            state->write.mutations[kept++] = state->write.mutations[i];
    state->write.count = kept;
    return commit(state, error);
}

static void unlock(const held_locks *held) {
    stripes_unlock(held->stripes, held->stripe_count, true);
    for (size_t i = 0; i < held->table_count; i++)
        gate_leave(held->tables[i].table);
}

static weft_status under_locks(write_state *state, weft_status (*work)(write_state *, weft_error *),
                               weft_error *error) {
    request *self = state->request;
    group_by_partition(state);
    uint32_t *stripes = weft_arena_alloc(&self->arena, sizeof *stripes * state->write.count);
    for (size_t i = 0; i < state->write.count; i++)
        stripes[i] = stripe_of(state->write.mutations[i]->table, state->write.mutations[i]->key);

    for (size_t i = 0; i < state->table_count; i++)
        gate_enter(state->tables[i].table);
    held_locks held = {state->tables, state->table_count, stripes, stripes_lock(stripes, state->write.count)};

    /* Taken under the locks, so that time never runs backwards in the changes of one row. */
    state->write.now = clock_microseconds();
    state->write.consistency = self->view.consistency;
    self->view.now = state->write.now / MICROSECONDS;
    self->view.consistency = CONSISTENCY_QUORUM;
    weft_status status = work(state, error);
    self->view.consistency = state->write.consistency;

    if (state->write.deferral && state->write.deferral->call)
        *(self->locks = WEFT_ARENA_NEW(&self->arena, held_locks, 1)) = held;
    else
        unlock(&held);
    return status;
}

static weft_status write_batch(write_state *state, weft_error *error) {
    size_t count = state->write.count;
    state->write.may_hold_back = true;
    state->write.mutations = weft_arena_alloc(&state->request->arena, sizeof(weft_mutation *) * count);
    for (size_t i = 0; i < count; i++) {
        WEFT_TRY(check_mutation(&state->mutations[i], error));
        state->write.mutations[i] = &state->mutations[i];
    }
    return under_locks(state, write_for_client, error);
}

weft_status store_write(request *self, weft_mutation *mutations, size_t count, write_condition *condition,
                        void *context, weft_error *error) {
    write_state state = {
        {.count = count, .conditional = condition != NULL}, self, mutations, condition, context};
    return write_batch(&state, error);
}

weft_status store_write_last(request *self, weft_mutation *mutations, size_t count, weft_error *error) {
    write_state state = {{.count = count}, self, mutations};
    if (!ENGINE_CALL_IS_ADVISED(self->view.generation, JOIN_ENGINE_WRITE, engine_write_target))
        state.write.deferral = &self->deferral;
    return write_batch(&state, error);
}

weft_status store_finish_write(request *self, weft_error *error) {
    weft_status status = store_engine()->ops->finish_write(self->deferral.call, error);
    unlock(self->locks);
    self->locks = NULL;
    self->deferral.call = NULL;
    if (status != WEFT_OK)
        self->unreported_count = 0;
    return status;
}

weft_status store_write_chore(request *self, const engine_write *chore, weft_error *error) {
    write_state state = {*chore, self};
    return under_locks(&state, write_chore, error);
}
