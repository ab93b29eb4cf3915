/* The batch.judge join point. */
#ifndef HOST_STORE_JUDGE_H
#define HOST_STORE_JUDGE_H

#include "host/store/write_state.h"

/* Fails if some advice refuses the batch. */
weft_status judge_batch(weft_write *write, weft_error *error);

/* weft->write->each_change. */
weft_status judge_each_change(weft_write *write,
                              weft_status (*visit)(void *, const weft_change *, weft_error *), void *context,
                              weft_error *error);

#endif
