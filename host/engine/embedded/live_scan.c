#include "host/engine/embedded/live_scan.h"

#include "host/engine/embedded/row_codec.h"
#include "host/engine/embedded/single_flight.h"
#include "host/model/clock.h"

/* Both in dead keys walked: what a leap costs, and what is worth a run. */
enum { LEAP_COST = 8, LEAST_COST = 48 };

live_scan live_scan_begin(embedded *self, family where, const snapshot *moment, key_range range,
                          unsigned flags, int64_t now) {
    return (live_scan){scan_begin(self, where, moment, range.first, range.end, flags), .where = where,
                       .now = now, .whole = range, .rest = range};
}

weft_status live_scan_end(live_scan *each, weft_status status, weft_error *error) {
    status = scan_end(&each->at, status, error);
    if (each->counters)
        rocksdb_perfcontext_destroy(each->counters);
    weft_buf_free(&each->edge);
    weft_arena_free(&each->arena);
    return status;
}

static bool is_empty(key_range range) {
    return weft_bytes_compare(range.first, range.end) >= 0;
}

/* Takes from `rest` all before its next dead run, and that run. The runs are asked only once the iterator is
 * made: a write that it sees has cut them by then. */
static key_range take_piece(live_scan *each) {
    embedded *self = each->at.entered;
    bool reverse = each->at.flags & SCAN_REVERSE, found = false;
    key_range piece = each->rest, run;
    if (dead_runs_may_have(&self->dead, piece.first)) {
        pthread_mutex_lock(&self->join_lock);
        found = dead_runs_find(&self->dead, piece, reverse, (since){each->at.horizon, each->now}, &run,
                               &each->arena);
        pthread_mutex_unlock(&self->join_lock);
    }
    if (!found) {
        each->rest = (key_range){0};
    } else if (reverse) {
        piece.first = run.end;
        each->rest.end = run.first;
    } else {
        piece.end = run.first;
        each->rest.first = run.end;
    }
    return piece;
}

/* A step within the piece. RocksDB passes its own tombstones in silence, and only its counters tell. */
static bool step(live_scan *each, size_t *walked) {
    rocksdb_set_perf_level(rocksdb_enable_count);
    uint64_t before = rocksdb_perfcontext_metric(each->counters, rocksdb_internal_delete_skipped_count);
    each->in_piece = scan_next(&each->at);
    *walked += rocksdb_perfcontext_metric(each->counters, rocksdb_internal_delete_skipped_count) - before;
    rocksdb_set_perf_level(rocksdb_disable);
    return each->in_piece;
}

/* Writes may have landed in the range since the scan began, so it is walked again as it now is. */
static bool confirm(const live_scan *first, dead_claim *claim, since *valid) {
    embedded *self = first->at.entered;
    key_range range = claim->range;
    dead_runs_begin_claim(&self->dead, claim);
    pthread_mutex_unlock(&self->join_lock);

    live_scan check = live_scan_begin(self, first->where, NULL, range, SCAN_ONCE, first->now);
    check.only_checks = true;
    valid->group = atomic_load(&self->joined);
    weft_arena own = {0};
    weft_bytes end = live_scan_next(&check) ? weft_arena_copy(&own, check.at.key) : range.end;
    weft_error met_again;
    bool is_read = live_scan_end(&check, WEFT_OK, &met_again) == WEFT_OK;

    pthread_mutex_lock(&self->join_lock);
    dead_runs_end_claim(&self->dead, claim);
    if (weft_bytes_compare(end, claim->range.end) < 0)
        claim->range.end = weft_arena_copy(&claim->arena, end);
    weft_arena_free(&own);
    return is_read;
}

/* It has found nothing live between its edge and its key or, at the end, its bound. */
static void note_run(const live_scan *each, size_t walked, size_t cost) {
    embedded *self = each->at.entered;
    dead_claim claim = {each->whole};
    weft_bytes edge = weft_buf_bytes(&each->edge), key = each->in_piece ? each->at.key : WEFT_NULL;
    bool reverse = each->at.flags & SCAN_REVERSE;
    weft_bytes below = reverse ? key : edge, above = reverse ? edge : key;
    if (below.len) { /* With the copy's NUL it is the next key of all. */
        claim.range.first = weft_arena_copy(&claim.arena, below);
        claim.range.first.len++;
    }
    if (above.len)
        claim.range.end = above;

    since valid = {each->at.horizon, each->now};
    pthread_mutex_lock(&self->join_lock);
    if (dead_runs_would_keep(&self->dead, cost) &&
        (!dead_runs_written_after(&self->dead, claim.range, valid.group) || confirm(each, &claim, &valid)))
        dead_runs_add(&self->dead, claim.range, walked, valid);
    pthread_mutex_unlock(&self->join_lock);
    weft_arena_free(&claim.arena);
}

static bool find_live(live_scan *each) {
    size_t walked = 0, leaps = 0;
    for (;;) {
        if (each->in_piece && step(each, &walked)) {
            if (row_may_be_live(each->at.value, each->now))
                break;
            each->dead_count++;
            walked++;
        } else if (scan_has_failed(&each->at)) {
            return false;
        } else if (is_empty(each->rest)) {
            break;
        } else {
            key_range piece = take_piece(each);
            each->in_piece = !is_empty(piece);
            if (each->in_piece)
                scan_move(&each->at, piece.first, piece.end);
            leaps++;
        }
    }
    /* A client may choose a time to come, and a run that held only from then would be in the way. */
    size_t cost = walked + leaps * LEAP_COST;
    if (cost >= LEAST_COST && !each->only_checks && each->now <= clock_seconds())
        note_run(each, walked, cost);
    each->edge.len = 0;
    if (each->in_piece)
        weft_buf_add(&each->edge, each->at.key);
    return each->in_piece;
}

/* A queue's consumers all ask for the same range. While one walks its dead head, the others wait. */
static bool find_first(live_scan *each) {
    each->counters = rocksdb_perfcontext_create();
    uint64_t work = weft_bytes_hash(each->whole.end, weft_bytes_hash(each->whole.first, each->at.flags));
    flight *own = each->only_checks ? NULL : flight_begin(work);
    bool found = find_live(each);
    flight_end(own);
    return found;
}

bool live_scan_next(live_scan *each) {
    return each->at.iterator && (each->counters ? find_live(each) : find_first(each));
}
