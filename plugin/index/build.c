/* The task. It builds versions a step at a time, looks again at rows that could not be indexed, and
 * reconciles whenever a version's standing has changed. */
#include "functions.h"
#include "indexer.h"
#include "pace.h"
#include "unique.h"

#include <inttypes.h>

/* An entry that the engine refuses leaves a gap. Starting again changes the schema, so that is not hurried.
 */
enum { REFUSAL_REST_SECONDS = 60 };

enum { ENTRIES_PER_STEP = 4096, REVISITS_PER_STEP = 64, IDLE_MS = 500, RECONCILE_SECONDS = 5 };
enum { NAMED_BYTES = 700 };

/* A suspect's mark lands after `suspected_at` is set, so the task looks for this long. */
enum { SUSPICION_SECONDS = 120 };

typedef struct step {
    index_version *index_version;
    mark_kind marks;
    bool revisiting; /* The rows have such a mark. */
    pace pace;
    entries due;  /* Of all its rows, in `arena`. */
    size_t bytes; /* Of those. */
    weft_arena arena;
    weft_error refusal; /* Of the last that still cannot be. */
    weft_error failure; /* Of looking for duplicates again. */
} step;

static void visit(void *context, const weft_change *change) {
    step *self = context;
    index_version *built = self->index_version;
    weft_batch *batch = weft->change->batch(change);
    weft_arena *arena = weft->change->arena(change);
    weft_error error;
    entries due;
    uint64_t not_json = json_rejections();
    bool fits = entries_of(&built->laid, weft->change->after(change), &due, arena, &error) == WEFT_OK;
    for (size_t i = 0; i < due.count; i++)
        WEFT_ARENA_PUSH(&self->arena, self->due.items, self->due.count,
                        entry_copy(&built->laid, due.items[i], &self->arena));
    self->bytes += entries_bytes(&built->laid, due);
    if (fits == self->revisiting)
        version_mark(built, self->marks, weft->change->key(change), !fits, batch);
    if (json_rejections() != not_json && !self->revisiting)
        built->not_json++;
    pace_count(&self->pace, self->due.count >= ENTRIES_PER_STEP || self->bytes >= STEP_BYTES);
    if (!fits && self->revisiting)
        weft_error_set(&self->refusal, WEFT_INVALID,
                       "it cannot take the row where %s: %s; change or delete it",
                       entry_describe_key(&built->laid, weft->change->key(change), arena), error.message);
}

/* Names as many as the message has room for. */
static void name_duplicate(step *self, const weft_bytes *cells, const weft_bytes *key,
                           const weft_bytes *rival, bool is_first) {
    const layout *laid = &self->index_version->laid;
    const char *pair = weft_arena_printf(&self->arena, "(%s) in the rows where %s and where %s",
                                         entry_describe_values(laid, cells, &self->arena),
                                         entry_describe_key(laid, rival, &self->arena),
                                         entry_describe_key(laid, key, &self->arena));
    if (is_first)
        weft_error_set(&self->refusal, WEFT_INVALID,
                       "it has duplicates, which `weft index verify` lists; change or delete them: %s", pair);
    else if (strlen(self->refusal.message) + strlen(pair) < NAMED_BYTES)
        weft_error_set(&self->refusal, WEFT_INVALID, "%s; %s", self->refusal.message, pair);
}

/* A duplicate has its entries, so that writes can be checked while it waits to be mended. If they cannot be
 * looked for now, every row is marked, to be visited again. */
static void mark_duplicates(step *self, weft_batch *batch) {
    const index_version *built = self->index_version;
    const weft_bytes **rivals;
    weft_error error;
    bool failed = unique_find_rivals(built, NULL, &self->due, &rivals, &self->arena, &error) != WEFT_OK;
    if (failed)
        self->failure = error;
    for (size_t i = 0, named = 0; i < self->due.count; i++) {
        if (!failed && !rivals[i])
            continue;
        const weft_bytes *cells = self->due.items[i].cells,
                         *key = entry_row_key(&built->laid, cells, &self->arena);
        version_mark(built, self->marks, key, true, batch);
        if (!failed && self->revisiting)
            name_duplicate(self, cells, key, rivals[i], !named++);
    }
}

/* Storage takes entries much faster in order. */
static void store_entries(void *context, const weft_backfill *backfill, weft_batch *batch) {
    step *self = context;
    entries_sort(&self->index_version->laid, &self->due);
    for (const entry *each = self->due.items; each < self->due.items + self->due.count; each++)
        version_put(self->index_version, *each, batch);
    if (self->index_version->laid.unique)
        mark_duplicates(self, batch);
    if (self->revisiting)
        return;
    self->index_version->rows += (int64_t)self->pace.rows;
    version_save(self->index_version, weft_buf_bytes(&backfill->position), backfill->done, batch);
}

static bool is_full(void *context) {
    return ((const step *)context)->pace.full;
}

static weft_backfill backfill_for(step *self) {
    return (weft_backfill){.size = sizeof(weft_backfill),
                           .table = self->index_version->laid.base,
                           .visit = visit,
                           .finish = store_entries,
                           .context = self,
                           .statics = self->index_version->laid.has_statics,
                           .is_full = is_full,
                           .prefers_live = true};
}

/* Retiring, which may happen at any time, has the last word. */
static bool advance(index_version *self, version_phase from, version_phase to) {
    return atomic_compare_exchange_strong(&self->phase, &from, to);
}

