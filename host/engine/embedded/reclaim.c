#include "host/engine/embedded/reclaim.h"

#include "hooks/periodic.h"
#include "hooks/thread.h"
#include "host/engine/embedded/keys.h"
#include "host/model/catalog.h"
#include "host/model/clock.h"

#include <sys/statvfs.h>

enum {
    TICK_MS = 500,
    QUIET_MS = 2000,    /* A burst of deletes is let to end... */
    LONGEST_MS = 60000, /* ...but not waited for longer than this. */
    LEAST_BYTES = 256 << 10,
    SHARE = 4, /* A table is compacted once one part in so many is gone... */
    REST = 4,  /* ...and the thread then rests for so many times as long as that took. */
    SPARE_BYTES = 32 << 20,
    RECOMPACT_OLD_FILES = 3, /* RocksDB's kForceOptimized. */
};

/* What has been deleted from a table since it was last compacted. */
typedef struct loss {
    uint64_t table_id;
    uint64_t bytes, erasures;
    int64_t first_at, last_at; /* As deadlines are. */

    /* Of the keys of rows that are now tombstones, which go only once their grace is over. */
    uint64_t key_bytes;
    int64_t grace_ends; /* In seconds. */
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

static size_t live_bytes(const weft_row *row, bool *has_value) {
    size_t bytes = 0;
    *has_value = row->marker.value.data || row->large_count;
    for (size_t i = 0; i < row->cell_count; i++) {
        bytes += row->cells[i].value.len;
        *has_value |= row->cells[i].value.data != NULL;
    }
    return bytes;
}

void reclaim_note(embedded *self, weft_bytes key, const weft_row *stored, const weft_row *merged) {
    bool was_live, is_live;
    size_t before = live_bytes(stored, &was_live), after = live_bytes(merged, &is_live);
    reclaimer *own = self->reclaimer;
    if (!was_live || (is_live && before <= 2 * after)) /* The new data will bring its compactions. */
        return;
    pthread_mutex_lock(&own->lock);
    loss *lost = loss_of(own, stored->table->id);
    lost->last_at = deadline_after(0);
    lost->first_at = lost->bytes ? lost->first_at : lost->last_at;
    lost->bytes += before - after + key.len;
    if (!is_live && !lost->key_bytes)
        lost->grace_ends = clock_seconds() + stored->table->gc_grace + 1;
    lost->key_bytes += is_live ? 0 : key.len;
    pthread_mutex_unlock(&own->lock);
}

void reclaim_erased(embedded *self, const weft_table *table) {
    reclaimer *own = self->reclaimer;
    pthread_mutex_lock(&own->lock);
    loss *lost = loss_of(own, table->id);
    lost->first_at = lost->last_at = deadline_after(0);
    lost->erasures++;
    pthread_mutex_unlock(&own->lock);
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
        lost->key_bytes -= seen.key_bytes;
    else if (is_grace_over)
        lost->grace_ends = clock_seconds() + table->gc_grace + 1;
    if (!lost->bytes && !lost->erasures && !lost->key_bytes)
        *lost = own->losses[--own->count];
    pthread_mutex_unlock(&own->lock);
}

static void consider(embedded *self, loss seen, weft_arena *arena) {
    int64_t now = deadline_after(0);
    bool is_grace_over = seen.key_bytes && clock_seconds() >= seen.grace_ends;
    uint64_t gone = seen.erasures ? UINT64_MAX : seen.bytes + (is_grace_over ? seen.key_bytes : 0), size = 0;
    if (gone < LEAST_BYTES || (now < seen.last_at + QUIET_MS && now < seen.first_at + LONGEST_MS))
        return;
    for (size_t i = 0; i < WEFT_COUNT(of_tables); i++)
        size += bytes_in_files(self, of_tables[i], key_range_of_table(seen.table_id, arena));
    if (gone < size / SHARE || !may_compact(self, size > gone ? size - gone : 0))
        return;
    if (!seen.erasures || size >= LEAST_BYTES)
        compact_table(self, seen.table_id, arena);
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
    return TICK_MS + REST * (deadline_after(0) - began);
}

void reclaim_start(embedded *self) {
    reclaimer *own = self->reclaimer = WEFT_NEW(reclaimer, 1);
    pthread_mutex_init(&own->lock, NULL);
    periodic_start(&own->thread, "weft-reclaim", tick, self);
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
    free(own->losses);
    free(own);
    self->reclaimer = NULL;
}
