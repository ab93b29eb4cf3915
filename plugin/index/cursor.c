/* The cursor: it walks a plan's stretches in turn, merges each one's buckets, and confirms a row at
 * the first of its entries that the plan reaches. */
#include "plan.h"

#include <math.h>

enum { POSITION_FORMAT = 1, MOST_AT_ONCE = 4096 };

typedef struct cursor {
    index_version *index_version;
    const layout *laid;
    plan plan;
    weft_view *view;
    weft_arena *statement;

    size_t stretch;          /* How many are finished. */
    const weft_bytes *after; /* The last entry given from the present one, or NULL. */
    bool *drained;           /* By bucket: it has no more of the present stretch. */

    /* `after` is in the memory of the call before, so calls take turns with two arenas. */
    weft_arena arena, earlier;
} cursor;

/* The present stretch's fixed values, as the leading cells of an entry. Returns how many cells. */
static size_t fix_cells(cursor *self, weft_bytes *cells) {
    size_t n = self->plan.reverse ? self->plan.stretches - 1 - self->stretch : self->stretch;
    for (size_t i = self->plan.fixed_count; i-- > 0;) {
        const part *each = &self->laid->parts[i];
        weft_bytes value = self->plan.fixed[i].items[n % self->plan.fixed[i].count];
        entry_set_value(each, cells, entry_spelling(each, value, &self->arena));
        n /= self->plan.fixed[i].count;
    }
    return self->plan.fixed_count ? self->laid->parts[self->plan.fixed_count - 1].cell + 1 : 1;
}

/* One end of the present stretch. A bounded part is never null, even with no limit at this end. */
static weft_bound bound_at(cursor *self, limit end) {
    const layout *laid = self->laid;
    weft_bytes *cells = weft_arena_alloc(&self->arena, laid->cell_count * sizeof *cells);
    size_t count = fix_cells(self, cells);
    if (self->plan.bounded && laid->parts[self->plan.fixed_count].nullable)
        cells[count++] = FLAG_SET;
    if (end.value.data)
        cells[count++] = end.value;
    return (weft_bound){cells + laid->partition_cells, count - laid->partition_cells, end.exclusive};
}

/* A bucket's share of `wanted` rows, and enough over that one read nearly always does. */
static size_t share_of(size_t wanted, size_t buckets) {
    double mean = (double)wanted / (double)buckets;
    size_t share = buckets == 1 ? wanted : (size_t)(mean + 3 * sqrt(mean)) + 2;
    return share < wanted ? share : wanted;
}

/* One bucket's part in a merge. */
typedef struct stream {
    size_t bucket;
    weft_page page;
    const weft_bytes *head; /* The cells of the page's first row. */
} stream;

static weft_status read_streams(cursor *self, size_t wanted, stream *streams, size_t *count,
                                weft_error *error) {
    const layout *laid = self->laid;
    weft_slice slice = {.start = bound_at(self, self->plan.low),
                        .end = bound_at(self, self->plan.high),
                        .reverse = self->plan.reverse};
    const weft_bytes *fixed = slice.start.values - laid->partition_cells;
    if (self->after)
        *(slice.reverse ? &slice.end : &slice.start) =
            (weft_bound){self->after + laid->partition_cells, laid->cell_count - laid->partition_cells, true};

    *count = 0;
    for (size_t bucket = 0; bucket < laid->buckets; bucket++)
        if (!self->drained[bucket])
            streams[(*count)++].bucket = bucket;
    slice.limit = share_of(wanted, *count);
    weft_slice *slices = weft_arena_alloc(&self->arena, *count * sizeof *slices);
    weft_page *pages = WEFT_ARENA_NEW(&self->arena, weft_page, *count);
    for (size_t i = 0; i < *count; i++) {
        weft_bytes *partition = weft_arena_alloc(&self->arena, laid->partition_cells * sizeof *partition);
        partition[0] = weft_arena_int(&self->arena, (int64_t)streams[i].bucket, 4);
        memcpy(partition + 1, fixed + 1, (laid->partition_cells - 1) * sizeof *partition);
        slices[i] = slice;
        slices[i].partition = partition;
    }
    WEFT_TRY(
        weft->view->read(self->view, self->index_version->table, slices, *count, pages, &self->arena, error));
    for (size_t i = 0; i < *count; i++)
        streams[i].page = pages[i];
    return WEFT_OK;
}

