/* Numbers between their wire bytes and the forms that are computed with. */
#include "host/model/number.h"

#include <math.h>

typedef union single_bits {
    float number;
    int32_t bits;
} single_bits;

typedef union double_bits {
    double number;
    int64_t bits;
} double_bits;

double real_read(weft_bytes value) {
    int64_t bits = weft_bytes_int(value);
    return value.len == 4 ? (single_bits){.bits = (int32_t)bits}.number : (double_bits){.bits = bits}.number;
}

weft_bytes real_write(uint8_t *out, double number, size_t width) {
    if (isnan(number))
        return weft_bytes_from_int(out, width == 4 ? 0x7fc00000 : 0x7ff8000000000000, width);
    int64_t bits = width == 4 ? (single_bits){(float)number}.bits : (double_bits){number}.bits;
    return weft_bytes_from_int(out, bits, width);
}

weft_bytes varint_shortest(weft_bytes value) {
    while (value.len > 1 && value.data[0] == (value.data[1] & 0x80 ? 0xff : 0))
        value = weft_bytes_of(value.data + 1, value.len - 1);
    return value;
}

void integer_read(mpz_t number, weft_bytes value) {
    mpz_import(number, value.len, 1, 1, 0, 0, value.data);
    if (value.len && value.data[0] & 0x80) {
        mpz_t modulus;
        mpz_init(modulus);
        mpz_setbit(modulus, 8 * value.len);
        mpz_sub(number, number, modulus);
        mpz_clear(modulus);
    }
}

void integer_write(const mpz_t number, weft_buf *out) {
    /* A negative number's bytes are those of its complement, inverted. */
    bool negative = mpz_sgn(number) < 0;
    mpz_t magnitude;
    mpz_init_set(magnitude, number);
    if (negative)
        mpz_com(magnitude, magnitude);
    size_t bits = mpz_sizeinbase(magnitude, 2), len = bits / 8 + 1;
    uint8_t *bytes = weft_buf_extend(out, len);
    bytes[0] = 0;
    mpz_export(bytes + len - (bits + 7) / 8, NULL, 1, 1, 0, 0, magnitude);
    for (size_t i = 0; negative && i < len; i++)
        bytes[i] ^= 0xff;
    mpz_clear(magnitude);
}

void integer_digits(const mpz_t number, weft_buf *out) {
    size_t start = out->len;
    char *digits = (char *)weft_buf_extend(out, mpz_sizeinbase(number, 10) + 2);
    out->len = start + strlen(mpz_get_str(digits, 10, number));
}

void decimal_init(decimal *number, weft_bytes value) {
    weft_reader reader = {value};
    number->scale = weft_read_int(&reader, 4);
    mpz_init(number->unscaled);
    integer_read(number->unscaled, reader.rest);
}

void decimal_clear(decimal *number) {
    mpz_clear(number->unscaled);
}

void decimal_write(const decimal *number, weft_buf *out) {
    weft_buf_add_int(out, number->scale, 4);
    integer_write(number->unscaled, out);
}
