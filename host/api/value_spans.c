/* An expression is evaluated again whenever a cell that it reads expires. That is quadratic in a
 * collection whose elements expire one by one, so the parts of one are taken a cell at a time. */
#include "host/api/api.h"

#include "host/cql/expr/expr.h"
#include "host/model/elements.h"

typedef struct span_finder {
    const weft_expr *expr;
    const weft_row *row;
    int64_t end; /* When the row goes. */
    weft_spans *spans;
    weft_arena *arena;
    weft_error *error;
} span_finder;

static void add_span(const span_finder *self, weft_bytes value, int64_t from, int64_t until) {
    WEFT_ARENA_PUSH(self->arena, self->spans->items, self->spans->count, (weft_span){value, from, until});
}

/* When the first of the expression's cells that outlive `time` expires, or else the row. */
static int64_t next_change(const span_finder *self, int64_t time) {
    int64_t next = self->end;
    const weft_column *input;
    for (size_t n = 0; (input = expr_input(self->expr, n)); n++) {
        const cell *cells;
        for (size_t i = row_cells_of(self->row, input, &cells); i-- > 0;)
            if (cell_is_live(&cells[i], time) && cells[i].expires < next)
                next = cells[i].expires;
    }
    return next;
}

static weft_status add_state(const span_finder *self, int64_t from, int64_t until) {
    weft_arena scratch = {0};
    scope in = {from ? &scratch : self->arena, self->error,
                .row = from ? row_at(self->row, from, &scratch) : self->row};
    weft_values values = {0};
    weft_status status = in.row ? expr_values(self->expr, &in, &values) : WEFT_OK;
    for (size_t i = 0; i < values.count; i++)
        add_span(self, from ? weft_arena_copy(self->arena, values.items[i]) : values.items[i], from, until);
    if (!values.count)
        add_span(self, WEFT_NULL, from, until);
    weft_arena_free(&scratch);
    return status;
}

static bool is_second_column(const weft_expr *node, void *seen) {
    return node->kind == EXPR_COLUMN && ++*(size_t *)seen == 2;
}

static bool is_parts_of_cells(const weft_expr *node, void *context) {
    return node->kind == EXPR_PARTS && node->operands[0]->kind == EXPR_COLUMN &&
           column_has_paths(node->operands[0]->column);
}

static weft_bytes part_of_cell(const weft_expr *parts, const cell *element, weft_arena *arena) {
    if (parts->index == PART_ENTRIES)
        return elements_join(parts->type, (weft_bytes[]){element->path, element->value}, 2, arena);
    bool in_path = parts->index == PART_KEYS || parts->operands[0]->type->kind == WEFT_SET;
    return in_path ? element->path : element->value;
}

static weft_status add_elements(const span_finder *self, const weft_expr *parts) {
    const cell *cells;
    int64_t emptied = 0;
    for (size_t i = 0, count = row_cells_of(self->row, parts->operands[0]->column, &cells); i < count; i++) {
        if (!cells[i].value.data)
            continue;
        scope in = {self->arena, self->error, .input = part_of_cell(parts, &cells[i], self->arena)};
        weft_values values = {0};
        WEFT_TRY(expr_values(self->expr, &in, &values));
        for (size_t v = 0; v < values.count; v++)
            add_span(self, values.items[v], 0, cells[i].expires);
        if (values.count && cells[i].expires > emptied)
            emptied = cells[i].expires;
    }
    if (emptied < self->end)
        add_span(self, WEFT_NULL, emptied, self->end);
    return WEFT_OK;
}

weft_status expr_value_spans(const weft_expr *expr, const weft_row *row, weft_spans *spans, weft_arena *arena,
                             weft_error *error) {
    *spans = (weft_spans){0};
    span_finder self = {expr, row, WEFT_NEVER, spans, arena, error};
    if (row_next_expiry(row) == WEFT_NEVER)
        return add_state(&self, 0, WEFT_NEVER);

    self.end = row_last_expiry(row);
    const weft_expr *parts = expr_find(expr, is_parts_of_cells, NULL);
    if (parts && !expr_find(expr, is_second_column, &(size_t){0}))
        return add_elements(&self, parts);
    for (int64_t from = 0, until; from < self.end; from = until) {
        until = next_change(&self, from);
        WEFT_TRY(add_state(&self, from, until));
    }
    return WEFT_OK;
}
