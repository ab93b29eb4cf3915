/* One thread writes the journal's records, one at a time. It checks the lease after each, so whatever
 * is then acted on is sure to be found by the next leader; and it writes a record's state and log
 * entries before the next record, so only the last one can need completing. */
#include "host/engine/cassandra/journal.h"

#include "hooks/logger.h"
#include "hooks/thread.h"
#include "host/engine/cassandra/journal_record.h"
#include "host/engine/cassandra/lease.h"
#include "host/engine/cassandra/logs.h"
#include "host/engine/cassandra/timing.h"
#include "host/model/clock.h"

enum { IDLE_MS = 100, ORPHAN_RETRY_MS = 2000 };

const shelf_part state_shelf = {"state"};

struct intent {
    intent *next;
    uint64_t id; /* Of its recorded body, or 0 while it has none. */
    size_t slot; /* Of the record that brought the body. */
    int64_t floor, attempts;
    weft_buf partitions, body;
    bool is_orphan;
    int64_t retry_at;
};

typedef struct commit {
    struct commit *next;
    intent *open;
    weft_bytes body;
    const effects *pending;
    weft_status status;
    weft_error *error;
    sem_t done;
} commit;

static struct {
    ticker writer;
    uint64_t last_record, last_id; /* The writer's... */
    weft_buf needed;               /* ...as is this: for each slot, whether the last record needs it. */
    atomic_size_t owed_rows;

    pthread_mutex_t lock; /* Over the rest, and the intents. Nothing is locked after it but the clock. */
    intent *intents;
    commit *waiting; /* The latest first. */
    bool has_unrecorded_end;
    int64_t writing_floor; /* Or 0. */
    size_t orphan_count;
    weft_error orphan_reason;
} journal = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* It stays one until it ends, even while it is being tried. */
static void make_orphan(intent *self, int64_t retry_at) {
    journal.orphan_count += !self->is_orphan;
    journal.owed_rows += !self->is_orphan && !self->partitions.len;
    self->is_orphan = true;
    self->retry_at = retry_at;
    if (self->partitions.len)
        self->floor = INT64_MAX; /* Its rows will have new stamps. */
}

static intent *add_intent(int64_t floor, weft_bytes partitions) {
    intent *added = WEFT_NEW(intent, 1);
    *added = (intent){journal.intents, .floor = floor};
    weft_buf_add(&added->partitions, partitions);
    return journal.intents = added;
}

static void remove_intent(intent *self) {
    intent **link = &journal.intents;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    journal.orphan_count -= self->is_orphan;
    journal.owed_rows -= self->is_orphan && !self->partitions.len;
    weft_buf_free(&self->partitions);
    weft_buf_free(&self->body);
    free(self);
}

static size_t free_slot(void) {
    size_t slot = 0;
    while (slot < journal.needed.len && journal.needed.data[slot])
        slot++;
    if (slot == journal.needed.len)
        weft_buf_extend(&journal.needed, 1);
    return slot;
}

/* Lists the open intents, with the bodies that are above `known_id` and so go into `slot`. */
static void list_open(journal_record *record, size_t slot, uint64_t known_id, weft_arena *arena) {
    memset(journal.needed.data, 0, journal.needed.len);
    journal.needed.data[slot] = true;
    for (intent *each = journal.intents; each; each = each->next) {
        if (!each->id)
            continue;
        recorded_intent open = {each->id, each->floor, weft_buf_bytes(&each->partitions)};
        if (each->id > known_id) {
            each->slot = slot;
            open.body = weft_buf_bytes(&each->body);
        }
        journal.needed.data[each->slot] = true;
        WEFT_ARENA_PUSH(arena, record->open, record->open_count, open);
    }
}

static void add_effects(const effects *pending, row_list *rows, weft_arena *arena) {
    for (size_t i = 0; pending && i < pending->count; i++) {
        const effect *each = &pending->items[i];
        if (each->kind == EFFECT_STATE)
            row_list_add(rows, shelf_put(state_shelf, each->key, each->value, arena), arena);
        else if (each->kind == EFFECT_APPEND)
            logs_append(each->log, each->value, rows, arena);
        else if (each->table == shelves_table())
            row_list_add(rows, *each, arena);
    }
}

