/* Tokens, constants and native functions: a sample of Cassandra's answers for where no node runs, and
 * the limits that keep absurd numbers cheap. The referee covers the rest. */
#include "host/cql/functions/native.h"
#include "host/model/number.h"
#include "host/model/token.h"
#include "host/model/value_json.h"
#include "host/model/value_text.h"

#include <setjmp.h>

#include <cmocka.h>

static weft_arena arena;
static weft_error error;

static weft_bytes parsed(const weft_type *type, const char *text) {
    weft_bytes value;
    if (value_from_text(type, weft_bytes_str(text), &value, &arena, &error) != WEFT_OK)
        fail_msg("%s", error.message);
    return value;
}

static const char *text_of(const weft_type *type, weft_bytes value) {
    weft_buf text = {0};
    value_text(type, value, &text);
    return (const char *)weft_arena_take(&arena, &text).data;
}

static void expect(const char *outcome, const char *wanted) {
    if (!strstr(outcome, wanted) || (outcome != error.message && strcmp(outcome, wanted) != 0))
        fail_msg("wanted %s, and got %s", wanted, outcome);
}

static void tokens_are_cassandras(void **state) {
    static const char *const cases[][3] = {
        {"murmur3", "0x61", "-8839064797231613815"},
        {"murmur3", "0xff", "-4442228696663692417"},
        {"murmur3", "0x00000000000000000000000000000000", "5457549051747178710"},
        {"murmur3", "0xfefefefefefefefefefefefefefefefe0180ff0180ff0180ff0180ff0180ff",
         "-1519579974400141429"},
        {"random", "0x61", "16955237001963240173058271559858726497"},
        {"random", "0x62", "144992942750327304334463589818972416113"},
        {"byte_ordered", "0x00ff", "0x00ff"},
    };
    for (size_t i = 0; i < WEFT_COUNT(cases); i++) {
        const partitioner *chosen = partitioner_named(cases[i][0]);
        weft_bytes key = parsed(type_scalar(WEFT_BLOB), cases[i][1]), token = chosen->token(key, &arena);
        expect(text_of(type_scalar(chosen->token_kind), token), cases[i][2]);

        weft_buf of_key = {0}, of_token = {0};
        chosen->sortable(key, &of_key);
        chosen->sortable_token(token, &of_token);
        assert_int_equal(of_key.len, chosen->sortable_width);
        assert_true(weft_bytes_equal(weft_arena_take(&arena, &of_key), weft_arena_take(&arena, &of_token)));
    }
}

static void text_reads_as_a_value_or_says_why_not(void **state) {
    static const char *const cases[][3] = {
        {"tinyint", "-128", "-128"},
        {"tinyint", "128", "'128' is no valid tinyint: it is out of range"},
        {"double", "1e7", "1.0E7"},
        {"float", "1e-45", "1.4E-45"},
        {"decimal", "0.00000010", "1.0E-7"},
        {"decimal", "1e2147483647", "1E+2147483647"},
        {"decimal", "1e99999999999999999999", "exponent must fit"},
        {"timestamp", "2020-01-02 03:04+01:30", "2020-01-02T01:34:00.000Z"},
        {"timestamp", "2020-01-02 03:04 PST", "give the offset"},
        {"timestamp", "2 January 2020", "write it like"},
        {"date", "2021-02-29", "no such day"},
        {"duration", "-P1Y13M8D", "-2y1mo8d"},
        {"duration", "1m1h", "largest unit first"},
        {"inet", "::ffff:1.2.3.4", "1.2.3.4"},
        {"inet", "localhost", "not looked up"},
        {"text", "\x1b\xff", "'\\x1b\\xff' is no valid text"},
    };
    for (size_t i = 0; i < WEFT_COUNT(cases); i++) {
        const weft_type *type = type_scalar_named(cases[i][0]);
        weft_bytes value;
        weft_status status = value_from_text(type, weft_bytes_str(cases[i][1]), &value, &arena, &error);
        expect(status == WEFT_OK ? text_of(type, value) : error.message, cases[i][2]);
    }
}

