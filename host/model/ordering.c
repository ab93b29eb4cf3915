/* How each family of scalars compares, and its order-preserving key. The keys are stored. */
#include "host/model/ordering.h"

#include "host/model/number.h"

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

void key_invert(weft_buf *out, size_t start) {
    for (size_t i = start; i < out->len; i++)
        out->data[i] ^= 0xff;
}

static uint64_t key_read_word(key_reader key, size_t width) {
    uint64_t word = 0;
    while (width--)
        word = word << 8 | key_read_byte(key);
    return word;
}

static void add_key_bytes(key_reader key, size_t len, weft_buf *out) {
    size_t start = out->len;
    weft_buf_add(out, weft_read(key.reader, len));
    if (key.flip)
        key_invert(out, start);
}

static uint64_t word_at(weft_bytes value, size_t offset) {
    return (uint64_t)weft_bytes_int(weft_bytes_of(value.data + offset, 8));
}

static uint64_t sign_bit(size_t width) {
    return (uint64_t)1 << (8 * width - 1);
}

/* Bytes: each 00 becomes 00 ff, and 00 00 ends them. */

static void bytes_encode(weft_bytes value, weft_buf *out) {
    const uint8_t *at = value.data, *end = at + value.len;
    for (const uint8_t *zero; (zero = memchr(at, 0, end - at)); at = zero + 1) {
        weft_buf_add(out, weft_bytes_of(at, zero - at));
        weft_buf_add_int(out, 0x00ff, 2);
    }
    weft_buf_add(out, weft_bytes_of(at, end - at));
    weft_buf_add_int(out, 0, 2);
}

static void bytes_decode(key_reader key, size_t width, weft_buf *out) {
    while (!key.reader->failed) {
        weft_bytes rest = key.reader->rest;
        const uint8_t *zero = rest.data ? memchr(rest.data, key.flip, rest.len) : NULL;
        add_key_bytes(key, zero ? (size_t)(zero - rest.data) : rest.len, out);
        uint64_t escape = key_read_word(key, 2);
        if (escape == 0)
            return;
        key.reader->failed |= escape != 0x00ff;
        weft_buf_add_int(out, 0, 1);
    }
}

const ordering order_bytes = {weft_bytes_compare, bytes_encode, bytes_decode};

/* Integers of a fixed width: as they are, with the sign bit inverted if there is one. */

static void unsigned_encode(weft_bytes value, weft_buf *out) {
    weft_buf_add(out, value);
}

static int signed_compare(weft_bytes a, weft_bytes b) {
    int64_t left = weft_bytes_int(a), right = weft_bytes_int(b);
    return ORDER(left, right);
}

static void signed_encode(weft_bytes value, weft_buf *out) {
    weft_buf_add(out, value);
    out->data[out->len - value.len] ^= 0x80;
}

static void signed_decode(key_reader key, size_t width, weft_buf *out) {
    weft_buf_add_int(out, (int64_t)(key_read_word(key, width) ^ sign_bit(width)), width);
}

static int boolean_compare(weft_bytes a, weft_bytes b) {
    return (a.data[0] != 0) - (b.data[0] != 0);
}

static void boolean_encode(weft_bytes value, weft_buf *out) {
    weft_buf_add_int(out, value.data[0] != 0, 1);
}

const ordering order_unsigned = {weft_bytes_compare, unsigned_encode, add_key_bytes};
const ordering order_signed = {signed_compare, signed_encode, signed_decode};
const ordering order_boolean = {boolean_compare, boolean_encode, add_key_bytes};

/* Floating point, in Java's total order: -0 is below 0, and all NaNs are one value above infinity. */

static uint64_t real_key(weft_bytes value) {
    uint8_t canonical[8];
    uint64_t bits = (uint64_t)weft_bytes_int(real_write(canonical, real_read(value), value.len));
    return canonical[0] & 0x80 ? ~bits : bits ^ sign_bit(value.len);
}

static int real_compare(weft_bytes a, weft_bytes b) {
    uint64_t left = real_key(a), right = real_key(b);
    return ORDER(left, right);
}

