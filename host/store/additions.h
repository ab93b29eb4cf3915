/* The row.pre join point, and the mutations that its advice adds to a batch. */
#ifndef HOST_STORE_ADDITIONS_H
#define HOST_STORE_ADDITIONS_H

#include "host/store/write_state.h"

/* weft->write->add. */
weft_status addition_make(const weft_change *cause, const weft_table *table, weft_mutation_kind kind,
                          const weft_bytes *key, int64_t expires, weft_mutation **added, weft_error *error);

/* Runs row.pre advice, a level at a time, until nothing more is added. If that sets `lacks_locks`, the
 * status means nothing, and the write must begin again. */
weft_status additions_gather(weft_write *write, weft_error *error);

/* The engine's `correct`. */
weft_status additions_correct(engine_write *batch, const weft_row *place, const weft_row *before,
                              const weft_row *after, weft_error *error);

#endif
