#include "host/engine/cassandra/driver/cluster_clock.h"

#include "hooks/logger.h"
#include "hooks/periodic.h"
#include "host/engine/cassandra/driver/cluster.h"
#include "host/engine/cassandra/driver/elapsed.h"
#include "host/engine/cassandra/driver/nodes.h"
#include "host/model/clock.h"

#include <inttypes.h>

enum { POLL_MS = 10000, SLOWEST_ANSWER_MS = 1000, FIRST_ATTEMPTS = 5 };

static periodic poller;

static int compare_times(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* Takes the median, so that one node's wrong clock does not count; the host's own breaks a tie. */
static bool read_time(void) {
    weft_arena arena = {0};
    client **links = NULL;
    size_t asked = nodes_connections(&links, &arena), count = 0;
    weft_bytes *answers = WEFT_ARENA_NEW(&arena, weft_bytes, asked);
    int64_t *times = WEFT_ARENA_NEW(&arena, int64_t, asked + 1), began = elapsed_ms();
    cluster_ask_each(links, asked, "SELECT toUnixTimestamp(now()) FROM system.local", answers, &arena);
    int64_t took = elapsed_ms() - began;
    for (size_t i = 0; i < asked && took <= SLOWEST_ANSWER_MS; i++)
        if (answers[i].len == sizeof *times)
            times[count++] = (weft_bytes_int(answers[i]) + took / 2) * 1000;
    if (count) {
        times[count] = clock_microseconds();
        qsort(times, count | 1, sizeof *times, compare_times);
        clock_keep_to(times[count / 2]);
    }
    weft_arena_free(&arena);
    return count;
}

static int64_t poll_time(void *unused) {
    static bool was_wrong;
    (void)read_time();
    int64_t error = clock_system_error();
    if (error && !was_wrong)
        say(WEFT_WARNING,
            "the system clock is %" PRId64 " s %s Cassandra's, so the host keeps Cassandra's time",
            imaxabs(error), error > 0 ? "ahead of" : "behind");
    was_wrong = error;
    return POLL_MS;
}

void cluster_clock_start(void) {
    for (int attempt = 0; attempt < FIRST_ATTEMPTS && !read_time(); attempt++)
        continue;
    clock_forget_lead();
    periodic_start(&poller, "weft-clock", poll_time, NULL);
}

void cluster_clock_stop(void) {
    periodic_stop(&poller);
}
