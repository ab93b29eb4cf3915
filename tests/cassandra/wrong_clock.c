/* For LD_PRELOAD: puts the time of day off by CLOCK_ERROR seconds. Where the environment names a CLOCK_FILE,
 * two 64-bit numbers in that take its place and can be changed meanwhile: the error, and how many seconds the
 * machine has slept through. */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifndef CLOCK_ERROR
#define CLOCK_ERROR 60
#endif

static const volatile struct setting { int64_t error, slept; } fixed = {CLOCK_ERROR, 0}, *setting = &fixed;

__attribute__((constructor)) static void map_file(void) {
    const char *path = getenv("CLOCK_FILE");
    if (path)
        setting = mmap(NULL, sizeof *setting, PROT_READ, MAP_SHARED, open(path, O_RDONLY | O_CLOEXEC), 0);
}

int clock_gettime(clockid_t which, struct timespec *now) { /* NOLINT(readability-inconsistent-*) */
    int failed = (int)syscall(SYS_clock_gettime, which, now);
    if (!failed && which == CLOCK_REALTIME)
        now->tv_sec += setting->error;
    if (!failed && (which == CLOCK_REALTIME || which == CLOCK_BOOTTIME))
        now->tv_sec += setting->slept;
    return failed;
}

time_t time(time_t *out) { /* NOLINT(readability-inconsistent-*) */
    struct timespec now;
    (void)clock_gettime(CLOCK_REALTIME, &now);
    return out ? (*out = now.tv_sec) : now.tv_sec;
}
