/* Properties of values of random types: their order, their keys, and their round trips. */
#include "host/model/elements.h"
#include "host/model/number.h"
#include "host/model/scalar.h"
#include "host/model/sortable.h"
#include "host/model/value.h"
#include "host/model/value_json.h"
#include "host/model/value_text.h"

#include <math.h>
#include <setjmp.h>

#include <cmocka.h>

enum { TYPES = 1500, VALUES_A_TYPE = 8 };

static weft_arena arena;
static weft_error error;
static unsigned short seed[3];

static size_t below(size_t limit) {
    return (size_t)(erand48(seed) * (double)limit);
}

static const weft_type *random_type(int depth) {
    static const weft_kind composed[] = {WEFT_LIST, WEFT_SET, WEFT_MAP, WEFT_TUPLE, WEFT_VECTOR};
    if (depth && below(3) == 0) {
        weft_kind kind = composed[below(WEFT_COUNT(composed))];
        const weft_type *parameters[] = {random_type(depth - 1), random_type(depth - 1), random_type(0)};
        if (kind == WEFT_VECTOR)
            return type_vector(&arena, parameters[0], 1 + below(3));
        return type_compose(&arena, kind, true, parameters,
                            kind == WEFT_TUPLE ? 3
                            : kind == WEFT_MAP ? 2
                                               : 1);
    }
    const weft_type *type = NULL;
    while (!type)
        type = type_scalar(below(WEFT_LIST));
    return type;
}

/* Mostly the bytes at which signs and escapes change, so that near misses are common. */
static weft_bytes random_bytes(size_t len) {
    static const uint8_t edges[] = {0, 0, 0, 1, 0x10, ':', 0x7f, 0x80, 0xf0, 0xff, 0xff};
    uint8_t *bytes = weft_arena_alloc(&arena, len + 1);
    for (size_t i = 0; i < len; i++)
        bytes[i] = below(8) ? edges[below(sizeof edges)] : below(256);
    return weft_bytes_of(bytes, len);
}

static weft_bytes random_value(const weft_type *type) {
    const scalar *row = scalar_of(type->kind);
    weft_bytes value, items[6];
    do {
        if (row) {
            size_t len = below(10) ? below(8) : type->kind == WEFT_VARINT ? 120 + below(16) : 16;
            value = random_bytes(row->width && below(20) ? row->width : len);
            continue;
        }
        size_t count = type_is_collection(type) ? below(3) * type->count : below(type->count + 1);
        count = type->dimension ? type->dimension : count;
        for (size_t i = 0; i < count; i++)
            items[i] =
                type->kind == WEFT_TUPLE && !below(3) ? WEFT_NULL : random_value(elements_type(type, i));
        value = elements_check_vector(type, items, count, &error) == WEFT_OK
                    ? elements_join(type, items, count, &arena)
                    : weft_bytes_str("");
    } while (value_validate(type, value, &error) != WEFT_OK ||
             value_normalize(type, &value, &arena, &error) != WEFT_OK);
    return value;
}

static weft_bytes key_of(const weft_type *type, weft_bytes value, bool descending) {
    weft_buf key = {0};
    sortable_encode(type, value, descending, &key);
    return weft_arena_take(&arena, &key);
}

static int sign(int number) {
    return (number > 0) - (number < 0);
}

static void for_random_values(void (*check)(const weft_type *type, weft_bytes a, weft_bytes b)) {
    for (int i = 0; i < TYPES; i++) {
        const weft_type *type = random_type(2);
        weft_bytes values[VALUES_A_TYPE];
        for (size_t j = 0; j < VALUES_A_TYPE; j++)
            values[j] = random_value(type);
        for (size_t j = 0; j < VALUES_A_TYPE; j++)
            for (size_t k = 0; k <= j; k++)
                check(type, values[j], values[k]);
        weft_arena_free(&arena);
    }
}

static void check_order(const weft_type *type, weft_bytes a, weft_bytes b) {
    int order = sign(value_compare(type, a, b));
    assert_int_equal(-order, sign(value_compare(type, b, a)));
    for (int descending = 0; descending < 2; descending++) {
        weft_bytes left = key_of(type, a, descending), right = key_of(type, b, descending);
        assert_int_equal(descending ? -order : order, sign(weft_bytes_compare(left, right)));
        assert_true(!order || !(weft_bytes_has_prefix(left, right) || weft_bytes_has_prefix(right, left)));
    }
}

static void keys_order_as_their_values_do(void **state) {
    for_random_values(check_order);
}

static void check_decoding(const weft_type *type, weft_bytes a, weft_bytes b) {
    bool descending = below(2);
    weft_buf keys = {0};
    sortable_encode(type, a, descending, &keys);
    size_t first_len = keys.len;
    sortable_encode(type, b, descending, &keys);

    weft_reader reader = {weft_arena_take(&arena, &keys)}, cut = {{reader.rest.data, below(first_len)}};
    weft_bytes decoded = sortable_decode(type, descending, &reader, &arena);
    assert_int_equal(value_validate(type, decoded, &error), WEFT_OK);
    assert_int_equal(value_compare(type, decoded, a), 0);
    if (sortable_is_exact(type) && !strstr(type_text(type, &arena), "boolean"))
        assert_true(weft_bytes_equal(decoded, a));
    assert_int_equal(value_compare(type, sortable_decode(type, descending, &reader, &arena), b), 0);
    assert_true(!reader.failed && !reader.rest.len);

    assert_null(sortable_decode(type, descending, &cut, &arena).data);
    assert_true(cut.failed);
}

