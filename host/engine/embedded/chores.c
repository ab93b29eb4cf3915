#include "host/engine/embedded/chores.h"

#include "host/engine/embedded/fetch.h"
#include "host/engine/embedded/keys.h"
#include "host/model/catalog.h"
#include "host/model/clock.h"

enum { EXPIRY_PREFIX = 9, EXPIRIES_AT_ONCE = 256, MANY_ENTRIES = 32768 };

/* The keys that asked for a chore. */
typedef struct chore {
    family where;
    weft_bytes *keys;
    size_t count;
} chore;

void expiry_key(int64_t time, weft_bytes row_key, weft_buf *out) {
    weft_buf_add_int(out, TAG_EXPIRY, 1);
    weft_buf_add_int(out, time, 8);
    weft_buf_add(out, row_key);
}

void chores_notice(embedded *self, int64_t earliest_expiry, size_t deletes) {
    int64_t seen = atomic_load(&self->earliest_expiry);
    while (earliest_expiry < seen &&
           !atomic_compare_exchange_weak(&self->earliest_expiry, &seen, earliest_expiry))
        continue;
    if (deletes)
        atomic_fetch_add(&self->deletes, deletes);
}

void chores_mark_unfinished(write_batch *batch, weft_bytes prefix, bool unfinished) {
    weft_buf key = {0};
    weft_buf_add_int(&key, TAG_UNFINISHED, 1);
    weft_buf_add(&key, prefix);
    batch_put(batch, FAMILY_META, weft_buf_bytes(&key), unfinished ? weft_bytes_str("") : WEFT_NULL);
    weft_buf_free(&key);
}

void chores_cross_off(write_batch *batch, const void *opaque) {
    const chore *done = opaque;
    for (size_t i = 0; i < done->count; i++)
        batch_put(batch, done->where, done->keys[i], WEFT_NULL);
}

/* The cursor spares each look at the queue a walk over the keys that earlier chores deleted. */
void chores_done(embedded *self, const void *opaque) {
    const chore *done = opaque;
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
    chore *found = WEFT_ARENA_NEW(arena, chore, 1);
    found->where = where;
    scan each = scan_begin(self, where, NULL, range.first, range.end, SCAN_ONCE);
    while (found->count < (unfinished ? 1 : EXPIRIES_AT_ONCE) && scan_next(&each)) {
        weft_bytes key = weft_arena_copy(arena, each.key);
        WEFT_ARENA_PUSH(arena, found->keys, found->count, key);
        weft_mutation *mutation = touch(weft_bytes_of(key.data + skip, key.len - skip), unfinished, arena);
        if (mutation)
            WEFT_ARENA_PUSH(arena, write->mutations, write->count, mutation);
    }
    write->chore = found->count ? found : NULL;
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
    expiry_key(clock_seconds() + 1, WEFT_NULL, &key);
    key_range due = {weft_arena_copy(arena, weft_buf_bytes(&self->expiry_cursor)),
                     weft_arena_take(arena, &key)};
    WEFT_TRY(collect(self, FAMILY_QUEUES, due, write, arena, error));
    if (!write->chore && weft_bytes_compare(due.first, due.end) < 0) {
        self->expiry_cursor.len = 0;
        weft_buf_add(&self->expiry_cursor, due.end);
    }
    return WEFT_OK;
}

/* RocksDB compacts a run of deleted keys only once it is in a file, and an idle memtable is never
 * flushed. So flush it when a burst of deletes has died down. */
static weft_status flush_after_deletes(embedded *self, weft_error *error) {
    size_t deletes = atomic_load(&self->deletes), recent = deletes - self->deletes_seen;
    self->deletes_seen = deletes;
    self->deletes_peak = recent > self->deletes_peak ? recent : self->deletes_peak;
    if (deletes < MANY_DELETES || recent > self->deletes_peak / 8)
        return WEFT_OK;
    atomic_store(&self->deletes, 0);
    self->deletes_seen = self->deletes_peak = 0;
    WEFT_TRY(database_flush(self, FAMILY_ROWS, false, error));
    return database_flush(self, FAMILY_DERIVED, false, error);
}

/* A range is found sooner in a file than in a large memtable. So flush that once it has stopped growing. */
static weft_status flush_when_quiet(embedded *self, weft_error *error) {
    uint64_t entries = 0, seen = self->derived_entries;
    (void)rocksdb_property_int_cf(self->db, self->families[FAMILY_DERIVED],
                                  "rocksdb.num-entries-active-mem-table", &entries);
    self->derived_entries = entries;
    return entries >= MANY_ENTRIES && entries == seen ? database_flush(self, FAMILY_DERIVED, false, error)
                                                      : WEFT_OK;
}

weft_status embedded_next_chore(engine *base, bool unfinished, engine_write *write, weft_arena *arena,
                                weft_error *error) {
    embedded *self = (embedded *)base;
    if (unfinished || atomic_exchange(&self->interrupted, false)) {
        key_range all = key_range_of(weft_arena_int(arena, TAG_UNFINISHED, 1), arena);
        weft_status status = collect(self, FAMILY_META, all, write, arena, error);
        if (!unfinished && (status != WEFT_OK || write->chore))
            atomic_store(&self->interrupted, true);
        return status;
    }
    WEFT_TRY(collect_expired(self, write, arena, error));
    if (write->chore)
        return WEFT_OK;
    /* A file of deleted keys that overlaps no other is moved to the last level as it is, and RocksDB
     * looks at those only when a snapshot is released. */
    rocksdb_release_snapshot(self->db, rocksdb_create_snapshot(self->db));
    WEFT_TRY(flush_after_deletes(self, error));
    return flush_when_quiet(self, error);
}
