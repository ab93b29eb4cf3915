/* Reading the queue of row images: the rows whose time has come, and the images that are to be swept up. */
#ifndef HOST_ENGINE_CASSANDRA_LEADER_DUE_ROWS_H
#define HOST_ENGINE_CASSANDRA_LEADER_DUE_ROWS_H

#include "host/engine/cassandra/leader/row_images.h"

/* A stretch of the queue whose time has come. */
typedef struct due_rows {
    mutation_list touches; /* For each row, an update without edits. */
    row_list records;      /* Records to commit once those have been looked at. */
    weft_bytes reached;    /* The key of the queue that follows them, or null if there are none... */
    bool is_behind;        /* ...though there may be some further on. */
} due_rows;

/* For one thread, which calls row_images_advance after the commit. */
weft_status row_images_due(row_images *self, due_rows *due, weft_arena *arena, weft_error *error);
void row_images_advance(row_images *self, const due_rows *due);

#endif
