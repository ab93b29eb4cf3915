/* The thread that does the engine's chores, so that plugins hear of expiry when it happens. */
#ifndef HOST_STORE_CHORES_H
#define HOST_STORE_CHORES_H

void chores_start(void);
void chores_stop(void);

#endif
