/* Each line of the record is a key in one partition of the metadata. A signal handler cannot write to the
 * cluster, so it hands its line to this file's thread, and waits for a while. If that fails, the host has the
 * line in its own file when it starts again. */
#include "host/engine/cassandra/crashes.h"

#include "hooks/logger.h"
#include "hooks/periodic.h"
#include "host/engine/cassandra/leader/stamped_rows.h"
#include "host/engine/cassandra/meta/keyspace.h"

#include <poll.h>

enum { POLL_MS = 1000, RETRY_MS = 50, LAST_WAIT_MS = 5000, LAST_ROUND_MS = 2 };

static const meta_partition crashes_partition = {"crashes"};

static const engine_host *host;
static periodic exchanger;
static char last_line[ENGINE_CRASH_LINE_SIZE];
static atomic_bool last_line_waits;

static weft_status put(const char *line, weft_arena *arena, weft_error *error) {
    return rows_write_unfenced(
        metadata_row(crashes_partition, weft_bytes_str(line), weft_bytes_str(""), arena), arena, error);
}

static weft_status exchange(weft_arena *arena, weft_error *error) {
    const char **own = NULL;
    size_t own_count = host->crash_lines(&own, arena), count = 0;
    weft_pair *shared = NULL;
    WEFT_TRY(cluster_metadata.scan(crashes_partition, WEFT_NULL, WEFT_NULL, SIZE_MAX, &shared, &count, arena,
                                   error));
    for (size_t i = 0; i < count; i++)
        host->learn_crash(shared[i].key);
    for (size_t i = 0; i < own_count; i++) {
        size_t at = 0;
        while (at < count && !weft_bytes_equal(shared[at].key, weft_bytes_str(own[i])))
            at++;
        if (at == count)
            WEFT_TRY(put(own[i], arena, error));
    }
    return WEFT_OK;
}

weft_status crashes_exchange(weft_error *error) {
    weft_arena arena = {0};
    weft_status status = exchange(&arena, error);
    weft_arena_free(&arena);
    return status;
}

static int64_t poll_crashes(void *unused) {
    weft_error error;
    if (!last_line_waits) {
        if (crashes_exchange(&error) != WEFT_OK)
            say(WEFT_DEBUG, "cannot keep up with the record of crashes: %s", error.message);
        return POLL_MS;
    }
    weft_arena arena = {0};
    last_line_waits = put(last_line, &arena, &error) != WEFT_OK;
    weft_arena_free(&arena);
    return RETRY_MS;
}

static void pass_on(const char *line) {
    (void)stpcpy(last_line, line);
    last_line_waits = true;
    periodic_wake(&exchanger);
    for (int waited = 0; last_line_waits && waited < LAST_WAIT_MS; waited += LAST_ROUND_MS)
        (void)poll(NULL, 0, LAST_ROUND_MS);
    if (last_line_waits)
        say_last_words((const char *[]){"crash: cannot tell the other hosts", NULL});
}

weft_status crashes_open(const engine_host *given, weft_error *error) {
    host = given;
    WEFT_TRY(crashes_exchange(error));
    periodic_start(&exchanger, "weft-crashes", poll_crashes, NULL);
    host->on_crash(pass_on);
    return WEFT_OK;
}

void crashes_close(void) {
    host->on_crash(NULL);
    periodic_stop(&exchanger);
}
