/* Sealing definitions, the catalog, and definitions as bytes. */
#include "host/model/catalog.h"
#include "host/model/life.h"
#include "host/model/schema_codec.h"
#include "host/model/schema_text.h"

#include <setjmp.h>

#include <cmocka.h>

static weft_table *new_table(const char *name, uint64_t id) {
    const weft_type *text = type_scalar(WEFT_TEXT);
    weft_column columns[] = {
        {"z", text, .role = WEFT_REGULAR},       {"c", text, .role = WEFT_CLUSTERING, .descending = true},
        {"y", text, .role = WEFT_PARTITION_KEY}, {"a", text, .role = WEFT_REGULAR},
        {"s", text, .role = WEFT_STATIC},        {"x", text, .role = WEFT_PARTITION_KEY},
    };
    const char *target = "a", *key = "ascii", *value = "true";
    schema_option ttl = {"default_time_to_live", type_scalar(WEFT_INT), weft_bytes_of("\0\0\0\x3c", 4)};
    table_index index = {{"by_a", &target, 1, "sai", &key, &value, 1}, "index"};
    return table_seal(&(weft_table){.id = id,
                                    .keyspace = "ks",
                                    .name = name,
                                    .columns = columns,
                                    .column_count = WEFT_COUNT(columns),
                                    .options = &ttl,
                                    .option_count = 1,
                                    .indexes = &index,
                                    .index_count = 1});
}

static void sealing_orders_columns_and_never_reuses_an_id(void **state) {
    weft_table *table = new_table("t", 1);
    for (size_t i = 0; i < table->column_count; i++) {
        assert_int_equal(table->columns[i].name[0], "yxcsaz"[i]);
        assert_ptr_equal(table_column_by_id(table, i + 1), &table->columns[i]);
    }
    assert_true(table->partition_count == 2 && table->key_count == 3 && table->has_statics);
    assert_true(table->default_ttl == 60 && table->gc_grace == 864000);

    weft_column columns[6];
    memcpy(columns, table->columns, sizeof columns);
    columns[5].id = 0;
    weft_table draft = *table;
    draft.columns = columns;
    const weft_table *altered = table_seal(&draft);
    assert_int_equal(altered->columns[5].id, 7);
    assert_null(table_column_by_id(altered, 6));
    assert_ptr_equal(altered->life, table->life);
}

static void the_catalog_follows_a_rename_and_a_drop(void **state) {
    uint8_t empty[16], filled[16], emptied[16];
    catalog_version(empty);
    weft_table *table = new_table("t", 2), draft = *table;
    draft.name = "u";
    weft_table *renamed = table_seal(&draft);
    weft_ddl steps[] = {{WEFT_CREATE_KEYSPACE, "ks", keyspace_seal(&(keyspace){"ks"})},
                        {WEFT_CREATE_TABLE, "ks", .after = table},
                        {WEFT_ALTER_TABLE, "ks", .before = table, .after = renamed}};
    catalog_apply(steps, WEFT_COUNT(steps));
    catalog_version(filled);
    assert_null(catalog_table("ks", "t"));
    assert_ptr_equal(catalog_table("ks", "u"), renamed);
    assert_ptr_equal(catalog_table_by_id(2), renamed);
    assert_ptr_equal(table_present(table), renamed);

    catalog_apply(&(weft_ddl){WEFT_DROP_KEYSPACE, "ks"}, 1);
    catalog_version(emptied);
    assert_null(catalog_table_by_id(2));
    assert_null(table_present(table));
    assert_memory_not_equal(empty, filled, sizeof empty);
    assert_memory_equal(empty, emptied, sizeof empty);
}

static void a_refused_table_is_missing_for_its_reason(void **state) {
    weft_error error;
    catalog_refuse("other", "t", "it has a vector");
    assert_int_equal(catalog_no_table("other", "t", &error), WEFT_INVALID);
    assert_string_equal(error.message, "Weft cannot serve other.t: it has a vector");
    catalog_refuse("other", "t", NULL);
    assert_null(catalog_refusal("other", "t"));
}

static void a_table_reads_back_and_damage_is_refused_or_harmless(void **state) {
    weft_buf encoded = {0}, again = {0};
    weft_arena arena = {0};
    weft_error error;
    weft_ddl step;
    schema_encode(&(weft_ddl){WEFT_CREATE_TABLE, .after = new_table("t", 3)}, &encoded);
    assert_int_equal(schema_decode(weft_buf_bytes(&encoded), &step, &arena, &error), WEFT_OK);
    assert_string_equal(step.after->indexes->claimant, "index");
    schema_encode(&step, &again);
    assert_true(weft_bytes_equal(weft_buf_bytes(&encoded), weft_buf_bytes(&again)));

    for (size_t at = 0; at < encoded.len; at++) {
        assert_int_equal(schema_decode(weft_bytes_of(encoded.data, at), &step, &arena, &error), WEFT_FAILED);
        encoded.data[at] ^= 0x81;
        if (schema_decode(weft_buf_bytes(&encoded), &step, &arena, &error) == WEFT_OK)
            table_text(step.after, true, &again);
        encoded.data[at] ^= 0x81;
    }
    encoded.data[0] = 3;
    assert_int_equal(schema_decode(weft_buf_bytes(&encoded), &step, &arena, &error), WEFT_FAILED);
    assert_non_null(strstr(error.message, "format 3"));
    weft_buf_free(&encoded);
    weft_buf_free(&again);
    weft_arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sealing_orders_columns_and_never_reuses_an_id),
        cmocka_unit_test(the_catalog_follows_a_rename_and_a_drop),
        cmocka_unit_test(a_refused_table_is_missing_for_its_reason),
        cmocka_unit_test(a_table_reads_back_and_damage_is_refused_or_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
