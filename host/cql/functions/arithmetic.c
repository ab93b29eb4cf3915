/* The operators on numbers and strings. As in Java, integers of a fixed width wrap around. */
#include "host/cql/functions/decimal.h"
#include "host/cql/functions/family.h"
#include "host/model/scalar.h"

#include <math.h>

static size_t width_of(const weft_type *type) {
    size_t width = scalar_of(type->kind)->width;
    return width ? width : SIZE_MAX;
}

const weft_type *type_widest(const weft_type *a, const weft_type *b) {
    kind_set both = KIND(a->kind) | KIND(b->kind);
    if (both & STRINGS)
        return a->kind == WEFT_TEXT ? a : b;
    const weft_type *wider = width_of(a) > width_of(b) ? a : b;
    size_t width = width_of(wider);
    if (both & ~INTEGERS)
        return type_scalar(width == 4 ? WEFT_FLOAT : width == 8 ? WEFT_DOUBLE : WEFT_DECIMAL);
    return width == 8 ? type_scalar(WEFT_BIGINT) : wider;
}

static const char *operate_on_integers(const native_call *call, const weft_bytes *arguments, weft_buf *out) {
    __int128 a = weft_bytes_int(arguments[0]), b = weft_bytes_int(arguments[1]);
    int sign = call->variant;
    if (sign != '/' && sign != '%')
        a = sign == '+' ? a + b : sign == '-' ? a - b : a * b;
    else if (b)
        a = sign == '/' ? a / b : a % b;
    else
        return "division by zero";
    weft_buf_add_int(out, (int64_t)a, width_of(call->result));
    return NULL;
}

static double real_operand(const weft_type *type, weft_bytes value, size_t width) {
    double number = KIND(type->kind) & REALS ? real_read(value) : (double)weft_bytes_int(value);
    return width == 4 ? (float)number : number;
}

static const char *operate_on_reals(const native_call *call, const weft_bytes *arguments, weft_buf *out) {
    size_t width = width_of(call->result);
    double a = real_operand(call->parameters[0], arguments[0], width);
    double b = real_operand(call->parameters[1], arguments[1], width);
    int sign = call->variant;
    a = sign == '+' ? a + b : sign == '-' ? a - b : sign == '*' ? a * b : sign == '/' ? a / b : fmod(a, b);
    real_write(weft_buf_extend(out, width), a, width);
    return NULL;
}

static const struct {
    void (*on_varints)(mpz_ptr, mpz_srcptr, mpz_srcptr);
    const char *(*on_decimals)(decimal *, const decimal *);
} operations[] = {
    ['+'] = {mpz_add, decimal_add},          ['-'] = {mpz_sub, decimal_subtract},
    ['*'] = {mpz_mul, decimal_multiply},     ['/'] = {mpz_tdiv_q, decimal_divide},
    ['%'] = {mpz_tdiv_r, decimal_remainder},
};

static bool is_too_long(const mpz_t number) {
    return mpz_sizeinbase(number, 10) > NUMBER_MAX_DIGITS + 1;
}

static const char *const TOO_LONG = "an operand has more than 100,000 digits";

static const char *operate_on_varints(const native_call *call, const weft_bytes *arguments, weft_buf *out) {
    mpz_t a, b;
    mpz_inits(a, b, NULL);
    integer_read(a, arguments[0]);
    integer_read(b, arguments[1]);
    const char *fault = is_too_long(a) || is_too_long(b) ? TOO_LONG : NULL;
    if (!mpz_sgn(b) && (call->variant == '/' || call->variant == '%'))
        fault = "division by zero";
    if (!fault) {
        operations[call->variant].on_varints(a, a, b);
        integer_write(a, out);
    }
    mpz_clears(a, b, NULL);
    return fault;
}

