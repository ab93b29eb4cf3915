#include "host/engine/embedded/background.h"

#include "host/engine/embedded/clock_record.h"
#include "host/engine/embedded/fetch.h"
#include "host/engine/embedded/group.h"
#include "host/engine/embedded/keys.h"
#include "host/engine/embedded/wide_deletes.h"
#include "host/model/catalog.h"
#include "host/model/clock.h"

enum { EXPIRY_PREFIX = 9, EXPIRIES_AT_ONCE = 256 };

/* The keys that asked for a background write. */
typedef struct background_work {
    family where;
    weft_bytes *keys;
    size_t count;
} background_work;

void expiry_key(int64_t time, weft_bytes row_key, weft_buf *out) {
    weft_buf_add_int(out, TAG_EXPIRY, 1);
    weft_buf_add_int(out, time, 8);
    weft_buf_add(out, row_key);
}

void background_notice(embedded *self, int64_t earliest_expiry, size_t deletes) {
    int64_t seen = atomic_load(&self->earliest_expiry);
    while (earliest_expiry < seen &&
           !atomic_compare_exchange_weak(&self->earliest_expiry, &seen, earliest_expiry))
        continue;
    if (deletes)
        atomic_fetch_add(&self->deletes, deletes);
}

void background_rewrite(embedded *self, weft_bytes row_key) {
    if (atomic_load(&self->health.stopped))
        return;
    int64_t now = clock_sure_seconds();
    weft_buf key = {0};
    expiry_key(now, row_key, &key);
    write_batch batch = {0};
    batch_put(&batch, FAMILY_QUEUES, weft_buf_bytes(&key), weft_bytes_str(""));
    (void)group_join(self, &batch);
    background_notice(self, now, 0);
    weft_buf_free(&key);
}

void background_mark_unfinished(write_batch *batch, weft_bytes prefix, weft_bytes description) {
    weft_buf key = {0};
    weft_buf_add_int(&key, TAG_UNFINISHED, 1);
    weft_buf_add(&key, prefix);
    batch_put(batch, FAMILY_META, weft_buf_bytes(&key), description);
    weft_buf_free(&key);
}

void background_dequeue(write_batch *batch, const void *opaque) {
    const background_work *done = opaque;
    for (size_t i = 0; i < done->count; i++)
        batch_put(batch, done->where, done->keys[i], WEFT_NULL);
}

/* The cursor spares each look at the queue a walk over the keys that earlier writes deleted. */
void background_done(embedded *self, const void *opaque) {
    const background_work *done = opaque;
    if (done->where == FAMILY_QUEUES) {
        self->expiry_cursor.len = 0;
        weft_buf_add(&self->expiry_cursor, done->keys[done->count - 1]);
    }
}

/* A mutation that changes nothing, and has the row or partition under `key` looked at again. */
static weft_mutation *touch(weft_bytes key, bool whole_partition, weft_arena *arena) {
    const weft_table *table = catalog_table_by_id(key_table_id(key));
    if (!table)
        return NULL;
    size_t prefix_len;
    weft_row *row =
        whole_partition ? row_new(table, NULL, false, arena) : key_decode_row(table, key, &prefix_len, arena);
    if (!row || (whole_partition && !key_decode_partition(table, key, row->values, arena)))
        return NULL;
    weft_mutation *mutation = weft_arena_alloc(arena, sizeof *mutation);
    *mutation = (weft_mutation){.table = table,
                                .kind = whole_partition ? WEFT_DELETE_PARTITION : WEFT_UPDATE,
                                .key = row->values,
                                .statics_only = row->is_static,
                                .timestamp = NO_TIMESTAMP};
    return mutation;
}

static weft_status collect(embedded *self, family where, key_range range, engine_write *write,
                           weft_arena *arena, weft_error *error) {
    bool unfinished = where == FAMILY_META;
    size_t skip = unfinished ? 1 : EXPIRY_PREFIX;
    background_work *found = WEFT_ARENA_NEW(arena, background_work, 1);
    found->where = where;
    scan each = scan_begin(self, where, NULL, range.first, range.end, SCAN_ONCE);
    while (found->count < (unfinished ? 1 : EXPIRIES_AT_ONCE) && scan_next(&each)) {
        weft_bytes key = weft_arena_copy(arena, each.key);
        WEFT_ARENA_PUSH(arena, found->keys, found->count, key);
        if (unfinished)
            write->description = weft_arena_copy(arena, each.value);
        weft_mutation *mutation = touch(weft_bytes_of(key.data + skip, key.len - skip), unfinished, arena);
        if (mutation)
            WEFT_ARENA_PUSH(arena, write->mutations, write->count, mutation);
    }
    write->background = found->count ? found : NULL;
    return scan_end(&each, WEFT_OK, error);
}

static weft_status collect_expired(embedded *self, engine_write *write, weft_arena *arena,
                                   weft_error *error) {
    /* A slow write can queue an entry behind the cursor. */
    weft_buf key = {0};
    expiry_key(atomic_exchange(&self->earliest_expiry, WEFT_NEVER), WEFT_NULL, &key);
    weft_bytes queued = weft_arena_take(arena, &key);
    if (!self->expiry_cursor.len || weft_bytes_compare(queued, weft_buf_bytes(&self->expiry_cursor)) < 0) {
        self->expiry_cursor.len = 0;
        weft_buf_add(&self->expiry_cursor, queued);
    }
    expiry_key(clock_sure_seconds() + 1, WEFT_NULL, &key);
    key_range due = {weft_arena_copy(arena, weft_buf_bytes(&self->expiry_cursor)),
                     weft_arena_take(arena, &key)};
    WEFT_TRY(collect(self, FAMILY_QUEUES, due, write, arena, error));
    if (!write->background && weft_bytes_compare(due.first, due.end) < 0) {
        self->expiry_cursor.len = 0;
        weft_buf_add(&self->expiry_cursor, due.end);
    }
    return WEFT_OK;
}

weft_status embedded_next_background_write(engine *base, bool unfinished, engine_write *write,
                                           weft_arena *arena, weft_error *error) {
    embedded *self = (embedded *)base;
    if (unfinished || atomic_exchange(&self->interrupted, false)) {
        key_range all = key_range_of(weft_arena_int(arena, TAG_UNFINISHED, 1), arena);
        uint64_t failures = wide_deletes_failures();
        weft_status status = collect(self, FAMILY_META, all, write, arena, error);
        if (status == WEFT_OK && !write->background)
            wide_deletes_mended(failures);
        if (!unfinished && (status != WEFT_OK || write->background))
            atomic_store(&self->interrupted, true);
        return status;
    }
    WEFT_TRY(collect_expired(self, write, arena, error));
    if (write->background)
        return WEFT_OK;
    WEFT_TRY(clock_record_refresh(self, error));
    return idle_flush(self, error);
}
