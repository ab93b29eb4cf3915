/* Logs: a record for each in FAMILY_META, and their entries by number in FAMILY_QUEUES. */
#ifndef HOST_ENGINE_EMBEDDED_LOGS_H
#define HOST_ENGINE_EMBEDDED_LOGS_H

#include "host/engine/embedded/database.h"

/* With `restored`, gives each log a new epoch. */
weft_status logs_load(embedded *self, bool restored, weft_error *error);
void logs_free(embedded *self);

/* For the commit of a group: the first numbers an entry and adds it to `out`, and the second says whether
 * those entries were written. */
void logs_number(embedded *self, engine_log *opened, weft_bytes data, rocksdb_writebatch_t *out);
void logs_conclude(embedded *self, bool written);

/* The engine's calls. `flush` is here since it decides which entries can be read. */
weft_status embedded_flush(engine *base, weft_error *error);
weft_status embedded_open_log(engine *base, weft_bytes name, engine_log **log, weft_error *error);
weft_status embedded_read_log(engine *base, engine_log *log, uint64_t after, size_t limit, size_t byte_limit,
                              weft_entry **entries, size_t *count, weft_arena *arena, weft_error *error);
weft_status embedded_trim_log(engine *base, engine_log *opened, uint64_t through, weft_error *error);

#endif
