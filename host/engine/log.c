#include "host/engine/log.h"

void log_init(engine_log *log, weft_log_extent extent) {
    *log = (engine_log){.extent = extent};
    pthread_mutex_init(&log->lock, NULL);
}

weft_log_extent log_extent(engine_log *log) {
    pthread_mutex_lock(&log->lock);
    weft_log_extent extent = log->extent;
    pthread_mutex_unlock(&log->lock);
    return extent;
}

void log_committed(engine_log *log, uint64_t last, uint64_t bytes) {
    pthread_mutex_lock(&log->lock);
    log->extent.last = last;
    log->extent.bytes += bytes;
    pthread_mutex_unlock(&log->lock);
}

void log_published(engine_log *log, uint64_t durable) {
    pthread_mutex_lock(&log->lock);
    if (durable > log->extent.durable) {
        log->extent.durable = durable;
        for (log_waiter *waiter = log->waiters; waiter; waiter = waiter->next)
            waiter->wake(waiter->context);
    }
    pthread_mutex_unlock(&log->lock);
}

void log_trimmed(engine_log *log, uint64_t acknowledged, uint64_t bytes) {
    pthread_mutex_lock(&log->lock);
    log->extent.acknowledged = acknowledged;
    log->extent.bytes -= bytes;
    pthread_mutex_unlock(&log->lock);
}

bool log_await(engine_log *log, uint64_t after, log_waiter *waiter) {
    pthread_mutex_lock(&log->lock);
    bool must_wait = log->extent.durable <= after;
    if (must_wait) {
        waiter->next = log->waiters;
        log->waiters = waiter;
    }
    pthread_mutex_unlock(&log->lock);
    return must_wait;
}

void log_stop_waiting(engine_log *log, log_waiter *waiter) {
    pthread_mutex_lock(&log->lock);
    log_waiter **link = &log->waiters;
    while (*link != waiter)
        link = &(*link)->next;
    *link = waiter->next;
    pthread_mutex_unlock(&log->lock);
}
