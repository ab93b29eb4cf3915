#include "host/engine/embedded/reclaim.h"

#include "hooks/periodic.h"
#include "hooks/thread.h"
#include "host/engine/embedded/fetch.h"
#include "host/engine/embedded/group.h"
#include "host/engine/embedded/keys.h"
#include "host/model/catalog.h"
#include "host/model/clock.h"

#include <sys/statvfs.h>

enum {
    TICK_MS = 500,
    QUIET_MS = 2000,    /* A burst of deletes is let to end... */
    LONGEST_MS = 60000, /* ...but not waited for longer than this. */
    LEAST_BYTES = 256 << 10,
    CELL_BYTES = 8, /* Beside its path and value. */
    SHARE = 4,      /* A table is compacted once one part in so many is gone... */
    REST = 4,       /* ...and the thread then rests for so many times as long as that took. */
    SPARE_BYTES = 32 << 20,
    RECOMPACT_OLD_FILES = 3, /* RocksDB's kForceOptimized. */
};

/* What has been deleted from a table since it was last compacted. */
typedef struct loss {
    uint64_t table_id;
    uint64_t bytes;
    uint64_t erasures;         /* Losses whose size is unknown. */
    int64_t first_at, last_at; /* As deadlines are. */

    uint64_t tombstone_bytes; /* These go only once their grace is over... */
    int64_t grace_ends;       /* ...at this second. */

    uint64_t recorded; /* Its total when it was last stored. */
} loss;

typedef struct reclaimer {
    periodic thread;
    atomic_bool stopping;
    pthread_mutex_t lock; /* Over the rest. Nothing is locked after it. */
    loss *losses;
    size_t count;
} reclaimer;

static loss *loss_of(reclaimer *own, uint64_t table_id) {
    for (size_t i = 0; i < own->count; i++)
        if (own->losses[i].table_id == table_id)
            return &own->losses[i];
    own->losses = weft_allocated(realloc(own->losses, (own->count + 1) * sizeof(loss)));
    own->losses[own->count] = (loss){table_id};
    return &own->losses[own->count++];
}

/* About what a row takes on disk, but for its key and the columns that are left out. */
typedef struct weight {
    size_t live, dead;
} weight;

static weight weight_of(const weft_row *row) {
    weight sum = {.live = row->marker.value.data || row->large_count};
    for (const cell *each = row->cells; each < row->cells + row->cell_count; each++)
        *(each->value.data ? &sum.live : &sum.dead) += CELL_BYTES + each->path.len + each->value.len;
    return sum;
}

static size_t excess(size_t a, size_t b) {
    return a > b ? a - b : 0;
}

void reclaim_note(embedded *self, weft_bytes key, const weft_row *stored, const weft_row *merged) {
    weight before = weight_of(stored), after = weight_of(merged);
    /* A row that is written again whole brings compactions of its own. */
    if (!before.live || (!stored->source && before.live <= 2 * after.live))
        return;
    size_t bytes = excess(before.live + before.dead, after.live + after.dead) + (after.live ? 0 : key.len);
    size_t tombstone_bytes = excess(after.dead, before.dead) + (after.live ? 0 : key.len);
    for (const large_column *large = merged->large; large < merged->large + merged->large_count; large++) {
        bytes += large->shrinkage;
        for (const cell *each = large->changed.items; each < large->changed.items + large->changed.count;
             each++)
            tombstone_bytes += each->value.data ? 0 : CELL_BYTES + each->path.len;
    }
    if (!bytes && !tombstone_bytes)
        return;
    reclaimer *own = self->reclaimer;
    pthread_mutex_lock(&own->lock);
    loss *lost = loss_of(own, stored->table->id);
    lost->last_at = deadline_after(0);
    lost->first_at = lost->bytes ? lost->first_at : lost->last_at;
    lost->bytes += bytes;
    if (!lost->tombstone_bytes)
        lost->grace_ends = clock_seconds() + stored->table->gc_grace + 1;
    lost->tombstone_bytes += tombstone_bytes;
    pthread_mutex_unlock(&own->lock);
}

static uint64_t total_of(const loss *lost) {
    return lost->bytes + lost->tombstone_bytes + lost->erasures * LEAST_BYTES;
}

/* Records the losses that have changed by much, or at a stop at all, so that they outlast the host. A record
 * is only a hint: one that is lost or stale costs space or a compaction. */
