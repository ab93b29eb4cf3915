/* Writing and reading the keys and names of cells. */
#include "host/cells/name.h"

#include "host/model/token.h"
#include "host/model/value.h"
#include "host/model/value_text.h"

#include <utf8proc.h>

/* A static cell's raw name begins with this, which can be no component's length. */
enum { STATIC_PREFIX = 0xffff };

static bool is_string(const weft_type *type) {
    return type->kind == WEFT_TEXT || type->kind == WEFT_ASCII;
}

const weft_type *cell_value_type(const cell_name *name) {
    const weft_type *type = name->column ? name->column->type : NULL;
    if (!type || type->frozen)
        return type;
    if (type->kind == WEFT_SET)
        return NULL;
    return type->parameters[type->kind == WEFT_UDT ? (size_t)weft_bytes_int(name->path) : type->count - 1];
}

const weft_type *cell_path_type(const weft_type *type) {
    if (type->kind == WEFT_UDT || type->kind == WEFT_LIST)
        return type_scalar(type->kind == WEFT_UDT ? WEFT_SMALLINT : WEFT_TIMEUUID);
    return type->parameters[0];
}

/* Besides colons, escapes what a terminal would act on and what an editor would trim. */
static void add_escaped(weft_bytes text, weft_buf *out) {
    for (size_t at = 0, end; at < text.len; at = end) {
        utf8proc_int32_t character;
        utf8proc_ssize_t len = utf8proc_iterate(text.data + at, text.len - at, &character);
        end = at + (len > 0 ? len : 1);
        utf8proc_category_t category = len > 0 ? utf8proc_category(character) : UTF8PROC_CATEGORY_CC;
        bool is_hidden = (category >= UTF8PROC_CATEGORY_ZL && category <= UTF8PROC_CATEGORY_CF) ||
                         (character == ' ' && (at == 0 || end == text.len));
        weft_buf_add_str(out, character == ':' || character == '\\' ? "\\" : NULL);
        for (size_t i = at; i < end; i++)
            weft_buf_printf(out, is_hidden ? "\\x%02x" : "%c", text.data[i]);
    }
}

weft_status component_read(const weft_type *type, weft_bytes text, weft_bytes *value, weft_arena *arena,
                           weft_error *error) {
    bool is_hex = weft_bytes_has_prefix(text, weft_bytes_str("0x"));
    *value = weft_arena_copy(arena, text);
    if (!is_string(type))
        WEFT_TRY(value_from_text(is_hex ? type_scalar(WEFT_BLOB) : type, text, value, arena, error));
    return value_normalize(type, value, arena, error);
}

/* A string as it is, even one that is not UTF-8. Any other value as text if that reads back as the same
 * bytes, and otherwise hex. */
static void add_component(const weft_type *type, weft_bytes value, weft_buf *out) {
    if (is_string(type)) {
        add_escaped(value, out);
        return;
    }
    weft_buf text = {0};
    weft_arena arena = {0};
    weft_bytes again;
    weft_error ignored;
    value_text(type, value, &text);
    if (component_read(type, weft_buf_bytes(&text), &again, &arena, &ignored) == WEFT_OK &&
        weft_bytes_equal(again, value))
        add_escaped(weft_buf_bytes(&text), out);
    else
        value_text(type_scalar(WEFT_BLOB), value, out);
    weft_arena_free(&arena);
    weft_buf_free(&text);
}

/* A key cannot be null, so a derived table puts a boolean X_is_set before a key column X that can. */
static bool is_presence_flag(const weft_table *table, size_t position) {
    if (!table->owner || position + 1 >= table->key_count ||
        table->columns[position].type->kind != WEFT_BOOLEAN)
        return false;
    const char *flag = table->columns[position].name, *flagged = table->columns[position + 1].name;
    return !strncmp(flag, flagged, strlen(flagged)) && !strcmp(flag + strlen(flagged), "_is_set");
}

/* Appends the key values from `first` to before `end`, each followed by a colon. */
static void add_key_values(const cell_name *name, size_t first, size_t end, weft_buf *out) {
    for (size_t i = first; i < end; i++) {
        if (is_presence_flag(name->table, i))
            continue;
        if (i && is_presence_flag(name->table, i - 1) && !weft_bytes_int(name->key[i - 1]))
            weft_buf_add_str(out, "\\N");
        else if (name->key[i].data)
            add_component(name->table->columns[i].type, name->key[i], out);
        weft_buf_add_str(out, ":");
    }
}

