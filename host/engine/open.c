/* Reads the YAML's `storage` section, and opens the engine that it chooses. */
#include "host/engine/open.h"

#include "host/api/api.h"
#include "host/engine/embedded/embedded.h"
#include "host/store/store.h"

struct storage_settings {
    embedded_options embedded;
    bool sync_always;
};

static void read_embedded(const weft_node *section, storage_settings *settings, weft_arena *arena) {
    static const char *const syncs[] = {"always", "periodic", NULL};
    static const char *const partitioners[] = {"murmur3", "random", "byte_ordered", NULL};
    int chosen = config_api.choice(config_api.get(section, "partitioner"), partitioners, -1);
    settings->sync_always = config_api.choice(config_api.get(section, "sync"), syncs, 0) == 0;
    settings->embedded = (embedded_options){
        .path = weft_arena_str(arena, config_api.path(config_api.get(section, "path"), "data")),
        .partitioner = chosen < 0 ? NULL : partitioner_named(partitioners[chosen]),
        .cache_bytes =
            (size_t)config_api.bytes(config_api.get(section, "cache_size"), EMBEDDED_DEFAULT_CACHE),
    };
}

const storage_settings *storage_settings_read(const weft_node *root, weft_arena *arena) {
    static const char *const engines[] = {"embedded", NULL};
    const weft_node *section = config_api.get(root, "storage");
    storage_settings *settings = WEFT_ARENA_NEW(arena, storage_settings, 1);
    (void)config_api.choice(config_api.get(section, "engine"), engines, 0);
    read_embedded(section, settings, arena);
    return settings;
}

const char *storage_settings_difference(const storage_settings *running, const storage_settings *wanted) {
    if (strcmp(running->embedded.path, wanted->embedded.path) != 0)
        return "storage.path";
    if (running->sync_always != wanted->sync_always)
        return "storage.sync";
    if (running->embedded.partitioner != wanted->embedded.partitioner)
        return "storage.partitioner";
    return running->embedded.cache_bytes != wanted->embedded.cache_bytes ? "storage.cache_size" : NULL;
}

weft_status storage_open(const storage_settings *settings, weft_error *error) {
    engine *opened = NULL;
    WEFT_TRY(embedded_open(&settings->embedded, &opened, error));
    return store_open(opened, settings->sync_always, error);
}
