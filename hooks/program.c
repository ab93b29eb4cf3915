/* Everything is found from the binary, so that a prefix can be moved. */
#include "hooks/program.h"

#include <libgen.h>
#include <limits.h>
#include <pthread.h>

static char program[PATH_MAX];

static void find_program(void) {
    static const char link[] = "/proc/self/exe";
    if (!realpath(link, program))
        memcpy(program, link, sizeof link);
}

const char *program_path(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_program);
    return program;
}

const char *program_folder(weft_arena *arena) {
    return dirname((char *)weft_arena_str(arena, program_path()));
}

const char *program_companion(const char *installed, const char *built, weft_arena *arena) {
    const char *beside = program_folder(arena), *last = strrchr(beside, '/');
    if (strcmp(last, "/bin") == 0)
        return weft_arena_printf(arena, "%.*s/%s", (int)(last - beside), beside, installed);
    return weft_arena_printf(arena, "%s/%s", beside, built);
}

const char *temporary_folder(void) {
    const char *chosen = getenv("TMPDIR");
    return chosen && *chosen ? chosen : "/tmp";
}