static void real_encode(weft_bytes value, weft_buf *out) {
    weft_buf_add_int(out, (int64_t)real_key(value), value.len);
}

static void real_decode(key_reader key, size_t width, weft_buf *out) {
    uint64_t bits = key_read_word(key, width);
    weft_buf_add_int(out, (int64_t)(bits & sign_bit(width) ? bits ^ sign_bit(width) : ~bits), width);
}

const ordering order_real = {real_compare, real_encode, real_decode, .loses_bytes = true};

/* UUIDs: by version, then by time if that is 1, then by their bytes. A timeuuid's last eight bytes
 * compare as signed ones. */

static const uint64_t SIGNED_BYTES = 0x8080808080808080U;

static uint64_t uuid_high_key(weft_bytes value) {
    uint64_t high = word_at(value, 0), version = high >> 12 & 0xf;
    if (version == 1)
        return high << 48 | (high >> 16 & 0xffff) << 32 | high >> 32;
    return version << 60 | (high >> 16) << 12 | (high & 0xfff);
}

static uint64_t uuid_high_of(uint64_t key) {
    if (key >> 60 == 1)
        return key << 32 | (key >> 32 & 0xffff) << 16 | key >> 48;
    return (key >> 12) << 16 | (key >> 60) << 12 | (key & 0xfff);
}

static int compare_uuids(weft_bytes a, weft_bytes b, uint64_t low_flip) {
    uint64_t left = uuid_high_key(a), right = uuid_high_key(b);
    if (left == right) {
        left = word_at(a, 8) ^ low_flip;
        right = word_at(b, 8) ^ low_flip;
    }
    return ORDER(left, right);
}

static int uuid_compare(weft_bytes a, weft_bytes b) {
    return compare_uuids(a, b, 0);
}

static void uuid_encode(weft_bytes value, weft_buf *out) {
    weft_buf_add_int(out, (int64_t)uuid_high_key(value), 8);
    weft_buf_add_int(out, (int64_t)word_at(value, 8), 8);
}

static void uuid_decode(key_reader key, size_t width, weft_buf *out) {
    weft_buf_add_int(out, (int64_t)uuid_high_of(key_read_word(key, 8)), 8);
    add_key_bytes(key, 8, out);
}

static int timeuuid_compare(weft_bytes a, weft_bytes b) {
    return compare_uuids(a, b, SIGNED_BYTES);
}

static void timeuuid_encode(weft_bytes value, weft_buf *out) {
    weft_buf_add_int(out, (int64_t)uuid_high_key(value), 8);
    weft_buf_add_int(out, (int64_t)(word_at(value, 8) ^ SIGNED_BYTES), 8);
}

static void timeuuid_decode(key_reader key, size_t width, weft_buf *out) {
    weft_buf_add_int(out, (int64_t)uuid_high_of(key_read_word(key, 8)), 8);
    weft_buf_add_int(out, (int64_t)(key_read_word(key, 8) ^ SIGNED_BYTES), 8);
}

const ordering order_uuid = {uuid_compare, uuid_encode, uuid_decode};
const ordering order_timeuuid = {timeuuid_compare, timeuuid_encode, timeuuid_decode};

/* Varints: a header of 80 + length, or ff and a 32-bit length, inverted for a negative number; then
 * the shortest two's complement. */

enum { SHORT_LENGTH = 0x80, LONG_LENGTH = 0xff };

static int varint_compare(weft_bytes a, weft_bytes b) {
    a = varint_shortest(a);
    b = varint_shortest(b);
    int sign = a.data[0] & 0x80 ? -1 : 1;
    if ((a.data[0] ^ b.data[0]) & 0x80)
        return sign;
    return a.len == b.len ? memcmp(a.data, b.data, a.len) : sign * ORDER(a.len, b.len);
}

