/* A trigger's task: it hands the log to the sink in batches, waits out outages, isolates the
 * changes that the sink refuses, and lets go of the rest. */
#include "delivery.h"

enum {
    BATCH_BYTES = 4 << 20,
    FIRST_BACKOFF = 100, /* Milliseconds, as are the rest. */
    LONGEST_BACKOFF = 10000,
    LONGEST_WAIT = 1000,
};

/* Delivers changes, and sets aside those that the sink refuses. */
static weft_status deliver(delivery *self, const weft_event *const *events, size_t count, weft_error *error) {
    if (weft->task->cancelled(self->link.task))
        return weft_fail(error, WEFT_UNAVAILABLE, "the trigger is stopping");
    weft_position through = events[count - 1]->position;
    weft_status status = link_apply(self, events, count, through, error);
    if (status != WEFT_INVALID)
        return status;
    if (count > 1) {
        WEFT_TRY(deliver(self, events, count / 2, error));
        return deliver(self, events + count / 2, count - count / 2, error);
    }
    WEFT_TRY(aside_put(self->trigger, (const logged *)events[0], error->message, error));
    self->retry.due = true;
    return link_apply(self, NULL, 0, through, error);
}

static weft_status deliver_alter(delivery *self, const logged *change, weft_error *error) {
    if ((change->narrowed && self->link.cannot_narrow) || (change->retyped && self->link.cannot_retype))
        WEFT_TRY(trigger_resync(self->trigger, RESYNC_COLUMNS, false, error));
    return link_apply(self, NULL, 0, change->event.position, error);
}

/* Delivers as many of the changes as go together, and says how many that was. */
static weft_status deliver_run(delivery *self, logged *changes, size_t count, size_t *taken,
                               weft_error *error) {
    const weft_event *first = &changes->event;
    *taken = 1;
    WEFT_TRY(link_prepare(self, first->shape, error));
    if (first->position.stream != self->link.stream) { /* The sink has just claimed its target. */
        *taken = count;
        return WEFT_OK;
    }
    if (first->kind == WEFT_EVENT_COPY_END) {
        WEFT_TRY(aside_spare(self->trigger, changes, &self->arena, error));
        self->retry = (retry_plan){.due = true};
    }
    if (changes->is_alter)
        return deliver_alter(self, changes, error);
    while (first->key && *taken < count && changes[*taken].event.key &&
           changes[*taken].event.shape == first->shape)
        ++*taken;

    const weft_event **events = WEFT_ARENA_NEW(&self->arena, const weft_event *, *taken);
    for (size_t i = 0; i < *taken; i++)
        events[i] = &changes[i].event;
    return deliver(self, events, *taken, error);
}

/* Delivers the next batch, of at most `most` entries, and says whether there was one. */
static weft_status deliver_batch(delivery *self, uint64_t most, bool *delivered, weft_error *error) {
    trigger *owner = self->trigger;
    weft_entry *entries = NULL;
    size_t count = 0;
    WEFT_TRY(weft->log->read(owner->log, owner->position,
                             most < owner->settings.batch ? most : owner->settings.batch, BATCH_BYTES,
                             &entries, &count, &self->arena, error));
    /* Asked after the read, so that nothing written after a pause can slip through. */
    *delivered = count && !trigger_record(owner).paused;
    if (!*delivered)
        return WEFT_OK;

    logged *changes = weft_arena_alloc(&self->arena, count * sizeof *changes);
    for (size_t i = 0; i < count; i++)
        WEFT_TRY(
            entry_decode(&owner->shapes, &entries[i], self->link.stream, &changes[i], &self->arena, error));
    for (size_t done = 0, taken = 0; done < count; done += taken)
        WEFT_TRY(deliver_run(self, changes + done, count - done, &taken, error));
    return WEFT_OK;
}

weft_status delivery_catch_up(delivery *self, uint64_t through, bool *reached, weft_error *error) {
    trigger *owner = self->trigger;
    weft_task *task = self->link.task;
    while (owner->position < through && !trigger_record(owner).paused && !weft->task->cancelled(task)) {
        bool delivered = false;
        WEFT_TRY(deliver_batch(self, through - owner->position, &delivered, error));
        weft_arena_free(&self->arena);
        if (!delivered)
            (void)weft->log->wait(owner->log, task, owner->position, LONGEST_WAIT);
    }
    *reached = owner->position == through && !copy_is_unfinished(&self->copy);
    return WEFT_OK;
}

/* With nothing to deliver, the sink is made ready for the table as it is. The binding is read
 * first: an ALTER is logged before it is bound. */
static weft_status prepare_when_idle(delivery *self, weft_error *error) {
    const trigger *owner = self->trigger;
    const binding *bound = owner->binding;
    if (self->prepared || !bound || weft->log->extent(owner->log).last != owner->position)
        return WEFT_OK;
    WEFT_TRY(link_prepare(self, &bound->shape->public, error));
    return link_mark(self, error);
}

/* Lets go of what has been delivered, but for what `tail` has yet to show. */
static weft_status release(trigger *owner, bool *more, weft_error *error) {
    uint64_t through = owner->position, tail = owner->tail_position;
    if (tail < through && milliseconds_now(CLOCK_MONOTONIC) < owner->tail_deadline &&
        weft->log->extent(owner->log).bytes < owner->settings.log_limit / 4)
        through = tail;
    return trigger_release(owner, through, more, error);
}

