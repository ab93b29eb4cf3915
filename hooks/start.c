/* Starting an instance, or saying why it is left out. `start` runs on a thread of its own, so that the
 * host can go on without one that hangs. */
#include "hooks/logger.h"
#include "hooks/woven.h"

enum { ROUND_MILLISECONDS = 100 };

/* In the instance's late arena. */
typedef struct starting {
    weft_plugin *plugin;
    pthread_t thread;
    sem_t returned;
    _Atomic int64_t waited; /* Counted in rounds, so that a pause of the whole process is no hang. */
    weft_status status;
    weft_error error;
} starting;

static _Thread_local starting *own;

WEFT_PRINTF(2, 3) static void leave_out(weft_plugin *plugin, const char *format, ...) {
    weft_buf problem = {0};
    va_list args;
    va_start(args, format);
    weft_buf_vprintf(&problem, format, args);
    va_end(args);
    plugin->state = INSTANCE_FAILED;
    plugin->problem = (const char *)weft_arena_take(&plugin->arena, &problem).data;
    plugin_api.say(plugin, WEFT_ERROR, "left out: %s", plugin->problem);
}

static void *run_start(void *context) {
    starting *self = own = context;
    hold_borrow();
    plugin_enter(self->plugin, "start");
    self->status = self->plugin->descriptor.start(self->plugin->self, &self->error);
    plugin_leave();
    (void)sem_post(&self->returned);
    return NULL;
}

void plugin_note_progress(void) {
    if (own)
        own->waited = 0;
}

bool instance_start_has_returned(weft_plugin *plugin, int64_t deadline) {
    starting *self = plugin->starting;
    if (!self)
        return true;
    if (!deadline_take(&self->returned, deadline))
        return false;
    (void)pthread_join(self->thread, NULL);
    (void)sem_destroy(&self->returned);
    plugin->has_started = self->status == WEFT_OK;
    plugin->starting = NULL;
    return true;
}

static void call_start(weft_plugin *plugin, int64_t timeout) {
    pthread_mutex_lock(&plugin->lock);
    starting *self = WEFT_ARENA_NEW(&plugin->late_arena, starting, 1);
    pthread_mutex_unlock(&plugin->lock);
    *self = (starting){plugin, .error = {.message = "it gave no reason"}};
    (void)sem_init(&self->returned, 0, 0);
    plugin->starting = self;
    plugin->start_was_called = true;
    thread_start(&self->thread, plugin->name, run_start, self);

    int64_t patience = timeout > SHORTEST_PATIENCE ? timeout : SHORTEST_PATIENCE;
    while (!instance_start_has_returned(plugin, deadline_after(ROUND_MILLISECONDS))) {
        self->waited += ROUND_MILLISECONDS;
        if (self->waited >= patience) {
            leave_out(plugin, "it did not start within %.1f s: mend it or raise plugin_timeout, and reload",
                      (double)patience / 1000);
            stragglers_add(plugin);
            return;
        }
    }
    if (plugin->has_started)
        plugin->state = INSTANCE_RUNNING;
    else
        leave_out(plugin, "it did not start: %s", self->error.message);
}

void instance_start(weft_plugin *plugin, const generation *next) {
    if (!next->leading && !(plugin->descriptor.flags & WEFT_PLUGIN_EVERY_HOST))
        return;
    if (plugin->quarantine || instance_put_in_quarantine(plugin, NULL)) {
        leave_out(plugin, "%s", plugin->quarantine);
        return;
    }
    for (size_t i = 0; i < plugin->provider_count; i++) {
        if (plugin->providers[i]->state == INSTANCE_FAILED)
            leave_out(plugin, "it needs %s, which did not start", plugin->providers[i]->name);
        if (plugin->providers[i]->state != INSTANCE_RUNNING)
            return;
    }
    if (plugin->mistaken) { /* Only a weave that cannot be refused comes this far. */
        leave_out(plugin, "its settings have become mistaken: run weft check");
    } else if (plugin->descriptor.start) {
        call_start(plugin, next->timeout);
    } else {
        plugin->state = INSTANCE_RUNNING;
        plugin->has_started = true;
    }
}
