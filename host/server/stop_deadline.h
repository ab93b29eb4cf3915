/* Once the host is asked to stop, this ends a process that waits for a plugin which hangs. */
#ifndef HOST_SERVER_STOP_DEADLINE_H
#define HOST_SERVER_STOP_DEADLINE_H

/* After listener_open. From here SIGTERM and SIGINT arm the deadline, even while the listener's loop is not
 * running to hear of them, as when a plugin hangs in the first weave. */
void stop_deadline_open(void);

/* For a stop that no signal began. */
void stop_deadline_arm(void);

/* Whether or not it was opened. */
void stop_deadline_close(void);

/* A call that never returns cannot be taken back, and nothing that it may touch can be closed. What
 * was acknowledged is as safe as after a crash. */
_Noreturn void stop_uncleanly(const char *why);

#endif
