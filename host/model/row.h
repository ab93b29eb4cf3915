/* A row: the cells and tombstones that are stored, and the values that they come to at one moment. */
#ifndef HOST_MODEL_ROW_H
#define HOST_MODEL_ROW_H

#include "host/model/schema.h"

#define NO_TIMESTAMP INT64_MIN
#define UNKNOWN_TIMESTAMP (NO_TIMESTAMP + 1) /* Of a marker that the engine cannot read. */

/* A cell is a value or a tombstone, under a column and, within a collection or user type that is not
 * frozen, a path: a set's element, a map's key, a list's timeuuid, a field's 16-bit position. A
 * tombstone without a path in such a column covers all of its elements. */
typedef struct cell {
    uint32_t column; /* The id. */
    int32_t ttl;     /* 0 for none. */
    weft_bytes path;
    weft_bytes value; /* Null in a tombstone; empty in a marker and a set's element. */
    int64_t timestamp;
    int64_t expires; /* In seconds: when a value expires, or WEFT_NEVER; when a tombstone was made. */
} cell;

typedef struct large_column large_column;
typedef struct large_source large_source;

struct weft_row {
    const weft_table *table;
    bool is_static;

    /* By position. The key is always there; row_resolve fills in the rest. */
    weft_bytes *values;

    /* Absent when their timestamp is NO_TIMESTAMP. */
    cell marker, tombstone;

    /* By column id, then path. An engine that cannot see cells makes what it can: see ROW_CELLS. */
    cell *cells;
    size_t cell_count;

    /* The partition's static row, if it has one, whose values show in this row too. */
    const weft_row *statics;

    /* Where a read of one row with ROW_DEAD can tell: the timestamp of the latest range or partition
     * tombstone over the row. Otherwise NO_TIMESTAMP. */
    int64_t range_deleted;

    /* The columns that are in neither `values` nor `cells` until they are asked for, by id: see large.h. */
    const large_column *large;
    size_t large_count;
    large_source *source; /* NULL if none is stored apart. */

    int64_t resolved_at;
    bool has_only_live;  /* Its reader has no use for the other cells. */
    bool is_as_reported; /* Its cells count, though their time has passed: see ROW_AS_REPORTED. */
};

/* A row with nothing in it. Takes the first values of `key`, unless that is NULL, without copying bytes. */
weft_row *row_new(const weft_table *table, const weft_bytes *key, bool is_static, weft_arena *arena);

/* Sets `values` from the cells that are live at `now`, in seconds, and from `statics`, which must be
 * resolved. Returns whether the row exists: whether its marker or any cell of its own is live. */
bool row_resolve(weft_row *row, int64_t now, weft_arena *arena);

/* A resolved copy that has only the cells that are live at `time`, or NULL if it does not exist. */
const weft_row *row_at(const weft_row *row, int64_t time, weft_arena *arena);

/* A copy that shares no memory with `row`. */
const weft_row *row_copy(const weft_row *row, weft_arena *arena);

/* A row like `row` but for one column, which has this value and these cells. Copies no bytes. */
const weft_row *row_with_value(const weft_row *row, const weft_column *column, weft_bytes value,
                               const cell *cells, size_t count, weft_arena *arena);

/* Whether the column's values are stored as a cell for each element. */
static inline bool column_has_paths(const weft_column *column) {
    return !column->type->frozen;
}

/* The type by which such a column's paths are ordered. */
static inline const weft_type *column_path_type(const weft_column *column) {
    weft_kind kind = column->type->kind;
    return kind == WEFT_UDT    ? type_scalar(WEFT_BLOB)
           : kind == WEFT_LIST ? type_scalar(WEFT_TIMEUUID)
                               : column->type->parameters[0];
}

/* The cells of one column, tombstones included. Returns how many. Looks in `statics` for a static. */
size_t row_cells_of(const weft_row *row, const weft_column *column, const cell **cells);

static inline bool cell_is_live(const cell *candidate, int64_t now) {
    return candidate->value.data && now < candidate->expires;
}

/* What the cells of one column come to at `now`. */
weft_bytes cells_value(const weft_column *column, const cell *cells, size_t count, int64_t now,
                       weft_arena *arena);

/* The value of a column of any version of the row's table. */
weft_bytes row_value(const weft_row *row, const weft_column *column);

/* The earliest expiry among the row's own values and marker, or WEFT_NEVER. For a large column that is left
 * out, it may be that of a value which has since been removed. */
int64_t row_next_expiry(const weft_row *row);

/* When the last of them expires, or 0 if it has none. */
int64_t row_last_expiry(const weft_row *row);

/* The marker, for a copy of the row. One that is unknown expires with the last cell, as an INSERT's does. */
cell row_shown_marker(const weft_row *row);

/* Whether two results of row_at differ in their own values, or in when those expire. */
bool row_differs(const weft_row *a, const weft_row *b);

/* Orders partitions by their table's id and the bytes of their key: for grouping, not as a scan does. */
int partition_compare(const weft_table *a_table, const weft_bytes *a, const weft_table *b_table,
                      const weft_bytes *b);

/* Orders the first `count` clustering values of two keys, in the table's order. */
int clustering_compare(const weft_table *table, const weft_bytes *a, const weft_bytes *b, size_t count);

/* Whether a row's clustering values lie between two bounds. */
bool clustering_within(const weft_table *table, const weft_bytes *clustering, weft_bound start,
                       weft_bound end);

#endif
