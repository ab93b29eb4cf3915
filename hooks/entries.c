/* Reading the host's own keys of the YAML's entries. */
#include "hooks/entries.h"

#include <ctype.h>

enum { MOST_ENTRIES = 256 };

entry *entries_find(entries list, const char *name) {
    for (size_t i = 0; i < list.count; i++)
        if (strcmp(list.items[i]->name, name) == 0)
            return list.items[i];
    return NULL;
}

weft_status plugin_name_check(const char *name, weft_error *error) {
    if (strlen(name) > 3 && strcmp(name + strlen(name) - 3, ".so") == 0)
        return weft_fail(error, WEFT_CONFIG, "name a plugin without its .so");
    if (!is_plain_name(name, "-"))
        return weft_fail(error, WEFT_CONFIG, "\"%s\" cannot be a name: use up to %d letters, digits, _ and -",
                         name, LONGEST_NAME);
    if (strcmp(name, "weft") == 0 || strcmp(name, "host") == 0)
        return weft_fail(error, WEFT_CONFIG, "the name \"%s\" is the host's own", name);
    return WEFT_OK;
}

const char *entry_name(const weft_node *node) {
    const char *name = config_api.text(node, NULL);
    weft_error error;
    if (!name || plugin_name_check(name, &error) == WEFT_OK)
        return name;
    config_api.mistake(node, "%s", error.message);
    return NULL;
}

/* A list of texts, or one alone. An empty list would select everything, which nobody means by it. */
static const char *const *read_texts(const weft_node *node, size_t *count, weft_arena *arena) {
    bool alone = config_api.kind(node) == WEFT_SCALAR;
    *count = alone ? 1 : config_api.count(node, WEFT_SEQUENCE);
    if (!*count && config_api.kind(node) == WEFT_SEQUENCE)
        config_api.mistake(node,
                           "this list is empty: leave it out to select everything, or set enabled: false");
    const char **texts = WEFT_ARENA_NEW(arena, const char *, *count);
    for (size_t i = 0; i < *count; i++) {
        const weft_node *item = alone ? node : config_api.item(node, i);
        if (config_api.kind(item) == WEFT_ABSENT)
            config_api.mistake(item, "a name is missing here");
        texts[i] = config_api.text(item, "*");
    }
    return texts;
}

static pointcut read_pointcut(const weft_node *node, weft_arena *arena) {
    pointcut cut = {0};
    const weft_node *tables = config_api.get(node, "tables");
    cut.tables = read_texts(tables, &cut.table_count, arena);
    cut.columns = read_texts(config_api.get(node, "columns"), &cut.column_count, arena);
    for (size_t i = 0; i < cut.table_count; i++)
        if (!strpbrk(cut.tables[i], ".*?["))
            config_api.mistake(config_api.item(tables, i) ? config_api.item(tables, i) : tables,
                               "\"%s\" matches no table: write KEYSPACE.%s, or \"*.%s\"", cut.tables[i],
                               cut.tables[i], cut.tables[i]);
    return cut;
}

static void add(entries *list, entry read, weft_arena *arena) {
    read.hash = node_hash(read.settings, 0);
    entry *added = memcpy(weft_arena_alloc(arena, sizeof read), &read, sizeof read);
    WEFT_ARENA_PUSH(arena, list->items, list->count, added);
}

static void read_plugin(const weft_node *node, generation *next, entries *list, weft_arena *arena) {
    if (config_api.kind(node) != WEFT_MAPPING) {
        config_api.mistake(node, "each plugin must be a mapping, as in `- name: index`");
        return;
    }
    entry read = {.settings = node, .file_node = node_take(node, "name")};
    const weft_node *as = node_take(node, "as");
    bool enabled = config_api.boolean(node_take(node, "enabled"), true);
    read.pointcut_node = node_take(node, "pointcut");
    read.pointcut = read_pointcut(read.pointcut_node, arena);
    read.file = entry_name(read.file_node);
    read.name = as ? entry_name(as) : read.file;
    if (!read.file_node)
        config_api.mistake(node, "the key \"name\" is missing");
    bool named = read.file && read.name, taken = named && enabled && entries_find(*list, read.name);
    if (taken)
        config_api.mistake(as ? as : read.file_node,
                           "there is already an instance called %s: give this one another name with `as`",
                           read.name);
    if (named && enabled && !taken) {
        add(list, read, arena);
        return;
    }
    if (named && !enabled)
        WEFT_ARENA_PUSH(&next->arena, next->disabled, next->disabled_count,
                        (disabled_entry){read.name, read.file});
    node_accept(node);
}

static void read_function(const weft_node *key, const weft_node *node, entries *list, weft_arena *arena) {
    const char *written = config_api.text(key, "");
    char *name = (char *)weft_arena_printf(arena, "%s()", written);
    for (char *at = name; *at; at++) /* As CQL does. */
        *at = (char)tolower((unsigned char)*at);
    entry read = {
        .name = name, .is_function = true, .settings = node, .file_node = config_api.need(node, "library")};
    read.file = config_api.text(read.file_node, NULL);
    if (!is_plain_name(written, "") || !isalpha((unsigned char)*written))
        config_api.mistake(
            key, "\"%s\" cannot be a function's name: use a letter, then letters, digits and _", written);
    else if (entries_find(*list, name))
        config_api.mistake(key, "there is already a function %s: case does not count", name);
    else if (read.file) {
        add(list, read, arena);
        return;
    }
    node_accept(node);
}

static size_t count_within_limit(const weft_node *node, weft_node_kind kind) {
    size_t count = config_api.count(node, kind);
    if (count <= MOST_ENTRIES)
        return count;
    config_api.mistake(node, "there are more entries here than the limit of %d", MOST_ENTRIES);
    node_accept(node);
    return 0;
}

entries entries_read(generation *next, weft_arena *arena) {
    const weft_node *root = document_root(next->document), *timeout = config_api.get(root, "plugin_timeout");
    next->plugin_dir =
        document_path(next->document, config_api.text(config_api.get(root, "plugin_dir"), "plugins"));
    next->timeout = config_api.milliseconds(timeout, DEFAULT_TIMEOUT);
    if (!next->timeout)
        config_api.mistake(timeout, "plugin_timeout must be more than 0");

    entries list = {0};
    const weft_node *plugins = config_api.get(root, "plugins"),
                    *functions = config_api.get(root, "functions");
    for (size_t i = 0, count = count_within_limit(plugins, WEFT_SEQUENCE); i < count; i++)
        read_plugin(config_api.item(plugins, i), next, &list, arena);
    for (size_t i = 0, count = count_within_limit(functions, WEFT_MAPPING); i < count; i++)
        read_function(config_api.key(functions, i), config_api.item(functions, i), &list, arena);
    return list;
}
