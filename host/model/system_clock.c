#include "host/model/system_clock.h"

#include "hooks/logger.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

/* In microseconds. A smaller step than TOLERANCE, such as a leap second, is no jump. */
#define TOLERANCE (2LL * MICROSECONDS)
#define PATIENCE ((int64_t)CLOCK_PATIENCE_SECONDS * MICROSECONDS)
#define LONG_STOP (3600LL * MICROSECONDS)

/* An origin is a time of day less the uptime. The system's changes only when its clock is set. */
static struct {
    pthread_mutex_t lock; /* Over all changes. */
    _Atomic int64_t origin;
    atomic_bool in_step; /* Readers need no lock while the system's origin stays near `origin`. */
    bool begun;

    int64_t doubted_origin, doubted_until; /* Of a jump that is not yet believed; the uptime is 0 if none. */
    _Atomic int64_t sure_origin, unsure_until; /* After a long stop. */
    clock_report history;
    _Atomic int64_t cluster_origin; /* Or 0. */
} state = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int64_t read_clock(clockid_t which) {
    struct timespec now;
    clock_gettime(which, &now);
    return (int64_t)now.tv_sec * MICROSECONDS + now.tv_nsec / 1000;
}

/* Tries again if the thread was held up between the two clocks. */
static int64_t system_origin(int64_t *uptime) {
    for (;;) {
        *uptime = read_clock(CLOCK_BOOTTIME);
        int64_t time = read_clock(CLOCK_REALTIME);
        if (read_clock(CLOCK_BOOTTIME) - *uptime < TOLERANCE / 100)
            return time - *uptime;
    }
}

static int64_t whole_seconds(int64_t span) {
    return (span + (span < 0 ? -MICROSECONDS : MICROSECONDS) / 2) / MICROSECONDS;
}

static void doubt(int64_t origin, int64_t uptime) {
    int64_t jump = origin - state.origin, wait = llabs(jump) < PATIENCE ? llabs(jump) : PATIENCE;
    if (jump < 0 && uptime < state.unsure_until) /* It is the time of the start that was wrong. */
        wait = 0;
    state.doubted_origin = origin;
    state.doubted_until = uptime + wait;
    state.history.jumps++;
    state.history.last_jump = whole_seconds(jump);
    state.history.last_jump_at = (state.origin + uptime) / MICROSECONDS;
    state.history.went_back |= jump < 0;
    say(WEFT_WARNING,
        "the system clock has jumped %" PRId64 " s %s; the host will follow it if it stays so for %" PRId64
        " s",
        whole_seconds(llabs(jump)), jump < 0 ? "back" : "ahead", whole_seconds(wait));
}

/* With the lock held. Returns the uptime. */
static int64_t look(void) {
    int64_t uptime, origin = system_origin(&uptime);
    if (!state.begun || llabs(origin - state.origin) < TOLERANCE) {
        if (state.doubted_until)
            say(WEFT_INFO, "the system clock agrees with the host's time again");
        state.origin = state.begun ? state.origin : origin;
        state.begun = true;
        state.doubted_until = 0;
    } else if (!state.doubted_until || llabs(origin - state.doubted_origin) >= TOLERANCE) {
        doubt(origin, uptime);
    }
    if (state.doubted_until && uptime >= state.doubted_until) {
        say(WEFT_WARNING, "the host follows the system clock's jump of %" PRId64 " s",
            state.history.last_jump);
        state.origin = origin;
        state.doubted_until = 0;
    }
    state.in_step = !state.doubted_until;
    return uptime;
}

void clock_keep_to(int64_t cluster_time) {
    state.cluster_origin = cluster_time - read_clock(CLOCK_BOOTTIME);
}

int64_t clock_system_error(void) {
    int64_t uptime, error = system_origin(&uptime) - state.cluster_origin;
    return state.cluster_origin && llabs(error) >= TOLERANCE ? whole_seconds(error) : 0;
}

int64_t clock_microseconds(void) {
    int64_t time = read_clock(CLOCK_REALTIME), origin = state.cluster_origin;
    if (origin) {
        int64_t cluster_time = origin + read_clock(CLOCK_BOOTTIME);
        return llabs(time - cluster_time) < TOLERANCE ? time : cluster_time;
    }
    if (state.in_step && llabs(time - read_clock(CLOCK_BOOTTIME) - state.origin) < TOLERANCE)
        return time;
    pthread_mutex_lock(&state.lock);
    time = look();
    time += state.origin;
    pthread_mutex_unlock(&state.lock);
    return time;
}

int64_t clock_seconds(void) {
    return clock_microseconds() / MICROSECONDS;
}

int64_t clock_sure_seconds(void) {
    int64_t now = clock_microseconds(), uptime = read_clock(CLOCK_BOOTTIME);
    int64_t sure = uptime < state.unsure_until ? state.sure_origin + uptime : now;
    return (sure < now ? sure : now) / MICROSECONDS;
}

void clock_resume(int64_t seconds) {
    pthread_mutex_lock(&state.lock);
    int64_t uptime = look(), origin = seconds * MICROSECONDS - uptime, stop = state.origin - origin;
    if (stop <= -TOLERANCE) {
        state.origin = origin;
        look();
    } else if (stop >= LONG_STOP) {
        state.sure_origin = origin;
        state.unsure_until = uptime + PATIENCE;
        say(WEFT_INFO,
            "the system clock is %" PRId64 " s past the last run; in case it is wrong, what has expired "
            "since is hidden, and removed in %d s",
            whole_seconds(stop), CLOCK_PATIENCE_SECONDS);
    }
    pthread_mutex_unlock(&state.lock);
}

void clock_trust(void) {
    pthread_mutex_lock(&state.lock);
    int64_t uptime = look();
    state.origin = system_origin(&uptime);
    state.doubted_until = 0;
    state.unsure_until = 0;
    pthread_mutex_unlock(&state.lock);
}

static int64_t seconds_until(int64_t then, int64_t uptime) {
    return then > uptime ? (then - uptime - 1) / MICROSECONDS + 1 : 0;
}

clock_report clock_describe(void) {
    pthread_mutex_lock(&state.lock);
    int64_t uptime = look();
    clock_report report = state.history;
    report.seconds_to_follow = seconds_until(state.doubted_until, uptime);
    report.seconds_to_be_sure = seconds_until(state.unsure_until, uptime);
    pthread_mutex_unlock(&state.lock);
    return report;
}
