/* The write path: gates and partition locks, the condition, mutation.pre, row.pre, claims, batch.judge, gap
 * marks, and the engine's write, which calls back for row.change. */
#include "host/store/store.h"

#include "host/model/clock.h"
#include "host/store/additions.h"
#include "host/store/claims.h"
#include "host/store/durable.h"
#include "host/store/engine_join_points.h"
#include "host/store/judge.h"
#include "host/store/reading.h"
#include "host/store/watches.h"

/* Each attempt holds all that the earlier ones needed, so a third is already rare. */
enum { MOST_ATTEMPTS = 64, EXPIRY_PATIENCE_MS = 1000 };

typedef struct client_write {
    weft_write write; /* First. */
    weft_mutation *mutations;
    size_t count;
    write_condition *condition;
    void *context;
} client_write;

static void run_row_change(engine_write *batch, const weft_row *before, const weft_row *after,
                           weft_cause cause) {
    if (!row_differs(before, after))
        return;
    weft_write *self = (weft_write *)batch;
    weft_change change = change_of(self, before, after, cause, &(weft_batch){.effects = batch->effects});
    const written_table *written = write_table(self, change.table);
    if (written->claimants.count)
        claims_confirm(self, written, change);
    for (size_t i = 0; i < written->observers.count; i++)
        if (!write_advise_change(self, written->observers.items[i], &change))
            watches_mark_held_by(change.table, written->observers.items[i]->owner, batch->effects);
}

/* The user, the address, the request's id, and then the claims. */
static weft_bytes describe(engine_write *batch) {
    request *asker = ((weft_write *)batch)->request;
    weft_buf out = {0};
    weft_buf_add_value(&out, weft_bytes_str(asker->client.user));
    weft_buf_add_value(&out, weft_bytes_str(asker->client.address));
    weft_buf_add_value(&out, request_id(asker));
    for (size_t i = 0; i < batch->claim_count; i++)
        weft_buf_add_int(&out, batch->claims[i], 4);
    return weft_arena_take(&asker->arena, &out);
}

/* Goes on as the request that was described, and returns the claims that it had. */
static lock_set take_over(request *self, weft_bytes description) {
    lock_set claims = {&self->arena};
    weft_reader reader = {description};
    weft_bytes user = weft_read_value(&reader), address = weft_read_value(&reader),
               id = weft_read_value(&reader);
    if (reader.failed || !user.data || !address.data || id.len != 16)
        return claims;
    self->client.user = (const char *)weft_arena_copy(&self->arena, user).data;
    self->client.address = (const char *)weft_arena_copy(&self->arena, address).data;
    self->id = id;
    while (reader.rest.len >= 4)
        lock_set_add_stripe(&claims, (uint32_t)weft_read_int(&reader, 4) % STRIPE_COUNT);
    return claims;
}

static weft_status commit(weft_write *self, weft_error *error) {
    engine_write *batch = &self->engine;
    for (written_table *each = self->tables; each < self->tables + self->table_count; each++) {
        WEFT_TRY(write_admit(each, error));
        if (each->adders.count)
            batch->correct = additions_correct;
    }
    effects pending = {0};
    batch->effects = &pending;
    batch->changed = run_row_change;
    batch->describe = describe;
    batch->read_fault = &self->request->read_fault;
    plugin_work_on(self->table_count ? self->tables->table->full_name : NULL);
    weft_status status = ENGINE_CALL(self->request->view.generation, JOIN_ENGINE_WRITE,
                                     engine_write_target)(batch, batch->count, error);
    batch->effects = NULL;
    effects_clear(&pending);
    return status;
}

static void note_unreported(request *self, weft_mutation *mutation) {
    mutation->write = NULL;
    chain post = generation_chain(self->view.generation, JOIN_MUTATION_POST);
    for (const advice *each = post.items; each < post.items + post.count; each++) {
        if (advice_selects(each, mutation)) {
            WEFT_ARENA_PUSH(&self->arena, self->unreported, self->unreported_count, mutation);
            return;
        }
    }
}

static weft_status advise_and_commit(client_write *client, weft_error *error) {
    weft_write *self = &client->write;
    request *asker = self->request;
    for (size_t i = 0; i < client->count; i++)
        WEFT_TRY(reading_check_lists(asker, &client->mutations[i], error));
    for (size_t i = 0; i < client->count; i++)
        WEFT_TRY(write_advise_mutation(self, &client->mutations[i], error));
    WEFT_TRY(additions_gather(self, error));
    if (self->lacks_locks)
        return WEFT_OK;
    WEFT_TRY(claims_take(self, self->claims, asker->view.supervisor, error));
    WEFT_TRY(judge_batch(self, error));
    WEFT_TRY(commit(self, error));

    if (!asker->awaits.ticket)
        asker->awaits.ticket = self->engine.ticket;
    for (size_t i = 0; i < client->count; i++)
        note_unreported(asker, &client->mutations[i]);
    for (size_t i = 0; i < self->added_count; i++)
        note_unreported(asker, self->added[i]);
    return WEFT_OK;
}

static weft_status write_for_client(weft_write *write, weft_error *error) {
    client_write *state = (client_write *)write;
    request *self = write->request;
    size_t count = state->count;
    for (size_t i = 0; i < count; i++)
        WEFT_TRY(write_follow_schema(&state->mutations[i], error));
    for (written_table *each = write->tables; each < write->tables + write->table_count; each++)
        each->table = each->mutations[0]->table;
    bool apply = true;
    if (state->condition)
        WEFT_TRY(state->condition(state->context, self, &apply, error));
    if (apply)
        WEFT_TRY(advise_and_commit(state, error));

    /* A condition that failed waits too: it may have failed on a write that is not yet on disk. */
    self->awaits.sync |= !write->lacks_locks && (durable_replies_wait() || self->unreported_count);
    return WEFT_OK;
}

