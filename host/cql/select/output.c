/* Writes the rows of a result: as values or as JSON, and sorted where they are of several partitions. */
#include "host/cql/limits.h"
#include "host/cql/select/select.h"
#include "host/model/elements.h"
#include "host/model/value.h"
#include "host/model/value_json.h"

static weft_status output_value(const select_plan *plan, size_t index, const scope *in, weft_bytes *value) {
    const weft_expr *output = plan->outputs.items[index];
    if (!output->multi_valued) {
        WEFT_TRY(expr_value(output, in, value));
        return is_unset(*value) ? cql_invalid(in->error, "Invalid unset value in the selection") : WEFT_OK;
    }
    weft_values all = {0};
    WEFT_TRY(expr_values(output, in, &all));
    *value =
        all.count ? elements_join(plan->columns[index].type, all.items, all.count, in->arena) : WEFT_NULL;
    return WEFT_OK;
}

static void add_json_member(const select_plan *plan, size_t index, weft_bytes value, weft_buf *rows) {
    weft_buf_add_str(rows, index ? ", " : "{");
    quote_json_name(plan->columns[index].name, rows);
    weft_buf_add_str(rows, ": ");
    value_json(plan->columns[index].type, value, rows);
}

weft_status output_row(const select_plan *plan, const scope *in, weft_buf *rows) {
    size_t start = rows->len;
    if (plan->json)
        weft_buf_add_int(rows, 0, 4);
    for (size_t i = 0; i < plan->outputs.count; i++) {
        weft_bytes value;
        WEFT_TRY(output_value(plan, i, in, &value));
        if (plan->json && i < plan->column_count)
            add_json_member(plan, i, value, rows);
        else
            weft_buf_add_value(rows, value);
        if (plan->json && i + 1 == plan->column_count) {
            weft_buf_add_str(rows, "}");
            weft_bytes_from_int(rows->data + start, (int64_t)(rows->len - start - 4), 4);
        }
        if (rows->len > RESULT_BYTE_LIMIT)
            return cql_invalid(in->error,
                               "The result is over the limit of %d bytes: turn paging on, or select less",
                               RESULT_BYTE_LIMIT);
    }
    return WEFT_OK;
}

/* A row that has been written, and the values after it by which it is sorted. */
typedef struct written_row {
    weft_bytes shown, sort_values;
} written_row;

static int compare_rows(const void *a, const void *b, void *context) {
    const select_plan *plan = context;
    const written_row *x = a, *y = b;
    weft_reader left = {x->sort_values}, right = {y->sort_values};
    for (size_t i = 0; i < plan->order_source.count; i++) {
        weft_bytes one = weft_read_value(&left), other = weft_read_value(&right);
        int order = value_compare(plan->orderings[i].expr->type, one, other);
        bool backwards = one.data && other.data ? plan->orderings[i].descending : plan->reversed;
        if (order)
            return backwards ? -order : order;
    }
    return (x->shown.data > y->shown.data) - (x->shown.data < y->shown.data);
}

static weft_bytes take_values(weft_reader *reader, size_t count) {
    weft_bytes all = reader->rest;
    while (count--)
        weft_read_value(reader);
    return weft_bytes_of(all.data, all.len - reader->rest.len);
}

void output_sort(const select_plan *plan, size_t limit, weft_arena *arena, result *out) {
    written_row *rows = WEFT_ARENA_NEW(arena, written_row, out->row_count);
    weft_reader reader = {weft_buf_bytes(&out->rows)};
    for (size_t i = 0; i < out->row_count; i++) {
        rows[i].shown = take_values(&reader, out->column_count);
        rows[i].sort_values = take_values(&reader, plan->order_source.count);
    }
    qsort_r(rows, out->row_count, sizeof *rows, compare_rows, (void *)plan);

    weft_buf sorted = {0};
    out->row_count = out->row_count < limit ? out->row_count : limit;
    for (size_t i = 0; i < out->row_count; i++)
        weft_buf_add(&sorted, rows[i].shown);
    weft_buf_free(&out->rows);
    out->rows = sorted;
}
