/* Claims: keys that row.claim advice names, and a write holds as it does its partitions. They have stripes of
 * their own, above those of the partitions, so a write can read its rows before it knows its claims. */
#ifndef HOST_STORE_CLAIMS_H
#define HOST_STORE_CLAIMS_H

#include "host/store/write_state.h"

/* weft->write->claim. */
void claim_add(const weft_change *change, weft_bytes key);

/* Adds what the instance claims for a row that its backfill is about to visit. */
weft_status claims_name_for_backfill(lock_set *wanted, const weft_plugin *owner, weft_change change,
                                     weft_error *error);

/* Takes those of the write's foreseen changes; or `known`, if that has any. */
weft_status claims_take(weft_write *write, lock_set known, supervisor *waiter, weft_error *error);

/* Before row.change: sees that the write has the claims of the change as it really is. If one was not
 * foreseen and is taken, the change's batch fails, and the engine tries again or gives the write up. */
void claims_confirm(weft_write *write, const written_table *written, weft_change change);

#endif
