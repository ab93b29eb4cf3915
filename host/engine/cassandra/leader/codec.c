/* Each put_ function is followed by the take_ function that reads it back. */
#include "host/engine/cassandra/leader/codec.h"

#include "host/model/catalog.h"

static void put_count(size_t count, weft_buf *out) {
    weft_buf_add_int(out, (int64_t)count, 4);
}

/* Every item takes at least four bytes. */
static size_t take_count(weft_reader *reader) {
    size_t count = (uint32_t)weft_read_int(reader, 4);
    reader->failed |= count > reader->rest.len / 4;
    return reader->failed ? 0 : count;
}

static void put_values(const weft_bytes *values, size_t count, weft_buf *out) {
    put_count(count, out);
    for (size_t i = 0; i < count; i++)
        weft_buf_add_value(out, values[i]);
}

/* The array has room for at least `least`. */
static weft_bytes *take_values(weft_reader *reader, size_t least, size_t *count, weft_arena *arena) {
    *count = take_count(reader);
    weft_bytes *values = WEFT_ARENA_NEW(arena, weft_bytes, *count > least ? *count : least);
    for (size_t i = 0; i < *count; i++)
        values[i] = weft_read_value(reader);
    return values;
}

void values_encode(const weft_table *table, const weft_bytes *values, size_t count, weft_buf *out) {
    weft_buf_add_int(out, (int64_t)table->id, 8);
    put_values(values, count, out);
}

weft_bytes *values_decode(weft_reader *reader, const weft_table **table, weft_arena *arena) {
    uint64_t id = (uint64_t)weft_read_int(reader, 8);
    *table = id ? catalog_table_by_id(id) : metadata_table();
    return take_values(reader, *table ? (*table)->column_count : 0, &(size_t){0}, arena);
}

static void put_cell(const cell *each, weft_buf *out) {
    weft_buf_add_int(out, each->column, 4);
    weft_buf_add_int(out, each->ttl, 4);
    weft_buf_add_value(out, each->path);
    weft_buf_add_value(out, each->value);
    weft_buf_add_int(out, each->timestamp, 8);
    weft_buf_add_int(out, each->expires, 8);
}

static cell take_cell(weft_reader *reader) {
    cell taken = {.column = (uint32_t)weft_read_int(reader, 4)};
    taken.ttl = (int32_t)weft_read_int(reader, 4);
    taken.path = weft_read_value(reader);
    taken.value = weft_read_value(reader);
    taken.timestamp = weft_read_int(reader, 8);
    taken.expires = weft_read_int(reader, 8);
    return taken;
}

void row_encode_cells(const weft_row *row, weft_buf *out) {
    values_encode(row->table, row->values, row->table->key_count, out);
    weft_buf_add_int(out, row->is_static, 1);
    put_cell(&row->marker, out);
    put_count(row->cell_count, out);
    for (size_t i = 0; i < row->cell_count; i++)
        put_cell(&row->cells[i], out);
}

weft_row *row_decode_cells(weft_reader *reader, weft_arena *arena) {
    const weft_table *table = NULL;
    const weft_bytes *key = values_decode(reader, &table, arena);
    bool is_static = weft_read_int(reader, 1);
    weft_row *row = table ? row_new(table, key, is_static, arena) : WEFT_ARENA_NEW(arena, weft_row, 1);
    row->marker = take_cell(reader);
    for (size_t left = take_count(reader); left; left--) {
        cell taken = take_cell(reader);
        if (table && table_column_by_id(table, taken.column))
            WEFT_ARENA_PUSH(arena, row->cells, row->cell_count, taken);
    }
    if (!table || reader->failed)
        return NULL;
    (void)row_resolve(row, 0, arena);
    return row;
}

static void put_row(const weft_row *row, weft_buf *out) {
    row_encode_cells(row, out);
    weft_buf_add_int(out, row->statics != NULL, 1);
    if (row->statics)
        row_encode_cells(row->statics, out);
}

static weft_row *take_row(weft_reader *reader, weft_arena *arena) {
    weft_row *row = row_decode_cells(reader, arena);
    const weft_row *statics = weft_read_int(reader, 1) ? row_decode_cells(reader, arena) : NULL;
    if (row && statics) {
        row->statics = statics;
        (void)row_resolve(row, 0, arena);
    }
    return row;
}

static void put_bound(weft_bound bound, weft_buf *out) {
    put_values(bound.values, bound.count, out);
    weft_buf_add_int(out, bound.exclusive, 1);
}

static weft_bound take_bound(weft_reader *reader, weft_arena *arena) {
    weft_bound bound;
    bound.values = take_values(reader, 0, &bound.count, arena);
    bound.exclusive = weft_read_int(reader, 1);
    return bound;
}

static void put_edit(const edit *change, weft_buf *out) {
    weft_buf_add_int(out, change->op, 1);
    put_cell(&(cell){change->column->id, change->ttl, change->element, change->value, change->timestamp},
             out);
}

