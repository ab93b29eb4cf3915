/* Swapping generations, in the order that <weft/plugin.h> promises. Each wait is bounded by
 * plugin_timeout: a generation that is still in use then is left to the reaper. */
#include "hooks/call_stack.h"
#include "hooks/crash.h"
#include "hooks/logger.h"
#include "hooks/woven.h"

#include <assert.h>
#include <inttypes.h>

enum { MOST_LISTENERS = 4, REAPER_MILLISECONDS = 200 };

weaver_host the_host;

static void (*listeners[MOST_LISTENERS])(const generation *woven);
static _Atomic int64_t timeout;

/* Whoever sets one of these reads the other afterwards, so no change of leader is lost. */
static atomic_bool should_lead = true, is_woven;

/* Held from a draft's beginning to its end, and over what follows. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t closing = PTHREAD_COND_INITIALIZER;
static generation *running, *retiring;
static pthread_t reaper;
static bool is_open;
static uint64_t followed_quarantine; /* Its version. */

static pthread_mutex_t delay_lock = PTHREAD_MUTEX_INITIALIZER;
static weft_buf delay; /* Why a generation is still retiring, or an instance straggles. */

int64_t weaver_timeout(void) {
    return timeout;
}

int64_t weaver_patience(void) {
    int64_t set = timeout;
    return set > SHORTEST_PATIENCE ? set : SHORTEST_PATIENCE;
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
    if (generation_await_drain(old, deadline))
        return true;
    if (!watchdog_describe_hang(NULL, why))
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
            for (size_t i = 0; i < old->member_count; i++)
                if (tasks_join(old->members[i], 0))
                    stragglers_add(old->members[i]);
            generation_free(old);
            weft_buf_free(&this_one);
        } else {
            link = &old->next_retiring;
            weft_buf_free(&why);
            why = this_one;
        }
    }
    stragglers_release(&why);
    pthread_mutex_lock(&delay_lock);
    weft_buf_free(&delay);
    delay = why;
    pthread_mutex_unlock(&delay_lock);
    for (size_t i = 0; !retiring && running && i < running->member_count; i++)
        if (running->members[i]->state == INSTANCE_RUNNING &&
            !stragglers_have_tasks(running->members[i]->name))
            tasks_begin(running->members[i]);
}

static void end_outgoing_tasks(const generation *next) {
    int64_t deadline = deadline_after(timeout);
    for (size_t i = 0; running && i < running->member_count; i++)
        if (generation_member(next, running->members[i]->name) != running->members[i])
            tasks_cancel(running->members[i]);
    for (size_t i = 0; running && i < running->member_count; i++)
        tasks_join(running->members[i], deadline);
}

static bool must_wait_its_turn(const weft_plugin *plugin) {
    for (size_t i = 0; i < plugin->provider_count; i++)
        if (must_wait_its_turn(plugin->providers[i]))
            return true;
    return plugin->descriptor.flags & WEFT_PLUGIN_OPTIONAL;
}

/* One that was not running anyway stands in the way of no other change. */
static bool spoils_reload(const weft_plugin *plugin) {
    const weft_plugin *old = generation_member(running, plugin->name);
    return plugin->state == INSTANCE_FAILED &&
           !(old && (old->state == INSTANCE_FAILED || instance_quarantine_changed(old)));
}

/* Guards go first, so that a reload which one spoils has not yet changed what the others store. If it
 * `may_refuse`, returns the instance that spoils it. */
static const weft_plugin *start_incoming(generation *next, bool may_refuse) {
    for (int turn = 0; turn < 2; turn++) {
        for (size_t i = 0; i < next->member_count; i++) {
            weft_plugin *each = next->starting_order[i];
            if (each->born != next->number || must_wait_its_turn(each) != turn)
                continue;
            instance_start(each, next);
            if (may_refuse && spoils_reload(each))
                return each;
        }
    }
    return NULL;
}

