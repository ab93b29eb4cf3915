/* A reading: one client's look at one table, through read.pre and read.row advice. Whatever lets a client
 * learn something of a stored row opens one, and uses only what it shows. */
#ifndef HOST_STORE_READING_H
#define HOST_STORE_READING_H

#include "host/store/grants.h"

typedef struct added_restriction {
    const weft_column *column;
    weft_operator op;
    weft_values values;
} added_restriction;

/* In its request's arena. Where neither advice nor a mask changes anything there is none, and these functions
 * take NULL. */
struct weft_reading {
    request *request;
    const weft_table *table;
    weft_reading_kind kind;
    bool is_of_dropped; /* `table` stands for those that are gone. */

    client_masks masks; /* The cluster's. They hide what is shown, and not what is compared. */

    /* What read.pre advice has decided. */
    added_restriction *restrictions;
    size_t restriction_count;
    const weft_plugin **concealers; /* By column position, or NULL while no column is concealed. */
    const advice **row_advice;
    size_t row_advice_count;
    const weft_plugin *restricter; /* One that has restricted or concealed. */

    const weft_plugin *advising; /* Whose read.pre advice is running, or NULL. */
    const weft_row *row;         /* While read.row advice is running... */
    weft_arena *row_arena;       /* ...and where its replacements go. */
};

/* Whether only the host that leads can run the read advice of a table or, with NULL, of any. */
bool reading_needs_leader(const generation *held, const weft_table *table);

/* Checks the client's grants, but for a condition, and runs read.pre advice. A derived table is first held
 * against the advice of its base. */
weft_status reading_open(request *asker, const weft_table *table, weft_reading_kind kind,
                         weft_reading **opened, weft_error *error);

/* Fails unless the client may see all that a table stores or, with NULL, that any does. */
weft_status reading_admit_copy(request *asker, const weft_table *table, weft_error *error);

/* Turns a stored row, or NULL, into what the client sees: itself, a copy in `arena`, or NULL. */
weft_status reading_show(weft_reading *self, const weft_row **row, weft_arena *arena, weft_error *error);

/* store_read for one slice, as the client sees it. Neither the page's length nor its `more` tells of
 * hidden rows. */
weft_status reading_page(weft_reading *self, const weft_view *view, const weft_table *table,
                         engine_slice slice, unsigned flags, weft_page *page, weft_arena *arena,
                         weft_error *error);

/* The instance that conceals a column, or NULL. */
const weft_plugin *reading_concealer(const weft_reading *self, const weft_column *column);

/* The key of the one partition to which advice has restricted it, or NULL. */
const weft_bytes *reading_partition(const weft_reading *self);

/* Fails for a write that builds on the stored value of a concealed column. */
weft_status reading_admit_edit(const weft_reading *self, const weft_column *column, weft_error *error);

/* With its partition locked: has a mutation's list edits treat a hidden row as one that does not exist. */
weft_status reading_check_lists(request *asker, weft_mutation *mutation, weft_error *error);

#endif
