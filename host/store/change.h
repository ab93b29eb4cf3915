/* What advice for a row, and a backfill's visitor, are handed. */
#ifndef HOST_STORE_CHANGE_H
#define HOST_STORE_CHANGE_H

#include "host/engine/engine.h"

struct weft_batch {
    const weft_plugin *owner;
    effects *effects;
};

/* All but the first are foreseen: see preview.h. */
typedef enum change_stage { CHANGE_REAL, CHANGE_ADDING, CHANGE_CLAIMING, CHANGE_JUDGED } change_stage;

struct weft_change {
    const weft_table *table;
    weft_cause cause;
    const weft_bytes *key;
    const weft_row *before, *after;
    weft_batch *batch;
    weft_request *request;
    weft_write *write; /* NULL in a backfill, and on a background write's own thread for advice. */
    change_stage stage;
};

/* One of the two rows may be NULL. */
weft_change change_of(weft_write *write, const weft_row *before, const weft_row *after, weft_cause cause,
                      weft_batch *batch);

/* After advice has seen a foreseen change: fails if its batch has failed, or was written to. */
weft_status change_check_foreseen(const weft_change *change, weft_error *error);

/* Keeps the first error, on which the engine fails. */
void batch_fail(weft_batch *batch, const weft_error *error);

static inline void batch_add(weft_batch *batch, effect write) {
    WEFT_ARENA_PUSH(&batch->effects->arena, batch->effects->items, batch->effects->count, write);
}

#endif
