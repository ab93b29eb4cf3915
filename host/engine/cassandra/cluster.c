/* Sends errands over the pool. */
#include "host/engine/cassandra/cluster.h"

#include "host/engine/cassandra/flight.h"
#include "host/engine/cassandra/nodes.h"
#include "host/engine/cassandra/timing.h"

enum {
    /* How many of one caller's errands are under way at once. All workers together must leave a
     * connection some streams, or the lease could not be renewed. */
    WINDOW = 48,
    DEFINE_MS = 70000,
    AGREEMENT_MS = 10000,
    POLL_MS = 20,
};

weft_status cluster_run(errand *errands, size_t count, weft_arena *arena, weft_error *error) {
    flight *flights = WEFT_ARENA_NEW(arena, flight, count);
    int64_t began = elapsed_ms();
    const errand *failed = NULL;
    for (size_t sent = 0, landed = 0; landed < count; landed++) {
        for (; sent < count && sent < landed + WINDOW; sent++)
            flight_begin(&flights[sent], &errands[sent], began, arena);
        flight_land(&flights[landed], &errands[landed], arena);
        if (errands[landed].status != WEFT_OK && !failed)
            failed = &errands[landed];
    }
    if (failed)
        *error = *failed->error;
    return failed ? failed->status : WEFT_OK;
}

weft_status cluster_is_down(weft_error *error) {
    return weft_fail(error, WEFT_UNAVAILABLE, "no Cassandra node can be reached");
}

weft_status cluster_ask(client *link, const char *text, client_reply *reply, weft_arena *arena,
                        weft_error *error) {
    client_request query = {.statement.text = weft_bytes_str(text), .consistency = CLIENT_ONE};
    return client_ask(link, &query, reply, arena, error);
}

weft_status cluster_schema_version(uint8_t version[16], weft_error *error) {
    weft_arena arena = {0};
    client **links = NULL;
    size_t count = nodes_connections(&links, &arena);
    weft_bytes agreed = WEFT_NULL;
    bool differ = false;
    for (size_t i = 0; i < count; i++) {
        client_reply reply;
        if (cluster_ask(links[i], "SELECT schema_version FROM system.local", &reply, &arena, error) ==
                WEFT_OK &&
            reply.row_count && reply.column_count && reply.values[0].len == 16) {
            differ |= agreed.data && !weft_bytes_equal(agreed, reply.values[0]);
            agreed = reply.values[0];
        }
        client_close(links[i]);
    }
    if (agreed.data)
        memcpy(version, agreed.data, agreed.len);
    weft_arena_free(&arena);
    if (differ)
        return weft_fail(error, WEFT_OVERLOADED, "Cassandra's nodes do not agree on the schema yet");
    return agreed.data ? WEFT_OK : cluster_is_down(error);
}

weft_status cluster_await_agreement(uint8_t version[16], weft_error *error) {
    int64_t deadline = elapsed_ms() + AGREEMENT_MS;
    weft_status status;
    while ((status = cluster_schema_version(version, error)) == WEFT_OVERLOADED && elapsed_ms() < deadline)
        pause_ms(POLL_MS);
    return status;
}

weft_status cluster_define(const char *text, weft_error *error) {
    client *link = nodes_pick_steady();
    if (!link)
        return cluster_is_down(error);
    weft_arena arena = {0};
    client_reply reply;
    client_request query = {
        .statement.text = weft_bytes_str(text), .consistency = CONSISTENCY_QUORUM, .reply_ms = DEFINE_MS};
    weft_status status = client_ask(link, &query, &reply, &arena, error);
    client_close(link);
    weft_arena_free(&arena);

    uint8_t version[16];
    if (status == WEFT_OK)
        (void)cluster_await_agreement(version, &(weft_error){0});
    return status;
}