/* What goes on whether or not the sink can be reached. */
static weft_status keep_house(delivery *self, bool *busy, weft_error *error) {
    trigger *owner = self->trigger;
    if (owner->out_of_date)
        WEFT_TRY(binding_follow(owner, false, error));
    WEFT_TRY(copy_attend(&self->copy, error));
    uint64_t skip_through = trigger_record(owner).skip_through;
    if (owner->position < skip_through)
        owner->position = skip_through;
    return release(owner, busy, error);
}

static weft_status serve_sink(delivery *self, bool *busy, weft_error *error) {
    bool stepped = false, delivered = false;
    if (self->connected && self->trigger->take_over && !self->taking_over)
        link_close(self);
    if (!self->connected)
        WEFT_TRY(link_open(self, error));
    WEFT_TRY(link_probe(self, error));
    WEFT_TRY(copy_step(&self->copy, &stepped, error));
    WEFT_TRY(deliver_batch(self, UINT64_MAX, &delivered, error));
    *busy |= stepped || delivered;
    WEFT_TRY(prepare_when_idle(self, error));
    WEFT_TRY(retry_attend(self, error));
    return verify_attend(self, busy, error);
}

static void note_success(delivery *self) {
    trigger *owner = self->trigger;
    self->backoff = 0;
    pthread_mutex_lock(&owner->lock);
    if (owner->report.failures)
        weft->plugin->say(owner->plugin, WEFT_INFO, "%s: delivering again", owner->name);
    owner->report.failures = 0;
    owner->report.ready = self->prepared != NULL;
    pthread_mutex_unlock(&owner->lock);
}

/* An outage is logged when it begins and when its message changes, not at every attempt. */
static void note_failure(delivery *self, const weft_error *error) {
    trigger *owner = self->trigger;
    trigger_report *report = &owner->report;
    pthread_mutex_lock(&owner->lock);
    if (!report->failures || strcmp(report->error.message, error->message) != 0)
        weft->plugin->say(owner->plugin, WEFT_WARNING, "%s: will retry: %s", owner->name, error->message);
    report->failures++;
    report->ready = false;
    report->error = *error;
    report->error_time = milliseconds_now(CLOCK_REALTIME);
    pthread_mutex_unlock(&owner->lock);
}

static void back_off(delivery *self) {
    self->backoff = self->backoff ? self->backoff * 2 : FIRST_BACKOFF;
    self->backoff = self->backoff < LONGEST_BACKOFF ? self->backoff : LONGEST_BACKOFF;
    uint32_t wait = self->backoff / 2 + arc4random_uniform(self->backoff / 2),
             asked = self->link.retry_after_milliseconds;
    self->link.retry_after_milliseconds = 0;
    int64_t at = milliseconds_now(CLOCK_MONOTONIC) + 1 + (wait > asked ? wait : asked);
    self->retry_at = at > self->retry_at ? at : self->retry_at;
}

/* Does what there is to do, and waits if that was nothing. */
static void take_turn(delivery *self) {
    trigger *owner = self->trigger;
    if (atomic_exchange(&owner->retry_now, false))
        self->retry_at = 0;
    bool busy = false;
    weft_error error;
    weft_status status = keep_house(self, &busy, &error);

    record known = trigger_record(owner);
    bool may_serve = !known.paused && known.shape_id && !weft->plugin->is_isolated();
    bool serving = may_serve && self->retry_at <= milliseconds_now(CLOCK_MONOTONIC);
    if (status == WEFT_OK && serving) {
        owner->busy_since = milliseconds_now(CLOCK_MONOTONIC);
        status = serve_sink(self, &busy, &error);
        owner->busy_since = 0;
    }
    weft_arena_free(&self->arena);
    if (status != WEFT_OK && !weft->task->cancelled(self->link.task)) {
        note_failure(self, &error);
        back_off(self);
        link_close(self);
    } else if (status == WEFT_OK && serving) {
        note_success(self);
    }

    int64_t until_retry = self->retry_at - milliseconds_now(CLOCK_MONOTONIC);
    if (status == WEFT_OK && busy)
        return;
    if (status == WEFT_OK && serving)
        (void)weft->log->wait(owner->log, self->link.task, owner->position, LONGEST_WAIT);
    else if (until_retry > 0)
        (void)weft->task->sleep(self->link.task,
                                until_retry < LONGEST_WAIT ? (uint32_t)until_retry : LONGEST_WAIT);
    else if (!may_serve)
        (void)weft->task->sleep(self->link.task, LONGEST_WAIT);
}

void delivery_run(void *context, weft_task *task) {
    delivery self = {.trigger = context, .copy.trigger = context, .link.task = task};
    while (!weft->task->cancelled(task))
        take_turn(&self);
    link_close(&self);
    copy_free(&self.copy);

    bool more = false;
    weft_error ignored; /* What is not let go of is delivered again. */
    (void)trigger_release(self.trigger, self.trigger->position, &more, &ignored);
}
