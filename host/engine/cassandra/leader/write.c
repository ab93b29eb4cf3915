/* A write that advice observes, or that has a condition, goes through these steps under its locks:
 *
 *     read the rows, and report how they differ from their images (comparing.h)
 *     record the intent, with the rows as they were
 *     apply it (applying.h)
 *     read the rows back, and report the changes
 *     write the derived rows; record the state and log entries, which closes the intent
 *
 * Whoever finds the intent open starts again at the third. Derived rows that build on what advice has read
 * are recorded before they are written, so that their changes are not reported twice. A delete of many rows
 * goes in parts, and so do many added mutations. */
#include "host/engine/cassandra/leader/write.h"

#include "hooks/logger.h"
#include "host/engine/cassandra/data/loaded_cells.h"
#include "host/engine/cassandra/leader/applying.h"
#include "host/engine/cassandra/leader/codec.h"
#include "host/engine/cassandra/leader/comparing.h"
#include "host/engine/cassandra/leader/due_rows.h"
#include "host/engine/cassandra/leader/stamped_rows.h"

enum { ADDED_PER_PART = 200 };

/* An orphan to finish; or, if its id is 0, rows that are due to expire. */
typedef struct background_work {
    uint64_t orphan;
    weft_bytes body;
    due_rows due;
} background_work;

typedef struct writing {
    const leader_parts *parts;
    engine_write *write;
    intent *open;
    intent_body todo; /* What is left of the write. */
    bool is_untried;  /* `todo.part` has never been sent. */
    row_pairs seen;
    bool is_begun;             /* Some part may have been applied, so the rest must follow. */
    weft_error *failure;       /* What the client is told once it has ended, in `lasting`; or NULL. */
    bool is_refused;           /* The rest is given up. */
    weft_arena lasting, arena; /* The second is freed after each part. */
} writing;

/* Makes the start of a wide delete the next part, and leaves its remainder among the rest. */
static void split_off(writing *self, overflow wide) {
    weft_mutation *whole = self->todo.rest.items[wide.position];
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
    WEFT_ARENA_PUSH(&self->arena, self->todo.part.items, self->todo.part.count, head);
}

/* The client's mutations, which come first, and some that were added; in whole partitions. */
static mutation_list leading(mutation_list rest) {
    size_t count = rest.count;
    while (count && rest.items[count - 1]->added)
        count--;
    count = count + ADDED_PER_PART < rest.count ? count + ADDED_PER_PART : rest.count;
    while (count < rest.count && mutations_share_partition((mutation_list){&rest.items[count - 1], 2}))
        count++;
    return (mutation_list){rest.items, count};
}

static weft_status record_next_part(writing *self, weft_error *error) {
    intent_body *todo = &self->todo;
    overflow wide = {0};
    mutation_list next = leading(todo->rest);
    WEFT_TRY(comparing_report_statics(self->parts, self->write, next, &self->arena, error));
    WEFT_TRY(row_pairs_read_before(next, &self->seen, &wide, &self->arena, error));
    if (wide.last) {
        split_off(self, wide);
        WEFT_TRY(row_pairs_read_before(todo->part, &self->seen, NULL, &self->arena, error));
    } else {
        todo->part = next;
        todo->rest = (mutation_list){next.items + next.count, todo->rest.count - next.count};
    }
    WEFT_TRY(row_images_load(self->parts->images, self->seen, &self->arena, error));
    WEFT_TRY(comparing_report(self->parts, self->write, self->seen, false, &self->arena, error));

    const engine_statement *statement = self->write->consistency.statement;
    /* A transaction that got no answer cannot be repeated, and could land after its claims are let go. */
    todo->is_guarded = statement && statement->guard_count && !self->write->claim_count && !self->is_begun &&
                       !todo->rest.count && mutations_share_partition(todo->part);
    self->is_untried = true;
    todo->seen = self->seen;
    return journal_commit(self->parts->journal, self->open, intent_body_encode(todo, &self->arena), NULL,
                          error);
}

