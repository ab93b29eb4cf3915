/* The range and partition tombstones that late writes must lose to. A delete removes its
 * rows at once, so only writes look here, and reads while a wide one is under way (wide_deletes.h).
 *
 * Under a partition's prefix in SPACE_RANGE_TOMBSTONES is a summary, and after the prefix one key for each
 * tombstone: the place where it ends. Tombstones do not overlap, so one seek finds the one over a row. */
#ifndef HOST_ENGINE_EMBEDDED_RANGE_TOMBSTONES_H
#define HOST_ENGINE_EMBEDDED_RANGE_TOMBSTONES_H

#include "host/engine/embedded/fetch.h"
#include "host/engine/embedded/keys.h"

typedef struct range_tombstone {
    key_range places;
    int64_t timestamp;
    int64_t made; /* In seconds. */
} range_tombstone;

typedef struct tombstone_list {
    range_tombstone *items;
    size_t count;
} tombstone_list;

/* Sets `*timestamp` to that of the tombstone over a row's key, or NO_TIMESTAMP. */
weft_status range_tombstones_find(embedded *self, weft_bytes row_key, size_t prefix_len, int64_t *timestamp,
                                  weft_arena *arena, weft_error *error);

/* Finds the tombstones over the rows of one read, and remembers the last. Set the first two fields. */
typedef struct tombstone_finder {
    embedded *self;
    const snapshot *moment;
    weft_arena arena; /* The user frees it. */
    weft_bytes prefix;
    bool has_tombstones;
    range_tombstone last;
} tombstone_finder;

/* Sets `*timestamp` to that of the tombstone over a row's key, or NO_TIMESTAMP. */
weft_status tombstone_finder_find(tombstone_finder *finder, const weft_table *table, weft_bytes key,
                                  int64_t *timestamp, weft_error *error);

/* The same tombstones, sorted and without overlap: each place keeps the latest. It reorders `given`. */
tombstone_list range_tombstones_flatten(tombstone_list given, weft_arena *arena);

/* The timestamp over a place, or NO_TIMESTAMP. */
int64_t range_tombstones_over(tombstone_list flat, weft_bytes place);

/* Adds to `batch` the writes that lay new, flat tombstones over the partition's present ones. */
weft_status range_tombstones_add(embedded *self, write_batch *batch, weft_bytes prefix, tombstone_list added,
                                 weft_arena *arena, weft_error *error);

/* When the tombstone or summary with this stored value was made. */
int64_t tombstone_made(weft_bytes value);

#endif
