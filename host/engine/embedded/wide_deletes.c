#include "host/engine/embedded/wide_deletes.h"

#include "hooks/thread.h"

enum { WAIT_MS = 10000 };

struct wide_delete {
    uint64_t table_id;
    bool spares_cells;
    uint64_t failure; /* Its number, if it has failed and is left to a background write. */
    wide_delete *next;
};

static struct {
    pthread_mutex_t lock; /* Over all changes. */
    pthread_cond_t changed;
    wide_delete *first;
    _Atomic uint64_t begun, ended, failures;
} all = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

wide_delete *wide_delete_begin(uint64_t table_id, bool spares_cells) {
    wide_delete *made = WEFT_NEW(wide_delete, 1);
    pthread_mutex_lock(&all.lock);
    *made = (wide_delete){table_id, spares_cells, 0, all.first};
    all.first = made;
    all.begun++;
    pthread_mutex_unlock(&all.lock);
    return made;
}

/* Removes one that is finished, and those that had failed by the given count. */
static void remove_finished(const wide_delete *finished, uint64_t failures) {
    pthread_mutex_lock(&all.lock);
    for (wide_delete **link = &all.first, *each; (each = *link);) {
        if (each != finished && (!each->failure || each->failure > failures)) {
            link = &each->next;
            continue;
        }
        *link = each->next;
        finished = NULL;
        free(each);
        all.ended++;
    }
    pthread_cond_broadcast(&all.changed);
    pthread_mutex_unlock(&all.lock);
}

void wide_delete_end(wide_delete *ended, bool failed) {
    if (!failed) {
        remove_finished(ended, 0);
        return;
    }
    pthread_mutex_lock(&all.lock);
    ended->failure = ++all.failures;
    pthread_mutex_unlock(&all.lock);
}

uint64_t wide_deletes_failures(void) {
    return all.failures;
}

void wide_deletes_mended(uint64_t failures) {
    remove_finished(NULL, failures);
}

uint64_t wide_deletes_mark(void) {
    return all.ended;
}

bool wide_deletes_since(uint64_t mark) {
    return all.begun != mark;
}

static bool must_wait(const weft_table *table) {
    for (const wide_delete *each = all.first; each; each = each->next)
        if (table->owner ? each->table_id == table->base_id
                         : each->table_id == table->id && each->spares_cells)
            return true;
    return false;
}

static bool wait_for_deletes(const weft_table *table) {
    int64_t deadline = deadline_after(WAIT_MS);
    while (must_wait(table)) {
        thread_will_wait();
        if (!deadline_wait(&all.changed, &all.lock, deadline))
            return false;
    }
    return true;
}

weft_status embedded_snapshot_of(engine *base, const weft_table *table, void **taken, weft_error *error) {
    for (;;) {
        uint64_t mark = wide_deletes_mark();
        if (table && wide_deletes_since(mark)) {
            pthread_mutex_lock(&all.lock);
            bool clear = wait_for_deletes(table);
            mark = all.begun;
            pthread_mutex_unlock(&all.lock);
            if (!clear)
                return weft_fail(
                    error, WEFT_OVERLOADED,
                    "the query on %s would see a wide delete half done; try again when that has finished",
                    table->full_name);
        }
        *taken = embedded_snapshot(base);
        if (!table || !wide_deletes_since(mark)) /* No other has begun meanwhile. */
            return WEFT_OK;
        embedded_release_snapshot(base, *taken);
        *taken = NULL;
    }
}
