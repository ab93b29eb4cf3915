/* Since 1.1. Rows as cells with their timestamps, read and written as a session's client.
 *
 * Cassandra shows less than it stores. There a marker's timestamp is WEFT_UNKNOWN_TIME and every row has
 * one, a list's paths are made up, `ttl` is what is left, and a counter's timestamp is 0. */
#ifndef WEFT_CELLS_H
#define WEFT_CELLS_H

#include <weft/session.h>
#include <weft/table.h>

#define WEFT_NOW INT64_MIN
#define WEFT_UNKNOWN_TIME (INT64_MIN + 1)
#define WEFT_DEFAULT_TTL (-1)

typedef struct weft_cell {
    const weft_column *column; /* NULL for the row's marker, which INSERT writes. */

    /* Within what is not frozen: a set's element, a map's key, a list's timeuuid, or a field's 16-bit
     * position. Otherwise null. */
    weft_bytes path;

    weft_bytes value;  /* Empty in a marker and a set's element. */
    int64_t timestamp; /* In microseconds. To write, it may be WEFT_NOW. */
    int32_t ttl;       /* As it was written, in seconds, or 0. To write, it may be WEFT_DEFAULT_TTL. */
    int64_t expires;   /* Or WEFT_NEVER. Only for reading. */
} weft_cell;

typedef struct weft_cell_row {
    const weft_bytes *key;  /* The primary key. A static row's clustering values are null. */
    const weft_cell *cells; /* The live ones: the marker, and then by column and path. */
    size_t cell_count;
} weft_cell_row;

/* It can be short of its limit. With `more` it has a row, and there may be others after the last. */
typedef struct weft_cell_page {
    const weft_cell_row *rows;
    size_t count;
    bool more;
} weft_cell_page;

typedef struct weft_cell_range {
    size_t size;
    weft_slice rows;
    bool after_partition; /* `rows.after` is a partition key, and all of that partition is past. */

    /* With no partition, rows come in the order of their tokens, between these. Null is no bound. */
    weft_bytes first_token, last_token;
    bool first_exclusive, last_exclusive;
} weft_cell_range;

typedef enum weft_cell_action {
    WEFT_PUT_CELL,    /* To a counter it adds the value. It makes no marker, and clears no collection. */
    WEFT_REMOVE_CELL, /* Without a path, all of the column's. */
    WEFT_REMOVE_ROWS, /* From `start` to `end`; with neither, the partition and its static row. */

    /* Conditions, for `batch`. */
    WEFT_EXPECT_CELL,      /* The cell has this value or, if that is null, is not there. */
    WEFT_EXPECT_NO_ROWS,   /* The partition has nothing... */
    WEFT_EXPECT_NO_VALUES, /* ...or nothing but markers. */
} weft_cell_action;

typedef struct weft_cell_write {
    weft_cell_action action;
    const weft_table *table;
    const weft_bytes *key; /* The primary key; for a static column and for rows, the partition's. */
    weft_cell cell;        /* For rows, only its timestamp counts. */
    weft_bound start, end;
} weft_cell_write;

/* All but `token` run and fail as weft->session->run does. They also fail with WEFT_INVALID for a table that
 * is gone or is a system table, and for a key, bound, token, path or value that is not of its type. */
struct weft_cells_api {
    size_t size;

    /* Reads through read advice, into `arena`. A partition's static row comes before its other rows, whatever
     * the bounds and direction, and counts as one. */
    weft_status (*read)(weft_session *session, const weft_table *table, const weft_cell_range *range,
                        weft_consistency consistency, weft_cell_page *page, weft_arena *arena,
                        weft_error *error);

    /* Writes one batch, in which the neighbours that are cells of one row are one mutation. Fails with
     * WEFT_INVALID for a derived table, for counters among other cells, past a batch's limits, and on
     * Cassandra for a list's element and for removing a marker. */
    weft_status (*write)(weft_session *session, const weft_cell_write *writes, size_t count,
                         weft_consistency consistency, weft_error *error);

    /* The token of a partition key of valid values, in `arena`, as CQL's token() gives it. */
    weft_bytes (*token)(const weft_table *table, const weft_bytes *key, weft_arena *arena);

    /* As `write`, but a WEFT_LOGGED batch is atomic on a cluster too, and it may have conditions. Those are
     * decided as IF is: it writes only if all hold, and then gives its cells the time of that moment. It
     * fails with WEFT_INVALID if such a batch has counters, or is not of one partition. Of `options`, which
     * may be NULL, only the consistency levels count. */
    weft_status (*batch)(weft_session *session, weft_batch_kind kind, const weft_cell_write *writes,
                         size_t count, const weft_options *options, bool *is_applied, weft_error *error);

    /* The partitioner's: bigint, varint or blob. */
    const weft_type *(*token_type)(void);
};

#endif
