/* Getting keys and ranges of keys from the database, as it is or in a snapshot. Without a snapshot, a
 * reader also sees what has joined a group. */
#ifndef HOST_ENGINE_EMBEDDED_FETCH_H
#define HOST_ENGINE_EMBEDDED_FETCH_H

#include "host/engine/embedded/database.h"

typedef struct snapshot snapshot;

void *embedded_snapshot(engine *base);

/* Whether a wide delete may be half done in it. */
bool snapshot_has_wide_deletes(const void *taken);

/* The engine's call. */
void embedded_release_snapshot(engine *base, void *taken);

/* With the database taken, before it is closed. Reads at the snapshots then fail. */
void snapshots_revoke(embedded *self);

/* Sets each of `values`, in `arena`; null if there is none. `moment` may be NULL. */
weft_status fetch_values(embedded *self, const snapshot *moment, family where, const weft_bytes *keys,
                         weft_bytes *values, size_t count, weft_arena *arena, weft_error *error);

/* for (scan each = scan_begin(...); scan_next(&each);) use(each.key, each.value); then scan_end. */
typedef struct scan {
    weft_bytes key, value; /* They live until the next step. */
    rocksdb_readoptions_t *options;
    embedded *entered; /* Until it ends, on the same thread. */
    const snapshot *moment;
    uint64_t horizon;             /* It sees at least the groups up to this. */
    rocksdb_iterator_t *iterator; /* NULL if it has no keys, or has failed to begin. */
    weft_bytes first;
    unsigned flags;
    bool begun;
} scan;

enum scan_flags {
    SCAN_REVERSE = 1 << 0,
    SCAN_ONCE = 1 << 1,      /* What it reads is not worth a place in the cache. */
    SCAN_COMMITTED = 1 << 2, /* It need not see what has only joined a group. */
};

/* The keys from `first` to before `end`, both of which must outlive the scan. */
scan scan_begin(embedded *self, family where, const snapshot *moment, weft_bytes first, weft_bytes end,
                unsigned flags);
bool scan_next(scan *each);

/* For a scan that has an iterator. The second gives it other bounds at the same moment, and forgets a
 * failure. */
bool scan_has_failed(const scan *each);
void scan_move(scan *each, weft_bytes first, weft_bytes end);

/* Returns `status` if that is a failure, and otherwise whether the scan itself failed. */
weft_status scan_end(scan *each, weft_status status, weft_error *error);

#endif
