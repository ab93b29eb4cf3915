/* Storing a tally, and holding it against a census. */
#include "tally.h"

enum { TALLY_VERSION = 1 };

static const size_t numbers[] = {
    offsetof(tally, position),   offsetof(tally, time),         offsetof(tally, identity),
    offsetof(tally, least),      offsetof(tally, most),         offsetof(tally, sent),
    offsetof(tally, answered),   offsetof(tally, witness),      offsetof(tally, witness_id),
    offsetof(tally, copy_after), offsetof(tally, copy_version), offsetof(tally, surprises),
};

static weft_bytes key_of(uint64_t stream, weft_arena *arena) {
    return weft_bytes_str(weft_arena_printf(arena, "index/%016" PRIx64, stream));
}

weft_status tally_load(weft_plugin *plugin, uint64_t stream, tally *self, weft_error *error) {
    weft_arena arena = {0};
    weft_reader reader = {0};
    weft_status status = weft->state->get(plugin, key_of(stream, &arena), &reader.rest, &arena, error);
    bool is_stored = status == WEFT_OK && reader.rest.data;
    int64_t version = weft_read_int(&reader, 1);
    for (size_t i = 0; i < WEFT_COUNT(numbers); i++)
        *(int64_t *)((char *)self + numbers[i]) = weft_read_int(&reader, 8);
    weft_arena_free(&arena);
    if (is_stored && (version != TALLY_VERSION || reader.failed))
        return weft_fail(error, WEFT_FAILED,
                         "the record of the search index is damaged or from a newer Weft");
    return status;
}

weft_status tally_save(weft_plugin *plugin, uint64_t stream, const tally *self, bool durable,
                       weft_error *error) {
    weft_arena arena = {0};
    weft_buf value = {0};
    weft_buf_add_int(&value, TALLY_VERSION, 1);
    for (size_t i = 0; i < WEFT_COUNT(numbers); i++)
        weft_buf_add_int(&value, *(const int64_t *)((const char *)self + numbers[i]), 8);
    weft_batch *batch = weft->batch->begin(plugin);
    weft->state->put(batch, key_of(stream, &arena), weft_arena_take(&arena, &value));
    weft_arena_free(&arena);
    return weft->batch->commit(batch, durable, error);
}

void tally_doubt(tally *self, int64_t added, int64_t removed, int64_t version) {
    if (self->least == self->most)
        self->answered = self->least ? self->sent : 0;
    self->least -= removed;
    self->most += added;
    self->sent = version > self->sent ? version : self->sent;
}

static bool agrees(const tally *self, const census *found) {
    /* A request without an answer could account for the count of a small index that was emptied. */
    bool may_be_emptied =
        self->least != self->most && self->answered && (!found->count || found->oldest > self->answered);
    return found->identity == self->identity && found->count >= self->least && found->count <= self->most &&
           found->newest >= self->witness && found->newest <= self->sent && !may_be_emptied;
}

void tally_reconcile(tally *self, const census *found) {
    if (!agrees(self, found)) {
        self->witness = 0;
        self->surprises++;
    }
    self->identity = found->identity;
    self->least = self->most = found->count;
    self->sent = found->newest > self->sent ? found->newest : self->sent;
}
