/* The thread that does the engine's chores, so that plugins hear of expiry when it happens. */
#ifndef HOST_STORE_CHORES_H
#define HOST_STORE_CHORES_H

#include <weft/error.h>

weft_status chores_start(weft_error *error);
void chores_stop(void);

#endif
