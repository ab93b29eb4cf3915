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

/* Entries have no key until they are committed, and so keep their order. */
static int compare_places(const batch_step *a, const batch_step *b) {
    return a->where != b->where ? (int)a->where - (int)b->where : weft_bytes_compare(a->key, b->key);
}

static int compare_steps(const void *left, const void *right) {
    const batch_step *a = *(batch_step *const *)left, *b = *(batch_step *const *)right;
    int order = compare_places(a, b);
    return order ? order : a->key.data < b->key.data ? -1 : 1;
}

size_t batch_order(weft_bytes steps, batch_step ***ordered, weft_arena *arena) {
    batch_step **all = NULL;
    size_t count = 0, kept = 0;
    bool erases = false;
    while (steps.len) {
        batch_step *step = weft_arena_alloc(arena, sizeof *step);
        (void)batch_next(&steps, step);
        erases |= step->kind == STEP_ERASE;
        WEFT_ARENA_PUSH(arena, all, count, step);
    }
    *ordered = all;
    if (erases || count < 2)
        return count;
    qsort(all, count, sizeof *all, compare_steps);
    for (size_t i = 0; i < count; i++)
        if (i + 1 == count || all[i]->kind == STEP_APPEND || compare_places(all[i], all[i + 1]) != 0)
            all[kept++] = all[i];
    return kept;
}
