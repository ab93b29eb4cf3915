/* Since 1.1. The read join points: what a client may learn of a table.
 *
 *     read.pre     before anything is read; may refuse, restrict, and name the columns to be replaced
 *     read.row     for each row that meets the added restrictions; may hide it or replace values
 *     the client's statement sees what is left
 *
 * A statement's filters, functions, aggregates, limits, paging and conditions all work on the rows as
 * advice shows them. To that client a hidden row does not exist: it passes IF NOT EXISTS. Read advice
 * guards no write, so pair it with mutation.pre.
 *
 * Advice runs where the pointcut's `tables` select it, whatever its `columns`, and perhaps more than once
 * for a statement. It does not run for the system and status tables, nor for the reads of plugins: indexes
 * and mirrors hold the stored values. An error reaches the client as at mutation.pre. */
#ifndef WEFT_READING_H
#define WEFT_READING_H

#include <weft/query.h>

typedef enum weft_reading_kind {
    WEFT_FOR_QUERY,     /* SELECT and EXPLAIN. */
    WEFT_FOR_CONDITION, /* A write that depends on its row: IF, and a list's edit by index or by value. */
    WEFT_FOR_CELLS,     /* `weft cells`, and a session's cells. */

    /* Something made from the stored rows, which cannot pass read.row: a derived table, or what a command
     * prints (command.h). It is refused unless no advice restricts or conceals, and all read.row advice is
     * skipped. What has no one base, such as an audit trail, is asked of every table. It may also hold rows
     * of one that is dropped, so advice whose pointcut selects no table at present is asked too: of a
     * placeholder, weft.dropped, which has one column. */
    WEFT_FOR_COPY,
} weft_reading_kind;

struct weft_reading_api {
    size_t size;

    const weft_table *(*table)(const weft_reading *reading);
    weft_reading_kind (*kind)(const weft_reading *reading);
    weft_request *(*request)(const weft_reading *reading);

    /* At read.pre. The calls that return a status fail with WEFT_INVALID at read.row, and for a column that
     * the table does not have. */

    /* Hides each row whose stored value fails the comparison, as null does. WEFT_IN takes any number of
     * values, and the others one; they are copied. With WEFT_EQ on each column of the partition key, a scan
     * reads only that partition. Fails with WEFT_INVALID for WEFT_PREFIX and WEFT_CONTAINS, for another
     * number of values, and for one that is null or not of the column's type. */
    weft_status (*restrict_to)(weft_reading *reading, const weft_column *column, weft_operator op,
                               const weft_bytes *values, size_t count, weft_error *error);

    /* Says that read.row may replace the column's values. The query then uses no index that holds the
     * column, and a write that builds on its stored value is refused. Fails with WEFT_INVALID for a column
     * of the primary key. */
    weft_status (*conceal)(weft_reading *reading, const weft_column *column, weft_error *error);

    /* Spares this reading the instance's own read.row advice. */
    void (*skip_rows)(weft_reading *reading);

    /* At read.row. */

    /* The row as earlier advice has left it, which may be a static row (table.h). NULL at read.pre, and
     * once it is hidden. */
    const weft_row *(*row)(const weft_reading *reading);

    /* No later advice sees it. */
    void (*hide)(weft_reading *reading);

    /* Both show a copy of `value`, or null, in place of the column's. `replace` keeps the timestamp and TTL
     * of its latest cell. After `mask` it has neither, and is not among the row's cells. Both fail with
     * WEFT_INVALID if there is no row, if read.pre did not conceal the column, and for a value of another
     * type. */
    weft_status (*replace)(weft_reading *reading, const weft_column *column, weft_bytes value,
                           weft_error *error);
    weft_status (*mask)(weft_reading *reading, const weft_column *column, weft_bytes value,
                        weft_error *error);
};

#endif
