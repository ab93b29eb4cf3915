/* Finds the quickest of several cursors without statistics. Each gives candidates in turn, and the first to
 * run out wins, so the race costs a few times the shortest. Where all are long, a sample of their rows shows
 * when one has passed enough that the query would take. */
#include "hooks/instance.h"
#include "host/cql/select/select.h"
#include "host/store/store.h"

enum { FIRST_STEP = 32, LONGEST_STEP = 1024, SAMPLE_EVERY = 16, LEAST_HITS = 2, WIDE_ROWS = 128 };

typedef struct runner {
    const bid *bid;
    size_t seen;          /* Candidates. */
    size_t sampled, hits; /* Those whose rows were fetched, and passed the filters. */
} runner;

/* A row that makes a filter fail is a miss: it may be one that the client cannot see. */
static weft_status sample(weft_query *query, runner *self, candidates found, weft_arena *arena) {
    size_t count = (found.count + SAMPLE_EVERY - 1) / SAMPLE_EVERY;
    engine_slice *slices = WEFT_ARENA_NEW(arena, engine_slice, count);
    weft_page *pages = WEFT_ARENA_NEW(arena, weft_page, count);
    for (size_t i = 0; i < count; i++)
        slices[i] = candidate_slice(query->plan->table, &found.items[i * SAMPLE_EVERY]);
    weft_view view = query_view(query);
    WEFT_TRY(store_read(&view, query->plan->table, slices, pages, count, 0, arena, query->scope.error));
    scope in = query->scope;
    in.arena = arena;
    in.error = &(weft_error){0};
    for (size_t i = 0; i < count; i++) {
        bool passes = false;
        in.row = pages[i].count ? pages[i].rows[0] : NULL;
        self->hits += in.row && filters_check(query->filters, &in, &passes) == WEFT_OK && passes;
    }
    self->sampled += count;
    return WEFT_OK;
}

static bool is_finished(const bid *by) {
    plugin_enter(by->owner, "cursor.is_finished");
    bool finished = by->offer.ops->is_finished(by->offer.cursor);
    plugin_leave();
    return finished;
}

static weft_status take_step(weft_query *query, runner *self, size_t wanted, bool *wins) {
    bool is_first = !self->seen;
    if (is_first)
        WEFT_TRY(bid_open(query, self->bid, WEFT_NULL));
    size_t step = FIRST_STEP + self->seen / 2;
    candidates found;
    WEFT_TRY(bid_next(query, self->bid, step < LONGEST_STEP ? step : LONGEST_STEP, &found));
    self->seen += found.count;
    *wins = !found.count || is_finished(self->bid);
    if (*wins && is_first)
        query->raced = found;
    if (*wins || self->seen < wanted || is_first)
        return WEFT_OK;
    weft_arena arena = {0};
    weft_status status = sample(query, self, found, &arena);
    weft_arena_free(&arena);
    *wins = self->hits >= LEAST_HITS && self->hits * self->seen >= wanted * self->sampled;
    return status;
}

weft_status race_bids(weft_query *query, const bid **entrants, size_t count, size_t wanted) {
    runner *runners = WEFT_ARENA_NEW(query->scope.arena, runner, count);
    for (size_t i = 0; i < count; i++)
        runners[i].bid = entrants[i];
    for (bool wins = false; !wins;) {
        runner *hindmost = runners;
        for (runner *each = runners; each < runners + count; each++)
            hindmost = each->seen < hindmost->seen ? each : hindmost;
        query->chosen = hindmost->bid;
        WEFT_TRY(take_step(query, hindmost, wanted, &wins));
        WEFT_TRY(view_checkpoint(&query->request->view, query->scope.error));
    }
    return WEFT_OK;
}

weft_status race_partition(weft_query *query, bool *is_wide) {
    const weft_table *table = query->plan->table;
    key_space keys;
    WEFT_TRY(where_keys(&query->plan->where, query->bound, &query->scope, &keys));
    if (keys.range_count != 1 || partition_keys_check(table, keys.partitions, &(weft_error){0}) != WEFT_OK)
        return WEFT_OK;
    engine_slice slice = {{keys.partitions.values, keys.ranges->start, keys.ranges->end, .limit = WIDE_ROWS}};
    weft_page page = {0};
    weft_arena arena = {0};
    weft_view view = request_lazy_view(query->request, NULL);
    weft_status status = store_read(&view, table, &slice, &page, 1, 0, &arena, query->scope.error);
    *is_wide = page.more;
    weft_arena_free(&arena);
    return status;
}