void cell_key_write(const cell_name *name, cell_form form, weft_buf *out) {
    weft_buf key = {0};
    if (form == FORM_RAW) {
        partition_key_serialize(name->table, name->key, &key);
        hex_encode(weft_buf_bytes(&key), out);
    } else {
        add_key_values(name, 0, name->table->partition_count, &key);
        weft_buf_add(out, weft_bytes_of(key.data, key.len ? key.len - 1 : 0));
    }
    weft_buf_free(&key);
}

static void write_raw_name(const cell_name *name, weft_buf *out) {
    weft_buf composite = {0};
    if (name->column && name->column->role == WEFT_STATIC)
        weft_buf_add_int(&composite, STATIC_PREFIX, 2);
    for (size_t i = name->table->partition_count; i < name->table->key_count; i++)
        composite_add(name->key[i], &composite);
    composite_add(weft_bytes_str(name->column ? name->column->name : ""), &composite);
    if (name->path.data)
        composite_add(name->path, &composite);
    hex_encode(weft_buf_bytes(&composite), out);
    weft_buf_free(&composite);
}

void cell_name_write(const cell_name *name, cell_form form, weft_buf *out) {
    if (form == FORM_RAW) {
        write_raw_name(name, out);
        return;
    }
    add_key_values(name, name->table->partition_count, name->table->key_count, out);
    if (!name->column)
        return;
    add_escaped(weft_bytes_str(name->column->name), out);
    if (!name->path.data)
        return;
    const weft_type *type = name->column->type;
    size_t field = (size_t)weft_bytes_int(name->path);
    weft_buf_add_str(out, ":");
    if (type->kind == WEFT_UDT && field < type->count)
        add_escaped(weft_bytes_str(type->fields[field]), out);
    else
        add_component(cell_path_type(type), name->path, out);
}

/* A key or name taken apart: unescaped text in the classic form, and bytes in the raw one. */
typedef struct components {
    weft_bytes *items;
    size_t count;
    cell_form form;
    weft_arena *arena;
} components;

static weft_status split_classic(weft_bytes text, components *parts, weft_error *error) {
    weft_buf part = {0};
    weft_reader reader = {text};
    while (reader.rest.len && !reader.failed) {
        int64_t byte = weft_read_int(&reader, 1);
        if (byte == ':') {
            WEFT_ARENA_PUSH(parts->arena, parts->items, parts->count, weft_arena_take(parts->arena, &part));
        } else if (byte != '\\' || (byte = weft_read_int(&reader, 1)) == ':' || byte == '\\') {
            weft_buf_add_int(&part, byte, 1);
        } else if (byte != 'x' || !hex_decode(weft_read(&reader, 2), &part)) {
            reader.failed = true;
        }
    }
    WEFT_ARENA_PUSH(parts->arena, parts->items, parts->count, weft_arena_take(parts->arena, &part));
    if (reader.failed)
        return weft_fail(error, WEFT_INVALID,
                         "%s has an escape other than \\:, \\\\ or \\x and two hex digits",
                         text_excerpt(text, parts->arena));
    return WEFT_OK;
}

static weft_bytes bytes_of_hex(weft_bytes text, weft_arena *arena) {
    weft_buf bytes = {0};
    bool ok = hex_decode(text, &bytes);
    weft_bytes decoded = weft_arena_take(arena, &bytes);
    return ok ? decoded : WEFT_NULL;
}

static bool split_raw_name(weft_bytes text, components *parts) {
    weft_reader reader = {bytes_of_hex(text, parts->arena)};
    if (weft_bytes_has_prefix(reader.rest, weft_bytes_str("\xff\xff")))
        weft_read(&reader, 2);
    do
        WEFT_ARENA_PUSH(parts->arena, parts->items, parts->count, composite_read(&reader));
    while (reader.rest.len && !reader.failed);
    return !reader.failed;
}

static weft_status read_part(const components *parts, size_t index, const weft_column *column,
                             const weft_type *type, weft_bytes *value, weft_error *error) {
    *value = parts->items[index];
    weft_status status = parts->form == FORM_RAW ? value_normalize(type, value, parts->arena, error)
                                                 : component_read(type, *value, value, parts->arena, error);
    return status == WEFT_OK ? WEFT_OK : weft_fail(error, status, "%s: %s", column->name, error->message);
}

