/* Floats, doubles, varints and decimals, between their wire bytes and what C and GMP compute with. */
#ifndef HOST_MODEL_NUMBER_H
#define HOST_MODEL_NUMBER_H

#include <weft/bytes.h>

#include <gmp.h>

/* The most digits in a varint or decimal, and the most zeros that a calculation may add to one. */
enum { NUMBER_MAX_DIGITS = 100000 };

/* A float or a double, by its width. Every NaN is written as Java's. */
double real_read(weft_bytes value);
weft_bytes real_write(uint8_t *out, double number, size_t width);

/* The varint without the leading bytes that only repeat its sign. */
weft_bytes varint_shortest(weft_bytes value);

/* Any two's complement integer; no bytes read as zero. */
void integer_read(mpz_t number, weft_bytes value);
void integer_write(const mpz_t number, weft_buf *out);
void integer_digits(const mpz_t number, weft_buf *out);

/* The number `unscaled` / 10^`scale`. Only a scale of 32 bits can be written. */
typedef struct decimal {
    mpz_t unscaled;
    int64_t scale;
} decimal;

/* From a decimal value; zero if that is null or empty. Give it to decimal_clear. */
void decimal_init(decimal *number, weft_bytes value);
void decimal_clear(decimal *number);
void decimal_write(const decimal *number, weft_buf *out);

/* Reads digits with an optional sign, point and exponent. Returns what is wrong with them, or NULL. */
const char *decimal_parse(decimal *number, const char *text);

/* The fewest digits that read back as the float or double, laid out as Java does: 1.0E7, NaN. */
void real_format(weft_bytes value, weft_buf *out);

#endif
