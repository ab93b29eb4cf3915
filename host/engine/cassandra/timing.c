/* Elapsed time and tickers. */
#include "host/engine/cassandra/timing.h"

#include "hooks/thread.h"

#include <time.h>

int64_t elapsed_ms(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void pause_ms(int64_t milliseconds) {
    (void)nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
}

static void await_bell(sem_t *bell, int64_t milliseconds) {
    (void)deadline_take(bell, deadline_after(milliseconds));
    while (sem_trywait(bell) == 0)
        continue;
}

static void *run(void *context) {
    ticker *self = context;
    while (self->running)
        await_bell(&self->bell, self->tick());
    return NULL;
}

weft_status ticker_start(ticker *self, int64_t (*tick)(void), weft_error *error) {
    if (!self->tick) {
        self->tick = tick;
        (void)sem_init(&self->bell, 0, 0);
    }
    self->running = true;
    int failure = pthread_create(&self->thread, NULL, run, self);
    if (!failure)
        return WEFT_OK;
    self->running = false;
    return weft_fail(error, WEFT_FAILED, "cannot start a thread: %s", strerror(failure));
}

void ticker_wake(ticker *self) {
    if (self->running)
        (void)sem_post(&self->bell);
}

void ticker_stop(ticker *self) {
    if (!atomic_exchange(&self->running, false))
        return;
    (void)sem_post(&self->bell);
    (void)pthread_join(self->thread, NULL);
}
