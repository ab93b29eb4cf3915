/* After a long stop, what has expired since is only hidden, in case the clock is wrong (system_clock.h).
 * A write must not be decided on its absence, since it may come back. */
#ifndef HOST_STORE_DOUBTED_EXPIRY_H
#define HOST_STORE_DOUBTED_EXPIRY_H

#include "host/store/reading.h"

/* Fails with WEFT_UNAVAILABLE if the view hides such a value in one of the slices. Only what `reading`
 * shows counts; it may be NULL. */
weft_status doubted_expiry_check(weft_reading *reading, const weft_view *view, const weft_table *table,
                                 const engine_slice *slices, size_t count, weft_arena *arena,
                                 weft_error *error);

#endif
