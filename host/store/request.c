#include "host/store/request.h"

#include "hooks/thread.h"
#include "hooks/weaver.h"
#include "host/model/clock.h"
#include "host/store/join_points.h"
#include "host/store/locks.h"
#include "host/store/store.h"

enum { MOST_WARNINGS = 16, LONGEST_WARNING = 1000 };

void request_begin(request *self, client_info client) {
    plugin_forget_work();
    *self = (request){
        .client = client,
        .view = {.generation = generation_acquire(), .now = clock_seconds()},
    };
}

weft_status request_snapshot(request *self, const weft_table *through, weft_error *error) {
    engine *storage = store_engine();
    if (!self->view.snapshot && storage && storage->ops->snapshot) {
        WEFT_TRY(storage->ops->snapshot(storage, through, &self->view.snapshot, error));
        self->view.now = self->has_fixed_time ? self->view.now : clock_seconds();
    }
    return WEFT_OK;
}

bool request_sees_leftovers(const request *self) {
    return self->view.snapshot && store_engine()->ops->has_leftovers(self->view.snapshot);
}

void request_leave_generation(request *self) {
    if (self->view.generation)
        generation_release(self->view.generation);
    self->view.generation = NULL;
}

weft_status request_hold_weave(request *self, weft_error *error) {
    request_leave_generation(self);
    /* A reload may spend a timeout on each of its three waits. */
    bool held = weaver_hold(deadline_after(3 * weaver_timeout() + locks_wait_limit()));
    self->view.generation = generation_acquire();
    return held ? WEFT_OK
                : weft_fail(error, WEFT_TIMEOUT,
                            "a reload is under way and does not end, so nothing was done: see `weft status`");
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
            plugin_work_on(self->unreported[i]->table->full_name);
            plugin_enter(each->owner, "mutation.post");
            ((void (*)(void *, const weft_mutation *))each->call)(each->self, self->unreported[i]);
            plugin_leave();
        }
    }
    self->unreported_count = 0;
}

void request_warn(request *self, const char *format, ...) {
    if (self->warning_count == MOST_WARNINGS)
        return;
    char text[LONGEST_WARNING + 1];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    for (size_t i = 0; i < self->warning_count; i++)
        if (strcmp(self->warnings[i], text) == 0)
            return;
    const char *kept = weft_arena_str(&self->arena, text);
    WEFT_ARENA_PUSH(&self->arena, self->warnings, self->warning_count, kept);
}

weft_bytes request_id(request *self) {
    if (!self->id.data) {
        uint8_t uuid[16];
        clock_timeuuid(uuid, false);
        self->id = weft_arena_copy(&self->arena, weft_bytes_of(uuid, sizeof uuid));
    }
    return self->id;
}

plugin_slot *request_slot(request *self, const weft_plugin *owner) {
    for (size_t i = 0; i < self->slot_count; i++)
        if (self->slots[i]->owner == owner)
            return self->slots[i];
    if (!self->slots_hold && self->view.generation)
        self->slots_hold = generation_retain(self->view.generation);
    plugin_slot *made = WEFT_NEW(plugin_slot, 1);
    made->owner = owner;
    WEFT_ARENA_PUSH(&self->arena, self->slots, self->slot_count, made);
    return made;
}

void request_drop_slot(request *self, const plugin_slot *slot) {
    for (size_t i = 0; i < self->slot_count; i++)
        if (self->slots[i] == slot)
            self->slots[i] = self->slots[--self->slot_count];
}

void request_note(request *self, weft_status status, const weft_error *error) {
    if (status == WEFT_OK || !self->slot_count)
        return;
    weft_error *kept = WEFT_ARENA_NEW(&self->arena, weft_error, 1);
    *kept = *error;
    self->failure = kept;
}

static void end_slots(request *self) {
    chain end = generation_chain(self->slots_hold, JOIN_REQUEST_END);
    for (const advice *each = end.items; each < end.items + end.count; each++) {
        if (!request_slot(self, each->owner)->value)
            continue;
        plugin_enter(each->owner, "request.end");
        ((void (*)(void *, weft_request *, const weft_error *))each->call)(each->self, self, self->failure);
        plugin_leave();
    }
    for (size_t i = 0; i < self->slot_count; i++) {
        weft_arena_free(&self->slots[i]->arena);
        free(self->slots[i]);
    }
    generation_release(self->slots_hold);
}

void request_end(request *self) {
    if (self->slots_hold)
        end_slots(self);
    plugin_forget_work();
    if (self->view.snapshot)
        store_engine()->ops->release_snapshot(store_engine(), self->view.snapshot);
    request_leave_generation(self);
    free(self->read_fault);
    weft_arena_free(&self->arena);
}
