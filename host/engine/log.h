/* What every engine's log has in memory: its extent, and the readers that wait for it to grow. */
#ifndef HOST_ENGINE_LOG_H
#define HOST_ENGINE_LOG_H

#include <pthread.h>
#include <weft/storage.h>

typedef struct log_waiter {
    struct log_waiter *next;
    void (*wake)(void *context);
    void *context;
} log_waiter;

/* The first member of an engine's own struct. */
typedef struct engine_log {
    pthread_mutex_t lock; /* Over the rest. Nothing is locked after it but a waiter's own lock. */
    weft_log_extent extent;
    log_waiter *waiters;
} engine_log;

void log_init(engine_log *log, weft_log_extent extent);
weft_log_extent log_extent(engine_log *log);

/* The engine reports that entries up to a number were committed, reached the disk, or left. `bytes`
 * is the data that came or went with them. */
void log_committed(engine_log *log, uint64_t last, uint64_t bytes);
void log_published(engine_log *log, uint64_t durable);
void log_trimmed(engine_log *log, uint64_t acknowledged, uint64_t bytes);

/* Adds a waiter, unless an entry above `after` is already on disk; returns whether it did. */
bool log_await(engine_log *log, uint64_t after, log_waiter *waiter);
void log_stop_waiting(engine_log *log, log_waiter *waiter);

#endif
