/* A write that advice observes, or that has a condition, goes through these steps under its locks:
 *
 *     read the rows, and report what has expired in them
 *     record the intent, with the rows as they were
 *     apply it, until the outcome is known
 *     read the rows back, and report the changes
 *     write the derived rows; record the state and log entries, which closes the intent
 *
 * Whoever finds the intent open starts again at the third. A delete of many rows goes in parts. */
#include "host/engine/cassandra/write.h"

#include "hooks/logger.h"
#include "host/engine/cassandra/apply.h"
#include "host/engine/cassandra/landing.h"
#include "host/engine/cassandra/lease.h"
#include "host/engine/cassandra/lists.h"
#include "host/engine/cassandra/timing.h"
#include "host/model/clock.h"
#include "host/store/store.h"

enum { RETRY_MS = 100, ATTEMPTS_PER_TERM = 1000 };

typedef struct chore {
    uint64_t orphan; /* Or 0, for... */
    due_rows due;
    weft_bytes body;
} chore;

typedef struct writing {
    engine_write *write;
    intent *open;
    promise promised;
    mutation_list untried; /* The promised part as the client gave it, until it is first sent. */
    sightings seen;
    bool is_begun;             /* Some part may have been applied, so the rest must follow. */
    weft_error *refusal;       /* Why it has failed for good, in `lasting`; or NULL. */
    weft_arena lasting, arena; /* The second is freed after each part. */
} writing;

static bool is_of_counters(mutation_list batch) {
    return batch.count && batch.items[0]->table->has_counters;
}

static void report(engine_write *write, const weft_row *before, const weft_row *after, weft_cause cause,
                   weft_arena *arena) {
    write->changed(write, row_at(before, 0, arena), row_at(after, 0, arena), cause);
}

/* Reports the rows that have less than their shadows. With `all`, every shadow is brought up to date. */
static weft_status report_expiries(engine_write *write, sightings seen, bool all, weft_arena *arena,
                                   weft_error *error) {
    sightings renewed = {0};
    for (sighting *each = seen.items; each < seen.items + seen.count; each++) {
        bool lapsed = shadow_has_lapsed(each);
        if (lapsed)
            report(write, each->shadow, each->before, WEFT_BY_EXPIRY, arena);
        if (!lapsed && !(all && each->shadow))
            continue;
        WEFT_ARENA_PUSH(arena, renewed.items, renewed.count,
                        (sighting){each->place, .after = each->before, .shadow = each->shadow});
        each->shadow = each->before && row_next_expiry(each->before) != WEFT_NEVER ? each->before : NULL;
    }
    weft_status status = landing_commit(write->effects, renewed, arena, error);
    effects_clear(write->effects);
    return status;
}

/* Makes the start of a wide delete the next part, and leaves its remainder among the rest. */
static void split_off(writing *self, overflow wide) {
    weft_mutation *whole = self->promised.rest.items[wide.position];
    const weft_table *table = whole->table;
    weft_mutation *head = WEFT_ARENA_NEW(&self->arena, weft_mutation, 1);
    *head = *whole;
    head->kind = WEFT_DELETE_RANGE;
    size_t count = table->key_count - table->partition_count;
    weft_bytes *last = WEFT_ARENA_NEW(&self->lasting, weft_bytes, count);
    for (size_t i = 0; i < count; i++)
        last[i] = weft_arena_copy(&self->lasting, wide.last->values[table->partition_count + i]);
    head->end = (weft_bound){last, count};
    whole->start = (weft_bound){last, count, true};
    self->untried = (mutation_list){0};
    WEFT_ARENA_PUSH(&self->arena, self->untried.items, self->untried.count, head);
}

