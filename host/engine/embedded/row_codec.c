#include "host/engine/embedded/row_codec.h"

#include "host/model/dropped.h"
#include "host/model/sortable.h"

enum record_flags {
    HAS_VALUE = 1 << 0,
    HAS_PATH = 1 << 1,
    HAS_TTL = 1 << 2,
    HAS_TIMESTAMP = 1 << 3, /* Otherwise it is that of the record before, or 0. */
    IS_MARKER = 1 << 4,
    IS_ROW_TOMBSTONE = 1 << 5,
    IS_KEY = 1 << 6, /* A clustering value as it was written, where the key holds only an equal one. */
    UNKNOWN_FLAGS = 1 << 7,
};

static void add_varint(weft_buf *out, uint64_t number) {
    for (; number >= 0x80; number >>= 7)
        *weft_buf_extend(out, 1) = (uint8_t)(number | 0x80);
    *weft_buf_extend(out, 1) = (uint8_t)number;
}

static uint64_t read_varint(weft_reader *reader) {
    uint64_t number = 0;
    for (size_t i = 0; i < reader->rest.len && i < 9; i++) {
        number |= (uint64_t)(reader->rest.data[i] & 0x7f) << 7 * i;
        if (reader->rest.data[i] < 0x80) {
            weft_read(reader, i + 1);
            return number;
        }
    }
    reader->failed = true;
    return 0;
}

static void add_counted(weft_buf *out, weft_bytes bytes) {
    add_varint(out, bytes.len);
    weft_buf_add(out, bytes);
}

static void add_record(weft_buf *out, unsigned flags, const cell *record, int64_t *timestamp) {
    flags |= (record->value.data ? HAS_VALUE : 0) | (record->path.data ? HAS_PATH : 0) |
             (record->value.data && record->expires != WEFT_NEVER ? HAS_TTL : 0) |
             (record->timestamp != *timestamp ? HAS_TIMESTAMP : 0);
    *weft_buf_extend(out, 1) = (uint8_t)flags;
    add_varint(out, record->column);
    if (flags & HAS_TIMESTAMP)
        weft_buf_add_int(out, *timestamp = record->timestamp, 8);
    if (flags & HAS_TTL)
        add_varint(out, (uint32_t)record->ttl);
    if (flags & HAS_TTL || !(flags & HAS_VALUE))
        add_varint(out, (uint64_t)record->expires);
    if (flags & HAS_PATH)
        add_counted(out, record->path);
    if (flags & HAS_VALUE)
        add_counted(out, record->value);
}

/* `record` holds the one before, for its timestamp. */
static unsigned read_record(weft_reader *reader, cell *record) {
    unsigned flags = (uint8_t)weft_read_int(reader, 1);
    record->column = (uint32_t)read_varint(reader);
    if (flags & HAS_TIMESTAMP)
        record->timestamp = weft_read_int(reader, 8);
    record->ttl = flags & HAS_TTL ? (int32_t)(read_varint(reader) & INT32_MAX) : 0;
    record->expires = flags & HAS_TTL || !(flags & HAS_VALUE) ? (int64_t)read_varint(reader) : WEFT_NEVER;
    record->path = flags & HAS_PATH ? weft_read(reader, read_varint(reader)) : WEFT_NULL;
    record->value = flags & HAS_VALUE ? weft_read(reader, read_varint(reader)) : WEFT_NULL;
    reader->failed |= (flags & UNKNOWN_FLAGS) != 0;
    return flags;
}

