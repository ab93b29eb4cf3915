/* Giving disk space back. RocksDB compacts as new data comes, so a table that is only deleted from, or only
 * expires, would keep its files. This compacts one once much of it is gone. */
#ifndef HOST_ENGINE_EMBEDDED_RECLAIM_H
#define HOST_ENGINE_EMBEDDED_RECLAIM_H

#include "host/engine/embedded/database.h"

weft_status reclaim_start(embedded *self, weft_error *error);

/* Ends a compaction that is under way. It may be called again, or without a start. */
void reclaim_stop(embedded *self);

/* `merged` is about to take the place of `stored`, under `key`. */
void reclaim_note(embedded *self, weft_bytes key, const weft_row *stored, const weft_row *merged);

/* The table has been emptied, or has lost a column. */
void reclaim_table(embedded *self, const weft_table *table);

#endif
