/* Encoding results, errors and events. */
#include "host/wire/reply.h"

static const struct {
    const char *change, *target;
} announcements[] = {
    [WEFT_CREATE_KEYSPACE] = {"CREATED", "KEYSPACE"}, [WEFT_ALTER_KEYSPACE] = {"UPDATED", "KEYSPACE"},
    [WEFT_DROP_KEYSPACE] = {"DROPPED", "KEYSPACE"},   [WEFT_CREATE_TYPE] = {"CREATED", "TYPE"},
    [WEFT_ALTER_TYPE] = {"UPDATED", "TYPE"},          [WEFT_DROP_TYPE] = {"DROPPED", "TYPE"},
    [WEFT_CREATE_TABLE] = {"CREATED", "TABLE"},       [WEFT_ALTER_TABLE] = {"UPDATED", "TABLE"},
    [WEFT_DROP_TABLE] = {"DROPPED", "TABLE"},         [WEFT_TRUNCATE] = {"UPDATED", "TABLE"},
    [WEFT_CREATE_INDEX] = {"UPDATED", "TABLE"},       [WEFT_DROP_INDEX] = {"UPDATED", "TABLE"},
};

static size_t begin(weft_buf *out, int16_t stream, opcode kind, uint8_t flags) {
    return frame_begin(out, (frame_header){FRAME_RESPONSE | PROTOCOL_VERSION, flags, stream, kind});
}

static void add_name(weft_buf *out, const char *name) {
    wire_add_string(out, weft_bytes_str(name));
}

static void add_payload_entry(weft_buf *out, const char *key, const char *value) {
    add_name(out, key);
    weft_buf_add_value(out, weft_bytes_str(value));
}

void reply_plain(weft_buf *out, int16_t stream, opcode kind, weft_bytes body) {
    size_t start = begin(out, stream, kind, 0);
    weft_buf_add(out, body);
    frame_end(out, start);
}

void reply_void(weft_buf *out, int16_t stream) {
    uint8_t kind[4];
    reply_plain(out, stream, OP_RESULT, weft_bytes_from_int(kind, REPLY_VOID, sizeof kind));
}

static weft_status add_metadata(weft_buf *out, const column_spec *columns, size_t count,
                                weft_bytes paging_state, bool omit, weft_error *error) {
    bool one_table = !omit && wire_columns_share_table(columns, count);
    int flags = (one_table ? METADATA_ONE_TABLE : 0) | (paging_state.data ? METADATA_MORE_PAGES : 0) |
                (omit ? METADATA_OMITTED : 0);
    weft_buf_add_int(out, flags, 4);
    weft_buf_add_int(out, (int64_t)count, 4);
    if (paging_state.data)
        weft_buf_add_value(out, paging_state);
    return omit ? WEFT_OK : wire_add_columns(out, columns, count, one_table, error);
}

static void add_schema_change(weft_buf *out, const weft_ddl *step) {
    const weft_table *table = step->after ? step->after : step->before;
    add_name(out, announcements[step->kind].change);
    add_name(out, announcements[step->kind].target);
    add_name(out, table ? table->keyspace : step->keyspace_name);
    if (strcmp(announcements[step->kind].target, "KEYSPACE") != 0)
        add_name(out, table ? table->name : step->type->name);
}

void reply_result(weft_buf *out, int16_t stream, const result *outcome, bool skip_metadata) {
    static const enum reply_kind kinds[] = {[RESULT_VOID] = REPLY_VOID,
                                            [RESULT_ROWS] = REPLY_ROWS,
                                            [RESULT_KEYSPACE] = REPLY_KEYSPACE,
                                            [RESULT_SCHEMA] = REPLY_SCHEMA};
    int entries = (outcome->progress != NULL) + outcome->flagged;
    size_t start = begin(out, stream, OP_RESULT, entries ? FRAME_PAYLOAD : 0);
    if (entries)
        weft_buf_add_int(out, entries, 2);
    if (outcome->progress)
        add_payload_entry(out, PAYLOAD_PROGRESS, outcome->progress);
    if (outcome->flagged)
        add_payload_entry(out, PAYLOAD_FLAG, "1");

    weft_buf_add_int(out, kinds[outcome->kind], 4);
    if (outcome->kind == RESULT_ROWS) {
        weft_error error;
        if (add_metadata(out, outcome->columns, outcome->column_count, outcome->paging_state, skip_metadata,
                         &error) != WEFT_OK) {
            out->len = start;
            reply_error(out, stream, &error, 0);
            return;
        }
        weft_buf_add_int(out, (int64_t)outcome->row_count, 4);
        weft_buf_add(out, weft_buf_bytes(&outcome->rows));
    } else if (outcome->kind == RESULT_KEYSPACE) {
        add_name(out, outcome->keyspace);
    } else if (outcome->kind == RESULT_SCHEMA) {
        add_schema_change(out, &outcome->change);
    }
    frame_end(out, start);
}

void reply_prepared(weft_buf *out, int16_t stream, const prepared *subject) {
    const statement_shape *shape = statement_describe(subject->statement);
    size_t start = begin(out, stream, OP_RESULT, 0);
    weft_buf_add_int(out, REPLY_PREPARED, 4);
    wire_add_string(out, weft_bytes_of(subject->id, sizeof subject->id));

    bool one_table = wire_columns_share_table(shape->markers, shape->marker_count);
    weft_buf_add_int(out, one_table ? METADATA_ONE_TABLE : 0, 4);
    weft_buf_add_int(out, (int64_t)shape->marker_count, 4);
    weft_buf_add_int(out, (int64_t)shape->routing_count, 4);
    for (size_t i = 0; i < shape->routing_count; i++)
        weft_buf_add_int(out, shape->routing[i], 2);
    weft_error error; /* The cache has encoded both already. */
    (void)wire_add_columns(out, shape->markers, shape->marker_count, one_table, &error);
    (void)add_metadata(out, shape->columns, shape->column_count, WEFT_NULL, shape->column_count == 0, &error);
    frame_end(out, start);
}

void reply_error(weft_buf *out, int16_t stream, const weft_error *error, uint16_t consistency) {
    bool usage = error->status == WEFT_USAGE;
    size_t start = begin(out, stream, OP_ERROR, usage ? FRAME_PAYLOAD : 0);
    if (usage) {
        weft_buf_add_int(out, 1, 2);
        add_payload_entry(out, PAYLOAD_USAGE, "1");
    }
    wire_add_error(out, error, consistency);
    frame_end(out, start);
}

static void add_event(weft_buf *out, const weft_ddl *step) {
    size_t start = begin(out, EVENT_STREAM, OP_EVENT, 0);
    add_name(out, "SCHEMA_CHANGE");
    add_schema_change(out, step);
    frame_end(out, start);
}

void reply_schema_event(weft_buf *out, const weft_ddl *step) {
    if (step->before && step->after && strcmp(step->before->name, step->after->name) != 0) {
        /* The protocol has no word for a new name. */
        add_event(out, &(weft_ddl){.kind = WEFT_DROP_TABLE, .before = step->before});
        add_event(out, &(weft_ddl){.kind = WEFT_CREATE_TABLE, .after = step->after});
    } else if (step->kind != WEFT_TRUNCATE) {
        add_event(out, step);
    }
}
