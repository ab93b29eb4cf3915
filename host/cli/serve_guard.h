/* The guard: once the host is asked to stop, it ends a process that waits for a plugin which hangs. */
#ifndef HOST_CLI_SERVE_GUARD_H
#define HOST_CLI_SERVE_GUARD_H

/* After server_listen. From here SIGTERM and SIGINT arm the guard, even while the server's loop is not
 * running to hear of them, as when a plugin hangs in the first weave. */
void guard_open(void);

/* For a stop that no signal began. */
void guard_arm(void);

/* Whether or not it was opened. */
void guard_close(void);

/* A call that never returns cannot be taken back, and nothing that it may touch can be closed. What
 * was acknowledged is as safe as after a crash. */
_Noreturn void guard_give_up(const char *why);

#endif
