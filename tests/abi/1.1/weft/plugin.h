/* Weft's plugin interface. Include this header, link nothing, and export one descriptor:
 *
 *     static weft_status refuse(void *self, weft_mutation *mutation, weft_error *error) {
 *         return weft_fail(error, WEFT_INVALID, "closed for stocktaking");
 *     }
 *
 *     static void *configure(weft_plugin *plugin, const weft_node *settings) {
 *         weft->advise->mutation_pre(plugin, refuse, 0);
 *         return NULL;
 *     }
 *
 *     WEFT_PLUGIN(.version = "1.0", .configure = configure);
 *
 * These rules hold for every function, unless its comment says otherwise.
 *
 * Owners and lifetimes
 *
 * - A handle or value passed to a callback is the host's, and lives until the callback returns. What
 *   a host function returns from a handle is borrowed, and lives as long as that handle. Tables, with
 *   their names, columns and types, never change and are never freed.
 * - A function that takes an arena puts its result there, and one that takes a weft_buf appends to
 *   it. You own both. Never give free() anything of the host's.
 * - The host borrows your arguments for the call. It copies a struct that you register, but not what
 *   that points to, which must last until `destroy`.
 *
 * Errors
 *
 * - A function that returns no weft_status, and whose comment names no NULL, cannot fail. Pass NULL
 *   only where a comment allows it. Running out of memory ends the process.
 * - Fail with `return weft_fail(error, ...)`, or pass on a host function's status and error.
 * - A registration that is unfit, such as one without its `size`, is a mistake that refuses the YAML.
 *
 * Threads
 *
 * - Advice, functions, commands and status tables run on many threads at once. They may block, but
 *   write advice holds up its partition meanwhile. Any thread may call a host function, but a handle
 *   passed to a callback is for that callback's thread.
 * - Keep no mutable globals. A file can have several instances, and in a reload an instance and its
 *   successor are both alive, each advising the statements of its own generation.
 * - Hold no lock that your advice takes while you make, rename, empty or drop a derived table, clear
 *   a gap or backfill: those calls wait for writes and schema changes, and so for your advice.
 *
 * Values and loading
 *
 * - Values are CQL wire bytes: big-endian numbers, and UTF-8 that may hold NULs and ends with none.
 * - The host runs a private copy of the .so, so $ORIGIN finds nothing: link your own helpers
 *   statically. Leave no thread or thread-key destructor behind at `stop`, and do no one-way
 *   teardown of a shared library, such as OPENSSL_cleanup.
 *
 * Later releases
 *
 * - A struct that begins with `size` may grow at its end: set that field to its sizeof, and leave
 *   the fields that you do not use zero. So may one marked "May grow", which only the host makes.
 *   All other structs are fixed for good, and a new need gets a new function.
 * - Any enum may gain values, and the host new join points. Give each switch a default.
 *
 * A reload, in order. An instance whose file, settings and required services are unchanged sees
 * none of it.
 *
 *     new configure, new check     a mistake here ends the reload, and nothing has changed
 *     old tasks are cancelled and joined; commands and schema changes wait
 *     new start                    a failure here ends the reload, and the old tasks are run again
 *     the swap                     statements that begin from here on run the new advice
 *     the old generation drains
 *     old stop, old destroy
 *     new tasks begin
 *
 * If a reload ends after an instance's successor has started, the successor is stopped and the instance
 * is replaced by a new one with the old file and settings.
 *
 * While an instance is not running, because it did not start or is quarantined for crashing, the host
 * refuses the requests that its pointcut selects and that it could have refused or changed: by
 * mutation.pre, row.pre, batch.judge, read.pre, read.row, schema.pre or query.plan advice, or by advice
 * around those or engine.read, engine.write or engine.schema. Its other advice just misses what happens.
 */
#ifndef WEFT_PLUGIN_H
#define WEFT_PLUGIN_H