/* Looks at the stream's next row, or takes it out of the merge. False if the merge must stop there,
 * because the bucket has rows that were not read. */
static bool look_ahead(cursor *self, stream *streams, size_t *count, size_t i) {
    if (streams[i].page.count) {
        streams[i].head = weft->row->values(streams[i].page.rows[0]);
        return true;
    }
    if (streams[i].page.more)
        return false;
    self->drained[streams[i].bucket] = true;
    streams[i] = streams[--*count];
    return true;
}

static void finish_stretch(cursor *self) {
    self->stretch++;
    self->after = NULL;
    memset(self->drained, 0, self->laid->buckets * sizeof *self->drained);
}

/* Adds candidates from one read of the present stretch. */
static weft_status merge(cursor *self, size_t wanted, weft_candidate *candidates, size_t *count,
                         weft_error *error) {
    stream *streams = weft_arena_alloc(&self->arena, self->laid->buckets * sizeof *streams);
    size_t live;
    WEFT_TRY(read_streams(self, wanted - *count, streams, &live, error));
    for (size_t i = live; i-- > 0;)
        look_ahead(self, streams, &live, i);
    for (bool going = true; going && live && *count < wanted;) {
        size_t first = 0;
        for (size_t i = 1; i < live; i++)
            if ((entry_compare(self->laid, streams[i].head, streams[first].head) < 0) != self->plan.reverse)
                first = i;
        self->after = streams[first].head;
        candidates[(*count)++] =
            (weft_candidate){entry_row_key(self->laid, self->after, &self->arena), self->after};
        streams[first].page.rows++;
        streams[first].page.count--;
        going = look_ahead(self, streams, &live, first);
    }
    if (!live || self->laid->cell_count == self->laid->partition_cells)
        finish_stretch(self);
    return WEFT_OK;
}

static weft_status next(void *context, size_t wanted, const weft_candidate **candidates, size_t *count,
                        weft_error *error) {
    cursor *self = context;
    *count = 0;
    if (self->stretch == self->plan.stretches)
        return WEFT_OK;
    weft_arena_free(&self->earlier);
    self->earlier = self->arena;
    self->arena = (weft_arena){0};
    wanted = wanted < MOST_AT_ONCE ? wanted : MOST_AT_ONCE;
    weft_candidate *found = weft_arena_alloc(&self->arena, wanted * sizeof *found);
    *candidates = found;
    /* A read that was cut short ends the call, which bounds its bytes. An empty stretch costs none. */
    while (!*count && self->stretch < self->plan.stretches) {
        WEFT_TRY(merge(self, wanted, found, count, error));
        if (!*count) {
            weft_arena_free(&self->arena);
            *candidates = found = weft_arena_alloc(&self->arena, wanted * sizeof *found);
        }
    }
    return WEFT_OK;
}

/* The position of `value` in a fixed part's list, or the list's length. */
static size_t find_fixed(const weft_type *type, weft_values list, weft_bytes value) {
    for (size_t low = 0, high = list.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = weft->value->compare(type, value, list.items[middle]);
        if (order == 0)
            return middle;
        *(order < 0 ? &high : &low) = order < 0 ? middle : middle + 1;
    }
    return list.count;
}

/* The least, or in reverse the greatest, of a part's values that the plan reaches. Null if none. */
static weft_bytes first_reached(const cursor *self, size_t index, weft_values values) {
    const weft_type *type = self->laid->parts[index].type;
    weft_values list = self->plan.fixed[index];
    weft_bytes first = WEFT_NULL;
    for (size_t i = 0; i < values.count; i++)
        if ((index >= self->plan.fixed_count || find_fixed(type, list, values.items[i]) < list.count) &&
            (!first.data || (weft->value->compare(type, values.items[i], first) < 0) != self->plan.reverse))
            first = values.items[i];
    return first;
}

