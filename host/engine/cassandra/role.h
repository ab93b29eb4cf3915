/* Taking the lead, and leaving it. Two doors keep the work that needs it inside the time that it lasts. */
#ifndef HOST_ENGINE_CASSANDRA_ROLE_H
#define HOST_ENGINE_CASSANDRA_ROLE_H

#include <weft/error.h>

typedef enum door {
    DOOR_CLIENTS, /* Open while the plugins run here, and the last leader's writes have been seen to. */
    DOOR_JOURNAL, /* Open from before the plugins start until they have stopped. */
} door;

/* False if the door is shut. Otherwise call role_leave, for which shutting it waits. */
bool role_enter(door which);
void role_leave(door which);

/* Takes the lead at once if it is free, and from then on contends in the background. */
weft_status role_start(weft_error *error);

/* Has the lease looked at soon. */
void role_wake(void);

/* Stops contending, and stays as it is until role_close, which frees the lease. */
void role_stop(void);
void role_close(void);

#endif
