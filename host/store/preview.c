/* The rows that mutations name are read together, and kept for the next preview. Those under a delete of a
 * range are found by a scan, and then read by key: only that shows the tombstones over a row, and its image.
 */
#include "host/store/preview.h"

#include "host/model/merge.h"
#include "host/store/store.h"

#include <limits.h>

enum { ROWS_AT_ONCE = 512 };

typedef struct reached_row {
    const weft_bytes *key;
    bool is_static;
    weft_mutation **mutations; /* Those that may reach it. */
    size_t count;
    const weft_row *stored, *reported; /* As it is, and as advice last saw it. Neither is NULL once read. */
} reached_row;

/* One partition's turn in a preview. */
typedef struct partition_preview {
    const preview *asked;
    const weft_table *table;
    const reached_row *rows; /* The static row, if the table has one, and the named ones in order. */
    size_t row_count;
    weft_mutation **ranges;
    size_t range_count;
    const weft_row *statics_before, *statics_after;
} partition_preview;

static int compare_keys(const weft_table *table, const weft_bytes *a, const weft_bytes *b) {
    return clustering_compare(table, a + table->partition_count, b + table->partition_count,
                              table->key_count - table->partition_count);
}

static int compare_named(const void *left, const void *right) {
    const weft_mutation *a = *(weft_mutation *const *)left, *b = *(weft_mutation *const *)right;
    int order = compare_keys(a->table, a->key, b->key);
    return order ? order : (a->order > b->order) - (a->order < b->order);
}

static bool deletes_range(const weft_mutation *mutation) {
    return mutation_deletes_rows(mutation) && !mutation_names_row(mutation);
}

static void list_rows(written_table *written, weft_mutation **all, size_t count, weft_arena *arena) {
    if (written->table->has_statics)
        WEFT_ARENA_PUSH(arena, written->rows, written->row_count,
                        (reached_row){all[0]->key, true, all, count});
    weft_mutation **named = WEFT_ARENA_NEW(arena, weft_mutation *, count);
    size_t named_count = 0;
    for (size_t i = 0; i < count; i++)
        if (mutation_names_row(all[i]))
            named[named_count++] = all[i];
    qsort(named, named_count, sizeof *named, compare_named);
    for (size_t i = 0; i < named_count; i++) {
        if (!i || compare_keys(written->table, named[i - 1]->key, named[i]->key))
            WEFT_ARENA_PUSH(arena, written->rows, written->row_count,
                            (reached_row){named[i]->key, false, &named[i]});
        written->rows[written->row_count - 1].count++;
    }
}

static weft_status read_rows(request *asker, const weft_table *table, reached_row *rows, size_t count,
                             weft_arena *arena, weft_error *error) {
    if (!count)
        return WEFT_OK;
    weft_view view = request_lazy_view(asker, NULL);
    engine_slice *slices = WEFT_ARENA_NEW(arena, engine_slice, count);
    weft_page *pages = WEFT_ARENA_NEW(arena, weft_page, count);
    for (size_t i = 0; i < count; i++)
        slices[i] = rows[i].is_static ? engine_slice_of_statics(rows[i].key)
                                      : engine_slice_of_row(table, rows[i].key);
    WEFT_TRY(
        store_read(&view, table, slices, pages, count, ROW_CELLS | ROW_DEAD | ROW_AS_REPORTED, arena, error));
    for (size_t i = 0; i < count; i++) {
        const weft_row *absent = row_new(table, rows[i].key, rows[i].is_static, arena);
        rows[i].reported = pages[i].count ? pages[i].rows[0] : absent;
        if (rows[i].reported->is_as_reported)
            WEFT_TRY(store_read(&view, table, &slices[i], &pages[i], 1, ROW_CELLS | ROW_DEAD, arena, error));
        rows[i].stored = pages[i].count ? pages[i].rows[0] : absent;
    }
    return WEFT_OK;
}

/* What the mutations that are not as deep as `depth` make of a row. */
static weft_status merge(const partition_preview *self, const reached_row *row, unsigned depth,
                         weft_row **merged, weft_arena *arena, weft_error *error) {
    weft_mutation **chosen = WEFT_ARENA_NEW(arena, weft_mutation *, row->count + self->range_count);
    size_t count = 0;
    for (size_t i = 0; i < row->count + self->range_count; i++) {
        weft_mutation *each = i < row->count ? row->mutations[i] : self->ranges[i - row->count];
        if (each->depth < depth)
            chosen[count++] = each;
    }
    return row_merge(row->stored, chosen, count, self->asked->write->request->view.now, merged, arena, error);
}

static weft_status show(const preview *asked, const weft_row *before, const weft_row *after, weft_cause cause,
                        weft_error *error) {
    if (!row_differs(before, after))
        return WEFT_OK;
    effects scratch = {0};
    weft_batch batch = {.effects = &scratch};
    weft_change change = change_of(asked->write, before, after, cause, &batch);
    change.stage = asked->stage;
    weft_status status = asked->visit(asked->context, &change, error);
    if (status == WEFT_OK)
        status = change_check_foreseen(&change, error);
    effects_clear(&scratch);
    return status;
}

