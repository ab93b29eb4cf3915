#include "host/engine/embedded/large_write.h"

#include "host/engine/embedded/keys.h"
#include "host/engine/embedded/large_read.h"
#include "host/engine/embedded/row_codec.h"
#include "host/model/clock.h"
#include "host/model/merge.h"

/* From either on, writing a column again costs about as much as all else in an update. Below, a key for each
 * cell would cost those who read the whole. */
enum { LARGE_BYTES = 8192, LARGE_CELLS = 256 };

/* The cells from `first` on that are of its column and could be stored apart. */
static cell_list run_at(const weft_row *row, size_t first, bool *is_large) {
    const cell *cells = &row->cells[first];
    size_t count = 0, bytes = 0;
    for (; first + count < row->cell_count && cells[count].column == cells->column &&
           !cells[count].path.data == !cells->path.data;
         count++)
        bytes += cells[count].path.len + cells[count].value.len;
    *is_large =
        (bytes >= LARGE_BYTES || count >= LARGE_CELLS) && table_column_by_id(row->table, cells->column);
    return (cell_list){cells, count};
}

static bool holds_large_column(const weft_row *row) {
    bool is_large = false;
    for (size_t first = 0; first < row->cell_count && !is_large;)
        first += run_at(row, first, &is_large).count;
    return is_large;
}

bool large_is_within(const weft_row *row, size_t encoded_bytes) {
    return (encoded_bytes >= LARGE_BYTES || row->cell_count >= LARGE_CELLS) && holds_large_column(row);
}

static void put_cell(commit *open, const weft_table *table, const large_column *large, const cell *changed) {
    open->key.len = open->value.len = 0;
    key_of_cell(table, large, changed->path, &open->key);
    cell_encode(changed, &open->value);
    batch_put(&open->batch, FAMILY_LARGE, weft_buf_bytes(&open->key), weft_buf_bytes(&open->value));
    open->key.len = 0;
}

static void delete_cell(commit *open, weft_bytes key) {
    batch_put(&open->batch, FAMILY_LARGE, key, WEFT_NULL);
    open->deletes++;
}

static bool is_same(const cell *a, const cell *b) {
    return a->timestamp == b->timestamp && a->expires == b->expires && a->ttl == b->ttl &&
           weft_bytes_equal(a->path, b->path) && weft_bytes_equal(a->value, b->value);
}

/* It begins with the time, so that new values are appended, and compaction need not move the old. */
static void choose_serial(const commit *open, large_column *large) {
    random_uuid(large->serial);
    weft_bytes_from_int(large->serial, open->write->now, 8);
}

/* Stores `cells` in the place of `old`, which has been read whole or is NULL. */
static large_column write_whole(commit *open, const weft_table *table, const stored_column *old,
                                cell_list cells) {
    large_column large = large_new(cells.items->column);
    if (old)
        memcpy(large.serial, old->summary.serial, sizeof large.serial);
    else
        choose_serial(open, &large);
    size_t old_count = old ? old->all.count : 0;
    for (size_t o = 0, n = 0; o < old_count || n < cells.count;) {
        int order = o == old_count     ? 1
                    : n == cells.count ? -1
                                       : cell_compare_places(table, &old->all.items[o], &cells.items[n]);
        if (order < 0)
            delete_cell(open, old->keys[o]);
        else if (order > 0 || !is_same(&old->all.items[o], &cells.items[n]))
            put_cell(open, table, &large, &cells.items[n]);
        if (order >= 0)
            large_add(&large, &cells.items[n++]);
        o += order <= 0;
    }
    return large;
}

/* The stored column whose keys can take these cells, or NULL. */
static const stored_column *find_stored(const stored_columns *stored, uint32_t column) {
    for (size_t i = 0; stored && i < stored->count; i++)
        if (stored->items[i].summary.stored_column == column)
            return &stored->items[i];
    return NULL;
}

/* A stored column that `merged` lacks the summary of was brought in for the merge, with its tombstones. */
const weft_row *large_write(commit *open, const weft_row *merged, weft_arena *arena) {
    const stored_columns *stored = (const stored_columns *)merged->source;
    if (!stored && !holds_large_column(merged))
        return merged;
    weft_row *rest = memcpy(weft_arena_alloc(arena, sizeof *rest), merged, sizeof *rest);
    large_column *summaries = NULL;
    rest->cells = NULL;
    rest->cell_count = rest->large_count = 0;
    for (const large_column *each = merged->large; rest->large_count < merged->large_count; each++) {
        for (size_t i = 0; i < each->changed.count; i++)
            put_cell(open, merged->table, each, &each->changed.items[i]);
        WEFT_ARENA_PUSH(arena, summaries, rest->large_count, *each);
    }
    for (size_t first = 0; first < merged->cell_count;) {
        bool is_large;
        cell_list run = run_at(merged, first, &is_large);
        first += run.count;
        if (is_large) {
            large_column made = write_whole(open, merged->table, find_stored(stored, run.items->column), run);
            WEFT_ARENA_PUSH(arena, summaries, rest->large_count, made);
        }
        for (size_t i = 0; !is_large && i < run.count; i++)
            WEFT_ARENA_PUSH(arena, rest->cells, rest->cell_count, run.items[i]);
    }
    large_sort(summaries, rest->large_count);
    rest->large = summaries;

    for (size_t i = 0; stored && i < stored->count; i++)
        for (size_t k = 0;
             !large_find(rest, stored->items[i].summary.stored_column) && k < stored->items[i].all.count; k++)
            delete_cell(open, stored->items[i].keys[k]);
    return rest;
}
