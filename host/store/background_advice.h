/* row.change advice for the host's own work: expiry, and writes that a crash cut short. One thread does
 * all of that work, for every table, and no client is there to give up. So the advice runs on a second
 * thread, with its own copy of the change, and the first can go on without it. */
#ifndef HOST_STORE_BACKGROUND_ADVICE_H
#define HOST_STORE_BACKGROUND_ADVICE_H

#include "hooks/generation.h"
#include "host/store/change.h"

typedef struct advice_thread advice_thread;

/* Runs advice of `held` on `*thread`, which starts as NULL. False if it has not returned within
 * plugin_timeout, now or earlier: none of its writes are then in the batch, and its plugin is being left
 * out of the weave. */
bool background_advise(advice_thread **thread, generation *held, const advice *observer,
                       const weft_change *change);

/* At the end of the write. `self` may be NULL. */
void advice_thread_end(advice_thread *self);

#endif
