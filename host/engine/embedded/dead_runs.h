/* Ranges of keys that are known to hold nothing live, so that a scan can pass a queue's consumed head, or a
 * heap of old index entries, in one step. Tombstones must stay for their table's grace, and RocksDB drops its
 * own only when a compaction reaches them; this does not wait for either.
 *
 * Scans add the runs (live_scan.h), and each write of something live cuts the run that it falls in. They are
 * kept in memory only. All calls but the first need the join lock. */
#ifndef HOST_ENGINE_EMBEDDED_DEAD_RUNS_H
#define HOST_ENGINE_EMBEDDED_DEAD_RUNS_H

#include "host/engine/embedded/keys.h"

#include <stdatomic.h>
#include <sys/queue.h>

/* The earliest state of the database for which something holds. */
typedef struct since {
    uint64_t group;
    int64_t time; /* In seconds. */
} since;

/* A range that a scan is checking. A write of something live ends it early. */
typedef struct dead_claim {
    key_range range;
    weft_arena arena;
    LIST_ENTRY(dead_claim) link;
} dead_claim;

enum { DEAD_RUN_HASHES = 256 };

/* Starts as {0}. */
typedef struct dead_runs {
    struct dead_run *items; /* In order. None overlaps another. */
    size_t count, bytes;
    LIST_HEAD(, dead_claim) claims;
    _Atomic uint32_t by_table[DEAD_RUN_HASHES]; /* How many runs and claims have each hash of a table's id. */
    uint64_t written_in[DEAD_RUN_HASHES];       /* The last group that has put a key in such a table. */

    /* After they have filled their memory, only heavier ones are taken for a while. */
    size_t least_weight;
    int64_t least_until;
} dead_runs;

/* False if no run or claim is in the table of this key. */
static inline bool dead_runs_may_have(const dead_runs *self, weft_bytes key) {
    return atomic_load(&self->by_table[key_table_id(key) % DEAD_RUN_HASHES]) != 0;
}

/* The first stretch of `within` that is dead for a reader, or with `reverse` the last; in `arena`. */
bool dead_runs_find(dead_runs *self, key_range within, bool reverse, since reader, key_range *found,
                    weft_arena *arena);

/* Whether a run would be kept that costs as much to pass as so many dead keys. */
bool dead_runs_would_keep(const dead_runs *self, size_t cost);

/* `weight` is how many dead keys it has beside those of the runs that are known. */
void dead_runs_add(dead_runs *self, key_range range, size_t weight, since valid);

void dead_runs_begin_claim(dead_runs *self, dead_claim *claim);
void dead_runs_end_claim(dead_runs *self, dead_claim *claim);

/* A row or a cell is about to be put under this key, as a part of `group`. */
void dead_runs_note_put(dead_runs *self, weft_bytes key, weft_bytes value, uint64_t group);

/* False if no later group has put anything in the range. */
bool dead_runs_written_after(const dead_runs *self, key_range range, uint64_t group);

void dead_runs_free(dead_runs *self);

#endif
