/* The server's counters, and the status tables that show them. */
#include "host/wire/traffic.h"

#include "host/exec/prepared.h"
#include "host/store/command.h"
#include "host/system/system.h"

#include <stdatomic.h>

/* The upper bounds of the latency histogram, in microseconds. */
static const int64_t bounds[] = {100,   250,    500,    1000,   2500,    5000,    10000,   25000,
                                 50000, 100000, 250000, 500000, 1000000, 2500000, 10000000};

static const char *const kind_names[] = {
    [OP_QUERY] = "query", [OP_PREPARE] = "prepare",     [OP_EXECUTE] = "execute",
    [OP_BATCH] = "batch", [OP_AUTH_RESPONSE] = "login", [OP_MESSAGE] = "message"};

typedef _Atomic int64_t counter;

static counter figures[TRAFFIC_FIGURES], connection_limit;

static struct tally {
    counter errors, microseconds;
    counter within[WEFT_COUNT(bounds) + 1]; /* Each above the bound before. */
} tallies[WEFT_COUNT(kind_names)];

static int64_t get(const counter *from) {
    return atomic_load_explicit(from, memory_order_relaxed);
}

/* With one writer, no locked instruction is needed. */
static void add(counter *to, int64_t change) {
    atomic_store_explicit(to, get(to) + change, memory_order_relaxed);
}

void traffic_add(traffic_figure figure, int64_t change) {
    add(&figures[figure], change);
}

int64_t traffic_get(traffic_figure figure) {
    return get(&figures[figure]);
}

void traffic_set_connection_limit(int64_t limit) {
    connection_limit = limit;
}

void traffic_record(const frame_job *done, uint64_t now) {
    struct tally *tally = &tallies[done->header.opcode];
    int64_t took = (int64_t)(now - done->arrived) / 1000;
    size_t bucket = 0;
    while (bucket < WEFT_COUNT(bounds) && took > bounds[bucket])
        bucket++;
    add(&tally->within[bucket], 1);
    add(&tally->microseconds, took);
    add(&tally->errors, done->job.failed);
}

static int64_t count_within(const struct tally *tally, size_t last_bucket) {
    int64_t count = 0;
    for (size_t i = 0; i <= last_bucket; i++)
        count += get(&tally->within[i]);
    return count;
}

static weft_status fill_requests(void *self, weft_output *output, weft_error *error) {
    for (size_t kind = 0; kind < WEFT_COUNT(kind_names); kind++) {
        if (!kind_names[kind])
            continue;
        output_api.text(output, kind_names[kind]);
        output_api.integer(output, count_within(&tallies[kind], WEFT_COUNT(bounds)));
        output_api.integer(output, get(&tallies[kind].errors));
        output_api.integer(output, get(&tallies[kind].microseconds));
    }
    return WEFT_OK;
}

static weft_status fill_latency(void *self, weft_output *output, weft_error *error) {
    for (size_t kind = 0; kind < WEFT_COUNT(kind_names); kind++) {
        int64_t count = 0;
        for (size_t bucket = 0; kind_names[kind] && bucket < WEFT_COUNT(bounds); bucket++) {
            count += get(&tallies[kind].within[bucket]);
            output_api.text(output, kind_names[kind]);
            output_api.integer(output, bounds[bucket]);
            output_api.integer(output, count);
        }
    }
    return WEFT_OK;
}

static weft_status fill_clients(void *self, weft_output *output, weft_error *error) {
    output_api.text(output, "cql");
    for (traffic_figure figure = 0; figure < TRAFFIC_FIGURES; figure++)
        output_api.integer(output, traffic_get(figure));
    output_api.integer(output, (int64_t)prepared_count());
    bool is_full = traffic_get(TRAFFIC_CONNECTIONS) > connection_limit;
    output_api.text(output,
                    is_full ? "new clients are turned away: close connections, or raise limits.connections "
                              "and the limit on file descriptors (`ulimit -n`)"
                            : NULL);
    return WEFT_OK;
}

static const weft_heading request_headings[] = {
    {"kind", WEFT_TEXT}, {"answered", WEFT_BIGINT}, {"errors", WEFT_BIGINT}, {"microseconds", WEFT_BIGINT}};

static const weft_heading latency_headings[] = {
    {"kind", WEFT_TEXT}, {"within_microseconds", WEFT_BIGINT}, {"answered", WEFT_BIGINT}};

/* The key, each traffic_figure in turn, the size of the cache, and any problem. */
static const weft_heading client_headings[] = {{"protocol", WEFT_TEXT},
                                               {"connections", WEFT_BIGINT},
                                               {"in_flight", WEFT_BIGINT},
                                               {"request_bytes", WEFT_BIGINT},
                                               {"refused_connections", WEFT_BIGINT},
                                               {"refused_frames", WEFT_BIGINT},
                                               {"prepared", WEFT_BIGINT},
                                               {"problem", WEFT_TEXT}};

void traffic_add_status_tables(void) {
    static const weft_status_table tables[] = {
        {sizeof *tables, "requests", request_headings, WEFT_COUNT(request_headings), 1, fill_requests},
        {sizeof *tables, "latency", latency_headings, WEFT_COUNT(latency_headings), 2, fill_latency},
        {sizeof *tables, "clients", client_headings, WEFT_COUNT(client_headings), 1, fill_clients},
    };
    for (size_t i = 0; i < WEFT_COUNT(tables); i++)
        system_add_status_table(&tables[i], NULL);
}
