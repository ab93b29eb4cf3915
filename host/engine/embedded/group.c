#include "host/engine/embedded/group.h"

#include "host/engine/embedded/logs.h"

enum { FULL_GROUP = 1 << 20 };

static void tell_readers(embedded *self, const write_batch *batch, uint64_t group) {
    batch_step step;
    for (weft_bytes rest = weft_buf_bytes(&batch->steps); batch_next(&rest, &step);) {
        if (family_is_cached(step.where) && step.kind == STEP_ERASE)
            row_cache_forget_through(self->cache, group);
        else if (family_is_cached(step.where))
            row_cache_write(self->cache, step.key, step.kind == STEP_PUT ? step.value : WEFT_NULL, group);
        bool is_of_table = step.where != FAMILY_META && step.where != FAMILY_QUEUES;
        if (step.kind == STEP_PUT && is_of_table)
            dead_runs_note_put(&self->dead, step.key, step.value, group);
    }
}

static uint64_t join(embedded *self, write_batch *batch, bool *full) {
    pthread_mutex_lock(&self->join_lock);
    uint64_t group = self->closed + 1;
    tell_readers(self, batch, group);
    weft_buf_add(&self->open_group.steps, weft_buf_bytes(&batch->steps));
    *full = self->open_group.steps.len >= FULL_GROUP;
    atomic_store(&self->joined, group);
    pthread_mutex_unlock(&self->join_lock);
    weft_buf_free(&batch->steps);
    return group;
}

static void translate(embedded *self, const batch_step *step, rocksdb_writebatch_t *out) {
    rocksdb_column_family_handle_t *where = self->families[step->where];
    const char *key = (const char *)step->key.data, *value = (const char *)step->value.data;
    switch (step->kind) {
    case STEP_PUT:
        rocksdb_writebatch_put_cf(out, where, key, step->key.len, value, step->value.len);
        break;
    case STEP_DELETE:
        rocksdb_writebatch_delete_cf(out, where, key, step->key.len);
        break;
    case STEP_ERASE:
        rocksdb_writebatch_delete_range_cf(out, where, key, step->key.len, value, step->value.len);
        break;
    case STEP_APPEND:
        logs_number(self, step->log, step->value, out);
        break;
    }
}

static weft_status write_steps(embedded *self, weft_bytes steps, weft_error *error) {
    if (steps.len)
        WEFT_TRY(health_admit_write(&self->health, error));
    rocksdb_writebatch_t *out = rocksdb_writebatch_create();
    weft_arena arena = {0};
    batch_step **ordered;
    for (size_t i = 0, step_count = batch_order(steps, &ordered, &arena); i < step_count; i++)
        translate(self, ordered[i], out);
    weft_arena_free(&arena);
    char *message = NULL;
    rocksdb_set_perf_level(rocksdb_disable); /* They are the thread's, and count each comparison. */
    int count = rocksdb_writebatch_count(out);
    if (count)
        rocksdb_write(self->db, self->unsynced, out, &message);
    if (count && !message)
        self->sequence = rocksdb_get_latest_sequence_number(self->db);
    rocksdb_writebatch_destroy(out);
    logs_conclude(self, !message);
    return database_check(message, "write", error) == WEFT_OK ? WEFT_OK : health_stop(&self->health, error);
}

/* With the commit lock held. A failure is left in `loss`. */
static weft_status commit_open_group(embedded *self) {
    pthread_mutex_lock(&self->join_lock);
    write_batch taken = self->open_group;
    self->open_group = (write_batch){0};
    uint64_t group = ++self->closed;
    pthread_mutex_unlock(&self->join_lock);

    weft_status status = write_steps(self, weft_buf_bytes(&taken.steps), &self->loss);
    weft_buf_free(&taken.steps);
    if (status != WEFT_OK) {
        pthread_mutex_lock(&self->join_lock);
        row_cache_forget_through(self->cache, group);
        pthread_mutex_unlock(&self->join_lock);
        self->lost = group;
    }
    atomic_store(&self->ended, group);
    return status;
}

uint64_t group_join(embedded *self, write_batch *batch) {
    bool full;
    uint64_t group = join(self, batch, &full);
    if (full)
        group_commit_now(self);
    return group;
}

weft_status group_commit(embedded *self, write_batch *batch, weft_error *error) {
    bool full;
    pthread_mutex_lock(&self->commit_lock);
    (void)join(self, batch, &full);
    weft_status status = commit_open_group(self);
    if (status != WEFT_OK)
        *error = self->loss;
    pthread_mutex_unlock(&self->commit_lock);
    return status;
}

/* With the commit lock held. */
static void commit_through(embedded *self, uint64_t group) {
    if (atomic_load(&self->ended) < group)
        (void)commit_open_group(self);
}

void group_commit_now(embedded *self) {
    uint64_t group = atomic_load(&self->joined);
    if (atomic_load(&self->ended) >= group)
        return;
    pthread_mutex_lock(&self->commit_lock);
    commit_through(self, group);
    pthread_mutex_unlock(&self->commit_lock);
}

uint64_t embedded_commit_pending(engine *base, weft_error *error) {
    embedded *self = (embedded *)base;
    pthread_mutex_lock(&self->commit_lock);
    commit_through(self, atomic_load(&self->joined));
    uint64_t lost = self->lost;
    if (lost)
        *error = self->loss;
    pthread_mutex_unlock(&self->commit_lock);
    return lost;
}
