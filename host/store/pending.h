/* Reads that see a write's own pending mutations and effects, laid over what is stored. */
#ifndef HOST_STORE_PENDING_H
#define HOST_STORE_PENDING_H

#include "host/store/change.h"
#include "host/store/request.h"

/* In `arena`. Either of `write` and `batch` may be NULL. */
weft_view *pending_view(const request *asker, const weft_write *write, weft_batch *batch, weft_arena *arena);

/* As store_read, through such a view. */
weft_status pending_read(const weft_view *view, const weft_table *table, const engine_slice *slices,
                         weft_page *pages, size_t count, weft_arena *arena, weft_error *error);

/* The value under a whole key of the state, or null. `view` may be of any kind, or NULL. */
weft_status pending_read_state(const weft_view *view, weft_bytes key, weft_bytes *value, weft_arena *arena,
                               weft_error *error);

#endif
