/* The task. It builds editions a step at a time, looks again at misfits, and settles whenever an
 * edition's standing has changed. */
#include "functions.h"
#include "indexer.h"
#include "pace.h"

#include <inttypes.h>

enum { ENTRIES_PER_STEP = 4096, MISFITS_PER_STEP = 64, IDLE_MS = 500, RESETTLE_SECONDS = 5 };

typedef struct step {
    edition *edition;
    bool revisiting; /* The rows are misfits. */
    pace pace;
    entries due; /* Of all its rows, in `arena`. */
    weft_arena arena;
    weft_error misfit; /* The last that is still one. */
} step;

static void visit(void *context, const weft_change *change) {
    step *self = context;
    edition *built = self->edition;
    weft_batch *batch = weft->change->batch(change);
    weft_arena *arena = weft->change->arena(change);
    weft_error error;
    entries due;
    uint64_t not_json = json_rejections();
    bool fits = entries_of(&built->laid, weft->change->after(change), &due, arena, &error) == WEFT_OK;
    for (size_t i = 0; i < due.count; i++)
        WEFT_ARENA_PUSH(&self->arena, self->due.items, self->due.count,
                        entry_copy(&built->laid, due.items[i], &self->arena));
    if (fits == self->revisiting)
        edition_mark_misfit(built, weft->change->key(change), !fits, batch);
    if (json_rejections() != not_json && !self->revisiting)
        built->not_json++;
    pace_count(&self->pace, self->due.count >= ENTRIES_PER_STEP);
    if (!fits && self->revisiting)
        weft_error_set(&self->misfit, WEFT_INVALID,
                       "it cannot take the row where %s: %s; change or delete it",
                       entry_describe_key(&built->laid, weft->change->key(change), arena), error.message);
}

/* Storage takes entries much faster in order. */
static void store_entries(void *context, const weft_backfill *backfill, weft_batch *batch) {
    step *self = context;
    entries_sort(&self->edition->laid, &self->due);
    for (const entry *each = self->due.items; each < self->due.items + self->due.count; each++)
        weft->derived->put(batch, self->edition->table, each->cells, each->expires);
    if (self->revisiting)
        return;
    self->edition->rows += (int64_t)self->pace.rows;
    edition_save(self->edition, weft_buf_bytes(&backfill->position), backfill->done, batch);
}

static bool is_full(void *context) {
    return ((const step *)context)->pace.full;
}

static weft_backfill backfill_for(step *self) {
    return (weft_backfill){.size = sizeof(weft_backfill),
                           .table = self->edition->laid.base,
                           .visit = visit,
                           .finish = store_entries,
                           .context = self,
                           .statics = self->edition->laid.has_statics,
                           .is_full = is_full};
}

/* Retiring, which may happen at any time, has the last word. */
static bool advance(edition *self, edition_phase from, edition_phase to) {
    return atomic_compare_exchange_strong(&self->phase, &from, to);
}

static void block(indexer *owner, edition *self, const step *done) {
    pthread_mutex_lock(&owner->lock);
    memcpy(self->blocker, done->misfit.message, sizeof self->blocker);
    pthread_mutex_unlock(&owner->lock);
    if (advance(self, BUILDING, BLOCKED))
        weft->plugin->say(self->plugin, WEFT_ERROR, "%s has failed: %s", self->defined.name,
                          done->misfit.message);
}

/* Visits some misfits again, and ends the build once there are none. */
static weft_status conclude(indexer *owner, edition *self, bool *busy, weft_error *error) {
    step done = {.edition = self, .revisiting = true};
    weft_backfill backfill = backfill_for(&done);
    const weft_bytes **keys;
    size_t count;
    weft_status status = edition_misfits(self, MISFITS_PER_STEP, &keys, &count, &done.arena, error);
    if (status == WEFT_OK && count)
        status = weft->backfill->rows(self->plugin, &backfill, keys, count, error);
    weft_arena_free(&done.arena);
    WEFT_TRY(status);
    *busy = done.misfit.status == WEFT_OK;
    if (!*busy)
        block(owner, self, &done);
    if (!count && (advance(self, BUILDING, READY) || advance(self, BLOCKED, READY)))
        weft->plugin->say(self->plugin, WEFT_INFO, "%s is ready, after %" PRId64 " rows", self->defined.name,
                          self->rows);
    return WEFT_OK;
}

static weft_status build(edition *self, weft_error *error) {
    step done = {.edition = self};
    weft_backfill backfill = backfill_for(&done);
    backfill.position = self->position;
    size_t limit = self->step_rows ? self->step_rows : FIRST_STEP_ROWS;
    weft_status status = weft->backfill->step(self->plugin, &backfill, limit, error);
    self->position = backfill.position;
    weft_arena_free(&done.arena);
    WEFT_TRY(status);
    self->fraction = backfill.done ? 1 : backfill.fraction < 0.99 ? backfill.fraction : 0.99;
    self->step_rows = pace_next_rows(done.pace);
    return WEFT_OK;
}

/* Takes one step for a held edition. `unsettled` says that its standing has changed. */
static weft_status tend(indexer *owner, edition *self, bool *busy, bool *unsettled, weft_error *error) {
    if (self->phase == OPENING || weft->watch->has_gap(self->watch)) {
        *unsettled = true;
        return WEFT_OK;
    }
    if (self->phase == READY)
        return WEFT_OK;
    if (self->fraction < 1) {
        *busy = true;
        return build(self, error);
    }
    WEFT_TRY(conclude(owner, self, busy, error));
    *unsettled |= self->phase == READY;
    return WEFT_OK;
}

/* One edition's failure holds back no other. */
static weft_status take_round(indexer *self, bool *busy, bool *unsettled, weft_error *error) {
    weft_status status = WEFT_OK;
    for (edition *each = self->editions; each; each = each->next) {
        *unsettled |= (each->phase == REPLACED || each->phase == RETIRED) && !each->holders;
        if (!edition_hold(each))
            continue;
        weft_error failure;
        bool progressed = false;
        if (tend(self, each, &progressed, unsettled, &failure) == WEFT_OK)
            *busy |= progressed;
        else if (edition_table(each))
            status = weft_fail(error, failure.status, "%s: %s", each->defined.name, failure.message);
        edition_release(each);
    }
    return status;
}

static void report(indexer *self, weft_status status, const weft_error *error) {
    pthread_mutex_lock(&self->lock);
    bool is_news = status != WEFT_OK && self->trouble.status == WEFT_OK;
    self->trouble = status == WEFT_OK ? (weft_error){0} : *error;
    pthread_mutex_unlock(&self->lock);
    if (is_news)
        weft->plugin->say(self->plugin, WEFT_WARNING, "%s; it will be tried again", error->message);
}

void indexer_work(void *context, weft_task *task) {
    indexer *self = context;
    time_t settled = 0; /* Settling now and then retries an edition that could not be made. */
    for (bool busy = true; busy ? !weft->task->cancelled(task) : weft->task->sleep(task, IDLE_MS);) {
        weft_error error;
        bool unsettled = labs(time(NULL) - settled) >= RESETTLE_SECONDS;
        busy = false;
        weft_status status = take_round(self, &busy, &unsettled, &error);
        if (unsettled) {
            int64_t last_serial = self->last_serial;
            if (weft->derived->exclusively(self->plugin, indexer_settle_and_sweep, self, &error) != WEFT_OK)
                status = error.status;
            for (const edition *each = self->editions; each; each = each->next)
                busy |= each->serial > last_serial && each->phase == BUILDING;
            settled = time(NULL);
        }
        report(self, status, &error);
    }
}
