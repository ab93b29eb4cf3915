/* When a trigger verifies its target: as fast as it can for a command, and otherwise slowly, over and over,
 * which finds and repairs what no probe can see. */
#include "delivery.h"
#include "mirror.h"

enum {
    REST_FACTOR = 50,      /* A step is followed by a rest this many times as long. */
    LONGEST_REST = 60000,  /* Milliseconds. A step may only have waited for somebody's lock. */
    WARY_INTERVAL = 10000, /* For a target that was wrong or that has no guard. */
};

static int64_t interval(const delivery *self) {
    const trigger *owner = self->trigger;
    bool is_unguarded = owner->sink == &mirror_sink && !((const mirror *)owner->sink_self)->guarded;
    bool is_wary = is_unguarded || self->schedule.was_wrong;
    return is_wary && owner->settings.verify_every > WARY_INTERVAL ? WARY_INTERVAL
                                                                   : owner->settings.verify_every;
}

/* Status already tells of changes that are set aside and of edits, and a backlog comes first. */
static bool is_due(const delivery *self, int64_t now) {
    const trigger *owner = self->trigger;
    return owner->sink->verify && owner->settings.verify_every && !owner->aside_count && !self->link.edited &&
           now >= self->schedule.not_before && now - self->schedule.last_ended >= interval(self) &&
           weft->log->extent(owner->log).last - owner->position < owner->settings.batch;
}

/* A target that has just been found wrong is repaired without rests. One that stays wrong is not. */
static weft_status step_in_background(delivery *self, bool *busy, weft_error *error) {
    verify_schedule *schedule = &self->schedule;
    int64_t began = milliseconds_now(CLOCK_MONOTONIC);
    if (!schedule->last_ended)
        schedule->last_ended = began;
    if (atomic_exchange(&self->trigger->verify_now, false)) {
        *schedule = (verify_schedule){.last_ended = began - interval(self)};
        self->verify.of = NULL; /* A pass that is under way may be past the row. */
    }
    if (!is_due(self, began))
        return WEFT_OK;
    schedule->waited = 0;
    weft_status status = verify_step(self, VERIFY_IN_BACKGROUND, true, busy, error);
    int64_t ended = milliseconds_now(CLOCK_MONOTONIC),
            rest = (ended - began - schedule->waited) * REST_FACTOR;
    if (status != WEFT_OK) /* Or the next connection would fail in the same way, at once. */
        schedule->last_ended = ended;
    else if (!self->verify.found_rows || schedule->was_wrong)
        schedule->not_before = ended + (rest < LONGEST_REST ? rest : LONGEST_REST);
    return status;
}

weft_status verify_attend(delivery *self, bool *busy, weft_error *error) {
    trigger *owner = self->trigger;
    bool is_commanded = self->verify.id && self->verify.id != VERIFY_IN_BACKGROUND;
    pthread_mutex_lock(&owner->lock);
    owner->verify.fraction = is_commanded ? self->verify.pass.fraction : 0;
    verify_request request = owner->verify;
    pthread_mutex_unlock(&owner->lock);
    bool is_asked = request.id && !request.done && milliseconds_now(CLOCK_MONOTONIC) <= request.deadline;
    if (is_commanded && !is_asked) {
        link_close(self); /* Which is how a sink hears that it is given up. */
        return WEFT_OK;
    }
    if (copy_is_unfinished(&self->copy))
        self->verify.of = NULL;
    if (!self->prepared || copy_is_unfinished(&self->copy))
        return WEFT_OK;
    if (!is_asked)
        return owner->binding ? step_in_background(self, busy, error) : WEFT_OK;
    if (request.count >= VERIFY_MOST_WAITING / 2)
        return WEFT_OK;
    weft_status status = verify_step(self, request.id, request.repair, busy, error);
    pthread_mutex_lock(&owner->lock);
    owner->verify.failures += status != WEFT_OK;
    pthread_mutex_unlock(&owner->lock);
    return status;
}
