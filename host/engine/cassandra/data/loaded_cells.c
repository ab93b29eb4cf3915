/* A list's cell cannot be named, so it is appended. To make loading repeatable, it is left out if the list
 * has an element with its value and timestamp that no earlier cell has matched. */
#include "host/engine/cassandra/data/loaded_cells.h"

#include "host/engine/cassandra/data/read.h"
#include "host/model/elements.h"

/* The stored cells of one list. A match takes a cell's value away. */
typedef struct stored_list {
    const weft_column *column;
    cell *cells;
    size_t count;
} stored_list;

static weft_status read_list(const weft_mutation *mutation, stored_list *list, weft_arena *arena,
                             weft_error *error) {
    weft_page page;
    engine_slice slice = slice_of_row(mutation->table, mutation->key, list->column->role == WEFT_STATIC);
    WEFT_TRY(read_slice(mutation->table, slice, ROW_CELLS, &page, arena, error));
    list->count = page.count ? row_cells_of(page.rows[0], list->column, (const cell **)&list->cells) : 0;
    return WEFT_OK;
}

static bool take_match(stored_list *list, const edit *loaded) {
    for (size_t i = 0; i < list->count; i++) {
        if (list->cells[i].timestamp == loaded->timestamp &&
            weft_bytes_equal(list->cells[i].value, loaded->value)) {
            list->cells[i].value = WEFT_NULL;
            return true;
        }
    }
    return false;
}

static edit as_cql(edit loaded, weft_arena *arena) {
    const weft_type *type = loaded.column->type;
    loaded.op = type->frozen ? EDIT_SET : EDIT_ELEMENT;
    if (!type->frozen && (type->kind == WEFT_LIST || type->kind == WEFT_SET)) {
        loaded.op = EDIT_ADD;
        loaded.value =
            elements_join(type, type->kind == WEFT_LIST ? &loaded.value : &loaded.element, 1, arena);
    }
    if (loaded.op != EDIT_ELEMENT)
        loaded.element = WEFT_NULL;
    return loaded;
}

static weft_status rewrite(weft_mutation *mutation, weft_arena *arena, weft_error *error) {
    size_t count = 0;
    edit *edits = NULL;
    stored_list list = {0};
    for (const edit *each = mutation->edits; each < mutation->edits + mutation->edit_count; each++) {
        bool is_of_list =
            each->op == EDIT_CELL && column_has_paths(each->column) && each->column->type->kind == WEFT_LIST;
        if (is_of_list && list.column != each->column) {
            list.column = each->column;
            WEFT_TRY(read_list(mutation, &list, arena, error));
        }
        if (!is_of_list || !take_match(&list, each))
            WEFT_ARENA_PUSH(arena, edits, count, each->op == EDIT_CELL ? as_cql(*each, arena) : *each);
    }
    mutation->edits = edits;
    mutation->edit_count = count;
    return WEFT_OK;
}

weft_status loaded_cells_rewrite(weft_mutation ***mutations, size_t count, weft_arena *arena,
                                 weft_error *error) {
    weft_mutation *const *given = *mutations;
    bool has_cells = false;
    for (size_t i = 0; i < count; i++)
        for (size_t e = 0; e < given[i]->edit_count; e++)
            has_cells |= given[i]->edits[e].op == EDIT_CELL;
    if (!has_cells)
        return WEFT_OK;
    *mutations = WEFT_ARENA_NEW(arena, weft_mutation *, count);
    for (size_t i = 0; i < count; i++) {
        (*mutations)[i] = memcpy(WEFT_ARENA_NEW(arena, weft_mutation, 1), given[i], sizeof *given[i]);
        WEFT_TRY(rewrite((*mutations)[i], arena, error));
    }
    return WEFT_OK;
}