/* Takes the waiting commits, the earliest first, and makes their changes to the intents. */
static commit *take_waiting(void) {
    commit *taken = NULL;
    while (journal.waiting) {
        commit *each = journal.waiting;
        journal.waiting = each->next;
        each->next = taken;
        taken = each;
        if (!each->open)
            continue;
        each->open->id = each->body.data ? ++journal.last_id : 0;
        each->open->body.len = 0;
        weft_buf_add(&each->open->body, each->body);
    }
    return taken;
}

static weft_status publish(const journal_record *record, size_t slot, weft_arena *arena, weft_error *error) {
    WEFT_TRY(journal_record_write(record, slot, arena, error));
    WEFT_TRY(lease_check(error));
    WEFT_TRY(rows_write(record->rows, 0, arena, error));
    logs_publish();
    return WEFT_OK;
}

static weft_status write_record(uint64_t known_id, weft_error *error) {
    weft_arena arena = {0};
    journal_record record = {++journal.last_record};
    size_t slot = free_slot();
    pthread_mutex_lock(&journal.lock);
    commit *taken = take_waiting();
    list_open(&record, slot, known_id, &arena);
    journal.has_unrecorded_end = false;
    journal.writing_floor = clock_timestamp();
    pthread_mutex_unlock(&journal.lock);

    for (const commit *each = taken; each; each = each->next)
        add_effects(each->pending, &record.rows, &arena);
    logs_seal(&record.rows, &arena);
    weft_status status = publish(&record, slot, &arena, error);
    if (status != WEFT_OK && lease_is_held()) {
        say(WEFT_ERROR, "giving up the lead: cannot write the journal: %s", error->message);
        lease_give_up();
    }
    weft_arena_free(&arena);

    pthread_mutex_lock(&journal.lock);
    journal.writing_floor = status == WEFT_OK ? 0 : 1;
    pthread_mutex_unlock(&journal.lock);
    for (commit *each = taken; each; each = taken) {
        taken = each->next;
        if (status != WEFT_OK)
            each->status = weft_fail(each->error, WEFT_TIMEOUT, "the write may or may not be completed: %s",
                                     error->message);
        (void)sem_post(&each->done);
    }
    return status;
}

static int64_t write_if_needed(void) {
    pthread_mutex_lock(&journal.lock);
    bool needed = journal.waiting || journal.has_unrecorded_end;
    pthread_mutex_unlock(&journal.lock);
    weft_error error;
    if (needed)
        (void)write_record(journal.last_id, &error);
    return IDLE_MS;
}

weft_status journal_commit(intent *open, weft_bytes body, const effects *pending, weft_error *error) {
    commit waiting = {.open = open, .body = body, .pending = pending, .error = error};
    (void)sem_init(&waiting.done, 0, 0);
    pthread_mutex_lock(&journal.lock);
    bool is_first = !(waiting.next = journal.waiting);
    journal.waiting = &waiting;
    pthread_mutex_unlock(&journal.lock);
    if (is_first)
        ticker_wake(&journal.writer);
    (void)deadline_take(&waiting.done, 0);
    (void)sem_destroy(&waiting.done);
    return waiting.status; /* NOLINT(clang-analyzer-core.StackAddressEscape): the writer has let go of it */
}

static weft_status inherit(weft_arena *arena, weft_error *error) {
    journal_record last;
    int64_t term = 0;
    WEFT_TRY(journal_record_last(&last, &term, arena, error));
    WEFT_TRY(rows_write(last.rows, 0, arena, error));
    pthread_mutex_lock(&journal.lock);
    for (size_t i = 0; i < last.open_count; i++) {
        intent *orphan = add_intent(last.open[i].floor, last.open[i].partitions);
        orphan->id = ++journal.last_id;
        weft_buf_add(&orphan->body, last.open[i].body);
        make_orphan(orphan, 0);
    }
    weft_error_set(&journal.orphan_reason, WEFT_TIMEOUT, "the last leader did not finish");
    pthread_mutex_unlock(&journal.lock);
    WEFT_TRY(write_record(0, error));
    return journal_record_forget(term, arena, error);
}

