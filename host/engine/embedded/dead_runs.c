#include "host/engine/embedded/dead_runs.h"

#include "hooks/thread.h"
#include "host/engine/embedded/row_codec.h"
#include "host/model/search.h"

enum {
    MOST_RUNS = 8192,
    MOST_BYTES = 4 << 20,
    FULL_MS = 60000,
    LIGHTEST_PART = 16, /* Of a run that is cut. A lighter one costs less to walk than to seek past. */

    /* Runs that meet become one, which holds only since the later. So they wait out the older snapshots. */
    JOIN_AFTER_MS = 1000,
};

typedef struct dead_run {
    key_range range; /* Both keys are in one allocation. */
    size_t weight;
    since valid;
    int64_t joins_at;
} dead_run;

static _Atomic uint32_t *count_of(dead_runs *self, key_range range) {
    return &self->by_table[key_table_id(range.first) % DEAD_RUN_HASHES];
}

/* `run` with a copy of its keys. */
static dead_run hold(dead_runs *self, dead_run run) {
    weft_bytes first = run.range.first, end = run.range.end;
    weft_buf keys = {0};
    weft_buf_add(&keys, first);
    weft_buf_add(&keys, end);
    run.range.first.data = keys.data;
    run.range.end.data = keys.data + first.len;
    self->bytes += first.len + end.len;
    ++*count_of(self, run.range);
    return run;
}

static void release(dead_runs *self, const dead_run *run) {
    self->bytes -= run->range.first.len + run->range.end.len;
    --*count_of(self, run->range);
    free((void *)run->range.first.data);
}

/* Puts `added` runs, whose keys may be those of the others, in the place of `removed` ones. */
static void splice(dead_runs *self, size_t at, size_t removed, dead_run *runs, size_t added) {
    if (!self->items)
        self->items = WEFT_NEW(dead_run, MOST_RUNS + 1);
    for (size_t i = 0; i < added; i++)
        runs[i] = hold(self, runs[i]);
    for (size_t i = 0; i < removed; i++)
        release(self, &self->items[at + i]);
    memmove(&self->items[at + added], &self->items[at + removed],
            (self->count - at - removed) * sizeof *runs);
    memcpy(&self->items[at], runs, added * sizeof *runs);
    self->count += added - removed;
}

static void make_room(dead_runs *self) {
    if (self->count < MOST_RUNS && self->bytes < MOST_BYTES)
        return;
    self->least_until = deadline_after(FULL_MS);
    for (self->least_weight = LIGHTEST_PART; self->count > MOST_RUNS / 2 || self->bytes > MOST_BYTES / 2;) {
        self->least_weight *= 2;
        size_t kept = 0;
        for (size_t i = 0; i < self->count; i++)
            if (self->items[i].weight < self->least_weight)
                release(self, &self->items[i]);
            else
                self->items[kept++] = self->items[i];
        self->count = kept;
    }
}

bool dead_runs_would_keep(const dead_runs *self, size_t cost) {
    return cost >= self->least_weight || deadline_after(0) >= self->least_until;
}

static int compare_end(const void *run, const void *key) {
    return weft_bytes_compare(((const dead_run *)run)->range.end, *(const weft_bytes *)key) <= 0 ? -1 : 1;
}

/* The position of the first run that ends after `key`. */
static size_t position_of(const dead_runs *self, weft_bytes key) {
    return lower_bound(&key, self->items, self->count, sizeof(dead_run), compare_end);
}

static bool begins_before(const dead_runs *self, size_t at, weft_bytes key) {
    return at < self->count && weft_bytes_compare(self->items[at].range.first, key) < 0;
}

/* Whether the run at this position goes on in the next. */
static bool meets_next(const dead_runs *self, size_t at) {
    return at + 1 < self->count &&
           weft_bytes_equal(self->items[at].range.end, self->items[at + 1].range.first);
}

/* Joins the runs that meet and are old enough, from `first` to `last`. */
static void join(dead_runs *self, size_t first, size_t last) {
    int64_t now = deadline_after(0);
    for (size_t at = first; at < last; at++) {
        dead_run joined = self->items[at];
        size_t count = 1;
        for (; joined.joins_at <= now && at + count <= last && self->items[at + count].joins_at <= now;
             count++) {
            const dead_run *next = &self->items[at + count];
            joined.range.end = next->range.end;
            joined.weight += next->weight;
            joined.valid.group =
                next->valid.group > joined.valid.group ? next->valid.group : joined.valid.group;
            joined.valid.time = next->valid.time > joined.valid.time ? next->valid.time : joined.valid.time;
        }
        if (count > 1)
            splice(self, at, count, &joined, 1);
        last -= count - 1;
    }
}

