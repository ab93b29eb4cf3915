/* Reading rows from the database. */
#ifndef HOST_ENGINE_EMBEDDED_READ_H
#define HOST_ENGINE_EMBEDDED_READ_H

#include "host/engine/embedded/fetch.h"
#include "host/model/row.h"

weft_status embedded_read(engine *base, const engine_read *read, weft_error *error);

/* The row that a scan stands on, unresolved, in `arena`. It is still to be given to large_attach. */
weft_status row_from_scan(const weft_table *table, const scan *at, key_decoder *keys, weft_row **row,
                          weft_arena *arena, weft_error *error);

#endif