static void keys_read_back_and_cut_ones_fail(void **state) {
    for_random_values(check_decoding);
}

/* Whether text can say it: Cassandra stores some bytes that it has no constant for. */
static bool is_ordinary(const weft_type *type, weft_bytes value) {
    if (type->kind == WEFT_TIME)
        return (uint64_t)weft_bytes_int(value) < 86400000000000;
    if (type->kind == WEFT_INET)
        return value.len < 16 || memcmp(value.data, "\0\0\0\0\0\0\0\0\0\0\xff\xff", 12) != 0;
    return scalar_of(type->kind) && type->kind != WEFT_DURATION;
}

static void check_text(const weft_type *type, weft_bytes a, weft_bytes b) {
    if (a.data != b.data || !is_ordinary(type, a))
        return;
    weft_buf text = {0};
    weft_bytes again;
    value_text(type, a, &text);
    if (value_from_text(type, weft_arena_take(&arena, &text), &again, &arena, &error) != WEFT_OK)
        fail_msg("%s", error.message);
    assert_int_equal(value_compare(type, a, again), 0);
}

static void text_reads_back(void **state) {
    for_random_values(check_text);
}

/* JSON has no empty values or NaN, and Cassandra's drops the sign of a year before 1. */
static bool suits_json(const weft_type *type, weft_bytes value) {
    if (!value.len)
        return !value.data || type->kind == WEFT_TEXT || type->kind == WEFT_BLOB;
    if (type->kind == WEFT_FLOAT || type->kind == WEFT_DOUBLE)
        return isfinite(real_read(value));
    if (scalar_of(type->kind))
        return is_ordinary(type, value) && (type->kind != WEFT_TIMESTAMP || weft_bytes_int(value) >= 0);
    for (elements each = elements_of(type, value); elements_next(&each);)
        if (!suits_json(each.type, each.value))
            return false;
    return true;
}

static void check_json(const weft_type *type, weft_bytes a, weft_bytes b) {
    if (a.data != b.data || !suits_json(type, a))
        return;
    weft_buf text = {0};
    weft_bytes again;
    value_json(type, a, &text);
    weft_bytes json = weft_arena_take(&arena, &text);
    if (value_from_json(type, json, &again, &arena, &error) != WEFT_OK || value_compare(type, a, again) != 0)
        fail_msg("%s %s: %s", type_text(type, &arena), json.data, error.message);
}

static void json_reads_back(void **state) {
    for_random_values(check_json);
}

static void types_read_back_and_cut_ones_fail(void **state) {
    for (int i = 0; i < TYPES; i++) {
        const weft_type *fields[] = {random_type(3), random_type(3)};
        weft_type type = {WEFT_UDT, below(2), 2, fields, (const char *[]){"a", "B c"}, "shop", "select"};
        weft_buf encoded = {0};
        type_encode(&type, &encoded);
        weft_bytes bytes = weft_arena_take(&arena, &encoded);
        const weft_type *decoded = type_decode(&(weft_reader){bytes}, &arena);
        assert_true(type_equal(&type, type_copy(&arena, decoded)));
        assert_string_equal(type_text(decoded, &arena), type.frozen ? "frozen<\"select\">" : "\"select\"");
        assert_string_equal(decoded->fields[1], "B c");
        assert_null(type_decode(&(weft_reader){{bytes.data, below(bytes.len)}}, &arena));
        weft_arena_free(&arena);
    }
}

static void a_type_that_doubles_at_each_level_is_refused(void **state) {
    const weft_type *type = type_scalar(WEFT_INT);
    for (int depth = 1; depth <= TYPE_MAX_DEPTH; depth++) {
        type = type_compose(&arena, WEFT_TUPLE, true, (const weft_type *[]){type, type}, 2);
        assert_int_equal(type_check_size(type, &error), depth < 13 ? WEFT_OK : WEFT_INVALID);
    }
    weft_arena_free(&arena);
}

static void a_key_outlives_a_new_field(void **state) {
    const weft_type *fields[] = {type_scalar(WEFT_INT), type_scalar(WEFT_TEXT)};
    weft_bytes items[] = {weft_arena_int(&arena, 7, 4), WEFT_NULL};
    const weft_type *before = type_compose(&arena, WEFT_TUPLE, true, fields, 1);
    const weft_type *after = type_compose(&arena, WEFT_TUPLE, true, fields, 2);
    assert_true(weft_bytes_equal(key_of(before, elements_join(before, items, 1, &arena), false),
                                 key_of(after, elements_join(after, items, 2, &arena), false)));
    weft_arena_free(&arena);
}

int main(void) {
    const char *chosen = getenv("WEFT_SEED");
    seed[0] = chosen ? (unsigned short)strtoul(chosen, NULL, 10) : 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_order_as_their_values_do),
        cmocka_unit_test(keys_read_back_and_cut_ones_fail),
        cmocka_unit_test(text_reads_back),
        cmocka_unit_test(json_reads_back),
        cmocka_unit_test(types_read_back_and_cut_ones_fail),
        cmocka_unit_test(a_type_that_doubles_at_each_level_is_refused),
        cmocka_unit_test(a_key_outlives_a_new_field),
    };
    cmocka_set_message_output(CM_OUTPUT_TAP);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
