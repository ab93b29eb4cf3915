/* The columns that a table has dropped: a list, newest first, whose tail each version of the table shares
 * with the one before. Records never change and are never freed.
 *
 * As in Cassandra, a name that is added again takes no cell from up to the timestamp of its drop. A drop
 * that gave its own timestamp *spares* the later cells, which belong to the name when it is back. */
#ifndef HOST_MODEL_DROPPED_H
#define HOST_MODEL_DROPPED_H

#include "host/model/row.h"

struct dropped_column {
    weft_column column;
    int64_t timestamp; /* NO_TIMESTAMP if it was not recorded. */
    bool spares;
    const dropped_column *older;

    /* Of this record and all older ones. */
    int64_t latest_timestamp;
    bool any_spares;
};

/* Whether the list from here on has any record with a timestamp. Those without are the oldest. */
static inline bool dropped_has_times(const dropped_column *list) {
    return list && (list->any_spares || list->latest_timestamp != NO_TIMESTAMP);
}

/* Puts a lasting copy of the first three fields at the head of the table's list. */
void dropped_add(weft_table *table, dropped_column drop);

/* The newest record of a name, or NULL. */
const dropped_column *dropped_named(const weft_table *table, const char *name);

/* The newest record of each name, by name. Returns how many. */
size_t dropped_list(const weft_table *table, const dropped_column ***records, weft_arena *arena);

/* Whether a write to one of the table's columns loses to an earlier drop of its name. */
bool dropped_hides(const weft_table *table, const weft_column *column, int64_t timestamp);

/* For a stored cell of a column that the table lacks: whether it is still data. If so, and its name is
 * back, it is given that column's id. */
bool dropped_keeps(const weft_table *table, cell *stored);

/* Whether a change of a table may bring spared cells back. */
bool dropped_returns(const weft_table *before, const weft_table *after);

#endif
