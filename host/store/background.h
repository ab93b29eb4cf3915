/* Background writes, which no client asked for: recovery after a crash, and the thread for expiry. */
#ifndef HOST_STORE_BACKGROUND_H
#define HOST_STORE_BACKGROUND_H

#include <weft/error.h>

/* Finishes the writes that a crash cut short. */
weft_status store_recover_writes(weft_error *error);

void expiry_start(void);
void expiry_stop(void);

#endif
