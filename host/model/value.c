/* Checking, normalizing and comparing values. */
#include "host/model/value.h"

#include "host/model/elements.h"
#include "host/model/scalar.h"

static weft_status refuse(const weft_type *type, weft_bytes value, const char *fault, weft_error *error) {
    weft_buf name = {0};
    type_name(type, &name);
    weft_error_set(error, WEFT_INVALID, "a value of %zu byte%s is no valid %s: %s", value.len,
                   value.len == 1 ? "" : "s", weft_buf_str(&name), fault);
    weft_buf_free(&name);
    return WEFT_INVALID;
}

typedef enum rigor { STRICT, GIVEN, STORED } rigor;

/* Cassandra's test: a lead byte and its continuations, in the shortest form unless that is c080. */
static bool passes_for_utf8(weft_bytes text) {
    for (const uint8_t *at = text.data, *end = at + text.len; at < end;) {
        uint8_t lead = *at++;
        if (lead < 0x80)
            continue;
        int more = lead >= 0xf0 ? 3 : lead >= 0xe0 ? 2 : 1;
        if (lead < 0xc0 || lead == 0xc1 || lead >= 0xf8 || end - at < more || (lead == 0xc0 && *at != 0x80) ||
            (lead == 0xe0 && *at < 0xa0) || (lead == 0xf0 && *at < 0x90))
            return false;
        while (more--)
            if ((*at++ & 0xc0) != 0x80)
                return false;
    }
    return true;
}

static bool is_excused(weft_kind kind, weft_bytes value, rigor level) {
    if (level == STORED)
        return kind == WEFT_TEXT || kind == WEFT_ASCII || kind == WEFT_TIMEUUID;
    return level == GIVEN && kind == WEFT_TEXT && passes_for_utf8(value);
}

static weft_status validate_scalar(const scalar *row, weft_bytes value, rigor level, weft_error *error) {
    if (!value.len)
        return row->never_empty ? refuse(&row->type, value, "it cannot be empty", error) : WEFT_OK;
    if (row->width && value.len != row->width) {
        char fault[48];
        (void)snprintf(fault, sizeof fault, "it must have %zu", row->width);
        return refuse(&row->type, value, fault, error);
    }
    const char *fault = row->fault ? row->fault(value) : NULL;
    return fault && !is_excused(row->type.kind, value, level) ? refuse(&row->type, value, fault, error)
                                                              : WEFT_OK;
}

static weft_status validate(const weft_type *type, weft_bytes value, rigor level, bool nested,
                            weft_error *error) {
    if (!value.data || (!value.len && level == STORED))
        return WEFT_OK;
    const scalar *row = scalar_of(type->kind);
    if (row)
        return validate_scalar(row, value, level, error);

    bool holds_null =
        !type_is_collection(type) ||
        (type->kind == WEFT_LIST && (level == STORED || (level == GIVEN && type->frozen && !nested)));
    elements each = elements_of(type, value);
    while (elements_next(&each)) {
        if (!each.value.data && !holds_null)
            return refuse(type, value, "a collection cannot hold null", error);
        WEFT_TRY(validate(each.type, each.value, level, true, error));
    }
    if (each.reader.failed || (!value.len && (type_is_collection(type) || type->kind == WEFT_VECTOR)))
        return refuse(type, value, "it is cut short", error);
    return each.reader.rest.len ? refuse(type, value, "there are bytes after its last element", error)
                                : WEFT_OK;
}

weft_status value_validate(const weft_type *type, weft_bytes value, weft_error *error) {
    return validate(type, value, STRICT, false, error);
}

weft_status value_validate_given(const weft_type *type, weft_bytes value, weft_error *error) {
    return validate(type, value, GIVEN, false, error);
}

weft_status value_validate_stored(const weft_type *type, weft_bytes value, weft_error *error) {
    return validate(type, value, STORED, false, error);
}

static bool is_sorted_kind(const weft_type *type) {
    return type->kind == WEFT_SET || type->kind == WEFT_MAP;
}

static bool holds_sorted_kind(const weft_type *type) {
    for (size_t i = 0; i < type->count; i++)
        if (holds_sorted_kind(type->parameters[i]))
            return true;
    return is_sorted_kind(type);
}

/* An element of a set or an entry of a map. `position` makes the sort stable. */
typedef struct entry {
    weft_bytes key, value;
    size_t position;
} entry;

static int compare_entries(const void *left, const void *right, void *key_type) {
    const entry *a = left, *b = right;
    int order = value_compare(key_type, a->key, b->key);
    return order ? order : (a->position > b->position) - (a->position < b->position);
}

/* Of equal keys the first is kept, with the last one's value. */
static void sort_entries(const weft_type *type, weft_values *all) {
    const weft_type *key_type = type->parameters[0];
    size_t stride = type->count, count = all->count / stride;
    entry *entries = WEFT_NEW(entry, count);
    for (size_t i = 0; i < count; i++)
        entries[i] = (entry){all->items[i * stride], all->items[i * stride + stride - 1], i};
    qsort_r(entries, count, sizeof *entries, compare_entries, (void *)key_type);

    all->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!i || value_compare(key_type, entries[i - 1].key, entries[i].key) != 0) {
            all->items[all->count] = entries[i].key;
            all->count += stride;
        }
        if (type->kind == WEFT_MAP)
            all->items[all->count - 1] = entries[i].value;
    }
    free(entries);
}

static weft_bytes normalized(const weft_type *type, weft_bytes value, weft_arena *arena) {
    if (!value.len || !holds_sorted_kind(type))
        return value;
    weft_values all = {0};
    for (elements each = elements_of(type, value); each.reader.rest.len && elements_next(&each);)
        WEFT_ARENA_PUSH(arena, all.items, all.count, normalized(each.type, each.value, arena));
    if (is_sorted_kind(type) && all.count > type->count)
        sort_entries(type, &all);
    return elements_join(type, all.items, all.count, arena);
}

weft_status value_normalize(const weft_type *type, weft_bytes *value, weft_arena *arena, weft_error *error) {
    WEFT_TRY(value_validate_given(type, *value, error));
    *value = normalized(type, *value, arena);
    return WEFT_OK;
}

int value_compare(const weft_type *type, weft_bytes a, weft_bytes b) {
    if (!a.len || !b.len)
        return weft_bytes_compare(a, b);
    const scalar *row = scalar_of(type->kind);
    if (row)
        return row->order->compare(a, b);

    elements left = elements_of(type, a), right = elements_of(type, b);
    while (elements_next(&left) && elements_next(&right)) {
        int order = value_compare(left.type, left.value, right.value);
        if (order)
            return order;
    }
    return (left.count > right.count) - (left.count < right.count);
}
