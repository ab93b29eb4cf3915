/* The handler of fatal signals. What is safe in one comes first; reading the stack is not. */
#include "hooks/crash.h"

#include "hooks/call_stack.h"
#include "hooks/copies.h"
#include "hooks/logger.h"
#include "hooks/woven.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <unistd.h>

enum { MOST_ADDRESSES = 48, PATIENCE_SECONDS = 15 };

static struct {
    int number;
    const char *name;
    struct sigaction before;
} crashes[] = {{SIGSEGV, "SIGSEGV"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},
               {SIGILL, "SIGILL"},   {SIGABRT, "SIGABRT"}, {SIGTRAP, "SIGTRAP"}};

static _Atomic pid_t reporter; /* The first thread to crash. */
static _Atomic pid_t host;     /* A child that a plugin forks has the same handlers. */

/* Names the plugin and its work, and holds the crash against it. Not one on its way out, which keeps no
 * host from serving. */
static void blame(call_site at, const char *cause, bool is_its_fault) {
    say_last_words((const char *[]){"crash: ", cause, " in plugin ", at.plugin->name, ", at ", at.place,
                                    at.table ? ", on table " : NULL, at.table, NULL});
    if (is_its_fault && strcmp(at.place, "stop") != 0 && strcmp(at.place, "destroy") != 0)
        quarantine_note_crash(instance_as_suspect(at.plugin), cause, at.place, at.table);
}

/* As addr2line takes it. */
static void say_frame(const void *address, const Dl_info *found) {
    char digits[2 * sizeof address + 1] = {0}, *first = digits + sizeof digits - 1;
    for (uintptr_t offset = (uintptr_t)address - (uintptr_t)found->dli_fbase; offset; offset >>= 4)
        *--first = "0123456789abcdef"[offset & 15];
    const char *file = found->dli_fname;
    say_last_words((const char *[]){"crash:   from ",
                                    copy_is_ours(file) ? copy_original_name(file) : basename(file), "+0x",
                                    first, found->dli_sname ? " in " : NULL, found->dli_sname, NULL});
}

/* The stack of calls knows nothing of a service, such as a sink, nor of a plugin's own threads. A backtrace
 * does. */
static void read_stack(const weft_plugin *named, const char *cause, bool is_a_fault) {
    static void *addresses[MOST_ADDRESSES];
    static Dl_info found[MOST_ADDRESSES];
    const char *copy = NULL;
    int count = backtrace(addresses, MOST_ADDRESSES);
    for (int i = 0; i < count; i++)
        if (dladdr(addresses[i], &found[i]) && !copy && copy_is_ours(found[i].dli_fname))
            copy = found[i].dli_fname;
    if (copy && !(named && named->module->copy && strcmp(named->module->copy, copy) == 0))
        say_last_words(
            (const char *[]){"crash: the code that was running is in ", copy_original_name(copy), NULL});
    for (int i = 0; i < count; i++)
        if (found[i].dli_fname)
            say_frame(addresses[i], &found[i]);
    const module *code = copy && !named && is_a_fault ? module_of_copy(copy) : NULL;
    if (code)
        quarantine_note_crash((suspect){ANY_INSTANCE, code->hash, code->hash}, cause, "a thread of its own",
                              NULL);
}

/* One death counts once: other threads that crash meanwhile wait for it. An alarm ends a report that
 * sticks. */
static void report(const char *cause, bool is_a_fault) {
    pid_t first = 0;
    if (getpid() != host)
        return;
    if (!atomic_compare_exchange_strong(&reporter, &first, gettid())) {
        for (unsigned left = first == gettid() ? 0 : PATIENCE_SECONDS; left;)
            left = sleep(left);
        return;
    }
    (void)alarm(PATIENCE_SECONDS);
    call_site at = call_stack_top();
    if (at.plugin)
        blame(at, cause, is_a_fault);
    else
        say_last_words((const char *[]){"crash: ", cause, " outside any call of a plugin", NULL});
    read_stack(at.plugin, cause, is_a_fault);
    (void)alarm(0);
}

/* Leaves the rest to whoever had the signal before: a core dump, or a sanitizer. */
static void on_crash(int number, siginfo_t *info, void *context) {
    size_t i = 0;
    while (crashes[i].number != number)
        i++;
    bool was_sent = info->si_code <= 0;
    report(crashes[i].name, !was_sent || info->si_pid == getpid());
    (void)sigaction(number, &crashes[i].before, NULL);
    if (was_sent || number == SIGTRAP) /* A fault comes again by itself. */
        (void)raise(number);
}

/* A plugin that calls exit ends the host as surely, and must not pass for a clean stop. */
static void on_exit_called(void) {
    if (getpid() != host || !call_stack_top().plugin)
        return;
    report("exit", true);
    _exit(EXIT_FAILURE);
}

void crashes_catch(void) {
    (void)backtrace(&(void *){NULL}, 1); /* Its first call loads a library. */
    if (!atomic_exchange(&host, getpid()))
        (void)atexit(on_exit_called);
    struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < WEFT_COUNT(crashes); i++)
        (void)sigaction(crashes[i].number, &action, &crashes[i].before);
}

void crashes_uncatch(void) {
    for (size_t i = 0; i < WEFT_COUNT(crashes); i++)
        (void)sigaction(crashes[i].number, &crashes[i].before, NULL);
}
