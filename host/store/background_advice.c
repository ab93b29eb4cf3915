#include "host/store/background_advice.h"

#include "hooks/instance.h"
#include "hooks/thread.h"
#include "hooks/weaver.h"
#include "host/store/join_points.h"
#include "host/store/request.h"

#include <stdatomic.h>

enum { ROUND_MILLISECONDS = 100 };

/* One that was given up on is never freed: the write's earlier effects are in its `lent` memory. */
struct advice_thread {
    pthread_t thread;
    sem_t asked, answered;
    const advice *observer; /* NULL asks the thread to end. */
    weft_change change;
    weft_batch batch;
    effects lent;
    request request; /* A copy, with the observer's slot and no other. */
    plugin_slot *slot;
    weft_arena copies;

    pthread_mutex_t lock; /* Over what follows. */
    bool has_returned;
    generation *held; /* Set when it is given up on. */
    uint64_t hang;
    advice_thread *next_given_up;
};

static advice_thread *_Atomic given_up;

static void *run(void *context) {
    advice_thread *self = context;
    while (deadline_take(&self->asked, 0) && self->observer) {
        const advice *observer = self->observer;
        advice_observe(observer, &self->change);
        pthread_mutex_lock(&self->lock);
        self->has_returned = true;
        generation *held = self->held;
        pthread_mutex_unlock(&self->lock);
        if (held) {
            plugin_end_hang(observer->owner, self->hang);
            generation_release(held);
            break;
        }
        (void)sem_post(&self->answered);
    }
    return NULL;
}

static advice_thread *advice_thread_begin(void) {
    advice_thread *self = WEFT_NEW(advice_thread, 1);
    (void)sem_init(&self->asked, 0, 0);
    (void)sem_init(&self->answered, 0, 0);
    pthread_mutex_init(&self->lock, NULL);
    thread_start(&self->thread, "weft-advice", run, self);
    return self;
}

void advice_thread_end(advice_thread *self) {
    if (!self)
        return;
    self->observer = NULL;
    (void)sem_post(&self->asked);
    (void)pthread_join(self->thread, NULL);
    (void)sem_destroy(&self->asked);
    (void)sem_destroy(&self->answered);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

/* False if the advice has returned after all. */
static bool give_up(advice_thread *self, generation *held) {
    pthread_mutex_lock(&self->lock);
    bool hangs = !self->has_returned;
    if (hangs) {
        self->held = generation_retain(held);
        self->hang = plugin_begin_hang(self->observer->owner, self->observer->at->signature.name,
                                       self->change.table->full_name);
        self->next_given_up = atomic_exchange(&given_up, self);
        (void)pthread_detach(self->thread);
    }
    pthread_mutex_unlock(&self->lock);
    return hangs;
}

/* The time is counted in rounds, so that a pause of the whole process is no hang. */
static bool await_answer(advice_thread *self, generation *held) {
    for (int64_t waited = 0; !deadline_take(&self->answered, deadline_after(ROUND_MILLISECONDS));) {
        waited += ROUND_MILLISECONDS;
        if (waited >= weaver_patience() && give_up(self, held))
            return false;
    }
    return true;
}

static void lend_request(advice_thread *self, request *real) {
    self->slot = request_slot(real, self->observer->owner);
    self->request = (request){.client = {weft_arena_str(&self->copies, real->client.user),
                                         weft_arena_str(&self->copies, real->client.address)},
                              .id = weft_arena_copy(&self->copies, request_id(real)),
                              .view = real->view,
                              .slots = &self->slot,
                              .slot_count = 1};
    self->change.request = &self->request;
    self->change.write = NULL;
}

bool background_advise(advice_thread **thread, generation *held, const advice *observer,
                       const weft_change *change) {
    if (plugin_is_stuck(observer->owner))
        return false;
    advice_thread *self = *thread = *thread ? *thread : advice_thread_begin();
    effects *pending = change->batch->effects;
    self->observer = observer;
    self->has_returned = false;
    self->lent = *pending;
    self->batch = (weft_batch){observer->owner, &self->lent};
    self->change = *change;
    self->change.batch = &self->batch;
    self->change.before = change->before ? row_copy(change->before, &self->copies) : NULL;
    self->change.after = change->after ? row_copy(change->after, &self->copies) : NULL;
    const weft_row *either = change->after ? self->change.after : self->change.before;
    self->change.key = either ? either->values : NULL;
    lend_request(self, change->request);
    (void)sem_post(&self->asked);

    if (await_answer(self, held)) {
        *pending = self->lent;
        weft_arena_free(&self->copies);
        return true;
    }
    request_drop_slot(change->request, self->slot);
    effects earlier = *pending;
    *pending = (effects){.fault = earlier.fault, .builds_on_reads = earlier.builds_on_reads};
    for (size_t i = 0; i < earlier.count; i++)
        WEFT_ARENA_PUSH(&pending->arena, pending->items, pending->count, earlier.items[i]);
    *thread = NULL;
    return false;
}
