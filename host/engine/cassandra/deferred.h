/* Errands that go on while no thread waits for them. A plain read or write is one, since a thread that
 * sleeps through each would cost more than all else that the host does with it. */
#ifndef HOST_ENGINE_CASSANDRA_DEFERRED_H
#define HOST_ENGINE_CASSANDRA_DEFERRED_H

#include "host/engine/cassandra/cluster.h"
#include "host/engine/engine.h"

/* Sends a copy of the errand and returns true, if the deferral, which may be NULL, allows it. */
bool deferred_begin(deferral *chance, const errand *asked);

/* If the deferral holds a call, that is of this errand: fills in the outcome, and returns true. */
bool deferred_take(deferral *earlier, errand *asked, weft_arena *arena);

/* As in engine_ops. */
void deferred_when_answered(deferred_call *call, void (*ready)(void *context), void *context);
weft_status deferred_finish(deferred_call *call, weft_error *error);
void deferred_forget(deferred_call *call);

#endif
