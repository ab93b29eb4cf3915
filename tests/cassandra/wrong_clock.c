/* For LD_PRELOAD: puts the time of day off by CLOCK_ERROR seconds. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifndef CLOCK_ERROR
#define CLOCK_ERROR 60
#endif

int clock_gettime(clockid_t which, struct timespec *now) { /* NOLINT(readability-inconsistent-*) */
    int failed = (int)syscall(SYS_clock_gettime, which, now);
    if (!failed && which == CLOCK_REALTIME)
        now->tv_sec += CLOCK_ERROR;
    return failed;
}

time_t time(time_t *out) { /* NOLINT(readability-inconsistent-*) */
    struct timespec now;
    (void)clock_gettime(CLOCK_REALTIME, &now);
    return out ? (*out = now.tv_sec) : now.tv_sec;
}