static void regroup(weft_write *self) {
    write_group(self);
    for (size_t i = 0; i < self->table_count; i++)
        write_choose_advice(self, &self->tables[i]);
}

/* A claim that is kept locked must not hold up the expiry of the rows that need none. */
static void put_off_claimed_rows(weft_write *self) {
    engine_write *batch = &self->engine;
    size_t kept = 0;
    for (const written_table *each = self->tables; each < self->tables + self->table_count; each++)
        for (size_t i = 0; i < each->count; i++)
            if (each->claimants.count)
                WEFT_ARENA_PUSH(&self->request->arena, batch->put_off, batch->put_off_count,
                                each->mutations[i]);
            else
                batch->mutations[kept++] = each->mutations[i];
    batch->count = kept;
    regroup(self);
}

static weft_status write_background(weft_write *self, weft_error *error) {
    engine_write *batch = &self->engine;
    size_t kept = 0;
    for (size_t i = 0; i < batch->count; i++)
        if (write_follow_schema(batch->mutations[i], error) == WEFT_OK)
            batch->mutations[kept++] = batch->mutations[i];
    batch->count = kept;
    regroup(self);

    lock_set known = take_over(self->request, batch->description);
    if (!batch->count || !mutation_is_touch(batch->mutations[0]))
        WEFT_TRY(claims_take(self, known, NULL, error));
    else if (claims_take(self, known, &(supervisor){.patience = EXPIRY_PATIENCE_MS}, error) != WEFT_OK)
        put_off_claimed_rows(self);
    return commit(self, error);
}

/* Besides its partitions, it takes the locks that are named in `locks` already. */
static weft_status under_locks(weft_write *self, weft_status (*work)(weft_write *, weft_error *),
                               weft_error *error) {
    request *asker = self->request;
    engine_write *batch = &self->engine;
    self->locks.arena = self->claims.arena = &asker->arena;
    write_group(self);
    for (size_t i = 0; i < batch->count; i++)
        lock_set_add(&self->locks, batch->mutations[i]);
    WEFT_TRY(lock_set_take(&self->locks, asker->view.supervisor, error));

    /* Taken under the locks, so that time never runs backwards in the changes of one row. */
    batch->now = clock_microseconds();
    batch->consistency = asker->view.consistency;
    asker->view.now = batch->now / MICROSECONDS;
    asker->view.consistency = (engine_consistency){FOR_HOST};
    weft_status status = work(self, error);
    if (request_check_reads(asker, error) != WEFT_OK) /* A condition, or a refusal, may have built on it. */
        status = error->status;
    asker->view.consistency = batch->consistency;

    lock_set_release(&self->claims);
    lock_set_release(&self->locks);
    return status;
}

/* The condition and advice change mutations in place. */
static void copy_mutations(weft_mutation *to, const weft_mutation *from, size_t count, weft_arena *arena) {
    for (size_t i = 0; i < count; i++) {
        to[i] = from[i];
        to[i].edits = NULL;
        to[i].edit_count = 0;
        for (size_t e = 0; e < from[i].edit_count; e++)
            WEFT_ARENA_PUSH(arena, to[i].edits, to[i].edit_count, from[i].edits[e]);
    }
}

static weft_status attempt(client_write *client, weft_error *error) {
    engine_write *batch = &client->write.engine;
    batch->may_hold_back = true;
    batch->conditional = client->condition != NULL;
    for (size_t i = 0; i < client->count; i++) {
        WEFT_TRY(write_check_mutation(&client->mutations[i], error));
        client->mutations[i].order = i;
        WEFT_ARENA_PUSH(&client->write.request->arena, batch->mutations, batch->count, &client->mutations[i]);
    }
    return under_locks(&client->write, write_for_client, error);
}

static weft_status write_batch(client_write asked, weft_error *error) {
    request *asker = asked.write.request;
    if (!generation_chain(asker->view.generation, JOIN_ROW_PRE).count)
        return attempt(&asked, error);

    weft_mutation *given = WEFT_ARENA_NEW(&asker->arena, weft_mutation, asked.count);
    copy_mutations(given, asked.mutations, asked.count, &asker->arena);
    for (int tried = 0; tried < MOST_ATTEMPTS; tried++) {
        client_write client = asked;
        weft_status status = attempt(&client, error);
        if (!client.write.lacks_locks || client.write.engine.changed) /* The engine has had it. */
            return status;
        asked.write.locks = client.write.locks;
        for (size_t i = 0; i < client.write.added_count; i++)
            lock_set_add(&asked.write.locks, client.write.added[i]);
        copy_mutations(asked.mutations, given, asked.count, &asker->arena);
    }
    return weft_fail(error, WEFT_OVERLOADED,
                     "other writes keep taking the partitions that plugins add to this one, and nothing was "
                     "done: try again");
}

weft_status store_write(request *self, weft_mutation *mutations, size_t count, write_condition *condition,
                        void *context, weft_error *error) {
    return write_batch((client_write){{.request = self}, mutations, count, condition, context}, error);
}

weft_status store_write_background(request *self, const engine_write *write, weft_error *error) {
    weft_write state = {*write, self};
    for (size_t i = 0; i < write->count; i++)
        write->mutations[i]->order = i;
    weft_status status = under_locks(&state, write_background, error);
    advice_thread_end(state.helper);
    return status;
}
