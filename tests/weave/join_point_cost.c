/* What one pass through mutation.pre costs with no advice, typed advice and around advice. The real
 * weaver builds each generation, and the loop is the store's. Each figure is the median
 * of five rounds, in processor time. Usage: join_point_cost [PASSES] */
#include "hooks/module.h"
#include "host/api/api.h"
#include "host/server/settings.h"
#include "host/store/join_points.h"

#include <time.h>

enum { ROUNDS = 5 };

static uint64_t advised;

static weft_status count_call(void *self, weft_mutation *mutation, weft_error *error) {
    advised++;
    return WEFT_OK;
}

static void proceed(void *self, weft_around *call) {
    (void)around_api.proceed(call);
}

static void *configure_typed(weft_plugin *plugin, const weft_node *settings) {
    advise_api.mutation_pre(plugin, count_call, 0);
    return NULL;
}

static void *configure_around(weft_plugin *plugin, const weft_node *settings) {
    around_api.advise(plugin, NULL, "mutation.pre", proceed);
    return NULL;
}

const builtin_plugin builtin_plugins[] = {
    {"typed", &(const weft_descriptor){.size = sizeof(weft_descriptor), .configure = configure_typed}},
    {"around", &(const weft_descriptor){.size = sizeof(weft_descriptor), .configure = configure_around}},
    {0},
};

static const struct scene {
    const char *name, *yaml;
    bool advises;
} scenes[] = {
    {"no advice", "", false},
    {"typed advice", "plugins: [{name: typed}]", true},
    {"typed advice, selected by a glob", "plugins: [{name: typed, pointcut: {tables: 'shop.*'}}]", true},
    {"typed advice within around advice", "plugins: [{name: around}, {name: typed}]", true},
    {"typed advice within four around",
     "plugins: [{name: around}, {name: around, as: b}, {name: around, as: c}, {name: around, as: d}, {name: "
     "typed}]",
     true},
};

static void pass(const generation *held, weft_mutation *mutation, weft_error *error) {
    chain pre = generation_chain(held, JOIN_MUTATION_PRE);
    for (size_t i = 0; i < pre.count; i++) {
        const advice *each = &pre.items[i];
        if (!advice_selects(each, mutation))
            continue;
        plugin_enter(each->owner, "mutation.pre");
        (void)((weft_status(*)(void *, weft_mutation *, weft_error *))each->call)(each->self, mutation,
                                                                                  error);
        plugin_leave();
    }
}

static double thread_nanoseconds(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int compare_times(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static weft_status measure(const struct scene *scene, uint64_t passes, weft_error *error) {
    document *doc = document_parse("weft.yaml", weft_bytes_str(scene->yaml));
    weft_buf changes = {0};
    weft_status status = weaver_commit(weaver_draft(doc), &changes, error);
    weft_buf_free(&changes);
    document_release(doc);
    WEFT_TRY(status);

    weft_mutation mutation = {.table = &(weft_table){.full_name = "shop.users"}};
    generation *held = generation_acquire();
    advised = 0;
    double took[ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        double began = thread_nanoseconds();
        for (uint64_t i = 0; i < passes; i++)
            pass(held, &mutation, error);
        took[round] = (thread_nanoseconds() - began) / (double)passes;
    }
    generation_release(held);
    if (advised != (scene->advises ? passes * ROUNDS : 0))
        return weft_fail(error, WEFT_FAILED, "%s: the advice did not run once a pass", scene->name);
    qsort(took, ROUNDS, sizeof *took, compare_times);
    printf("%-36s %7.1f ns\n", scene->name, took[ROUNDS / 2]);
    return WEFT_OK;
}

int main(int argc, char **argv) {
    uint64_t passes = argc > 1 ? strtoull(argv[1], NULL, 10) : 2000000;
    weft_error error;
    weft_status status = WEFT_OK;
    host_weaver_open();
    for (size_t i = 0; status == WEFT_OK && i < WEFT_COUNT(scenes); i++)
        status = measure(&scenes[i], passes, &error);
    if (status == WEFT_OK && weaver_close(&error) == WEFT_OK)
        return EXIT_SUCCESS;
    (void)fprintf(stderr, "%s\n", error.message);
    return EXIT_FAILURE;
}
