/* writetime, maxwritetime and ttl: when the cells behind a column, or a part of one, were written and
 * how long they will last. */
#include "host/cql/expr/expr.h"
#include "host/model/elements.h"

/* The cells that a selector reads. NULL stands for a field that a user type's value lacks. */
typedef struct cell_list {
    const cell **items;
    size_t count;
} cell_list;

static void list_column(const weft_column *column, const scope *in, cell_list *list) {
    const cell *cells;
    size_t count = row_cells_of(in->row, column, &cells);
    bool has_fields = column->type->kind == WEFT_UDT && !column->type->frozen;
    list->items = WEFT_ARENA_NEW(in->arena, const cell *, count + column->type->count);
    for (size_t i = 0; i < count; i++) {
        size_t place = has_fields ? (size_t)weft_bytes_int(cells[i].path) : list->count;
        if (!cell_is_live(&cells[i], in->now) || (has_fields && place >= column->type->count))
            continue;
        list->items[place] = &cells[i];
        list->count = has_fields ? column->type->count : place + 1;
    }
}

static weft_status list_cells(const weft_expr *selected, const scope *in, cell_list *list) {
    if (selected->kind == EXPR_COLUMN) {
        list_column(selected->column, in, list);
        return WEFT_OK;
    }
    const weft_type *whole = selected->operands[0]->type;
    WEFT_TRY(list_cells(selected->operands[0], in, list));
    if (whole->frozen) /* One cell holds all of its parts. */
        return WEFT_OK;

    weft_bytes ends[2] = {0};
    if (selected->kind != EXPR_FIELD) {
        WEFT_TRY(expr_value(selected->operands[1], in, &ends[0]));
        WEFT_TRY(expr_value(selected->operands[selected->count - 1], in, &ends[1]));
    }
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (selected->kind == EXPR_FIELD ? i == selected->index
                                         : slice_includes(whole, ends, list->items[i]->path))
            list->items[kept++] = list->items[i];
    list->count = kept;
    return WEFT_OK;
}

static weft_bytes time_of(const cell *source, cell_time which, const scope *in) {
    if (source && which != TIME_TO_LIVE)
        return weft_arena_int(in->arena, source->timestamp, 8);
    if (source && source->expires != WEFT_NEVER)
        return weft_arena_int(in->arena, source->expires - in->now, 4);
    return WEFT_NULL;
}

weft_status expr_cell_time(const weft_expr *expr, const scope *in, weft_bytes *value) {
    WEFT_TRY(expr_value(expr->operands[0], in, value));
    if (!value->data)
        return WEFT_OK;
    cell_list list = {0};
    WEFT_TRY(list_cells(expr->operands[0], in, &list));

    if (expr->type->kind == WEFT_LIST) {
        weft_bytes *times = WEFT_ARENA_NEW(in->arena, weft_bytes, list.count);
        for (size_t i = 0; i < list.count; i++)
            times[i] = time_of(list.items[i], expr->index, in);
        *value = elements_join(expr->type, times, list.count, in->arena);
        return WEFT_OK;
    }
    const cell *latest = NULL;
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i] && (!latest || list.items[i]->timestamp > latest->timestamp))
            latest = list.items[i];
    *value = time_of(latest, expr->index, in);
    return WEFT_OK;
}
