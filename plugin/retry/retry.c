/* retry: repeats an idempotent call after a transient error. The pauses double, and a budget keeps an
 * outage from being met with several times the load. */
#include <stdatomic.h>
#include <time.h>
#include <weft/plugin.h>

/* The budget is kept in hundredths of a repeat: each call adds `budget` of them, up to the reserve. */
enum { REPEAT = 100 };

typedef struct retry {
    weft_plugin *plugin;
    int64_t attempts, backoff, max_backoff, budget, reserve;
    _Atomic int64_t balance;
    _Atomic int64_t repeats, recovered, given_up, over_budget;
} retry;

static void earn(retry *self) {
    if (self->balance < self->reserve * REPEAT) /* Only a read, while all is well. */
        self->balance += self->budget;
}

static bool spend(retry *self) {
    for (int64_t balance = self->balance; balance >= REPEAT;)
        if (atomic_compare_exchange_weak(&self->balance, &balance, balance - REPEAT))
            return true;
    return false;
}

/* From half of the time to all of it, so that calls which failed together do not return together. */
static void pause_about(int64_t milliseconds) {
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t microseconds =
        milliseconds * (500 + (int64_t)(weft_bytes_hash(WEFT_NULL, (uint64_t)now.tv_nsec) % 501));
    (void)nanosleep(&(struct timespec){microseconds / 1000000, microseconds % 1000000 * 1000}, NULL);
}

static void repeat(retry *self, weft_around *call, const weft_status *status) {
    int64_t pause = self->backoff;
    for (int64_t attempt = 1; weft_is_transient(*status); attempt++) {
        if (attempt == self->attempts || !spend(self)) {
            ++*(attempt == self->attempts ? &self->given_up : &self->over_budget);
            return;
        }
        pause = pause < self->max_backoff ? pause : self->max_backoff;
        pause_about(pause);
        pause *= 2;
        self->repeats++;
        weft->around->proceed(call);
        self->recovered += *status == WEFT_OK;
    }
}

static void advise(void *context, weft_around *call) {
    const weft_join_point *at = weft->around->join_point(call);
    weft->around->proceed(call);
    if (at->idempotent && at->result == WEFT_C_STATUS) {
        earn(context);
        repeat(context, call, weft->around->result(call));
    }
}

static weft_status fill(void *context, weft_output *output, weft_error *error) {
    const retry *self = context;
    weft->output->text(output, weft->plugin->name(self->plugin));
    weft->output->integer(output, self->repeats);
    weft->output->integer(output, self->recovered);
    weft->output->integer(output, self->given_up);
    weft->output->integer(output, self->over_budget);
    return WEFT_OK;
}

static const weft_heading headings[] = {{"instance", WEFT_TEXT},
                                        {"repeats", WEFT_BIGINT},
                                        {"recovered", WEFT_BIGINT},
                                        {"given_up", WEFT_BIGINT},
                                        {"over_budget", WEFT_BIGINT}};

static const weft_status_table table = {sizeof table, "retry", headings, WEFT_COUNT(headings), 1, fill};

static int64_t read_pause(const weft_node *settings, const char *key, int64_t fallback) {
    enum { LONGEST = 60000 };
    const weft_node *node = weft->config->get(settings, key);
    int64_t pause = weft->config->milliseconds(node, fallback);
    if (pause > LONGEST)
        weft->config->mistake(node, "%s can be 1m at most: a client is waiting", key);
    return pause;
}

static void *configure(weft_plugin *plugin, const weft_node *settings) {
    retry *self = WEFT_NEW(retry, 1);
    self->plugin = plugin;
    self->attempts = weft->config->integer(weft->config->get(settings, "attempts"), 1, 100, 4);
    self->backoff = read_pause(settings, "backoff", 20);
    self->max_backoff = read_pause(settings, "max_backoff", 1000);
    self->budget = weft->config->integer(weft->config->get(settings, "budget_percent"), 0, 10000, 10);
    self->reserve = weft->config->integer(weft->config->get(settings, "reserve"), 1, 1000000, 100);
    self->balance = self->reserve * REPEAT;
    weft->around->advise(plugin, weft->config->get(settings, "join_points"), "engine.*", advise);
    weft->command->add_status_table(plugin, &table);
    return self;
}

WEFT_PLUGIN(.version = "1.0", .flags = WEFT_PLUGIN_OPTIONAL | WEFT_PLUGIN_EVERY_HOST, .configure = configure,
            .destroy = free);
