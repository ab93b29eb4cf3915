#include "host/model/row.h"

#include "host/model/large.h"
#include "host/model/value.h"

weft_row *row_new(const weft_table *table, const weft_bytes *key, bool is_static, weft_arena *arena) {
    weft_row *row = weft_arena_alloc(arena, sizeof *row);
    *row = (weft_row){
        .table = table,
        .is_static = is_static,
        .values = WEFT_ARENA_NEW(arena, weft_bytes, table->column_count),
        .marker.timestamp = NO_TIMESTAMP,
        .tombstone.timestamp = NO_TIMESTAMP,
        .range_deleted = NO_TIMESTAMP,
    };
    if (key)
        memcpy(row->values, key, sizeof *key * (is_static ? table->partition_count : table->key_count));
    return row;
}

static void add_fields(weft_buf *out, const weft_type *type, const cell *cells, size_t count, int64_t now) {
    size_t at = 0;
    for (int64_t field = 0; field < (int64_t)type->count; field++) {
        while (at < count && (!cells[at].path.data || weft_bytes_int(cells[at].path) < field))
            at++;
        bool present = at < count && weft_bytes_int(cells[at].path) == field && cell_is_live(&cells[at], now);
        weft_buf_add_value(out, present ? cells[at].value : WEFT_NULL);
    }
}

/* Puts a collection or user type together from its cells. With no live element it is null. */
static weft_bytes assemble(const weft_type *type, const cell *cells, size_t count, int64_t now,
                           weft_arena *arena) {
    int64_t live = 0;
    for (size_t i = 0; i < count; i++)
        live += cell_is_live(&cells[i], now);
    if (!live)
        return WEFT_NULL;

    weft_buf value = {0};
    if (type->kind == WEFT_UDT) {
        add_fields(&value, type, cells, count, now);
        return weft_arena_take(arena, &value);
    }
    weft_buf_add_int(&value, live, 4);
    for (size_t i = 0; i < count; i++) {
        if (cell_is_live(&cells[i], now) && type->kind != WEFT_LIST)
            weft_buf_add_value(&value, cells[i].path);
        if (cell_is_live(&cells[i], now) && type->kind != WEFT_SET)
            weft_buf_add_value(&value, cells[i].value);
    }
    return weft_arena_take(arena, &value);
}

weft_bytes cells_value(const weft_column *column, const cell *cells, size_t count, int64_t now,
                       weft_arena *arena) {
    if (column_has_paths(column))
        return assemble(column->type, cells, count, now, arena);
    return count && cell_is_live(cells, now) ? cells->value : WEFT_NULL;
}

weft_bytes row_value(const weft_row *row, const weft_column *column) {
    const weft_column *own = table_column_by_id(row->table, column->id);
    if (!own)
        return WEFT_NULL;
    if (own->role == WEFT_STATIC && row->statics && row->statics->source)
        return row_value(row->statics, own);
    if (row->large_count)
        large_bring_in(row, own->id);
    return row->values[own->position];
}

/* How many cells from `first` on are of its column. */
static size_t run_length(const weft_row *row, size_t first) {
    size_t end = first;
    while (end < row->cell_count && row->cells[end].column == row->cells[first].column)
        end++;
    return end - first;
}

bool row_resolve(weft_row *row, int64_t now, weft_arena *arena) {
    const weft_table *table = row->table;
    bool exists = cell_is_live(&row->marker, now);
    row->resolved_at = now;
    if (row->large_count) {
        large_bring_in_if(row, large_is_unsure, &now);
        exists |= large_has_value(row, now);
    }
    for (size_t i = table->key_count; i < table->column_count; i++)
        row->values[i] =
            row->statics && table->columns[i].role == WEFT_STATIC ? row->statics->values[i] : WEFT_NULL;

    for (size_t first = 0, count; first < row->cell_count; first += count) {
        const cell *cells = &row->cells[first];
        const weft_column *column = table_column_by_id(table, cells->column);
        count = run_length(row, first);
        if (!column)
            continue;
        row->values[column->position] = cells_value(column, cells, count, now, arena);
        exists |= row->values[column->position].data != NULL;
    }
    return exists;
}

const weft_row *row_at(const weft_row *row, int64_t time, weft_arena *arena) {
    if (!row || (!row->cell_count && !row->large_count && !cell_is_live(&row->marker, time)))
        return NULL;
    weft_row *later = row_new(row->table, row->values, row->is_static, arena);
    later->large = row->large;
    later->large_count = row->large_count;
    later->source = row->source;
    later->has_only_live = true;
    later->statics = row_at(row->statics, time, arena);
    if (cell_is_live(&row->marker, time))
        later->marker = row->marker;
    later->cells = weft_arena_alloc(arena, sizeof(cell) * row->cell_count);
    for (size_t i = 0; i < row->cell_count; i++)
        if (cell_is_live(&row->cells[i], time) && table_column_by_id(row->table, row->cells[i].column))
            later->cells[later->cell_count++] = row->cells[i];
    return row_resolve(later, time, arena) ? later : NULL;
}

const weft_row *row_copy(const weft_row *row, weft_arena *arena) {
    large_bring_in_all(row);
    weft_row *copy = memcpy(weft_arena_alloc(arena, sizeof *row), row, sizeof *row);
    copy->source = NULL;
    copy->values = WEFT_ARENA_NEW(arena, weft_bytes, row->table->column_count);
    for (size_t i = 0; i < row->table->column_count; i++)
        copy->values[i] = weft_arena_copy(arena, row->values[i]);
    copy->marker.value = weft_arena_copy(arena, row->marker.value);
    copy->cells = WEFT_ARENA_NEW(arena, cell, row->cell_count);
    for (size_t i = 0; i < row->cell_count; i++) {
        copy->cells[i] = row->cells[i];
        copy->cells[i].path = weft_arena_copy(arena, row->cells[i].path);
        copy->cells[i].value = weft_arena_copy(arena, row->cells[i].value);
    }
    copy->statics = row->statics ? row_copy(row->statics, arena) : NULL;
    return copy;
}