/* A number of a fixed width goes by way of a double, as in Cassandra. */
static const char *decimal_operand(decimal *number, const weft_type *type, weft_bytes value) {
    uint8_t bytes[8];
    if (width_of(type) != SIZE_MAX)
        return decimal_convert(number, type_scalar(WEFT_DOUBLE),
                               real_write(bytes, real_operand(type, value, 8), 8));
    const char *fault = decimal_convert(number, type, value);
    return is_too_long(number->unscaled) ? TOO_LONG : fault;
}

static const char *operate_on_decimals(const native_call *call, const weft_bytes *arguments, weft_buf *out) {
    decimal a, b;
    decimal_init(&a, WEFT_NULL);
    decimal_init(&b, WEFT_NULL);
    const char *fault = decimal_operand(&a, call->parameters[0], arguments[0]);
    fault = fault ? fault : decimal_operand(&b, call->parameters[1], arguments[1]);
    fault = fault ? fault : operations[call->variant].on_decimals(&a, &b);
    fault = fault ? fault : decimal_finish(&a);
    decimal_write(&a, out);
    decimal_clear(&a);
    decimal_clear(&b);
    return fault;
}

static weft_status operate(const native_call *call, const weft_bytes *arguments, weft_bytes *result,
                           weft_arena *arena, weft_error *error) {
    weft_kind kind = call->result->kind;
    weft_buf out = {0};
    const char *fault = kind == WEFT_DECIMAL  ? operate_on_decimals(call, arguments, &out)
                        : kind == WEFT_VARINT ? operate_on_varints(call, arguments, &out)
                        : KIND(kind) & REALS  ? operate_on_reals(call, arguments, &out)
                                              : operate_on_integers(call, arguments, &out);
    *result = weft_arena_take(arena, &out);
    return fault ? native_fail(call, fault, error) : WEFT_OK;
}

weft_status negate(const native_call *call, const weft_bytes *arguments, weft_bytes *result,
                   weft_arena *arena, weft_error *error) {
    weft_bytes value = arguments[0];
    weft_kind kind = call->result->kind;
    weft_buf out = {0};
    if (KIND(kind) & REALS) {
        real_write(weft_buf_extend(&out, value.len), -real_read(value), value.len);
    } else if (width_of(call->result) != SIZE_MAX) {
        weft_buf_add_int(&out, (int64_t)(0 - (uint64_t)weft_bytes_int(value)), value.len);
    } else {
        weft_reader reader = {value};
        weft_buf_add(&out, weft_read(&reader, kind == WEFT_DECIMAL ? 4 : 0));
        mpz_t number;
        mpz_init(number);
        integer_read(number, reader.rest);
        mpz_neg(number, number);
        integer_write(number, &out);
        mpz_clear(number);
    }
    *result = weft_arena_take(arena, &out);
    return WEFT_OK;
}

static weft_status join(const native_call *call, const weft_bytes *arguments, weft_bytes *result,
                        weft_arena *arena, weft_error *error) {
    uint8_t *joined = weft_arena_alloc(arena, arguments[0].len + arguments[1].len + 1);
    memcpy(mempcpy(joined, arguments[0].data, arguments[0].len), arguments[1].data, arguments[1].len);
    *result = weft_bytes_of(joined, arguments[0].len + arguments[1].len);
    return WEFT_OK;
}

const family arithmetic_families[] = {
    {"+", {NUMBERS, NUMBERS}, RESULT_WIDEST, operate, .variant = '+'},
    {"-", {NUMBERS, NUMBERS}, RESULT_WIDEST, operate, .variant = '-'},
    {"*", {NUMBERS, NUMBERS}, RESULT_WIDEST, operate, .variant = '*'},
    {"/", {NUMBERS, NUMBERS}, RESULT_WIDEST, operate, .variant = '/'},
    {"%", {NUMBERS, NUMBERS}, RESULT_WIDEST, operate, .variant = '%'},
    {"-", {NUMBERS}, RESULT_WIDEST, negate},
    {"+", {STRINGS, STRINGS}, RESULT_WIDEST, join},
    {NULL},
};
