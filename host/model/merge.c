#include "host/model/merge.h"

#include "host/model/dropped.h"
#include "host/model/expand.h"
#include "host/model/large.h"
#include "host/model/search.h"
#include "host/model/value.h"

bool mutation_reaches(const weft_mutation *mutation, const weft_row *row) {
    const weft_table *table = mutation->table;
    if (mutation->kind == WEFT_DELETE_PARTITION)
        return true;
    if (row->is_static)
        return !mutation_deletes_rows(mutation);
    const weft_bytes *clustering = row->values + table->partition_count;
    if (mutation->kind == WEFT_DELETE_RANGE)
        return clustering_within(table, clustering, mutation->start, mutation->end);
    return !mutation->statics_only &&
           clustering_compare(table, mutation->key + table->partition_count, clustering,
                              table->key_count - table->partition_count) == 0;
}

/* Of two cells in one place, whether `a` stands. At equal timestamps what is to die wins, so that
 * the outcome does not depend on when the question is asked; and last the greater value. */
static bool supersedes(const cell *a, const cell *b) {
    if (a->timestamp != b->timestamp)
        return a->timestamp > b->timestamp;
    if (!a->value.data != !b->value.data)
        return !a->value.data;
    if (a->expires != b->expires)
        return b->expires == WEFT_NEVER || (a->expires != WEFT_NEVER && a->expires > b->expires);
    return weft_bytes_compare(a->value, b->value) > 0;
}

static void reconcile(cell *standing, cell challenger) {
    if (supersedes(&challenger, standing))
        *standing = challenger;
}

int cell_compare_places(const weft_table *table, const cell *a, const cell *b) {
    if (a->column != b->column)
        return a->column < b->column ? -1 : 1;
    const weft_column *column = table_column_by_id(table, a->column);
    if (!column || !column_has_paths(column))
        return (a->ttl == COUNTER_DELTA) - (b->ttl == COUNTER_DELTA);
    return value_compare(column_path_type(column), a->path, b->path);
}

static int compare_places(const void *a, const void *b, void *table) {
    return cell_compare_places(table, a, b);
}

static void add_to_counter(cell *counter, cell delta, weft_arena *arena) {
    if (counter->value.data) {
        uint64_t sum = (uint64_t)weft_bytes_int(counter->value) + (uint64_t)weft_bytes_int(delta.value);
        counter->value = weft_arena_int(arena, (int64_t)sum, 8);
        counter->timestamp = delta.timestamp > counter->timestamp ? delta.timestamp : counter->timestamp;
    } else {
        delta.ttl = 0;
        reconcile(counter, delta);
    }
}

/* Takes in the next cell, in order of place. `floor` is the timestamp of the tombstone over the row. */
static void take_cell(weft_row *row, cell next, int64_t floor, const cell **cleared, weft_arena *arena) {
    const weft_column *column = table_column_by_id(row->table, next.column);
    if (next.timestamp <= floor || (column && dropped_hides(row->table, column, next.timestamp)))
        return;
    if (!column) { /* Nothing can be written to it, so there is nothing to reconcile. */
        if (dropped_keeps(row->table, &(cell){next.column, .timestamp = next.timestamp}))
            row->cells[row->cell_count++] = next;
        return;
    }
    if (next.path.data && *cleared && (*cleared)->column == next.column &&
        next.timestamp <= (*cleared)->timestamp)
        return;

    cell *end = row->cells + row->cell_count;
    bool same_column = row->cell_count && end[-1].column == next.column;
    if (same_column && next.ttl == COUNTER_DELTA) {
        add_to_counter(end - 1, next, arena);
    } else if (same_column && cell_compare_places(row->table, end - 1, &next) == 0) {
        reconcile(end - 1, next);
    } else {
        next.ttl = next.ttl == COUNTER_DELTA ? 0 : next.ttl;
        *end = next;
        *cleared = next.path.data ? *cleared : end;
        row->cell_count++;
    }
}

/* Sets the row's cells from two lists that are in order. */
static void merge_cells(weft_row *row, cell_list stored, cell_list incoming, int64_t floor,
                        weft_arena *arena) {
    row->cells = weft_arena_alloc(arena, sizeof(cell) * (stored.count + incoming.count));
    const cell *cleared = NULL;
    for (size_t old = 0, fresh = 0; old < stored.count || fresh < incoming.count;) {
        bool take_old = fresh == incoming.count ||
                        (old < stored.count &&
                         cell_compare_places(row->table, &stored.items[old], &incoming.items[fresh]) <= 0);
        take_cell(row, take_old ? stored.items[old++] : incoming.items[fresh++], floor, &cleared, arena);
    }
}

static int compare_columns(const void *a, const void *b) {
    return ((const cell *)a)->column < ((const cell *)b)->column ? -1 : 1;
}

static cell_list cells_of_column(const cell *cells, size_t count, uint32_t column) {
    size_t first = lower_bound(&(cell){column}, cells, count, sizeof(cell), compare_columns);
    size_t end = lower_bound(&(cell){column + 1}, cells, count, sizeof(cell), compare_columns);
    return end > first ? (cell_list){&cells[first], end - first} : (cell_list){0};
}

static bool shows_alike(const cell *old, const cell *new) {
    if (!new->value.data)
        return !old || !old->value.data;
    return old && weft_bytes_equal(old->value, new->value) && old->expires == new->expires;
}