static void fail_later(writing *self, const weft_error *error) {
    *(self->failure = WEFT_ARENA_NEW(&self->lasting, weft_error, 1)) = *error;
}

/* The rows have changed, and what should be committed with them never can. Plugins must build again. */
static weft_status give_up_effects(writing *self, weft_error *error) {
    say(WEFT_ERROR, "a write has gone without its effects: %s", error->message);
    fail_later(self, error);
    self->is_refused = true;
    effects_clear(self->write->effects);
    self->seen = (row_pairs){0};
    for (size_t i = 0; i < self->write->count; i++)
        WEFT_TRY(self->parts->host->mark_gaps(self->write->mutations[i]->table, error));
    return WEFT_OK;
}

static weft_status write_derived(writing *self, row_list rows, weft_error *error) {
    weft_status status = rows_write_coalesced(self->parts->lease, rows, &self->arena, error);
    return commit_refused_rows(self->parts, rows, status, error);
}

/* Leaves in `owed` the derived rows that must be recorded before they are written. */
static weft_status report_part(writing *self, row_list *owed, weft_error *error) {
    effects *pending = self->write->effects;
    for (row_pair *each = self->seen.items; each < self->seen.items + self->seen.count; each++)
        comparing_tell(self->write, each->before, each->after, WEFT_BY_WRITE, &self->arena);
    if (commit_check(pending, error) != WEFT_OK)
        return weft_is_transient(error->status) ? error->status : give_up_effects(self, error);
    row_list rows = commit_derived_rows(pending, &self->arena);
    if (!pending->builds_on_reads)
        return write_derived(self, rows, error);
    *owed = rows;
    return WEFT_OK;
}

/* The head of a wide delete is left out: it holds no surprise, and its rows may yet be written again. */
static weft_status add_corrections(writing *self, weft_error *error) {
    engine_write *write = self->write;
    mutation_list part = self->todo.part, rest = {0};
    if (!write->correct || (part.count == 1 && part.items[0]->kind == WEFT_DELETE_RANGE))
        return WEFT_OK;
    for (const row_pair *each = self->seen.items; each < self->seen.items + self->seen.count; each++)
        WEFT_TRY(
            write->correct(write, each->place, each->before, row_at(each->after, 0, &self->arena), error));
    if (!write->correction_count)
        return WEFT_OK;
    for (size_t i = 0; i < self->todo.rest.count; i++)
        WEFT_ARENA_PUSH(&self->lasting, rest.items, rest.count, self->todo.rest.items[i]);
    for (size_t i = 0; i < write->correction_count; i++)
        WEFT_ARENA_PUSH(&self->lasting, rest.items, rest.count, write->corrections[i]);
    self->todo.rest = rest;
    write->corrections = NULL;
    write->correction_count = 0;
    write->correction_round++;
    return WEFT_OK;
}

static weft_status finish_part(writing *self, weft_error *error) {
    intent_body *todo = &self->todo;
    effects *pending = self->write->effects;
    applying part = {self->parts->lease, self->write,      todo->part,       &self->seen,
                     &self->arena,       todo->is_guarded, self->is_untried, self->is_begun};
    WEFT_TRY(applying_run(&part, error));
    self->is_begun = true;
    self->is_refused = part.is_refused;
    if (part.failure)
        fail_later(self, part.failure);
    self->write->is_stored = true;
    WEFT_TRY(comparing_recall(self->parts, self->seen, &self->arena, error));
    if (!part.failure && (part.is_untried || part.may_be_repeated))
        WEFT_TRY(add_corrections(self, error));
    row_list owed = {0};
    WEFT_TRY(report_part(self, &owed, error));
    *todo = (intent_body){todo->term, .rest = self->is_refused ? (mutation_list){0} : todo->rest,
                          .rows = owed, .description = todo->description};

    /* An intent that leaves nothing to record can be closed later, since doing it again does no harm. */
    bool is_left_open = todo->rest.count || owed.count;
    if (is_left_open || self->is_refused || commit_needs_record(self->parts, pending, self->seen))
        WEFT_TRY(row_images_commit(self->parts->images, self->seen, self->open,
                                   is_left_open ? intent_body_encode(todo, &self->arena) : WEFT_NULL, pending,
                                   error));
    todo->rows = (row_list){0};
    return write_derived(self, owed, error);
}