static weft_status confirm(void *context, const weft_candidate *candidate, const weft_row *row, bool *due,
                           weft_error *error) {
    cursor *self = context;
    weft_arena scratch = {0};
    weft_status status = WEFT_OK;
    /* For a static row's key the host fetches the partition's first row, if it has any. */
    *due = weft->row->is_static(row) == !candidate->key[self->laid->key_count - 1].data;
    for (size_t i = 0; i < self->laid->part_count && *due && status == WEFT_OK; i++) {
        const part *each = &self->laid->parts[i];
        weft_bytes held = entry_value(each, candidate->entry), value;
        if (each->column) {
            value = weft->row->value(row, each->column);
        } else {
            weft_values values = {0};
            status = weft->expr->evaluate(each->expr, row, &values, &scratch, error);
            value = first_reached(self, i, values);
        }
        *due = weft_bytes_equal(value, held) || weft->value->compare(each->type, value, held) == 0;
    }
    weft_arena_free(&scratch);
    return status;
}

/* A position is an entry, whose bucket is ignored, so it outlasts a rebuild and a change of spread. */
static void position(void *context, const weft_candidate *candidate, weft_buf *out) {
    const cursor *self = context;
    weft_buf_add_int(out, POSITION_FORMAT, 1);
    weft_buf_add_int(out, (int64_t)self->laid->meaning, 8);
    entry_encode(self->laid, candidate->entry, out);
}

static bool resume(cursor *self, weft_bytes after) {
    weft_reader reader = {after};
    if (weft_read_int(&reader, 1) != POSITION_FORMAT ||
        (uint64_t)weft_read_int(&reader, 8) != self->laid->meaning || !self->plan.stretches)
        return false;
    self->after = entry_decode(self->laid, &reader, self->statement);
    if (!self->after)
        return false;
    size_t n = 0;
    for (size_t i = 0; i < self->plan.fixed_count; i++) {
        const part *each = &self->laid->parts[i];
        size_t at = find_fixed(each->type, self->plan.fixed[i], entry_value(each, self->after));
        if (at == self->plan.fixed[i].count)
            return false;
        n = n * self->plan.fixed[i].count + at;
    }
    self->stretch = self->plan.reverse ? self->plan.stretches - 1 - n : n;
    if (self->laid->cell_count == self->laid->partition_cells)
        finish_stretch(self);
    return true;
}

static weft_status open_after(void *context, weft_bytes after, weft_error *error) {
    cursor *self = context;
    if (weft->watch->has_gap(
            self->index_version->watch)) /* Since the offer, and so perhaps before the snapshot. */
        return weft_fail(error, WEFT_INVALID,
                         "index %s is not complete, so it cannot answer: it has missed writes",
                         self->index_version->defined.name);
    self->drained = WEFT_ARENA_NEW(self->statement, bool, self->laid->buckets);
    if (!after.data || resume(self, after))
        return WEFT_OK;
    return weft_fail(error, WEFT_INVALID,
                     "the paging state is not from this query on index %s as it is now defined; run the "
                     "query again from its first page",
                     self->index_version->defined.name);
}

static void close_cursor(void *context) {
    cursor *self = context;
    weft_arena_free(&self->arena);
    weft_arena_free(&self->earlier);
    version_release(self->index_version);
}

void cursor_attach(weft_offer *offer, index_version *held, const plan *planned, weft_query *query) {
    static const weft_cursor_ops ops = {sizeof ops, open_after, next, confirm, position, close_cursor};
    weft_arena *arena = weft->query->arena(query);
    cursor *self = weft_arena_alloc(arena, sizeof *self);
    *self = (cursor){held, &held->laid, *planned, weft->query->view(query), arena};
    offer->ops = &ops;
    offer->cursor = self;
}
