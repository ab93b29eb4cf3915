/* The elements of collections, tuples and user types. */
#include "host/model/elements.h"

#include "host/model/value.h"

elements elements_of(const weft_type *type, weft_bytes value) {
    elements each = {.index = SIZE_MAX, .container = type, .reader = {value}};
    if (value.len && type_is_collection(type))
        each.count = (size_t)(uint32_t)weft_read_int(&each.reader, 4) * type->count;
    else if (value.len)
        each.count = type->count;
    return each;
}

bool elements_next(elements *each) {
    if (each->index + 1 >= each->count)
        return false;
    each->type = elements_type(each->container, ++each->index);
    bool stops_short = !each->reader.rest.len && !type_is_collection(each->container);
    each->value = stops_short ? WEFT_NULL : weft_read_value(&each->reader);
    return !each->reader.failed;
}

weft_values elements_split(const weft_type *type, weft_bytes value, weft_arena *arena) {
    weft_values all = {0};
    for (elements each = elements_of(type, value); elements_next(&each);)
        WEFT_ARENA_PUSH(arena, all.items, all.count, each.value);
    return all;
}

weft_bytes elements_join(const weft_type *type, const weft_bytes *items, size_t count, weft_arena *arena) {
    weft_buf joined = {0};
    if (type_is_collection(type))
        weft_buf_add_int(&joined, (int64_t)(count / type->count), 4);
    for (size_t i = 0; i < count; i++)
        weft_buf_add_value(&joined, items[i]);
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
