/* How numbers are written. The layouts are Java's, since CAST and SELECT JSON must give Cassandra's. */
#include "host/model/notation.h"
#include "host/model/number.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#define DIGITS "0123456789"

static const char *const TOO_MANY_DIGITS = "a number may have 100,000 digits at most";
static const char *const NOT_A_NUMBER = "write a number, like -12, 1.5 or 2e-3";

static const char *after_sign(const char *text) {
    return text + (*text == '-' || *text == '+');
}

static bool is_integer(const char *text) {
    text = after_sign(text);
    return *text && !text[strspn(text, DIGITS)];
}

static const char *integer_parse(const char *text, size_t width, weft_buf *out) {
    if (!is_integer(text))
        return "write a whole number";
    if (strlen(after_sign(text)) > NUMBER_MAX_DIGITS)
        return TOO_MANY_DIGITS;
    mpz_t number;
    mpz_init_set_str(number, text + (*text == '+'), 10);
    size_t start = out->len;
    integer_write(number, out);
    mpz_clear(number);
    if (!width)
        return NULL;
    weft_bytes shortest = weft_bytes_of(out->data + start, out->len - start);
    if (shortest.len > width)
        return "it is out of range";
    out->len = start;
    weft_buf_add_int(out, weft_bytes_int(shortest), width);
    return NULL;
}

static void integer_format(weft_bytes value, weft_buf *out) {
    if (value.len <= 8) {
        weft_buf_printf(out, "%" PRId64, weft_bytes_int(value));
        return;
    }
    mpz_t number;
    mpz_init(number);
    integer_read(number, value);
    integer_digits(number, out);
    mpz_clear(number);
}

const notation notation_integer = {integer_parse, integer_format, .constants = 1U << CONSTANT_INTEGER,
                                   .bare_in_json = true};

/* The parts of 12.50e3. */
typedef struct numeral {
    weft_bytes whole, fraction;
    const char *exponent;
} numeral;

static bool split_numeral(const char *text, numeral *parts) {
    text = after_sign(text);
    parts->whole = weft_bytes_of(text, strspn(text, DIGITS));
    text += parts->whole.len;
    text += *text == '.';
    parts->fraction = weft_bytes_of(text, strspn(text, DIGITS));
    text += parts->fraction.len;
    parts->exponent = *text ? text + 1 : "0";
    return parts->whole.len + parts->fraction.len && (!*text || *text == 'e' || *text == 'E') &&
           is_integer(parts->exponent);
}

const char *decimal_parse(decimal *number, const char *text) {
    numeral parts;
    if (!split_numeral(text, &parts))
        return NOT_A_NUMBER;
    if (parts.whole.len + parts.fraction.len > NUMBER_MAX_DIGITS)
        return TOO_MANY_DIGITS;
    int32_t scale;
    if (__builtin_sub_overflow(parts.fraction.len, strtoll(parts.exponent, NULL, 10), &scale))
        return "its exponent must fit in 32 bits";
    weft_buf digits = {0};
    weft_buf_printf(&digits, "%s%.*s%.*s", *text == '-' ? "-" : "", WEFT_FMT(parts.whole),
                    WEFT_FMT(parts.fraction));
    mpz_set_str(number->unscaled, weft_buf_str(&digits), 10);
    number->scale = scale;
    weft_buf_free(&digits);
    return NULL;
}

static const char *decimal_parse_value(const char *text, size_t width, weft_buf *out) {
    decimal number;
    decimal_init(&number, WEFT_NULL);
    const char *fault = decimal_parse(&number, text);
    decimal_write(&number, out);
    decimal_clear(&number);
    return fault;
}

/* Appends digits with a point after the first `whole` of them, padded with zeros to reach it. */
static void add_with_point(const char *digits, int64_t whole, weft_buf *out) {
    int64_t len = (int64_t)strlen(digits);
    for (int64_t i = whole > 0 ? 0 : whole - 1; i < len || i < whole; i++) {
        weft_buf_add_str(out, i == whole ? "." : "");
        weft_buf_add_int(out, i >= 0 && i < len ? digits[i] : '0', 1);
    }
}

static void decimal_format(weft_bytes value, weft_buf *out) {
    decimal number;
    decimal_init(&number, value);
    weft_buf text = {0};
    integer_digits(number.unscaled, &text);
    bool negative = mpz_sgn(number.unscaled) < 0;
    int64_t exponent = (int64_t)text.len - negative - 1 - number.scale;
    bool is_plain = number.scale >= 0 && exponent >= -6;

    weft_buf_add_str(out, negative ? "-" : "");
    add_with_point(weft_buf_str(&text) + negative, is_plain ? exponent + 1 : 1, out);
    if (!is_plain)
        weft_buf_printf(out, "E%+" PRId64, exponent);
    weft_buf_free(&text);
    decimal_clear(&number);
}

const notation notation_decimal = {decimal_parse_value, decimal_format,
                                   .constants = 1U << CONSTANT_INTEGER | 1U << CONSTANT_FLOAT,
                                   .bare_in_json = true};

static double read_as_width(const char *text, size_t width) {
    return width == 4 ? strtof(text, NULL) : strtod(text, NULL);
}

static const char *real_parse(const char *text, size_t width, weft_buf *out) {
    const char *word = after_sign(text);
    if (strcmp(word, "NaN") != 0 && strcmp(word, "Infinity") != 0 && !split_numeral(text, &(numeral){0}))
        return NOT_A_NUMBER;
    real_write(weft_buf_extend(out, width), read_as_width(text, width), width);
    return NULL;
}

/* Writes the fewest digits that read back as `magnitude`, and returns the first one's power of ten.
 * Fewer than DBL_DIG need no try, as they show as trailing zeros, except in a subnormal number. */
static int shortest_digits(double magnitude, size_t width, char digits[32]) {
    int count = width == 4 ? FLT_DIG : DBL_DIG;
    if (magnitude < (width == 4 ? FLT_MIN : DBL_MIN))
        count = 2;
    do
        (void)snprintf(digits, 32, "%.*e", count++ - 1, magnitude);
    while (count <= DBL_DECIMAL_DIG && read_as_width(digits, width) != magnitude);

    char *end = strchr(digits, 'e');
    int exponent = (int)strtol(end + 1, NULL, 10);
    while (end[-1] == '0')
        end--;
    *end = 0;
    memmove(digits + 1, digits + 2, end - digits - 1);
    return exponent;
}

void real_format(weft_bytes value, weft_buf *out) {
    double number = real_read(value);
    weft_buf_add_str(out, signbit(number) && !isnan(number) ? "-" : "");
    if (!isfinite(number)) {
        weft_buf_add_str(out, isnan(number) ? "NaN" : "Infinity");
        return;
    }
    char digits[32];
    int exponent = shortest_digits(fabs(number), value.len, digits);
    bool is_plain = exponent >= -3 && exponent < 7;
    int whole = is_plain ? exponent + 1 : 1;
    add_with_point(digits, whole, out);
    weft_buf_add_str(out, (int)strlen(digits) <= whole ? ".0" : "");
    if (!is_plain)
        weft_buf_printf(out, "E%d", exponent);
}

const notation notation_real = {real_parse, real_format,
                                .constants = 1U << CONSTANT_INTEGER | 1U << CONSTANT_FLOAT,
                                .bare_in_json = true};
