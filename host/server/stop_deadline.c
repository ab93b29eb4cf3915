#include "host/server/stop_deadline.h"

#include "hooks/call_stack.h"
#include "hooks/logger.h"
#include "hooks/thread.h"
#include "hooks/weaver.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

static struct {
    int number;
    struct sigaction listeners;
} stops[] = {{SIGTERM}, {SIGINT}};

static pthread_t thread;
static sem_t armed; /* A signal handler may post to it. */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Over `is_open`. */
static pthread_cond_t closed = PTHREAD_COND_INITIALIZER;
static bool is_open;

void stop_uncleanly(const char *why) {
    say(WEFT_ERROR, "stopping without a clean close: %s", why);
    _exit(EXIT_FAILURE);
}

/* The other requests have one timeout in which to be answered. */
static void *enforce(void *unused) {
    enum { ROUND_MILLISECONDS = 200 };
    (void)TEMP_FAILURE_RETRY(sem_wait(&armed));
    weft_buf hang = {0};
    pthread_mutex_lock(&lock);
    for (int64_t deadline = deadline_after(weaver_timeout()); is_open;) {
        if (deadline_wait(&closed, &lock, deadline))
            continue;
        if (watchdog_describe_hang(NULL, &hang))
            stop_uncleanly(weft_buf_str(&hang));
        deadline = deadline_after(ROUND_MILLISECONDS);
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

void stop_deadline_arm(void) {
    (void)sem_post(&armed);
}

static void on_stop_signal(int number) {
    stop_deadline_arm();
    for (size_t i = 0; i < WEFT_COUNT(stops); i++)
        if (stops[i].number == number)
            stops[i].listeners.sa_handler(number);
}

void stop_deadline_open(void) {
    (void)sem_init(&armed, 0, 0);
    is_open = true;
    thread_start(&thread, "weft-stop", enforce, NULL);
    for (size_t i = 0; i < WEFT_COUNT(stops); i++) {
        (void)sigaction(stops[i].number, NULL, &stops[i].listeners);
        struct sigaction shared = stops[i].listeners;
        shared.sa_handler = on_stop_signal;
        (void)sigaction(stops[i].number, &shared, NULL);
    }
}

void stop_deadline_close(void) {
    if (!is_open)
        return;
    pthread_mutex_lock(&lock);
    is_open = false;
    pthread_cond_signal(&closed);
    pthread_mutex_unlock(&lock);
    stop_deadline_arm();
    (void)pthread_join(thread, NULL);
}
