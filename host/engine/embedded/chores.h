/* The embedded engine's chores: rows whose cells are due to expire, from a queue ordered by time,
 * and wide deletes that were cut short. One thread at a time does them. */
#ifndef HOST_ENGINE_EMBEDDED_CHORES_H
#define HOST_ENGINE_EMBEDDED_CHORES_H

#include "host/engine/embedded/database.h"

weft_status embedded_next_chore(engine *base, bool unfinished, engine_write *write, weft_arena *arena,
                                weft_error *error);

/* Appends the queue's key for a row that next expires at `time`. */
void expiry_key(int64_t time, weft_bytes row_key, weft_buf *out);

/* After a commit: the earliest expiry that it queued, and how many row keys it deleted. */
void chores_notice(embedded *self, int64_t earliest_expiry, size_t deletes);

void chores_mark_unfinished(write_batch *batch, weft_bytes prefix, bool unfinished);

/* For the last batch of a chore's write, and for when that has been written. */
void chores_cross_off(write_batch *batch, const void *opaque);
void chores_done(embedded *self, const void *opaque);

#endif
