#include "host/engine/embedded/keys.h"

#include "host/engine/prefix.h"
#include "host/model/catalog.h"
#include "host/model/sortable.h"

void key_of_table(uint64_t table_id, enum key_space space, weft_buf *out) {
    weft_buf_add_int(out, (int64_t)table_id, TABLE_ID_WIDTH);
    weft_buf_add_int(out, space, 1);
}

/* Partitions are told apart, and ordered within a token, by their bytes and not by their types. */
void key_of_partition(const weft_table *table, const weft_bytes *key, weft_buf *out) {
    weft_buf composite = {0};
    weft_bytes serialized = key[0];
    if (table->partition_count > 1) {
        partition_key_serialize(table, key, &composite);
        serialized = weft_buf_bytes(&composite);
    }
    key_of_table(table->id, SPACE_ROWS, out);
    catalog_partitioner()->sortable(serialized, out);
    sortable_encode(type_scalar(WEFT_BLOB), serialized, false, out);
    weft_buf_free(&composite);
}

static void add_clustering(const weft_table *table, const weft_bytes *values, size_t count, weft_buf *out) {
    weft_buf_add_int(out, PLACE_ROW, 1);
    for (size_t i = 0; i < count; i++) {
        const weft_column *column = &table->columns[table->partition_count + i];
        sortable_encode(column->type, values[i], column->descending, out);
    }
}

void key_of_row(const weft_table *table, const weft_bytes *key, bool is_static, weft_buf *out) {
    key_of_partition(table, key, out);
    if (is_static)
        weft_buf_add_int(out, PLACE_STATIC, 1);
    else
        add_clustering(table, key + table->partition_count, table->key_count - table->partition_count, out);
}

void key_of_bound(const weft_table *table, weft_bound bound, bool is_end, weft_buf *out) {
    add_clustering(table, bound.values, bound.count, out);
    if (bound.exclusive != is_end)
        prefix_advance(out);
}

void key_of_token(const weft_table *table, weft_bytes token, bool beyond, weft_buf *out) {
    const partitioner *chosen = catalog_partitioner();
    key_of_table(table->id, SPACE_ROWS, out);
    if (chosen->sortable_width)
        chosen->sortable_token(token, out);
    else
        sortable_encode(type_scalar(WEFT_BLOB), token, false, out);
    if (beyond)
        prefix_advance(out);
}

void key_of_cell(const weft_table *table, const large_column *large, weft_bytes path, weft_buf *out) {
    key_of_table(table->id, SPACE_LARGE, out);
    weft_buf_add_int(out, large->stored_column, 4);
    weft_buf_add(out, weft_bytes_of(large->serial, sizeof large->serial));
    if (path.data)
        sortable_encode(column_path_type(table_column_by_id(table, large->column)), path, false, out);
}

key_range key_range_of_table(uint64_t table_id, weft_arena *arena) {
    return key_range_of(weft_arena_int(arena, (int64_t)table_id, TABLE_ID_WIDTH), arena);
}

key_range key_range_of(weft_bytes prefix, weft_arena *arena) {
    weft_buf end = {0};
    weft_buf_add(&end, prefix);
    prefix_advance(&end);
    return (key_range){weft_arena_copy(arena, prefix), weft_arena_take(arena, &end)};
}

size_t key_decode_partition(const weft_table *table, weft_bytes key, weft_bytes *values, weft_arena *arena) {
    weft_reader reader = {key, false};
    weft_read(&reader, TABLE_PREFIX_WIDTH + catalog_partitioner()->sortable_width);
    weft_bytes serialized = sortable_decode(type_scalar(WEFT_BLOB), false, &reader, arena);
    if (reader.failed || !partition_key_split(table, serialized, values))
        return 0;
    return key.len - reader.rest.len;
}

weft_row *key_decode_row(const weft_table *table, weft_bytes key, size_t *prefix_len, weft_arena *arena) {
    weft_row *row = row_new(table, NULL, false, arena);
    *prefix_len = key_decode_partition(table, key, row->values, arena);
    weft_reader reader = {key, !*prefix_len};
    weft_read(&reader, *prefix_len);
    row->is_static = weft_read_int(&reader, 1) == PLACE_STATIC;
    for (size_t i = table->partition_count; !row->is_static && i < table->key_count; i++)
        row->values[i] =
            sortable_decode(table->columns[i].type, table->columns[i].descending, &reader, arena);
    return reader.failed || reader.rest.len ? NULL : row;
}

static size_t shared_length(weft_bytes a, weft_bytes b) {
    size_t len = 0, most = a.len < b.len ? a.len : b.len;
    while (len + 8 <= most && memcmp(a.data + len, b.data + len, 8) == 0)
        len += 8;
    while (len < most && a.data[len] == b.data[len])
        len++;
    return len;
}

weft_row *key_decode_next(key_decoder *self, const weft_table *table, weft_bytes key, weft_arena *arena) {
    if (!self->ends) {
        self->ends = WEFT_ARENA_NEW(arena, size_t, table->key_count);
        self->values = WEFT_ARENA_NEW(arena, weft_bytes, table->key_count);
    }
    size_t shared = shared_length(self->key, key), at = table->partition_count, *ends = self->ends;
    self->key = WEFT_NULL;
    if (!shared || shared < ends[at - 1]) {
        size_t prefix_len = key_decode_partition(table, key, self->values, arena);
        if (!prefix_len || prefix_len == key.len || key.data[prefix_len] == PLACE_STATIC)
            return key_decode_row(table, key, &prefix_len, arena);
        ends[at - 1] = prefix_len + 1;
        shared = 0;
    }
    while (shared && at < table->key_count && ends[at] <= shared)
        at++;
    weft_reader reader = {key, false};
    for (weft_read(&reader, ends[at - 1]); at < table->key_count; at++) {
        const weft_column *column = &table->columns[at];
        self->values[at] = sortable_decode(column->type, column->descending, &reader, arena);
        ends[at] = key.len - reader.rest.len;
    }
    if (reader.failed || reader.rest.len)
        return NULL;
    self->key = table_has_clustering(table) ? weft_arena_copy(arena, key) : WEFT_NULL;
    return row_new(table, self->values, false, arena);
}
