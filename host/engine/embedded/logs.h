/* Logs: a record for each in FAMILY_META, and their entries by number in FAMILY_QUEUES. */
#ifndef HOST_ENGINE_EMBEDDED_LOGS_H
#define HOST_ENGINE_EMBEDDED_LOGS_H

#include "host/engine/embedded/database.h"

/* With `restored`, gives each log a new epoch. */
weft_status logs_load(embedded *self, bool restored, weft_error *error);
void logs_free(embedded *self);

/* Numbers the entries among `pending`, adds them to the batch, and writes it. */
weft_status logs_write(embedded *self, rocksdb_writebatch_t *batch, const effects *pending,
                       weft_error *error);

/* The engine's calls. `flush` is here since it decides which entries can be read. */
weft_status embedded_flush(engine *base, weft_error *error);
weft_status embedded_open_log(engine *base, weft_bytes name, engine_log **log, weft_error *error);
weft_status embedded_read_log(engine *base, engine_log *log, uint64_t after, size_t limit, size_t byte_limit,
                              weft_entry **entries, size_t *count, weft_arena *arena, weft_error *error);
weft_status embedded_trim_log(engine *base, engine_log *log, uint64_t through, weft_error *error);

#endif
