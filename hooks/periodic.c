#include "hooks/periodic.h"

static void *run(void *context) {
    periodic *self = context;
    while (self->running) {
        int64_t pause = self->work(self->context);
        if (pause)
            (void)deadline_take(&self->woken, deadline_after(pause));
        while (sem_trywait(&self->woken) == 0) /* The next call answers all who have woken it. */
            continue;
    }
    return NULL;
}

void periodic_start(periodic *self, const char *name, int64_t (*work)(void *context), void *context) {
    if (!self->work) /* Only once: a late periodic_wake may still be posting. */
        (void)sem_init(&self->woken, 0, 0);
    self->work = work;
    self->context = context;
    self->running = true;
    thread_start(&self->thread, name, run, self);
}

void periodic_wake(periodic *self) {
    if (self->running)
        (void)sem_post(&self->woken);
}

void periodic_stop(periodic *self) {
    if (!atomic_exchange(&self->running, false))
        return;
    (void)sem_post(&self->woken);
    (void)pthread_join(self->thread, NULL);
}
