/* Cassandra says nothing when a cell expires, and shows no row marker. So a watched row with anything
 * that will expire has a shadow: a copy as it was last reported, and a place in a queue by time. When
 * that time comes, the row is read and compared with it. */
#ifndef HOST_ENGINE_CASSANDRA_SHADOWS_H
#define HOST_ENGINE_CASSANDRA_SHADOWS_H

#include "host/engine/cassandra/journal.h"
#include "host/engine/cassandra/sightings.h"

/* With the journal newly open. */
weft_status shadows_open(weft_error *error);
void shadows_close(void);

/* Reads the `shadow` of each sighting, and gives its `before` the marker and times that it knows. */
weft_status shadows_load(sightings seen, weft_arena *arena, weft_error *error);

/* Ends a read with ROW_AS_REPORTED: where something has expired in a row, its shadow takes its place. */
weft_status shadows_stand_in(const engine_read *read, weft_error *error);

/* Whether something in the shadow has expired, and is not in `before`. */
bool shadow_has_lapsed(const sighting *seen);

/* Whether shadows_commit has anything to record. */
bool shadows_change(sightings seen);

/* journal_commit, which also makes each sighting's `after` its shadow. */
weft_status shadows_commit(sightings seen, intent *open, weft_bytes body, effects *pending,
                           weft_error *error);

/* Disowns the shadows of a table that has been emptied. */
weft_status shadows_forget(const weft_table *table, weft_error *error);

/* A stretch of the queue whose time has come. */
typedef struct due_rows {
    mutation_list touches; /* For each row, an update without edits. */
    row_list crossings;    /* Records to commit once those have been looked at. */
    weft_bytes reached;    /* The key of the queue that follows them, or null if there are none... */
    bool is_behind;        /* ...though there may be some further on. */
} due_rows;

/* For one thread, which calls shadows_passed after the commit. */
weft_status shadows_due(due_rows *due, weft_arena *arena, weft_error *error);
void shadows_passed(const due_rows *due);

#endif
