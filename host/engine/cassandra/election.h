/* Contends for the lease, and takes the host through each change of role. */
#ifndef HOST_ENGINE_CASSANDRA_ELECTION_H
#define HOST_ENGINE_CASSANDRA_ELECTION_H

#include "host/engine/cassandra/leader/commit.h"

/* Work that needs the lead passes a gate, and leaving the lead waits until all of it has left again. */
typedef enum gate {
    GATE_CLIENTS, /* Open while the plugins run here, and the last leader's writes have been seen to. */
    GATE_JOURNAL, /* Open from before the plugins start until they have stopped. */
} gate;

/* False if the gate is shut. Otherwise call election_leave. */
bool election_enter(gate which);
void election_leave(gate which);

/* Takes the lead at once if it is free, and from then on contends in the background. */
void election_start(const leader_parts *given);

/* Has the lease looked at soon. */
void election_wake(void);

/* Stops contending, and stays as it is until election_close, which frees the lease. */
void election_stop(void);
void election_close(void);

#endif