static bool serves(const dead_runs *self, size_t at, key_range within, since reader) {
    const dead_run *run = &self->items[at];
    return run->valid.group <= reader.group && run->valid.time <= reader.time &&
           begins_before(self, at, within.end) && weft_bytes_compare(run->range.end, within.first) > 0;
}

bool dead_runs_find(dead_runs *self, key_range within, bool reverse, since reader, key_range *found,
                    weft_arena *arena) {
    size_t low = position_of(self, within.first), high = position_of(self, within.end);
    high += begins_before(self, high, within.end);
    while (low < high && !serves(self, reverse ? high - 1 : low, within, reader))
        reverse ? high-- : low++;
    if (low >= high)
        return false;
    size_t first = reverse ? high - 1 : low, last = first;
    while (!reverse && meets_next(self, last) && serves(self, last + 1, within, reader))
        last++;
    while (reverse && first && meets_next(self, first - 1) && serves(self, first - 1, within, reader))
        first--;
    *found = (key_range){weft_arena_copy(arena, self->items[first].range.first),
                         weft_arena_copy(arena, self->items[last].range.end)};
    if (last > first)
        join(self, first, last);
    return true;
}

/* Only the gaps are filled, so what is known goes on serving older snapshots. */
void dead_runs_add(dead_runs *self, key_range range, size_t weight, since valid) {
    size_t first = position_of(self, range.first), gap_count = 0;
    weft_arena arena = {0};
    key_range *gaps = NULL;
    weft_bytes from = range.first;
    for (size_t at = first; weft_bytes_compare(from, range.end) < 0; at++) {
        bool is_last = !begins_before(self, at, range.end);
        weft_bytes to = is_last ? range.end : self->items[at].range.first;
        if (weft_bytes_compare(from, to) < 0)
            WEFT_ARENA_PUSH(&arena, gaps, gap_count,
                            (key_range){weft_arena_copy(&arena, from), weft_arena_copy(&arena, to)});
        from = is_last ? range.end : self->items[at].range.end;
    }
    for (size_t i = 0; i < gap_count; i++) {
        dead_run made = {gaps[i], weight / gap_count, valid, deadline_after(JOIN_AFTER_MS)};
        splice(self, position_of(self, gaps[i].first), 0, &made, 1);
        make_room(self);
    }
    weft_arena_free(&arena);
}

void dead_runs_begin_claim(dead_runs *self, dead_claim *claim) {
    LIST_INSERT_HEAD(&self->claims, claim, link);
    ++*count_of(self, claim->range);
}

void dead_runs_end_claim(dead_runs *self, dead_claim *claim) {
    LIST_REMOVE(claim, link);
    --*count_of(self, claim->range);
}

/* Which side has the dead keys is not known, so each gets half of the weight. Writes to a queue's tail then
 * soon wear away the part that they fall in. */
static void cut(dead_runs *self, size_t at, weft_bytes key) {
    weft_buf next = {0};
    weft_buf_add(&next, key);
    weft_buf_add_int(&next, 0, 1);
    dead_run whole = self->items[at], parts[2];
    const key_range sides[] = {{whole.range.first, key}, {weft_buf_bytes(&next), whole.range.end}};
    size_t count = 0;
    for (size_t i = 0; i < WEFT_COUNT(sides) && whole.weight / 2 >= LIGHTEST_PART; i++)
        if (weft_bytes_compare(sides[i].first, sides[i].end) < 0)
            parts[count++] = (dead_run){sides[i], whole.weight / 2, whole.valid, whole.joins_at};
    splice(self, at, 1, parts, count);
    make_room(self);
    weft_buf_free(&next);
}

static void revive(dead_runs *self, weft_bytes key) {
    for (dead_claim *claim = LIST_FIRST(&self->claims); claim; claim = LIST_NEXT(claim, link))
        if (weft_bytes_compare(claim->range.first, key) <= 0 && weft_bytes_compare(key, claim->range.end) < 0)
            claim->range.end = weft_arena_copy(&claim->arena, key);
    size_t at = position_of(self, key);
    if (at < self->count && weft_bytes_compare(self->items[at].range.first, key) <= 0)
        cut(self, at, key);
}

void dead_runs_note_put(dead_runs *self, weft_bytes key, weft_bytes value, uint64_t group) {
    self->written_in[key_table_id(key) % DEAD_RUN_HASHES] = group;
    if (dead_runs_may_have(self, key) && row_may_be_live(value, 0))
        revive(self, key);
}

bool dead_runs_written_after(const dead_runs *self, key_range range, uint64_t group) {
    return self->written_in[key_table_id(range.first) % DEAD_RUN_HASHES] > group;
}

void dead_runs_free(dead_runs *self) {
    for (size_t i = 0; i < self->count; i++)
        release(self, &self->items[i]);
    free(self->items);
}
