#include "host/store/flush_advice.h"

#include "hooks/thread.h"
#include "hooks/weaver.h"
#include "host/store/engine_join_points.h"

#include <stdatomic.h>

typedef struct advised_flush {
    generation *held;
    sem_t returned;
    atomic_bool has_one_holder; /* The second of the two threads to let go of it frees it. */
    weft_status status;
    weft_error error;
} advised_flush;

static void let_go(advised_flush *self) {
    if (!atomic_exchange(&self->has_one_holder, true))
        return;
    (void)sem_destroy(&self->returned);
    free(self);
}

static void *run(void *context) {
    advised_flush *self = context;
    self->status = ENGINE_CALL(self->held, JOIN_ENGINE_FLUSH, engine_flush_target)(&self->error);
    generation_release(self->held);
    (void)sem_post(&self->returned);
    let_go(self);
    return NULL;
}

weft_status flush_through_advice(weft_error *error) {
    generation *held = generation_acquire();
    if (!ENGINE_CALL_IS_ADVISED(held, JOIN_ENGINE_FLUSH, engine_flush_target)) {
        generation_release(held);
        return engine_flush_target(error);
    }
    advised_flush *self = WEFT_NEW(advised_flush, 1);
    self->held = held;
    (void)sem_init(&self->returned, 0, 0);
    pthread_t thread;
    thread_start(&thread, "weft-flush", run, self);

    bool has_returned = deadline_take(&self->returned, deadline_after(weaver_patience()));
    (void)(has_returned ? pthread_join(thread, NULL) : pthread_detach(thread));
    weft_status status = has_returned ? self->status : engine_flush_target(error);
    if (has_returned && status != WEFT_OK)
        *error = self->error;
    let_go(self);
    return status;
}
