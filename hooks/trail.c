/* Trails. Entering a plugin reads no clock and takes no lock: it numbers a frame, and the watchman
 * times how long it goes on seeing the same number. */
#include "hooks/trail.h"

#include "hooks/copies.h"
#include "hooks/logger.h"
#include "hooks/woven.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/queue.h>
#include <unistd.h>

enum { MOST_FRAMES = 16, ROUND_MILLISECONDS = 200, CRASH_STACK_BYTES = 64 * 1024 };

typedef struct frame {
    const weft_plugin *_Atomic plugin; /* NULL for the host's own call within around advice. */
    const char *_Atomic place;
    _Atomic uint64_t number; /* 0 if it is meant to last. */

    uint64_t seen_number; /* These are the watchman's. */
    int64_t seen_since;
    bool logged;
} frame;

typedef struct trail {
    LIST_ENTRY(trail) link;
    atomic_size_t depth;
    uint64_t calls;
    frame frames[MOST_FRAMES];
    void *crash_stack;
} trail;

static _Thread_local trail *own;
static pthread_key_t own_key;
static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static _Atomic int64_t timeout = INT64_MAX;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Over what follows. Takes no other. */
static pthread_cond_t closing = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, trail) trails;
static pthread_t watchman;
static bool watching;

static void trail_end(void *ended) {
    trail *self = ended;
    pthread_mutex_lock(&lock);
    LIST_REMOVE(self, link);
    pthread_mutex_unlock(&lock);
    if (self->crash_stack) {
        (void)sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
        free(self->crash_stack);
    }
    free(self);
    own = NULL;
}

static void make_key(void) {
    (void)pthread_key_create(&own_key, trail_end);
}

/* Also gives the thread a stack on which to report that its own has overflowed. */
__attribute__((cold)) static trail *trail_begin(void) {
    own = WEFT_NEW(trail, 1);
    stack_t present;
    if (sigaltstack(NULL, &present) == 0 && present.ss_flags & SS_DISABLE) {
        own->crash_stack = weft_allocated(malloc(CRASH_STACK_BYTES));
        (void)sigaltstack(&(stack_t){.ss_sp = own->crash_stack, .ss_size = CRASH_STACK_BYTES}, NULL);
    }
    pthread_once(&key_once, make_key);
    (void)pthread_setspecific(own_key, own);
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&trails, own, link);
    pthread_mutex_unlock(&lock);
    return own;
}

static inline void push(const weft_plugin *plugin, const char *place, bool timed) {
    trail *self = own ? own : trail_begin();
    size_t depth = atomic_load_explicit(&self->depth, memory_order_relaxed);
    if (depth < MOST_FRAMES) {
        frame *top = &self->frames[depth];
        atomic_store_explicit(&top->plugin, plugin, memory_order_release);
        atomic_store_explicit(&top->place, place, memory_order_release);
        atomic_store_explicit(&top->number, timed ? ++self->calls : 0, memory_order_release);
    }
    atomic_store_explicit(&self->depth, depth + 1, memory_order_release);
}

void plugin_enter(const weft_plugin *plugin, const char *place) {
    push(plugin, place, true);
}

void trail_enter_task(const weft_plugin *plugin, const char *name) {
    push(plugin, name, false);
}

void plugin_leave(void) {
    size_t depth = atomic_load_explicit(&own->depth, memory_order_relaxed);
    atomic_store_explicit(&own->depth, depth - 1, memory_order_release);
}

static size_t frames_in_use(const trail *self) {
    size_t depth = self->depth;
    return depth < MOST_FRAMES ? depth : MOST_FRAMES;
}

static const char *name_in(const frame *call) {
    const weft_plugin *plugin = call->plugin;
    return plugin ? plugin_name(plugin) : "the host";
}

/* Notes which frames are new, and returns the innermost that has hung: those outside wait for it. */
static frame *inspect(trail *self, int64_t now) {
    frame *hung = NULL;
    for (size_t i = 0, depth = frames_in_use(self); i < depth; i++) {
        frame *call = &self->frames[i];
        uint64_t number = call->number;
        if (number != call->seen_number) {
            call->seen_number = number;
            call->seen_since = now;
            call->logged = false;
        } else if (number && now - call->seen_since >= timeout) {
            hung = call;
        }
    }
    return hung;
}