static void block(indexer *owner, index_version *self, const step *done) {
    pthread_mutex_lock(&owner->lock);
    memcpy(self->blocker, done->refusal.message, sizeof self->blocker);
    pthread_mutex_unlock(&owner->lock);
    if (advance(self, BUILDING, BLOCKED))
        weft->plugin->say(self->plugin, WEFT_ERROR, "%s has failed: %s", self->defined.name,
                          done->refusal.message);
}

/* Visits some of the marked rows again. */
static weft_status revisit(step *done, size_t *count, weft_error *error) {
    const index_version *held = done->index_version;
    weft_backfill backfill = backfill_for(done);
    const weft_bytes **keys;
    weft_status status =
        version_marked(held, done->marks, REVISITS_PER_STEP, &keys, count, &done->arena, error);
    if (status == WEFT_OK && *count)
        status = weft->backfill->rows(held->plugin, &backfill, keys, *count, error);
    weft_arena_free(&done->arena);
    WEFT_TRY(status);
    return done->failure.status == WEFT_OK ? WEFT_OK : (*error = done->failure).status;
}

static weft_status examine_suspects(indexer *owner, index_version *self, bool *busy, weft_error *error) {
    if (!self->laid.unique ||
        (!self->has_duplicates && labs(time(NULL) - self->suspected_at) > SUSPICION_SECONDS))
        return WEFT_OK;
    step done = {self, MARK_SUSPECT, .revisiting = true};
    size_t count;
    WEFT_TRY(revisit(&done, &count, error));
    bool found = done.refusal.status != WEFT_OK;
    *busy = count && !found;
    if (count)
        self->suspected_at = time(NULL);
    if (found && !self->has_duplicates)
        weft->plugin->say(self->plugin, WEFT_ERROR, "%s is not unique: %s", self->defined.name,
                          done.refusal.message);
    pthread_mutex_lock(&owner->lock);
    memcpy(self->blocker, done.refusal.message, sizeof self->blocker);
    self->has_duplicates = found;
    pthread_mutex_unlock(&owner->lock);
    return WEFT_OK;
}

/* Ends the build once no row blocks it. */
static weft_status conclude(indexer *owner, index_version *self, bool *busy, weft_error *error) {
    step done = {self, MARK_BLOCKER, .revisiting = true};
    size_t count;
    WEFT_TRY(revisit(&done, &count, error));
    *busy = done.refusal.status == WEFT_OK;
    if (!*busy)
        block(owner, self, &done);
    if (!count && (advance(self, BUILDING, READY) || advance(self, BLOCKED, READY)))
        weft->plugin->say(self->plugin, WEFT_INFO, "%s %s, after %" PRId64 " rows", self->defined.name,
                          self->is_upgrade ? "now has its nulls too" : "is ready", self->rows);
    return WEFT_OK;
}

static weft_status build(index_version *self, weft_error *error) {
    step done = {self, MARK_BLOCKER};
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

/* Takes one step for a held version. `is_stale` says that its standing has changed. */
static weft_status tend(indexer *owner, index_version *self, bool *busy, bool *is_stale, weft_error *error) {
    if (self->phase == OPENING) /* Making it again changes the schema twice, so that is not hurried. */
        return WEFT_OK;
    if (time(NULL) < self->refused_until)
        return WEFT_OK;
    if (weft->watch->has_gap(self->watch)) {
        *is_stale = true;
        return WEFT_OK;
    }
    if (self->phase == READY)
        return examine_suspects(owner, self, busy, error);
    if (self->fraction < 1) {
        *busy = true;
        weft_status status = build(self, error);
        if (status != WEFT_OK && !weft_is_transient(status) && weft->watch->has_gap(self->watch)) {
            self->refused_until = time(NULL) + REFUSAL_REST_SECONDS;
            block(owner, self, &(step){.refusal = *error});
        }
        return status;
    }
    WEFT_TRY(conclude(owner, self, busy, error));
    *is_stale |= self->phase == READY;
    return WEFT_OK;
}

/* One version's failure holds back no other. */
static weft_status take_round(indexer *self, bool *busy, bool *is_stale, weft_error *error) {
    weft_status status = WEFT_OK;
    for (index_version *each = self->versions; each; each = each->next) {
        *is_stale |= (each->phase == REPLACED || each->phase == RETIRED) && !each->holders;
        if (!version_hold(each))
            continue;
        weft_error failure;
        bool progressed = false;
        if (tend(self, each, &progressed, is_stale, &failure) == WEFT_OK)
            *busy |= progressed;
        else if (version_table(each))
            status = weft_fail(error, failure.status, "%s: %s", each->defined.name, failure.message);
        version_release(each);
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
    time_t reconciled = 0; /* Reconciling now and then retries a version that could not be made. */
    for (bool busy = true; busy ? !weft->task->cancelled(task) : weft->task->sleep(task, IDLE_MS);) {
        weft_error error;
        bool is_stale = labs(time(NULL) - reconciled) >= RECONCILE_SECONDS;
        busy = false;
        weft_status status = take_round(self, &busy, &is_stale, &error);
        if (is_stale) {
            int64_t last_serial = self->last_serial;
            if (weft->derived->exclusively(self->plugin, indexer_reconcile_and_sweep, self, &error) !=
                WEFT_OK)
                status = error.status;
            for (const index_version *each = self->versions; each; each = each->next)
                busy |= each->serial > last_serial && each->phase == BUILDING;
            reconciled = time(NULL);
        }
        report(self, status, &error);
    }
}