#include <weft/advice.h>
#include <weft/api.h>
#include <weft/around.h>
#include <weft/cells.h>
#include <weft/command.h>
#include <weft/config.h>
#include <weft/function.h>
#include <weft/instance.h>
#include <weft/query.h>
#include <weft/reading.h>
#include <weft/request.h>
#include <weft/session.h>
#include <weft/storage.h>
#include <weft/table.h>
#include <weft/value.h>
#include <weft/watch.h>
#include <weft/write.h>

#define WEFT_MAGIC 0x57454654U /* "WEFT" */

enum weft_plugin_flags {
    /* Never unmap the file, for code that cannot avoid leaving a thread or destructor behind. */
    WEFT_PLUGIN_RESIDENT = 1 << 0,
    /* It compiles expressions, so restart it whenever a function is added, removed or replaced. */
    WEFT_PLUGIN_USES_FUNCTIONS = 1 << 1,
    /* It stores nothing and is about its own process, so start it on every host of a cluster.
     * Other plugins are configured on every host and started on the one that takes the writes. */
    WEFT_PLUGIN_EVERY_HOST = 1 << 2,
    /* It guards nothing, or catches up through a watch, so refuse no request while it is not running.
     * It starts after the plugins that lack this flag. Since ABI 1.1. */
    WEFT_PLUGIN_OPTIONAL = 1 << 3,
    /* It mends what it keeps when a watch is in doubt, so give it no gap for that: see watch.h. Since 1.1. */
    WEFT_PLUGIN_MENDS = 1 << 4,
};

/* Every callback but `configure` is optional. They are called one at a time, except `health`. */
typedef struct weft_descriptor {
    uint32_t magic;
    uint16_t abi_major;
    uint16_t abi_minor;
    size_t size;
    const weft_api **api;

    const char *version; /* The plugin's own, for status. */
    uint32_t flags;      /* weft_plugin_flags */

    /* Reads `settings`, the plugin's YAML entry less the host's keys, and registers advice,
     * functions, commands and services. Returns the `self` that every other callback receives.
     * It has no side effects and touches no table or storage, since `weft check` runs it too. It
     * fails by reporting mistakes through weft->config, and `destroy` is still called. */
    void *(*configure)(weft_plugin *plugin, const weft_node *settings);

    /* Holds the settings against tables and functions, once every plugin is configured, and reports
     * through weft->config. It has no side effects. `weft check` without a server knows no tables.
     * When a host starts, these mistakes are only logged: the schema may have moved on. */
    void (*check)(void *self);

    /* Opens what the instance needs, before any of its advice, commands or status tables run. An
     * instance that fails here, or outlasts `plugin_timeout`, refuses a reload. When the host is
     * starting or taking the lead it is left out, status says why, and the next reload tries a new one.
     * After a failure it is not stopped. A host that stands by runs only `check`. */
    weft_status (*start)(void *self, weft_error *error);

    /* Undoes a successful `start`. No advice, command or task of the instance is running. */
    void (*stop)(void *self);

    /* Frees `self`. The host takes back all registrations, tasks, logs and watches itself. */
    void (*destroy)(void *self);

    /* Fails while something needs a person, which makes `weft status` exit with 1. Called from any
     * thread between `start` and `stop`. */
    weft_status (*health)(void *self, weft_error *error);
} weft_descriptor;

/* Defines the one exported symbol, from designated initializers of `version` and what follows it. */
#define WEFT_PLUGIN(...)                                                                                     \
    __attribute__((visibility("default")))                                                                   \
    const weft_descriptor weft_plugin_descriptor = {.magic = WEFT_MAGIC,                                     \
                                                    .abi_major = WEFT_ABI_MAJOR,                             \
                                                    .abi_minor = WEFT_ABI_MINOR,                             \
                                                    .size = sizeof(weft_descriptor),                         \
                                                    .api = &weft,                                            \
                                                    __VA_ARGS__}

#endif
