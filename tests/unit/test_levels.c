/* Which consistency level meets which, against every set of replicas that could answer. */
#include "host/engine/cassandra/driver/levels.h"
#include "host/model/catalog.h"

#include <setjmp.h>

#include <cmocka.h>

enum { CENTERS = 3, MOST = 4, SHAPES = MOST * MOST * MOST };

static const char *const names[CENTERS] = {"a", "b", "c"};
static const weft_table table = {.id = 1, .keyspace = "ks"};

/* A shape is how many replicas each data center has, as the digits of a number. */
static int count_in(int shape, int center) {
    return center ? count_in(shape / MOST, center - 1) : shape % MOST;
}

static void define_keyspace(int shape) {
    weft_buf map = {0};
    weft_buf_add_int(&map, CENTERS + 1, 4);
    for (int center = 0; center < CENTERS; center++) {
        weft_buf_add_value(&map, weft_bytes_str(names[center]));
        weft_buf_add_value(&map, weft_bytes_of(&"0123"[count_in(shape, center)], 1));
    }
    weft_buf_add_value(&map, weft_bytes_str("class"));
    weft_buf_add_value(&map, weft_bytes_str("org.apache.cassandra.locator.NetworkTopologyStrategy"));
    schema_option option = {"replication", type_scalar(WEFT_BLOB), weft_buf_bytes(&map)};
    weft_ddl step = {catalog_keyspace("ks") ? WEFT_ALTER_KEYSPACE : WEFT_CREATE_KEYSPACE, "ks",
                     keyspace_seal(&(keyspace){"ks", &option, 1})};
    catalog_apply(&step, 1);
    weft_buf_free(&map);
}

static bool is_enough(int answered, int shape, uint16_t level, int local) {
    int answers = 0, all = 0;
    bool each = true;
    for (int center = 0; center < CENTERS; center++) {
        answers += count_in(answered, center);
        all += count_in(shape, center);
        each &= !count_in(shape, center) || 2 * count_in(answered, center) > count_in(shape, center);
    }
    switch (level) {
    case CLIENT_QUORUM:
        return 2 * answers > all;
    case CLIENT_ALL:
        return answers == all;
    case CLIENT_LOCAL_QUORUM:
        return 2 * count_in(answered, local) > count_in(shape, local);
    case CLIENT_EACH_QUORUM:
        return each;
    case CLIENT_LOCAL_ONE:
        return count_in(answered, local) > 0;
    default:
        return answers >= level;
    }
}

/* `level` is coordinated in the first data center. One that can never be met is not judged. */
static void check(int shape, uint16_t level, uint16_t other, int other_center) {
    bool covers = true;
    for (int answered = 0; answered < SHAPES; answered++) {
        bool is_possible = true;
        for (int center = 0; center < CENTERS; center++)
            is_possible &= count_in(answered, center) <= count_in(shape, center);
        if (is_possible && is_enough(answered, shape, level, 0))
            covers &= is_enough(answered, shape, other, other_center);
    }
    if (is_enough(shape, shape, level, 0) &&
        covers != level_covers(&table, (cluster_level){level, names[0]},
                               (cluster_level){other, names[other_center]}))
        fail_msg("shape %d: level %u against %u in %s", shape, level, other, names[other_center]);
}

static void a_level_covers_another_exactly_when_its_replicas_are_always_enough(void **state) {
    for (int shape = 1; shape < SHAPES; shape++) {
        define_keyspace(shape);
        for (int level = 0; level <= CLIENT_LOCAL_ONE; level++)
            for (int other = 0; other <= CLIENT_LOCAL_ONE; other++)
                for (int center = 0; center < 2; center++)
                    if (!client_level_is_serial(level) && !client_level_is_serial(other))
                        check(shape, level, other, center);
    }
}

static void a_keyspace_with_no_replica_at_home_is_reached_by_a_quorum_of_all(void **state) {
    define_keyspace(3 * MOST);
    levels_set_home("a", true);
    assert_int_equal(level_own(&table).level, CLIENT_QUORUM);
    levels_set_home("b", true);
    assert_int_equal(level_own(&table).level, CLIENT_LOCAL_QUORUM);
    assert_string_equal(level_own(&table).data_center, "b");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_level_covers_another_exactly_when_its_replicas_are_always_enough),
        cmocka_unit_test(a_keyspace_with_no_replica_at_home_is_reached_by_a_quorum_of_all),
    };
    cmocka_set_message_output(CM_OUTPUT_TAP);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
