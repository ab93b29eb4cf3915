/* Rows through a plugin's cursor. It names candidates: each row is fetched here, from the same snapshot, and
 * the cursor is asked whether the row as it now is still belongs there. Where the offer covers the query, the
 * row is made from the candidate instead. */
#include "host/cql/select/select.h"
#include "host/store/doubts.h"
#include "host/store/store.h"

enum {
    CANDIDATE_LIMIT = 512, /* The most that are asked for at once. */

    /* Of a whole partition: in the read that it shares with others, and at most in each of its own. */
    FIRST_ROWS = 8,
    MORE_ROWS = 1024,
};

/* A candidate and its rows. */
typedef struct visit {
    const weft_candidate *candidate;
    weft_page page;
    bool is_held;
} visit;

typedef struct cursor {
    row_source source;
    weft_query *query;
    const weft_table *table;
    const weft_offer *offer;
    filters on_key; /* Those that can turn a candidate down before its row is fetched. */

    candidates pending;
    visit visits[POINT_READS]; /* Of the last read, in `source.rows`. */
    size_t visit_count, visits_used;

    /* The candidate that is due, with its rows that are still to come. It is NULL while a page finishes the
     * partition in which the one before ended, at the cursor's position `resumed`. */
    visit present;
    weft_bytes resumed;
    const weft_bytes *last; /* The key of the last row. */

    const weft_bytes *skipped; /* A partition of which nothing more is wanted, in `source.statics`. */
} cursor;

weft_status bid_open(weft_query *query, const bid *by, weft_bytes after) {
    query->request->view.consistency.purpose = FOR_INDEX;
    WEFT_TRY(request_snapshot(query->request, query->plan->table, query->scope.error));
    plugin_enter(by->owner, "cursor.open");
    weft_status status = by->offer.ops->open(by->offer.cursor, after, query->scope.error);
    plugin_leave();
    return status;
}

weft_status bid_next(weft_query *query, const bid *by, size_t wanted, candidates *found) {
    *found = (candidates){0};
    plugin_enter(by->owner, "cursor.next");
    weft_status status =
        by->offer.ops->next(by->offer.cursor, wanted, &found->items, &found->count, query->scope.error);
    plugin_leave();
    return status;
}

engine_slice candidate_slice(const weft_table *table, const weft_candidate *candidate) {
    weft_bound row = {candidate->key + table->partition_count, table->key_count - table->partition_count};
    if (row.count && !row.values[0].data) /* It names a partition's static row. */
        row.count = 0;
    return (engine_slice){{candidate->key, row, row, .limit = 1}};
}

static bool is_skipped(const cursor *self, const weft_bytes *key) {
    return self->skipped && partition_compare(self->table, key, self->table, self->skipped) == 0;
}

/* Makes the visit's row from its candidate, if the cursor vouches for that. */
static void fill(cursor *self, visit *each) {
    weft_arena *arena = &self->source.rows;
    weft_bytes *held = WEFT_ARENA_NEW(arena, weft_bytes, self->offer->held_count);
    plugin_enter(self->query->chosen->owner, "cursor.fill");
    each->is_held =
        self->offer->ops->fill(self->offer->cursor, each->candidate, self->query->request->view.now, held);
    plugin_leave();
    if (!each->is_held)
        return;
    weft_row *row = row_new(self->table, each->candidate->key, false, arena);
    for (size_t i = 0; i < self->offer->held_count; i++) {
        const weft_column *column = table_column_by_id(self->table, self->offer->held[i]->id);
        if (column)
            row->values[column->position] = held[i];
    }
    each->page = (weft_page){WEFT_ARENA_NEW(arena, const weft_row *, 1), 1};
    each->page.rows[0] = row;
}

static weft_status is_worth_visiting(cursor *self, const weft_candidate *candidate, bool *passes) {
    weft_row key = {self->table, .values = (weft_bytes *)candidate->key};
    const scope *outer = &self->query->scope;
    *passes = false;
    if (is_skipped(self, candidate->key))
        return WEFT_OK;
    return filters_check(self->on_key, &(scope){&self->source.rows, outer->error, outer->bound, &key},
                         passes);
}

static weft_status fetch(cursor *self) {
    weft_query *query = self->query;
    weft_arena *arena = &self->source.rows;
    weft_arena_free(arena);
    size_t most = self->pending.count < POINT_READS ? self->pending.count : POINT_READS, count = 0;
    engine_slice *slices = weft_arena_alloc(arena, most * sizeof *slices);
    self->visit_count = self->visits_used = 0;
    for (; self->visit_count < most && self->pending.count; self->pending.items++, self->pending.count--) {
        bool passes;
        WEFT_TRY(is_worth_visiting(self, self->pending.items, &passes));
        if (!passes)
            continue;
        visit *each = &self->visits[self->visit_count++];
        *each = (visit){self->pending.items};
        if (query->chosen->covers && !request_sees_leftovers(query->request))
            fill(self, each);
        if (each->is_held)
            continue;
        slices[count++] =
            self->offer->whole_partitions
                ? (engine_slice){{each->candidate->key, .limit = query->plan->distinct ? 1 : FIRST_ROWS}}
                : candidate_slice(self->table, each->candidate);
    }
    if (!count)
        return WEFT_OK;
    weft_page *pages = WEFT_ARENA_NEW(arena, weft_page, count);
    weft_view view = query_view(query);
    WEFT_TRY(store_read(&view, self->table, slices, pages, count, query->plan->read_flags, arena,
                        query->scope.error));
    for (size_t i = 0; i < self->visit_count; i++)
        if (!self->visits[i].is_held)
            self->visits[i].page = *pages++;
    return WEFT_OK;
}

