#include "host/store/pending.h"

#include "host/model/merge.h"
#include "host/store/doubted_expiry.h"
#include "host/store/state.h"
#include "host/store/write_state.h"

enum { BUCKETS = 1024 };

typedef struct pending_writes {
    const weft_write *write;
    weft_batch *batch;
} pending_writes;

/* Chains a batch's effects by partition or key, the latest first. A link is a position plus one. */
typedef struct effect_index {
    uint32_t buckets[BUCKETS];
    uint32_t *earlier;
    size_t count;
} effect_index;

/* A row that may belong in a page. Of several with one key, the first stands. */
typedef struct candidate {
    const weft_bytes *key;
    size_t order;
    const weft_row *row; /* NULL if it is gone. */
} candidate;

/* The reading of one slice. */
typedef struct overlay {
    const weft_view *view;
    const weft_table *table;
    engine_slice slice;
    weft_arena *arena;
    weft_mutation **mutations; /* Those of its partition. */
    size_t mutation_count;
    const weft_row *statics; /* As they leave them. */
    candidate *rows;
    size_t row_count;
} overlay;

weft_view *pending_view(const request *asker, const weft_write *write, weft_batch *batch, weft_arena *arena) {
    pending_writes *pending = WEFT_ARENA_NEW(arena, pending_writes, 1);
    *pending = (pending_writes){write, batch};
    weft_view *made = WEFT_ARENA_NEW(arena, weft_view, 1);
    *made = (weft_view){.generation = asker->view.generation, .now = asker->view.now, .pending = pending};
    return made;
}

/* ---- Effects ---- */

static uint32_t bucket_of(const weft_table *table, const weft_bytes *key) {
    return (table ? stripe_of(table, key) : (uint32_t)weft_bytes_hash(*key, 0)) % BUCKETS;
}

static const effect_index *index_of(effects *all) {
    effect_index *index = all->index = all->index ? all->index : WEFT_ARENA_NEW(&all->arena, effect_index, 1);
    while (index->count < all->count) {
        const effect *each = &all->items[index->count];
        uint32_t *bucket = &index->buckets[bucket_of(each->table, each->table ? each->values : &each->key)];
        WEFT_ARENA_PUSH(&all->arena, index->earlier, index->count, *bucket);
        *bucket = (uint32_t)index->count;
    }
    return index;
}

/* What advice writes after such a read must land exactly once, and not at all if the storage failed it. */
static weft_status conclude(const pending_writes *pending, weft_status status, const weft_error *error) {
    if (pending->batch)
        pending->batch->effects->builds_on_reads = true;
    if (pending->batch && status != WEFT_OK && status != WEFT_INVALID)
        batch_fail(pending->batch, error);
    return status;
}

weft_status pending_read_state(const weft_view *view, weft_bytes key, weft_bytes *value, weft_arena *arena,
                               weft_error *error) {
    const pending_writes *pending = view && view->pending ? view->pending : &(pending_writes){0};
    effects *all = pending->batch ? pending->batch->effects : NULL;
    const effect_index *index = all ? index_of(all) : NULL;
    for (uint32_t link = index ? index->buckets[bucket_of(NULL, &key)] : 0; link;
         link = index->earlier[link - 1]) {
        const effect *each = &all->items[link - 1];
        if (each->kind == EFFECT_STATE && weft_bytes_equal(each->key, key)) {
            *value = weft_arena_copy(arena, each->value);
            return conclude(pending, WEFT_OK, error);
        }
    }
    /* An arena's copy ends in a NUL, and with that it is the next key of all. */
    weft_bytes next = weft_bytes_of(weft_arena_copy(arena, key).data, key.len + 1);
    weft_pair *pairs = NULL;
    size_t count = 0;
    weft_status status = store_read_state(key, next, 1, &pairs, &count, arena, error);
    *value = status == WEFT_OK && count ? pairs[0].value : WEFT_NULL;
    return conclude(pending, status, error);
}

