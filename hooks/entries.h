/* The YAML's `plugins` and `functions`, read into one list of entries. */
#ifndef HOOKS_ENTRIES_H
#define HOOKS_ENTRIES_H

#include "hooks/woven.h"

typedef struct entry {
    const char *name; /* Of the instance. */
    const char *file; /* The plugin's name, or a function's library. */
    bool is_function;
    const weft_node *file_node;
    const weft_node *settings; /* NULL for a provider that no entry names. */
    const weft_node *pointcut_node;
    pointcut pointcut;
    uint64_t hash; /* Of the settings and the pointcut. */

    /* The draft's. */
    bool opened, resolving;
    module *module;
    const char *failure; /* Why there is no module. */
    weft_plugin *instance;
} entry;

typedef struct entries {
    entry **items;
    size_t count;
} entries;

/* Reads the enabled entries into `arena`; and the disabled ones, the folder and the timeout into `next`. */
entries entries_read(generation *next, weft_arena *arena);

entry *entries_find(entries list, const char *name);

/* Reports a scalar that cannot be the name of a plugin or an instance, and returns NULL for it. */
const char *entry_name(const weft_node *node);

#endif
