#include "host/engine/embedded/single_flight.h"

#include "hooks/thread.h"

#include <stdatomic.h>

enum { FLIGHTS = 64, SLOW_NS = 1000000 };

struct flight {
    pthread_mutex_t lock; /* Held by the thread that is at work. */
    _Atomic uint64_t work;
    _Atomic int64_t slow_from;
};

static flight flights[FLIGHTS];
static pthread_once_t once = PTHREAD_ONCE_INIT;

static void make_locks(void) {
    for (flight *each = flights; each < flights + FLIGHTS; each++)
        pthread_mutex_init(&each->lock, NULL);
}

flight *flight_begin(uint64_t work) {
    pthread_once(&once, make_locks);
    flight *slot = &flights[work % FLIGHTS];
    if (pthread_mutex_trylock(&slot->lock) == 0) {
        atomic_store(&slot->slow_from, steady_nanoseconds() + SLOW_NS);
        atomic_store(&slot->work, work);
        return slot;
    }
    if (atomic_load(&slot->work) == work && steady_nanoseconds() >= atomic_load(&slot->slow_from)) {
        pthread_mutex_lock(&slot->lock);
        pthread_mutex_unlock(&slot->lock);
    }
    return NULL;
}

void flight_end(flight *own) {
    if (!own)
        return;
    atomic_store(&own->work, 0);
    pthread_mutex_unlock(&own->lock);
}
