#include "host/model/merge.h"

#include "host/model/dropped.h"
#include "host/model/expand.h"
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

/* Orders cells by column id and path; counter deltas come after the cell that they add to. */
static int compare_places(const void *left, const void *right, void *table) {
    const cell *a = left, *b = right;
    if (a->column != b->column)
        return a->column < b->column ? -1 : 1;
    const weft_column *column = table_column_by_id(table, a->column);
    if (!column || !column_has_paths(column))
        return (a->ttl == COUNTER_DELTA) - (b->ttl == COUNTER_DELTA);
    if (column->type->kind == WEFT_UDT)
        return weft_bytes_compare(a->path, b->path);
    const weft_type *type =
        column->type->kind == WEFT_LIST ? type_scalar(WEFT_TIMEUUID) : column->type->parameters[0];
    return value_compare(type, a->path, b->path);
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
    } else if (same_column && compare_places(end - 1, &next, (void *)row->table) == 0) {
        reconcile(end - 1, next);
    } else {
        next.ttl = next.ttl == COUNTER_DELTA ? 0 : next.ttl;
        *end = next;
        *cleared = next.path.data ? *cleared : end;
        row->cell_count++;
    }
}

static void merge_cells(weft_row *row, const weft_row *stored, expansion *incoming, int64_t floor) {
    void *table = (void *)row->table;
    if (incoming->count > 1)
        qsort_r(incoming->cells, incoming->count, sizeof(cell), compare_places, table);

    row->cells = weft_arena_alloc(incoming->arena, sizeof(cell) * (stored->cell_count + incoming->count));
    const cell *cleared = NULL;
    for (size_t old = 0, fresh = 0; old < stored->cell_count || fresh < incoming->count;) {
        bool take_old = fresh == incoming->count ||
                        (old < stored->cell_count &&
                         compare_places(&stored->cells[old], &incoming->cells[fresh], table) <= 0);
        take_cell(row, take_old ? stored->cells[old++] : incoming->cells[fresh++], floor, &cleared,
                  incoming->arena);
    }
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
    merge_cells(row, stored, &incoming, floor);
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
