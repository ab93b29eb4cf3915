/* A recent time and the latest timestamp, kept so that a start can tell a clock that is wrong.
 */
#ifndef HOST_ENGINE_EMBEDDED_CLOCK_RECORD_H
#define HOST_ENGINE_EMBEDDED_CLOCK_RECORD_H

#include "host/engine/embedded/database.h"

/* Before the tables are loaded, since from then on compactions purge by the clock. */
weft_status clock_record_load(embedded *self, weft_error *error);

/* Adds the record to a write's batch, unless another has just done so. */
void clock_record_add(write_batch *batch, int64_t now);

/* Stores it now and then while nothing is written, and when timestamps have been taken back. */
weft_status clock_record_refresh(embedded *self, weft_error *error);

#endif
