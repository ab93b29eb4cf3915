/* Reading values from JSON. As in Cassandra, a value of any type may be given inside a string. */
#include "host/model/value_json.h"

#include "host/model/elements.h"
#include "host/model/number.h"
#include "host/model/scalar.h"
#include "host/model/value.h"
#include "host/model/value_text.h"

#include <ctype.h>
#include <float.h>
#include <jansson.h>

/* Two things would not come through Jansson, so they are rewritten on the way in. A number that a double
 * may not hold exactly is put in quotes. And since a key cannot hold NUL, the characters 0 and 1 both
 * become the character 1 and then their digit, which unescaped() undoes. */

static const char *copy_string(const char *at, weft_buf *out) {
    weft_buf_add_int(out, *at++, 1);
    while (*at && *at != '"') {
        bool is_low = !strncmp(at, "\\u000", 5) && (at[5] == '0' || at[5] == '1');
        size_t len = *at == '\\' && at[1] ? 2 : 1;
        weft_buf_add(out, is_low ? weft_bytes_str("\\u0001") : weft_bytes_of(at, len));
        at += is_low ? 5 : len;
    }
    weft_buf_add(out, weft_bytes_of(at, *at != 0));
    return at + (*at != 0);
}

static const char *copy_number(const char *at, weft_buf *out) {
    size_t len = strspn(at, "0123456789+-.eE"), mantissa = strspn(at, "0123456789-.");
    const char *quote = mantissa > DBL_DIG || len - mantissa > strlen("e99") ? "\"" : "";
    weft_buf_printf(out, "%s%.*s%s", quote, (int)len, at, quote);
    return at + len;
}

static weft_status load(weft_bytes json, json_t **node, weft_arena *arena, weft_error *error) {
    if (memchr(json.data, 0, json.len))
        return weft_fail(error, WEFT_INVALID, "the JSON does not parse: write a NUL as \\u0000");
    weft_buf exact = {0};
    for (const char *at = (const char *)weft_arena_copy(arena, json).data; *at;) {
        if (*at == '"')
            at = copy_string(at, &exact);
        else if (*at == '-' || isdigit((uint8_t)*at))
            at = copy_number(at, &exact);
        else
            weft_buf_add_int(&exact, *at++, 1);
    }
    json_error_t fault;
    *node = json_loads(weft_buf_str(&exact), JSON_DECODE_ANY, &fault);
    weft_buf_free(&exact);
    return *node ? WEFT_OK : weft_fail(error, WEFT_INVALID, "the JSON does not parse: %s", fault.text);
}

static weft_bytes unescaped(const char *text, weft_arena *arena) {
    uint8_t *bytes = weft_arena_alloc(arena, strlen(text) + 1);
    size_t len = 0;
    for (; *text; text++)
        bytes[len++] = *text == 1 ? *++text - '0' : *text;
    return weft_bytes_of(bytes, len);
}

static weft_status mismatch(const weft_type *type, const char *wanted, weft_arena *arena, weft_error *error) {
    return weft_fail(error, WEFT_INVALID, "a value of type %s must be a JSON %s", type_text(type, arena),
                     wanted);
}

/* The column or field that an object's key names: letter case counts only inside double quotes. */
static const char *name_of(const char *key, weft_arena *arena) {
    size_t len = strlen(key);
    if (len >= 2 && key[0] == '"' && key[len - 1] == '"')
        return (const char *)weft_arena_copy(arena, weft_bytes_of(key + 1, len - 2)).data;
    char *name = (char *)weft_arena_str(arena, key);
    for (size_t i = 0; i < len; i++)
        name[i] = (char)tolower((uint8_t)name[i]);
    return name;
}

static weft_status convert(const weft_type *type, json_t *node, weft_bytes *value, weft_arena *arena,
                           weft_error *error);

/* A string is opened once. Opening what it holds again would never end for a number that load() quotes. */
static weft_status convert_string(const weft_type *type, weft_bytes text, weft_bytes *value,
                                  weft_arena *arena, weft_error *error) {
    if (!text.len && (type->kind == WEFT_VARINT || type->kind == WEFT_BLOB))
        return mismatch(type, "string that is not empty", arena, error);
    if (!text.len && (type->kind == WEFT_BOOLEAN || type->kind == WEFT_DURATION))
        text = weft_bytes_str(type->kind == WEFT_BOOLEAN ? "false" : "0s");
    if (scalar_of(type->kind))
        return value_from_text(type, text, value, arena, error);
    json_t *node;
    WEFT_TRY(load(text, &node, arena, error));
    weft_status status = json_is_string(node) ? mismatch(type, "array or object", arena, error)
                                              : convert(type, node, value, arena, error);
    json_decref(node);
    return status;
}

static weft_status convert_scalar(const weft_type *type, json_t *node, weft_bytes *value, weft_arena *arena,
                                  weft_error *error) {
    bool takes_bare = scalar_of(type->kind)->written->bare_in_json || type->kind == WEFT_TIMESTAMP;
    if (!takes_bare || json_is_array(node) || json_is_object(node))
        return mismatch(type, takes_bare ? "string, number or boolean" : "string", arena, error);
    /* Cassandra's parser makes these another class of number, which its timestamps do not take. */
    if (type->kind == WEFT_TIMESTAMP && json_is_integer(node) &&
        json_integer_value(node) == (int32_t)json_integer_value(node))
        return mismatch(type, "string if it is this near 1970", arena, error);
    weft_buf text = {0};
    if (json_is_integer(node))
        weft_buf_printf(&text, "%" JSON_INTEGER_FORMAT, json_integer_value(node));
    else if (json_is_real(node))
        real_format(real_write((uint8_t[8]){0}, json_real_value(node), 8), &text);
    else
        weft_buf_add_str(&text, json_is_true(node) ? "true" : "false");
    return value_from_text(type, weft_arena_take(arena, &text), value, arena, error);
}

