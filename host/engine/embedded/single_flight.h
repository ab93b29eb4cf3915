/* Keeps a crowd from all doing the same slow work, where one of them can leave the rest less to do. Work that
 * is quick is never waited for, and nobody depends on another's result. */
#ifndef HOST_ENGINE_EMBEDDED_SINGLE_FLIGHT_H
#define HOST_ENGINE_EMBEDDED_SINGLE_FLIGHT_H

#include <stdint.h>

typedef struct flight flight;

/* `work` is a hash of what is to be done. If another thread has been at that for a while, this waits until
 * it has ended; so the caller must hold no lock that the work needs. */
flight *flight_begin(uint64_t work);

/* Takes what flight_begin gave, which may be NULL. */
void flight_end(flight *own);

#endif