/* Orders two primary keys of the slice's partition as its page does. */
static int compare_keys(const overlay *self, const weft_bytes *a, const weft_bytes *b) {
    size_t skipped = self->table->partition_count;
    int order = clustering_compare(self->table, a + skipped, b + skipped, self->table->key_count - skipped);
    return self->slice.rows.reverse ? -order : order;
}

static bool is_in_slice(const overlay *self, const weft_bytes *key) {
    const weft_slice *slice = &self->slice.rows;
    return clustering_within(self->table, key + self->table->partition_count, slice->start, slice->end) &&
           (!slice->after || compare_keys(self, key, slice->after) > 0);
}

static void add_candidate(overlay *self, const weft_bytes *key, const weft_row *row) {
    size_t order = self->row_count;
    WEFT_ARENA_PUSH(self->arena, self->rows, self->row_count, (candidate){key, order, row});
}

static const weft_row *row_of_effect(const overlay *self, const effect *put) {
    if (put->kind == EFFECT_REMOVE_ROW || put->expires <= self->view->now)
        return NULL;
    weft_row *row = row_new(self->table, NULL, false, self->arena);
    for (size_t i = 0; i < self->table->column_count; i++)
        row->values[i] = weft_arena_copy(self->arena, put->values[i]);
    return row;
}

static void lay_effects(overlay *self, effects *all) {
    const weft_table *table = self->table;
    const weft_slice *slice = &self->slice.rows;
    size_t count = table->key_count - table->partition_count;
    bool is_one_row = slice->start.count == count && slice->end.count == count &&
                      !clustering_compare(table, slice->start.values, slice->end.values, count);
    const effect_index *index = index_of(all);
    for (uint32_t link = index->buckets[bucket_of(table, slice->partition)];
         link && !(is_one_row && self->row_count); link = index->earlier[link - 1]) {
        const effect *each = &all->items[link - 1];
        if (each->table && !partition_compare(each->table, each->values, table, slice->partition) &&
            is_in_slice(self, each->values))
            add_candidate(self, each->values, row_of_effect(self, each));
    }
}

/* ---- Mutations ---- */

static weft_status merge(const overlay *self, const weft_row *stored, const weft_row **row,
                         weft_error *error) {
    weft_row *merged;
    WEFT_TRY(row_merge(stored, self->mutations, self->mutation_count, self->view->now, &merged, self->arena,
                       error));
    merged->statics = stored->is_static ? NULL : self->statics;
    *row = row_at(merged, self->view->now, self->arena);
    return WEFT_OK;
}

static weft_status read_merged(const overlay *self, const weft_bytes *key, bool is_static,
                               const weft_row **row, weft_error *error) {
    engine_slice slice = is_static ? engine_slice_of_statics(key) : engine_slice_of_row(self->table, key);
    weft_page page;
    WEFT_TRY(store_read(self->view, self->table, &slice, &page, 1, ROW_CELLS | ROW_DEAD, self->arena, error));
    return merge(self, page.count ? page.rows[0] : row_new(self->table, key, is_static, self->arena), row,
                 error);
}

static weft_status lay_mutations(overlay *self, const weft_write *write, weft_error *error) {
    const weft_bytes *partition = self->slice.rows.partition;
    weft_mutation **joined;
    for (size_t i = 0, count = write_partition(write, self->table, partition, &joined); i < count; i++)
        WEFT_ARENA_PUSH(self->arena, self->mutations, self->mutation_count, joined[i]);
    for (size_t i = write->joined_count; i < write->added_count; i++)
        if (!partition_compare(write->added[i]->table, write->added[i]->key, self->table, partition))
            WEFT_ARENA_PUSH(self->arena, self->mutations, self->mutation_count, write->added[i]);
    if (self->mutation_count && self->table->has_statics)
        WEFT_TRY(read_merged(self, self->mutations[0]->key, true, &self->statics, error));
    for (size_t i = 0; i < self->mutation_count; i++) {
        const weft_bytes *key = self->mutations[i]->key;
        const weft_row *row;
        if (!mutation_names_row(self->mutations[i]) || !is_in_slice(self, key) ||
            (self->row_count && !compare_keys(self, key, self->rows[self->row_count - 1].key)))
            continue;
        WEFT_TRY(read_merged(self, key, false, &row, error));
        add_candidate(self, key, row);
    }
    return WEFT_OK;
}