static weft_status convert_array(const weft_type *type, json_t *node, weft_values *all, weft_arena *arena,
                                 weft_error *error) {
    if (!json_is_array(node))
        return mismatch(type, "array", arena, error);
    all->count = json_array_size(node);
    if (type->kind == WEFT_TUPLE && all->count != type->count)
        return mismatch(type, weft_arena_printf(arena, "array of %zu items", type->count), arena, error);
    all->items = WEFT_ARENA_NEW(arena, weft_bytes, all->count);
    for (size_t i = 0; i < all->count; i++) {
        WEFT_TRY(convert(elements_type(type, i), json_array_get(node, i), &all->items[i], arena, error));
        if (!all->items[i].data && type->kind == WEFT_LIST)
            return weft_fail(error, WEFT_INVALID, "a collection cannot hold null");
    }
    return elements_check_vector(type, all->items, all->count, error);
}

static weft_status convert_map(const weft_type *type, json_t *node, weft_values *all, weft_arena *arena,
                               weft_error *error) {
    all->items = WEFT_ARENA_NEW(arena, weft_bytes, 2 * json_object_size(node));
    const char *key;
    json_t *member;
    json_object_foreach(node, key, member) {
        WEFT_TRY(convert_string(type->parameters[0], unescaped(key, arena), &all->items[all->count++], arena,
                                error));
        WEFT_TRY(convert(type->parameters[1], member, &all->items[all->count++], arena, error));
    }
    return WEFT_OK;
}

static weft_status convert_fields(const weft_type *type, json_t *node, weft_values *all, weft_arena *arena,
                                  weft_error *error) {
    *all = (weft_values){WEFT_ARENA_NEW(arena, weft_bytes, type->count), type->count};
    const char *key;
    json_t *member;
    json_object_foreach(node, key, member) {
        const char *name = name_of(key, arena);
        size_t i = 0;
        while (i < type->count && strcmp(type->fields[i], name) != 0)
            i++;
        if (i == type->count)
            return weft_fail(error, WEFT_INVALID, "type %s has no field %s", type->name,
                             text_excerpt(weft_bytes_str(name), arena));
        WEFT_TRY(convert(type->parameters[i], member, &all->items[i], arena, error));
    }
    return WEFT_OK;
}

static weft_status convert(const weft_type *type, json_t *node, weft_bytes *value, weft_arena *arena,
                           weft_error *error) {
    *value = WEFT_NULL;
    if (json_is_null(node))
        return WEFT_OK;
    if (json_is_string(node))
        return convert_string(type, unescaped(json_string_value(node), arena), value, arena, error);
    if (scalar_of(type->kind))
        return convert_scalar(type, node, value, arena, error);

    weft_values all = {0};
    if (type->kind != WEFT_MAP && type->kind != WEFT_UDT)
        WEFT_TRY(convert_array(type, node, &all, arena, error));
    else if (json_is_object(node))
        WEFT_TRY((type->kind == WEFT_MAP ? convert_map : convert_fields)(type, node, &all, arena, error));
    else
        return mismatch(type, "object", arena, error);
    *value = elements_join(type, all.items, all.count, arena);
    return WEFT_OK;
}

weft_status value_from_json(const weft_type *type, weft_bytes json, weft_bytes *value, weft_arena *arena,
                            weft_error *error) {
    json_t *node;
    WEFT_TRY(load(json, &node, arena, error));
    weft_status status = convert(type, node, value, arena, error);
    json_decref(node);
    return status == WEFT_OK ? value_normalize(type, value, arena, error) : status;
}

static weft_status convert_row(const weft_table *table, json_t *node, weft_bytes *values, bool *given,
                               weft_arena *arena, weft_error *error) {
    if (!json_is_object(node))
        return weft_fail(error, WEFT_INVALID, "INSERT JSON takes an object whose keys are column names");
    const char *key;
    json_t *member;
    json_object_foreach(node, key, member) {
        const weft_column *column = table_column_named(table, name_of(key, arena), error);
        if (!column)
            return WEFT_INVALID;
        weft_bytes *value = &values[column->position];
        given[column->position] = true;
        if (convert(column->type, member, value, arena, error) != WEFT_OK ||
            value_normalize(column->type, value, arena, error) != WEFT_OK)
            return weft_fail(error, WEFT_INVALID, "column %s: %s", column->name, error->message);
    }
    return WEFT_OK;
}

weft_status values_from_json(const weft_table *table, weft_bytes json, weft_bytes *values, bool *given,
                             weft_arena *arena, weft_error *error) {
    memset(values, 0, table->column_count * sizeof *values);
    memset(given, 0, table->column_count * sizeof *given);
    json_t *node;
    WEFT_TRY(load(json, &node, arena, error));
    weft_status status = convert_row(table, node, values, given, arena, error);
    json_decref(node);
    return status;
}
