/* A commit: one batch of rows, with the expiry queue's entries and the effects of advice. */
#ifndef HOST_ENGINE_EMBEDDED_COMMIT_H
#define HOST_ENGINE_EMBEDDED_COMMIT_H

#include "host/engine/embedded/database.h"

typedef struct commit {
    embedded *self;
    engine_write *write;
    int64_t now;  /* In seconds. */
    int64_t sure; /* What has expired by then is removed and reported: see clock_sure_seconds. */
    write_batch batch;
    weft_buf key, value; /* Scratch. */
    int64_t earliest_expiry;
    size_t deletes;
    weft_error *error;
} commit;

commit commit_begin(embedded *self, engine_write *write, weft_error *error);

/* Puts `merged` in the place of `stored`, under `key`. */
void commit_row(commit *open, weft_bytes key, const weft_row *stored, const weft_row *merged,
                weft_arena *arena);

/* Writes all that was added, with the write's effects; with `hold_back`, only gives the write a ticket.
 * The commit can then take more. */
weft_status commit_write(commit *open, bool hold_back);

void commit_end(commit *open);

#endif
