/* The stored values of recent keys in FAMILY_ROWS and FAMILY_LARGE, in bounded memory.
 *
 * Its clock is the number of a group (group.h). A write is noted before its group is committed. A
 * reader gives the last group that was committed when it began, its `horizon`, and gets only what
 * no later group has written: so the cache also serves snapshots. */
#ifndef HOST_ENGINE_EMBEDDED_ROW_CACHE_H
#define HOST_ENGINE_EMBEDDED_ROW_CACHE_H

#include <weft/arena.h>

typedef struct row_cache row_cache;

row_cache *row_cache_new(size_t bytes);
void row_cache_free(row_cache *cache);

/* Sets each of `values`, in `arena`, or to null for a miss. Returns whether a group past the horizon may
 * write one of the keys that missed. */
bool row_cache_find(row_cache *cache, const weft_bytes *keys, weft_bytes *values, size_t count,
                    uint64_t horizon, weft_arena *arena);

/* Offers what a reader found in the database after a miss. */
void row_cache_fill(row_cache *cache, weft_bytes key, weft_bytes value, uint64_t horizon);

/* These two are called in the order of the groups. A null value deletes. */
void row_cache_write(row_cache *cache, weft_bytes key, weft_bytes value, uint64_t group);
void row_cache_forget_through(row_cache *cache, uint64_t group);

#endif
