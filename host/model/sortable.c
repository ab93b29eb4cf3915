/* Keys for values of any type, built from the scalars' keys in ordering.c.
 *
 * A type that is ordered by its bytes is its key alone. Any other begins with EMPTY or FILLED. Each
 * element of a collection, vector, tuple or user type is NULL_ELEMENT, or ELEMENT and its key; then comes
 * END. Trailing null fields are left out, so a key outlives ALTER TYPE ... ADD. */
#include "host/model/sortable.h"

#include "host/model/elements.h"
#include "host/model/scalar.h"

enum { EMPTY, FILLED };
enum { END, NULL_ELEMENT, ELEMENT };

static bool marks_empty(const scalar *row) {
    return !row || row->order != &order_bytes;
}

static void encode(const weft_type *type, weft_bytes value, weft_buf *out) {
    const scalar *row = scalar_of(type->kind);
    if (marks_empty(row)) {
        weft_buf_add_int(out, value.len ? FILLED : EMPTY, 1);
        if (!value.len)
            return;
    }
    if (row) {
        row->order->encode(value, out);
        return;
    }
    size_t end = out->len;
    for (elements each = elements_of(type, value); elements_next(&each);) {
        weft_buf_add_int(out, each.value.data ? ELEMENT : NULL_ELEMENT, 1);
        if (each.value.data)
            encode(each.type, each.value, out);
        if (each.value.data || type->kind == WEFT_LIST)
            end = out->len;
    }
    out->len = end;
    weft_buf_add_int(out, END, 1);
}

void sortable_encode(const weft_type *type, weft_bytes value, bool descending, weft_buf *out) {
    size_t start = out->len;
    encode(type, value, out);
    if (descending)
        key_invert(out, start);
}

static void decode(const weft_type *type, key_reader key, weft_buf *out);

/* Appends each element with its length, and returns how many there were. */
static size_t decode_elements(const weft_type *type, key_reader key, weft_buf *out) {
    size_t count = 0;
    for (uint8_t mark; (mark = key_read_byte(key)) != END && !key.reader->failed; count++) {
        size_t start = out->len;
        weft_buf_add_int(out, -1, 4);
        if (mark == ELEMENT) {
            decode(elements_type(type, count), key, out);
            weft_bytes_from_int(out->data + start, (int64_t)(out->len - start - 4), 4);
        } else {
            key.reader->failed |= mark != NULL_ELEMENT || type->kind == WEFT_SET || type->kind == WEFT_MAP;
        }
    }
    return count;
}

static void decode_vector(const weft_type *type, key_reader key, weft_buf *out) {
    weft_buf element = {0};
    size_t width = type_fixed_width(type->parameters[0]);
    for (size_t i = 0; i < type->dimension && !key.reader->failed; i++) {
        key.reader->failed |= key_read_byte(key) != ELEMENT;
        element.len = 0;
        decode(type->parameters[0], key, &element);
        key.reader->failed |= width && element.len != width;
        elements_add(type, weft_buf_bytes(&element), out);
    }
    key.reader->failed |= key_read_byte(key) != END;
    weft_buf_free(&element);
}

static void decode(const weft_type *type, key_reader key, weft_buf *out) {
    const scalar *row = scalar_of(type->kind);
    uint8_t mark = marks_empty(row) ? key_read_byte(key) : FILLED;
    if (mark != FILLED) {
        key.reader->failed |= mark != EMPTY;
    } else if (row) {
        row->order->decode(key, row->width, out);
    } else if (type->kind == WEFT_VECTOR) {
        decode_vector(type, key, out);
    } else if (type_is_collection(type)) {
        size_t start = out->len;
        weft_buf_add_int(out, 0, 4);
        size_t count = decode_elements(type, key, out);
        key.reader->failed |= count % type->count != 0;
        weft_bytes_from_int(out->data + start, (int64_t)(count / type->count), 4);
    } else {
        size_t count = decode_elements(type, key, out);
        key.reader->failed |= count > type->count;
        for (; count < type->count; count++)
            weft_buf_add_value(out, WEFT_NULL);
    }
}

weft_bytes sortable_decode(const weft_type *type, bool descending, weft_reader *reader, weft_arena *arena) {
    /* A string is no longer than its key, so most values need no memory from the heap. */
    uint8_t room[256];
    const scalar *row = scalar_of(type->kind);
    bool fits = row && (row->width || (row->order == &order_bytes && reader->rest.len < sizeof room));
    weft_buf value = fits ? (weft_buf){room, 0, sizeof room} : (weft_buf){0};
    decode(type, (key_reader){reader, descending ? 0xff : 0}, &value);
    weft_bytes decoded =
        fits ? weft_arena_copy(arena, weft_buf_bytes(&value)) : weft_arena_take(arena, &value);
    return reader->failed ? WEFT_NULL : decoded;
}

bool sortable_is_exact(const weft_type *type) {
    const scalar *row = scalar_of(type->kind);
    if (row)
        return !row->order->loses_bytes;
    return (type_is_collection(type) || type->kind == WEFT_VECTOR) &&
           sortable_is_exact(type->parameters[0]) && sortable_is_exact(type->parameters[type->count - 1]);
}
