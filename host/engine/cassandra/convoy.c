/* The first to wait is the next driver, and takes along all who have come by the time the road is clear. */
#include "host/engine/cassandra/convoy.h"

enum {
    CROWD = 8,        /* With fewer riders than this under way, the road is clear. */
    PATIENCE_MS = 50, /* Those under way may be stuck on a node that the next do not need. */
};

static void drive(convoy *self, const rider *own) {
    pthread_mutex_lock(&self->lock);
    int64_t deadline = deadline_after(PATIENCE_MS);
    while (self->under_way >= CROWD && deadline_wait(&self->cleared, &self->lock, deadline))
        continue;
    rider *all = self->waiting;
    size_t count = self->waiting_count;
    self->waiting = NULL;
    self->waiting_count = 0;
    self->under_way += count;
    pthread_mutex_unlock(&self->lock);

    self->drive(all);

    pthread_mutex_lock(&self->lock);
    self->under_way -= count;
    pthread_mutex_unlock(&self->lock);
    pthread_cond_signal(&self->cleared);
    while (all != own) { /* The driver is last, and a rider may be gone once it is told. */
        rider *told = all;
        all = all->next;
        (void)sem_post(&told->arrived);
    }
}

void convoy_ride(convoy *self, rider *own) {
    thread_will_wait();
    (void)sem_init(&own->arrived, 0, 0);
    pthread_mutex_lock(&self->lock);
    own->next = self->waiting;
    self->waiting = own;
    bool is_first = !self->waiting_count++;
    pthread_mutex_unlock(&self->lock);
    if (is_first)
        drive(self, own);
    else
        (void)deadline_take(&own->arrived, 0);
    (void)sem_destroy(&own->arrived);
}