const weft_row *row_with_value(const weft_row *row, const weft_column *column, weft_bytes value,
                               const cell *cells, size_t count, weft_arena *arena) {
    large_bring_in_all(row);
    weft_row *copy = memcpy(weft_arena_alloc(arena, sizeof *row), row, sizeof *row);
    size_t size = row->table->column_count * sizeof *row->values;
    copy->values = memcpy(weft_arena_alloc(arena, size), row->values, size);
    copy->values[column->position] = value;
    if (column->role == WEFT_STATIC && !row->is_static) {
        copy->statics =
            row->statics ? row_with_value(row->statics, column, value, cells, count, arena) : NULL;
        return copy;
    }
    copy->cells = WEFT_ARENA_NEW(arena, cell, row->cell_count + count);
    copy->cell_count = 0;
    size_t at = 0;
    for (; at < row->cell_count && row->cells[at].column < column->id; at++)
        copy->cells[copy->cell_count++] = row->cells[at];
    for (size_t i = 0; i < count; i++)
        copy->cells[copy->cell_count++] = cells[i];
    for (; at < row->cell_count; at++)
        if (row->cells[at].column != column->id)
            copy->cells[copy->cell_count++] = row->cells[at];
    return copy;
}

size_t row_cells_of(const weft_row *row, const weft_column *column, const cell **cells) {
    if (column->role == WEFT_STATIC && !row->is_static)
        row = row->statics;
    if (row && row->large_count)
        large_bring_in(row, column->id);
    for (size_t i = 0; row && i < row->cell_count; i++) {
        if (row->cells[i].column == column->id) {
            *cells = &row->cells[i];
            return run_length(row, i);
        }
    }
    *cells = NULL;
    return 0;
}

int64_t row_next_expiry(const weft_row *row) {
    int64_t next = row->marker.value.data ? row->marker.expires : WEFT_NEVER;
    for (size_t i = 0; i < row->cell_count; i++)
        if (row->cells[i].value.data && row->cells[i].expires < next)
            next = row->cells[i].expires;
    for (size_t i = 0; i < row->large_count; i++)
        if (row->large[i].first_expiry < next)
            next = row->large[i].first_expiry;
    return next;
}

static bool has_lost_last_value(const weft_row *row, const large_column *large, const void *context) {
    return large->value_count && !large->last_count;
}

int64_t row_last_expiry(const weft_row *row) {
    large_bring_in_if(row, has_lost_last_value, NULL);
    int64_t last = row->marker.value.data ? row->marker.expires : 0;
    for (size_t i = 0; i < row->cell_count && last != WEFT_NEVER; i++)
        if (cell_is_live(&row->cells[i], last))
            last = row->cells[i].expires;
    for (size_t i = 0; i < row->large_count; i++)
        if (row->large[i].last_expiry > last && table_column_by_id(row->table, row->large[i].column))
            last = row->large[i].last_expiry;
    return last;
}

cell row_shown_marker(const weft_row *row) {
    cell shown = row->marker;
    if (shown.timestamp != UNKNOWN_TIMESTAMP || shown.expires != WEFT_NEVER)
        return shown;
    for (size_t i = 0; i < row->cell_count; i++) {
        if (i && row->cells[i].expires <= shown.expires)
            continue;
        shown.ttl = row->cells[i].ttl;
        shown.expires = row->cells[i].expires;
    }
    return shown;
}

static bool expiries_differ(const weft_row *a, const weft_row *b) {
    if (row_next_expiry(a) == WEFT_NEVER && row_next_expiry(b) == WEFT_NEVER)
        return false;
    if (a->cell_count != b->cell_count || a->marker.expires != b->marker.expires)
        return true;
    for (size_t i = 0; i < a->cell_count; i++)
        if (a->cells[i].expires != b->cells[i].expires)
            return true;
    return false;
}

bool row_differs(const weft_row *a, const weft_row *b) {
    if (!a || !b)
        return a != b;
    if ((a->large_count || b->large_count) && large_differ(a, b))
        return true;
    const weft_table *table = a->table;
    for (size_t i = table->key_count; i < table->column_count; i++) {
        bool own = (table->columns[i].role == WEFT_STATIC) == a->is_static;
        if (own && !weft_bytes_equal(a->values[i], b->values[i]))
            return true;
    }
    return expiries_differ(a, b);
}

int partition_compare(const weft_table *a_table, const weft_bytes *a, const weft_table *b_table,
                      const weft_bytes *b) {
    if (a_table->id != b_table->id)
        return a_table->id < b_table->id ? -1 : 1;
    int order = 0;
    for (size_t i = 0; !order && i < a_table->partition_count; i++)
        order = weft_bytes_compare(a[i], b[i]);
    return order;
}

int clustering_compare(const weft_table *table, const weft_bytes *a, const weft_bytes *b, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const weft_column *column = &table->columns[table->partition_count + i];
        int order = value_compare(column->type, a[i], b[i]);
        if (order)
            return (order < 0) != column->descending ? -1 : 1;
    }
    return 0;
}

bool clustering_within(const weft_table *table, const weft_bytes *clustering, weft_bound start,
                       weft_bound end) {
    return clustering_compare(table, clustering, start.values, start.count) >= start.exclusive &&
           clustering_compare(table, end.values, clustering, end.count) >= end.exclusive;
}
