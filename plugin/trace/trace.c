/* trace: times the calls at any join point, for each plugin and for the host. It shows them in the
 * table weft.trace, and logs the slow ones. */
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>
#include <weft/plugin.h>

/* Nanoseconds are counted in buckets, STEPS to each doubling: a percentile is within 1/STEPS. */
enum { STEP_BITS = 4, STEPS = 1 << STEP_BITS, BUCKETS = (64 - STEP_BITS + 1) * STEPS };
enum { MILLISECOND = 1000000, SECOND = 1000 * MILLISECOND };

typedef struct tally {
    struct tally *next;
    const weft_join_point *at;
    char *target;
    atomic_uint_fast64_t errors, slow, total, longest, last_logged;
    atomic_uint_fast64_t buckets[BUCKETS];
} tally;

typedef struct trace {
    weft_plugin *plugin;
    uint64_t slow;
    tally *_Atomic tallies; /* Only grows, at the front, so readers take no lock. */
    pthread_mutex_t growing;
} trace;

static uint64_t nanoseconds(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static size_t bucket_of(uint64_t time) {
    int shift = 63 - __builtin_clzll(time | STEPS) - STEP_BITS;
    return (size_t)shift * STEPS + (size_t)(time >> shift);
}

static uint64_t bucket_top(size_t bucket) {
    size_t shift = bucket < STEPS ? 0 : bucket / STEPS - 1;
    return ((uint64_t)(bucket - shift * STEPS + 1) << shift) - 1;
}

static tally *find(const trace *self, const weft_join_point *at, const char *target) {
    tally *each = self->tallies;
    while (each && (each->at != at || strcmp(each->target, target) != 0))
        each = each->next;
    return each;
}

static tally *find_or_add(trace *self, const weft_join_point *at, const char *target) {
    tally *found = find(self, at, target);
    if (found)
        return found;
    pthread_mutex_lock(&self->growing);
    found = find(self, at, target);
    if (!found) {
        found = WEFT_NEW(tally, 1);
        found->next = self->tallies;
        found->at = at;
        found->target = weft_allocated(strdup(target));
        self->tallies = found;
    }
    pthread_mutex_unlock(&self->growing);
    return found;
}

/* At most a line a second for each row of the table, which counts them all. */
static void log_slow(const trace *self, tally *counts, uint64_t took, uint64_t now) {
    counts->slow++;
    uint_fast64_t last = counts->last_logged;
    if ((!last || now > last + SECOND) && atomic_compare_exchange_strong(&counts->last_logged, &last, now))
        weft->plugin->say(self->plugin, WEFT_WARNING, "slow call: %s took %.1f ms at %s", counts->target,
                          (double)took / MILLISECOND, counts->at->name);
}

static void time_call(void *context, weft_around *call) {
    trace *self = context;
    uint64_t began = nanoseconds();
    weft->around->proceed(call);
    uint64_t now = nanoseconds(), took = now - began;

    const weft_join_point *at = weft->around->join_point(call);
    tally *counts = find_or_add(self, at, weft->around->target(call));
    counts->total += took;
    for (uint_fast64_t longest = counts->longest; took > longest;)
        if (atomic_compare_exchange_weak(&counts->longest, &longest, took))
            break;
    counts->buckets[bucket_of(took)]++;
    if (at->result == WEFT_C_STATUS && *(weft_status *)weft->around->result(call) != WEFT_OK)
        counts->errors++;
    if (took >= self->slow)
        log_slow(self, counts, took, now);
}

static void put_microseconds(weft_output *output, uint64_t time) {
    weft->output->real(output, (double)time / 1000);
}

static void put_tally(const trace *self, const tally *counts, weft_output *output) {
    static const uint64_t percents[] = {50, 90, 99};
    uint64_t buckets[BUCKETS], calls = 0;
    for (size_t i = 0; i < BUCKETS; i++)
        calls += buckets[i] = counts->buckets[i];
    uint64_t longest = counts->longest, passed = buckets[0];
    weft->output->text(output, counts->at->name);
    weft->output->text(output, counts->target);
    weft->output->text(output, weft->plugin->name(self->plugin));
    weft->output->integer(output, (int64_t)calls);
    weft->output->integer(output, (int64_t)counts->errors);
    weft->output->integer(output, (int64_t)counts->slow);
    for (size_t i = 0, bucket = 0; i < WEFT_COUNT(percents); i++) {
        while (passed * 100 < calls * percents[i] && bucket + 1 < BUCKETS)
            passed += buckets[++bucket];
        put_microseconds(output, bucket_top(bucket) < longest ? bucket_top(bucket) : longest);
    }
    put_microseconds(output, longest);
    put_microseconds(output, counts->total);
}

static weft_status fill(void *context, weft_output *output, weft_error *error) {
    const trace *self = context;
    for (const tally *each = self->tallies; each; each = each->next)
        put_tally(self, each, output);
    return WEFT_OK;
}

static const weft_heading headings[] = {
    {"join_point", WEFT_TEXT}, {"target", WEFT_TEXT},   {"instance", WEFT_TEXT},   {"calls", WEFT_BIGINT},
    {"errors", WEFT_BIGINT},   {"slow", WEFT_BIGINT},   {"p50_us", WEFT_DOUBLE},   {"p90_us", WEFT_DOUBLE},
    {"p99_us", WEFT_DOUBLE},   {"max_us", WEFT_DOUBLE}, {"total_us", WEFT_DOUBLE},
};

static const weft_status_table table = {sizeof table, "trace", headings, WEFT_COUNT(headings), 3, fill};

static void *configure(weft_plugin *plugin, const weft_node *settings) {
    trace *self = WEFT_NEW(trace, 1);
    self->plugin = plugin;
    pthread_mutex_init(&self->growing, NULL);
    int64_t slow = weft->config->milliseconds(weft->config->get(settings, "slow"), 100);
    self->slow = slow < INT64_MAX / MILLISECOND ? (uint64_t)slow * MILLISECOND : UINT64_MAX;
    weft->around->advise(plugin, weft->config->get(settings, "join_points"), "*", time_call);
    weft->command->add_status_table(plugin, &table);
    return self;
}

static void destroy(void *context) {
    trace *self = context;
    for (tally *each = self->tallies, *next; each; each = next) {
        next = each->next;
        free(each->target);
        free(each);
    }
    pthread_mutex_destroy(&self->growing);
    free(self);
}

WEFT_PLUGIN(.version = "1.0", .flags = WEFT_PLUGIN_OPTIONAL | WEFT_PLUGIN_EVERY_HOST, .configure = configure,
            .destroy = destroy);
