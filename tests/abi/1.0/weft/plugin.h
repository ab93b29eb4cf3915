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
 * Caveats
 *
 * - Keep no mutable globals. A file can have several instances, and in a reload an instance and its
 *   successor are both alive, each advising the statements of its own generation.
 * - Advice, functions, commands and status tables run on many threads at once. They may block, but
 *   write advice holds up its partition meanwhile. Host functions are thread-safe.
 * - Hold no lock that your advice takes while you make, rename, empty or drop a derived table, clear
 *   a gap or backfill: those calls wait for writes and schema changes, and so for your advice.
 * - A handle or value passed to a callback lives until the callback returns. Types, tables and
 *   columns found through a table are the exception: they never change and are never freed.
 * - The host copies each struct that you register, but not what it points to, which must last until
 *   `destroy`. A struct that begins with `size` may grow: set that field to its sizeof.
 * - Values are CQL wire bytes: big-endian numbers, and UTF-8 that may hold NULs and ends with none.
 * - The host runs a private copy of the .so, so $ORIGIN finds nothing: link your own helpers
 *   statically. Leave no thread or thread-key destructor behind at `stop`, and do no one-way
 *   teardown of a shared library, such as OPENSSL_cleanup.
 *
 * A reload, in order. An instance whose file, settings and required services are unchanged sees
 * none of it.
 *
 *     new configure, new check     a mistake here ends the reload, and nothing has changed
 *     old tasks are cancelled and joined; commands and schema changes wait
 *     new start
 *     the swap                     statements that begin from here on run the new advice
 *     the old generation drains
 *     old stop, old destroy
 *     new tasks begin
 */
#ifndef WEFT_PLUGIN_H
#define WEFT_PLUGIN_H

#include <weft/advice.h>
#include <weft/api.h>
#include <weft/around.h>
#include <weft/command.h>
#include <weft/config.h>
#include <weft/function.h>
#include <weft/instance.h>
#include <weft/query.h>
#include <weft/storage.h>
#include <weft/table.h>
#include <weft/value.h>
#include <weft/watch.h>

#define WEFT_MAGIC 0x57454654U /* "WEFT" */

enum weft_plugin_flags {
    /* Never unmap the file, for code that cannot avoid leaving a thread or destructor behind. */
    WEFT_PLUGIN_RESIDENT = 1 << 0,
    /* It compiles expressions, so restart it whenever a function is added, removed or replaced. */
    WEFT_PLUGIN_USES_FUNCTIONS = 1 << 1,
    /* It stores nothing and is about its own process, so start it on every host of a cluster.
     * Other plugins are configured on every host and started on the one that takes the writes. */
    WEFT_PLUGIN_EVERY_HOST = 1 << 2,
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

    /* Opens what the instance needs, before any of its advice runs. It is too late to refuse the
     * reload: an instance that fails here is left out, and status says why. */
    weft_status (*start)(void *self, weft_error *error);

    /* Undoes a successful `start`. No advice, command or task of the instance is running. */
    void (*stop)(void *self);

    /* Frees `self`. The host takes back all registrations, tasks, logs and watches itself. */
    void (*destroy)(void *self);

    /* Fails while something needs a person, which makes `weft status` exit with 1. Called from any
     * thread between `start` and `stop`. */
    weft_status (*health)(void *self, weft_error *error);
} weft_descriptor;

/* The one exported symbol. A build that links plugins into the host gives each its own name. */
#ifndef WEFT_DESCRIPTOR
#define WEFT_DESCRIPTOR weft_plugin_descriptor
#endif

#define WEFT_PLUGIN(...)                                                                                     \
    __attribute__((visibility("default")))                                                                   \
    const weft_descriptor WEFT_DESCRIPTOR = {.magic = WEFT_MAGIC,                                            \
                                             .abi_major = WEFT_ABI_MAJOR,                                    \
                                             .abi_minor = WEFT_ABI_MINOR,                                    \
                                             .size = sizeof(weft_descriptor),                                \
                                             .api = &weft,                                                   \
                                             __VA_ARGS__}

#endif
