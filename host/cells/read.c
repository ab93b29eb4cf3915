/* CALL weft.read_cells: a page of a range's rows, with their live cells. */
#include "host/cells/transfer.h"
#include "host/model/catalog.h"
#include "host/model/value.h"
#include "host/store/reading.h"

enum { MOST_ROWS = 5000 };

void cell_range_encode(const weft_table *table, const weft_cell_range *range, weft_buf *out) {
    const weft_slice *rows = &range->rows;
    bool after_row = rows->after && !range->after_partition &&
                     (!table_has_clustering(table) || rows->after[table->partition_count].data);
    table_encode(table, out);
    key_encode(rows->partition, rows->partition ? table->partition_count : 0, out);
    key_encode(rows->after, after_row ? table->key_count : rows->after ? table->partition_count : 0, out);
    bound_encode(rows->start, out);
    bound_encode(rows->end, out);
    weft_buf_add_int(out, (int64_t)(rows->limit < MOST_ROWS ? rows->limit : MOST_ROWS), 4);
    weft_buf_add_value(out, range->first_token);
    weft_buf_add_value(out, range->last_token);
    const bool flags[] = {rows->reverse, range->after_partition, range->first_exclusive,
                          range->last_exclusive};
    for (size_t i = 0; i < WEFT_COUNT(flags); i++)
        weft_buf_add_int(out, flags[i], 1);
}

static weft_status token_decode(cell_decoder *self, weft_bytes *token) {
    weft_kind kind = catalog_partitioner()->token_kind;
    *token = weft_read_value(&self->bytes);
    if (token->data && ((!token->len && kind != WEFT_BLOB) ||
                        value_validate(type_scalar(kind), *token, self->error) != WEFT_OK))
        return weft_fail(self->error, WEFT_INVALID, "a token is not of the partitioner's type, %s",
                         type_text(type_scalar(kind), self->arena));
    return WEFT_OK;
}

static weft_status check_range(const weft_table *table, const engine_slice *slice, weft_error *error) {
    const weft_slice *rows = &slice->rows;
    const char *fault = NULL;
    if (!rows->limit || rows->limit > MOST_ROWS)
        fault = "its limit must be at least 1";
    else if (!rows->partition && (rows->reverse || rows->start.count || rows->end.count))
        fault = "bounds and `reverse` need a partition";
    else if (rows->partition && (slice->first_token.data || slice->last_token.data))
        fault = "it has both a partition and tokens";
    else if (rows->partition && rows->after && partition_compare(table, rows->partition, table, rows->after))
        fault = "`after` is in another partition";
    return fault ? weft_fail(error, WEFT_INVALID, "the range of %s is wrong: %s", table->full_name, fault)
                 : WEFT_OK;
}

static weft_status range_decode(cell_decoder *self, engine_slice *slice) {
    weft_slice *rows = &slice->rows;
    size_t count;
    WEFT_TRY(table_decode(self));
    WEFT_TRY(key_decode(self, 0, &rows->partition, &count));
    rows->partition = count ? rows->partition : NULL;
    WEFT_TRY(key_decode(self, 0, &rows->after, &count));
    rows->after = count ? rows->after : NULL;
    WEFT_TRY(bound_decode(self, &rows->start));
    WEFT_TRY(bound_decode(self, &rows->end));
    rows->limit = (uint32_t)weft_read_int(&self->bytes, 4);
    WEFT_TRY(token_decode(self, &slice->first_token));
    WEFT_TRY(token_decode(self, &slice->last_token));
    bool *flags[] = {&rows->reverse, &slice->after_partition, &slice->first_exclusive,
                     &slice->last_exclusive};
    for (size_t i = 0; i < WEFT_COUNT(flags); i++)
        *flags[i] = weft_read_int(&self->bytes, 1);
    slice->after_partition &= rows->after != NULL;
    WEFT_TRY(decoder_finish(self));
    return check_range(self->table, slice, self->error);
}

