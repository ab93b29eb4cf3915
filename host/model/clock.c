#include "host/model/clock.h"

#include <pthread.h>
#include <stdatomic.h>
#include <uv.h>
#include <weft/bytes.h>

/* A timeuuid counts tenths of a microsecond from 1582. */
#define UUID_TICKS_AT_1970 0x01b21dd213814000LL

/* Cassandra mirrors the time of a prepended list element around the start of 2010. */
#define TICKS_AT_2010 (1262304000LL * MICROSECONDS * 10)

static _Atomic int64_t last_timestamp, last_tick;

/* Moves `last` up by one, or to `least` if that is further. */
static int64_t advance(_Atomic int64_t *last, int64_t least) {
    int64_t seen = atomic_load(last), next;
    do
        next = least > seen ? least : seen + 1;
    while (!atomic_compare_exchange_weak(last, &seen, next));
    return next;
}

int64_t clock_timestamp(void) {
    return advance(&last_timestamp, clock_microseconds());
}

void clock_raise(int64_t floor) {
    advance(&last_timestamp, floor);
}

void clock_raise_all(int64_t floor) {
    clock_raise(floor);
    advance(&last_tick, floor * 10);
}

int64_t clock_latest(void) {
    int64_t timestamp = atomic_load(&last_timestamp), tick = atomic_load(&last_tick) / 10;
    return timestamp > tick ? timestamp : tick;
}

int64_t clock_lead(void) {
    int64_t latest = clock_latest(), now = clock_microseconds();
    return latest > now ? latest - now : 0;
}

void clock_forget_lead(void) {
    int64_t now = clock_microseconds();
    atomic_store(&last_timestamp, now);
    atomic_store(&last_tick, now * 10);
}

bool clock_may_lag(void) {
    return clock_lead() > MICROSECONDS || clock_describe().went_back;
}

static void fill_random(uint8_t *out, size_t size) {
    if (uv_random(NULL, NULL, out, size, 0, NULL) != 0)
        abort();
}

void random_uuid(uint8_t uuid[16]) {
    fill_random(uuid, 16);
    uuid[6] = (uuid[6] & 0x0f) | 0x40;
    uuid[8] = (uuid[8] & 0x3f) | 0x80;
}

static uint8_t clock_and_node[8];

static void choose_node(void) {
    fill_random(clock_and_node, sizeof clock_and_node);
    clock_and_node[0] = (clock_and_node[0] & 0x3f) | 0x80;
    clock_and_node[2] |= 1; /* Says that it is no network card's address. */
}

void clock_timeuuid(uint8_t uuid[16], bool backwards) {
    static pthread_once_t chosen = PTHREAD_ONCE_INIT;
    pthread_once(&chosen, choose_node);

    int64_t tick = advance(&last_tick, clock_microseconds() * 10);
    tick = (backwards ? 2 * TICKS_AT_2010 - tick : tick) + UUID_TICKS_AT_1970;
    weft_bytes_from_int(uuid, tick, 4);
    weft_bytes_from_int(uuid + 4, tick >> 32, 2);
    weft_bytes_from_int(uuid + 6, tick >> 48 | 0x1000, 2);
    memcpy(uuid + 8, clock_and_node, sizeof clock_and_node);
}
