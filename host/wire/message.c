/* Decoding the requests that carry statements. */
#include "host/wire/message.h"

enum { LAST_CONSISTENCY = 10 };

static bindings read_bindings(weft_reader *reader, bool named, weft_arena *arena) {
    size_t count = wire_read_short(reader);
    reader->failed |= count > reader->rest.len / 4;
    if (reader->failed || !count)
        return (bindings){0};
    weft_bytes *values = weft_arena_alloc(arena, count * sizeof *values);
    const char **names = named ? WEFT_ARENA_NEW(arena, const char *, count) : NULL;
    for (size_t i = 0; i < count; i++) {
        if (named)
            names[i] = wire_read_name(reader, arena);
        values[i] = wire_read_bound(reader);
    }
    return (bindings){values, names, count};
}

static statement_source read_source(weft_reader *reader, bool by_id) {
    if (by_id)
        return (statement_source){.id = wire_read_string(reader)};
    weft_bytes text = weft_read_value(reader);
    reader->failed |= !text.data;
    return (statement_source){.text = text};
}

static void make_room(message *self, size_t count, weft_arena *arena) {
    self->count = count;
    self->sources = WEFT_ARENA_NEW(arena, statement_source, count);
    self->values = WEFT_ARENA_NEW(arena, bindings, count);
}

static weft_status read_batch(weft_reader *reader, message *self, weft_arena *arena, weft_error *error) {
    uint8_t kind = (uint8_t)weft_read_int(reader, 1);
    if (kind > BATCH_COUNTER)
        return wire_fail(error, CODE_PROTOCOL, "Invalid BATCH message type %u", kind);
    self->batch_kind = kind;
    size_t count = wire_read_short(reader);
    reader->failed |= count > reader->rest.len / 5;
    make_room(self, reader->failed ? 0 : count, arena);
    for (size_t i = 0; i < self->count; i++) {
        uint8_t by_id = (uint8_t)weft_read_int(reader, 1);
        reader->failed |= by_id > 1;
        self->sources[i] = read_source(reader, by_id);
        self->values[i] = read_bindings(reader, false, arena);
    }
    return WEFT_OK;
}

static weft_status read_parameters(weft_reader *reader, bool of_batch, message *self, weft_arena *arena,
                                   weft_error *error) {
    self->consistency = wire_read_short(reader);
    if (self->consistency > LAST_CONSISTENCY)
        return wire_fail(error, CODE_PROTOCOL, "Unknown code %u for a consistency level", self->consistency);
    uint8_t flags = (uint8_t)weft_read_int(reader, 1);
    if (of_batch && flags & (QUERY_VALUES | QUERY_NAMED_VALUES))
        return wire_fail(error, CODE_PROTOCOL, "a BATCH takes its values by position, with each statement");
    self->skip_metadata = flags & QUERY_SKIP_METADATA;
    if (flags & QUERY_VALUES)
        self->values[0] = read_bindings(reader, flags & QUERY_NAMED_VALUES, arena);
    if (flags & QUERY_PAGE_SIZE)
        self->options.page_size = (int32_t)weft_read_int(reader, 4);
    if (flags & QUERY_PAGING_STATE)
        self->options.paging_state = weft_read_value(reader);
    uint16_t serial = flags & QUERY_SERIAL_CONSISTENCY ? wire_read_short(reader) : 0;
    if (serial > LAST_CONSISTENCY)
        return wire_fail(error, CODE_PROTOCOL, "Unknown code %u for a consistency level", serial);
    if (flags & QUERY_TIMESTAMP) {
        self->options.timestamp = weft_read_int(reader, 8);
        if (self->options.timestamp == NO_TIMESTAMP)
            return wire_fail(error, CODE_PROTOCOL, "Out of bound timestamp: it must be above -2^63");
    }
    return WEFT_OK;
}

weft_status message_unwrap(frame_header header, weft_bytes *body, weft_bytes *payload, size_t limit,
                           weft_arena *arena, weft_error *error) {
    if (header.flags & FRAME_COMPRESSED)
        WEFT_TRY(frame_decompress(body, limit, arena, error));
    *payload = WEFT_NULL;
    if (header.flags & FRAME_PAYLOAD) {
        weft_reader reader = {*body};
        (void)wire_read_payload(&reader, "");
        if (reader.failed)
            return wire_fail(error, CODE_PROTOCOL, "malformed frame: its custom payload is cut short");
        *payload = weft_bytes_of(body->data, body->len - reader.rest.len);
        *body = reader.rest;
    }
    return WEFT_OK;
}

weft_status message_decode(frame_header header, weft_bytes body, size_t limit, message *decoded,
                           weft_arena *arena, weft_error *error) {
    *decoded = (message){.body = body, .options.timestamp = NO_TIMESTAMP};
    WEFT_TRY(message_unwrap(header, &decoded->body, &decoded->payload, limit, arena, error));
    weft_reader reader = {decoded->body};
    if (header.opcode == OP_BATCH) {
        WEFT_TRY(read_batch(&reader, decoded, arena, error));
    } else {
        make_room(decoded, 1, arena);
        decoded->sources[0] = read_source(&reader, header.opcode == OP_EXECUTE);
    }
    if (header.opcode != OP_PREPARE)
        WEFT_TRY(read_parameters(&reader, header.opcode == OP_BATCH, decoded, arena, error));
    if (reader.failed)
        return wire_fail(error, CODE_PROTOCOL,
                         "malformed frame: a length or count does not fit its %zu bytes", decoded->body.len);
    return WEFT_OK;
}
