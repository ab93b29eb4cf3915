#include "host/engine/embedded/clock_record.h"

#include "host/engine/embedded/fetch.h"
#include "host/engine/embedded/group.h"
#include "host/model/clock.h"

/* In microseconds. The margin is for the writes that came after the last record. */
enum { INTERVAL = 10000, MARGIN = 5 * INTERVAL, IDLE_INTERVAL = 600 * MICROSECONDS };

static const uint8_t key = TAG_CLOCK;
static _Atomic int64_t recorded_at, recorded_timestamp;

weft_status clock_record_load(embedded *self, weft_error *error) {
    weft_arena arena = {0};
    weft_reader stored = {0};
    weft_status status =
        fetch_values(self, NULL, FAMILY_META, &(weft_bytes){&key, 1}, &stored.rest, 1, &arena, error);
    int64_t seconds = weft_read_int(&stored, 8), timestamp = weft_read_int(&stored, 8);
    weft_arena_free(&arena);
    recorded_at = clock_microseconds();
    if (status != WEFT_OK || stored.failed)
        return status;
    recorded_timestamp = timestamp;
    if (timestamp > clock_microseconds())
        clock_raise_all(timestamp + MARGIN);
    clock_resume(seconds);
    return WEFT_OK;
}

static int64_t latest_timestamp(int64_t sure_seconds) {
    int64_t now = clock_microseconds(), given = clock_latest();
    /* A time that is not sure must not become the floor of later timestamps. */
    return given > now || sure_seconds < now / MICROSECONDS - 1 ? given : now;
}

static void put_record(write_batch *batch) {
    uint8_t value[16];
    int64_t seconds = clock_sure_seconds(), timestamp = latest_timestamp(seconds);
    recorded_timestamp = timestamp;
    weft_bytes_from_int(value, seconds, 8);
    weft_bytes_from_int(value + 8, timestamp, 8);
    batch_put(batch, FAMILY_META, weft_bytes_of(&key, 1), weft_bytes_of(value, sizeof value));
}

void clock_record_add(write_batch *batch, int64_t now) {
    int64_t last = atomic_load(&recorded_at);
    if (llabs(now - last) >= INTERVAL && atomic_compare_exchange_strong(&recorded_at, &last, now))
        put_record(batch);
}

weft_status clock_record_refresh(embedded *self, weft_error *error) {
    int64_t now = clock_microseconds();
    if (now - recorded_at < IDLE_INTERVAL && recorded_timestamp <= now + clock_lead() + MICROSECONDS)
        return WEFT_OK;
    recorded_at = now;
    write_batch batch = {0};
    put_record(&batch);
    return group_commit(self, &batch, error);
}