static void a_number_with_too_many_digits_is_refused(void **state) {
    weft_bytes nines = {memset(weft_arena_alloc(&arena, NUMBER_MAX_DIGITS + 1), '9', NUMBER_MAX_DIGITS + 1)},
               value;
    for (nines.len = NUMBER_MAX_DIGITS; nines.len <= NUMBER_MAX_DIGITS + 1; nines.len++) {
        weft_status wanted = nines.len > NUMBER_MAX_DIGITS ? WEFT_INVALID : WEFT_OK;
        assert_int_equal(value_from_text(type_scalar(WEFT_VARINT), nines, &value, &arena, &error), wanted);
        assert_int_equal(value_from_json(type_scalar(WEFT_DECIMAL), nines, &value, &arena, &error), wanted);
    }
}

static void operators_give_cassandras_types_and_digits(void **state) {
    static const char *const cases[][6] = {
        {"tinyint", "127", "+", "tinyint", "1", "tinyint -128"},
        {"bigint", "-9223372036854775808", "/", "int", "-1", "bigint -9223372036854775808"},
        {"bigint", "1", "+", "float", "1", "double 2.0"},
        {"varint", "1", "+", "float", "1", "decimal 2.0"},
        {"int", "1", "%", "int", "0", "division by zero"},
        {"decimal", "1", "/", "decimal", "3", "decimal 0.33333333333333333333333333333333"},
        {"decimal", "1e3", "%", "decimal", "0.7", "decimal 0.4"},
        {"decimal", "1e2000000000", "+", "decimal", "1", "more than 100,000 digits"},
        {"decimal", "1e2000000000", "/", "decimal", "3", "more than 100,000 digits"},
        {"decimal", "1", "%", "decimal", "1e-2000000000", "more than 100,000 digits"},
        {"decimal", "1e2000000000", "*", "decimal", "1e2000000000", "does not fit in 32 bits"},
        {"date", "2020-01-31", "+", "duration", "1mo", "date 2020-02-29"},
        {"date", "2020-01-31", "+", "duration", "1h", "whole days"},
        {"text", "a", "+", "int", "1", "there is no +(text, int)"},
    };
    for (size_t i = 0; i < WEFT_COUNT(cases); i++) {
        native_argument operands[] = {{type_scalar_named(cases[i][0])}, {type_scalar_named(cases[i][3])}};
        weft_bytes values[] = {parsed(operands[0].type, cases[i][1]), parsed(operands[1].type, cases[i][4])},
                   value;
        native_call call;
        const char *outcome = error.message;
        if (native_resolve(cases[i][2], operands, 2, NULL, &call, &arena, &error) == WEFT_OK &&
            native_apply(&call, values, &value, &arena, &error) == WEFT_OK)
            outcome = weft_arena_printf(&arena, "%s %s", type_text(call.result, &arena),
                                        text_of(call.result, value));
        expect(outcome, cases[i][5]);
    }
}

static void casts_of_huge_exponents_are_quick(void **state) {
    static const char *const cases[][3] = {
        {"1e2000000000", "bigint", "0"},
        {"1e-2000000000", "int", "0"},
        {"1e2000000000", "double", "Infinity"},
        {"-1.9", "tinyint", "-1"},
    };
    for (size_t i = 0; i < WEFT_COUNT(cases); i++) {
        native_call call;
        weft_bytes argument = parsed(type_scalar(WEFT_DECIMAL), cases[i][0]), value;
        assert_int_equal(
            native_resolve_cast(type_scalar(WEFT_DECIMAL), type_scalar_named(cases[i][1]), &call, &error),
            WEFT_OK);
        assert_int_equal(native_apply(&call, &argument, &value, &arena, &error), WEFT_OK);
        expect(text_of(call.result, value), cases[i][2]);
    }
}

static int free_arena(void **state) {
    weft_arena_free(&arena);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tokens_are_cassandras),
        cmocka_unit_test(text_reads_as_a_value_or_says_why_not),
        cmocka_unit_test(a_number_with_too_many_digits_is_refused),
        cmocka_unit_test(operators_give_cassandras_types_and_digits),
        cmocka_unit_test(casts_of_huge_exponents_are_quick),
    };
    cmocka_set_message_output(CM_OUTPUT_TAP);
    return cmocka_run_group_tests(tests, NULL, free_arena);
}