/* Takes the next visit, and makes it the present one if it is due. */
static weft_status confirm(cursor *self) {
    const visit *next = &self->visits[self->visits_used++];
    if (!next->page.count || is_skipped(self, next->candidate->key))
        return WEFT_OK;
    bool due = next->is_held;
    weft_status status = WEFT_OK;
    if (!due) {
        plugin_enter(self->query->chosen->owner, "cursor.confirm");
        status = self->offer->ops->confirm(self->offer->cursor, next->candidate, next->page.rows[0], &due,
                                           self->query->scope.error);
        plugin_leave();
        WEFT_TRY(request_check_reads(self->query->request, self->query->scope.error));
    }
    if (due) {
        self->present = *next;
        self->present.page.more &= self->offer->whole_partitions;
    }
    return status;
}

static weft_status read_more_of_partition(cursor *self, size_t wanted) {
    weft_query *query = self->query;
    engine_slice slice = {
        {self->last, .after = self->last, .limit = wanted < MORE_ROWS ? wanted : MORE_ROWS}};
    weft_arena *arena = &self->source.statics, earlier = *arena;
    *arena = (weft_arena){0};
    weft_view view = query_view(query);
    weft_status status = store_read(&view, self->table, &slice, &self->present.page, 1,
                                    query->plan->read_flags, arena, query->scope.error);
    weft_arena_free(&earlier); /* Only now, since `last` may have been in it. */
    self->skipped = NULL;
    return status;
}

static weft_status next_row(row_source *source, size_t wanted, const weft_row **row) {
    cursor *self = (cursor *)source;
    weft_page *page = &self->present.page;
    *row = NULL;
    while (!page->count) {
        if (page->more) {
            WEFT_TRY(read_more_of_partition(self, wanted));
        } else if (self->visits_used < self->visit_count) {
            WEFT_TRY(confirm(self));
        } else if (self->pending.count) {
            WEFT_TRY(fetch(self));
        } else {
            wanted = wanted < CANDIDATE_LIMIT ? wanted : CANDIDATE_LIMIT;
            WEFT_TRY(bid_next(self->query, self->query->chosen, wanted, &self->pending));
            if (!self->pending.count)
                return WEFT_OK;
            wanted *= 2; /* In case that these are all stale. */
        }
    }
    *row = *page->rows++;
    page->count--;
    page->more &= !(*row)->is_static;
    self->last = (*row)->values;
    source->is_held = self->present.is_held;
    return WEFT_OK;
}

static void skip_partition(row_source *source) {
    cursor *self = (cursor *)source;
    weft_arena arena = {0};
    weft_bytes *key = WEFT_ARENA_NEW(&arena, weft_bytes, self->table->key_count);
    for (size_t i = 0; i < self->table->partition_count; i++)
        key[i] = weft_arena_copy(&arena, self->last[i]);
    weft_arena_free(&source->statics);
    source->statics = arena;
    self->last = self->skipped = key;
    self->present.page = (weft_page){0};
}

/* Whether a position begins with the last row's key. */
static bool follows_partitions(const cursor *self) {
    return self->offer->whole_partitions || self->query->plan->distinct || self->query->plan->partition_limit;
}

static bool position(row_source *source, weft_buf *out) {
    const cursor *self = (const cursor *)source;
    if (follows_partitions(self))
        position_add_key(self->table, self->last,
                         !self->last[self->table->key_count - 1].data || self->last == self->skipped, out);
    if (!self->present.candidate) {
        weft_buf_add(out, self->resumed);
        return true;
    }
    plugin_enter(self->query->chosen->owner, "cursor.position");
    self->offer->ops->position(self->offer->cursor, self->present.candidate, out);
    plugin_leave();
    return true;
}

static weft_status resume_partition(cursor *self) {
    weft_reader reader = {self->resumed};
    bool partition_done;
    WEFT_TRY(position_read_key(self->table, &reader, &self->last, &partition_done, &self->query->scope));
    self->resumed = reader.rest;
    self->source.resumed_key = self->last;
    self->skipped = partition_done ? self->last : NULL;
    self->present.page.more = self->offer->whole_partitions && !partition_done;
    return WEFT_OK;
}

weft_status cursor_open(weft_query *query, row_source **source) {
    cursor *self = WEFT_ARENA_NEW(query->scope.arena, cursor, 1);
    self->source = (row_source){next_row, position, skip_partition};
    self->query = query;
    self->table = query->plan->table;
    self->offer = &query->chosen->offer;
    self->pending = query->raced;
    self->resumed = query->resumed.position;
    *source = &self->source;

    /* No filter may meet a hidden row's key, and fail on it. */
    unsigned known = self->offer->whole_partitions ? 1U << WEFT_CLUSTERING : 1U << WEFT_STATIC;
    for (size_t i = 0; i < query->filters.count && !query->reading; i++)
        if (expr_roles(query->filters.items[i].restriction.expr) < known)
            WEFT_ARENA_PUSH(query->scope.arena, self->on_key.items, self->on_key.count,
                            query->filters.items[i]);

    doubts_warn(query->request, self->table, query->chosen->owner);
    if (self->resumed.data && follows_partitions(self))
        WEFT_TRY(resume_partition(self));
    return query->raced.count ? WEFT_OK : bid_open(query, query->chosen, self->resumed);
}
