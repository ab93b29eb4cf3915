/* Definitions as bytes. Each put_ function is followed by the take_ function that reads it back. */
#include "host/model/schema_codec.h"

#include "host/model/dropped.h"
#include "host/model/value.h"

/* A definition is in the earliest format that can hold it. */
enum { FIRST_FORMAT = 1, SECOND_FORMAT = 2 /* With vectors, and the times of drops. */ };
enum definition_tag { TAG_KEYSPACE = 1, TAG_TYPE = 2, TAG_TABLE = 3 };

typedef struct decoder {
    weft_reader in;
    weft_arena *arena;
    int format;
} decoder;

static void require(decoder *d, bool holds) {
    d->in.failed |= !holds;
}

static void put_name(const char *name, weft_buf *out) {
    weft_buf_add_value(out, weft_bytes_str(name));
}

static const char *take_optional_name(decoder *d) {
    return (const char *)weft_arena_copy(d->arena, weft_read_value(&d->in)).data;
}

static const char *take_name(decoder *d) {
    const char *name = take_optional_name(d);
    require(d, name);
    return name ? name : "";
}

static void put_count(size_t count, weft_buf *out) {
    weft_buf_add_int(out, (int64_t)count, 4);
}

/* Every item takes at least four bytes, so damage cannot ask for much more memory than its size. */
static size_t take_count(decoder *d) {
    size_t count = (uint32_t)weft_read_int(&d->in, 4);
    require(d, count <= d->in.rest.len / 4);
    return d->in.failed ? 0 : count;
}

static const weft_type *take_type(decoder *d) {
    const weft_type *type = type_decode(&d->in, d->arena);
    return type ? type : type_scalar(WEFT_BLOB);
}

static void put_names(const char *const *names, size_t count, weft_buf *out) {
    put_count(count, out);
    for (size_t i = 0; i < count; i++)
        put_name(names[i], out);
}

static const char *const *take_names(decoder *d, size_t *count) {
    *count = take_count(d);
    const char **names = WEFT_ARENA_NEW(d->arena, const char *, *count);
    for (size_t i = 0; i < *count; i++)
        names[i] = take_name(d);
    return names;
}

static void put_options(const schema_option *options, size_t count, weft_buf *out) {
    put_count(count, out);
    for (size_t i = 0; i < count; i++) {
        put_name(options[i].name, out);
        type_encode(options[i].type, out);
        weft_buf_add_value(out, options[i].value);
    }
}

static const schema_option *take_options(decoder *d, size_t *count) {
    *count = take_count(d);
    schema_option *options = WEFT_ARENA_NEW(d->arena, schema_option, *count);
    for (size_t i = 0; i < *count; i++) {
        options[i].name = take_name(d);
        options[i].type = take_type(d);
        options[i].value = weft_read_value(&d->in);
        weft_error unused;
        require(d, value_validate(options[i].type, options[i].value, &unused) == WEFT_OK);
    }
    return options;
}

static void put_column(const weft_column *column, weft_buf *out) {
    put_name(column->name, out);
    weft_buf_add_int(out, column->id, 4);
    weft_buf_add_int(out, column->role, 1);
    weft_buf_add_int(out, column->descending, 1);
    type_encode(column->type, out);
}

static weft_column take_column(decoder *d, uint32_t next_id) {
    weft_column column = {take_name(d)};
    column.id = (uint32_t)weft_read_int(&d->in, 4);
    uint8_t role = (uint8_t)weft_read_int(&d->in, 1);
    require(d, column.id > 0 && column.id < next_id && role <= WEFT_REGULAR);
    column.role = (weft_role)role;
    column.descending = weft_read_int(&d->in, 1) != 0;
    column.type = take_type(d);
    return column;
}

static void put_columns(const weft_column *columns, size_t count, weft_buf *out) {
    put_count(count, out);
    for (size_t i = 0; i < count; i++)
        put_column(&columns[i], out);
}

static const weft_column *take_columns(decoder *d, uint32_t next_id, size_t *count) {
    *count = take_count(d);
    weft_column *columns = WEFT_ARENA_NEW(d->arena, weft_column, *count);
    for (size_t i = 0; i < *count; i++)
        columns[i] = take_column(d, next_id);
    return columns;
}

void schema_encode_drop(const dropped_column *drop, weft_buf *out) {
    put_column(&drop->column, out);
    weft_buf_add_int(out, drop->timestamp, 8);
    weft_buf_add_int(out, drop->spares, 1);
}

static void take_drop(decoder *d, weft_table *table) {
    dropped_column drop = {take_column(d, table->next_column_id), NO_TIMESTAMP};
    if (d->format >= SECOND_FORMAT) {
        drop.timestamp = weft_read_int(&d->in, 8);
        drop.spares = weft_read_int(&d->in, 1) != 0;
    }
    if (!d->in.failed)
        dropped_add(table, drop);
}

weft_status schema_decode_drop(weft_bytes encoded, weft_table *table, weft_arena *arena, weft_error *error) {
    decoder d = {{encoded}, arena, SECOND_FORMAT};
    take_drop(&d, table);
    if (d.in.failed || d.in.rest.len)
        return weft_fail(error, WEFT_FAILED, "the record of a dropped column of %s is damaged",
                         table->full_name);
    return WEFT_OK;
}

static bool needs_second_format(const weft_table *table) {
    for (size_t i = 0; i < table->column_count; i++)
        if (type_holds_vector(table->columns[i].type))
            return true;
    for (const dropped_column *each = table->dropped; each; each = each->older)
        if (type_holds_vector(each->column.type))
            return true;
    return dropped_has_times(table->dropped);
}

