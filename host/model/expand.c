#include "host/model/expand.h"

#include "host/model/clock.h"
#include "host/model/elements.h"

#include <inttypes.h>

cell cell_new(weft_bytes value, int64_t timestamp, int32_t ttl, int64_t now) {
    if (!value.data)
        return (cell){.timestamp = timestamp, .expires = now};
    return (cell){
        .ttl = ttl, .value = value, .timestamp = timestamp, .expires = ttl > 0 ? now + ttl : WEFT_NEVER};
}

static cell *put(expansion *into, const edit *change, weft_bytes path, weft_bytes value) {
    cell made = cell_new(value, change->timestamp, change->ttl, into->now);
    made.column = change->column->id;
    made.path = path;
    WEFT_ARENA_PUSH(into->arena, into->cells, into->count, made);
    return &into->cells[into->count - 1];
}

static weft_bytes list_path(expansion *into, bool backwards) {
    uint8_t *uuid = weft_arena_alloc(into->arena, 16);
    clock_timeuuid(uuid, backwards);
    return weft_bytes_of(uuid, 16);
}

static void put_fields(expansion *into, const edit *change) {
    weft_reader fields = {change->value, false};
    for (int64_t position = 0; fields.rest.len; position++) {
        weft_bytes field = weft_read_value(&fields);
        if (field.data)
            put(into, change, weft_arena_int(into->arena, position, 2), field);
    }
}

static void put_elements(expansion *into, const edit *change) {
    weft_kind kind = change->column->type->kind;
    if (kind == WEFT_UDT) {
        put_fields(into, change);
        return;
    }
    size_t first = into->count;
    weft_reader items = {change->value, false};
    for (int64_t left = weft_read_int(&items, 4); left > 0; left--) {
        weft_bytes path = kind == WEFT_LIST ? WEFT_NULL : weft_read_value(&items);
        put(into, change, path, kind == WEFT_SET ? weft_bytes_str("") : weft_read_value(&items));
    }
    bool prepend = change->op == EDIT_PREPEND;
    for (size_t i = 0; kind == WEFT_LIST && i < into->count - first; i++)
        into->cells[prepend ? into->count - 1 - i : first + i].path = list_path(into, prepend);
}

/* Sets `into->listed` to the live cells of a stored list. */
static void read_list(expansion *into, const weft_column *column) {
    if (into->listed_column == column)
        return;
    const cell *stored;
    size_t count = row_cells_of(into->stored, column, &stored);
    into->listed_column = column;
    into->listed_count = 0;
    for (size_t i = 0; i < count; i++)
        if (cell_is_live(&stored[i], into->now))
            WEFT_ARENA_PUSH(into->arena, into->listed, into->listed_count, &stored[i]);
}

static int compare_bytes(const void *a, const void *b) {
    return weft_bytes_compare(*(const weft_bytes *)a, *(const weft_bytes *)b);
}

static void subtract(expansion *into, const edit *change) {
    /* A list, a set, or the set of a map's keys: they are all laid out alike. */
    const weft_type *type = change->column->type,
                    *run = type_compose(into->arena, WEFT_LIST, true, type->parameters, 1);
    weft_values gone = elements_split(run, change->value, into->arena);
    if (type->kind != WEFT_LIST) {
        for (size_t i = 0; i < gone.count; i++)
            put(into, change, gone.items[i], WEFT_NULL);
    } else if (gone.count) {
        qsort(gone.items, gone.count, sizeof *gone.items, compare_bytes);
        read_list(into, change->column);
        for (size_t i = 0; i < into->listed_count; i++)
            if (bsearch(&into->listed[i]->value, gone.items, gone.count, sizeof *gone.items, compare_bytes))
                put(into, change, into->listed[i]->path, WEFT_NULL);
    }
}

static weft_status put_at_index(expansion *into, const edit *change, weft_error *error) {
    read_list(into, change->column);
    int64_t index = weft_bytes_int(change->element);
    if (index < 0 || (size_t)index >= into->listed_count)
        return weft_fail(error, WEFT_INVALID, "list index %" PRId64 " is out of range: %s has %zu elements",
                         index, change->column->name, into->listed_count);
    put(into, change, into->listed[index]->path, change->value);
    return WEFT_OK;
}

weft_status expand_edit(expansion *into, const edit *change, weft_error *error) {
    const weft_type *type = change->column->type;
    if (type->kind == WEFT_COUNTER && change->op == EDIT_ADD) {
        if (change->value.data)
            put(into, change, WEFT_NULL, change->value)->ttl = COUNTER_DELTA;
    } else if (change->op == EDIT_DELETE) {
        put(into, change, WEFT_NULL, WEFT_NULL);
    } else if (!column_has_paths(change->column)) {
        put(into, change, WEFT_NULL, change->value);
    } else if (change->op == EDIT_ELEMENT && type->kind == WEFT_LIST) {
        return put_at_index(into, change, error);
    } else if (change->op == EDIT_ELEMENT || change->op == EDIT_CELL) {
        put(into, change, change->element, change->value);
    } else if (change->op == EDIT_SUBTRACT) {
        subtract(into, change);
    } else {
        /* Setting the whole clears the old elements a moment earlier, so as to spare the new. */
        if (change->op == EDIT_SET)
            put(into, change, WEFT_NULL, WEFT_NULL)->timestamp -= change->timestamp > NO_TIMESTAMP;
        put_elements(into, change);
    }
    return WEFT_OK;
}