static void record(embedded *self) {
    reclaimer *own = self->reclaimer;
    weft_buf key = {0}, value = {0};
    write_batch batch = {0};
    uint64_t step = atomic_load(&own->stopping) ? 1 : LEAST_BYTES;
    pthread_mutex_lock(&own->lock);
    for (size_t i = own->count; i--;) {
        loss *each = &own->losses[i];
        uint64_t total = total_of(each);
        if (total < each->recorded || total >= each->recorded + step) {
            key.len = value.len = 0;
            weft_buf_add_int(&key, TAG_RECLAIM, 1);
            weft_buf_add_int(&key, (int64_t)each->table_id, TABLE_ID_WIDTH);
            const uint64_t fields[] = {each->bytes, each->erasures, each->tombstone_bytes,
                                       (uint64_t)each->grace_ends};
            for (size_t f = 0; f < WEFT_COUNT(fields); f++)
                weft_buf_add_int(&value, (int64_t)fields[f], 8);
            batch_put(&batch, FAMILY_META, weft_buf_bytes(&key), total ? weft_buf_bytes(&value) : WEFT_NULL);
            each->recorded = total;
        }
        if (!total)
            *each = own->losses[--own->count];
    }
    pthread_mutex_unlock(&own->lock);
    weft_error noted;
    if (batch.steps.len && !atomic_load(&self->health.stopped))
        (void)group_commit(self, &batch, &noted);
    weft_buf_free(&batch.steps);
    weft_buf_free(&key);
    weft_buf_free(&value);
}

static weft_status load(embedded *self, weft_arena *arena, weft_error *error) {
    key_range range = key_range_of(weft_arena_int(arena, TAG_RECLAIM, 1), arena);
    scan each = scan_begin(self, FAMILY_META, NULL, range.first, range.end, SCAN_ONCE);
    while (scan_next(&each)) {
        loss *lost =
            loss_of(self->reclaimer, key_table_id(weft_bytes_of(each.key.data + 1, each.key.len - 1)));
        weft_reader fields = {each.value};
        lost->bytes = (uint64_t)weft_read_int(&fields, 8);
        lost->erasures = (uint64_t)weft_read_int(&fields, 8);
        lost->tombstone_bytes = (uint64_t)weft_read_int(&fields, 8);
        lost->grace_ends = weft_read_int(&fields, 8);
        lost->first_at = lost->last_at = deadline_after(0);
        lost->recorded = total_of(lost);
    }
    return scan_end(&each, WEFT_OK, error);
}

void reclaim_table(embedded *self, const weft_table *table) {
    reclaimer *own = self->reclaimer;
    pthread_mutex_lock(&own->lock);
    loss *lost = loss_of(own, table->id);
    lost->first_at = lost->last_at = deadline_after(0);
    lost->erasures++;
    pthread_mutex_unlock(&own->lock);
    record(self);
    atomic_fetch_add(&self->deletes, MANY_DELETES); /* For what is only in the memtables. */
}

static uint64_t bytes_in_files(embedded *self, family where, key_range keys) {
    uint64_t bytes = 0;
    char *ignored = NULL;
    const char *first = (const char *)keys.first.data, *end = (const char *)keys.end.data;
    rocksdb_approximate_sizes_cf(self->db, self->families[where], 1, &first, &keys.first.len, &end,
                                 &keys.end.len, &bytes, &ignored);
    rocksdb_free(ignored);
    return bytes;
}

/* A compaction that meets a bad block or a full disk would stop the writes to every table. */
static bool may_compact(embedded *self, uint64_t kept_bytes) {
    struct statvfs disk;
    return !atomic_load(&self->health.damaged) && !atomic_load(&self->health.stopped) &&
           fstatvfs(self->directory.fd, &disk) == 0 &&
           disk.f_bavail * disk.f_frsize >= kept_bytes + SPARE_BYTES;
}

static void compact_range(embedded *self, family where, key_range keys) {
    rocksdb_compactoptions_t *options = rocksdb_compactoptions_create();
    rocksdb_compactoptions_set_exclusive_manual_compaction(options, false);
    rocksdb_compactoptions_set_bottommost_level_compaction(options, RECOMPACT_OLD_FILES);
    rocksdb_compact_range_cf_opt(self->db, self->families[where], options, (const char *)keys.first.data,
                                 keys.first.len, (const char *)keys.end.data, keys.end.len);
    rocksdb_compactoptions_destroy(options);
}

