#include "tests/bench/pattern.h"

#include "host/model/clock.h"

uint64_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (*state ^ *state >> 29) * 0xbf58476d1ce4e5b9U >> 1;
}

static uint64_t take_after(const char **text, char sign, uint64_t fallback) {
    return **text == sign ? strtoull(*text + 1, (char **)text, 10) : fallback;
}

weft_status pattern_parse(const char *text, const weft_type *type, pattern *parsed, weft_error *error) {
    const char *rest = text + (*text != 0);
    *parsed = (pattern){.source = *text, .kind = type->kind};
    parsed->divisor = take_after(&rest, '/', 1);
    parsed->modulus = take_after(&rest, '%', UINT64_MAX);
    parsed->width = take_after(&rest, ':', 0);
    if (!*text || !strchr("nrt", *text) || *rest || !parsed->divisor || !parsed->modulus)
        return weft_fail(error, WEFT_USAGE, "\"%s\" is not n, r or t and then [/DIVISOR][%%MODULUS][:WIDTH]",
                         text);
    if (type->kind != WEFT_INT && type->kind != WEFT_BIGINT && type->kind != WEFT_TIMESTAMP &&
        type->kind != WEFT_TEXT)
        return weft_fail(error, WEFT_USAGE,
                         "\"%s\" is bound to something other than int, bigint, timestamp or text", text);
    return WEFT_OK;
}

static void add_text(uint64_t value, size_t width, weft_buf *out) {
    size_t digits = 1;
    for (uint64_t rest = value; rest >= 10; rest /= 10)
        digits++;
    size_t len = digits > width ? digits : width;
    weft_buf_add_int(out, (int64_t)len, 4);
    uint8_t *text = weft_buf_extend(out, len);
    uint64_t seed = value, letters = 0;
    for (size_t i = digits; i-- > 0; value /= 10)
        text[i] = (uint8_t)('0' + value % 10);
    for (size_t i = digits; i < len; i++, letters >>= 4) {
        letters = (i - digits) % 15 ? letters : next_random(&seed);
        text[i] = (uint8_t)('a' + (letters & 15));
    }
}

void pattern_add(const pattern *each, uint64_t number, uint64_t random, weft_buf *out) {
    uint64_t source = each->source == 'n'   ? number
                      : each->source == 'r' ? random
                                            : (uint64_t)clock_microseconds();
    uint64_t value = source / each->divisor % each->modulus;
    if (each->kind == WEFT_TEXT) {
        add_text(value, each->width, out);
    } else {
        size_t width = each->kind == WEFT_INT ? 4 : 8;
        weft_buf_add_int(out, (int64_t)width, 4);
        weft_buf_add_int(out, (int64_t)value, width);
    }
}
