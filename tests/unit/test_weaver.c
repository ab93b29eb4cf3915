/* The weaver on a host that has no rows: leadership, the hold, and join points of other signatures. */
#include "hooks/module.h"
#include "hooks/thread.h"
#include "hooks/weaver.h"

#include <setjmp.h>

#include <cmocka.h>

static weft_buf journal;

static void note_start_or_stop(void *plugin, const char *what) {
    weft_buf_printf(&journal, "%s%s ", what, plugin_api.name(plugin));
}

static void *configure(weft_plugin *plugin, const weft_node *settings) {
    return plugin;
}

static weft_status start(void *plugin, weft_error *error) {
    note_start_or_stop(plugin, "+");
    return WEFT_OK;
}

static void stop(void *plugin) {
    note_start_or_stop(plugin, "-");
}

static uint64_t add(uint64_t a, size_t b) {
    return a + b;
}

static void double_first_and_add_one(void *plugin, weft_around *call) {
    *(uint64_t *)around_api.argument(call, 0) *= 2;
    assert_null(around_api.argument(call, 2));
    assert_true(around_api.proceed(call));
    *(uint64_t *)around_api.result(call) += 1;
}

static void *configure_doubler(weft_plugin *plugin, const weft_node *settings) {
    around_api.advise(plugin, NULL, "sums.*", double_first_and_add_one);
    return plugin;
}

#define DESCRIPTOR(...)                                                                                      \
    &(const weft_descriptor) {                                                                               \
        .size = sizeof(weft_descriptor), __VA_ARGS__                                                         \
    }

const builtin_plugin builtin_plugins[] = {
    {"writer", DESCRIPTOR(.configure = configure, .start = start, .stop = stop)},
    {"watcher",
     DESCRIPTOR(.flags = WEFT_PLUGIN_EVERY_HOST, .configure = configure, .start = start, .stop = stop)},
    {"doubler", DESCRIPTOR(.configure = configure_doubler)},
    {0},
};

static const weft_parameter addends[] = {{"a", "uint64_t", WEFT_C_UINT64}, {"b", "size_t", WEFT_C_SIZE}};
static const join_point points[] = {{{"sums.add", WEFT_C_UINT64, addends, 2}, (any_function)add}};

static weft_status weave(const char *yaml) {
    document *doc = document_parse("weft.yaml", weft_bytes_str(yaml));
    draft *next = weaver_draft(doc);
    assert_int_equal(document_mistakes(doc), 0);
    weft_buf changes = {0};
    weft_error error;
    weft_status status = weaver_commit(next, &changes, &error);
    weft_buf_free(&changes);
    document_release(doc);
    return status;
}

static void assert_journal(const char *expected) {
    assert_string_equal(weft_buf_str(&journal), expected);
    journal.len = 0;
}

static int open_weaver(void **state) {
    weaver_set_leading(true);
    weaver_open((weaver_host){.join_points = points, .join_point_count = WEFT_COUNT(points)});
    return 0;
}

static int close_weaver(void **state) {
    weft_error error;
    weft_status status = weaver_close(&error);
    weft_buf_free(&journal);
    return status;
}

static void only_the_host_that_takes_the_writes_runs_every_plugin(void **state) {
    weaver_set_leading(false);
    assert_int_equal(weave("plugins: [{name: writer}, {name: watcher}]"), WEFT_OK);
    assert_journal("+watcher ");
    weaver_set_leading(true);
    assert_journal("+writer ");
    weaver_set_leading(true);
    assert_journal("");
    weaver_set_leading(false);
    assert_journal("-writer ");
    assert_int_equal(weave("plugins: [{name: writer, as: second}]"), WEFT_OK);
    assert_journal("-watcher ");
    weaver_set_leading(true);
    assert_journal("+second ");
}

static uint64_t sum_in(const generation *held, uint64_t a, size_t b) {
    return ((uint64_t(*)(uint64_t, size_t))generation_target(held, 0))(a, b);
}

static void a_statement_keeps_its_generation_through_a_reload(void **state) {
    const uint64_t large = 1ULL << 40;
    assert_int_equal(weave("plugins: [{name: doubler}, {name: doubler, as: again}]"), WEFT_OK);
    generation *old = generation_acquire();
    assert_int_equal(weave("plugin_timeout: 1ms"), WEFT_OK);
    generation *present = generation_acquire();
    assert_int_equal(sum_in(old, large, 5), large * 4 + 5 + 2);
    assert_ptr_equal(generation_target(present, 0), add);
    generation_release(old);
    generation_release(present);
}

static pthread_barrier_t step;

static void *hold_for_a_step(void *unused) {
    weaver_hold(INT32_MAX * 1000LL);
    (void)pthread_barrier_wait(&step);
    (void)pthread_barrier_wait(&step);
    weaver_unhold();
    return NULL;
}

static void nothing_starts_while_the_weave_is_held(void **state) {
    assert_int_equal(weave("plugin_timeout: 1ms"), WEFT_OK);
    pthread_t holder;
    assert_int_equal(pthread_barrier_init(&step, NULL, 2), 0);
    thread_start(&holder, "holder", hold_for_a_step, NULL);
    (void)pthread_barrier_wait(&step);
    assert_int_equal(weave("plugins: [{name: writer}]"), WEFT_UNAVAILABLE);
    assert_journal("");
    (void)pthread_barrier_wait(&step);
    assert_int_equal(pthread_join(holder, NULL), 0);
    assert_int_equal(weave("plugins: [{name: writer}]"), WEFT_OK);
    assert_journal("+writer ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(only_the_host_that_takes_the_writes_runs_every_plugin, open_weaver,
                                        close_weaver),
        cmocka_unit_test_setup_teardown(a_statement_keeps_its_generation_through_a_reload, open_weaver,
                                        close_weaver),
        cmocka_unit_test_setup_teardown(nothing_starts_while_the_weave_is_held, open_weaver, close_weaver),
    };
    cmocka_set_message_output(CM_OUTPUT_TAP);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
