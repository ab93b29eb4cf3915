/* Types and values, for plugins: <weft/value.h>. */
#include "host/api/api.h"

#include "host/model/elements.h"
#include "host/model/sortable.h"
#include "host/model/value.h"
#include "host/model/value_json.h"
#include "host/model/value_text.h"

/* Plugins store encoded types on their own, so those carry a version. */
enum { ENCODING_VERSION = 1 };

ACCESSOR(weft_kind, kind, const weft_type, self->kind)
ACCESSOR(bool, is_frozen, const weft_type, self->frozen)

static const weft_type *parameter(const weft_type *type, size_t index) {
    return index < type->count ? type->parameters[index] : NULL;
}

static const char *field_name(const weft_type *type, size_t index) {
    return type->kind == WEFT_UDT && index < type->count ? type->fields[index] : NULL;
}

static size_t dimension(const weft_type *type) {
    return type->dimension;
}

static void encode(const weft_type *type, weft_buf *out) {
    weft_buf_add_int(out, ENCODING_VERSION, 1);
    type_encode(type, out);
}

static const weft_type *decode(weft_bytes encoded, weft_arena *arena) {
    weft_reader reader = {encoded};
    const weft_type *type =
        weft_read_int(&reader, 1) == ENCODING_VERSION ? type_decode(&reader, arena) : NULL;
    return reader.rest.len ? NULL : type;
}

const struct weft_type_api type_api = {
    .size = sizeof type_api,
    .scalar = type_scalar,
    .kind = kind,
    .is_frozen = is_frozen,
    .is_orderable = type_is_orderable,
    .parameter = parameter,
    .name = type_name,
    .encode = encode,
    .decode = decode,
    .field_name = field_name,
    .dimension = dimension,
};

static void sortable(const weft_type *type, weft_bytes value, weft_buf *out) {
    sortable_encode(type, value, false, out);
}

static weft_bytes canonical(const weft_type *type, weft_bytes value, weft_arena *arena) {
    if (!value.data)
        return value;
    weft_buf key = {0};
    sortable(type, value, &key);
    value = sortable_decode(type, false, &(weft_reader){weft_buf_bytes(&key)}, arena);
    weft_buf_free(&key);
    return value;
}

static void vector_as_list(const weft_type *type, weft_bytes value, weft_buf *out) {
    elements each = elements_of(type, value);
    weft_buf_add_int(out, (int64_t)each.count, 4);
    while (elements_next(&each))
        weft_buf_add_value(out, each.value);
}

static weft_status vector_from_list(const weft_type *type, weft_bytes list, weft_buf *out,
                                    weft_error *error) {
    weft_arena arena = {0};
    weft_values all =
        elements_split(type_compose(&arena, WEFT_LIST, true, type->parameters, 1), list, &arena);
    weft_status status = elements_check_vector(type, all.items, all.count, error);
    for (size_t i = 0; status == WEFT_OK && i < all.count; i++)
        elements_add(type, all.items[i], out);
    weft_arena_free(&arena);
    return status;
}

const struct weft_value_api value_api = {
    .size = sizeof value_api,
    .validate = value_validate,
    .compare = value_compare,
    .sortable = sortable,
    .text = value_text,
    .literal = value_literal,
    .json = value_json,
    .canonical = canonical,
    .vector_as_list = vector_as_list,
    .vector_from_list = vector_from_list,
    .validate_stored = value_validate_stored,
};
