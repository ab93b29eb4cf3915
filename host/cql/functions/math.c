/* abs, round, exp, log and log10. As in Cassandra, the result has the type of the argument. */
#include "host/cql/functions/decimal.h"
#include "host/cql/functions/family.h"
#include "host/model/scalar.h"

#include <math.h>

static weft_status absolute(const native_call *call, const weft_bytes *arguments, weft_bytes *result,
                            weft_arena *arena, weft_error *error) {
    size_t sign_at = call->result->kind == WEFT_DECIMAL ? 4 : 0;
    *result = call->result->kind == WEFT_VARINT ? varint_shortest(arguments[0]) : arguments[0];
    bool negative = result->len > sign_at && result->data[sign_at] & 0x80;
    return negative ? negate(call, arguments, result, arena, error) : WEFT_OK;
}

/* A half goes up for a float or a double, and away from zero for a decimal. */
static weft_status round_number(const native_call *call, const weft_bytes *arguments, weft_bytes *result,
                                weft_arena *arena, weft_error *error) {
    *result = call->result->kind == WEFT_VARINT ? varint_shortest(arguments[0]) : arguments[0];
    if (KIND(call->result->kind) & REALS) {
        double number = real_read(*result), below = floor(number);
        int64_t whole = real_narrow(number - below < 0.5 ? below : below + 1, result->len);
        *result = real_write(weft_arena_alloc(arena, result->len), (double)whole, result->len);
    }
    if (call->result->kind != WEFT_DECIMAL)
        return WEFT_OK;
    decimal number;
    decimal_init(&number, *result);
    const char *fault = decimal_round(&number);
    weft_buf out = {0};
    decimal_write(&number, &out);
    decimal_clear(&number);
    *result = weft_arena_take(arena, &out);
    return fault ? native_fail(call, fault, error) : WEFT_OK;
}

enum { EXP, LOG, LOG10 };

static weft_status transcend(const native_call *call, const weft_bytes *arguments, weft_bytes *result,
                             weft_arena *arena, weft_error *error) {
    static double (*const functions[])(double) = {[EXP] = exp, [LOG] = log, [LOG10] = log10};
    size_t width = scalar_of(call->result->kind)->width;
    if (!width)
        return weft_fail(error, WEFT_INVALID,
                         "%s of a varint or a decimal is not supported by Weft: CAST it to double",
                         call->name);
    bool is_real = KIND(call->result->kind) & REALS;
    double number =
        functions[call->variant](is_real ? real_read(arguments[0]) : (double)weft_bytes_int(arguments[0]));
    *result = is_real ? real_write(weft_arena_alloc(arena, width), number, width)
                      : weft_arena_int(arena, real_narrow(number, width), width);
    return WEFT_OK;
}

bool native_is_lacking(const native_call *call) {
    return call->body == transcend && !scalar_of(call->result->kind)->width;
}

const family math_families[] = {
    {"abs", {NUMBERS}, RESULT_OF_ARGUMENT, absolute},
    {"round", {NUMBERS}, RESULT_OF_ARGUMENT, round_number},
    {"exp", {NUMBERS}, RESULT_OF_ARGUMENT, transcend, .variant = EXP},
    {"log", {NUMBERS}, RESULT_OF_ARGUMENT, transcend, .variant = LOG},
    {"log10", {NUMBERS}, RESULT_OF_ARGUMENT, transcend, .variant = LOG10},
    {NULL},
};
