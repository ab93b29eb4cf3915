/* Tables, their columns and rows, and reading them. A table handle is one version of a definition:
 * ALTER makes a new handle, with new column handles, and the ids stay. */
#ifndef WEFT_TABLE_H
#define WEFT_TABLE_H

#include <weft/api.h>

typedef enum weft_role { WEFT_PARTITION_KEY, WEFT_CLUSTERING, WEFT_STATIC, WEFT_REGULAR } weft_role;

/* Times of expiry are in seconds since 1970. */
#define WEFT_NEVER INT64_MAX

struct weft_table_api {
    size_t size;

    /* The present version of a table, or NULL. `name` is "keyspace.table" as CQL reads it: letter
     * case counts only inside double quotes. A reserved word needs none. Not in `configure`. */
    const weft_table *(*find)(const char *name);

    /* Never reused, so a table that is dropped and made again has a new id. */
    uint64_t (*id)(const weft_table *table);
    const char *(*keyspace)(const weft_table *table);
    const char *(*name)(const weft_table *table);

    /* The name of the instance whose derived table this is, or NULL. */
    const char *(*owner)(const weft_table *table);

    /* Columns are in the order of SELECT *: the first `partition_key_count` are the partition key,
     * and the first `key_count` the primary key. `column` returns NULL past the last. */
    size_t (*column_count)(const weft_table *table);
    size_t (*partition_key_count)(const weft_table *table);
    size_t (*key_count)(const weft_table *table);
    const weft_column *(*column)(const weft_table *table, size_t position);

    /* The column of exactly this name, or NULL. Then `error`, unless NULL, suggests the nearest. */
    const weft_column *(*column_named)(const weft_table *table, const char *name, weft_error *error);

    /* Since 1.1. As `column_named`, for a name in the YAML: if no column has exactly that name, it is
     * read as CQL reads it. */
    const weft_column *(*column_written)(const weft_table *table, const char *text, weft_error *error);

    /* Since 1.1. The id of the table that a derived table goes with, or 0. */
    uint64_t (*base_id)(const weft_table *table);

    /* Since 1.1. The value that the table's WITH gave an option, such as "comment". It may be null for
     * one that was left at its default. */
    weft_bytes (*option)(const weft_table *table, const char *name);

    /* Since 1.1. The present version of each table that clients write, by keyspace and name, in `arena`.
     * Returns how many. Not in `configure`. */
    size_t (*list)(const weft_table ***tables, weft_arena *arena);
};

/* Appends the name that CQL reads in `text`: in lower case, except inside double quotes, which are left
 * out. */
static inline void weft_name_read(const char *text, weft_buf *out) {
    for (bool quoted = false; *text; text++)
        if (*text == '"' && !(quoted && text[1] == '"'))
            quoted = !quoted;
        else if (quoted)
            weft_buf_add_int(out, *text == '"' ? *text++ : *text, 1);
        else
            weft_buf_add_int(out, *text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text, 1);
}

struct weft_column_api {
    size_t size;

    uint32_t (*id)(const weft_column *column); /* Never reused within its table. */
    const char *(*name)(const weft_column *column);
    const weft_type *(*type)(const weft_column *column);
    weft_role (*role)(const weft_column *column);

    /* Since 1.1. Whether it is a clustering column that the table orders with DESC. */
    bool (*is_descending)(const weft_column *column);
};

struct weft_row_api {
    size_t size;

    const weft_table *(*table)(const weft_row *row);

    /* The value of a column, which may be of any version of the row's table. Null if it has none. */
    weft_bytes (*value)(const weft_row *row, const weft_column *column);

    /* The values of all columns by position, so beginning with the primary key. A large value may be read
     * from disk only when it is asked for, so `value` and `key` can cost far less. */
    const weft_bytes *(*values)(const weft_row *row);

    /* True for the row that stands for a partition's static columns. Its clustering values are
     * null. Ordinary rows show their partition's static values too. */
    bool (*is_static)(const weft_row *row);

    /* When one of the row's own cells, or its marker, next expires; or WEFT_NEVER. */
    int64_t (*next_expiry)(const weft_row *row);

    /* Since 1.1. When the last of a column's value expires; for a key column, the last of the row. WEFT_NEVER
     * also where there is no value. Cassandra may not show the marker that an INSERT leaves. */
    int64_t (*expiry)(const weft_row *row, const weft_column *column);

    /* Since 1.1. The values of the primary key, by position. */
    const weft_bytes *(*key)(const weft_row *row);
};

/* One end of a range of rows in a partition: the first `count` clustering values. An inclusive
 * bound takes in every row that begins with them, so {0} is no bound at all. */
typedef struct weft_bound {
    const weft_bytes *values;
    size_t count;
    bool exclusive;
} weft_bound;

/* Rows to read, in the table's order. To read one row, give its clustering key as both bounds. */
typedef struct weft_slice {
    const weft_bytes *partition; /* The partition key's values, or NULL for the whole table. */
    weft_bound start, end;       /* Within a partition. `start` comes first in the table's order. */
    bool reverse;                /* Within a partition: from `end` to `start`. */
    const weft_bytes *after;     /* The primary key of the last row already read, or NULL. */
    size_t limit;                /* At least 1. */
} weft_slice;

/* A page can be short of its limit, to bound its bytes. With `more` it has at least one row. */
typedef struct weft_page {
    const weft_row **rows;
    size_t count;
    bool more; /* There may be more rows after these. */
} weft_page;

struct weft_view_api {
    size_t size;

    /* Reads each of `count` slices into the page at its position, and the rows into `arena`. Asking
     * for several at once saves round trips. `view` is a query's or a write's, or NULL for the latest
     * committed data. It takes no lock, so any advice may call it. Status tables can be read too. It fails if
     * the table has been dropped, and as the storage does. */
    weft_status (*read)(weft_view *view, const weft_table *table, const weft_slice *slices, size_t count,
                        weft_page *pages, weft_arena *arena, weft_error *error);

    /* Since 1.1. Reads the row with this primary key, or NULL. It fails as `read` does. */
    weft_status (*row)(weft_view *view, const weft_table *table, const weft_bytes *key, const weft_row **row,
                       weft_arena *arena, weft_error *error);
};

#endif
