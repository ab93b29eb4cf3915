#include "host/store/change.h"

#include "host/store/write_state.h"

void batch_fail(weft_batch *batch, const weft_error *error) {
    if (!batch->effects->fault)
        *(batch->effects->fault = WEFT_ARENA_NEW(&batch->effects->arena, weft_error, 1)) = *error;
}

weft_change change_of(weft_write *write, const weft_row *before, const weft_row *after, weft_cause cause,
                      weft_batch *batch) {
    const weft_row *row = after ? after : before;
    return (weft_change){row->table, cause, row->values, before, after, batch, write->request, write};
}

weft_status change_check_foreseen(const weft_change *change, weft_error *error) {
    const effects *scratch = change->batch->effects;
    if (scratch->fault) {
        *error = *scratch->fault;
        return error->status;
    }
    if (scratch->count)
        return weft_fail(error, WEFT_FAILED,
                         "a plugin wrote to the batch of a change to %s that is only foreseen: it must do so "
                         "at row.change",
                         change->table->full_name);
    return WEFT_OK;
}
