/* Conversions: to and from blobs and JSON, from maps, and CAST. Those between kinds of time are in time.c. */
#include "host/cql/functions/decimal.h"
#include "host/cql/functions/family.h"
#include "host/model/elements.h"
#include "host/model/scalar.h"
#include "host/model/value.h"
#include "host/model/value_json.h"
#include "host/model/value_text.h"

#include <math.h>

weft_status convert_blob(const native_call *call, const weft_bytes *arguments, weft_bytes *result,
                         weft_arena *arena, weft_error *error) {
    *result = arguments[0];
    if (value_validate_given(call->result, *result, error) != WEFT_OK)
        return weft_fail(error, WEFT_INVALID, "%s: %s", call->name, error->message);
    return WEFT_OK;
}

static weft_status to_json(const native_call *call, const weft_bytes *arguments, weft_bytes *result,
                           weft_arena *arena, weft_error *error) {
    weft_buf json = {0};
    bool says_nothing = !arguments[0].len && !(KIND(call->parameters[0]->kind) & (STRINGS | KIND(WEFT_BLOB)));
    value_json(call->parameters[0], says_nothing ? WEFT_NULL : arguments[0], &json);
    *result = weft_arena_take(arena, &json);
    return WEFT_OK;
}

static weft_status from_json(const native_call *call, const weft_bytes *arguments, weft_bytes *result,
                             weft_arena *arena, weft_error *error) {
    if (value_from_json(call->result, arguments[0], result, arena, error) != WEFT_OK)
        return native_fail(call, error->message, error);
    return WEFT_OK;
}

enum { KEYS, VALUES };

static weft_status map_half(const native_call *call, const weft_bytes *arguments, weft_bytes *result,
                            weft_arena *arena, weft_error *error) {
    weft_values all = elements_split(call->parameters[0], arguments[0], arena);
    for (size_t i = 0; i < all.count / 2; i++)
        all.items[i] = all.items[2 * i + call->variant];
    *result = elements_join(call->result, all.items, all.count / 2, arena);
    return WEFT_OK;
}

const family conversion_families[] = {
    {"map_keys", {KIND(WEFT_MAP)}, RESULT_KEYS, map_half, .variant = KEYS},
    {"map_values", {KIND(WEFT_MAP)}, RESULT_VALUES, map_half, .variant = VALUES},
    {"to_json", {ANY_TYPE}, WEFT_TEXT, to_json, TAKES_NULL | TWO_SPELLINGS},
    {"from_json", {KIND(WEFT_TEXT)}, RESULT_RECEIVER, from_json, TWO_SPELLINGS},
    {NULL},
};

static weft_status to_text(const native_call *call, const weft_bytes *arguments, weft_bytes *result,
                           weft_arena *arena, weft_error *error) {
    weft_buf text = {0};
    value_cast_text(call->parameters[0], arguments[0], &text);
    *result = weft_arena_take(arena, &text);
    return WEFT_OK;
}

int64_t real_narrow(double number, size_t width) {
    int64_t largest = width == 8 ? INT64_MAX : INT32_MAX;
    if (isnan(number) || fabs(number) >= (double)largest + 1)
        return isnan(number) ? 0 : number > 0 ? largest : -largest - 1;
    return (int64_t)number;
}

static int64_t whole_part(const weft_type *type, weft_bytes value, size_t width) {
    if (KIND(type->kind) & REALS)
        return real_narrow(real_read(value), width);
    if (type->kind != WEFT_DECIMAL)
        return weft_bytes_int(value);
    decimal number;
    decimal_init(&number, value);
    int64_t bits = decimal_whole_bits(&number);
    decimal_clear(&number);
    return bits;
}

static weft_status to_integer(const native_call *call, const weft_bytes *arguments, weft_bytes *result,
                              weft_arena *arena, weft_error *error) {
    size_t width = scalar_of(call->result->kind)->width;
    int64_t whole = whole_part(call->parameters[0], arguments[0], width ? width : 8);
    *result = width ? weft_arena_int(arena, whole, width) : varint_shortest(weft_arena_int(arena, whole, 8));
    return WEFT_OK;
}

static weft_status to_real(const native_call *call, const weft_bytes *arguments, weft_bytes *result,
                           weft_arena *arena, weft_error *error) {
    size_t width = scalar_of(call->result->kind)->width;
    if (KIND(call->parameters[0]->kind) & REALS) {
        *result = real_write(weft_arena_alloc(arena, width), real_read(arguments[0]), width);
        return WEFT_OK;
    }
    WEFT_TRY(to_text(call, arguments, result, arena, error)); /* The digits round once, and rightly. */
    return value_from_text(call->result, *result, result, arena, error);
}

static weft_status to_decimal(const native_call *call, const weft_bytes *arguments, weft_bytes *result,
                              weft_arena *arena, weft_error *error) {
    decimal number;
    decimal_init(&number, WEFT_NULL);
    const char *fault = decimal_convert(&number, call->parameters[0], arguments[0]);
    weft_buf value = {0};
    decimal_write(&number, &value);
    decimal_clear(&number);
    *result = weft_arena_take(arena, &value);
    return fault ? native_fail(call, fault, error) : WEFT_OK;
}

#define PRINTABLE                                                                                            \
    (NUMBERS | KIND(WEFT_BOOLEAN) | KIND(WEFT_INET) | KIND(WEFT_UUID) | KIND(WEFT_TIMEUUID) |                \
     KIND(WEFT_TIMESTAMP) | KIND(WEFT_DATE) | KIND(WEFT_TIME))
#define FROM_NUMBERS(kind, body)                                                                             \
    { "cast", {NUMBERS & ~KIND(kind)}, kind, body }

const family cast_families[] = {
    FROM_NUMBERS(WEFT_TINYINT, to_integer),
    FROM_NUMBERS(WEFT_SMALLINT, to_integer),
    FROM_NUMBERS(WEFT_INT, to_integer),
    FROM_NUMBERS(WEFT_BIGINT, to_integer),
    FROM_NUMBERS(WEFT_VARINT, to_integer),
    FROM_NUMBERS(WEFT_FLOAT, to_real),
    FROM_NUMBERS(WEFT_DOUBLE, to_real),
    FROM_NUMBERS(WEFT_DECIMAL, to_decimal),
    {"cast", {PRINTABLE}, WEFT_ASCII, to_text},
    {"cast", {PRINTABLE | KIND(WEFT_ASCII)}, WEFT_TEXT, to_text},
    {"cast", {KIND(WEFT_TIMEUUID) | KIND(WEFT_TIMESTAMP)}, WEFT_DATE, convert_time},
    {"cast", {KIND(WEFT_TIMEUUID) | KIND(WEFT_DATE)}, WEFT_TIMESTAMP, convert_time},
    {NULL},
};