/* A page is whether there is `more`, and then each row: its key, and each of its cells behind a 1. */
static void cell_encode(const char *name, const cell *item, int64_t now, weft_buf *out) {
    if (item->timestamp == NO_TIMESTAMP || !cell_is_live(item, now))
        return;
    weft_buf_add_int(out, 1, 1);
    weft_buf_add_value(out, weft_bytes_str(name));
    weft_buf_add_value(out, item->path);
    weft_buf_add_value(out, item->value);
    weft_buf_add_int(out, item->timestamp, 8);
    weft_buf_add_int(out, item->ttl, 4);
    weft_buf_add_int(out, item->expires, 8);
}

static void row_encode(const weft_row *row, int64_t now, weft_buf *out) {
    const weft_table *table = row->table;
    for (size_t i = 0; i < table->key_count; i++)
        weft_buf_add_value(out, row->values[i]);
    const cell marker = row_shown_marker(row);
    cell_encode(NULL, &marker, now, out);
    for (const weft_column *column = table->columns + table->key_count;
         column < table->columns + table->column_count; column++) {
        const cell *cells;
        size_t count =
            (column->role == WEFT_STATIC) == row->is_static ? row_cells_of(row, column, &cells) : 0;
        for (size_t i = 0; i < count; i++)
            cell_encode(column->name, &cells[i], now, out);
    }
    weft_buf_add_int(out, 0, 1);
}

static weft_cell_row row_decode(const weft_table *table, weft_reader *bytes, weft_arena *arena) {
    weft_bytes *key = WEFT_ARENA_NEW(arena, weft_bytes, table->key_count);
    for (size_t i = 0; i < table->key_count; i++)
        key[i] = weft_read_value(bytes);
    weft_cell *cells = NULL;
    size_t count = 0;
    while (weft_read_int(bytes, 1)) {
        const char *name = (const char *)weft_arena_copy(arena, weft_read_value(bytes)).data;
        weft_cell made = {name ? table_column_named(table, name, NULL) : NULL};
        made.path = weft_read_value(bytes);
        made.value = weft_read_value(bytes);
        made.timestamp = weft_read_int(bytes, 8);
        made.ttl = (int32_t)weft_read_int(bytes, 4);
        made.expires = weft_read_int(bytes, 8);
        if (made.column || !name)
            WEFT_ARENA_PUSH(arena, cells, count, made);
    }
    return (weft_cell_row){key, cells, count};
}

weft_cell_page cell_page_decode(const weft_table *table, weft_bytes encoded, weft_arena *arena) {
    weft_reader bytes = {encoded};
    bool more = weft_read_int(&bytes, 1);
    weft_cell_row *rows = NULL;
    size_t count = 0;
    while (bytes.rest.len && !bytes.failed) {
        weft_cell_row next = row_decode(table, &bytes, arena);
        WEFT_ARENA_PUSH(arena, rows, count, next);
    }
    return (weft_cell_page){rows, count, more};
}

static weft_status read_cells(void *unused, weft_call *call, weft_output *output, weft_error *error) {
    cell_decoder given;
    engine_slice slice = {0};
    WEFT_TRY(decoder_open(call, &given, error));
    WEFT_TRY(range_decode(&given, &slice));

    request *asker = call->request;
    weft_reading *reading;
    weft_page page;
    WEFT_TRY(reading_open(asker, given.table, WEFT_FOR_CELLS, &reading, error));
    WEFT_TRY(reading_page(reading, &asker->view, given.table, slice, ROW_CELLS | ROW_STATIC, &page,
                          &asker->arena, error));
    weft_buf out = {0};
    weft_buf_add_int(&out, page.more, 1);
    for (size_t i = 0; i < page.count; i++)
        row_encode(page.rows[i], asker->view.now, &out);
    output_api.value(output, weft_buf_bytes(&out));
    weft_buf_free(&out);
    return WEFT_OK;
}

static const weft_heading headings[] = {{"page", WEFT_BLOB}};

const host_command read_cells_command = {
    {sizeof(weft_command), "read_cells", "RANGE", "Read cells for a plugin's session", headings,
     WEFT_COUNT(headings), read_cells},
    ACCESS_READ,
    .reads_rows = true,
    .takes_bytes = true,
};
