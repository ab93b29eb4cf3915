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
    IS_KEY = 1 << 6,   /* A clustering value as it was written, where the key holds only an equal one. */
    IS_LARGE = 1 << 7, /* Its value is the summary of a column, and its timestamp the latest. */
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
    return flags;
}

static void add_summary(weft_buf *out, const large_column *large, int64_t *timestamp) {
    weft_buf summary = {0};
    weft_buf_add(&summary, weft_bytes_of(large->serial, sizeof large->serial));
    weft_buf_add_int(&summary, large->earliest, 8);
    const uint64_t numbers[] = {large->value_count, (uint64_t)large->first_expiry,
                                (uint64_t)large->last_expiry, large->last_count,
                                (uint64_t)large->last_deletion};
    for (size_t i = 0; i < WEFT_COUNT(numbers); i++)
        add_varint(&summary, numbers[i]);
    cell record = {large->stored_column, 0, WEFT_NULL, weft_buf_bytes(&summary), large->latest, WEFT_NEVER};
    add_record(out, IS_LARGE, &record, timestamp);
    weft_buf_free(&summary);
}

/* Fails `row` if the summary is damaged. */
static large_column read_summary(const cell *record, weft_reader *row) {
    large_column large = large_new(record->column);
    weft_reader summary = {record->value};
    weft_bytes serial = weft_read(&summary, sizeof large.serial);
    if (!summary.failed)
        memcpy(large.serial, serial.data, serial.len);
    large.latest = record->timestamp;
    large.earliest = weft_read_int(&summary, 8);
    large.value_count = read_varint(&summary);
    large.first_expiry = (int64_t)read_varint(&summary);
    large.last_expiry = (int64_t)read_varint(&summary);
    large.last_count = read_varint(&summary);
    large.last_deletion = (int64_t)read_varint(&summary);
    row->failed |= summary.failed || summary.rest.len;
    return large;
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
    for (size_t i = 0; i < row->large_count; i++)
        add_summary(out, &row->large[i], &timestamp);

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
    if (flags & IS_LARGE)
        return (flags & ~HAS_TIMESTAMP) == (IS_LARGE | HAS_VALUE) &&
               (!column || column->role > WEFT_CLUSTERING);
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
    large_column *large = NULL;
    row->large_count = 0;
    while (reader.rest.len && !reader.failed) {
        unsigned flags = read_record(&reader, &record);
        uint32_t stored_column = record.column;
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
        if (flags & IS_MARKER) {
            row->marker = record;
        } else if (flags & IS_ROW_TOMBSTONE) {
            row->tombstone = record;
        } else if (flags & IS_KEY) {
            row->values[column->position] = record.value;
        } else if (flags & IS_LARGE) {
            large_column summary = read_summary(&record, &reader);
            summary.stored_column = stored_column;
            WEFT_ARENA_PUSH(arena, large, row->large_count, summary);
        } else {
            WEFT_ARENA_PUSH(arena, row->cells, row->cell_count, record);
        }
    }
    if (reader.failed)
        return weft_fail(error, WEFT_FAILED, "a stored row of %s is damaged", table->full_name);
    if (inherited && row->cells)
        qsort(row->cells, row->cell_count, sizeof(cell), compare_cells);
    if (inherited)
        large_sort(large, row->large_count);
    row->large = large;
    return WEFT_OK;
}

void cell_encode(const cell *large, weft_buf *out) {
    add_record(out, 0, large, &(int64_t){0});
}

bool cell_decode(weft_bytes encoded, const weft_column *column, cell *large) {
    weft_reader reader = {encoded, false};
    *large = (cell){0};
    unsigned flags = read_record(&reader, large);
    return !reader.failed && !reader.rest.len && flags < IS_MARKER && fits(column, flags);
}

bool row_may_be_live(weft_bytes encoded, int64_t now) {
    weft_reader reader = {encoded, false};
    cell record = {0};
    while (reader.rest.len && !reader.failed) {
        unsigned flags = read_record(&reader, &record);
        if (flags & IS_LARGE ? now < read_summary(&record, &reader).last_expiry
                             : !(flags & IS_KEY) && cell_is_live(&record, now))
            return true;
    }
    return reader.failed;
}

bool row_outlasts(weft_bytes encoded, int64_t timestamp, bool *loses) {
    weft_reader reader = {encoded, false};
    cell record = {0};
    bool keeps = *loses = false;
    while (reader.rest.len && !reader.failed) {
        unsigned flags = read_record(&reader, &record);
        if (!(flags & IS_KEY))
            *(record.timestamp > timestamp ? &keeps : loses) = true;
        if (flags & IS_LARGE)
            *loses |= read_summary(&record, &reader).earliest <= timestamp;
    }
    return keeps || reader.failed;
}

bool row_may_need_purge(weft_bytes encoded, const weft_table *table, int64_t horizon) {
    weft_reader reader = {encoded, false};
    cell record = {0};
    while (reader.rest.len && !reader.failed) {
        if (read_record(&reader, &record) & IS_LARGE && !read_summary(&record, &reader).value_count)
            return true;
        if ((!record.value.data && record.expires < horizon) ||
            (record.column && !table_column_by_id(table, record.column)))
            return true;
    }
    return false;
}