static const family of_tables[] = {FAMILY_ROWS, FAMILY_DERIVED, FAMILY_LARGE};

/* With the tables that are derived from it. Flushing every family lets the write-ahead log go too. */
static void compact_table(embedded *self, uint64_t table_id, weft_arena *arena) {
    weft_error noted;
    if (database_flush_all(self, true, &noted) != WEFT_OK)
        return;
    for (size_t i = 0; i < WEFT_COUNT(of_tables); i++)
        compact_range(self, of_tables[i], key_range_of_table(table_id, arena));
    const weft_table **all = NULL;
    for (size_t i = catalog_tables(NULL, &all, arena); i--;)
        if (all[i]->owner && all[i]->base_id == table_id)
            compact_range(self, FAMILY_DERIVED, key_range_of_table(all[i]->id, arena));
}

/* Takes off what has been dealt with. */
static void settle(reclaimer *own, loss seen, bool is_grace_over) {
    const weft_table *table = catalog_table_by_id(seen.table_id);
    int64_t now = deadline_after(0);
    pthread_mutex_lock(&own->lock);
    loss *lost = loss_of(own, seen.table_id);
    lost->bytes -= seen.bytes;
    lost->erasures -= seen.erasures;
    lost->first_at = now;
    /* Tombstones that are younger than the first may have stayed, and get one more grace. */
    if (!table || (is_grace_over && now >= seen.last_at + (table->gc_grace + 1) * INT64_C(1000)))
        lost->tombstone_bytes -= seen.tombstone_bytes;
    else if (is_grace_over)
        lost->grace_ends = clock_seconds() + table->gc_grace + 1;
    pthread_mutex_unlock(&own->lock);
}

static void consider(embedded *self, loss seen, weft_arena *arena) {
    int64_t now = deadline_after(0);
    bool is_grace_over = seen.tombstone_bytes && clock_seconds() >= seen.grace_ends;
    uint64_t gone = seen.erasures ? UINT64_MAX : seen.bytes + (is_grace_over ? seen.tombstone_bytes : 0),
             size = 0;
    if (gone < LEAST_BYTES || (now < seen.last_at + QUIET_MS && now < seen.first_at + LONGEST_MS))
        return;
    for (size_t i = 0; i < WEFT_COUNT(of_tables); i++)
        size += bytes_in_files(self, of_tables[i], key_range_of_table(seen.table_id, arena));
    bool may_keep_all = seen.erasures && catalog_table_by_id(seen.table_id);
    if (gone < size / SHARE || !may_compact(self, may_keep_all ? size : excess(size, gone)))
        return;
    if (!seen.erasures || size >= LEAST_BYTES)
        compact_table(self, seen.table_id, arena);
    if (!atomic_load(&self->reclaimer->stopping)) /* A stop cuts the compaction short. */
        settle(self->reclaimer, seen, is_grace_over);
}

static int64_t tick(void *context) {
    embedded *self = context;
    reclaimer *own = self->reclaimer;
    int64_t began = deadline_after(0);
    for (size_t i = 0; !atomic_load(&own->stopping); i++) {
        pthread_mutex_lock(&own->lock);
        loss seen = i < own->count ? own->losses[i] : (loss){0};
        pthread_mutex_unlock(&own->lock);
        if (!seen.table_id)
            break;
        weft_arena arena = {0};
        weft_error closed;
        if (database_enter(self, &closed) == WEFT_OK)
            consider(self, seen, &arena);
        database_leave(self);
        weft_arena_free(&arena);
    }
    record(self);
    return TICK_MS + REST * (deadline_after(0) - began);
}

weft_status reclaim_start(embedded *self, weft_error *error) {
    reclaimer *own = self->reclaimer = WEFT_NEW(reclaimer, 1);
    pthread_mutex_init(&own->lock, NULL);
    weft_arena arena = {0};
    weft_status status = load(self, &arena, error);
    weft_arena_free(&arena);
    periodic_start(&own->thread, "weft-reclaim", tick, self);
    return status;
}

void reclaim_stop(embedded *self) {
    reclaimer *own = self->reclaimer;
    if (!own)
        return;
    atomic_store(&own->stopping, true);
    weft_error closed;
    if (database_enter(self, &closed) == WEFT_OK)
        rocksdb_disable_manual_compaction(self->db);
    database_leave(self);
    periodic_stop(&own->thread);
    record(self);
    free(own->losses);
    free(own);
    self->reclaimer = NULL;
}
