/* Two threads. The committer serves the parked replies. The syncer sees to writes for whose sync no reply
 * waits, so that with `sync: periodic` a long sync holds up none. */
#include "host/store/durable.h"

#include "hooks/logger.h"
#include "hooks/periodic.h"
#include "host/store/flush_advice.h"
#include "host/store/store.h"

#include <poll.h>

/* How long a write, and a log entry, wait for a sync that no reply waits for. */
enum { PERIOD_MS = 1000, LOG_PERIOD_MS = 5 };

static struct {
    pthread_t committer;
    periodic syncer;
    bool replies_wait;
    void (*release)(parked *list, const weft_error *failure);
    atomic_bool dirty, logged, failing;

    pthread_mutex_t lock; /* Over the rest. */
    pthread_cond_t parked;
    parked *first, **last;
    bool stopping;
} durable = {.lock = PTHREAD_MUTEX_INITIALIZER, .parked = PTHREAD_COND_INITIALIZER};

weft_status store_sync(weft_error *error) {
    atomic_store(&durable.logged, false);
    atomic_store(&durable.dirty, false);
    weft_status status = flush_through_advice(error);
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
static parked *commit_pending(parked *group) {
    static uint64_t reported; /* The last loss, unless a write has lasted since. */
    engine *storage = store_engine();
    weft_error cause;
    uint64_t lost = storage->ops->commit_pending ? storage->ops->commit_pending(storage, &cause) : 0;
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
        group = commit_pending(group);
        bool sync = false;
        for (const parked *each = group; each && !sync; each = each->next)
            sync = each->awaits.sync;
        weft_error error;
        if (group)
            durable.release(group, sync && store_sync(&error) != WEFT_OK ? &error : NULL);
    }
    return NULL;
}

static int64_t sync_if_needed(void *unused) {
    weft_error logged_already;
    (void)poll(NULL, 0, LOG_PERIOD_MS);
    if (atomic_load(&durable.dirty) || atomic_load(&durable.logged) || atomic_load(&durable.failing))
        (void)store_sync(&logged_already);
    return PERIOD_MS - LOG_PERIOD_MS;
}

void durable_start(bool sync_always) {
    durable.replies_wait = sync_always && store_engine()->ops->flush;
    durable.last = &durable.first;
    durable.stopping = false;
    thread_start(&durable.committer, "weft-committer", run_committer, NULL);
    periodic_start(&durable.syncer, "weft-syncer", sync_if_needed, NULL);
}

void durable_stop(void) {
    pthread_mutex_lock(&durable.lock);
    durable.stopping = true;
    pthread_cond_signal(&durable.parked);
    pthread_mutex_unlock(&durable.lock);
    pthread_join(durable.committer, NULL);
    periodic_stop(&durable.syncer);
}

bool durable_replies_wait(void) {
    return durable.replies_wait;
}

void durable_notice(bool logged) {
    if (!atomic_load(&durable.dirty))
        atomic_store(&durable.dirty, true);
    if (logged && !atomic_load(&durable.logged) && !atomic_exchange(&durable.logged, true))
        periodic_wake(&durable.syncer);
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
