/* A scan of the rows or cells that may be live. It leaps over dead runs (dead_runs.h), and notes those that
 * it has had to walk. */
#ifndef HOST_ENGINE_EMBEDDED_LIVE_SCAN_H
#define HOST_ENGINE_EMBEDDED_LIVE_SCAN_H

#include "host/engine/embedded/fetch.h"

typedef struct live_scan {
    scan at;           /* A reader who wants the dead too steps this alone. */
    size_t dead_count; /* Those that it has walked past, and not RocksDB's. */

    family where;
    int64_t now;
    key_range whole, rest; /* The second is beyond the piece that `at` is in. */
    bool in_piece, only_checks;
    weft_buf edge; /* Where the dead keys begin that it is passing. */
    rocksdb_perfcontext_t *counters;
    weft_arena arena;
} live_scan;

/* As scan_begin, scan_next and scan_end. What has expired by `now` is dead. */
live_scan live_scan_begin(embedded *self, family where, const snapshot *moment, key_range range,
                          unsigned flags, int64_t now);
bool live_scan_next(live_scan *each);
weft_status live_scan_end(live_scan *each, weft_status status, weft_error *error);

#endif
