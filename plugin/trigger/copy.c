/* A copy's progress is stored with each step, as
 *
 *     version:1  table id:8  after:8  first:1  the backfill's position */
#include "copy.h"

enum { COPY_VERSION = 1, FIRST_STEP = 4, LARGEST_STEP = 1000, LARGEST_STEP_BYTES = 4 << 20 };

static void report(const copy *self) {
    trigger *owner = self->member->trigger;
    pthread_mutex_lock(&owner->lock);
    if (self->member->report.copying && !self->running)
        self->member->report.copy_until = weft->log->extent(owner->log).last;
    self->member->report.copying = self->running;
    self->member->report.fraction = self->backfill.fraction;
    pthread_mutex_unlock(&owner->lock);
}

static void put_progress(const copy *self, weft_bytes position, weft_batch *batch) {
    weft_buf value = {0};
    weft_buf_add_int(&value, COPY_VERSION, 1);
    weft_buf_add_int(&value, (int64_t)self->table_id, 8);
    weft_buf_add_int(&value, (int64_t)self->after, 8);
    weft_buf_add_int(&value, self->first, 1);
    weft_buf_add(&value, position);
    weft->state->put(batch, weft_bytes_str(self->member->copy_key), weft_buf_bytes(&value));
    weft_buf_free(&value);
}

weft_status copy_load(copy *self, weft_error *error) {
    if (self->loaded)
        return WEFT_OK;
    trigger *owner = self->member->trigger;
    weft_arena arena = {0};
    weft_reader reader = {0};
    weft_status status =
        weft->state->get(owner->plugin, weft_bytes_str(self->member->copy_key), &reader.rest, &arena, error);
    if (status == WEFT_OK && reader.rest.data) {
        bool known = weft_read_int(&reader, 1) == COPY_VERSION;
        uint64_t table_id = (uint64_t)weft_read_int(&reader, 8);
        self->after = (uint64_t)weft_read_int(&reader, 8);
        self->first = weft_read_int(&reader, 1);
        weft_buf_add(&self->backfill.position, reader.rest);
        self->table_id = known && !reader.failed ? table_id : 0; /* Of no table, so it begins again. */
        self->running = true;
    }
    weft_arena_free(&arena);
    self->loaded = status == WEFT_OK;
    self->rows_a_step = FIRST_STEP;
    report(self);
    return status;
}

/* The wish is stored before the gap is cleared, and the copy begins after, so none is lost. */
static weft_status note_gap(member *self, weft_error *error) {
    record changed = member_edit(self);
    if (!changed.member.is_new)
        record_want_resync_of_member(&changed, RESYNC_GAP);
    else if (!self->trigger->settings.start_now)
        changed.member.copy_wanted = true;
    changed.member.is_new = false;
    return member_save(self, &changed, NULL, error);
}

static weft_status drop_backlog(member *self, weft_error *error) {
    trigger *owner = self->trigger;
    record changed = member_edit(self);
    record_want_resync(&changed, RESYNC_LOG_FULL);
    changed.skip_through = weft->log->extent(owner->log).last;
    changed.member.is_new = false;
    WEFT_TRY(member_save(self, &changed, NULL, error));

    /* Advice marks gaps for as long as the log is full. */
    for (bool more = true; more && !weft->task->cancelled(owner->task);)
        WEFT_TRY(trigger_release(owner, changed.skip_through, &more, error));
    return WEFT_OK;
}

weft_status copy_close_gaps(trigger *owner, weft_error *error) {
    bool dropped = false; /* Which has every table copied. */
    for (member *each = owner->members; each; each = each->next) {
        const binding *bound = each->binding;
        if (!bound || !weft->watch->has_gap(bound->watch))
            continue;
        if (!dropped && (owner->log_was_full || trigger_is_full(owner, WHEN_FULL_RESYNC))) {
            WEFT_TRY(drop_backlog(each, error));
            dropped = true;
        } else if (!dropped || member_state(each).is_new) {
            WEFT_TRY(note_gap(each, error));
        }
        WEFT_TRY(weft->watch->clear_gap(bound->watch, error));
    }
    if (dropped)
        owner->log_was_full = false;
    return WEFT_OK;
}

/* Logs a copy's beginning or end. The caller keeps an ALTER from being logged meanwhile, by the
 * trigger's lock or from within a backfill: a sink that went back a shape would lose a column. */
static void append_marker(const copy *self, weft_event_kind kind, weft_batch *batch) {
    trigger *owner = self->member->trigger;
    const binding *bound = self->member->binding;
    logged marker = {.event = {.kind = kind,
                               .shape = &bound->shape->public,
                               .first_copy = self->first,
                               .copy_after = self->after}};
    shape_store(&owner->shapes, bound->shape, batch);
    trigger_log(owner, &marker, batch);
}

