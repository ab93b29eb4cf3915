/* Decimal arithmetic over GMP. A scale can be two thousand million, so every power of ten is bounded
 * before it is computed. */
#include "host/cql/functions/decimal.h"

enum { RESULT_DIGITS = 10000, QUOTIENT_DIGITS = 32, QUOTIENT_MAX_SCALE = 1000 };

static const char *const TOO_LARGE = "the result would need more than 100,000 digits";

static int64_t larger(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* Sets `result` to `number` with `zeros` more zeros. */
static const char *shift(mpz_t result, const mpz_t number, int64_t zeros) {
    if (!mpz_sgn(number)) {
        mpz_set_ui(result, 0);
        return NULL;
    }
    if (zeros > NUMBER_MAX_DIGITS)
        return TOO_LARGE;
    mpz_t power;
    mpz_init(power);
    mpz_ui_pow_ui(power, 10, zeros);
    mpz_mul(result, number, power);
    mpz_clear(power);
    return NULL;
}

/* GMP's count can be one too many. */
static int64_t digit_count(const mpz_t number) {
    size_t count = mpz_sizeinbase(number, 10);
    mpz_t least;
    mpz_init(least);
    mpz_ui_pow_ui(least, 10, count - 1);
    count -= count > 1 && mpz_cmpabs(number, least) < 0;
    mpz_clear(least);
    return (int64_t)count;
}

/* Drops trailing zeros, and returns how many. */
static int64_t strip_zeros(mpz_t number) {
    mpz_t ten;
    mpz_init_set_ui(ten, 10);
    int64_t count = (int64_t)mpz_remove(number, number, ten);
    mpz_clear(ten);
    return count;
}

const char *decimal_convert(decimal *a, const weft_type *type, weft_bytes value) {
    if (type->kind == WEFT_FLOAT || type->kind == WEFT_DOUBLE) {
        weft_buf text = {0};
        real_format(value, &text);
        const char *fault = decimal_parse(a, weft_buf_str(&text));
        weft_buf_free(&text);
        return fault ? "a decimal cannot be NaN or infinite" : NULL;
    }
    weft_reader reader = {value};
    a->scale = type->kind == WEFT_DECIMAL ? weft_read_int(&reader, 4) : 0;
    integer_read(a->unscaled, reader.rest);
    return NULL;
}

/* Brings `a` to the finer of the two scales, and initializes `aligned` to `b` at that scale. */
static const char *align(decimal *a, const decimal *b, mpz_t aligned) {
    int64_t scale = larger(a->scale, b->scale), zeros = scale - a->scale;
    a->scale = scale;
    mpz_init(aligned);
    const char *fault = shift(a->unscaled, a->unscaled, zeros);
    return fault ? fault : shift(aligned, b->unscaled, scale - b->scale);
}

static const char *combine(decimal *a, const decimal *b, void (*operation)(mpz_ptr, mpz_srcptr, mpz_srcptr)) {
    mpz_t aligned;
    const char *fault = align(a, b, aligned);
    operation(a->unscaled, a->unscaled, aligned);
    mpz_clear(aligned);
    return fault;
}

const char *decimal_add(decimal *a, const decimal *b) {
    return combine(a, b, mpz_add);
}

const char *decimal_subtract(decimal *a, const decimal *b) {
    return combine(a, b, mpz_sub);
}

const char *decimal_multiply(decimal *a, const decimal *b) {
    mpz_mul(a->unscaled, a->unscaled, b->unscaled);
    a->scale += b->scale;
    return NULL;
}

/* The scale is that of `a` less the whole quotient times `b`, where the quotient's trailing zeros
 * count as a coarser scale. */
const char *decimal_remainder(decimal *a, const decimal *b) {
    if (!mpz_sgn(b->unscaled))
        return "division by zero";
    int64_t scale = a->scale;
    mpz_t divisor, quotient;
    mpz_init(quotient);
    const char *fault = align(a, b, divisor);
    if (!fault) {
        mpz_tdiv_qr(quotient, a->unscaled, a->unscaled, divisor);
        if (mpz_sgn(quotient))
            scale = larger(scale, b->scale - strip_zeros(quotient));
        if (mpz_sgn(a->unscaled)) {
            mpz_ui_pow_ui(divisor, 10, a->scale - scale);
            mpz_tdiv_q(a->unscaled, a->unscaled, divisor);
        }
        a->scale = scale;
    }
    mpz_clears(divisor, quotient, NULL);
    return fault;
}

void decimal_share(decimal *a, const mpz_t divisor, bool half_even) {
    bool negative = mpz_sgn(a->unscaled) != mpz_sgn(divisor);
    mpz_t rest;
    mpz_init(rest);
    mpz_tdiv_qr(a->unscaled, rest, a->unscaled, divisor);
    mpz_mul_2exp(rest, rest, 1);
    int beyond_half = mpz_cmpabs(rest, divisor);
    if (beyond_half > 0 || (beyond_half == 0 && (!half_even || mpz_odd_p(a->unscaled))))
        (negative ? mpz_sub_ui : mpz_add_ui)(a->unscaled, a->unscaled, 1);
    mpz_clear(rest);
}

const char *decimal_divide(decimal *a, const decimal *b) {
    if (!mpz_sgn(b->unscaled))
        return "division by zero";
    int64_t whole_digits = (digit_count(a->unscaled) - a->scale) - (digit_count(b->unscaled) - b->scale);
    int64_t scale =
        larger(larger(QUOTIENT_DIGITS - whole_digits, QUOTIENT_DIGITS), larger(a->scale, b->scale));
    scale = scale < QUOTIENT_MAX_SCALE ? scale : QUOTIENT_MAX_SCALE;

    int64_t zeros = scale + b->scale - a->scale;
    mpz_t divisor;
    mpz_init_set(divisor, b->unscaled);
    const char *fault = zeros < 0 ? shift(divisor, divisor, -zeros) : shift(a->unscaled, a->unscaled, zeros);
    decimal_share(a, divisor, false);
    a->scale = mpz_sgn(a->unscaled) ? scale - strip_zeros(a->unscaled) : 0;
    mpz_clear(divisor);
    return fault;
}

const char *decimal_round(decimal *a) {
    mpz_t divisor;
    mpz_init_set_ui(divisor, 1);
    const char *fault =
        a->scale < 0 ? shift(a->unscaled, a->unscaled, -a->scale) : shift(divisor, divisor, a->scale);
    decimal_share(a, divisor, false);
    a->scale = 0;
    mpz_clear(divisor);
    return fault;
}

const char *decimal_finish(decimal *a) {
    /* Twice, if rounding up adds a digit. */
    for (int64_t excess; (excess = digit_count(a->unscaled) - RESULT_DIGITS) > 0; a->scale -= excess) {
        mpz_t power;
        mpz_init(power);
        mpz_ui_pow_ui(power, 10, excess);
        decimal_share(a, power, true);
        mpz_clear(power);
    }
    return a->scale == (int32_t)a->scale ? NULL : "the exponent of the result does not fit in 32 bits";
}

int64_t decimal_whole_bits(const decimal *number) {
    /* Ten to the 64th is a multiple of two to the 64th. */
    if (number->scale <= -64 || number->scale > (int64_t)mpz_sizeinbase(number->unscaled, 10))
        return 0;
    mpz_t whole;
    mpz_init(whole);
    mpz_ui_pow_ui(whole, 10, number->scale < 0 ? -number->scale : number->scale);
    (number->scale < 0 ? mpz_mul : mpz_tdiv_q)(whole, number->unscaled, whole);
    mpz_fdiv_r_2exp(whole, whole, 64);
    int64_t bits = (int64_t)mpz_get_ui(whole);
    mpz_clear(whole);
    return bits;
}