static weft_status promise_next_part(writing *self, weft_error *error) {
    promise *promised = &self->promised;
    overflow wide = {0};
    WEFT_TRY(sight_before(promised->rest, &self->seen, &wide, &self->arena, error));
    if (wide.last) {
        split_off(self, wide);
        WEFT_TRY(sight_before(self->untried, &self->seen, NULL, &self->arena, error));
    } else {
        self->untried = promised->rest;
        promised->rest = (mutation_list){0};
    }
    WEFT_TRY(shadows_load(self->seen, &self->arena, error));
    WEFT_TRY(report_expiries(self->write, self->seen, false, &self->arena, error));

    promised->part = self->untried;
    if (lists_are_edited(self->untried))
        WEFT_TRY(lists_repeatable(self->untried, &promised->part, &self->arena, error));
    promised->before_count = sightings_rows(self->seen, &promised->before, &self->arena);
    return journal_commit(self->open, promise_encode(promised, &self->arena), NULL, error);
}

static void refuse(writing *self, const weft_error *error) {
    *(self->refusal = WEFT_ARENA_NEW(&self->lasting, weft_error, 1)) = *error;
}

/* Succeeds once no attempt can change the rows any more, which may be with a `refusal`. */
static weft_status apply_part(writing *self, weft_error *error) {
    promise *promised = &self->promised;
    if (self->untried.count) {
        if (apply_mutations(self->untried.items, self->untried.count, CONSISTENCY_QUORUM, 0, &self->arena,
                            error) == WEFT_OK)
            return WEFT_OK;
        bool in_doubt = error->status == WEFT_TIMEOUT || error->status == WEFT_FAILED;
        if (!in_doubt && !self->is_begun) {
            refuse(self, error);
            self->seen = (sightings){0};
            promised->part = (mutation_list){0};
            return WEFT_OK;
        }
        if (is_of_counters(promised->part)) /* It is never sent again, and its orphan is read back later. */
            return error->status;
    }
    for (int64_t deadline = elapsed_ms() + (self->write->chore ? 0 : lease_patience_ms());
         !is_of_counters(promised->part); pause_ms(RETRY_MS)) {
        WEFT_TRY(lease_check(error));
        int64_t lead =
            (lease_term() - promised->term) * ATTEMPTS_PER_TERM + journal_count_attempt(self->open) + 1;
        if (apply_mutations(promised->part.items, promised->part.count, CONSISTENCY_QUORUM, lead,
                            &self->arena, error) == WEFT_OK)
            break;
        if (!weft_is_transient(error->status)) {
            refuse(self, error);
            break;
        }
        if (elapsed_ms() >= deadline)
            return error->status;
    }
    return WEFT_OK;
}

static weft_status read_back(writing *self, weft_error *error) {
    if (!self->refusal && sight_foreseen(self->promised.part, self->seen, &self->arena))
        return WEFT_OK;
    int64_t deadline = elapsed_ms() + (self->write->chore ? 0 : lease_patience_ms());
    while (sight_after(self->promised.part, &self->seen, &self->arena, error) != WEFT_OK) {
        if (!weft_is_transient(error->status) || elapsed_ms() >= deadline || !lease_is_held())
            return error->status;
        pause_ms(RETRY_MS);
    }
    return WEFT_OK;
}

/* The rows have changed, and what should land with them never can. Plugins must build again. */
static weft_status lose_track(writing *self, weft_error *error) {
    say(WEFT_ERROR, "a write has gone without its effects: %s", error->message);
    refuse(self, error);
    effects_clear(self->write->effects);
    self->seen = (sightings){0};
    for (size_t i = 0; i < self->write->count; i++)
        WEFT_TRY(store_mark_gaps(self->write->mutations[i]->table, error));
    return WEFT_OK;
}

static weft_status follow_part(writing *self, weft_error *error) {
    effects *pending = self->write->effects;
    WEFT_TRY(read_back(self, error));
    for (sighting *each = self->seen.items; each < self->seen.items + self->seen.count; each++)
        report(self->write, each->before, each->after, WEFT_BY_WRITE, &self->arena);
    if (landing_check(pending, error) != WEFT_OK)
        return lose_track(self, error);
    weft_status status = rows_write_shared(landing_rows(pending, &self->arena), &self->arena, error);
    return status == WEFT_INVALID && lease_is_held() ? lose_track(self, error) : status;
}

