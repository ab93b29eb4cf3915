/* Swapping generations, in the order that <weft/plugin.h> promises. Each wait is bounded by
 * plugin_timeout: a generation that is still in use then is left to the reaper. */
#include "hooks/logger.h"
#include "hooks/trail.h"
#include "hooks/woven.h"

#include <assert.h>
#include <inttypes.h>

enum { MOST_LISTENERS = 4, REAPER_MILLISECONDS = 100 };

weaver_host the_host;

static void (*listeners[MOST_LISTENERS])(const generation *woven);
static _Atomic int64_t timeout;

/* Whoever sets one of these reads the other afterwards, so no change of leader is lost. */
static atomic_bool should_lead = true, is_woven;

/* Held from a draft's beginning to its end, and over what follows. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t overdue = PTHREAD_COND_INITIALIZER;
static generation *running, *retiring;
static pthread_t reaper;
static bool is_open;

static pthread_mutex_t delay_lock = PTHREAD_MUTEX_INITIALIZER;
static weft_buf delay; /* Why `retiring` is not empty. */

int64_t weaver_timeout(void) {
    return timeout;
}

bool weaver_describe_delay(weft_buf *out) {
    pthread_mutex_lock(&delay_lock);
    bool delayed = delay.len;
    weft_buf_add(out, weft_buf_bytes(&delay));
    pthread_mutex_unlock(&delay_lock);
    return delayed;
}

void weaver_on_swap(void (*listener)(const generation *woven)) {
    size_t i = 0;
    while (listeners[i] && listeners[i] != listener) {
        i++;
        assert(i < MOST_LISTENERS);
    }
    listeners[i] = listener;
}

/* Waits until nothing runs in an old generation, or else says what does. */
static bool has_drained(const generation *old, int64_t deadline, weft_buf *why) {
    for (size_t i = 0; i < old->member_count; i++) {
        const char *task = tasks_join(old->members[i], 0);
        if (task) {
            weft_buf_printf(why, "%s has not ended %s", old->members[i]->name, task);
            return false;
        }
    }
    if (generation_await_drain(old, deadline))
        return true;
    if (!trail_describe_hang(NULL, why))
        weft_buf_add_str(why, "a statement is still running");
    return false;
}

/* Frees the old generations that have drained, of which the newest has until the deadline. When none
 * is left, the new instances' tasks begin. */
static void retire(int64_t deadline) {
    weft_buf why = {0};
    for (generation **link = &retiring, *old; (old = *link); deadline = 0) {
        weft_buf this_one = {0};
        weft_buf_printf(&this_one,
                        "generation %" PRIu64 " has not drained, and new tasks wait for it: ", old->number);
        if (has_drained(old, deadline, &this_one)) {
            *link = old->next_retiring;
            generation_free(old);
            weft_buf_free(&this_one);
        } else {
            link = &old->next_retiring;
            weft_buf_free(&why);
            why = this_one;
        }
    }
    pthread_mutex_lock(&delay_lock);
    weft_buf_free(&delay);
    delay = why;
    pthread_mutex_unlock(&delay_lock);
    for (size_t i = 0; !retiring && running && i < running->member_count; i++)
        if (running->members[i]->state == INSTANCE_RUNNING)
            tasks_begin(running->members[i]);
}

