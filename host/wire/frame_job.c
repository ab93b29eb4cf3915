#include "host/wire/frame_job.h"

#include "host/wire/reply.h"

enum { LAST_CONSISTENCY = 10 };

static void read_values(weft_reader *reader, bool named, client_statement *into, weft_arena *arena) {
    size_t count = wire_read_short(reader);
    reader->failed |= count > reader->rest.len / 4;
    if (reader->failed || !count)
        return;
    weft_bytes *values = weft_arena_alloc(arena, count * sizeof *values);
    const char **names = named ? WEFT_ARENA_NEW(arena, const char *, count) : NULL;
    for (size_t i = 0; i < count; i++) {
        if (named)
            names[i] = wire_read_name(reader, arena);
        values[i] = wire_read_bound(reader);
    }
    *into = (client_statement){into->text, into->id, values, count, names};
}

static client_statement read_statement(weft_reader *reader, bool by_id) {
    if (by_id)
        return (client_statement){.id = wire_read_string(reader)};
    weft_bytes text = weft_read_value(reader);
    reader->failed |= !text.data;
    return (client_statement){.text = text};
}

static weft_status read_batch(weft_reader *reader, client_request *asked, weft_arena *arena,
                              weft_error *error) {
    uint8_t kind = (uint8_t)weft_read_int(reader, 1);
    if (kind > BATCH_COUNTER)
        return wire_fail(error, CODE_PROTOCOL, "Invalid BATCH message type %u", kind);
    asked->batch_kind = kind;
    size_t count = wire_read_short(reader);
    reader->failed |= count > reader->rest.len / 5;
    asked->batch_count = reader->failed ? 0 : count;
    client_statement *batch = WEFT_ARENA_NEW(arena, client_statement, asked->batch_count);
    for (size_t i = 0; i < asked->batch_count; i++) {
        uint8_t by_id = (uint8_t)weft_read_int(reader, 1);
        reader->failed |= by_id > 1;
        batch[i] = read_statement(reader, by_id);
        read_values(reader, false, &batch[i], arena);
    }
    asked->batch = batch;
    return WEFT_OK;
}

static weft_status read_level(weft_reader *reader, uint16_t *level, weft_error *error) {
    *level = wire_read_short(reader);
    return *level > LAST_CONSISTENCY
               ? wire_fail(error, CODE_PROTOCOL, "Unknown code %u for a consistency level", *level)
               : WEFT_OK;
}

static weft_status read_parameters(weft_reader *reader, client_request *asked, weft_arena *arena,
                                   weft_error *error) {
    WEFT_TRY(read_level(reader, &asked->consistency, error));
    uint8_t flags = (uint8_t)weft_read_int(reader, 1);
    if (asked->verb == CLIENT_BATCH && flags & (QUERY_VALUES | QUERY_NAMED_VALUES))
        return wire_fail(error, CODE_PROTOCOL, "a BATCH takes its values by position, with each statement");
    asked->skip_metadata = flags & QUERY_SKIP_METADATA;
    if (flags & QUERY_VALUES)
        read_values(reader, flags & QUERY_NAMED_VALUES, &asked->statement, arena);
    if (flags & QUERY_PAGE_SIZE)
        asked->page_size = (int32_t)weft_read_int(reader, 4);
    if (flags & QUERY_PAGING_STATE)
        asked->paging_state = weft_read_value(reader);
    if (flags & QUERY_SERIAL_CONSISTENCY)
        WEFT_TRY(read_level(reader, &asked->serial_consistency, error));
    asked->has_timestamp = flags & QUERY_TIMESTAMP;
    if (asked->has_timestamp && (asked->timestamp = weft_read_int(reader, 8)) == NO_TIMESTAMP)
        return wire_fail(error, CODE_PROTOCOL, "Out of bound timestamp: it must be above -2^63");
    return WEFT_OK;
}

weft_status frame_unwrap(frame_header header, weft_bytes *body, size_t limit, client_request *asked,
                         weft_arena *arena, weft_error *error) {
    if (header.flags & FRAME_COMPRESSED)
        WEFT_TRY(frame_decompress(body, limit, arena, error));
    weft_reader reader = {*body};
    if (header.flags & FRAME_PAYLOAD)
        asked->payload = wire_read_payload(&reader, &asked->payload_count, arena);
    *body = reader.rest;
    return reader.failed ? wire_fail(error, CODE_PROTOCOL, "malformed frame: its custom payload is cut short")
                         : WEFT_OK;
}

static weft_status decode(job *work, client_request *asked, weft_arena *arena, weft_error *error) {
    const frame_job *self = (frame_job *)work;
    uint8_t kind = self->header.opcode;
    *asked = (client_request){kind == OP_BATCH     ? CLIENT_BATCH
                              : kind == OP_PREPARE ? CLIENT_PREPARE
                                                   : CLIENT_RUN};
    asked->tracing = self->header.flags & FRAME_TRACING;
    weft_bytes body = weft_bytes_of(self->body, self->header.length);
    WEFT_TRY(frame_unwrap(self->header, &body, self->frame_limit, asked, arena, error));
    weft_reader reader = {body};
    if (kind == OP_BATCH)
        WEFT_TRY(read_batch(&reader, asked, arena, error));
    else
        asked->statement = read_statement(&reader, kind == OP_EXECUTE);
    if (kind != OP_PREPARE)
        WEFT_TRY(read_parameters(&reader, asked, arena, error));
    if (reader.failed)
        return wire_fail(error, CODE_PROTOCOL,
                         "malformed frame: a length or count does not fit its %zu bytes", body.len);
    return WEFT_OK;
}

static void answer(job *work, const result *outcome) {
    const frame_job *self = (frame_job *)work;
    if (outcome->kind == RESULT_VOID && !outcome->progress && !outcome->flagged && !outcome->warning_count)
        return;
    reply_result(&work->reply, self->header.stream, outcome);
    if (self->compress)
        frame_compress(&work->reply, 0);
}

static void fail(job *work, const weft_error *error) {
    const frame_job *self = (frame_job *)work;
    work->reply.len = 0;
    reply_error(&work->reply, self->header.stream, error, work->asked.consistency);
    if (self->compress)
        frame_compress(&work->reply, 0);
}

static void relay(job *work, weft_bytes frame) {
    const frame_job *self = (frame_job *)work;
    frame_header header = frame_header_read(frame.data);
    header.stream = self->header.stream;
    size_t start = frame_begin(&work->reply, header);
    weft_buf_add(&work->reply, weft_bytes_of(frame.data + FRAME_HEADER_SIZE, header.length));
    frame_end(&work->reply, start);
    if (self->compress)
        frame_compress(&work->reply, start);
}

const transport frame_transport = {decode, answer, fail, relay};
