/* Taking apart and putting together the values of collections, vectors, tuples and user types. */
#ifndef HOST_MODEL_ELEMENTS_H
#define HOST_MODEL_ELEMENTS_H

#include "host/model/type.h"

#include <weft/function.h>

/* for (elements each = elements_of(type, value); elements_next(&each);) use(each.type, each.value);
 * A map gives keys and values in turn. A tuple or user type gives all of its fields, with null for
 * those that the value stops short of. A null or zero-length value gives nothing. */
typedef struct elements {
    const weft_type *type; /* Of the present element. */
    weft_bytes value;
    size_t index;
    size_t count; /* In all: for a map, twice its entries. */

    const weft_type *container;
    weft_reader reader;
} elements;

elements elements_of(const weft_type *type, weft_bytes value);
bool elements_next(elements *each);

/* All of the elements, pointing into `value`. */
weft_values elements_split(const weft_type *type, weft_bytes value, weft_arena *arena);

/* Fails unless the items can make a vector of this type. Any other type passes. */
weft_status elements_check_vector(const weft_type *type, const weft_bytes *items, size_t count,
                                  weft_error *error);

/* Appends one element, as a value of the type `container` holds it. */
void elements_add(const weft_type *container, weft_bytes element, weft_buf *out);

/* The inverse of elements_split. It neither checks nor sorts: value_normalize does both. A vector's items
 * must have passed elements_check_vector. */
weft_bytes elements_join(const weft_type *type, const weft_bytes *items, size_t count, weft_arena *arena);

/* The element at a position of a list, tuple or user type; null if there is none. */
weft_bytes elements_at(const weft_type *type, weft_bytes value, size_t index);

/* A map's value under `key`, or the element of a set or list that equals it; null if there is none. */
weft_bytes elements_find(const weft_type *type, weft_bytes value, weft_bytes key);

/* The type of the element at `index`. */
static inline const weft_type *elements_type(const weft_type *type, size_t index) {
    return type->parameters[index % type->count];
}

#endif
