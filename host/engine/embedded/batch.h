/* A batch: writes that are committed together, in order. Unlike RocksDB's, two can be joined. */
#ifndef HOST_ENGINE_EMBEDDED_BATCH_H
#define HOST_ENGINE_EMBEDDED_BATCH_H

#include "host/engine/log.h"

/* Column families. A query of an index, or a long backlog, need then not pass the files of the rows. */
typedef enum family {
    FAMILY_META,
    FAMILY_ROWS,
    FAMILY_DERIVED,
    FAMILY_QUEUES,
    FAMILY_LARGE, /* The cells of large columns. Format 1 lacks it. */
    FAMILY_COUNT,
} family;

/* Starts as {0}. */
typedef struct write_batch {
    weft_buf steps;
} write_batch;

typedef struct batch_step {
    enum { STEP_PUT, STEP_DELETE, STEP_ERASE, STEP_APPEND } kind;
    family where;
    engine_log *log;
    weft_bytes key, value; /* An erased range is from `key` to before `value`. */
} batch_step;

/* A null value deletes. */
void batch_put(write_batch *batch, family where, weft_bytes key, weft_bytes value);
void batch_erase(write_batch *batch, family where, weft_bytes first, weft_bytes end);

/* The entry gets its number when it is committed. */
void batch_append(write_batch *batch, engine_log *log, weft_bytes data);

/* Takes a step off the front of a batch's `steps`. False at their end. */
bool batch_next(weft_bytes *steps, batch_step *step);

/* The steps in an order that has the same outcome, and in which a memtable takes them soonest: by family and
 * key, and of those to one key only the last. Returns how many. They point into `steps`. */
size_t batch_order(weft_bytes steps, batch_step ***ordered, weft_arena *arena);

#endif
