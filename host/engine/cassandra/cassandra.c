/* The engine's table of calls, and its opening and closing. */
#include "host/engine/cassandra/cassandra.h"

#include "hooks/weaver.h"
#include "host/engine/cassandra/deferred.h"
#include "host/engine/cassandra/hosts.h"
#include "host/engine/cassandra/journal.h"
#include "host/engine/cassandra/lease.h"
#include "host/engine/cassandra/logs.h"
#include "host/engine/cassandra/nodes.h"
#include "host/engine/cassandra/read.h"
#include "host/engine/cassandra/role.h"
#include "host/engine/cassandra/schema.h"
#include "host/engine/cassandra/shadows.h"
#include "host/engine/cassandra/timing.h"
#include "host/engine/cassandra/write.h"
#include "host/model/clock.h"
#include "host/wire/server.h"

enum { SPREAD = 16, SEARCH_MS = 50, OPEN_ATTEMPTS = 5 };

static weft_status enter_journal(weft_error *error) {
    return role_enter(DOOR_JOURNAL)
               ? WEFT_OK
               : weft_fail(error, WEFT_UNAVAILABLE, "this host does not lead; try again");
}

static weft_status leave_journal(weft_status status) {
    role_leave(DOOR_JOURNAL);
    return status;
}

static weft_status read_rows(engine *self, const engine_read *read, weft_error *error) {
    if (read->table->owner && journal_owes_rows())
        return weft_fail(error, WEFT_UNAVAILABLE, "%s may lack rows that are still to be written; try again",
                         read->table->full_name);
    WEFT_TRY(read_slices(read, error));
    return read->flags & ROW_AS_REPORTED ? shadows_stand_in(read, error) : WEFT_OK;
}

static weft_status write_rows(engine *self, engine_write *write, weft_error *error) {
    WEFT_TRY(enter_journal(error));
    weft_status status = cassandra_write(write, error);
    return write->deferral && write->deferral->call ? status : leave_journal(status);
}

static weft_status finish_write(deferred_call *call, weft_error *error) {
    return leave_journal(deferred_finish(call, error));
}

static weft_status change_schema(engine *self, weft_ddl *steps, size_t count, weft_error *error) {
    WEFT_TRY(enter_journal(error));
    return leave_journal(schema_change(steps, count, error));
}

static weft_status read_state(engine *self, weft_bytes first, weft_bytes end, size_t limit, weft_pair **pairs,
                              size_t *count, weft_arena *arena, weft_error *error) {
    return shelf_scan(state_shelf, first, end, limit, pairs, count, arena, error);
}

static weft_status open_log(engine *self, weft_bytes name, engine_log **log, weft_error *error) {
    WEFT_TRY(enter_journal(error));
    return leave_journal(logs_open(name, log, error));
}

static weft_status read_log(engine *self, engine_log *log, uint64_t after, size_t limit, size_t byte_limit,
                            weft_entry **entries, size_t *count, weft_arena *arena, weft_error *error) {
    return logs_read(log, after, limit, byte_limit, entries, count, arena, error);
}

static weft_status trim_log(engine *self, engine_log *log, uint64_t through, weft_error *error) {
    WEFT_TRY(enter_journal(error));
    return leave_journal(logs_trim(log, through, error));
}

static weft_status next_chore(engine *self, bool unfinished, engine_write *write, weft_arena *arena,
                              weft_error *error) {
    return cassandra_next_chore(unfinished, write, arena, error);
}

static bool enter_lead(void) {
    return role_enter(DOOR_CLIENTS);
}

static void leave_lead(void) {
    role_leave(DOOR_CLIENTS);
}

static bool await_leader(int64_t *deadline) {
    *deadline = *deadline ? *deadline : elapsed_ms() + lease_patience_ms();
    role_wake();
    hosts_wake();
    pause_ms(SEARCH_MS);
    return elapsed_ms() < *deadline;
}

static void catch_up(void) {
    (void)schema_follow(&(weft_error){0});
    hosts_wake();
}

static weft_status start(engine *self, weft_error *error) {
    WEFT_TRY(hosts_start(error));
    WEFT_TRY(role_start(error));
    return schema_start(error);
}

static void stop(engine *self) {
    role_stop();
    schema_stop();
}

static void close_engine(engine *self) {
    stop(self);
    role_close();
    hosts_close();
    logs_close();
    nodes_close();
}

static const engine_ops ops = {
    .read = read_rows,
    .write = write_rows,
    .send_deferred = nodes_push,
    .when_answered = deferred_when_answered,
    .finish_write = finish_write,
    .forget = deferred_forget,
    .change_schema = change_schema,
    .read_state = read_state,
    .open_log = open_log,
    .read_log = read_log,
    .trim_log = trim_log,
    .next_chore = next_chore,
    .start = start,
    .stop = stop,
    .close = close_engine,
};

static const engine_leadership leadership = {enter_lead,   leave_lead, hosts_reach_leader,
                                             await_leader, catch_up,   hosts_know_key};

static engine cassandra = {&ops, .spread = SPREAD, .leadership = &leadership};

static weft_status connect_and_load(const cassandra_options *options, weft_error *error) {
    uint8_t run_id[16];
    random_uuid(run_id);
    WEFT_TRY(nodes_open(options, schema_wake, error));
    WEFT_TRY(shelves_open(options->keyspace, error));
    WEFT_TRY(lease_open(options, run_id, error));
    weft_status status = WEFT_OVERLOADED;
    for (int attempt = 0; status == WEFT_OVERLOADED && attempt < OPEN_ATTEMPTS; attempt++)
        status = schema_follow(error);
    WEFT_TRY(status);
    hosts_open(options, run_id, cassandra.host_id);
    return WEFT_OK;
}

weft_status cassandra_open(const cassandra_options *options, engine **opened, weft_error *error) {
    weaver_set_leading(false);
    server_expect_blocking();
    if (connect_and_load(options, error) != WEFT_OK) {
        nodes_close();
        return error->status;
    }
    *opened = &cassandra;
    return WEFT_OK;
}
