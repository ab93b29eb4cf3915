/* <weft/table.h>: tables, columns, rows and reading. */
#include "host/api/api.h"
#include "host/model/catalog.h"
#include "host/model/clock.h"
#include "host/model/large.h"
#include "host/store/pending.h"
#include "host/store/store.h"

ACCESSOR(uint64_t, table_id, const weft_table, self->id)
ACCESSOR(const char *, table_keyspace, const weft_table, self->keyspace)
ACCESSOR(const char *, table_name, const weft_table, self->name)
ACCESSOR(const char *, table_owner, const weft_table, self->owner)
ACCESSOR(uint64_t, table_base_id, const weft_table, self->base_id)
ACCESSOR(size_t, column_count, const weft_table, self->column_count)
ACCESSOR(size_t, partition_key_count, const weft_table, self->partition_count)
ACCESSOR(size_t, key_count, const weft_table, self->key_count)

static const weft_column *column_at(const weft_table *table, size_t position) {
    return position < table->column_count ? &table->columns[position] : NULL;
}

static weft_bytes table_option(const weft_table *table, const char *name) {
    return option_given(table->options, table->option_count, name);
}

static void (*on_find)(const weft_table *found);

void table_api_on_find(void (*listener)(const weft_table *found)) {
    on_find = listener;
}

static const weft_table *find_table(const char *name) {
    const weft_table *found = catalog_table_named(name);
    if (on_find)
        on_find(found);
    return found;
}

static size_t list_tables(const weft_table ***tables, weft_arena *arena) {
    size_t count = 0, all = catalog_tables(NULL, tables, arena);
    for (size_t i = 0; i < all; i++)
        if (!(*tables)[i]->owner && !(*tables)[i]->source)
            (*tables)[count++] = (*tables)[i];
    return count;
}

const struct weft_table_api table_api = {
    .size = sizeof table_api,
    .find = find_table,
    .id = table_id,
    .keyspace = table_keyspace,
    .name = table_name,
    .owner = table_owner,
    .column_count = column_count,
    .partition_key_count = partition_key_count,
    .key_count = key_count,
    .column = column_at,
    .column_named = table_column_named,
    .column_written = table_column_written,
    .base_id = table_base_id,
    .option = table_option,
    .list = list_tables,
};

ACCESSOR(uint32_t, column_id, const weft_column, self->id)
ACCESSOR(const char *, column_name, const weft_column, self->name)
ACCESSOR(const weft_type *, column_type, const weft_column, self->type)
ACCESSOR(weft_role, column_role, const weft_column, self->role)

static bool column_is_descending(const weft_column *column) {
    return column->descending;
}

const struct weft_column_api column_api = {
    .size = sizeof column_api,
    .id = column_id,
    .name = column_name,
    .type = column_type,
    .role = column_role,
    .is_descending = column_is_descending,
};

ACCESSOR(const weft_table *, row_table, const weft_row, self->table)
ACCESSOR(const weft_bytes *, row_key, const weft_row, self->values)
ACCESSOR(bool, row_is_static, const weft_row, self->is_static)

static const weft_bytes *row_values(const weft_row *row) {
    large_bring_in_all(row);
    return row->values;
}

static int64_t row_expiry(const weft_row *row, const weft_column *column) {
    const cell *cells;
    size_t count = row_cells_of(row, column, &cells);
    int64_t last = column->role <= WEFT_CLUSTERING ? row_last_expiry(row) : 0;
    for (size_t i = 0; i < count; i++)
        if (cells[i].value.data && cells[i].expires > last)
            last = cells[i].expires;
    return last && row_value(row, column).data ? last : WEFT_NEVER;
}

const struct weft_row_api row_api = {
    .size = sizeof row_api,
    .table = row_table,
    .value = row_value,
    .values = row_values,
    .is_static = row_is_static,
    .next_expiry = row_next_expiry,
    .expiry = row_expiry,
    .key = row_key,
};

static weft_status view_read(weft_view *view, const weft_table *table, const weft_slice *slices, size_t count,
                             weft_page *pages, weft_arena *arena, weft_error *error) {
    engine_slice *asked = weft_arena_alloc(arena, sizeof *asked * count);
    for (size_t i = 0; i < count; i++)
        asked[i] = (engine_slice){.rows = slices[i]};
    if (view && view->pending)
        return pending_read(view, table, asked, pages, count, arena, error);
    /* Only a base table's rows are asked when they expire. */
    unsigned flags = table->owner ? 0 : ROW_CELLS;
    if (view)
        return store_read(view, table, asked, pages, count, flags, arena, error);

    weft_view latest = {generation_acquire(), NULL, clock_seconds()};
    weft_status status = store_read(&latest, table, asked, pages, count, flags, arena, error);
    generation_release(latest.generation);
    return status;
}

static weft_status view_row(weft_view *view, const weft_table *table, const weft_bytes *key,
                            const weft_row **row, weft_arena *arena, weft_error *error) {
    *row = NULL;
    for (size_t i = 0; i < table->key_count; i++)
        if (!key[i].data)
            return WEFT_OK;
    weft_slice slice = engine_slice_of_row(table, key).rows;
    weft_page page;
    WEFT_TRY(view_read(view, table, &slice, 1, &page, arena, error));
    *row = page.count ? page.rows[0] : NULL;
    return WEFT_OK;
}

const struct weft_view_api view_api = {.size = sizeof view_api, .read = view_read, .row = view_row};
