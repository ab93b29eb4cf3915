/* Covers: the range and partition tombstones that late writes must lose to. A delete removes its
 * rows at once, so only writes look here.
 *
 * Under a partition's prefix in SPACE_COVERS is a summary, and after the prefix one key for each
 * cover: the place where it ends. Covers do not overlap, so one seek finds the one over a row. */
#ifndef HOST_ENGINE_EMBEDDED_COVERS_H
#define HOST_ENGINE_EMBEDDED_COVERS_H

#include "host/engine/embedded/fetch.h"
#include "host/engine/embedded/keys.h"

typedef struct cover {
    key_range places;
    int64_t timestamp;
    int64_t made; /* In seconds. */
} cover;

typedef struct cover_list {
    cover *items;
    size_t count;
} cover_list;

/* Sets `*timestamp` to that of the cover over a row's key, or NO_TIMESTAMP. */
weft_status covers_find(embedded *self, weft_bytes row_key, size_t prefix_len, int64_t *timestamp,
                        weft_arena *arena, weft_error *error);

/* The same covers, sorted and without overlap: each place keeps the latest. It reorders `given`. */
cover_list covers_flatten(cover_list given, weft_arena *arena);

/* The timestamp over a place, or NO_TIMESTAMP. */
int64_t covers_over(cover_list flat, weft_bytes place);

/* Adds to `batch` the writes that lay new, flat covers over the partition's present ones. */
weft_status covers_add(embedded *self, write_batch *batch, weft_bytes prefix, cover_list added,
                       weft_arena *arena, weft_error *error);

/* When the cover or summary with this stored value was made. */
int64_t cover_made(weft_bytes value);

#endif
