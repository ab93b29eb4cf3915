/* Elapsed time, and the threads that work at intervals. */
#ifndef HOST_ENGINE_CASSANDRA_TIMING_H
#define HOST_ENGINE_CASSANDRA_TIMING_H

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <weft/error.h>

/* Milliseconds on a clock that nobody sets, and that runs on while the machine is suspended. */
int64_t elapsed_ms(void);

void pause_ms(int64_t milliseconds);

/* A thread that calls `tick`, waits for as many milliseconds as that returns, and so on. */
typedef struct ticker {
    int64_t (*tick)(void);
    pthread_t thread;
    sem_t bell;
    atomic_bool running;
} ticker;

weft_status ticker_start(ticker *self, int64_t (*tick)(void), weft_error *error);

/* Ends the present wait, or else the next one. From any thread. */
void ticker_wake(ticker *self);

/* Waits for the tick that is under way. Does nothing if the ticker is not running. */
void ticker_stop(ticker *self);

#endif
