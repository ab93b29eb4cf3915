/* Works out, with the host's own merge rules, what a batch makes of each list that it edits. */
#include "host/engine/cassandra/lists.h"

#include "host/engine/cassandra/apply.h"
#include "host/engine/cassandra/read.h"
#include "host/model/clock.h"
#include "host/model/elements.h"
#include "host/model/merge.h"

bool lists_are_edited(mutation_list batch) {
    for (size_t i = 0; i < batch.count; i++)
        for (size_t e = 0; e < batch.items[i]->edit_count; e++)
            if (edits_list(&batch.items[i]->edits[e]))
                return true;
    return false;
}

/* The mutations of one partition. */
static mutation_list partition_at(mutation_list batch, size_t first) {
    const weft_mutation *head = batch.items[first];
    size_t end = first + 1;
    for (bool same = true; same && end < batch.count; end += same) {
        same = batch.items[end]->table->id == head->table->id;
        for (size_t i = 0; same && i < head->table->partition_count; i++)
            same = weft_bytes_equal(batch.items[end]->key[i], head->key[i]);
    }
    return (mutation_list){batch.items + first, end - first};
}

/* The first of the partition's edits to a list of `row`, and whether any depends on what it holds. */
static const edit *first_edit(mutation_list partition, const weft_row *row, const weft_column *column,
                              bool *builds_on_stored) {
    const edit *first = NULL;
    for (size_t i = 0; i < partition.count; i++) {
        const weft_mutation *each = partition.items[i];
        for (size_t e = 0; e < each->edit_count; e++) {
            const edit *change = &each->edits[e];
            if (change->column->id != column->id || !mutation_reaches(each, row))
                continue;
            first = first ? first : change;
            *builds_on_stored |= change->op != EDIT_SET && change->op != EDIT_DELETE;
        }
    }
    return first;
}

static int32_t ttl_left(const cell *element, int64_t now) {
    return element->expires == WEFT_NEVER ? 0 : (int32_t)(element->expires - now);
}

static void add_rewrite(weft_mutation *into, const edit *first, const weft_row *merged, int64_t now,
                        weft_arena *arena) {
    const weft_column *column = first->column;
    const cell *cells = NULL;
    size_t count = row_cells_of(merged, column, &cells), kept = 0;
    int64_t latest = first->timestamp;
    const cell **live = WEFT_ARENA_NEW(arena, const cell *, count);
    weft_bytes *values = WEFT_ARENA_NEW(arena, weft_bytes, count);
    for (size_t i = 0; i < count; i++) {
        latest = cells[i].timestamp > latest ? cells[i].timestamp : latest;
        if (cell_is_live(&cells[i], now)) {
            values[kept] = cells[i].value;
            live[kept++] = &cells[i];
        }
    }
    WEFT_ARENA_PUSH(arena, into->edits, into->edit_count,
                    (edit){column, EDIT_DELETE, .timestamp = latest - 1});
    for (size_t start = 0, end = 0; start < kept; start = end) {
        while (end < kept && live[end]->expires == live[start]->expires)
            end++;
        weft_bytes run = elements_join(column->type, values + start, end - start, arena);
        WEFT_ARENA_PUSH(arena, into->edits, into->edit_count,
                        (edit){column, EDIT_ADD, WEFT_NULL, run, latest, ttl_left(live[start], now)});
    }
}

/* The first edit to a list stands for all of them. */
static weft_status rewrite(mutation_list partition, const edit *change, weft_mutation *into,
                           weft_arena *arena, weft_error *error) {
    bool is_static = change->column->role == WEFT_STATIC, builds_on_stored = false;
    const weft_row *stored = row_new(into->table, into->key, is_static, arena);
    if (first_edit(partition, stored, change->column, &builds_on_stored) != change)
        return WEFT_OK;
    weft_page page = {0};
    if (builds_on_stored)
        WEFT_TRY(read_slice(into->table, slice_of_row(into->table, into->key, is_static), ROW_CELLS, &page,
                            arena, error));
    int64_t now = clock_seconds();
    weft_row *merged = NULL;
    WEFT_TRY(row_merge(page.count ? page.rows[0] : stored, partition.items, partition.count, now, &merged,
                       arena, error));
    add_rewrite(into, change, merged, now, arena);
    return WEFT_OK;
}

weft_status lists_repeatable(mutation_list batch, mutation_list *repeat, weft_arena *arena,
                             weft_error *error) {
    *repeat = (mutation_list){WEFT_ARENA_NEW(arena, weft_mutation *, batch.count)};
    while (repeat->count < batch.count) {
        mutation_list partition = partition_at(batch, repeat->count);
        for (size_t i = 0; i < partition.count; i++) {
            const weft_mutation *given = partition.items[i];
            weft_mutation *copy = repeat->items[repeat->count++] = WEFT_ARENA_NEW(arena, weft_mutation, 1);
            *copy = *given;
            copy->edits = NULL;
            copy->edit_count = 0;
            for (size_t e = 0; e < given->edit_count; e++) {
                if (edits_list(&given->edits[e]))
                    WEFT_TRY(rewrite(partition, &given->edits[e], copy, arena, error));
                else
                    WEFT_ARENA_PUSH(arena, copy->edits, copy->edit_count, given->edits[e]);
            }
        }
    }
    return WEFT_OK;
}
