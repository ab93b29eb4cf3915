/* Elapsed time, by which leases and retries are measured. */
#ifndef HOST_ENGINE_CASSANDRA_DRIVER_ELAPSED_H
#define HOST_ENGINE_CASSANDRA_DRIVER_ELAPSED_H

#include <stdint.h>

/* Milliseconds on a clock that nobody sets, and that runs on while the machine is suspended. */
int64_t elapsed_ms(void);

void pause_ms(int64_t milliseconds);

#endif