/* ---- Pages ---- */

static int compare_candidates(const void *left, const void *right, void *self) {
    const candidate *a = left, *b = right;
    int order = compare_keys(self, a->key, b->key);
    return order ? order : (a->order > b->order) - (a->order < b->order);
}

/* Makes a page of the stored one and the pending rows that it spans, and moves the slice past it. */
static weft_status combine(overlay *self, weft_page *page, weft_error *error) {
    const weft_page stored = *page;
    const weft_bytes *last = stored.more ? stored.rows[stored.count - 1]->values : NULL;
    for (size_t i = 0; i < stored.count; i++) {
        const weft_row *row = stored.rows[i];
        if (row->is_static)
            continue;
        if (self->mutation_count)
            WEFT_TRY(merge(self, row, &row, error));
        add_candidate(self, stored.rows[i]->values, row);
    }
    if (self->row_count > 1)
        qsort_r(self->rows, self->row_count, sizeof *self->rows, compare_candidates, self);
    *page = (weft_page){.more = stored.more};
    for (const candidate *each = self->rows; each < self->rows + self->row_count; each++) {
        if (!each->row || (each > self->rows && !compare_keys(self, each[-1].key, each->key)) ||
            !is_in_slice(self, each->key) || (last && compare_keys(self, each->key, last) > 0))
            continue;
        if (page->count == self->slice.rows.limit)
            page->more = true;
        else
            WEFT_ARENA_PUSH(self->arena, page->rows, page->count, each->row);
    }
    self->slice.rows.after = last;
    return WEFT_OK;
}

static weft_status overlay_page(overlay *self, unsigned flags, weft_page *page, weft_error *error) {
    const pending_writes *pending = self->view->pending;
    const weft_slice asked = self->slice.rows;
    if (asked.after && table_has_clustering(self->table) && !asked.after[self->table->partition_count].data)
        return WEFT_OK; /* The static row stood for the whole partition. */
    if (self->table->owner && pending->batch)
        lay_effects(self, pending->batch->effects);
    if (!self->table->owner && pending->write && !pending->write->engine.is_stored)
        WEFT_TRY(lay_mutations(self, pending->write, error));
    if (!self->row_count && !self->mutation_count)
        return WEFT_OK;
    for (;;) {
        WEFT_TRY(combine(self, page, error));
        if (page->count || !page->more)
            break;
        WEFT_TRY(store_read(self->view, self->table, &self->slice, page, 1, flags, self->arena, error));
    }
    if (!page->count && self->statics && !asked.after && !asked.start.count && !asked.end.count)
        WEFT_ARENA_PUSH(self->arena, page->rows, page->count, self->statics);
    return WEFT_OK;
}

weft_status pending_read(const weft_view *view, const weft_table *table, const engine_slice *slices,
                         weft_page *pages, size_t count, weft_arena *arena, weft_error *error) {
    for (size_t i = 0; i < count; i++)
        if (!slices[i].rows.partition)
            return weft_fail(error, WEFT_INVALID, "a read of %s through a write's view must name a partition",
                             table->full_name);
    if (view->pending->write && view->pending->write->judge)
        WEFT_TRY(doubted_expiry_check(NULL, view, table, slices, count, arena, error));
    unsigned flags = table->owner ? 0 : ROW_CELLS;
    weft_status status = store_read(view, table, slices, pages, count, flags, arena, error);
    const weft_table *present = table->source ? NULL : table_present(table);
    for (size_t i = 0; status == WEFT_OK && present && i < count; i++)
        status = overlay_page(&(overlay){view, present, slices[i], arena}, flags, &pages[i], error);
    return conclude(view->pending, status, error);
}