static weft_status finish_part(writing *self, weft_error *error) {
    promise *promised = &self->promised;
    effects *pending = self->write->effects;
    WEFT_TRY(apply_part(self, error));
    self->is_begun = true;
    WEFT_TRY(follow_part(self, error));
    *promised = (promise){promised->term, .rest = self->refusal ? (mutation_list){0} : promised->rest};

    /* An intent that leaves nothing to record can be closed later, since doing it again does no harm. */
    if (promised->rest.count || self->refusal || landing_needs_record(pending, self->seen))
        WEFT_TRY(shadows_commit(self->seen, self->open,
                                promised->rest.count ? promise_encode(promised, &self->arena) : WEFT_NULL,
                                pending, error));
    return WEFT_OK;
}

static weft_status keep_promise(writing *self, weft_error *error) {
    if (self->promised.rows.count)
        return rows_write(self->promised.rows, self->promised.first_stamp, &self->arena, error);
    while (self->promised.part.count || self->promised.rest.count) {
        if (!self->promised.part.count) {
            effects_clear(self->write->effects);
            weft_arena_free(&self->arena);
            WEFT_TRY(promise_next_part(self, error));
        }
        WEFT_TRY(finish_part(self, error));
    }
    return WEFT_OK;
}

/* Ends the intent, or leaves it for later. An error then says that the write may yet be completed. */
static weft_status conclude(writing *self, weft_status status, weft_error *error) {
    if (status == WEFT_OK) {
        journal_end(self->open);
        landing_sweep(self->write->effects, &self->arena);
        if (self->refusal)
            *error = *self->refusal;
        return self->refusal ? error->status : WEFT_OK;
    }
    if (journal_abandon(self->open, error) && status != WEFT_TIMEOUT)
        return weft_fail(error, WEFT_TIMEOUT, "the write is unfinished, and will be completed later: %s",
                         error->message);
    return status;
}

static weft_status write_journaled(writing *self, weft_error *error) {
    const engine_write *write = self->write;
    uint64_t *partitions = WEFT_ARENA_NEW(&self->arena, uint64_t, write->count);
    weft_mutation *copies = WEFT_ARENA_NEW(&self->lasting, weft_mutation, write->count);
    mutation_list *rest = &self->promised.rest;
    for (size_t i = 0; i < write->count; i++) {
        copies[i] = *write->mutations[i];
        WEFT_ARENA_PUSH(&self->lasting, rest->items, rest->count, &copies[i]);
        partitions[i] = copies[i].table->id;
        for (size_t k = 0; k < copies[i].table->partition_count; k++)
            partitions[i] = weft_bytes_hash(copies[i].key[k], partitions[i]);
    }
    self->promised.term = lease_term();
    WEFT_TRY(journal_begin(partitions, write->count, &self->open, error));
    return conclude(self, keep_promise(self, error), error);
}

/* A watch that is newer than the intent needs the rows as they were, which nobody recorded. */
static weft_status mark_late_watches(const writing *self, weft_error *error) {
    const mutation_list lists[] = {self->promised.part, self->promised.rest};
    for (size_t l = 0; l < WEFT_COUNT(lists); l++)
        for (size_t i = 0; i < lists[l].count; i++)
            if (!lists[l].items[i]->observed)
                WEFT_TRY(store_mark_gaps(lists[l].items[i]->table, error));
    return WEFT_OK;
}

/* The body is read again now that the tables cannot change. */
static weft_status resume(writing *self, weft_bytes body, weft_error *error) {
    promise *promised = &self->promised;
    WEFT_TRY(promise_decode(body, promised, &self->lasting, error));
    self->is_begun = true;
    WEFT_TRY(mark_late_watches(self, error));
    self->seen = sightings_of(promised->before, promised->before_count, &self->arena);
    WEFT_TRY(shadows_load(self->seen, &self->arena, error));
    return keep_promise(self, error);
}