static weft_status begin(copy *self, const binding *bound, weft_error *error) {
    trigger *owner = self->member->trigger;
    record changed = member_edit(self->member);
    if (self->member->binding != bound) /* A schema change got there first. */
        return member_save(self->member, &changed, NULL, error);
    copy next = {.member = self->member,
                 .loaded = true,
                 .running = true,
                 .table_id = bound->shape->table_id,
                 .after = weft->log->extent(owner->log).last,
                 .first = changed.cause == RESYNC_NONE,
                 .rows_a_step = FIRST_STEP};
    weft_batch *batch = weft->batch->begin(owner->plugin);
    append_marker(&next, WEFT_EVENT_COPY_BEGIN, batch);
    put_progress(&next, WEFT_NULL, batch);
    changed.member.copy_wanted = false;
    changed.member.was_copied = true;
    self->member->report.differs = false;
    self->member->report.copying = true; /* Under the same lock, so that status sees no moment between. */
    WEFT_TRY(member_save(self->member, &changed, batch, error));
    copy_free(self);
    *self = next;
    return WEFT_OK;
}

/* The copy of a table that has been dropped is a TRUNCATE. The DROP's own may have been skipped. */
static weft_status copy_dropped(member *self, weft_error *error) {
    trigger *owner = self->trigger;
    const shape *last = NULL;
    WEFT_TRY(shape_find(&owner->shapes, member_state(self).shape_id, &last, error));
    weft_batch *batch = weft->batch->begin(owner->plugin);
    record changed = member_edit(self);
    if (!self->binding && changed.member.shape_id == last->id) {
        if (!member_rival(self))
            trigger_log_truncate(owner, last, batch);
        changed.member.copy_wanted = false;
    }
    return member_save(self, &changed, batch, error);
}

static void visit(void *context, const weft_change *change) {
    member *source = ((copy *)context)->member;
    logged described;
    if (capture_describe(source, change, &described) && described.event.after)
        trigger_log(source->trigger, &described, weft->change->batch(change));
}

static void finish(void *context, const weft_backfill *backfill, weft_batch *batch) {
    const copy *self = context;
    if (!backfill->done) {
        put_progress(self, weft_buf_bytes(&backfill->position), batch);
        return;
    }
    append_marker(self, WEFT_EVENT_COPY_END, batch);
    weft->state->put(batch, weft_bytes_str(self->member->copy_key), WEFT_NULL);
}

/* Steps grow to a batch, but stay well short of the log's limit: a copy that filled the log would
 * ask for another, without end. */
static void resize_step(copy *self, uint64_t bytes_added) {
    const trigger_settings *settings = &self->member->trigger->settings;
    uint64_t most =
        settings->log_limit / 8 < LARGEST_STEP_BYTES ? settings->log_limit / 8 : LARGEST_STEP_BYTES;
    size_t rows = bytes_added < most / 2 ? self->rows_a_step * 2 : self->rows_a_step;
    rows = bytes_added > most ? (rows + 1) / 2 : rows;
    rows = rows < LARGEST_STEP ? rows : LARGEST_STEP;
    self->rows_a_step = rows < settings->batch ? rows : settings->batch;
}

static weft_status copy_rows(copy *self, const binding *bound, weft_error *error) {
    trigger *owner = self->member->trigger;
    weft_backfill *backfill = &self->backfill;
    *backfill = (weft_backfill){sizeof *backfill,   bound->table,        visit, finish, self,
                                backfill->position, .prefers_live = true};
    uint64_t bytes = weft->log->extent(owner->log).bytes;
    weft_status status = weft->backfill->step(owner->plugin, backfill, self->rows_a_step, error);
    if (status != WEFT_OK)
        return self->member->binding != bound ? WEFT_OK : status; /* A DROP got there first. */
    resize_step(self, weft->log->extent(owner->log).bytes - bytes);
    self->running = !backfill->done;
    return WEFT_OK;
}

bool copy_is_due(const copy *self) {
    const binding *bound = self->member->binding;
    member_record known = member_state(self->member);
    return bound ? bound->table && (known.copy_wanted || self->running)
                 : known.copy_wanted && known.table_dropped;
}

weft_status copy_step(copy *self, bool *stepped, weft_error *error) {
    trigger *owner = self->member->trigger;
    const binding *bound = self->member->binding;
    member_record known = member_state(self->member);
    if (known.copy_wanted && known.table_dropped && !bound) {
        *stepped = true;
        return copy_dropped(self->member, error);
    }
    weft_log_extent extent = weft->log->extent(owner->log);
    bool backlog_is_short = extent.last - owner->position <= owner->settings.batch &&
                            extent.bytes <= owner->settings.log_limit / 4;
    *stepped = bound && bound->table && backlog_is_short;
    if (!*stepped)
        return WEFT_OK;

    bool anew = known.copy_wanted || self->table_id != bound->shape->table_id;
    weft_status status = anew ? begin(self, bound, error) : copy_rows(self, bound, error);
    report(self);
    return status;
}

bool copy_is_to_come(const copy *self) {
    return member_state(self->member).copy_wanted ||
           (self->table_id && self->member->trigger->position <= self->after);
}

bool copy_is_unfinished(const copy *self) {
    const member *source = self->member;
    trigger *owner = source->trigger;
    pthread_mutex_lock(&owner->lock);
    bool unfinished =
        self->running || source->record->copy_wanted || owner->position < source->report.copy_until;
    pthread_mutex_unlock(&owner->lock);
    return unfinished;
}

void copy_free(copy *self) {
    weft_buf_free(&self->backfill.position);
}
