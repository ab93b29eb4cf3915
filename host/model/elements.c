/* The elements of collections, vectors, tuples and user types. Each follows its 32-bit length; but in a
 * vector the length is a vint, or is left out where the type fixes it. */
#include "host/model/elements.h"

#include "host/model/value.h"
#include "host/model/vint.h"

elements elements_of(const weft_type *type, weft_bytes value) {
    elements each = {.index = SIZE_MAX, .container = type, .reader = {value}};
    if (value.len && type_is_collection(type))
        each.count = (size_t)(uint32_t)weft_read_int(&each.reader, 4) * type->count;
    else if (value.len)
        each.count = type->kind == WEFT_VECTOR ? type->dimension : type->count;
    return each;
}

bool elements_next(elements *each) {
    if (each->index + 1 >= each->count)
        return false;
    each->type = elements_type(each->container, ++each->index);
    if (each->container->kind == WEFT_VECTOR) {
        size_t width = type_fixed_width(each->type);
        each->value = weft_read(&each->reader, width ? width : vint_read(&each->reader));
    } else {
        bool stops_short = !each->reader.rest.len && !type_is_collection(each->container);
        each->value = stops_short ? WEFT_NULL : weft_read_value(&each->reader);
    }
    return !each->reader.failed;
}

weft_values elements_split(const weft_type *type, weft_bytes value, weft_arena *arena) {
    weft_values all = {0};
    for (elements each = elements_of(type, value); elements_next(&each);)
        WEFT_ARENA_PUSH(arena, all.items, all.count, each.value);
    return all;
}

weft_status elements_check_vector(const weft_type *type, const weft_bytes *items, size_t count,
                                  weft_error *error) {
    if (type->kind != WEFT_VECTOR)
        return WEFT_OK;
    if (count != type->dimension)
        return weft_fail(error, WEFT_INVALID, "the vector must have %zu elements, and has %zu",
                         type->dimension, count);
    size_t width = type_fixed_width(type->parameters[0]);
    for (size_t i = 0; i < count; i++)
        if (!items[i].data || (width && items[i].len != width))
            return weft_fail(error, WEFT_INVALID, "null is not supported inside vectors");
    return WEFT_OK;
}

void elements_add(const weft_type *container, weft_bytes element, weft_buf *out) {
    if (container->kind != WEFT_VECTOR) {
        weft_buf_add_value(out, element);
        return;
    }
    if (!type_fixed_width(container->parameters[0]))
        vint_add(out, element.len);
    weft_buf_add(out, element);
}

weft_bytes elements_join(const weft_type *type, const weft_bytes *items, size_t count, weft_arena *arena) {
    weft_buf joined = {0};
    if (type_is_collection(type))
        weft_buf_add_int(&joined, (int64_t)(count / type->count), 4);
    for (size_t i = 0; i < count; i++)
        elements_add(type, items[i], &joined);
    return weft_arena_take(arena, &joined);
}

weft_bytes elements_at(const weft_type *type, weft_bytes value, size_t index) {
    for (elements each = elements_of(type, value); elements_next(&each);)
        if (each.index == index)
            return each.value;
    return WEFT_NULL;
}

weft_bytes elements_find(const weft_type *type, weft_bytes value, weft_bytes key) {
    for (elements each = elements_of(type, value); elements_next(&each);) {
        bool found = value_compare(each.type, each.value, key) == 0;
        if (type->kind == WEFT_MAP && !elements_next(&each))
            break;
        if (found)
            return each.value;
    }
    return WEFT_NULL;
}
