/* Work that many threads have at once, which one of them does for all. While little is under way each
 * sets out at once, so only a busy host trades a short wait for fewer requests. */
#ifndef HOST_ENGINE_CASSANDRA_CONVOY_H
#define HOST_ENGINE_CASSANDRA_CONVOY_H

#include "hooks/thread.h"

/* The first member of a struct that holds one thread's work. */
typedef struct rider {
    struct rider *next;
    sem_t arrived;
} rider;

typedef struct convoy {
    void (*drive)(rider *all); /* It may be running on several threads. */
    pthread_mutex_t lock;      /* Over the rest. Nothing is locked after it. */
    pthread_cond_t cleared;
    rider *waiting;
    size_t waiting_count, under_way;
} convoy;

#define CONVOY_OF(drive)                                                                                     \
    { drive, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER }

/* Returns once `drive` has been run, on this thread or another, for a list that `own` is in. */
void convoy_ride(convoy *self, rider *own);

#endif