static weft_status finish_orphan(writing *self, const chore *found, weft_error *error) {
    if (!(self->open = journal_adopt(found->orphan)))
        return WEFT_OK;
    if (conclude(self, resume(self, found->body, error), error) != WEFT_OK)
        say(WEFT_WARNING, "cannot finish a write that was cut short: %s", error->message);
    return WEFT_OK;
}

static weft_status finish_expiries(writing *self, const due_rows *due, weft_error *error) {
    engine_write *write = self->write;
    for (size_t i = 0; i < write->count; i++) /* Shadows are kept true even if nobody is listening. */
        write->mutations[i]->observed = true;
    WEFT_TRY(sight_before((mutation_list){write->mutations, write->count}, &self->seen, NULL, &self->arena,
                          error));
    WEFT_TRY(shadows_load(self->seen, &self->arena, error));
    for (size_t i = 0; i < due->crossings.count; i++)
        WEFT_ARENA_PUSH(&write->effects->arena, write->effects->items, write->effects->count,
                        due->crossings.items[i]);
    WEFT_TRY(report_expiries(write, self->seen, true, &self->arena, error));
    shadows_passed(due);
    return WEFT_OK;
}

/* Rows that a backfill finds may have been written before anything watched them, and have no shadow. */
static weft_status write_effects(writing *self, weft_error *error) {
    sightings expiring = {0}, unshadowed = {0};
    for (size_t i = 0; i < self->write->visited_count; i++) {
        weft_row *row = (weft_row *)self->write->visited[i];
        if (row_next_expiry(row) != WEFT_NEVER)
            WEFT_ARENA_PUSH(&self->arena, expiring.items, expiring.count, (sighting){row, .after = row});
    }
    WEFT_TRY(shadows_load(expiring, &self->arena, error));
    for (size_t i = 0; i < expiring.count; i++)
        if (row_next_expiry(expiring.items[i].after) + EXPIRY_JITTER <
            (expiring.items[i].shadow ? row_next_expiry(expiring.items[i].shadow) : WEFT_NEVER))
            WEFT_ARENA_PUSH(&self->arena, unshadowed.items, unshadowed.count, expiring.items[i]);
    return landing_commit(self->write->effects, unshadowed, &self->arena, error);
}

static weft_status dispatch(writing *self, weft_error *error) {
    const engine_write *write = self->write;
    const chore *found = write->chore;
    WEFT_TRY(lease_check(error));
    if (found)
        return found->orphan ? finish_orphan(self, found, error) : finish_expiries(self, &found->due, error);
    if (!write->count)
        return write_effects(self, error);
    bool journaled = write->conditional;
    for (size_t i = 0; i < write->count; i++)
        journaled |= write->mutations[i]->observed;
    return journaled ? write_journaled(self, error) : apply_plainly(write, &self->arena, error);
}

weft_status cassandra_write(engine_write *write, weft_error *error) {
    writing self = {write};
    weft_status status = dispatch(&self, error);
    weft_arena_free(&self.arena);
    weft_arena_free(&self.lasting);
    return status;
}

static void add_mutations(engine_write *write, mutation_list added, weft_arena *arena) {
    for (size_t i = 0; i < added.count; i++)
        WEFT_ARENA_PUSH(arena, write->mutations, write->count, added.items[i]);
}

weft_status cassandra_next_chore(bool unfinished, engine_write *write, weft_arena *arena, weft_error *error) {
    chore *found = WEFT_ARENA_NEW(arena, chore, 1);
    if (journal_next_orphan(unfinished, &found->orphan, &found->body, arena)) {
        promise promised;
        WEFT_TRY(promise_decode(found->body, &promised, arena, error));
        add_mutations(write, promised.part, arena);
        add_mutations(write, promised.rest, arena);
        write->chore = found;
        return WEFT_OK;
    }
    /* An orphan's rows may differ from their shadows for another reason than expiry. */
    if (unfinished || journal_orphans(&(weft_error){0}))
        return WEFT_OK;
    WEFT_TRY(shadows_due(&found->due, arena, error));
    add_mutations(write, found->due.touches, arena);
    write->chore = found->due.reached.data || found->due.is_behind ? found : NULL;
    return WEFT_OK;
}
