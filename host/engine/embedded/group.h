/* Group commit. Batches join the open group, and one thread at a time commits that with a single
 * RocksDB write, which costs far less than one for each. Groups are numbered from 1.
 *
 * No write builds on one that may yet fail: whoever reads what a group is about to write commits that
 * group first (fetch.h). */
#ifndef HOST_ENGINE_EMBEDDED_GROUP_H
#define HOST_ENGINE_EMBEDDED_GROUP_H

#include "host/engine/embedded/database.h"

/* Each takes what is in the batch, and frees it. The first returns its group's number, and leaves the
 * commit to whoever comes next. */
uint64_t group_join(embedded *self, write_batch *batch);
weft_status group_commit(embedded *self, write_batch *batch, weft_error *error);

/* Returns once all that has joined is committed or lost. */
void group_commit_now(embedded *self);

/* The engine's call. */
uint64_t embedded_commit_pending(engine *base, weft_error *error);

#endif