static weft_status carry_out(writing *self, weft_error *error) {
    row_list rows = self->todo.rows;
    WEFT_TRY(commit_refused_rows(
        self->parts, rows,
        rows_write_at(self->parts->lease, rows, self->todo.first_stamp, &self->arena, error), error));
    self->todo.rows = (row_list){0};
    while (self->todo.part.count || self->todo.rest.count) {
        if (!self->todo.part.count) {
            effects_clear(self->write->effects);
            weft_arena_free(&self->arena);
            WEFT_TRY(record_next_part(self, error));
        }
        WEFT_TRY(finish_part(self, error));
    }
    return WEFT_OK;
}

/* Ends the intent, or leaves it for later. An error then says that the write may yet be completed. */
static weft_status conclude(writing *self, weft_status status, weft_error *error) {
    if (status == WEFT_OK) {
        journal_end(self->parts->journal, self->open);
        commit_sweep(self->parts, self->write->effects, &self->arena);
        if (self->failure)
            *error = *self->failure;
        return self->failure ? error->status : WEFT_OK;
    }
    if (journal_abandon(self->parts->journal, self->open, error) && status != WEFT_TIMEOUT)
        return weft_fail(error, WEFT_TIMEOUT, "the write is unfinished, and will be completed later: %s",
                         error->message);
    return status;
}

/* The journal knows a claim as it does a partition. */
static uint64_t claim_hash(uint32_t claim) {
    return weft_bytes_hash(weft_bytes_str("claim"), claim);
}

/* An unfinished write keeps its claims. */
static bool meets_unfinished_claim(const writing *self) {
    for (size_t i = 0; i < self->write->claim_count; i++)
        if (journal_has_orphan_in(self->parts->journal, claim_hash(self->write->claims[i])))
            return true;
    return false;
}

static weft_status write_journaled(writing *self, weft_error *error) {
    engine_write *write = self->write;
    uint64_t *held = WEFT_ARENA_NEW(&self->arena, uint64_t, write->count + write->claim_count);
    weft_mutation *copies = WEFT_ARENA_NEW(&self->lasting, weft_mutation, write->count);
    for (size_t i = 0; i < write->count; i++) {
        copies[i] = *write->mutations[i];
        held[i] = journal_partition(copies[i].table, copies[i].key);
    }
    for (size_t i = 0; i < write->claim_count; i++)
        held[write->count + i] = claim_hash(write->claims[i]);
    mutation_list *rest = &self->todo.rest;
    for (int added = 0; added < 2; added++) /* The partitions that the client writes come first. */
        for (size_t i = 0; i < write->count; i++)
            if (copies[i].history[0]->added == added)
                WEFT_ARENA_PUSH(&self->lasting, rest->items, rest->count, &copies[i]);
    self->todo.term = lease_term(self->parts->lease);
    self->todo.description = write->describe(write);
    WEFT_TRY(
        journal_begin(self->parts->journal, held, write->count + write->claim_count, &self->open, error));
    return conclude(self, carry_out(self, error), error);
}

/* A watch that is newer than the intent needs the rows as they were, which nobody recorded. */
static weft_status mark_late_watches(const writing *self, weft_error *error) {
    const mutation_list lists[] = {self->todo.part, self->todo.rest};
    for (size_t l = 0; l < WEFT_COUNT(lists); l++)
        for (size_t i = 0; i < lists[l].count; i++)
            if (!lists[l].items[i]->observed)
                WEFT_TRY(self->parts->host->mark_gaps(lists[l].items[i]->table, error));
    return WEFT_OK;
}

