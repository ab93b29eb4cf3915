/* CALL weft.cells: a table's live cells in order, a page of rows at each step. */
#include "host/cells/cells.h"

#include "host/cells/name.h"
#include "host/model/catalog.h"
#include "host/model/token.h"
#include "host/model/value.h"
#include "host/model/value_text.h"
#include "host/store/command.h"
#include "host/store/reading.h"

enum { ROWS_A_STEP = 500 };
enum { TABLE, FORM, FIRST_KEY }; /* The arguments. */

weft_status cells_table(weft_bytes name, const weft_table **table, weft_error *error) {
    *table = catalog_table_named((const char *)name.data);
    if (!*table)
        return weft_fail(error, WEFT_INVALID, "there is no table %.*s (write it as KEYSPACE.TABLE)",
                         WEFT_FMT(name));
    if ((*table)->source)
        return weft_fail(error, WEFT_INVALID, "%s is made when it is read, so it has no cells",
                         (*table)->full_name);
    return WEFT_OK;
}

typedef struct listing {
    weft_output *output;
    cell_form form;
    int64_t now;
    weft_buf key, text;
} listing;

static void add_cell(listing *self, const cell_name *name, const cell *item) {
    if (item->timestamp == NO_TIMESTAMP || !cell_is_live(item, self->now))
        return;
    output_api.value(self->output, weft_buf_bytes(&self->key));
    self->text.len = 0;
    cell_name_write(name, self->form, &self->text);
    output_api.value(self->output, weft_buf_bytes(&self->text));
    self->text.len = 0;
    hex_encode(item->value, &self->text);
    output_api.value(self->output, weft_buf_bytes(&self->text));
    output_api.integer(self->output, item->timestamp);
    if (item->expires == WEFT_NEVER)
        output_api.value(self->output, WEFT_NULL);
    else
        output_api.integer(self->output, item->expires - self->now);
}

static void add_row(listing *self, const weft_row *row) {
    const weft_table *table = row->table;
    cell_name name = {table, row->values};
    self->key.len = 0;
    cell_key_write(&name, self->form, &self->key);
    const cell marker = row_shown_marker(row);
    add_cell(self, &name, &marker);
    for (size_t position = table->key_count; position < table->column_count; position++) {
        name.column = &table->columns[position];
        if ((name.column->role == WEFT_STATIC) != row->is_static)
            continue;
        const cell *cells;
        size_t count = row_cells_of(row, name.column, &cells);
        for (size_t i = 0; i < count; i++) {
            name.path = name.column->type->frozen ? WEFT_NULL : cells[i].path;
            add_cell(self, &name, &cells[i]);
        }
    }
}

static weft_status read_partition(const weft_call *call, const weft_table *table, weft_slice *slice,
                                  weft_error *error) {
    size_t count = call->argument_count - FIRST_KEY;
    if (!count)
        return WEFT_OK;
    if (count != table->partition_count)
        return weft_fail(error, WEFT_USAGE, "give one --key for each column of the partition key: %s has %zu",
                         table->full_name, table->partition_count);
    weft_bytes *key = WEFT_ARENA_NEW(&call->request->arena, weft_bytes, count);
    for (size_t i = 0; i < count; i++) {
        const weft_column *column = &table->columns[i];
        if (component_read(column->type, call->arguments[FIRST_KEY + i], &key[i], &call->request->arena,
                           error))
            return weft_fail(error, WEFT_INVALID, "%s: %s", column->name, error->message);
    }
    slice->partition = key;
    return key_check(table, key, count, error);
}

/* Between steps the client holds the table's id, and the primary key of the last row. */
static void save_position(weft_call *call, const weft_row *last) {
    weft_buf state = {0};
    weft_buf_add_int(&state, (int64_t)last->table->id, 8);
    for (size_t i = 0; i < last->table->key_count; i++)
        weft_buf_add_value(&state, last->values[i]);
    command_api.again(call, weft_arena_take(&call->request->arena, &state), -1);
}

static weft_status read_position(const weft_call *call, const weft_table *table, weft_slice *slice,
                                 weft_error *error) {
    if (!call->resumed.data)
        return WEFT_OK;
    weft_reader reader = {call->resumed};
    bool ok = (uint64_t)weft_read_int(&reader, 8) == table->id;
    weft_bytes *key = WEFT_ARENA_NEW(&call->request->arena, weft_bytes, table->key_count);
    for (size_t i = 0; ok && i < table->key_count; i++) {
        key[i] = weft_read_value(&reader);
        bool may_be_null =
            i >= table->partition_count && !key[table->partition_count].data; /* A static row. */
        ok = !key[i].data == may_be_null &&
             value_validate_stored(table->columns[i].type, key[i], error) == WEFT_OK;
    }
    slice->after = key;
    if (!ok || reader.failed || reader.rest.len)
        return weft_fail(error, WEFT_INVALID, "the paging state is not of %s as it is now: start again",
                         table->full_name);
    return WEFT_OK;
}

static weft_status list_cells(void *unused, weft_call *call, weft_output *output, weft_error *error) {
    const char *form = command_api.argument(call, FORM);
    if (!form || (strcmp(form, "classic") != 0 && strcmp(form, "raw") != 0))
        return weft_fail(error, WEFT_USAGE,
                         "weft.cells takes a table, then 'classic' or 'raw', then any key");
    const weft_table *table;
    WEFT_TRY(cells_table(call->arguments[TABLE], &table, error));
    engine_slice slice = {.rows.limit = ROWS_A_STEP};
    WEFT_TRY(read_partition(call, table, &slice.rows, error));
    WEFT_TRY(read_position(call, table, &slice.rows, error));

    request *asking = call->request;
    weft_reading *reading;
    WEFT_TRY(reading_open(asking, table, WEFT_FOR_CELLS, &reading, error));
    weft_page page;
    WEFT_TRY(reading_page(reading, &asking->view, table, slice, ROW_CELLS | ROW_STATIC, &page, &asking->arena,
                          error));
    listing self = {output, strcmp(form, "raw") ? FORM_CLASSIC : FORM_RAW, asking->view.now};
    for (size_t i = 0; i < page.count; i++)
        add_row(&self, page.rows[i]);
    weft_buf_free(&self.key);
    weft_buf_free(&self.text);
    if (page.more)
        save_position(call, page.rows[page.count - 1]);
    return WEFT_OK;
}

static const weft_heading headings[] = {
    {"key", WEFT_TEXT},         {"name", WEFT_TEXT}, {"value", WEFT_TEXT},
    {"timestamp", WEFT_BIGINT}, {"ttl", WEFT_INT},
};

const host_command list_cells_command = {
    {sizeof(weft_command), "cells", "TABLE classic|raw [KEY]...", "List a table's cells", headings,
     WEFT_COUNT(headings), list_cells},
    ACCESS_READ,
    .reads_rows = true,
};
