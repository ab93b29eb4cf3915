/* A module: one version of one .so, loaded once however many instances run it. The user's file is
 * never mapped; docs/reloading.md says why. One thread at a time uses these functions. */
#ifndef HOOKS_MODULE_H
#define HOOKS_MODULE_H

#include <sys/queue.h>
#include <weft/plugin.h>

typedef struct module {
    LIST_ENTRY(module) link;
    size_t holders;
    const char *path; /* The user's file, or "built in". */
    const char *copy; /* NULL for what is built in, or is a library of the system. */
    uint64_t hash;    /* Of the file's contents. */
    void *handle;
    const weft_descriptor *descriptor; /* NULL for a plain library. */
    weft_arena arena;
} module;

/* The plugins that `make WEAVE=static` links into the host. An unnamed one ends the table. */
typedef struct builtin_plugin {
    const char *name;
    const weft_descriptor *descriptor;
} builtin_plugin;

extern const builtin_plugin builtin_plugins[] __attribute__((weak));

typedef struct module_search {
    const char *config_folder;
    const char *plugin_dir;
    int64_t timeout; /* For the trial load, in milliseconds. */
} module_search;

/* Finds NAME.so in the plugin folder, or else among the plugins that ship with the host. */
weft_status module_open_plugin(const module_search *search, const char *name, module **opened,
                               weft_error *error);

/* Finds a file in the plugin folder, or else beside the YAML, or else as the system's loader does. */
weft_status module_open_library(const module_search *search, const char *name, module **opened,
                                weft_error *error);

/* The module that is loaded from this private copy, or NULL. For a crash, on any thread. */
const module *module_of_copy(const char *copy);

module *module_retain(module *self);
void module_release(module *self);

typedef struct module_offer {
    const char *name, *path;
} module_offer;

/* Lists the plugins that could be named, each name once, and returns how many. From any thread. */
size_t module_offers(const char *plugin_dir, module_offer **offers, weft_arena *arena);

/* The body of the trial process: loads a file where it stands, and judges its descriptor if any. */
weft_status module_try(const char *path, weft_error *error);

/* Forgets the resident modules, and removes the private copies. */
void modules_close(void);

#endif
