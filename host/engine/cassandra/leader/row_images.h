/* Cassandra says nothing when a cell expires, and shows no row marker. So a watched row with anything
 * that will expire has an image: a copy as it was last reported, and a place in a queue by time. When
 * that time comes, the row is read and compared with it.
 *
 * Two other kinds of row can change at a time that nobody knows, and are read again ever less often: one that
 * only a marker of unknown TTL keeps alive, and one that a write in doubt may yet reach.
 *
 * Every row of a captured table has an image, so any write that went around Weft shows as a difference. */
#ifndef HOST_ENGINE_CASSANDRA_LEADER_ROW_IMAGES_H
#define HOST_ENGINE_CASSANDRA_LEADER_ROW_IMAGES_H

#include "host/engine/cassandra/data/row_pairs.h"
#include "host/engine/cassandra/leader/image_epochs.h"
#include "host/engine/cassandra/leader/journal.h"

typedef struct row_images row_images;

row_images *row_images_new(const metadata *meta, lease *fence, journal *commits);
void row_images_free(row_images *self);

/* For each term, with the journal newly open. */
weft_status row_images_open(row_images *self, weft_error *error);

image_epochs *row_images_epochs(row_images *self);
capture_stage row_images_stage(row_images *self, const weft_table *table);

/* Begins to keep an image of each of the table's rows. It is then CAPTURE_FILLING. */
weft_status row_images_capture(row_images *self, const weft_table *table, weft_error *error);

/* Records that any row of the table, if that is captured, may differ from its image. */
weft_status row_images_doubt(row_images *self, const weft_table *table, weft_error *error);

/* The row that a stored image is of; NULL if its table is gone. */
weft_status row_image_decode(weft_bytes stored, const weft_row **image, weft_arena *arena, weft_error *error);

/* Reads the `image` of each pair, and gives its `before` the marker and times that it knows. */
weft_status row_images_load(row_images *self, row_pairs seen, weft_arena *arena, weft_error *error);

/* Ends a backfill's scan, or a read with ROW_AS_REPORTED: where something has expired in a row, its image
 * takes its place. In a captured table it does so for any difference, and lists those rows in `differing`. */
weft_status row_images_stand_in(row_images *self, const engine_read *read, row_pairs *differing,
                                weft_error *error);

/* Whether `before` is no longer its image, since something has expired, or a write has landed late or
 * gone around Weft. */
bool row_image_differs(const row_pair *seen, weft_cause *cause, weft_arena *arena);

/* Whether a row that a backfill has found, the `after`, needs a new image. */
bool row_image_is_outdated(const row_pair *seen);

/* `row` may be NULL. */
bool row_hangs_on_unknown_marker(const weft_row *row);

/* Whether row_images_commit has anything to record. */
bool row_images_change(row_images *self, row_pairs seen);

/* journal_commit, which also makes each pair's `after` its image. */
weft_status row_images_commit(row_images *self, row_pairs seen, intent *open, weft_bytes body,
                              effects *pending, weft_error *error);

/* Disowns the images of a table that has been emptied. */
weft_status row_images_forget(row_images *self, const weft_table *table, weft_error *error);

/* The same for a table that is no longer followed, whose images are then also removed, in the background. */
weft_status row_images_discard(row_images *self, const weft_table *table, weft_error *error);

/* On the thread that reads the queue: adds the record that queues a due row again. */
void row_images_put_off(row_images *self, const weft_mutation *touch, effects *pending);

#endif
