/* The first record is made by a transaction over all data centers. Each later one is stamped from the last,
 * so that no clock matters, and a move is written to a quorum in each, where the hosts there read it. */
#include "host/engine/cassandra/meta/home.h"

#include "hooks/logger.h"
#include "host/engine/cassandra/driver/builder.h"
#include "host/engine/cassandra/driver/cluster.h"
#include "host/engine/cassandra/driver/elapsed.h"
#include "host/engine/cassandra/driver/levels.h"
#include "host/engine/cassandra/driver/nodes.h"
#include "host/engine/cassandra/leader/metadata.h"
#include "host/engine/cassandra/meta/replication.h"

enum { CONNECT_MS = 10000, POLL_MS = 50, FIRST_ATTEMPTS = 5 };

#define WHERE_HOME " WHERE shelf='home' AND part=0x AND key=0x"

typedef struct home_record {
    home_state state;
    int64_t timestamp;
    const char *name; /* NULL until there is a record. */
} home_record;

static struct {
    bool is_by_data_center;
    pthread_mutex_t lock; /* Over the rest. Nothing is locked after it. */
    home_record latest;
    weft_arena names;
} home = {.lock = PTHREAD_MUTEX_INITIALIZER};

static home_record latest(void) {
    pthread_mutex_lock(&home.lock);
    home_record copy = home.latest;
    pthread_mutex_unlock(&home.lock);
    return copy;
}

static weft_status adopt(weft_bytes value, int64_t timestamp, weft_error *error) {
    weft_reader reader = record_reader(value);
    home_record found = {{weft_read_int(&reader, 8)}, timestamp};
    found.state.is_moved = weft_read_int(&reader, 1);
    weft_bytes name = weft_read_value(&reader);
    WEFT_TRY(record_check(&reader, "the home data center", error));
    pthread_mutex_lock(&home.lock);
    if (timestamp > home.latest.timestamp) {
        found.name = (const char *)weft_arena_copy(&home.names, name).data;
        home.latest = found;
        levels_set_home(found.name, home.is_by_data_center);
    }
    pthread_mutex_unlock(&home.lock);
    return WEFT_OK;
}

static weft_status run(cql_builder *out, cluster_level level, uint32_t reply_ms, client_reply *reply,
                       weft_error *error) {
    cluster_request sent = {builder_finish(out),        1,
                            .consistency = level.level, .reply_ms = reply_ms,
                            .idempotent = true,         .data_center = level.data_center};
    weft_status status = cluster_run(&sent, 1, out->arena, error);
    *reply = sent.reply;
    return status;
}

static weft_status read_at(cluster_level level, uint32_t reply_ms, weft_error *error) {
    weft_arena arena = {0};
    cql_builder out = {&arena};
    builder_table(&out, "SELECT value,writetime(value) FROM ", metadata_table());
    builder_add(&out, WHERE_HOME);
    client_reply reply;
    weft_status status = run(&out, level, reply_ms, &reply, error);
    if (status == WEFT_OK && reply.row_count && reply.column_count == 2)
        status = adopt(reply.values[0], weft_bytes_int(reply.values[1]), error);
    weft_arena_free(&arena);
    return status;
}

/* A data center without replicas of Weft's keyspace has to ask the others. */
static weft_status read_record(uint32_t reply_ms, weft_error *error) {
    weft_status status = read_at(
        (cluster_level){home.is_by_data_center ? CLIENT_LOCAL_QUORUM : CLIENT_QUORUM}, reply_ms, error);
    if (status != WEFT_UNAVAILABLE)
        return status;
    return read_at(latest().name ? level_own(metadata_table()) : (cluster_level){CLIENT_QUORUM}, reply_ms,
                   error);
}

