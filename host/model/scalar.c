/* The table of scalar types, and the checks that its rows name. */
#include "host/model/scalar.h"

#include "host/model/duration.h"

#include <utf8proc.h>

static size_t ascii_prefix(weft_bytes text) {
    size_t len = 0;
    for (uint64_t word; len + sizeof word <= text.len; len += sizeof word) {
        memcpy(&word, text.data + len, sizeof word);
        if (word & 0x8080808080808080U)
            break;
    }
    while (len < text.len && text.data[len] < 0x80)
        len++;
    return len;
}

static const char *ascii_fault(weft_bytes value) {
    return ascii_prefix(value) < value.len ? "it has a byte above 127" : NULL;
}

static const char *text_fault(weft_bytes value) {
    for (size_t at = ascii_prefix(value); at < value.len;) {
        utf8proc_int32_t character;
        utf8proc_ssize_t len = utf8proc_iterate(value.data + at, value.len - at, &character);
        if (len < 0)
            return "it is not UTF-8";
        at += len;
    }
    return NULL;
}

static const char *decimal_fault(weft_bytes value) {
    return value.len < 4 ? "it is too short to hold a scale" : NULL;
}

static const char *timeuuid_fault(weft_bytes value) {
    return value.data[6] >> 4 != 1 ? "it is not a UUID of version 1" : NULL;
}

static const char *inet_fault(weft_bytes value) {
    return value.len != 4 && value.len != 16 ? "an address has 4 or 16 bytes" : NULL;
}

#define ROW(kind, ...) [kind] = {{kind, true}, __VA_ARGS__}

static const scalar scalars[] = {
    ROW(WEFT_ASCII, "ascii", 0, false, &order_bytes, &notation_string, ascii_fault),
    ROW(WEFT_TEXT, "text", 0, false, &order_bytes, &notation_string, text_fault),
    ROW(WEFT_BLOB, "blob", 0, false, &order_bytes, &notation_hex),
    ROW(WEFT_INET, "inet", 0, false, &order_bytes, &notation_inet, inet_fault),
    ROW(WEFT_BOOLEAN, "boolean", 1, false, &order_boolean, &notation_boolean),
    ROW(WEFT_TINYINT, "tinyint", 1, true, &order_signed, &notation_integer),
    ROW(WEFT_SMALLINT, "smallint", 2, true, &order_signed, &notation_integer),
    ROW(WEFT_INT, "int", 4, false, &order_signed, &notation_integer),
    ROW(WEFT_BIGINT, "bigint", 8, false, &order_signed, &notation_integer),
    ROW(WEFT_COUNTER, "counter", 8, false, &order_signed, &notation_integer),
    ROW(WEFT_VARINT, "varint", 0, false, &order_varint, &notation_integer),
    ROW(WEFT_DECIMAL, "decimal", 0, false, &order_decimal, &notation_decimal, decimal_fault),
    ROW(WEFT_FLOAT, "float", 4, false, &order_real, &notation_real),
    ROW(WEFT_DOUBLE, "double", 8, false, &order_real, &notation_real),
    ROW(WEFT_UUID, "uuid", 16, false, &order_uuid, &notation_uuid),
    ROW(WEFT_TIMEUUID, "timeuuid", 16, false, &order_timeuuid, &notation_uuid, timeuuid_fault),
    ROW(WEFT_TIMESTAMP, "timestamp", 8, false, &order_signed, &notation_timestamp),
    ROW(WEFT_DATE, "date", 4, true, &order_unsigned, &notation_date),
    ROW(WEFT_TIME, "time", 8, true, &order_unsigned, &notation_time),
    ROW(WEFT_DURATION, "duration", 0, true, &order_bytes, &notation_duration, duration_fault),
};

const scalar *scalar_of(weft_kind kind) {
    return (size_t)kind < WEFT_COUNT(scalars) && scalars[kind].name ? &scalars[kind] : NULL;
}

const weft_type *type_scalar(weft_kind kind) {
    const scalar *row = scalar_of(kind);
    return row ? &row->type : NULL;
}

const weft_type *type_scalar_named(const char *name) {
    for (size_t i = 0; i < WEFT_COUNT(scalars); i++)
        if (scalars[i].name && !strcmp(scalars[i].name, name))
            return &scalars[i].type;
    return strcmp(name, "varchar") ? NULL : type_scalar(WEFT_TEXT);
}
