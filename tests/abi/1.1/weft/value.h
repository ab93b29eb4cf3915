/* CQL types, and what can be done with a value of one. A collection is a 32-bit count and then its
 * elements, a map's keys and values in turn; a tuple or user type is its fields alone. Read each
 * element with weft_read_value. Read a vector through `vector_as_list`. */
#ifndef WEFT_VALUE_H
#define WEFT_VALUE_H

#include <weft/api.h>

/* The numbers are those of the CQL protocol, which has none for a vector. */
typedef enum weft_kind {
    WEFT_ASCII = 0x01,
    WEFT_BIGINT = 0x02,
    WEFT_BLOB = 0x03,
    WEFT_BOOLEAN = 0x04,
    WEFT_COUNTER = 0x05,
    WEFT_DECIMAL = 0x06,
    WEFT_DOUBLE = 0x07,
    WEFT_FLOAT = 0x08,
    WEFT_INT = 0x09,
    WEFT_TIMESTAMP = 0x0b,
    WEFT_UUID = 0x0c,
    WEFT_TEXT = 0x0d,
    WEFT_VARINT = 0x0e,
    WEFT_TIMEUUID = 0x0f,
    WEFT_INET = 0x10,
    WEFT_DATE = 0x11,
    WEFT_TIME = 0x12,
    WEFT_SMALLINT = 0x13,
    WEFT_TINYINT = 0x14,
    WEFT_DURATION = 0x15,
    WEFT_LIST = 0x20,
    WEFT_MAP = 0x21,
    WEFT_SET = 0x22,
    WEFT_VECTOR = 0x23, /* Since 1.1. */
    WEFT_UDT = 0x30,
    WEFT_TUPLE = 0x31,
} weft_kind;

struct weft_type_api {
    size_t size;

    /* The type of a kind that has no parameters, which is never freed; or NULL. */
    const weft_type *(*scalar)(weft_kind kind);

    weft_kind (*kind)(const weft_type *type);

    /* False for a collection or user type whose elements are written one by one. */
    bool (*is_frozen)(const weft_type *type);

    /* Whether values can be part of a key: not counters, durations or what is not frozen. */
    bool (*is_orderable)(const weft_type *type);

    /* An element type, a map's key and then value type, or a field's. NULL past the last. */
    const weft_type *(*parameter)(const weft_type *type, size_t index);

    /* Appends the type as CQL writes it: `map<text, frozen<address>>`. */
    void (*name)(const weft_type *type, weft_buf *out);

    /* Appends a form of the type that can be stored, and reads it back into `arena` whatever has
     * happened to the schema since. `decode` returns NULL for other bytes. */
    void (*encode)(const weft_type *type, weft_buf *out);
    const weft_type *(*decode)(weft_bytes encoded, weft_arena *arena);

    /* Since 1.1. The name of a user type's field. NULL past the last, and for any other type. */
    const char *(*field_name)(const weft_type *type, size_t index);

    /* Since 1.1. How many elements each value of a vector has. 0 for any other type. */
    size_t (*dimension)(const weft_type *type);
};

/* The rest of these take the host's values, and any that has passed `validate` or `validate_stored`. */
struct weft_value_api {
    size_t size;

    /* Fails with WEFT_INVALID if the bytes are no value of the type. Null is one. */
    weft_status (*validate)(const weft_type *type, weft_bytes value, weft_error *error);

    /* Orders as Cassandra does, with null first. */
    int (*compare)(const weft_type *type, weft_bytes a, weft_bytes b);

    /* Appends bytes whose order is that of `compare`, for a value that is not null. None is the
     * prefix of another, so several in a row order as a tuple does. */
    void (*sortable)(const weft_type *type, weft_bytes value, weft_buf *out);

    /* Append the value as people read it (text bare, dates in ISO 8601, collections as CQL
     * literals), as a CQL literal, and as the JSON that SELECT JSON gives. */
    void (*text)(const weft_type *type, weft_bytes value, weft_buf *out);
    void (*literal)(const weft_type *type, weft_bytes value, weft_buf *out);
    void (*json)(const weft_type *type, weft_bytes value, weft_buf *out);

    /* One spelling, in `arena`, for all values that `compare` finds equal: 1.0 and 1.00, or (1) and
     * (1, null). Partitions are told apart by their bytes. */
    weft_bytes (*canonical)(const weft_type *type, weft_bytes value, weft_arena *arena);

    /* Since 1.1. Append a vector of `type` as the list of its elements, and such a list as a vector. The
     * second fails with WEFT_INVALID for a null, or a count that is not the type's dimension. */
    void (*vector_as_list)(const weft_type *type, weft_bytes value, weft_buf *out);
    weft_status (*vector_from_list)(const weft_type *type, weft_bytes list, weft_buf *out, weft_error *error);

    /* Since 1.1. As `validate`, but it passes all that a table can hold, as Cassandra's can: text that
     * is not UTF-8, null in a frozen list, and an empty value of any type. */
    weft_status (*validate_stored)(const weft_type *type, weft_bytes value, weft_error *error);
};

#endif
