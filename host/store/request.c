#include "host/store/request.h"

#include "hooks/weaver.h"
#include "host/model/clock.h"
#include "host/store/join_points.h"
#include "host/store/store.h"

void request_begin(request *self, client_info client) {
    *self = (request){
        .client = client,
        .view = {.generation = generation_acquire(),
                 .now = clock_seconds(),
                 .consistency = CONSISTENCY_QUORUM},
    };
}

void request_snapshot(request *self) {
    engine *storage = store_engine();
    if (!self->view.snapshot && storage->ops->snapshot) {
        self->view.snapshot = storage->ops->snapshot(storage);
        self->view.now = clock_seconds();
    }
}

void request_leave_generation(request *self) {
    if (self->view.generation)
        generation_release(self->view.generation);
    self->view.generation = NULL;
}

void request_hold_weave(request *self) {
    request_leave_generation(self);
    weaver_hold();
    self->view.generation = generation_acquire();
}

void request_release_weave(request *self) {
    weaver_unhold();
}

void request_report(request *self) {
    chain post = generation_chain(self->view.generation, JOIN_MUTATION_POST);
    for (size_t i = 0; i < self->unreported_count; i++) {
        for (const advice *each = post.items; each < post.items + post.count; each++) {
            if (!advice_selects(each, self->unreported[i]))
                continue;
            plugin_enter(each->owner, "mutation.post");
            ((void (*)(void *, const weft_mutation *))each->call)(each->self, self->unreported[i]);
            plugin_leave();
        }
    }
    self->unreported_count = 0;
}

void request_end(request *self) {
    if (self->deferral.call)
        store_engine()->ops->forget(self->deferral.call);
    if (self->view.snapshot)
        store_engine()->ops->release_snapshot(store_engine(), self->view.snapshot);
    request_leave_generation(self);
    weft_arena_free(&self->arena);
}