/* With no timestamp, only if there is no record. */
static weft_status write_record(home_record record, cluster_level level, weft_error *error) {
    weft_arena arena = {0};
    weft_buf value = {0};
    weft_buf_add_int(&value, RECORD_VERSION, 1);
    weft_buf_add_int(&value, record.state.version, 8);
    weft_buf_add_int(&value, record.state.is_moved, 1);
    weft_buf_add_value(&value, weft_bytes_str(record.name));
    cql_builder out = {&arena};
    builder_table(&out, "UPDATE ", metadata_table());
    if (record.timestamp)
        builder_number(&out, " USING TIMESTAMP ", record.timestamp, 8);
    builder_bind(&out, " SET value=", weft_arena_take(&arena, &value));
    builder_add(&out, record.timestamp ? WHERE_HOME : WHERE_HOME " IF value=null");
    weft_status status = run(&out, level, 0, &(client_reply){0}, error);
    weft_arena_free(&arena);
    return status;
}

static weft_status make_record(weft_error *error) {
    const cluster_level quorum = {CLIENT_QUORUM};
    for (int attempt = 0; attempt < FIRST_ATTEMPTS && !latest().name; attempt++)
        if (write_record((home_record){.name = nodes_data_center()}, quorum, error) == WEFT_OK)
            (void)read_at(quorum, 0, error);
    if (latest().name)
        return WEFT_OK;
    return weft_fail(error, WEFT_UNAVAILABLE,
                     "cannot record the home data center, which needs a quorum of all replicas of %s: %s",
                     metadata_table()->keyspace, error->message);
}

/* It is stamped two on, to win over the note of an earlier move's leader. */
static weft_status move_here(weft_error *error) {
    home_record old = latest(),
                moved = {{old.state.version + 1, true}, old.timestamp + 2, nodes_data_center()};
    weft_status status = write_record(moved, (cluster_level){CLIENT_EACH_QUORUM}, error);
    if (weft_is_transient(status)) {
        say(WEFT_WARNING, "the move of the home has not reached every data center: %s", error->message);
        status = write_record(moved, (cluster_level){CLIENT_LOCAL_QUORUM}, error);
    }
    if (status != WEFT_OK)
        return weft_fail(error, status, "cannot move the home to %s, where %s needs a quorum of replicas: %s",
                         moved.name, metadata_table()->keyspace, error->message);
    say(WEFT_INFO, "moved the home from %s to %s", old.name, moved.name);
    return read_record(0, error);
}

static weft_status await_home(weft_error *error) {
    const char *name = level_own(metadata_table()).data_center;
    client *link = NULL;
    for (int64_t deadline = elapsed_ms() + CONNECT_MS;
         !(link = nodes_pick_in(name, NULL, NULL)) && nodes_count_in(name) && elapsed_ms() < deadline;)
        pause_ms(POLL_MS);
    client_close(link);
    return link
               ? WEFT_OK
               : weft_fail(error, WEFT_UNAVAILABLE,
                           "no node of the home data center %s can be reached; if it is lost, stop its hosts "
                           "and set storage.move_home_from: %s",
                           latest().name, latest().name);
}

weft_status home_open(const char *move_from, weft_error *error) {
    WEFT_TRY(replication_is_by_data_center(&home.is_by_data_center, error));
    WEFT_TRY(read_record(0, error));
    WEFT_TRY(make_record(error));
    if (move_from && strcmp(move_from, latest().name) == 0 && strcmp(move_from, nodes_data_center()) != 0)
        WEFT_TRY(move_here(error));
    return await_home(error);
}

void home_close(void) {
    weft_arena_free(&home.names);
}

weft_status home_follow(home_state *state, uint32_t reply_ms, weft_error *error) {
    weft_error unread;
    weft_status status = read_record(reply_ms, &unread);
    if (status != WEFT_OK)
        *error = unread;
    *state = latest().state;
    return status;
}

weft_status home_note_leader(weft_error *error) {
    home_record noted = latest();
    noted.state.is_moved = false;
    noted.timestamp++;
    return write_record(noted, level_own(metadata_table()), error);
}