static void *reap(void *unused) {
    pthread_mutex_lock(&lock);
    while (is_open) {
        if (!retiring) {
            pthread_cond_wait(&overdue, &lock);
        } else if (!deadline_wait(&overdue, &lock, deadline_after(REAPER_MILLISECONDS)) && retiring) {
            retire(0);
            if (!retiring)
                say(WEFT_INFO, "the overdue generations have drained");
        }
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

static void end_outgoing_tasks(const generation *next) {
    int64_t deadline = deadline_after(timeout);
    for (size_t i = 0; running && i < running->member_count; i++)
        if (generation_member(next, running->members[i]->name) != running->members[i])
            tasks_cancel(running->members[i]);
    for (size_t i = 0; running && i < running->member_count; i++)
        tasks_join(running->members[i], deadline);
}

static void start_incoming(generation *next) {
    for (size_t i = 0; i < next->member_count; i++)
        if (next->starting_order[i]->born == next->number)
            instance_start(next->starting_order[i], next->leading);
    generation_weave(next);
}

static const char *change_of(const weft_plugin *plugin, const weft_plugin *old) {
    if (plugin == old)
        return NULL;
    if (plugin->state == INSTANCE_FAILED)
        return "left out %s (it did not start)";
    return !old                                          ? "added %s"
           : old->module != plugin->module               ? "restarted %s (new file)"
           : old->settings_hash != plugin->settings_hash ? "restarted %s (new settings)"
                                                         : "restarted %s";
}

static void add_change(weft_buf *changes, const char *pattern, const char *name) {
    const char *slot = strstr(pattern, "%s");
    weft_buf_printf(changes, "%s%.*s%s%s", changes->len ? ", " : "", (int)(slot - pattern), pattern, name,
                    slot + 2);
}

static void describe_changes(const generation *next, weft_buf *changes) {
    for (size_t i = 0; i < next->member_count; i++) {
        const char *change = change_of(next->members[i], generation_member(running, next->members[i]->name));
        if (change)
            add_change(changes, change, next->members[i]->name);
    }
    for (size_t i = 0; running && i < running->member_count; i++)
        if (!generation_member(next, running->members[i]->name))
            add_change(changes, "removed %s", running->members[i]->name);
}

/* With the hold seized, which it yields. `next` is NULL at the end. */
static void replace_running(generation *next, weft_buf *changes) {
    if (next) {
        timeout = next->timeout;
        trail_set_timeout(timeout);
    }
    end_outgoing_tasks(next);
    if (next) {
        start_incoming(next);
        describe_changes(next, changes);
    }
    generation *old = generation_swap(running = next), *present = generation_acquire();
    for (size_t i = 0; i < MOST_LISTENERS && listeners[i]; i++)
        listeners[i](present);
    generation_release(present);
    hold_yield();

    if (old) {
        old->next_retiring = retiring;
        retiring = old;
    }
    retire(deadline_after(timeout));
    pthread_cond_signal(&overdue);
}

/* A change of leader cannot be refused, and so goes ahead of a command that hangs. */
static void follow_leadership(void) {
    while (running && running->leading != should_lead) {
        generation *next = draft_finish(draft_new(running->document, running, !running->leading, true));
        weft_buf changes = {0};
        hold_seize(deadline_after(timeout));
        replace_running(next, &changes);
        if (changes.len)
            say(WEFT_INFO, "plugins are now %s", next->leading ? "running here" : "standing by");
        weft_buf_free(&changes);
    }
}

void weaver_set_leading(bool leading) {
    should_lead = leading;
    if (!is_woven)
        return;
    pthread_mutex_lock(&lock);
    follow_leadership();
    pthread_mutex_unlock(&lock);
}

draft *weaver_draft(document *doc) {
    pthread_mutex_lock(&lock);
    return draft_new(doc, running, running ? running->leading : true, false);
}

void weaver_discard(draft *self) {
    generation_free(draft_finish(self));
    pthread_mutex_unlock(&lock);
}

weft_status weaver_commit(draft *self, weft_buf *changes, weft_error *error) {
    if (!hold_seize(deadline_after(timeout))) {
        hold_yield();
        weaver_discard(self);
        weft_buf why = {0};
        weft_error_set(error, WEFT_UNAVAILABLE,
                       "a command or a schema change has not ended within plugin_timeout%s",
                       trail_describe_hang(NULL, &why) ? ": " : "");
        weft_error_set(error, WEFT_UNAVAILABLE, "%s%s", error->message, weft_buf_str(&why));
        weft_buf_free(&why);
        return WEFT_UNAVAILABLE;
    }
    generation *next = draft_finish(self);
    is_woven = true;
    if (!running) /* The engine has opened since the draft began, and nothing was kept. */
        next->leading = should_lead;
    replace_running(next, changes);
    pthread_mutex_unlock(&lock);
    return WEFT_OK;
}

void weaver_open(weaver_host host) {
    assert(host.join_point_count <= MOST_JOIN_POINTS);
    the_host = host;
    timeout = DEFAULT_TIMEOUT;
    is_open = true;
    trail_open();
    trail_set_timeout(timeout);
    thread_start(&reaper, "reaper", reap, NULL);
}

weft_status weaver_close(weft_error *error) {
    pthread_mutex_lock(&lock);
    is_open = false;
    is_woven = false;
    hold_seize(deadline_after(timeout));
    replace_running(NULL, NULL);
    pthread_mutex_unlock(&lock);
    (void)pthread_join(reaper, NULL);
    if (retiring)
        return weft_fail(error, WEFT_TIMEOUT, "%s", weft_buf_str(&delay));
    modules_close();
    trail_close();
    return WEFT_OK;
}