weft_status journal_open(weft_error *error) {
    weft_arena arena = {0};
    weft_status status = inherit(&arena, error);
    weft_arena_free(&arena);
    return status == WEFT_OK ? ticker_start(&journal.writer, write_if_needed, error) : status;
}

void journal_close(void) {
    ticker_stop(&journal.writer);
    if (lease_is_held())
        (void)write_if_needed();
    pthread_mutex_lock(&journal.lock);
    while (journal.intents)
        remove_intent(journal.intents);
    journal.has_unrecorded_end = false;
    pthread_mutex_unlock(&journal.lock);
    weft_buf_free(&journal.needed);
}

static bool meets_orphan(weft_bytes partitions) {
    for (const intent *each = journal.intents; each && journal.orphan_count; each = each->next)
        for (size_t at = 0; each->is_orphan && each->partitions.len && at < partitions.len; at += 8)
            if (memmem(each->partitions.data, each->partitions.len, partitions.data + at, 8))
                return true;
    return false;
}

weft_status journal_begin(const uint64_t *partitions, size_t count, intent **begun, weft_error *error) {
    weft_buf hashes = {0};
    for (size_t i = 0; i < count; i++)
        weft_buf_add_int(&hashes, (int64_t)partitions[i], 8);
    weft_status status = WEFT_OK;
    pthread_mutex_lock(&journal.lock);
    if (meets_orphan(weft_buf_bytes(&hashes)))
        status =
            weft_fail(error, WEFT_UNAVAILABLE, "an earlier write to the partition is still unfinished: %s",
                      journal.orphan_reason.message);
    else
        *begun = add_intent(clock_timestamp(), weft_buf_bytes(&hashes));
    pthread_mutex_unlock(&journal.lock);
    weft_buf_free(&hashes);
    return status;
}

void journal_end(intent *done) {
    pthread_mutex_lock(&journal.lock);
    journal.has_unrecorded_end |= done->id != 0;
    remove_intent(done);
    pthread_mutex_unlock(&journal.lock);
}

bool journal_abandon(intent *unfinished, const weft_error *reason) {
    pthread_mutex_lock(&journal.lock);
    bool is_recorded = unfinished->id;
    if (is_recorded) {
        make_orphan(unfinished, elapsed_ms() + ORPHAN_RETRY_MS);
        journal.orphan_reason = *reason;
    } else {
        remove_intent(unfinished);
    }
    pthread_mutex_unlock(&journal.lock);
    return is_recorded;
}

int64_t journal_count_attempt(intent *open) {
    return open->attempts++;
}

bool journal_next_orphan(bool untried, uint64_t *id, weft_bytes *body, weft_arena *arena) {
    int64_t now = elapsed_ms();
    pthread_mutex_lock(&journal.lock);
    intent *found = journal.intents;
    while (found && !(found->is_orphan && found->retry_at <= (untried ? 0 : now)))
        found = found->next;
    if (found) {
        found->retry_at = now + ORPHAN_RETRY_MS;
        *id = found->id;
        *body = weft_arena_copy(arena, weft_buf_bytes(&found->body));
    }
    pthread_mutex_unlock(&journal.lock);
    return found;
}

intent *journal_adopt(uint64_t id) {
    pthread_mutex_lock(&journal.lock);
    intent *found = journal.intents;
    while (found && !(found->is_orphan && found->id == id && found->retry_at != INT64_MAX))
        found = found->next;
    if (found)
        found->retry_at = INT64_MAX;
    if (found && found->partitions.len)
        found->floor = clock_timestamp();
    pthread_mutex_unlock(&journal.lock);
    return found;
}

size_t journal_orphans(weft_error *reason) {
    pthread_mutex_lock(&journal.lock);
    size_t count = journal.orphan_count;
    *reason = journal.orphan_reason;
    pthread_mutex_unlock(&journal.lock);
    return count;
}

bool journal_owes_rows(void) {
    return journal.owed_rows;
}

int64_t journal_settled(void) {
    pthread_mutex_lock(&journal.lock);
    int64_t floor = journal.writing_floor ? journal.writing_floor : clock_timestamp();
    for (const intent *each = journal.intents; each; each = each->next)
        floor = each->floor < floor ? each->floor : floor;
    pthread_mutex_unlock(&journal.lock);
    return floor - 1;
}