void row_encode(const weft_row *row, weft_buf *out) {
    size_t start = out->len;
    int64_t timestamp = 0;
    if (row->marker.timestamp != NO_TIMESTAMP)
        add_record(out, IS_MARKER, &row->marker, &timestamp);
    if (row->tombstone.timestamp != NO_TIMESTAMP)
        add_record(out, IS_ROW_TOMBSTONE, &row->tombstone, &timestamp);
    for (size_t i = 0; i < row->cell_count; i++)
        add_record(out, 0, &row->cells[i], &timestamp);

    const weft_table *table = row->table;
    for (size_t i = table->partition_count; out->len > start && !row->is_static && i < table->key_count;
         i++) {
        if (sortable_is_exact(table->columns[i].type))
            continue;
        cell key = {table->columns[i].id, 0, WEFT_NULL, row->values[i], timestamp, WEFT_NEVER};
        add_record(out, IS_KEY, &key, &timestamp);
    }
}

/* Whether a record has the shape that its column needs. One of a dropped column is never looked into. */
static bool fits(const weft_column *column, unsigned flags) {
    if (flags & IS_KEY)
        return column && column->role == WEFT_CLUSTERING && flags & HAS_VALUE &&
               !(flags & (IS_MARKER | IS_ROW_TOMBSTONE));
    if (!column)
        return true;
    if (column->role != WEFT_STATIC && column->role != WEFT_REGULAR)
        return false;
    return column_has_paths(column) ? flags & HAS_PATH || !(flags & HAS_VALUE) : !(flags & HAS_PATH);
}

/* The paths of one column point into the encoded row, in their order. */
static int compare_cells(const void *left, const void *right) {
    const cell *a = left, *b = right;
    uintptr_t first = (uintptr_t)a->path.data, second = (uintptr_t)b->path.data;
    return a->column != b->column ? (a->column < b->column ? -1 : 1) : (first > second) - (first < second);
}

weft_status row_decode(weft_bytes encoded, weft_row *row, weft_arena *arena, weft_error *error) {
    const weft_table *table = row->table;
    weft_reader reader = {encoded, false};
    cell record = {0};
    bool inherited = false;
    while (reader.rest.len && !reader.failed) {
        unsigned flags = read_record(&reader, &record);
        const weft_column *column = table_column_by_id(table, record.column);
        if (!column && !(flags & (IS_MARKER | IS_ROW_TOMBSTONE | IS_KEY))) {
            if (!dropped_keeps(table, &record))
                continue;
            column = table_column_by_id(table, record.column);
            inherited |= column != NULL;
        }
        reader.failed |= !fits(column, flags);
        if (reader.failed)
            break;
        if (flags & IS_MARKER)
            row->marker = record;
        else if (flags & IS_ROW_TOMBSTONE)
            row->tombstone = record;
        else if (flags & IS_KEY)
            row->values[column->position] = record.value;
        else
            WEFT_ARENA_PUSH(arena, row->cells, row->cell_count, record);
    }
    if (reader.failed)
        return weft_fail(error, WEFT_FAILED, "a stored row of %s is damaged", table->full_name);
    if (inherited)
        qsort(row->cells, row->cell_count, sizeof(cell), compare_cells);
    return WEFT_OK;
}

bool row_may_be_live(weft_bytes encoded, int64_t now) {
    weft_reader reader = {encoded, false};
    cell record = {0};
    while (reader.rest.len && !reader.failed)
        if (!(read_record(&reader, &record) & IS_KEY) && cell_is_live(&record, now))
            return true;
    return reader.failed;
}

bool row_outlasts(weft_bytes encoded, int64_t timestamp, bool *loses) {
    weft_reader reader = {encoded, false};
    cell record = {0};
    bool keeps = *loses = false;
    while (reader.rest.len && !reader.failed)
        if (!(read_record(&reader, &record) & IS_KEY))
            *(record.timestamp > timestamp ? &keeps : loses) = true;
    return keeps || reader.failed;
}

bool row_may_need_purge(weft_bytes encoded, const weft_table *table, int64_t horizon) {
    weft_reader reader = {encoded, false};
    cell record = {0};
    while (reader.rest.len && !reader.failed) {
        read_record(&reader, &record);
        if ((!record.value.data && record.expires < horizon) ||
            (record.column && !table_column_by_id(table, record.column)))
            return true;
    }
    return false;
}
