/* The row cache, by its rules and against a model of every version that each key has had. */
#include "host/engine/embedded/row_cache.h"

#include <setjmp.h>

#include <cmocka.h>

static weft_arena arena;
static row_cache *cache;

static int make_cache(void **state) {
    cache = row_cache_new(1 << 20);
    return 0;
}

static int free_cache(void **state) {
    row_cache_free(cache);
    weft_arena_free(&arena);
    return 0;
}

static const char *found(const char *key, uint64_t horizon) {
    weft_bytes name = weft_bytes_str(key), value;
    (void)row_cache_find(cache, &name, &value, 1, horizon, &arena);
    return value.data ? (const char *)value.data : "(miss)";
}

static void write_key(const char *key, const char *value, uint64_t group) {
    row_cache_write(cache, weft_bytes_str(key), weft_bytes_str(value), group);
}

static void a_reader_sees_no_write_past_its_horizon(void **state) {
    write_key("k", "new", 5);
    assert_string_equal(found("k", 5), "new");
    assert_string_equal(found("k", 4), "(miss)");
    weft_bytes key = weft_bytes_str("k"), value;
    assert_true(row_cache_find(cache, &key, &value, 1, 4, &arena));
}

static void a_slow_reader_cannot_fill_in_what_has_since_changed(void **state) {
    write_key("k", NULL, 5);
    row_cache_fill(cache, weft_bytes_str("k"), weft_bytes_str("deleted since"), 4);
    assert_string_equal(found("k", 5), "(miss)");
    row_cache_fill(cache, weft_bytes_str("other"), weft_bytes_str("read"), 5);
    assert_string_equal(found("other", 5), "read");
}

static void forgetting_drops_the_writes_of_a_lost_group_and_keeps_later_ones(void **state) {
    write_key("lost", "a", 5);
    row_cache_forget_through(cache, 5);
    write_key("kept", "b", 6);
    assert_string_equal(found("lost", 6), "(miss)");
    assert_string_equal(found("kept", 6), "b");
}

static void a_value_too_large_to_keep_takes_the_old_one_away(void **state) {
    write_key("k", "small", 1);
    write_key("k", weft_arena_printf(&arena, "%*s", 1 << 20, ""), 2);
    assert_string_equal(found("k", 2), "(miss)");
}

/* Group G writes key G % KEYS, so the version of a key at any horizon can be worked out. */
enum { KEYS = 10007, GROUPS = 20 * KEYS };

static const char *version(uint64_t group, weft_arena *scratch) {
    return group % 11 ? weft_arena_printf(scratch, "%0*llu", (int)(group % 300), (unsigned long long)group)
                      : NULL;
}

static void a_hit_is_always_the_version_at_the_horizon_however_often_the_rings_wrap(void **state) {
    size_t hits = 0, misses = 0;
    for (uint64_t group = 1; group <= GROUPS; group++) {
        write_key(weft_arena_printf(&arena, "%u", (unsigned)(group % KEYS)), version(group, &arena), group);
        uint64_t draw = weft_bytes_hash(weft_bytes_of(&group, sizeof group), 1);
        uint64_t behind = draw % KEYS, age = draw / KEYS % KEYS;
        if (group > behind + age) {
            uint64_t horizon = group - behind, written = horizon - age;
            const char *key = weft_arena_printf(&arena, "%u", (unsigned)(written % KEYS));
            const char *stored = version(written, &arena), *cached = found(key, horizon);
            bool missed = strcmp(cached, "(miss)") == 0;
            if (missed)
                row_cache_fill(cache, weft_bytes_str(key), weft_bytes_str(stored), horizon);
            else
                assert_string_equal(cached, stored ? stored : "(deleted)");
            *(missed ? &misses : &hits) += 1;
        }
        weft_arena_free(&arena);
    }
    assert_true(hits > GROUPS / 50 && misses > GROUPS / 50);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_cache, free_cache)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_reader_sees_no_write_past_its_horizon),
        TEST(a_slow_reader_cannot_fill_in_what_has_since_changed),
        TEST(forgetting_drops_the_writes_of_a_lost_group_and_keeps_later_ones),
        TEST(a_value_too_large_to_keep_takes_the_old_one_away),
        TEST(a_hit_is_always_the_version_at_the_horizon_however_often_the_rings_wrap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
