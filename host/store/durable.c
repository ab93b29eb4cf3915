/* Two threads. The committer serves the parked replies. The syncer sees to writes for whose sync no reply
 * waits, so that with `sync: periodic` a long sync holds up none. */
#include "host/store/durable.h"

#include "hooks/logger.h"
#include "hooks/thread.h"
#include "host/store/engine_calls.h"

#include <stdatomic.h>

/* How long a write, and a log entry, wait for a sync that no reply waits for. */
enum { PERIOD_MS = 1000, LOG_PERIOD_MS = 5 };

static struct {
    pthread_t committer, syncer;
    bool replies_wait;
    void (*release)(parked *list, const weft_error *failure);
    atomic_bool dirty, logged, failing;

    pthread_mutex_t lock; /* Over the rest. */
    pthread_cond_t parked, noticed;
    parked *first, **last;
    bool stopping;
} durable = {.lock = PTHREAD_MUTEX_INITIALIZER,
             .parked = PTHREAD_COND_INITIALIZER,
             .noticed = PTHREAD_COND_INITIALIZER};

weft_status store_sync(weft_error *error) {
    atomic_store(&durable.logged, false);
    atomic_store(&durable.dirty, false);
    generation *held = generation_acquire();
    weft_status status = ENGINE_CALL(held, JOIN_ENGINE_FLUSH, engine_flush_target)(error);
    generation_release(held);
    if (!atomic_exchange(&durable.failing, status != WEFT_OK) && status != WEFT_OK)
        say(WEFT_ERROR, "%s", error->message);
    return status;
}

/* NULL when it is time to stop. */
static parked *take_parked(void) {
    pthread_mutex_lock(&durable.lock);
    while (!durable.first && !durable.stopping)
        pthread_cond_wait(&durable.parked, &durable.lock);
    parked *group = durable.first;
    durable.first = NULL;
    durable.last = &durable.first;
    pthread_mutex_unlock(&durable.lock);
    return group;
}

/* Has the engine commit what it held back. Fails the replies whose writes it may have lost, and returns
 * the others. */
static parked *settle(parked *group) {
    static uint64_t reported; /* The last loss, unless a write has lasted since. */
    engine *storage = store_engine();
    weft_error cause;
    uint64_t lost = storage->ops->settle ? storage->ops->settle(storage, &cause) : 0;
    for (parked **link = &group; lost && *link;) {
        parked *reply = *link;
        if (!reply->awaits.ticket || reply->awaits.ticket > lost) {
            reported = reply->awaits.ticket ? 0 : reported;
            link = &reply->next;
            continue;
        }
        if (!reported)
            say(WEFT_ERROR, "%s", cause.message);
        reported = lost;
        *link = reply->next;
        reply->next = NULL;
        durable.release(reply, &cause);
    }
    return group;
}

static void *run_committer(void *unused) {
    for (parked *group; (group = take_parked());) {
        group = settle(group);
        bool sync = false;
        for (const parked *each = group; each && !sync; each = each->next)
            sync = each->awaits.sync;
        weft_error error;
        if (group)
            durable.release(group, sync && store_sync(&error) != WEFT_OK ? &error : NULL);
    }
    return NULL;
}

/* False when it is time to stop. */
static bool wait_a_period(void) {
    int64_t late = deadline_after(PERIOD_MS), soon = deadline_after(LOG_PERIOD_MS);
    pthread_mutex_lock(&durable.lock);
    while (!durable.stopping &&
           deadline_wait(&durable.noticed, &durable.lock, atomic_load(&durable.logged) ? soon : late))
        continue;
    bool go_on = !durable.stopping;
    pthread_mutex_unlock(&durable.lock);
    return go_on;
}

static void *run_syncer(void *unused) {
    for (weft_error logged_already; wait_a_period();)
        if (atomic_load(&durable.dirty) || atomic_load(&durable.logged) || atomic_load(&durable.failing))
            (void)store_sync(&logged_already);
    return NULL;
}

void durable_start(bool sync_always) {
    durable.replies_wait = sync_always && store_engine()->ops->flush;
    durable.last = &durable.first;
    durable.stopping = false;
    thread_start(&durable.committer, "weft-committer", run_committer, NULL);
    thread_start(&durable.syncer, "weft-syncer", run_syncer, NULL);
}

void durable_stop(void) {
    pthread_mutex_lock(&durable.lock);
    durable.stopping = true;
    pthread_cond_signal(&durable.parked);
    pthread_cond_signal(&durable.noticed);
    pthread_mutex_unlock(&durable.lock);
    pthread_join(durable.committer, NULL);
    pthread_join(durable.syncer, NULL);
}

bool durable_replies_wait(void) {
    return durable.replies_wait;
}

void durable_notice(bool logged) {
    if (!atomic_load(&durable.dirty))
        atomic_store(&durable.dirty, true);
    if (logged && !atomic_load(&durable.logged) && !atomic_exchange(&durable.logged, true)) {
        pthread_mutex_lock(&durable.lock);
        pthread_cond_signal(&durable.noticed);
        pthread_mutex_unlock(&durable.lock);
    }
}

void store_on_durable(void (*release)(parked *list, const weft_error *failure)) {
    durable.release = release;
}

void store_when_durable(parked *reply) {
    reply->next = NULL;
    pthread_mutex_lock(&durable.lock);
    if (!durable.first)
        pthread_cond_signal(&durable.parked);
    *durable.last = reply;
    durable.last = &reply->next;
    pthread_mutex_unlock(&durable.lock);
}