static const char *change_of(const weft_plugin *plugin, const weft_plugin *old) {
    if (plugin == old)
        return NULL;
    if (plugin->state == INSTANCE_FAILED)
        return plugin->quarantine ? "left out %s (quarantined)" : "left out %s (it did not start)";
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

/* With the hold seized, which it yields, and `next` started. `next` is NULL at the end. */
static void replace_running(generation *next, weft_buf *changes) {
    if (next) {
        timeout = next->timeout;
        watchdog_set_timeout(timeout);
        generation_weave(next);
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
}

/* With the hold seized, which it yields: weaves the files and settings that are running anew. That cannot
 * be refused. Returns whether any instance changed, and appends how. */
static bool weave_again(bool leading, weft_buf *changes) {
    generation *next = draft_finish(draft_new(running->document, running, leading, true));
    end_outgoing_tasks(next);
    (void)start_incoming(next, false);
    for (size_t i = 0; i < next->member_count; i++)
        tasks_resume(next->members[i]);
    replace_running(next, changes);
    return changes->len;
}

/* A change of leader goes ahead of a command that hangs. */
static void follow_leadership(void) {
    while (running && running->leading != should_lead) {
        weft_buf changes = {0};
        hold_seize(deadline_after(timeout));
        if (weave_again(!running->leading, &changes))
            say(WEFT_INFO, "plugins are now %s", running->leading ? "running here" : "standing by");
        weft_buf_free(&changes);
    }
}

static void follow_quarantine(void) {
    bool changed = false;
    followed_quarantine = quarantine_version();
    for (size_t i = 0; running && i < running->member_count; i++)
        changed |= instance_quarantine_changed(running->members[i]);
    if (!changed)
        return;
    weft_buf changes = {0};
    hold_seize(deadline_after(timeout));
    if (weave_again(running->leading, &changes))
        say(WEFT_INFO, "woven: %s", weft_buf_str(&changes));
    weft_buf_free(&changes);
}

weft_status weaver_readmit(const char *name, weft_error *error) {
    struct timespec end = {.tv_sec = time(NULL) + 1 + 4 * timeout / 1000};
    if (pthread_mutex_timedlock(&lock, &end) != 0)
        return weft_fail(error, WEFT_TIMEOUT, "a reload is under way and does not end: see `weft status`");
    const weft_plugin *plugin = generation_member(running, name);
    weft_status status = plugin && quarantine_holds(instance_as_suspect(plugin), NULL, NULL)
                             ? quarantine_lift(instance_as_suspect(plugin), error)
                             : weft_fail(error, WEFT_INVALID,
                                         "no plugin called \"%s\" is quarantined: see `weft status`", name);
    follow_quarantine();
    plugin = generation_member(running, name);
    if (status == WEFT_OK && plugin->state == INSTANCE_FAILED)
        status = weft_fail(error, WEFT_INVALID, "%s is out of quarantine, but %s", name, plugin->problem);
    pthread_mutex_unlock(&lock);
    return status;
}

static void *reap(void *unused) {
    pthread_mutex_lock(&lock);
    while (is_open) {
        if (deadline_wait(&closing, &lock, deadline_after(REAPER_MILLISECONDS)) || !is_open)
            continue;
        bool was_overdue = retiring;
        retire(0);
        if (was_overdue && !retiring)
            say(WEFT_INFO, "the overdue generations have drained");
        if (followed_quarantine != quarantine_version())
            follow_quarantine();
    }
    pthread_mutex_unlock(&lock);
    return NULL;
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

/* Whether an instance can go on, now that its successor is not to be. A successor that has started may have
 * changed what they store, and ABI 1.0 does not let a task be run twice. */
static bool can_go_on(weft_plugin *old, const weft_plugin *successor) {
    if (successor && successor != old && successor->start_was_called &&
        (successor->has_started || successor->descriptor.flags & WEFT_PLUGIN_OPTIONAL))
        return false;
    return old->descriptor.abi_minor || !tasks_were_interrupted(old);
}

/* With the hold seized, which it yields: gives up `next`, and has what was running go on. */
static void turn_back(generation *next) {
    bool any_stale = false;
    for (size_t i = 0; i < running->member_count; i++) {
        weft_plugin *old = running->members[i];
        old->is_stale = old->state == INSTANCE_RUNNING && !can_go_on(old, generation_member(next, old->name));
        any_stale |= old->is_stale;
    }
    generation_free(next);
    if (any_stale) {
        weft_buf changes = {0};
        (void)weave_again(running->leading, &changes);
        say(WEFT_INFO, "back to the earlier files and settings: %s", weft_buf_str(&changes));
        weft_buf_free(&changes);
        return;
    }
    for (size_t i = 0; i < running->member_count; i++)
        tasks_resume(running->members[i]);
    hold_yield();
    retire(0);
}

bool weaver_describe_failure(weft_buf *out) {
    size_t before = out->len;
    generation *held = generation_acquire();
    for (size_t i = 0; i < held->member_count; i++) {
        const weft_plugin *each = held->members[i];
        if (each->state == INSTANCE_FAILED && each->born == held->number)
            weft_buf_printf(out, "; %s is not running: %s", each->name, each->problem);
    }
    generation_release(held);
    return out->len > before;
}

weft_status weaver_commit(draft *self, weft_buf *changes, weft_error *error) {
    if (!hold_seize(deadline_after(timeout))) {
        hold_yield();
        weaver_discard(self);
        weft_buf why = {0};
        weft_error_set(error, WEFT_UNAVAILABLE,
                       "a command or a schema change has not ended within plugin_timeout%s",
                       watchdog_describe_hang(NULL, &why) ? ": " : "");
        weft_error_set(error, WEFT_UNAVAILABLE, "%s%s", error->message, weft_buf_str(&why));
        weft_buf_free(&why);
        return WEFT_UNAVAILABLE;
    }
    generation *next = draft_finish(self);
    is_woven = true;
    if (!running) { /* The engine has opened since the draft began, and nothing was kept. */
        next->leading = should_lead;
        timeout = next->timeout;
        watchdog_set_timeout(timeout);
    }
    end_outgoing_tasks(next);
    const weft_plugin *spoiler = start_incoming(next, running);
    if (spoiler) {
        weft_error_set(error, WEFT_INVALID, "%s: %s", spoiler->name, spoiler->problem);
        turn_back(next);
    } else {
        replace_running(next, changes);
    }
    pthread_mutex_unlock(&lock);
    return spoiler ? WEFT_INVALID : WEFT_OK;
}

void weaver_open(weaver_host host) {
    assert(host.join_point_count <= MOST_JOIN_POINTS);
    the_host = host;
    timeout = DEFAULT_TIMEOUT;
    is_open = true;
    crashes_catch();
    watchdog_start();
    watchdog_set_timeout(timeout);
    thread_start(&reaper, "reaper", reap, NULL);
}

weft_status weaver_close(weft_error *error) {
    pthread_mutex_lock(&lock);
    is_open = false;
    is_woven = false;
    hold_seize(deadline_after(timeout));
    end_outgoing_tasks(NULL);
    replace_running(NULL, NULL);
    pthread_cond_signal(&closing);
    pthread_mutex_unlock(&lock);
    (void)pthread_join(reaper, NULL);
    if (delay.len)
        return weft_fail(error, WEFT_TIMEOUT, "%s", weft_buf_str(&delay));
    modules_close();
    watchdog_stop();
    crashes_uncatch();
    quarantine_close();
    return WEFT_OK;
}
