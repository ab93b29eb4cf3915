#include "host/engine/embedded/large_read.h"

#include "host/engine/embedded/live_scan.h"
#include "host/engine/embedded/row_codec.h"
#include "host/model/dropped.h"

static void fail(const stored_columns *from, const weft_error *error) {
    if (!*from->fault)
        *(*from->fault = WEFT_NEW(weft_error, 1)) = *error;
}

/* Adds a stored cell to `cells`, unless it went with a drop of its column. Returns whether it did. */
static bool take(stored_columns *from, const large_column *large, weft_bytes value, cell_list *cells) {
    const weft_column *column = table_column_by_id(from->table, large->column);
    cell found;
    if (!cell_decode(value, column, &found) || found.column != large->stored_column) {
        weft_error error;
        weft_error_set(&error, WEFT_FAILED, "a stored row of %s is damaged", from->table->full_name);
        fail(from, &error);
        return false;
    }
    from->bytes_read += value.len;
    if ((!column || large->stored_column != large->column) && !dropped_keeps(from->table, &found))
        return false;
    cell *items = (cell *)cells->items;
    WEFT_ARENA_PUSH(from->source.arena, items, cells->count, found);
    cells->items = items;
    return true;
}

static weft_bytes key_at(const stored_columns *from, const large_column *large, weft_bytes path) {
    weft_buf key = {0};
    key_of_cell(from->table, large, path, &key);
    return weft_arena_take(from->source.arena, &key);
}

static cell_list fetch(stored_columns *from, const large_column *large, const weft_bytes *keys,
                       size_t count) {
    weft_arena *arena = from->source.arena;
    weft_bytes *values = WEFT_ARENA_NEW(arena, weft_bytes, count);
    cell_list cells = {0};
    weft_error error;
    if (fetch_values(from->self, from->moment, FAMILY_LARGE, keys, values, count, arena, &error) != WEFT_OK) {
        fail(from, &error);
        return cells;
    }
    for (size_t i = 0; i < count; i++)
        if (values[i].data)
            (void)take(from, large, values[i], &cells);
    return cells;
}

static cell_list cells_at(large_source *source, const large_column *large, cell_list places) {
    stored_columns *from = (stored_columns *)source;
    weft_bytes *keys = weft_arena_alloc(source->arena, sizeof *keys * places.count);
    size_t count = 0;
    for (size_t i = 0; i < places.count; i++) {
        keys[count] = key_at(from, large, places.items[i].path);
        count += !count || !weft_bytes_equal(keys[count - 1], keys[count]);
    }
    return fetch(from, large, keys, count);
}

static void scan_cells(stored_columns *from, stored_column *into, bool with_tombstones) {
    weft_arena *arena = from->source.arena;
    key_range range = key_range_of(key_at(from, &into->summary, WEFT_NULL), arena);
    live_scan each = live_scan_begin(from->self, FAMILY_LARGE, from->moment, range, 0, 0);
    for (size_t key_count = 0; with_tombstones ? scan_next(&each.at) : live_scan_next(&each);) {
        weft_bytes value = weft_arena_copy(arena, each.at.value);
        if (take(from, &into->summary, value, with_tombstones ? &into->all : &into->live) && with_tombstones)
            WEFT_ARENA_PUSH(arena, into->keys, key_count, weft_arena_copy(arena, each.at.key));
    }
    weft_error error;
    if (live_scan_end(&each, WEFT_OK, &error) != WEFT_OK)
        fail(from, &error);
    *(with_tombstones ? &into->has_all : &into->has_live) = true;
}

static cell_list all_cells(large_source *source, const large_column *large, bool with_tombstones) {
    stored_columns *from = (stored_columns *)source;
    stored_column *own = from->items;
    while (own->summary.column != large->column)
        own++;
    const weft_column *column = table_column_by_id(from->table, large->column);
    if (!own->has_all && column && !column_has_paths(column)) {
        own->keys = WEFT_ARENA_NEW(source->arena, weft_bytes, 1);
        *own->keys = key_at(from, large, WEFT_NULL);
        own->all = fetch(from, large, own->keys, 1);
        own->has_all = true;
    }
    if (!own->has_all && (with_tombstones || (!own->has_live && own->summary.value_count)))
        scan_cells(from, own, with_tombstones);
    return own->has_all ? own->all : own->live;
}

void large_attach(weft_row *row, embedded *self, const snapshot *moment, weft_error **fault,
                  weft_arena *arena) {
    if (!row->large_count)
        return;
    stored_columns *made = weft_arena_alloc(arena, sizeof *made);
    *made = (stored_columns){{arena, all_cells, cells_at}, self, row->table, moment, fault};
    for (size_t i = 0; i < row->large_count; i++)
        WEFT_ARENA_PUSH(arena, made->items, made->count, (stored_column){row->large[i]});
    row->source = &made->source;
}

void large_hand_over(weft_row *row, const snapshot *moment, weft_error **fault) {
    stored_columns *from = (stored_columns *)row->source;
    from->moment = moment;
    from->fault = fault;
}
