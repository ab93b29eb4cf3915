/* A thread that does some work at intervals, and sooner when it is woken. */
#ifndef HOOKS_PERIODIC_H
#define HOOKS_PERIODIC_H

#include "hooks/thread.h"

#include <stdatomic.h>

/* Starts as {0}. It may be started again after it has stopped. */
typedef struct periodic {
    int64_t (*work)(void *context);
    void *context;
    pthread_t thread;
    sem_t woken;
    atomic_bool running;
} periodic;

/* Calls `work` at once, waits for as many milliseconds as that returns, and so on. */
void periodic_start(periodic *self, const char *name, int64_t (*work)(void *context), void *context);

/* Ends the present wait, or else the next one. From any thread, or a signal handler. */
void periodic_wake(periodic *self);

/* Waits for the call that is under way. Does nothing if the thread is not running. */
void periodic_stop(periodic *self);

#endif
