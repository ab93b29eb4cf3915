/* What operators see: the table weft.triggers, and whether any trigger needs a person. */
#include "trigger.h"

static const weft_heading headings[] = {
    {"name", WEFT_TEXT},
    {"state", WEFT_TEXT},
    {"source", WEFT_TEXT},
    {"sink", WEFT_TEXT},
    {"position", WEFT_BIGINT},
    {"pending", WEFT_BIGINT},
    {"failed", WEFT_BIGINT},
    {"lag_seconds", WEFT_DOUBLE},
    {"log_bytes", WEFT_BIGINT},
    {"resyncs", WEFT_BIGINT},
    {"detail", WEFT_TEXT},
    {"last_error", WEFT_TEXT},
    {"last_error_at", WEFT_TIMESTAMP},
};

/* A trigger at one moment. */
typedef struct snapshot {
    record record;
    trigger_report report;
    bool has_table, has_gap;
    uint64_t position;
    weft_log_extent extent;
} snapshot;

/* In the order in which the task moves a copy along, so that it is not missed between two places. */
static snapshot snapshot_of(trigger *self) {
    const binding *bound = self->binding;
    snapshot taken = {.has_table = bound, .has_gap = bound && weft->watch->has_gap(bound->watch)};
    pthread_mutex_lock(&self->lock);
    taken.record = self->record;
    taken.report = self->report;
    pthread_mutex_unlock(&self->lock);
    taken.position = self->position;
    if (taken.position < taken.record.skip_through)
        taken.position = taken.record.skip_through;
    taken.extent = weft->log->extent(self->log);
    return taken;
}

static bool is_copying(const trigger *self, const snapshot *now) {
    bool gap_needs_copy = now->has_gap && !(now->record.is_new && self->settings.start_now);
    return gap_needs_copy || now->record.copy_wanted || now->report.copying ||
           now->position < now->report.copy_until;
}

static const char *state_of(const trigger *self, const snapshot *now) {
    if (!self->sink)
        return "removed";
    if (now->record.paused)
        return "paused";
    if (now->report.failing)
        return "retrying";
    if (!now->has_table)
        return "waiting";
    if (is_copying(self, now))
        return "copying";
    return now->report.ready && !now->has_gap ? "following" : "connecting";
}

/* Begins the next of a detail's remarks. */
static weft_buf *next_remark(weft_buf *detail) {
    weft_buf_add_str(detail, detail->len ? "; " : "");
    return detail;
}

static void describe(const trigger *self, const snapshot *now, weft_buf *out) {
    enum { SLOW_SECONDS = 2 };
    if (!self->sink) {
        weft_buf_printf(out, "removed from the YAML, and keeps its backlog until `weft %s drop %s`",
                        weft->plugin->name(self->plugin), self->name);
        return;
    }
    if (!now->has_table)
        weft_buf_printf(out, "there is no table %s", self->settings.table);
    else if (now->report.copying && !now->record.copy_wanted)
        weft_buf_printf(out, "%.0f%% copied", now->report.fraction * 100);
    else if (is_copying(self, now))
        weft_buf_add_str(out, "a copy is due");

    if (trigger_is_full(self, WHEN_FULL_REFUSE))
        weft_buf_add_str(next_remark(out), "the backlog has passed log_limit, and writes are refused");
    if (self->log_was_full)
        weft_buf_add_str(next_remark(out), "the backlog has passed log_limit, and will be dropped");
    int64_t since = self->busy_since, seconds = (milliseconds_now(CLOCK_MONOTONIC) - since) / 1000;
    if (since && seconds >= SLOW_SECONDS)
        weft_buf_printf(next_remark(out), "the sink has been busy with one batch for %" PRId64 " s", seconds);
    if (now->record.resyncs)
        weft_buf_printf(next_remark(out), "last resync: %s", resync_cause_text(now->record.cause));
}

/* The age of the oldest change that is pending. It may be delivered, and gone, meanwhile. */
static int64_t lag_milliseconds(const trigger *self, const snapshot *now) {
    weft_arena arena = {0};
    weft_entry *oldest = NULL;
    size_t count = 0;
    weft_error ignored;
    int64_t lag = 0;
    if (now->extent.last > now->position &&
        weft->log->read(self->log, now->position, 1, 1, &oldest, &count, &arena, &ignored) == WEFT_OK &&
        count)
        lag = milliseconds_now(CLOCK_REALTIME) - oldest->time / 1000;
    weft_arena_free(&arena);
    return lag > 0 ? lag : 0;
}

static void add_row(trigger *self, weft_output *output) {
    const struct weft_output_api *put = weft->output;
    snapshot now = snapshot_of(self);
    weft_buf detail = {0};
    describe(self, &now, &detail);
    put->text(output, self->name);
    put->text(output, state_of(self, &now));
    put->text(output, self->settings.table);
    put->text(output, self->settings.sink_name);
    put->integer(output, (int64_t)now.position);
    put->integer(output, (int64_t)(now.extent.last - now.position));
    put->integer(output, self->aside_count);
    put->real(output, (double)lag_milliseconds(self, &now) / 1000);
    put->integer(output, (int64_t)now.extent.bytes);
    put->integer(output, (int64_t)now.record.resyncs);
    put->text(output, detail.len ? weft_buf_str(&detail) : NULL);
    put->text(output, now.report.error_time ? now.report.error.message : NULL);
    if (now.report.error_time)
        put->integer(output, now.report.error_time);
    else
        put->value(output, WEFT_NULL);
    weft_buf_free(&detail);
}

static weft_status fill(void *context, weft_output *output, weft_error *error) {
    const trigger_list *list = context;
    for (size_t i = 0; i < list->count; i++)
        if (!list->items[i]->dropped)
            add_row(list->items[i], output);
    return WEFT_OK;
}

const weft_status_table status_table = {sizeof status_table,  "triggers", headings,
                                        WEFT_COUNT(headings), 1,          fill};

static weft_status health_of(trigger *self, weft_error *error) {
    const char *plugin = weft->plugin->name(self->plugin), *name = self->name;
    snapshot now = snapshot_of(self);
    if (!self->sink)
        return weft_fail(error, WEFT_FAILED,
                         "%s is removed from the YAML; put it back, or run `weft %s drop %s`", name, plugin,
                         name);
    if (trigger_is_full(self, WHEN_FULL_REFUSE))
        return weft_fail(error, WEFT_FAILED, "the backlog of %s has passed log_limit, and writes are refused",
                         name);
    if (now.report.failing && !now.record.paused)
        return weft_fail(error, WEFT_FAILED, "%s is retrying: %s", name, now.report.error.message);
    if (self->aside_count)
        return weft_fail(error, WEFT_FAILED, "%s has set changes aside; see `weft %s errors %s`", name,
                         plugin, name);
    return WEFT_OK;
}

weft_status status_health(void *context, weft_error *error) {
    const trigger_list *list = context;
    for (size_t i = 0; i < list->count; i++)
        if (!list->items[i]->dropped)
            WEFT_TRY(health_of(list->items[i], error));
    return WEFT_OK;
}
