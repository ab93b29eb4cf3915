/* What row.change advice and a backfill's visitor are handed. */
#ifndef HOST_STORE_CHANGE_H
#define HOST_STORE_CHANGE_H

#include "host/engine/engine.h"

struct weft_batch {
    const weft_plugin *owner;
    effects *effects;
};

struct weft_change {
    const weft_table *table;
    weft_cause cause;
    const weft_bytes *key;
    const weft_row *before, *after;
    weft_batch *batch;
};

#endif
