/* The weaver: builds each generation from the YAML, swaps it in, and retires the one before. */
#ifndef HOOKS_WEAVER_H
#define HOOKS_WEAVER_H

#include "hooks/generation.h"

/* Between these no reload stops tasks, starts an instance or swaps. Many threads can hold at once. */
void weaver_hold(void);
void weaver_unhold(void);

/* Has `listener` called with each new generation just after its swap, while nothing holds the
 * weave. Call it before the first weave; there is room for four. */
void weaver_on_swap(void (*listener)(const generation *woven));

/* Says whether this host takes the writes, as it does until told otherwise. If not, only instances
 * with WEFT_PLUGIN_EVERY_HOST run. Before the first weave, and after the last, it only takes note.
 * Otherwise it re-weaves, and returns once the others have started, or have drained and stopped: so
 * hold neither a generation nor the weave. Instances that start again are configured afresh. */
void weaver_set_leading(bool leading);

#endif