/* Edits elements of a large column, and reads no others. */
static void merge_elements(const weft_row *stored, large_column *large, cell_list edits, int64_t floor,
                           weft_arena *arena) {
    cell_list cleared = cells_of_column(stored->cells, stored->cell_count, large->column);
    if (cleared.count && cleared.items->timestamp > floor)
        floor = cleared.items->timestamp;
    cell_list standing = large_cells_at(stored, large, edits);
    weft_row merged = {stored->table};
    merge_cells(&merged, standing, edits, floor, arena);

    for (size_t i = 0, at = 0; i < merged.cell_count; i++) {
        const cell *new = &merged.cells[i], *old = NULL;
        while (at < standing.count && cell_compare_places(stored->table, &standing.items[at], new) <= 0)
            old = &standing.items[at++];
        if (old && cell_compare_places(stored->table, old, new) != 0)
            old = NULL;
        if (old)
            large_remove(large, old);
        large_add(large, new);
        large->is_altered |= !shows_alike(old, new);
        large->shrinkage += old && old->value.len > new->value.len ? old->value.len - new->value.len : 0;
    }
    large->changed = (cell_list){merged.cells, merged.cell_count};
}

typedef struct large_merge {
    const expansion *incoming;
    int64_t floor;
} large_merge;

static bool is_needed_whole(const weft_row *row, const large_column *large, const void *context) {
    const large_merge *asked = context;
    cell_list edits = cells_of_column(asked->incoming->cells, asked->incoming->count, large->column);
    return large->earliest <= asked->floor || large->first_expiry <= asked->incoming->now ||
           large->stored_column != large->column || (edits.count && !edits.items->path.data);
}

/* Gives `row` the large columns that can stay left out, and takes their edits from `incoming`. The others are
 * brought into `stored`. */
static void merge_large(weft_row *row, const weft_row *stored, expansion *incoming, int64_t floor) {
    large_bring_in_if(stored, is_needed_whole, &(large_merge){incoming, floor});
    large_column *kept = weft_arena_alloc(incoming->arena, sizeof *kept * stored->large_count);
    for (size_t i = 0; i < stored->large_count; i++) {
        kept[i] = stored->large[i];
        cell_list edits = cells_of_column(incoming->cells, incoming->count, kept[i].column);
        if (edits.count)
            merge_elements(stored, &kept[i], edits, floor, incoming->arena);
    }
    row->large = kept;
    row->large_count = stored->large_count;
    size_t others = 0;
    for (size_t i = 0; i < incoming->count; i++)
        if (!large_find(row, incoming->cells[i].column))
            incoming->cells[others++] = incoming->cells[i];
    incoming->count = others;
}

static weft_status take_mutation(weft_row *row, const weft_mutation *mutation, expansion *incoming,
                                 weft_error *error) {
    if (mutation_deletes_rows(mutation) && mutation_names_row(mutation))
        reconcile(&row->tombstone, cell_new(WEFT_NULL, mutation->timestamp, 0, incoming->now));
    else if (mutation_deletes_rows(mutation) && mutation->timestamp > row->range_deleted)
        row->range_deleted = mutation->timestamp;
    else if (mutation->deletes_marker && !row->is_static)
        reconcile(&row->marker, cell_new(WEFT_NULL, mutation->timestamp, 0, incoming->now));
    else if (mutation->kind == WEFT_INSERT && !row->is_static)
        reconcile(&row->marker,
                  cell_new(weft_bytes_str(""), mutation->timestamp, mutation->ttl, incoming->now));

    for (size_t i = 0; i < mutation->edit_count; i++)
        if ((mutation->edits[i].column->role == WEFT_STATIC) == row->is_static)
            WEFT_TRY(expand_edit(incoming, &mutation->edits[i], error));
    return WEFT_OK;
}

weft_status row_merge(const weft_row *stored, weft_mutation *const *mutations, size_t count, int64_t now,
                      weft_row **merged, weft_arena *arena, weft_error *error) {
    weft_row *row = row_new(stored->table, stored->values, stored->is_static, arena);
    row->marker = stored->marker;
    row->tombstone = stored->tombstone;
    row->range_deleted = stored->range_deleted;
    row->source = stored->source;

    expansion incoming = {.stored = stored, .now = now, .arena = arena};
    for (size_t i = 0; i < count; i++)
        if (mutation_reaches(mutations[i], stored))
            WEFT_TRY(take_mutation(row, mutations[i], &incoming, error));

    int64_t floor =
        row->tombstone.timestamp > row->range_deleted ? row->tombstone.timestamp : row->range_deleted;
    if (row->tombstone.timestamp <= row->range_deleted)
        row->tombstone = (cell){.timestamp = NO_TIMESTAMP};
    if (row->marker.timestamp <= floor)
        row->marker = (cell){.timestamp = NO_TIMESTAMP};
    if (incoming.count > 1)
        qsort_r(incoming.cells, incoming.count, sizeof(cell), compare_places, (void *)row->table);
    if (stored->large_count)
        merge_large(row, stored, &incoming, floor);
    merge_cells(row, (cell_list){stored->cells, stored->cell_count},
                (cell_list){incoming.cells, incoming.count}, floor, arena);
    *merged = row;
    return WEFT_OK;
}

static void expire(cell *candidate, int64_t time) {
    if (candidate->value.data && candidate->expires <= time)
        *candidate = (cell){candidate->column, 0, candidate->path, WEFT_NULL, candidate->timestamp,
                            candidate->expires};
}

void row_expire(weft_row *merged, int64_t time) {
    expire(&merged->marker, time);
    for (size_t i = 0; i < merged->cell_count; i++)
        expire(&merged->cells[i], time);
}