/* Oldest first. */
static void put_drops(const weft_table *table, weft_buf *out) {
    size_t count = 0;
    for (const dropped_column *each = table->dropped; each; each = each->older)
        count++;
    put_count(count, out);
    const dropped_column **drops = WEFT_NEW(const dropped_column *, count + 1);
    drops[0] = table->dropped;
    for (size_t i = 0; i < count; i++)
        drops[i + 1] = drops[i]->older;
    for (bool timed = needs_second_format(table); count--;) {
        if (timed)
            schema_encode_drop(drops[count], out);
        else
            put_column(&drops[count]->column, out);
    }
    free(drops);
}

static void put_indexes(const table_index *indexes, size_t count, weft_buf *out) {
    put_count(count, out);
    for (size_t i = 0; i < count; i++) {
        const weft_index_statement *index = &indexes[i].statement;
        put_name(index->name, out);
        put_name(indexes[i].claimant, out);
        put_name(index->class_name, out);
        put_names(index->targets, index->target_count, out);
        put_names(index->option_names, index->option_count, out);
        put_names(index->option_values, index->option_count, out);
    }
}

static const table_index *take_indexes(decoder *d, size_t *count) {
    *count = take_count(d);
    table_index *indexes = WEFT_ARENA_NEW(d->arena, table_index, *count);
    for (size_t i = 0; i < *count; i++) {
        weft_index_statement *index = &indexes[i].statement;
        size_t value_count;
        index->name = take_name(d);
        indexes[i].claimant = take_optional_name(d);
        index->class_name = take_optional_name(d);
        index->targets = take_names(d, &index->target_count);
        index->option_names = take_names(d, &index->option_count);
        index->option_values = take_names(d, &value_count);
        require(d, value_count == index->option_count);
    }
    return indexes;
}

static void put_table(const weft_table *table, weft_buf *out) {
    weft_buf_add_int(out, (int64_t)table->id, 8);
    weft_buf_add(out, weft_bytes_of(table->uuid, sizeof table->uuid));
    put_name(table->keyspace, out);
    put_name(table->name, out);
    put_name(table->owner, out);
    weft_buf_add_int(out, (int64_t)table->base_id, 8);
    weft_buf_add_int(out, table->next_column_id, 4);
    put_columns(table->columns, table->column_count, out);
    put_drops(table, out);
    put_options(table->options, table->option_count, out);
    put_indexes(table->indexes, table->index_count, out);
}

static void take_table(decoder *d, weft_table *table) {
    table->id = (uint64_t)weft_read_int(&d->in, 8);
    weft_bytes uuid = weft_read(&d->in, sizeof table->uuid);
    if (uuid.data)
        memcpy(table->uuid, uuid.data, uuid.len);
    table->keyspace = take_name(d);
    table->name = take_name(d);
    table->owner = take_optional_name(d);
    table->base_id = (uint64_t)weft_read_int(&d->in, 8);
    table->next_column_id = (uint32_t)weft_read_int(&d->in, 4);
    require(d, table->next_column_id <= COLUMN_ID_LIMIT + 1);
    table->columns = take_columns(d, table->next_column_id, &table->column_count);
    require(d, table->column_count > 0 && table->columns[0].role == WEFT_PARTITION_KEY);
    for (size_t left = take_count(d); left; left--)
        take_drop(d, table);
    table->options = take_options(d, &table->option_count);
    table->indexes = take_indexes(d, &table->index_count);
}

void schema_encode(const weft_ddl *step, weft_buf *out) {
    bool second =
        step->after ? needs_second_format(step->after) : step->type && type_holds_vector(step->type);
    weft_buf_add_int(out, second ? SECOND_FORMAT : FIRST_FORMAT, 1);
    if (step->after) {
        weft_buf_add_int(out, TAG_TABLE, 1);
        put_table(step->after, out);
    } else if (step->type) {
        weft_buf_add_int(out, TAG_TYPE, 1);
        type_encode(step->type, out);
    } else {
        weft_buf_add_int(out, TAG_KEYSPACE, 1);
        put_name(step->keyspace->name, out);
        put_options(step->keyspace->options, step->keyspace->option_count, out);
    }
}

weft_status schema_decode(weft_bytes encoded, weft_ddl *step, weft_arena *arena, weft_error *error) {
    decoder d = {{encoded}, arena};
    d.format = (uint8_t)weft_read_int(&d.in, 1);
    if (!d.in.failed && (d.format < FIRST_FORMAT || d.format > SECOND_FORMAT))
        return weft_fail(error, WEFT_FAILED,
                         "a schema definition is in format %d, and this weft reads up to %d: use the release "
                         "that wrote it, or a later one",
                         d.format, SECOND_FORMAT);

    int64_t tag = weft_read_int(&d.in, 1);
    keyspace space = {0};
    weft_table table = {0};
    const weft_type *type = NULL;
    if (tag == TAG_KEYSPACE) {
        space.name = take_name(&d);
        space.options = take_options(&d, &space.option_count);
    } else if (tag == TAG_TABLE) {
        take_table(&d, &table);
    } else {
        type = take_type(&d);
        require(&d, tag == TAG_TYPE && type->kind == WEFT_UDT);
    }
    if (d.in.failed || d.in.rest.len)
        return weft_fail(error, WEFT_FAILED, "a schema definition of %zu bytes is damaged", encoded.len);

    if (type) {
        *step = (weft_ddl){WEFT_CREATE_TYPE, type->keyspace, .type = type};
    } else if (tag == TAG_TABLE) {
        weft_table *sealed = table_seal(&table);
        *step = (weft_ddl){WEFT_CREATE_TABLE, sealed->keyspace, .after = sealed};
    } else {
        const keyspace *sealed = keyspace_seal(&space);
        *step = (weft_ddl){WEFT_CREATE_KEYSPACE, sealed->name, .keyspace = sealed};
    }
    return WEFT_OK;
}