static weft_status visit_row(partition_preview *self, const reached_row *row, weft_arena *arena,
                             weft_error *error) {
    const preview *asked = self->asked;
    int64_t now = asked->write->request->view.now;
    weft_row before = *row->stored, *earlier = &before, *after;
    if (asked->depth)
        WEFT_TRY(merge(self, row, asked->depth, &earlier, arena, error));
    WEFT_TRY(merge(self, row, UINT_MAX, &after, arena, error));
    if (row->is_static) {
        self->statics_before = asked->depth ? earlier : row->stored;
        self->statics_after = after;
    } else {
        earlier->statics = self->statics_before;
        after->statics = self->statics_after;
    }
    const weft_row *present = row_at(earlier, now, arena);
    if (asked->stage == CHANGE_CLAIMING)
        WEFT_TRY(show(asked, row_at(row->reported, 0, arena), present, WEFT_BY_EXPIRY, error));
    return show(asked, present, row_at(after, now, arena), WEFT_BY_WRITE, error);
}

static int compare_with_named(const void *wanted, const void *named) {
    const reached_row *row = named;
    return row->is_static ? 1
                          : compare_keys(row->stored->table, ((const weft_row *)wanted)->values, row->key);
}

/* Whether the row has had its turn before the range at this position. */
static bool was_visited(const partition_preview *self, size_t range, const weft_row *row) {
    for (size_t i = 0; i < range; i++)
        if (self->ranges[i]->depth >= self->asked->depth && mutation_reaches(self->ranges[i], row))
            return true;
    return row->is_static || (self->row_count && bsearch(row, self->rows, self->row_count, sizeof *self->rows,
                                                         compare_with_named));
}

static weft_status visit_page(partition_preview *self, size_t range, const engine_slice *slice,
                              weft_page *page, weft_arena *arena, weft_error *error) {
    request *asker = self->asked->write->request;
    weft_view view = request_lazy_view(asker, NULL);
    WEFT_TRY(store_read(&view, self->table, slice, page, 1, ROW_DEAD, arena, error));
    reached_row *rows = WEFT_ARENA_NEW(arena, reached_row, page->count);
    size_t count = 0;
    for (size_t i = 0; i < page->count; i++)
        if (!was_visited(self, range, page->rows[i]))
            rows[count++].key = page->rows[i]->values;
    WEFT_TRY(read_rows(asker, self->table, rows, count, arena, error));
    for (size_t i = 0; i < count; i++)
        WEFT_TRY(visit_row(self, &rows[i], arena, error));
    return WEFT_OK;
}

static weft_status visit_range(partition_preview *self, size_t range, weft_error *error) {
    const weft_mutation *delete = self->ranges[range];
    engine_slice slice = {{delete->key, delete->start, delete->end, .limit = ROWS_AT_ONCE}};
    weft_arena last = {0}; /* Holds the key at which the next page begins. */
    weft_status status = WEFT_OK;
    for (weft_page page = {.more = true}; status == WEFT_OK && page.more;) {
        weft_arena arena = {0};
        status = visit_page(self, range, &slice, &page, &arena, error);
        if (status == WEFT_OK && page.more)
            slice.rows.after = page.rows[page.count - 1]->values;
        weft_arena_free(&last);
        last = arena;
    }
    weft_arena_free(&last);
    return status;
}

static weft_status visit_partition(partition_preview *self, weft_mutation **all, size_t count,
                                   weft_arena *arena, weft_error *error) {
    for (size_t i = 0; i < count; i++)
        if (deletes_range(all[i]))
            WEFT_ARENA_PUSH(arena, self->ranges, self->range_count, all[i]);
    for (size_t i = 0; i < self->row_count; i++)
        WEFT_TRY(visit_row(self, &self->rows[i], arena, error));
    for (size_t i = 0; i < self->range_count; i++)
        if (self->ranges[i]->depth >= self->asked->depth)
            WEFT_TRY(visit_range(self, i, error));
    return WEFT_OK;
}

/* How many of the table's mutations, from this position on, are of one partition. */
static size_t partition_length(const written_table *written, size_t first) {
    size_t count = 1;
    while (first + count < written->count && written->mutations[first + count]->history_count > 1)
        count++;
    return count;
}

static weft_status read_named(request *asker, written_table *written, weft_error *error) {
    written->row_count = 0;
    for (size_t first = 0, count; first < written->count; first += count) {
        count = partition_length(written, first);
        list_rows(written, &written->mutations[first], count, &asker->arena);
    }
    weft_status status =
        read_rows(asker, written->table, written->rows, written->row_count, &asker->arena, error);
    if (status != WEFT_OK) {
        written->rows = NULL;
        written->row_count = 0;
    }
    return status;
}

weft_status preview_table(const preview *self, written_table *written, weft_error *error) {
    if (!written->rows)
        WEFT_TRY(read_named(self->write->request, written, error));
    const weft_table *table = written->table;
    for (size_t first = 0, row = 0, count; first < written->count; first += count) {
        weft_mutation **all = &written->mutations[first];
        count = partition_length(written, first);
        partition_preview partition = {self, table, written->rows ? &written->rows[row] : NULL};
        for (; row < written->row_count &&
               !partition_compare(table, written->rows[row].key, table, all[0]->key);
             row++)
            partition.row_count++;
        weft_arena arena = {0};
        weft_status status = visit_partition(&partition, all, count, &arena, error);
        weft_arena_free(&arena);
        WEFT_TRY(status);
    }
    return WEFT_OK;
}
