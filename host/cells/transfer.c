/* The parts that reads and writes of cells have in common: a table, a key and a bound. */
#include "host/cells/transfer.h"

#include "host/model/catalog.h"
#include "host/model/value.h"

enum { TRANSFER_VERSION = 1 };

static weft_status malformed(const cell_decoder *self) {
    return weft_fail(self->error, WEFT_INVALID, "the argument is not cells in the form that a session sends");
}

weft_status decoder_open(const weft_call *call, cell_decoder *self, weft_error *error) {
    *self = (cell_decoder){.arena = &call->request->arena, error};
    if (call->argument_count != 1)
        return malformed(self);
    self->bytes.rest = call->arguments[0];
    return WEFT_OK;
}

weft_status decoder_finish(const cell_decoder *self) {
    return self->bytes.failed || self->bytes.rest.len ? malformed(self) : WEFT_OK;
}

void table_encode(const weft_table *table, weft_buf *out) {
    weft_buf_add_int(out, TRANSFER_VERSION, 1);
    weft_buf_add(out, weft_bytes_of(table->uuid, sizeof table->uuid));
    weft_buf_add_value(out, weft_bytes_str(table->keyspace));
    weft_buf_add_value(out, weft_bytes_str(table->name));
}

weft_status table_decode(cell_decoder *self) {
    self->bytes.failed |= weft_read_int(&self->bytes, 1) != TRANSFER_VERSION;
    weft_bytes uuid = weft_read(&self->bytes, sizeof self->table->uuid);
    weft_bytes keyspace_name = weft_read_value(&self->bytes), name = weft_read_value(&self->bytes);
    if (self->bytes.failed || !keyspace_name.data || !name.data)
        return malformed(self);
    if (self->table && memcmp(self->table->uuid, uuid.data, uuid.len) == 0)
        return WEFT_OK;
    self->table = catalog_table((const char *)weft_arena_copy(self->arena, keyspace_name).data,
                                (const char *)weft_arena_copy(self->arena, name).data);
    if (!self->table || memcmp(self->table->uuid, uuid.data, uuid.len) != 0)
        return weft_fail(self->error, WEFT_INVALID, "the table of these cells has been dropped");
    if (self->table->source)
        return weft_fail(self->error, WEFT_INVALID, "%s is made when it is read, so it has no cells",
                         self->table->full_name);
    return WEFT_OK;
}

void key_encode(const weft_bytes *values, size_t count, weft_buf *out) {
    weft_buf_add_int(out, (int64_t)count, 4);
    for (size_t i = 0; i < count; i++)
        weft_buf_add_value(out, values[i]);
}

weft_status key_decode(cell_decoder *self, size_t first, const weft_bytes **values, size_t *count) {
    const weft_table *table = self->table;
    weft_bytes *read = WEFT_ARENA_NEW(self->arena, weft_bytes, table->key_count);
    *values = read;
    *count = (uint32_t)weft_read_int(&self->bytes, 4);
    if (*count > table->key_count - first)
        return weft_fail(self->error, WEFT_INVALID,
                         "a key or a bound has more values than %s has columns for", table->full_name);
    for (size_t i = 0; i < *count; i++) {
        const weft_column *column = &table->columns[first + i];
        read[i] = weft_read_value(&self->bytes);
        if (!read[i].data || read[i].len > KEY_BYTE_LIMIT)
            return weft_fail(self->error, WEFT_INVALID, "%s: a key's value is null, or over %d bytes",
                             column->name, KEY_BYTE_LIMIT);
        if (value_normalize(column->type, &read[i], self->arena, self->error) != WEFT_OK)
            return weft_fail(self->error, WEFT_INVALID, "%s: %s", column->name, self->error->message);
    }
    if (first || !*count)
        return WEFT_OK;
    if (*count != table->partition_count && *count != table->key_count)
        return malformed(self);
    return key_check(table, read, *count, self->error);
}

void bound_encode(weft_bound bound, weft_buf *out) {
    key_encode(bound.values, bound.count, out);
    weft_buf_add_int(out, bound.exclusive, 1);
}

weft_status bound_decode(cell_decoder *self, weft_bound *bound) {
    WEFT_TRY(key_decode(self, self->table->partition_count, &bound->values, &bound->count));
    bound->exclusive = weft_read_int(&self->bytes, 1) && bound->count;
    return WEFT_OK;
}
