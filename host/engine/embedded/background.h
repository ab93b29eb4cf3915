/* The embedded engine's background writes: rows whose cells are due to expire, from a queue ordered by time,
 * and wide deletes that were cut short. One thread at a time does them. */
#ifndef HOST_ENGINE_EMBEDDED_BACKGROUND_H
#define HOST_ENGINE_EMBEDDED_BACKGROUND_H

#include "host/engine/embedded/database.h"

weft_status embedded_next_background_write(engine *base, bool unfinished, engine_write *write,
                                           weft_arena *arena, weft_error *error);

/* Appends the queue's key for a row that next expires at `time`. */
void expiry_key(int64_t time, weft_bytes row_key, weft_buf *out);

/* Has a row written again soon, as it is. */
void background_rewrite(embedded *self, weft_bytes row_key);

/* After a commit: the earliest expiry that it queued, and how many row keys it deleted. */
void background_notice(embedded *self, int64_t earliest_expiry, size_t deletes);

void background_mark_unfinished(write_batch *batch, weft_bytes prefix,
                                weft_bytes description); /* Null unmarks it. */

/* For the last batch of a background write, and for when that has been written. */
void background_dequeue(write_batch *batch, const void *opaque);
void background_done(embedded *self, const void *opaque);

/* Has RocksDB flush and compact what it would leave alone once writes have died down. */
weft_status idle_flush(embedded *self, weft_error *error);

#endif