/* The body is decoded again, since only under the store's locks can its tables not change. */
static weft_status resume(writing *self, weft_bytes body, weft_error *error) {
    intent_body *todo = &self->todo;
    WEFT_TRY(intent_body_decode(body, todo, &self->lasting, error));
    self->is_begun = true;
    WEFT_TRY(mark_late_watches(self, error));
    self->seen = todo->seen;
    WEFT_TRY(row_images_load(self->parts->images, self->seen, &self->arena, error));
    return carry_out(self, error);
}

static weft_status finish_orphan(writing *self, const background_work *found, weft_error *error) {
    if (!(self->open = journal_adopt(self->parts->journal, found->orphan)))
        return WEFT_OK;
    if (conclude(self, resume(self, found->body, error), error) != WEFT_OK)
        say(WEFT_WARNING, "cannot finish a write that was cut short: %s", error->message);
    return WEFT_OK;
}

/* Reads the due rows of one table, or else puts them off, so that it holds up no other. */
static weft_status read_due(writing *self, mutation_list touches, weft_error *error) {
    bool is_followed = touches.items[0]->observed;
    for (size_t i = 0; i < touches.count; i++) /* Images are kept true even if nobody is listening. */
        touches.items[i]->observed = true;
    row_pairs found;
    if (row_pairs_read_before(touches, &found, NULL, &self->arena, error) != WEFT_OK) {
        for (size_t i = 0; i < touches.count; i++)
            row_images_put_off(self->parts->images, touches.items[i], self->write->effects);
        return error->status;
    }
    for (size_t i = 0; i < found.count; i++) {
        found.items[i].recheck.is_unwanted = !is_followed;
        WEFT_ARENA_PUSH(&self->arena, self->seen.items, self->seen.count, found.items[i]);
    }
    return WEFT_OK;
}

static weft_status finish_expiries(writing *self, const due_rows *due, weft_error *error) {
    engine_write *write = self->write;
    weft_error unread = {WEFT_OK};
    bool must_wait = meets_unfinished_claim(self);
    for (size_t i = 0; i < write->count;) {
        mutation_list touches = {0};
        for (const weft_table *table = write->mutations[i]->table;
             i < write->count && write->mutations[i]->table == table; i++) {
            weft_mutation *touch = write->mutations[i];
            /* An orphan's rows may differ from their images for another reason than expiry. */
            if (must_wait ||
                journal_has_orphan_in(self->parts->journal, journal_partition(table, touch->key)))
                row_images_put_off(self->parts->images, touch, write->effects);
            else
                WEFT_ARENA_PUSH(&self->arena, touches.items, touches.count, touch);
        }
        if (touches.count && read_due(self, touches, error) != WEFT_OK)
            unread = *error;
    }
    WEFT_TRY(row_images_load(self->parts->images, self->seen, &self->arena, error));
    for (size_t i = 0; i < due->records.count; i++)
        WEFT_ARENA_PUSH(&write->effects->arena, write->effects->items, write->effects->count,
                        due->records.items[i]);
    for (size_t i = 0; i < write->put_off_count; i++)
        row_images_put_off(self->parts->images, write->put_off[i], write->effects);
    WEFT_TRY(comparing_report(self->parts, write, self->seen, true, &self->arena, error));
    row_images_advance(self->parts->images, due);
    *error = unread;
    return error->status;
}

/* An orphan may have been applied, and will yet report its rows. Advice that counts would meet that twice. */
static bool visits_unfinished_write(const writing *self) {
    const engine_write *write = self->write;
    for (size_t i = 0; write->effects->builds_on_reads && i < write->visited_count; i++) {
        const weft_row *row = write->visited[i];
        if (journal_has_orphan_in(self->parts->journal, journal_partition(row->table, row->values)))
            return true;
    }
    return false;
}

