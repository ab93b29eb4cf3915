#include "host/store/chores.h"

#include "hooks/logger.h"
#include "host/store/store.h"
#include "host/store/write.h"

#include <uv.h>

enum { IDLE_NANOSECONDS = 250 * 1000 * 1000 };

static struct {
    uv_thread_t thread;
    uv_mutex_t lock;
    uv_cond_t stopped;
    bool running;
} keeper;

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
    uv_mutex_lock(&keeper.lock);
    if (rest_first && keeper.running)
        uv_cond_timedwait(&keeper.stopped, &keeper.lock, IDLE_NANOSECONDS);
    bool running = keeper.running;
    uv_mutex_unlock(&keeper.lock);
    return running;
}

static void run(void *unused) {
    bool found = true, failing = false;
    while (go_on(!found || failing)) {
        weft_error error;
        bool failed = do_next(false, &found, &error) != WEFT_OK;
        if (failed && !failing)
            say(WEFT_WARNING, "expired rows wait to be reported: %s", error.message);
        failing = failed;
    }
}

weft_status chores_start(weft_error *error) {
    keeper.running = true;
    if (uv_mutex_init(&keeper.lock) || uv_cond_init(&keeper.stopped) ||
        uv_thread_create(&keeper.thread, run, NULL)) {
        keeper.running = false;
        return weft_fail(error, WEFT_FAILED, "cannot start the thread that reports expiry");
    }
    return WEFT_OK;
}

void chores_stop(void) {
    if (!keeper.running)
        return;
    uv_mutex_lock(&keeper.lock);
    keeper.running = false;
    uv_cond_signal(&keeper.stopped);
    uv_mutex_unlock(&keeper.lock);
    uv_thread_join(&keeper.thread);
}
