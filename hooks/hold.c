/* The hold on the weave: shared by commands and schema changes, and seized by a reload. A reload that
 * waits keeps new holders out, so it cannot starve. */
#include "hooks/woven.h"

static _Thread_local size_t own_holds;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static size_t holders;
static bool seized;

bool weaver_hold(int64_t deadline) {
    if (own_holds++)
        return true;
    pthread_mutex_lock(&lock);
    while (seized && deadline_wait(&changed, &lock, deadline))
        continue;
    bool held = !seized;
    holders += held;
    pthread_mutex_unlock(&lock);
    own_holds = held;
    return held;
}

void weaver_unhold(void) {
    if (--own_holds)
        return;
    pthread_mutex_lock(&lock);
    if (!--holders)
        pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

bool hold_seize(int64_t deadline) {
    own_holds++; /* A plugin's `start` may come back here for a hold. */
    pthread_mutex_lock(&lock);
    seized = true;
    while (holders && deadline_wait(&changed, &lock, deadline))
        continue;
    bool alone = !holders;
    pthread_mutex_unlock(&lock);
    return alone;
}

void hold_borrow(void) {
    own_holds++;
}

void hold_yield(void) {
    own_holds--;
    pthread_mutex_lock(&lock);
    seized = false;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}
