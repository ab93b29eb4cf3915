#include "host/store/durable.h"

#include "hooks/logger.h"
#include "host/store/engine_calls.h"

#include <stdatomic.h>
#include <uv.h>

/* In nanoseconds: how long a write, and a log entry, wait for a sync that no reply waits for. */
enum { PERIOD = 1000 * 1000 * 1000, LOG_PERIOD = 5 * 1000 * 1000 };

static struct {
    uv_thread_t thread;
    bool replies_wait;
    void (*release)(parked *list, const weft_error *failure);
    atomic_bool dirty, logged;

    uv_mutex_t lock; /* Over the rest. */
    uv_cond_t wanted;
    parked *first, **last;
    bool stopping;
} syncer;

weft_status store_sync(weft_error *error) {
    generation *held = generation_acquire();
    weft_status status = ENGINE_CALL(held, JOIN_ENGINE_FLUSH, engine_flush_target)(error);
    generation_release(held);
    return status;
}

/* Waits until a sync is due, and takes the replies that it will release. False when it is to stop. */
static bool next_group(parked **group) {
    uint64_t since = uv_hrtime();
    uv_mutex_lock(&syncer.lock);
    while (!syncer.first && !syncer.stopping) {
        uint64_t waited = uv_hrtime() - since, period = atomic_load(&syncer.logged) ? LOG_PERIOD : PERIOD;
        if (waited >= period)
            break;
        uv_cond_timedwait(&syncer.wanted, &syncer.lock, period - waited);
    }
    *group = syncer.first;
    syncer.first = NULL;
    syncer.last = &syncer.first;
    bool go_on = *group || !syncer.stopping;
    uv_mutex_unlock(&syncer.lock);
    return go_on;
}

static void run(void *unused) {
    bool failing = false;
    for (parked *group; next_group(&group);) {
        bool logged = atomic_exchange(&syncer.logged, false), dirty = atomic_exchange(&syncer.dirty, false);
        if (!group && !logged && !dirty && !failing)
            continue;
        weft_error error;
        bool failed = store_sync(&error) != WEFT_OK;
        if (failed && !failing)
            say(WEFT_ERROR, "%s", error.message);
        failing = failed;
        if (group)
            syncer.release(group, failed ? &error : NULL);
    }
}

weft_status durable_start(bool sync_always, weft_error *error) {
    syncer.replies_wait = sync_always && store_engine()->ops->flush;
    syncer.last = &syncer.first;
    syncer.stopping = false;
    if (uv_mutex_init(&syncer.lock) || uv_cond_init(&syncer.wanted) ||
        uv_thread_create(&syncer.thread, run, NULL))
        return weft_fail(error, WEFT_FAILED, "cannot start the thread that syncs");
    return WEFT_OK;
}

void durable_stop(void) {
    uv_mutex_lock(&syncer.lock);
    syncer.stopping = true;
    uv_cond_signal(&syncer.wanted);
    uv_mutex_unlock(&syncer.lock);
    uv_thread_join(&syncer.thread);
}

bool durable_replies_wait(void) {
    return syncer.replies_wait;
}

void durable_notice(bool logged) {
    if (!atomic_load(&syncer.dirty))
        atomic_store(&syncer.dirty, true);
    if (logged && !atomic_load(&syncer.logged) && !atomic_exchange(&syncer.logged, true)) {
        uv_mutex_lock(&syncer.lock);
        uv_cond_signal(&syncer.wanted);
        uv_mutex_unlock(&syncer.lock);
    }
}

void store_on_durable(void (*release)(parked *list, const weft_error *failure)) {
    syncer.release = release;
}

void store_when_durable(parked *reply) {
    reply->next = NULL;
    uv_mutex_lock(&syncer.lock);
    if (!syncer.first)
        uv_cond_signal(&syncer.wanted);
    *syncer.last = reply;
    syncer.last = &reply->next;
    uv_mutex_unlock(&syncer.lock);
}
