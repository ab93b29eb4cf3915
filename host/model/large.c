#include "host/model/large.h"

#include "host/model/merge.h"

large_column large_new(uint32_t column) {
    return (large_column){.column = column,
                          .stored_column = column,
                          .first_expiry = WEFT_NEVER,
                          .earliest = INT64_MAX,
                          .latest = NO_TIMESTAMP};
}

void large_add(large_column *large, const cell *added) {
    large->earliest = added->timestamp < large->earliest ? added->timestamp : large->earliest;
    large->latest = added->timestamp > large->latest ? added->timestamp : large->latest;
    if (!added->value.data) {
        large->last_deletion = added->expires > large->last_deletion ? added->expires : large->last_deletion;
        return;
    }
    large->value_count++;
    large->first_expiry = added->expires < large->first_expiry ? added->expires : large->first_expiry;
    if (added->expires > large->last_expiry) {
        large->last_expiry = added->expires;
        large->last_count = 0;
    }
    large->last_count += added->expires == large->last_expiry;
}

/* After a salvage there may be more cells than were counted. */
void large_remove(large_column *large, const cell *removed) {
    if (!removed->value.data || !large->value_count)
        return;
    large->last_count -= large->last_count && removed->expires == large->last_expiry;
    if (--large->value_count)
        return;
    large->first_expiry = WEFT_NEVER;
    large->last_expiry = 0;
    large->last_count = 0;
}

static int compare_summaries(const void *a, const void *b) {
    return ((const large_column *)a)->column < ((const large_column *)b)->column ? -1 : 1;
}

void large_sort(large_column *summaries, size_t count) {
    if (count > 1)
        qsort(summaries, count, sizeof *summaries, compare_summaries);
}

const large_column *large_find(const weft_row *row, uint32_t column) {
    for (size_t i = 0; i < row->large_count; i++)
        if (row->large[i].column == column)
            return &row->large[i];
    return NULL;
}

/* Both lists in order, with `over` in the place of `under` where they meet. */
static cell_list overlay(const weft_row *row, cell_list under, cell_list over) {
    if (!over.count)
        return under;
    cell *both = weft_arena_alloc(row->source->arena, sizeof(cell) * (under.count + over.count));
    size_t count = 0;
    for (size_t u = 0, o = 0; u < under.count || o < over.count;) {
        int order = u == under.count  ? 1
                    : o == over.count ? -1
                                      : cell_compare_places(row->table, &under.items[u], &over.items[o]);
        both[count++] = order < 0 ? under.items[u] : over.items[o];
        u += order <= 0;
        o += order >= 0;
    }
    return (cell_list){both, count};
}

cell_list large_cells_at(const weft_row *row, const large_column *large, cell_list places) {
    return overlay(row, row->source->at(row->source, large, places), large->changed);
}

/* Sets the row's cells to its own and those of its large columns, which are in `added` by their position. */
static void insert_cells(weft_row *row, const cell_list *added) {
    size_t count = row->cell_count, at = 0;
    for (size_t i = 0; i < row->large_count; i++)
        count += added[i].count;
    cell *all = weft_arena_alloc(row->source->arena, sizeof(cell) * count), *end = all;
    for (size_t i = 0; i < row->large_count; i++) {
        while (at < row->cell_count && row->cells[at].column <= row->large[i].column)
            *end++ = row->cells[at++];
        for (size_t k = 0; k < added[i].count; k++)
            if (!row->has_only_live || cell_is_live(&added[i].items[k], row->resolved_at))
                *end++ = added[i].items[k];
    }
    while (at < row->cell_count)
        *end++ = row->cells[at++];
    row->cells = all;
    row->cell_count = (size_t)(end - all);
}

/* Copies of a row share its arrays, so it gets new ones. */
void large_bring_in_if(const weft_row *row, large_test *is_needed, const void *context) {
    size_t first = 0, kept_count = 0;
    while (first < row->large_count && !is_needed(row, &row->large[first], context))
        first++;
    if (first == row->large_count)
        return;
    weft_arena *arena = row->source->arena;
    cell_list *added = WEFT_ARENA_NEW(arena, cell_list, row->large_count);
    large_column *kept = weft_arena_alloc(arena, sizeof *kept * row->large_count);
    for (size_t i = 0; i < row->large_count; i++) {
        const large_column *each = &row->large[i];
        if (!is_needed(row, each, context)) {
            kept[kept_count++] = *each;
            continue;
        }
        added[i] = overlay(row, row->source->all(row->source, each, !row->has_only_live), each->changed);
        const weft_column *own = table_column_by_id(row->table, each->column);
        if (own)
            row->values[own->position] =
                cells_value(own, added[i].items, added[i].count, row->resolved_at, arena);
    }
    weft_row *filled = (weft_row *)row;
    insert_cells(filled, added);
    filled->large = kept;
    filled->large_count = kept_count;
}

static bool is_column(const weft_row *row, const large_column *large, const void *column) {
    return !column || large->column == *(const uint32_t *)column;
}

void large_bring_in(const weft_row *row, uint32_t column) {
    large_bring_in_if(row, is_column, &column);
}

void large_bring_in_all(const weft_row *row) {
    large_bring_in_if(row, is_column, NULL);
    if (!row->statics || !row->statics->source)
        return;
    large_bring_in_all(row->statics);
    for (size_t i = row->table->key_count; i < row->table->column_count; i++)
        if (row->table->columns[i].role == WEFT_STATIC)
            row->values[i] = row_value(row->statics, &row->table->columns[i]);
}

bool large_is_unsure(const weft_row *row, const large_column *large, const void *time) {
    int64_t at = *(const int64_t *)time;
    return large->stored_column != large->column ||
           (!large->last_count && large->first_expiry <= at && at < large->last_expiry);
}

bool large_has_value(const weft_row *row, int64_t time) {
    for (size_t i = 0; i < row->large_count; i++)
        if (time < row->large[i].last_expiry && table_column_by_id(row->table, row->large[i].column))
            return true;
    return false;
}

static bool is_incomparable(const weft_row *row, const large_column *large, const void *versions) {
    const weft_row *a = versions, *b = a + 1;
    const large_column *old = large_find(a, large->column);
    if (!old || old->is_altered || !large_find(b, large->column))
        return true;
    return a->resolved_at != b->resolved_at &&
           (old->first_expiry <= a->resolved_at || old->first_expiry <= b->resolved_at);
}

bool large_differ(const weft_row *a, const weft_row *b) {
    const weft_row versions[] = {*a, *b};
    large_bring_in_if(a, is_incomparable, versions);
    large_bring_in_if(b, is_incomparable, versions);
    for (size_t i = 0; i < b->large_count; i++)
        if (b->large[i].is_altered)
            return true;
    return false;
}
