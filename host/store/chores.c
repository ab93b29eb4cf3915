#include "host/store/chores.h"

#include "hooks/logger.h"
#include "hooks/thread.h"
#include "host/store/store.h"
#include "host/store/write.h"

enum { IDLE_MS = 250 };

static struct {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t stopped;
    bool running;
} keeper = {.lock = PTHREAD_MUTEX_INITIALIZER, .stopped = PTHREAD_COND_INITIALIZER};

static weft_status do_next(bool unfinished, bool *found, weft_error *error) {
    request self;
    request_begin(&self, (client_info){.user = "", .address = ""});
    engine_write chore = {0};
    weft_status status =
        store_engine()->ops->next_chore(store_engine(), unfinished, &chore, &self.arena, error);
    *found = status == WEFT_OK && chore.chore;
    if (*found)
        status = store_write_chore(&self, &chore, error);
    request_end(&self);
    return status;
}

weft_status store_finish_chores(weft_error *error) {
    for (bool found = true; found;)
        WEFT_TRY(do_next(true, &found, error));
    return WEFT_OK;
}

static bool go_on(bool rest_first) {
    pthread_mutex_lock(&keeper.lock);
    if (rest_first && keeper.running)
        (void)deadline_wait(&keeper.stopped, &keeper.lock, deadline_after(IDLE_MS));
    bool running = keeper.running;
    pthread_mutex_unlock(&keeper.lock);
    return running;
}

static weft_status do_next_if_leading(bool *found, weft_error *error) {
    const engine_leadership *leadership = store_engine()->leadership;
    *found = false;
    if (leadership && !leadership->enter())
        return WEFT_OK;
    weft_status status = do_next(false, found, error);
    if (leadership)
        leadership->leave();
    return status;
}

static void *run(void *unused) {
    bool found = true, failing = false;
    while (go_on(!found || failing)) {
        weft_error error;
        bool failed = do_next_if_leading(&found, &error) != WEFT_OK;
        if (failed && !failing)
            say(WEFT_WARNING, "expired rows wait to be reported: %s", error.message);
        failing = failed;
    }
    return NULL;
}

void chores_start(void) {
    keeper.running = true;
    thread_start(&keeper.thread, "weft-chores", run, NULL);
}

void chores_stop(void) {
    if (!keeper.running)
        return;
    pthread_mutex_lock(&keeper.lock);
    keeper.running = false;
    pthread_cond_signal(&keeper.stopped);
    pthread_mutex_unlock(&keeper.lock);
    pthread_join(keeper.thread, NULL);
}
