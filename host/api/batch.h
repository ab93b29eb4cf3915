/* Adding a plugin's writes to its batch. */
#ifndef HOST_API_BATCH_H
#define HOST_API_BATCH_H

#include "host/store/change.h"

static inline void batch_add(weft_batch *batch, effect write) {
    WEFT_ARENA_PUSH(&batch->effects->arena, batch->effects->items, batch->effects->count, write);
}

#endif
