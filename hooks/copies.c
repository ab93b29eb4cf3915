/* Private copies. They stay on disk while they are loaded, which debuggers and core dumps need, in a
 * folder that the process keeps locked, so that the next one can tell what a crash left behind. */
#include "hooks/copies.h"

#include "hooks/program.h"
#include "hooks/thread.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char prefix[] = "weft-plugins-";
static char folder[PATH_MAX];
static int folder_lock = -1;

/* Closes `opened`, which is the folder `name` in `parent`. */
static void remove_folder(int parent, const char *name, int opened) {
    DIR *listing = weft_allocated(fdopendir(opened));
    for (const struct dirent *entry; (entry = readdir(listing));)
        (void)unlinkat(opened, entry->d_name, 0);
    (void)unlinkat(parent, name, AT_REMOVEDIR);
    (void)closedir(listing);
}

/* A folder without the mark is spared: its maker may be about to lock it. */
static void remove_if_abandoned(int parent, const char *name) {
    int opened = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (opened < 0)
        return;
    struct stat facts;
    if (fstat(opened, &facts) == 0 && facts.st_uid == geteuid() &&
        faccessat(opened, "locked", F_OK, 0) == 0 && flock(opened, LOCK_EX | LOCK_NB) == 0)
        remove_folder(parent, name, opened);
    else
        (void)close(opened);
}

static void sweep(const char *temporary) {
    DIR *listing = opendir(temporary);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (strncmp(entry->d_name, prefix, strlen(prefix)) == 0)
            remove_if_abandoned(dirfd(listing), entry->d_name);
    (void)closedir(listing);
}

static weft_status make_folder(weft_error *error) {
    const char *temporary = temporary_folder();
    sweep(temporary);
    (void)snprintf(folder, sizeof folder, "%s/%sXXXXXX", temporary, prefix);
    folder_lock = mkdtemp(folder) ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder_lock < 0)
        return weft_fail(error, WEFT_FAILED,
                         "cannot make a folder for its private copy in %s: %s (set TMPDIR)", temporary,
                         strerror(errno));
    if (flock(folder_lock, LOCK_EX) == 0)
        (void)mknodat(folder_lock, "locked", S_IFREG | 0600, 0);
    return WEFT_OK;
}

void copies_close(void) {
    if (folder_lock >= 0)
        remove_folder(AT_FDCWD, folder, folder_lock);
    folder_lock = -1;
}

bool copy_is_ours(const char *path) {
    return strstr(path, prefix);
}

const char *copy_original_name(const char *copy) {
    const char *name = basename(copy), *dash = strchr(name, '-');
    return dash ? dash + 1 : name;
}

weft_status copy_write(const char *original, weft_bytes contents, const char **copy, weft_arena *arena,
                       weft_error *error) {
    static size_t made;
    if (folder_lock >= 0 && access(folder, F_OK) != 0) /* Something has tidied the temporary folder. */
        copies_close();
    if (folder_lock < 0)
        WEFT_TRY(make_folder(error));
    const char *path = weft_arena_printf(arena, "%s/%zu-%s", folder, ++made, basename(original));
    FILE *file = fopen(path, "wbxe");
    bool written = file && fwrite(contents.data, 1, contents.len, file) == contents.len;
    if (file && fclose(file) == 0 && written) {
        *copy = path;
        return WEFT_OK;
    }
    weft_error_set(error, WEFT_FAILED, "cannot write its private copy %s: %s", path, strerror(errno));
    (void)unlink(path);
    return WEFT_FAILED;
}

/* Returns 0, or the reason for failing. */
static int spawn_trial(const char *copy, int output, pid_t *child) {
    /* By name if it can be, since under valgrind /proc/self/exe is valgrind. */
    const char *binary = access(program_path(), X_OK) == 0 ? program_path() : "/proc/self/exe";
    const char *arguments[] = {"weft", "check", "--load", copy, NULL};
    posix_spawn_file_actions_t actions;
    (void)posix_spawn_file_actions_init(&actions);
    (void)posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    (void)posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    int failure = posix_spawn(child, binary, &actions, NULL, (char *const *)arguments, environ);
    (void)posix_spawn_file_actions_destroy(&actions);
    return failure;
}

/* Keeps the beginning of what the child says. False if the time ran out before it had done. */
static bool hear_out(int input, int64_t deadline, weft_buf *said) {
    enum { MOST_HEARD = 1024 * 1024 };
    for (int64_t left; (left = deadline - deadline_after(0)) > 0;) {
        if (poll(&(struct pollfd){input, POLLIN, 0}, 1, left < INT_MAX ? (int)left : INT_MAX) <= 0)
            continue;
        char piece[512];
        ssize_t got = read(input, piece, sizeof piece);
        if (got <= 0)
            return true;
        if (said->len < MOST_HEARD)
            weft_buf_add(said, weft_bytes_of(piece, (size_t)got));
    }
    return false;
}

static weft_status judge_trial(pid_t child, int input, int64_t timeout, weft_error *error) {
    weft_buf said = {0};
    bool ended = hear_out(input, deadline_after(timeout), &said);
    if (!ended)
        (void)kill(child, SIGKILL);
    int outcome = 0;
    (void)TEMP_FAILURE_RETRY(waitpid(child, &outcome, 0));
    const char *words = weft_buf_str(&said);
    if (!ended)
        weft_error_set(error, WEFT_CONFIG, "a trial load had not finished after %.0f s",
                       (double)timeout / 1000);
    else if (WIFSIGNALED(outcome))
        weft_error_set(error, WEFT_CONFIG,
                       "a trial load crashed (%s): the file is damaged, or a constructor is faulty",
                       strsignal(WTERMSIG(outcome)));
    else if (strstr(words, TRIAL_PASSED) && WEXITSTATUS(outcome) == 0)
        error = NULL;
    else if (strncmp(words, TRIAL_FAILED, strlen(TRIAL_FAILED)) == 0)
        weft_error_set(error, WEFT_CONFIG, "%.*s", (int)(strcspn(words, "\n") - strlen(TRIAL_FAILED)),
                       words + strlen(TRIAL_FAILED));
    else
        weft_error_set(error, WEFT_CONFIG, "a trial load ended its process with status %d: %s",
                       WEXITSTATUS(outcome), words);
    weft_buf_free(&said);
    return error ? WEFT_CONFIG : WEFT_OK;
}

weft_status copy_try(const char *copy, int64_t timeout, weft_error *error) {
    enum { SHORTEST_TIMEOUT = 5000 }; /* It includes starting the binary. */
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return weft_fail(error, WEFT_FAILED, "cannot start a trial load: %s", strerror(errno));
    pid_t child;
    int failure = spawn_trial(copy, ends[1], &child);
    (void)close(ends[1]);
    weft_status status =
        failure ? weft_fail(error, WEFT_FAILED, "cannot start a trial load: %s", strerror(failure))
                : judge_trial(child, ends[0], timeout > SHORTEST_TIMEOUT ? timeout : SHORTEST_TIMEOUT, error);
    (void)close(ends[0]);
    return status;
}
