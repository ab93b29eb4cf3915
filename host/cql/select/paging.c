/* Paging state. It has been to the client and back, so it is trusted no more than any other input: the
 * worst that a forged one can do is to move the start of a query that the client may run anyway. */
#include "host/cql/select/select.h"

enum { PAGING_VERSION = 1 };

weft_status paging_state_invalid(weft_error *error) {
    return cql_invalid(error, "Invalid value for the paging state: it is not one that this query gave");
}

weft_status paging_state_read(weft_bytes encoded, paging_state *state, weft_error *error) {
    *state = (paging_state){0};
    if (!encoded.len)
        return WEFT_OK;
    weft_reader reader = {encoded};
    int64_t version = weft_read_int(&reader, 1);
    state->returned = (uint32_t)weft_read_int(&reader, 4);
    state->returned_partition = (uint32_t)weft_read_int(&reader, 4);
    state->offer = weft_read_value(&reader);
    state->position = reader.rest;
    return reader.failed || version != PAGING_VERSION ? paging_state_invalid(error) : WEFT_OK;
}

weft_bytes paging_state_write(const paging_state *state, weft_arena *arena) {
    weft_buf out = {0};
    weft_buf_add_int(&out, PAGING_VERSION, 1);
    weft_buf_add_int(&out, state->returned, 4);
    weft_buf_add_int(&out, state->returned_partition, 4);
    weft_buf_add_value(&out, state->offer);
    weft_buf_add(&out, state->position);
    return weft_arena_take(arena, &out);
}