static void describe(const frame *hung, int64_t now, weft_buf *out) {
    weft_buf_printf(out, "%s has been in %s for %.1f s", name_in(hung), hung->place,
                    (double)(now - hung->seen_since) / 1000);
}

bool trail_describe_hang(const char *name, weft_buf *out) {
    int64_t now = deadline_after(0);
    const frame *longest = NULL;
    pthread_mutex_lock(&lock);
    for (trail *each = LIST_FIRST(&trails); each; each = LIST_NEXT(each, link)) {
        const frame *hung = inspect(each, now);
        if (hung && (!name || strcmp(name, name_in(hung)) == 0) &&
            (!longest || hung->seen_since < longest->seen_since))
            longest = hung;
    }
    if (longest)
        describe(longest, now, out);
    pthread_mutex_unlock(&lock);
    return longest;
}

static void *watch(void *unused) {
    pthread_mutex_lock(&lock);
    while (watching) {
        int64_t now = deadline_after(0);
        for (trail *each = LIST_FIRST(&trails); each; each = LIST_NEXT(each, link)) {
            frame *hung = inspect(each, now);
            if (!hung || hung->logged)
                continue;
            weft_buf text = {0};
            describe(hung, now, &text);
            say(WEFT_ERROR, "a call hangs: %s", weft_buf_str(&text));
            weft_buf_free(&text);
            hung->logged = true;
        }
        deadline_wait(&closing, &lock, now + ROUND_MILLISECONDS);
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

void trail_set_timeout(int64_t milliseconds) {
    timeout = milliseconds;
}

void trail_forget(void) {
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
}

static struct {
    int number;
    const char *name;
    struct sigaction before;
} crashes[] = {{SIGSEGV, "SIGSEGV"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},
               {SIGILL, "SIGILL"},   {SIGABRT, "SIGABRT"}, {SIGTRAP, "SIGTRAP"}};

/* The trail knows nothing of a service, such as a sink, nor of a plugin's own threads. The stack does.
 * Reading it is not safe here, so it comes last, and an alarm ends the process if it sticks. */
static void name_the_code(const weft_plugin *named) {
    enum { MOST_ADDRESSES = 64, PATIENCE_SECONDS = 5 };
    void *addresses[MOST_ADDRESSES];
    const char *copy = NULL;
    (void)alarm(PATIENCE_SECONDS);
    Dl_info found;
    for (int i = 0, count = backtrace(addresses, MOST_ADDRESSES); i < count && !copy; i++)
        if (dladdr(addresses[i], &found) && copy_is_ours(found.dli_fname))
            copy = found.dli_fname;
    (void)alarm(0);
    if (copy && !(named && named->module->copy && strcmp(named->module->copy, copy) == 0))
        say_last_words(
            (const char *[]){"crash: the code that was running is in ", copy_original_name(copy), NULL});
}

/* Names the plugin, and leaves the rest to whoever had the signal before: a core dump, or a sanitizer. */
static void on_crash(int number, siginfo_t *info, void *context) {
    size_t i = 0, depth = own ? frames_in_use(own) : 0;
    while (crashes[i].number != number)
        i++;
    const frame *top = depth ? &own->frames[depth - 1] : NULL;
    if (top && top->plugin)
        say_last_words((const char *[]){"crash: ", crashes[i].name, " in plugin ", name_in(top), ", at ",
                                        top->place, NULL});
    else
        say_last_words((const char *[]){"crash: ", crashes[i].name, " outside any call of a plugin", NULL});
    (void)sigaction(number, &crashes[i].before, NULL);
    name_the_code(top ? top->plugin : NULL);
    if (info->si_code <= 0 || number == SIGTRAP) /* A fault comes again by itself. */
        (void)raise(number);
}

void trail_open(void) {
    (void)backtrace(&(void *){NULL}, 1); /* Its first call loads a library. */
    struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < WEFT_COUNT(crashes); i++)
        (void)sigaction(crashes[i].number, &action, &crashes[i].before);
    watching = true;
    thread_start(&watchman, "watchman", watch, NULL);
}

void trail_close(void) {
    pthread_mutex_lock(&lock);
    watching = false;
    pthread_cond_signal(&closing);
    pthread_mutex_unlock(&lock);
    (void)pthread_join(watchman, NULL);
    for (size_t i = 0; i < WEFT_COUNT(crashes); i++)
        (void)sigaction(crashes[i].number, &crashes[i].before, NULL);
}