static weft_status read_key(cell_name *name, weft_bytes text, cell_form form, weft_arena *arena,
                            weft_error *error) {
    const weft_table *table = name->table;
    components parts = {.form = form, .arena = arena};
    if (form == FORM_CLASSIC) {
        WEFT_TRY(split_classic(text, &parts, error));
    } else if (partition_key_split(table, bytes_of_hex(text, arena), name->key)) {
        parts.items = name->key;
        parts.count = table->partition_count;
    }
    if (parts.count != table->partition_count)
        return weft_fail(
            error, WEFT_INVALID, "the RowKey %s is not the %zu value%s of the partition key of %s, %s",
            text_excerpt(text, arena), table->partition_count, table->partition_count == 1 ? "" : "s",
            table->full_name, form == FORM_RAW ? "in hex like the cell's name" : "with colons between");
    for (size_t i = 0; i < parts.count; i++)
        WEFT_TRY(read_part(&parts, i, &table->columns[i], table->columns[i].type, &name->key[i], error));
    return WEFT_OK;
}

static weft_status read_path(cell_name *name, const components *parts, weft_error *error) {
    const weft_type *type = name->column->type;
    weft_bytes part = parts->items[parts->count - 1];
    if (type->kind != WEFT_UDT) {
        WEFT_TRY(read_part(parts, parts->count - 1, name->column, cell_path_type(type), &name->path, error));
        if (type->kind == WEFT_LIST && !name->path.len)
            return weft_fail(error, WEFT_INVALID, "%s: a list's element is named by a timeuuid",
                             name->column->name);
        return WEFT_OK;
    }
    for (size_t i = 0; i < type->count; i++) {
        name->path = weft_arena_int(parts->arena, (int64_t)i, 2);
        if (weft_bytes_equal(part, parts->form == FORM_RAW ? name->path : weft_bytes_str(type->fields[i])))
            return WEFT_OK;
    }
    return weft_fail(error, WEFT_INVALID, "type %s has no field %s", type->name,
                     text_excerpt(part, parts->arena));
}

static weft_status read_column(cell_name *name, weft_bytes part, weft_arena *arena, weft_error *error) {
    if (!part.len)
        return WEFT_OK;
    if (memchr(part.data, 0, part.len) || value_validate(type_scalar(WEFT_TEXT), part, error) != WEFT_OK)
        return weft_fail(error, WEFT_INVALID, "%s is no column's name", text_excerpt(part, arena));
    name->column = table_column_named(name->table, (const char *)weft_arena_copy(arena, part).data, error);
    if (name->column && name->column->position < name->table->key_count)
        return weft_fail(error, WEFT_INVALID, "%s is part of the key, so it has no cell", name->column->name);
    return name->column ? WEFT_OK : WEFT_INVALID;
}

static weft_status read_name(cell_name *name, const components *parts, weft_error *error) {
    const weft_table *table = name->table;
    size_t depth = table->key_count - table->partition_count;
    if (parts->count > depth)
        WEFT_TRY(read_column(name, parts->items[depth], parts->arena, error));
    bool has_path = name->column && !name->column->type->frozen;
    if (parts->count != depth + 1 + has_path)
        return weft_fail(
            error, WEFT_INVALID,
            "the name has %zu parts, and needs %zu: one for each clustering column, then the column%s",
            parts->count, depth + 1 + has_path, has_path ? ", then the element" : "");

    bool is_static = name->column && name->column->role == WEFT_STATIC;
    for (size_t i = 0; i < depth; i++) {
        const weft_column *column = &table->columns[table->partition_count + i];
        if (!is_static)
            WEFT_TRY(read_part(parts, i, column, column->type, &name->key[column->position], error));
        else if (parts->items[i].len)
            return weft_fail(error, WEFT_INVALID, "%s is static, so its clustering values must be empty",
                             name->column->name);
    }
    return has_path ? read_path(name, parts, error) : WEFT_OK;
}

weft_status cell_name_read(const weft_table *table, weft_bytes key_text, weft_bytes name_text,
                           cell_name *name, weft_arena *arena, weft_error *error) {
    *name = (cell_name){table, WEFT_ARENA_NEW(arena, weft_bytes, table->key_count)};

    /* A classic name is empty, has a colon or is a column's, so it is never taken for a raw one. */
    components parts = {.form = FORM_RAW, .arena = arena};
    const char *whole = (const char *)weft_arena_copy(arena, name_text).data;
    if (!split_raw_name(name_text, &parts) || table_column_named(table, whole, NULL)) {
        parts = (components){.form = FORM_CLASSIC, .arena = arena};
        WEFT_TRY(split_classic(name_text, &parts, error));
    }
    WEFT_TRY(read_name(name, &parts, error));
    return read_key(name, key_text, parts.form, arena, error);
}
