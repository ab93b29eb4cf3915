/* The hosts' shared record of plugins' crashes (hooks/quarantine.h). A host adds to it as it dies, so that
 * the next leader does not take up the same work with the same plugin. */
#ifndef HOST_ENGINE_CASSANDRA_CRASHES_H
#define HOST_ENGINE_CASSANDRA_CRASHES_H

#include "host/engine/engine.h"

/* Merges this host's record with the cluster's, now and from then on. */
weft_status crashes_open(const engine_host *given, weft_error *error);
void crashes_close(void);

/* Merges them at once. From any thread. */
weft_status crashes_exchange(weft_error *error);

#endif
