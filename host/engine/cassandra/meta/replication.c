/* A new replica is empty, so a data center gains one at a time, and only when the old ones have everything.
 * Every quorum then still holds one that does. */
#include "host/engine/cassandra/meta/replication.h"

#include "hooks/logger.h"
#include "hooks/periodic.h"
#include "host/engine/cassandra/driver/builder.h"
#include "host/engine/cassandra/driver/cluster.h"
#include "host/engine/cassandra/driver/levels.h"
#include "host/engine/cassandra/driver/nodes.h"
#include "host/model/value_text.h"

enum { REPLICAS = 3, POLL_MS = 5000, REPAIR_PAGE = 100 };

static struct {
    periodic raiser;
    atomic_bool is_stopping;
    pthread_mutex_t lock; /* Over `failure`. Nothing is locked after it. */
    weft_error failure;
} keeper = {.lock = PTHREAD_MUTEX_INITIALIZER};

size_t replication_wanted(const char *center_name) {
    return nodes_count_in(center_name) < REPLICAS ? nodes_count_in(center_name) : REPLICAS;
}

static weft_status read_replication(weft_bytes *replication, weft_arena *arena, weft_error *error) {
    cql_builder out = {arena};
    builder_bind(&out, "SELECT replication FROM system_schema.keyspaces WHERE keyspace_name=",
                 weft_bytes_str(metadata_table()->keyspace));
    cluster_request asked = {builder_finish(&out), 1, .consistency = CLIENT_ONE, .idempotent = true};
    WEFT_TRY(cluster_run(&asked, 1, arena, error));
    if (!asked.reply.row_count || !asked.reply.column_count)
        return weft_fail(error, WEFT_FAILED, "Cassandra has no keyspace %s", metadata_table()->keyspace);
    *replication = asked.reply.values[0];
    return WEFT_OK;
}

weft_status replication_is_by_data_center(bool *is, weft_error *error) {
    weft_arena arena = {0};
    weft_bytes replication = WEFT_NULL;
    weft_status status = read_replication(&replication, &arena, error);
    *is = !replication_is_simple(replication);
    weft_arena_free(&arena);
    return status;
}

static weft_status repair_table(const char *name, uint16_t level, weft_error *error) {
    weft_buf position = {0};
    weft_status status;
    do {
        weft_arena arena = {0};
        cql_builder out = {&arena};
        builder_name(&out, "SELECT * FROM ", metadata_table()->keyspace);
        builder_name(&out, ".", name);
        cluster_request page = {builder_finish(&out),
                                1,
                                .consistency = level,
                                .page_size = REPAIR_PAGE,
                                .paging_state = position.len ? weft_buf_bytes(&position) : WEFT_NULL,
                                .idempotent = true};
        status = keeper.is_stopping ? weft_fail(error, WEFT_UNAVAILABLE, "the host is stopping")
                                    : cluster_run(&page, 1, &arena, error);
        position.len = 0;
        weft_buf_add(&position, page.reply.paging_state);
        weft_arena_free(&arena);
    } while (status == WEFT_OK && position.len);
    weft_buf_free(&position);
    return status;
}

weft_status replication_repair(uint16_t level, weft_error *error) {
    WEFT_TRY(repair_table("lease", level, error));
    return repair_table("records", level, error);
}

/* The statement that adds a replica wherever there are some and too few, or null. */
static weft_bytes next_step(weft_bytes replication, weft_arena *arena) {
    bool is_simple = replication_is_simple(replication), is_short = false;
    cql_builder out = {arena};
    builder_name(&out, "ALTER KEYSPACE ", metadata_table()->keyspace);
    weft_buf_printf(&out.text, " WITH replication = {'class': '%sStrategy'",
                    is_simple ? "Simple" : "NetworkTopology");
    weft_bytes name;
    int count;
    for (weft_reader entries = replication_entries(replication); replication_next(&entries, &name, &count);) {
        bool adds = (size_t)count <
                    replication_wanted(is_simple ? NULL : (const char *)weft_arena_copy(arena, name).data);
        builder_add(&out, ", ");
        value_literal(type_scalar(WEFT_TEXT), name, &out.text);
        weft_buf_printf(&out.text, ": %d", count + adds);
        is_short |= adds;
    }
    builder_add(&out, "}");
    weft_bytes text = builder_finish(&out)->text;
    return is_short ? text : WEFT_NULL;
}

static weft_status raise_replicas(const lease *fence, weft_arena *arena, weft_error *error) {
    for (;;) {
        weft_bytes before, after;
        WEFT_TRY(read_replication(&before, arena, error));
        const char *step = (const char *)next_step(before, arena).data;
        if (!step)
            return WEFT_OK;
        cluster_await_all_nodes();
        WEFT_TRY(replication_repair(CLIENT_ALL, error));
        WEFT_TRY(lease_check(fence, error));
        WEFT_TRY(read_replication(&after, arena, error));
        if (!weft_bytes_equal(before, after))
            continue;
        WEFT_TRY(cluster_define(step, error));
        say(WEFT_INFO, "the cluster has grown: %s", step);
    }
}

static int64_t poll_replicas(void *fence) {
    weft_arena arena = {0};
    weft_error error;
    weft_bytes replication;
    bool is_short = lease_is_sure(fence) && read_replication(&replication, &arena, &error) == WEFT_OK &&
                    next_step(replication, &arena).data;
    if (!is_short || raise_replicas(fence, &arena, &error) == WEFT_OK)
        error = (weft_error){WEFT_OK};
    weft_arena_free(&arena);
    pthread_mutex_lock(&keeper.lock);
    keeper.failure = error;
    pthread_mutex_unlock(&keeper.lock);
    return POLL_MS;
}

void replication_start(const lease *fence) {
    periodic_start(&keeper.raiser, "weft-replicas", poll_replicas, (void *)fence);
}

void replication_stop(void) {
    keeper.is_stopping = true;
    periodic_stop(&keeper.raiser);
}

const char *replication_problem(weft_arena *arena) {
    pthread_mutex_lock(&keeper.lock);
    const char *problem =
        keeper.failure.status == WEFT_OK
            ? NULL
            : weft_arena_printf(arena, "%s has too few replicas, and Weft cannot add one: %s",
                                metadata_table()->keyspace, keeper.failure.message);
    pthread_mutex_unlock(&keeper.lock);
    return problem;
}