static void take_edit(weft_reader *reader, weft_mutation *into, weft_arena *arena) {
    edit_op op = (edit_op)weft_read_int(reader, 1);
    cell taken = take_cell(reader);
    const weft_column *column = into->table ? table_column_by_id(into->table, taken.column) : NULL;
    if (column)
        WEFT_ARENA_PUSH(arena, into->edits, into->edit_count,
                        (edit){column, op, taken.path, taken.value, taken.timestamp, taken.ttl});
}

static void put_mutations(mutation_list list, weft_buf *out) {
    put_count(list.count, out);
    for (size_t i = 0; i < list.count; i++) {
        const weft_mutation *each = list.items[i];
        const weft_table *table = each->table;
        values_encode(table, each->key, mutation_names_row(each) ? table->key_count : table->partition_count,
                      out);
        weft_buf_add_int(out, each->kind, 1);
        weft_buf_add_int(out, each->statics_only, 1);
        weft_buf_add_int(out, each->observed | each->added << 1, 1);
        put_bound(each->start, out);
        put_bound(each->end, out);
        weft_buf_add_int(out, each->timestamp, 8);
        weft_buf_add_int(out, each->ttl, 4);
        put_count(each->edit_count, out);
        for (size_t e = 0; e < each->edit_count; e++)
            put_edit(&each->edits[e], out);
    }
}

static mutation_list take_mutations(weft_reader *reader, weft_arena *arena) {
    mutation_list list = {0};
    for (size_t left = take_count(reader); left; left--) {
        weft_mutation *each = WEFT_ARENA_NEW(arena, weft_mutation, 1);
        each->key = values_decode(reader, &each->table, arena);
        each->kind = (weft_mutation_kind)weft_read_int(reader, 1);
        each->statics_only = weft_read_int(reader, 1);
        int64_t flags = weft_read_int(reader, 1);
        each->observed = flags & 1;
        each->added = flags & 2;
        each->start = take_bound(reader, arena);
        each->end = take_bound(reader, arena);
        each->timestamp = weft_read_int(reader, 8);
        each->ttl = (int32_t)weft_read_int(reader, 4);
        for (size_t edits = take_count(reader); edits; edits--)
            take_edit(reader, each, arena);
        if (each->table)
            WEFT_ARENA_PUSH(arena, list.items, list.count, each);
    }
    return list;
}

static void put_rows(row_list rows, weft_buf *out) {
    put_count(rows.count, out);
    for (size_t i = 0; i < rows.count; i++) {
        const effect *row = &rows.items[i];
        bool is_put = row->kind == EFFECT_PUT_ROW;
        values_encode(row->table, row->values, is_put ? row->table->column_count : row->table->key_count,
                      out);
        weft_buf_add_int(out, is_put, 1);
        weft_buf_add_int(out, row->expires, 8);
    }
}

/* A row of a table that is gone keeps its place, since its position gives each row its stamp. */
static row_list take_rows(weft_reader *reader, weft_arena *arena) {
    row_list rows = {0};
    for (size_t left = take_count(reader); left; left--) {
        effect row = {0};
        row.values = values_decode(reader, &row.table, arena);
        row.kind = weft_read_int(reader, 1) ? EFFECT_PUT_ROW : EFFECT_REMOVE_ROW;
        row.expires = weft_read_int(reader, 8);
        row_list_add(&rows, row, arena);
    }
    return rows;
}

weft_bytes intent_body_encode(const intent_body *self, weft_arena *arena) {
    weft_buf out = {0};
    weft_buf_add_int(&out, RECORD_VERSION, 1);
    weft_buf_add_int(&out, self->term, 8);
    put_mutations(self->part, &out);
    size_t existing = 0;
    for (size_t i = 0; i < self->seen.count; i++)
        existing += self->seen.items[i].before != NULL;
    put_count(existing, &out);
    for (size_t i = 0; i < self->seen.count; i++)
        if (self->seen.items[i].before)
            put_row(self->seen.items[i].before, &out);
    put_mutations(self->rest, &out);
    put_rows(self->rows, &out);
    weft_buf_add_int(&out, self->first_stamp, 8);
    weft_buf_add_int(&out, self->is_guarded, 1);
    weft_buf_add_value(&out, self->description);
    return weft_arena_take(arena, &out);
}

weft_status intent_body_decode(weft_bytes encoded, intent_body *self, weft_arena *arena, weft_error *error) {
    weft_reader reader = record_reader(encoded);
    *self = (intent_body){.term = weft_read_int(&reader, 8)};
    self->part = take_mutations(&reader, arena);
    for (size_t left = take_count(&reader); left; left--) {
        weft_row *row = take_row(&reader, arena);
        if (row)
            WEFT_ARENA_PUSH(arena, self->seen.items, self->seen.count, (row_pair){row, row});
    }
    self->rest = take_mutations(&reader, arena);
    self->rows = take_rows(&reader, arena);
    self->first_stamp = weft_read_int(&reader, 8);
    self->is_guarded = reader.rest.len && weft_read_int(&reader, 1); /* Release 0.1 wrote no more. */
    self->description = reader.rest.len ? weft_read_value(&reader) : WEFT_NULL;
    return record_check(&reader, "an intent", error);
}
