/* Large columns. An engine may store a column's cells apart from its row, and leave them out of the row that
 * it reads, so that the rest costs what it does in a small row. A summary then stands for them.
 *
 * row_value, row_cells_of and row_merge bring such a column in when they need it. That changes the row in
 * place, though not what it means. It may be done only while the snapshot or the lock of the read is held. */
#ifndef HOST_MODEL_LARGE_H
#define HOST_MODEL_LARGE_H

#include "host/model/row.h"

enum { LARGE_SERIAL_WIDTH = 16 };

typedef struct cell_list {
    const cell *items;
    size_t count;
} cell_list;

/* It has a column's one cell, or all that have a path. A tombstone over the elements stays in the row. */
struct large_column {
    uint32_t column;
    uint32_t stored_column;             /* Another, if the cells were spared by a drop of its name. */
    uint8_t serial[LARGE_SERIAL_WIDTH]; /* Names the cells in storage. */

    size_t value_count;
    int64_t first_expiry, last_expiry; /* No value's is outside these... */
    size_t last_count;                 /* ...and so many have the last. */
    int64_t earliest, latest;          /* Bounds of the timestamps. */
    int64_t last_deletion;             /* When the newest tombstone was made, or 0. */

    cell_list changed; /* What merges have put in the place of stored cells, in order. */
    bool is_altered;   /* They have changed a value, or when it expires. */
    size_t shrinkage;  /* The bytes by which they have made values shorter. */
};

/* The engine's. Each call gives stored cells in order. After a failure it gives none, and has told the reader
 * of the row: see engine_lazy. */
struct large_source {
    weft_arena *arena;
    cell_list (*all)(large_source *self, const large_column *large, bool with_tombstones);
    cell_list (*at)(large_source *self, const large_column *large, cell_list places);
};

/* The summary of no cells. */
large_column large_new(uint32_t column);

/* Takes a cell into the summary; or, for one that another replaces, out of it. */
void large_add(large_column *large, const cell *added);
void large_remove(large_column *large, const cell *removed);

/* Puts summaries in the order in which a row has them. */
void large_sort(large_column *summaries, size_t count);

/* The row's summary of a column, or NULL. */
const large_column *large_find(const weft_row *row, uint32_t column);

typedef bool large_test(const weft_row *row, const large_column *large, const void *context);

/* Each does nothing for what is not left out. The last takes in the row's static values too. */
void large_bring_in_if(const weft_row *row, large_test *is_needed, const void *context);
void large_bring_in(const weft_row *row, uint32_t column);
void large_bring_in_all(const weft_row *row);

/* The cells that stand in any of these places, and all that have been changed. `places` are in order. */
cell_list large_cells_at(const weft_row *row, const large_column *large, cell_list places);

/* Whether a summary cannot say if its column has a value at the time that `context` points to. */
large_test large_is_unsure;

/* For a row that has no such summary: whether a column that is left out has a value at `time`. */
bool large_has_value(const weft_row *row, int64_t time);

/* Of two resolved versions of a row: whether summaries show that they differ. If not, each column that is
 * still left out is the same in both. */
bool large_differ(const weft_row *a, const weft_row *b);

#endif
