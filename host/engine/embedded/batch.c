/* Each step is a batch_step, whose pointers mean nothing, and then its key and its value. */
#include "host/engine/embedded/batch.h"

static void add(write_batch *batch, batch_step step) {
    weft_buf_add(&batch->steps, weft_bytes_of(&step, sizeof step));
    weft_buf_add(&batch->steps, step.key);
    weft_buf_add(&batch->steps, step.value);
}

void batch_put(write_batch *batch, family where, weft_bytes key, weft_bytes value) {
    add(batch, (batch_step){value.data ? STEP_PUT : STEP_DELETE, where, NULL, key, value});
}

void batch_erase(write_batch *batch, family where, weft_bytes first, weft_bytes end) {
    add(batch, (batch_step){STEP_ERASE, where, NULL, first, end});
}

void batch_append(write_batch *batch, engine_log *log, weft_bytes data) {
    add(batch, (batch_step){STEP_APPEND, FAMILY_QUEUES, log, WEFT_NULL, data});
}

bool batch_next(weft_bytes *steps, batch_step *step) {
    if (!steps->len)
        return false;
    memcpy(step, steps->data, sizeof *step);
    step->key.data = steps->data + sizeof *step;
    step->value.data = step->key.data + step->key.len;
    steps->data = step->value.data + step->value.len;
    steps->len -= sizeof *step + step->key.len + step->value.len;
    return true;
}
