/* A stand-in for Weft's keyspace on Cassandra, in memory, and a clock that moves only when a test or a pause
 * moves it. A test program includes it once, which keeps driver/elapsed.c out of the link. */
#ifndef TESTS_UNIT_MEMORY_METADATA_H
#define TESTS_UNIT_MEMORY_METADATA_H

#include "host/engine/cassandra/driver/elapsed.h"
#include "host/engine/cassandra/leader/lease.h"

#include <setjmp.h>
#include <stdatomic.h>

#include <cmocka.h>

enum { LEASE_MS = 10000 };

static _Atomic int64_t now_ms = 1;

int64_t elapsed_ms(void) {
    return now_ms;
}

void pause_ms(int64_t milliseconds) {
    now_ms += milliseconds;
}

/* It has no lock: a test waits for each commit, and touches the records only between them. */
static struct {
    weft_arena arena;
    weft_bytes **records; /* Rows of the table. A removed one has a null value. */
    size_t count;
    lease_row lease;

    size_t writes_left;      /* After so many rows, every write fails. */
    void (*in_flight)(void); /* Called once, between a call's leaving its host and its taking effect. */
    bool loses_lease_replies;
} stored;

static void pass_network(void) {
    void (*event)(void) = stored.in_flight;
    stored.in_flight = NULL;
    if (event)
        event();
}

static bool is_in(const weft_bytes *record, meta_partition place) {
    return record[RECORD_VALUE].data && weft_bytes_equal(record[RECORD_KIND], weft_bytes_str(place.kind)) &&
           weft_bytes_equal(record[RECORD_PART], place.part.data ? place.part : weft_bytes_str(""));
}

static int compare_keys(const void *a, const void *b) {
    return weft_bytes_compare(((const weft_pair *)a)->key, ((const weft_pair *)b)->key);
}

static weft_status memory_scan(meta_partition place, weft_bytes first, weft_bytes end, size_t limit,
                               weft_pair **records, size_t *count, weft_arena *arena, weft_error *error) {
    *records = WEFT_ARENA_NEW(arena, weft_pair, stored.count);
    *count = 0;
    for (size_t i = 0; i < stored.count; i++) {
        weft_pair each = {stored.records[i][RECORD_KEY], stored.records[i][RECORD_VALUE]};
        if (is_in(stored.records[i], place) && weft_bytes_compare(each.key, first) >= 0 &&
            (!end.data || weft_bytes_compare(each.key, end) < 0))
            (*records)[(*count)++] = each;
    }
    if (*count)
        qsort(*records, *count, sizeof **records, compare_keys);
    *count = *count < limit ? *count : limit;
    return WEFT_OK;
}

static weft_status memory_get(const meta_partition *places, size_t count, weft_bytes key, weft_bytes *values,
                              weft_arena *arena, weft_error *error) {
    for (size_t p = 0; p < count; p++) {
        values[p] = WEFT_NULL;
        for (size_t i = 0; i < stored.count; i++)
            if (is_in(stored.records[i], places[p]) &&
                weft_bytes_equal(stored.records[i][RECORD_KEY], key.data ? key : weft_bytes_str("")))
                values[p] = stored.records[i][RECORD_VALUE];
    }
    return WEFT_OK;
}

static void store_row(const weft_bytes *row) {
    for (size_t i = 0; i < stored.count; i++) {
        size_t same = 0;
        while (same < RECORD_VALUE && weft_bytes_equal(stored.records[i][same], row[same]))
            same++;
        if (same == RECORD_VALUE)
            stored.records[i][RECORD_VALUE] = WEFT_NULL;
    }
    weft_bytes *copy = WEFT_ARENA_NEW(&stored.arena, weft_bytes, RECORD_VALUE + 1);
    for (size_t field = 0; field <= RECORD_VALUE; field++)
        copy[field] = weft_arena_copy(&stored.arena, row[field]);
    WEFT_ARENA_PUSH(&stored.arena, stored.records, stored.count, copy);
}

/* As on the cluster, the lease is checked before the rows leave, and nothing stops them afterwards. */
static weft_status memory_write(lease *fence, row_list rows, weft_arena *arena, weft_error *error) {
    if (!rows.count)
        return WEFT_OK;
    WEFT_TRY(lease_check(fence, error));
    pass_network();
    for (size_t i = 0; i < rows.count; i++, stored.writes_left--) {
        if (!stored.writes_left)
            return weft_fail(error, WEFT_TIMEOUT, "the cluster is away");
        store_row(rows.items[i].values);
    }
    return WEFT_OK;
}

static weft_status memory_drop(lease *fence, meta_partition place, weft_error *error) {
    WEFT_TRY(lease_check(fence, error));
    for (size_t i = 0; i < stored.count; i++)
        if (is_in(stored.records[i], place))
            stored.records[i][RECORD_VALUE] = WEFT_NULL;
    return WEFT_OK;
}

static weft_status memory_read_lease(lease_row *row, uint32_t reply_ms, weft_arena *arena,
                                     weft_error *error) {
    *row = stored.lease;
    return WEFT_OK;
}

static weft_status memory_swap_lease(lease_row expected, lease_row wanted, uint32_t reply_ms, bool *applied,
                                     weft_error *error) {
    pass_network();
    bool matches = expected.term == stored.lease.term &&
                   (expected.holder.data ? weft_bytes_equal(expected.holder, stored.lease.holder)
                                         : expected.beat == stored.lease.beat);
    if (matches) {
        stored.lease = wanted;
        stored.lease.holder = weft_arena_copy(&stored.arena, wanted.holder);
    }
    *applied = matches && !stored.loses_lease_replies;
    return stored.loses_lease_replies ? weft_fail(error, WEFT_TIMEOUT, "no reply") : WEFT_OK;
}

static const metadata memory_metadata = {memory_get,  memory_scan,       memory_write,
                                         memory_drop, memory_read_lease, memory_swap_lease};

static void memory_reset(void) {
    weft_arena_free(&stored.arena);
    memset(&stored, 0, sizeof stored);
    stored.writes_left = SIZE_MAX;
}

/* The lease of a host whose run id begins with `id`. */
static lease *lease_of_host(uint8_t id) {
    return lease_new(&memory_metadata, (uint8_t[16]){id}, LEASE_MS);
}

/* Whether the host holds the lease after one look at it. */
static bool contends(lease *host) {
    return lease_contend(host, &(weft_error){0}) == WEFT_OK && lease_is_held(host);
}

/* The same, after watching it go unrenewed for its whole length if need be. */
static bool takes_over(lease *host) {
    if (contends(host))
        return true;
    now_ms += LEASE_MS + 1;
    return contends(host);
}

#endif
