#include "host/model/dropped.h"

#include <pthread.h>
#include <search.h>

/* A list that is read again from storage comes to the same records, and costs no more memory. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *all_records;

static int compare_records(const void *left, const void *right) {
    uint64_t fields[2][7];
    for (size_t i = 0; i < 2; i++) {
        const dropped_column *each = i ? right : left;
        const weft_column *column = &each->column;
        memcpy(fields[i],
               (uint64_t[]){(uintptr_t)each->older, (uint64_t)each->timestamp, each->spares, column->id,
                            column->role, (uintptr_t)column->name, (uintptr_t)column->type},
               sizeof fields[i]);
    }
    return memcmp(fields[0], fields[1], sizeof fields[0]);
}

void dropped_add(weft_table *table, dropped_column drop) {
    const dropped_column *older = drop.older = table->dropped;
    drop.column.name = name_seal(drop.column.name);
    drop.column.type = type_seal(drop.column.type);
    drop.latest_timestamp =
        older && older->latest_timestamp > drop.timestamp ? older->latest_timestamp : drop.timestamp;
    drop.any_spares = drop.spares || (older && older->any_spares);

    pthread_mutex_lock(&lock);
    const dropped_column **found = weft_allocated(tsearch(&drop, &all_records, compare_records));
    if (*found == &drop)
        *found = memcpy(WEFT_NEW(dropped_column, 1), &drop, sizeof drop);
    table->dropped = *found;
    pthread_mutex_unlock(&lock);
    table->has_counters |= drop.column.type->kind == WEFT_COUNTER;
}

const dropped_column *dropped_named(const weft_table *table, const char *name) {
    const dropped_column *each = table->dropped;
    while (each && strcmp(each->column.name, name) != 0)
        each = each->older;
    return each;
}

/* Of one name, the column that was added last has the highest id. */
static int compare_names_newest_first(const void *left, const void *right) {
    const weft_column *a = &(*(const dropped_column *const *)left)->column,
                      *b = &(*(const dropped_column *const *)right)->column;
    int order = strcmp(a->name, b->name);
    return order ? order : (a->id < b->id) - (a->id > b->id);
}

size_t dropped_list(const weft_table *table, const dropped_column ***records, weft_arena *arena) {
    const dropped_column **all = NULL;
    size_t count = 0, kept = 0;
    for (const dropped_column *each = table->dropped; each; each = each->older)
        WEFT_ARENA_PUSH(arena, all, count, each);
    if (count)
        qsort(all, count, sizeof *all, compare_names_newest_first);
    for (size_t i = 0; i < count; i++)
        if (!kept || strcmp(all[kept - 1]->column.name, all[i]->column.name) != 0)
            all[kept++] = all[i];
    *records = all;
    return kept;
}

bool dropped_hides(const weft_table *table, const weft_column *column, int64_t timestamp) {
    if (!table->dropped || timestamp > table->dropped->latest_timestamp)
        return false;
    const dropped_column *drop = dropped_named(table, column->name);
    return drop && timestamp <= drop->timestamp;
}

bool dropped_keeps(const weft_table *table, cell *stored) {
    if (stored->column >= table->next_column_id) /* It is of a later version. */
        return true;
    const dropped_column *own = table->dropped;
    while (own && own->any_spares && own->column.id != stored->column)
        own = own->older;
    if (!own || !own->spares)
        return false;
    /* It must have outlived that drop and each later one of the name. Sealed names compare as pointers. */
    for (const dropped_column *each = table->dropped; each != own->older; each = each->older)
        if (each->column.name == own->column.name && (!each->spares || stored->timestamp <= each->timestamp))
            return false;
    const weft_column *heir = table_column_named(table, own->column.name, NULL);
    if (heir && heir->role == own->column.role)
        stored->column = heir->id;
    return true;
}

bool dropped_returns(const weft_table *before, const weft_table *after) {
    for (size_t i = after->key_count; i < after->column_count; i++) {
        const weft_column *column = &after->columns[i];
        const dropped_column *drop =
            table_column_by_id(before, column->id) ? NULL : dropped_named(after, column->name);
        if (drop && drop->spares)
            return true;
    }
    return false;
}
