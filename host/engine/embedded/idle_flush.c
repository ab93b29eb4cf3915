#include "host/engine/embedded/background.h"

enum { MANY_ENTRIES = 32768 };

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
    WEFT_TRY(database_flush(self, FAMILY_LARGE, false, error));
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

weft_status idle_flush(embedded *self, weft_error *error) {
    /* A file of deleted keys that overlaps no other is moved to the last level as it is, and RocksDB
     * looks at those only when a snapshot is released. */
    rocksdb_release_snapshot(self->db, rocksdb_create_snapshot(self->db));
    WEFT_TRY(flush_after_deletes(self, error));
    return flush_when_quiet(self, error);
}