static void varint_encode(weft_bytes value, weft_buf *out) {
    value = varint_shortest(value);
    size_t start = out->len;
    bool is_short = value.len < LONG_LENGTH - SHORT_LENGTH;
    weft_buf_add_int(out, is_short ? SHORT_LENGTH + (int64_t)value.len : LONG_LENGTH, 1);
    if (!is_short)
        weft_buf_add_int(out, (int64_t)value.len, 4);
    if (value.data[0] & 0x80)
        key_invert(out, start);
    weft_buf_add(out, value);
}

static void varint_decode(key_reader key, size_t width, weft_buf *out) {
    uint8_t first = key_read_byte(key), sign_flip = first < SHORT_LENGTH ? 0xff : 0;
    first ^= sign_flip;
    key_reader header = {key.reader, key.flip ^ sign_flip};
    add_key_bytes(key, first == LONG_LENGTH ? key_read_word(header, 4) : (size_t)first - SHORT_LENGTH, out);
}

const ordering order_varint = {varint_compare, varint_encode, varint_decode, .loses_bytes = true};

/* Decimals: 00, 01 or 02 for the sign. Unless it is zero, the number is 0.DIGITS times ten to some
 * power: then come the power in 40 bits, the digits without trailing zeros and 00, all inverted for
 * a negative number. */

enum { POWER_WIDTH = 5 };

static void decimal_encode(weft_bytes value, weft_buf *out) {
    decimal number;
    decimal_init(&number, value);
    int sign = mpz_sgn(number.unscaled);
    weft_buf_add_int(out, sign + 1, 1);
    if (sign) {
        size_t start = out->len;
        weft_buf_add_int(out, 0, POWER_WIDTH);
        mpz_abs(number.unscaled, number.unscaled);
        integer_digits(number.unscaled, out);
        int64_t power = (int64_t)(out->len - start - POWER_WIDTH) - number.scale;
        weft_bytes_from_int(out->data + start, power + (int64_t)sign_bit(POWER_WIDTH), POWER_WIDTH);
        while (out->data[out->len - 1] == '0')
            out->len--;
        weft_buf_add_int(out, 0, 1);
        if (sign < 0)
            key_invert(out, start);
    }
    decimal_clear(&number);
}

static void read_magnitude(key_reader key, decimal *number) {
    int64_t power = (int64_t)key_read_word(key, POWER_WIDTH) - (int64_t)sign_bit(POWER_WIDTH);
    weft_buf digits = {0};
    for (uint8_t digit; (digit = key_read_byte(key)) && !key.reader->failed;)
        weft_buf_add_int(&digits, digit, 1);
    /* Dropping zeros may have taken the scale out of its range. */
    while ((int64_t)digits.len - power < INT32_MIN && digits.len < NUMBER_MAX_DIGITS)
        weft_buf_add_str(&digits, "0");
    number->scale = (int64_t)digits.len - power;
    key.reader->failed |= mpz_set_str(number->unscaled, weft_buf_str(&digits), 10) != 0 ||
                          number->scale != (int32_t)number->scale;
    weft_buf_free(&digits);
}

static void decimal_decode(key_reader key, size_t width, weft_buf *out) {
    decimal number;
    decimal_init(&number, WEFT_NULL);
    int sign = key_read_byte(key) - 1;
    key.reader->failed |= sign > 1;
    if (sign)
        read_magnitude((key_reader){key.reader, sign < 0 ? ~key.flip : key.flip}, &number);
    if (sign < 0)
        mpz_neg(number.unscaled, number.unscaled);
    decimal_write(&number, out);
    decimal_clear(&number);
}

/* Through the keys, which unlike aligning the scales costs nothing for a large exponent. */
static int decimal_compare(weft_bytes a, weft_bytes b) {
    weft_buf left = {0}, right = {0};
    decimal_encode(a, &left);
    decimal_encode(b, &right);
    int order = weft_bytes_compare(weft_buf_bytes(&left), weft_buf_bytes(&right));
    weft_buf_free(&left);
    weft_buf_free(&right);
    return order;
}

const ordering order_decimal = {decimal_compare, decimal_encode, decimal_decode, .loses_bytes = true};
