/* CQL constants: which types they suit, and their values. */
#include "host/model/constant.h"

#include "host/model/number.h"
#include "host/model/scalar.h"
#include "host/model/value.h"
#include "host/model/value_text.h"

static const struct {
    const char *name;
    weft_kind types[3]; /* The constant has the first of these that holds it exactly. */
} kinds[] = {
    [CONSTANT_STRING] = {"string", {WEFT_ASCII, WEFT_TEXT}},
    [CONSTANT_INTEGER] = {"integer", {WEFT_INT, WEFT_BIGINT, WEFT_VARINT}},
    [CONSTANT_FLOAT] = {"float", {WEFT_DOUBLE, WEFT_DECIMAL}},
    [CONSTANT_UUID] = {"UUID", {WEFT_UUID}},
    [CONSTANT_HEX] = {"blob", {WEFT_BLOB}},
    [CONSTANT_BOOLEAN] = {"boolean", {WEFT_BOOLEAN}},
    [CONSTANT_DURATION] = {"duration", {WEFT_DURATION}},
};

bool constant_suits(constant_kind kind, const weft_type *type) {
    const scalar *row = scalar_of(type->kind);
    return row && row->written->constants & 1U << kind;
}

static bool holds_exactly(weft_kind kind, weft_bytes text, weft_arena *arena) {
    const weft_type *exact = type_scalar(WEFT_DECIMAL);
    weft_bytes value, wanted, held;
    weft_error ignored;
    if (value_from_text(type_scalar(kind), text, &value, arena, &ignored) != WEFT_OK)
        return false;
    if (kind != WEFT_DOUBLE || value_from_text(exact, text, &wanted, arena, &ignored) != WEFT_OK)
        return true;
    weft_buf digits = {0};
    real_format(value, &digits);
    return value_from_text(exact, weft_arena_take(arena, &digits), &held, arena, &ignored) == WEFT_OK &&
           value_compare(exact, wanted, held) == 0;
}

const weft_type *constant_type(constant_kind kind, weft_bytes text) {
    const weft_kind *types = kinds[kind].types;
    weft_arena arena = {0};
    size_t i = 0;
    while (i + 1 < WEFT_COUNT(kinds[kind].types) && types[i + 1] && !holds_exactly(types[i], text, &arena))
        i++;
    weft_arena_free(&arena);
    return type_scalar(types[i]);
}

weft_status constant_value(constant_kind kind, weft_bytes text, const weft_type *type, weft_bytes *value,
                           weft_arena *arena, weft_error *error) {
    if (!constant_suits(kind, type))
        return weft_fail(error, WEFT_INVALID, "the %s constant %s cannot be a value of type %s",
                         kinds[kind].name, text_excerpt(text, arena), type_text(type, arena));
    return value_from_text(type, text, value, arena, error);
}
