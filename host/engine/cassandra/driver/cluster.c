#include "host/engine/cassandra/driver/cluster.h"

#include "host/engine/cassandra/driver/attempt.h"
#include "host/engine/cassandra/driver/client_links.h"
#include "host/engine/cassandra/driver/elapsed.h"
#include "host/engine/cassandra/driver/nodes.h"

enum {
    /* How many of one caller's requests are under way at once. All workers together must leave a
     * connection some streams, or the lease could not be renewed. */
    WINDOW = 48,
    DEFINE_MS = 70000,
    AGREEMENT_MS = 10000,
    EACH_NODE_MS = 5000,
    POLL_MS = 20,
    MOST_WARNINGS = 64,
};

weft_status cluster_run(cluster_request *requests, size_t count, weft_arena *arena, weft_error *error) {
    attempt *attempts = WEFT_ARENA_NEW(arena, attempt, count);
    int64_t began = elapsed_ms();
    const cluster_request *failed = NULL;
    for (size_t sent = 0, finished = 0; finished < count; finished++) {
        for (; sent < count && sent < finished + WINDOW; sent++)
            attempt_begin(&attempts[sent], &requests[sent], began, arena);
        attempt_finish(&attempts[finished], &requests[finished], arena);
        if (requests[finished].status != WEFT_OK && !failed)
            failed = &requests[finished];
    }
    if (failed)
        *error = *failed->error;
    return failed ? failed->status : WEFT_OK;
}

void cluster_pass_warnings(const cluster_request *finished, engine_statement *statement) {
    for (size_t i = 0; statement && i < finished->reply.warning_count; i++) {
        const char *warning = finished->reply.warnings[i];
        bool is_news = statement->warning_count < MOST_WARNINGS;
        for (size_t w = 0; w < statement->warning_count; w++)
            is_news &= strcmp(statement->warnings[w], warning) != 0;
        if (is_news)
            WEFT_ARENA_PUSH(statement->arena, statement->warnings, statement->warning_count,
                            weft_arena_str(statement->arena, warning));
    }
}

weft_status cluster_is_down(weft_error *error) {
    return weft_fail(error, WEFT_UNAVAILABLE, "no Cassandra node can be reached");
}

weft_status cluster_ask(client *link, const char *text, client_reply *reply, weft_arena *arena,
                        weft_error *error) {
    client_request query = {.statement.text = weft_bytes_str(text), .consistency = CLIENT_ONE};
    return client_ask(link, &query, reply, arena, error);
}

void cluster_ask_each(client **links, size_t count, const char *text, weft_bytes *values, weft_arena *arena) {
    client_request query = {
        .statement.text = weft_bytes_str(text), .consistency = CLIENT_ONE, .reply_ms = EACH_NODE_MS};
    client_call *calls = WEFT_ARENA_NEW(arena, client_call, count);
    for (size_t i = 0; i < count; i++)
        client_send(links[i], &query, &calls[i]);
    for (size_t i = 0; i < count; i++) {
        client_reply reply;
        bool answered = client_wait(&calls[i], &reply, arena, &(weft_error){0}) == WEFT_OK;
        values[i] = answered && reply.row_count && reply.column_count ? reply.values[0] : WEFT_NULL;
        client_close(links[i]);
    }
}

static weft_status read_schema_version(bool everywhere, uint8_t version[16], weft_error *error) {
    weft_arena arena = {0};
    client **links = NULL;
    size_t count = (everywhere ? nodes_connections_everywhere : nodes_connections)(&links, &arena);
    weft_bytes *versions = WEFT_ARENA_NEW(&arena, weft_bytes, count), agreed = WEFT_NULL;
    cluster_ask_each(links, count, "SELECT schema_version FROM system.local", versions, &arena);
    bool differ = false;
    for (size_t i = 0; i < count; i++) {
        if (versions[i].len != 16)
            continue;
        differ |= agreed.data && !weft_bytes_equal(agreed, versions[i]);
        agreed = versions[i];
    }
    if (agreed.data)
        memcpy(version, agreed.data, agreed.len);
    weft_arena_free(&arena);
    if (differ)
        return weft_fail(error, WEFT_OVERLOADED, "Cassandra's nodes do not agree on the schema yet");
    return agreed.data ? WEFT_OK : cluster_is_down(error);
}

static weft_status await_agreement(bool everywhere, uint8_t version[16], weft_error *error) {
    int64_t deadline = elapsed_ms() + AGREEMENT_MS;
    weft_status status;
    while ((status = read_schema_version(everywhere, version, error)) == WEFT_OVERLOADED &&
           elapsed_ms() < deadline)
        pause_ms(POLL_MS);
    return status;
}

weft_status cluster_await_agreement(uint8_t version[16], weft_error *error) {
    return await_agreement(false, version, error);
}

void cluster_await_all_nodes(void) {
    (void)await_agreement(true, (uint8_t[16]){0}, &(weft_error){0});
}

weft_status cluster_define(const char *text, weft_error *error) {
    return cluster_define_as(NULL, NULL, text, error);
}

weft_status cluster_define_as(const char *role, const char *password, const char *text, weft_error *error) {
    client *node = nodes_pick_steady(), *link = node;
    if (!node)
        return cluster_is_down(error);
    if (password) {
        weft_status taken = client_links_take((link_identity){role, password}, node, &link, error);
        client_close(node);
        WEFT_TRY(taken);
    }
    weft_arena arena = {0};
    client_reply reply;
    client_request query = {
        .statement.text = weft_bytes_str(text), .consistency = CLIENT_QUORUM, .reply_ms = DEFINE_MS};
    weft_status status = client_ask(link, &query, &reply, &arena, error);
    client_close(link);
    weft_arena_free(&arena);
    if (status == WEFT_OK)
        cluster_await_all_nodes();
    return status;
}
