/* <weft/table.h>: tables, columns, rows and reading. */
#include "host/api/api.h"
#include "host/cql/syntax/parser.h"
#include "host/model/catalog.h"
#include "host/model/clock.h"
#include "host/store/store.h"

static const weft_table *table_find(const char *text) {
    weft_arena arena = {0};
    weft_error ignored;
    parser p = parser_begin(weft_bytes_str(text), &arena, &ignored);
    qualified_name name = parse_qualified_name(&p, "a table");
    const weft_table *table =
        parser_finish(&p) == WEFT_OK && name.keyspace ? catalog_table(name.keyspace, name.name) : NULL;
    weft_arena_free(&arena);
    return table;
}

static uint64_t table_id(const weft_table *table) {
    return table->id;
}

static const char *table_keyspace(const weft_table *table) {
    return table->keyspace;
}

static const char *table_name(const weft_table *table) {
    return table->name;
}

static const char *table_owner(const weft_table *table) {
    return table->owner;
}

static size_t column_count(const weft_table *table) {
    return table->column_count;
}

static size_t partition_key_count(const weft_table *table) {
    return table->partition_count;
}

static size_t key_count(const weft_table *table) {
    return table->key_count;
}

static const weft_column *column_at(const weft_table *table, size_t position) {
    return position < table->column_count ? &table->columns[position] : NULL;
}

const struct weft_table_api table_api = {
    .size = sizeof table_api,
    .find = table_find,
    .id = table_id,
    .keyspace = table_keyspace,
    .name = table_name,
    .owner = table_owner,
    .column_count = column_count,
    .partition_key_count = partition_key_count,
    .key_count = key_count,
    .column = column_at,
    .column_named = table_column_named,
};

static uint32_t column_id(const weft_column *column) {
    return column->id;
}

static const char *column_name(const weft_column *column) {
    return column->name;
}

static const weft_type *column_type(const weft_column *column) {
    return column->type;
}

static weft_role column_role(const weft_column *column) {
    return column->role;
}

const struct weft_column_api column_api = {
    .size = sizeof column_api,
    .id = column_id,
    .name = column_name,
    .type = column_type,
    .role = column_role,
};

static const weft_table *row_table(const weft_row *row) {
    return row->table;
}

static const weft_bytes *row_values(const weft_row *row) {
    return row->values;
}

static bool row_is_static(const weft_row *row) {
    return row->is_static;
}

const struct weft_row_api row_api = {
    .size = sizeof row_api,
    .table = row_table,
    .value = row_value,
    .values = row_values,
    .is_static = row_is_static,
    .next_expiry = row_next_expiry,
};

static weft_status view_read(weft_view *view, const weft_table *table, const weft_slice *slices, size_t count,
                             weft_page *pages, weft_arena *arena, weft_error *error) {
    engine_slice *asked = weft_arena_alloc(arena, sizeof *asked * count);
    for (size_t i = 0; i < count; i++)
        asked[i] = (engine_slice){.rows = slices[i]};
    /* Only a base table's rows are asked when they expire. */
    unsigned flags = table->owner ? 0 : ROW_CELLS;
    if (view)
        return store_read(view, table, asked, pages, count, flags, arena, error);

    weft_view latest = {generation_acquire(), NULL, clock_seconds(), CONSISTENCY_QUORUM};
    weft_status status = store_read(&latest, table, asked, pages, count, flags, arena, error);
    generation_release(latest.generation);
    return status;
}

const struct weft_view_api view_api = {.size = sizeof view_api, .read = view_read};
