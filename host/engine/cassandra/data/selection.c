/* An answer has each column's value, and then a timestamp and a TTL for each column outside the key.
 * For a column that is not frozen those are lists, with one item for each element. */
#include "host/engine/cassandra/data/selection.h"

#include "host/engine/cassandra/data/read.h"
#include "host/model/clock.h"
#include "host/model/elements.h"
#include "host/model/life.h"
#include "host/model/value.h"

const cell unknown_marker = {
    .value = {(const uint8_t *)""}, .timestamp = UNKNOWN_TIMESTAMP, .expires = WEFT_NEVER};

static bool asks_for_times(const selection *self) {
    return self->cells && !self->table->has_counters;
}

/* A statement keeps the version of the table that it was compiled for, though it has waited for an ALTER. */
static void append_selector(cql_builder *out, const weft_table *table, const weft_column *column,
                            const char *before, const char *after) {
    const weft_table *present = table_present(table);
    if (present && !table_column_by_id(present, column->id)) {
        builder_add(out, ",(blob)null");
        return;
    }
    builder_name(out, before, column->name);
    builder_add(out, after);
}

size_t selection_append(const selection *self, cql_builder *out) {
    const weft_table *table = self->table;
    size_t count = table->column_count;
    builder_columns(out, "SELECT ", table, table->key_count);
    for (size_t i = table->key_count; i < table->column_count; i++)
        append_selector(out, table, &table->columns[i], ",", "");
    for (size_t i = table->key_count; asks_for_times(self) && i < table->column_count; i++, count += 2) {
        append_selector(out, table, &table->columns[i], ",writetime(", ")");
        append_selector(out, table, &table->columns[i], ",ttl(", ")");
    }
    builder_table(out, " FROM ", table);
    return count;
}

weft_status selection_check(const selection *self, const weft_bytes *answer, weft_error *error) {
    const weft_table *table = self->table;
    for (size_t i = 0; i < table->column_count; i++)
        if (value_validate_stored(table->columns[i].type, answer[i], error) != WEFT_OK)
            return weft_fail(error, WEFT_FAILED,
                             "Cassandra's column %s of %s is not of the type that Weft knows (%s); if the "
                             "table has just changed, try again",
                             table->columns[i].name, table->full_name, error->message);
    return WEFT_OK;
}

static void add_cell(weft_row *row, const weft_column *column, weft_bytes path, weft_bytes value,
                     weft_bytes timestamp, weft_bytes ttl, int64_t now, weft_arena *arena) {
    int32_t left = (int32_t)weft_bytes_int(ttl);
    WEFT_ARENA_PUSH(
        arena, row->cells, row->cell_count,
        (cell){column->id, left, path, value, weft_bytes_int(timestamp), left > 0 ? now + left : WEFT_NEVER});
}

/* A list's own paths cannot be read. Fresh ones keep its order, and later edits fall in place. */
static weft_bytes element_path(elements *each, weft_arena *arena) {
    if (each->container->kind == WEFT_UDT)
        return weft_arena_int(arena, (int64_t)each->index, 2);
    if (each->container->kind == WEFT_LIST) {
        uint8_t *uuid = weft_arena_alloc(arena, 16);
        clock_timeuuid(uuid, false);
        return weft_bytes_of(uuid, 16);
    }
    weft_bytes key = each->value;
    if (each->container->kind == WEFT_MAP)
        (void)elements_next(each);
    else
        each->value = weft_bytes_str("");
    return key;
}

static void add_cells(weft_row *row, const weft_column *column, weft_bytes value, const weft_bytes times[2],
                      int64_t now, weft_arena *arena) {
    if (!column_has_paths(column)) {
        add_cell(row, column, WEFT_NULL, value, times[0], times[1], now, arena);
        return;
    }
    weft_reader timestamps = {times[0]}, ttls = {times[1]};
    (void)weft_read(&timestamps, 4);
    (void)weft_read(&ttls, 4);
    for (elements each = elements_of(column->type, value); elements_next(&each);) {
        weft_bytes path = element_path(&each, arena);
        weft_bytes timestamp = weft_read_value(&timestamps), ttl = weft_read_value(&ttls);
        if (each.value.data)
            add_cell(row, column, path, each.value, timestamp, ttl, now, arena);
    }
}

weft_row *selection_row(const selection *self, const weft_bytes *answer, bool is_static,
                        const weft_row *statics, int64_t now) {
    static const weft_bytes no_times[2];
    const weft_table *table = self->table;
    if (is_static ? !table->has_statics : !answer[table->key_count - 1].data)
        return NULL;
    weft_row *row = row_new(table, answer, is_static, self->arena);
    row->statics = statics;
    if (!is_static)
        row->marker = unknown_marker;

    bool exists = !is_static;
    for (size_t i = 0; i < table->column_count; i++) {
        const weft_column *column = table->by_id[i];
        if (column->role < WEFT_STATIC || (is_static && column->role != WEFT_STATIC))
            continue;
        weft_bytes value = row->values[column->position] = answer[column->position];
        const weft_bytes *times = answer + table->column_count + 2 * (column->position - table->key_count);
        exists |= value.data != NULL;
        if (self->cells && value.data && is_static == (column->role == WEFT_STATIC))
            add_cells(row, column, value, asks_for_times(self) ? times : no_times, now, self->arena);
    }
    return exists ? row : NULL;
}