/* Rows that a backfill finds may have been written before anything watched them, or around Weft. */
static weft_status write_effects(writing *self, weft_error *error) {
    if (visits_unfinished_write(self))
        return weft_fail(error, WEFT_UNAVAILABLE,
                         "a write to one of the rows is still unfinished: try again");
    row_pairs expiring = {0}, without_image = {0};
    for (size_t i = 0; i < self->write->visited_count; i++) {
        weft_row *row = (weft_row *)self->write->visited[i];
        if (!row_images_stage(self->parts->images, row->table) &&
            (row_next_expiry(row) != WEFT_NEVER || row_hangs_on_unknown_marker(row)))
            WEFT_ARENA_PUSH(&self->arena, expiring.items, expiring.count, (row_pair){row, .after = row});
    }
    WEFT_TRY(row_images_load(self->parts->images, expiring, &self->arena, error));
    for (const row_pair *each = expiring.items; each < expiring.items + expiring.count; each++)
        if (row_image_is_outdated(each))
            WEFT_ARENA_PUSH(&self->arena, without_image.items, without_image.count, *each);
    WEFT_TRY(commit_effects(self->parts, self->write->effects, without_image, &self->arena, error));
    return commit_check(self->write->effects, error);
}

static weft_status write_plainly(writing *self, weft_error *error) {
    const engine_write *write = self->write;
    first_attempt only = {{write->mutations, write->count},
                          write->consistency.statement,
                          write->consistency.purpose == FOR_CLIENT ? level_asked(write->consistency)
                                                                   : level_own(write->mutations[0]->table)};
    return apply_first(&only, &self->arena, error);
}

static weft_status dispatch(writing *self, weft_error *error) {
    engine_write *write = self->write;
    const background_work *found = write->background;
    WEFT_TRY(lease_check(self->parts->lease, error));
    if (write->background == &background_of_looks)
        return meets_unfinished_claim(self) ? WEFT_OK
                                            : comparing_look(self->parts, write, &self->arena, error);
    if (found)
        return found->orphan ? finish_orphan(self, found, error) : finish_expiries(self, &found->due, error);
    if (meets_unfinished_claim(self))
        return weft_fail(error, WEFT_UNAVAILABLE,
                         "an earlier write with the same claim is still unfinished: try again");
    if (!write->count)
        return write_effects(self, error);
    bool journaled = write->conditional || write->claim_count;
    for (size_t i = 0; i < write->count; i++) {
        weft_mutation *each = write->mutations[i];
        each->observed |= row_images_stage(self->parts->images, each->table) != UNCAPTURED;
        journaled |= each->observed;
    }
    return journaled ? write_journaled(self, error) : write_plainly(self, error);
}

weft_status leader_write(const leader_parts *parts, engine_write *write, weft_error *error) {
    writing self = {parts, write};
    weft_mutation **given = write->mutations;
    weft_status status = loaded_cells_rewrite(&write->mutations, write->count, &self.lasting, error);
    if (status == WEFT_OK)
        status = dispatch(&self, error);
    write->mutations = given;
    weft_arena_free(&self.arena);
    weft_arena_free(&self.lasting);
    return status;
}

static void add_mutations(engine_write *write, mutation_list added, weft_arena *arena) {
    for (size_t i = 0; i < added.count; i++)
        WEFT_ARENA_PUSH(arena, write->mutations, write->count, added.items[i]);
}

weft_status leader_next_background_write(const leader_parts *parts, bool unfinished, engine_write *write,
                                         weft_arena *arena, weft_error *error) {
    background_work *found = WEFT_ARENA_NEW(arena, background_work, 1);
    if (journal_next_orphan(parts->journal, unfinished, &found->orphan, &found->body, arena)) {
        intent_body todo; /* What is left of the write. */
        WEFT_TRY(intent_body_decode(found->body, &todo, arena, error));
        add_mutations(write, todo.part, arena);
        add_mutations(write, todo.rest, arena);
        write->description = todo.description;
        write->background = found;
        return WEFT_OK;
    }
    if (unfinished)
        return WEFT_OK;
    WEFT_TRY(row_images_due(parts->images, &found->due, arena, error));
    add_mutations(write, found->due.touches, arena);
    write->background = found->due.reached.data || found->due.is_behind ? found : NULL;
    return WEFT_OK;
}
