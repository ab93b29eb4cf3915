/* The plugin's YAML: reading it, and holding it against the tables. */
#include "mirror.h"
#include "trigger.h"

enum { LONGEST_NAME = 48, LEAST_LOG_LIMIT = 4096, LARGEST_BATCH = 100000 };

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

static const trigger_settings defaults = {
    .batch = 1000, .log_limit = 4ULL << 30, .when_full = WHEN_FULL_BY_SINK, .verify_every = 60000};

/* The settings that a trigger takes from the plugin's entry unless it has its own. */
static trigger_settings read_inherited(const weft_node *node, trigger_settings settings) {
    static const char *const policies[] = {
        [WHEN_FULL_RESYNC] = "resync", [WHEN_FULL_REFUSE] = "refuse", NULL};
    const struct weft_config_api *config = weft->config;
    const weft_node *limit = config->get(node, "log_limit");
    settings.log_limit = (uint64_t)config->bytes(limit, (int64_t)settings.log_limit);
    if (limit && settings.log_limit < LEAST_LOG_LIMIT)
        config->mistake(limit, "log_limit must be at least 4KB");
    settings.when_full =
        (when_full)config->choice(config->get(node, "when_full"), policies, settings.when_full);
    settings.batch =
        (size_t)config->integer(config->get(node, "batch"), 1, LARGEST_BATCH, (int64_t)settings.batch);
    settings.verify_every = config->milliseconds(config->get(node, "verify_every"), settings.verify_every);
    return settings;
}

/* Reads "keyspace.table" as CQL does. False if it has no keyspace. */
static bool split_table_name(const char *written, const char **keyspace, const char **table,
                             weft_arena *arena) {
    weft_buf read = {0};
    weft_name_read(written, &read);
    char *rest = NULL;
    const char *first = strtok_r((char *)weft_arena_take(arena, &read).data, ". ", &rest);
    const char *second = first ? strtok_r(NULL, ". ", &rest) : NULL;
    if (second) {
        *keyspace = first;
        *table = second;
    }
    return second != NULL;
}

static void read_columns(trigger *self, const weft_node *entry) {
    trigger_settings *settings = &self->settings;
    settings->columns_node = weft->config->get(entry, "columns");
    if (!settings->columns_node)
        return;
    settings->column_count = weft->config->count(settings->columns_node, WEFT_SEQUENCE);
    settings->columns = WEFT_ARENA_NEW(&self->arena, const char *, settings->column_count + 1);
    for (size_t i = 0; i < settings->column_count; i++)
        settings->columns[i] = weft->config->text(weft->config->item(settings->columns_node, i), "");
}

/* The first thing that a sink must have and has not, or NULL. */
static const char *lacking_from(const weft_sink *sink) {
    const weft_sql_dialect *sql = sink->sql;
    if (!sink->size)
        return "its size";
    if (!sink->configure)
        return "configure";
    if (!sql)
        return sink->apply ? NULL : "apply";
    bool whole = sql->begin && sql->column_names && sql->type_name && sql->given && sql->run &&
                 sql->longest_name >= MIRROR_LONGEST_NAME && !sql->add_search == !sql->drop_search &&
                 !sql->column_types == !sql->suits && !sql->add_guard == !sql->find_guard;
    return whole ? NULL : "a part of its dialect";
}

/* A copy of a struct that begins with its size, in which the fields of later releases are zeros. */
static void *widened(const size_t *theirs, size_t our_size, weft_arena *arena) {
    void *ours = memset(weft_arena_alloc(arena, our_size), 0, our_size);
    return memcpy(ours, theirs, *theirs < our_size ? *theirs : our_size);
}

static const weft_sink *require_sink(trigger *self, const weft_node *name, void **provider) {
    const weft_sink *given =
        weft->service->require(self->plugin, name, WEFT_SINK_SERVICE, WEFT_SINK_VERSION, provider);
    if (!given)
        return NULL;
    weft_sink *sink = widened(&given->size, sizeof *sink, &self->arena);
    if (sink->sql)
        sink->sql = widened(&sink->sql->size, sizeof *sink->sql, &self->arena);
    if (!lacking_from(sink))
        return sink;
    weft->config->mistake(name, "the sink %s lacks %s; see weft/sink.h", self->settings.sink_name,
                          lacking_from(sink));
    return NULL;
}

/* Takes settings as read, so that none is reported as unknown. */
static void pass_over(const weft_node *node) {
    weft_node_kind kind = weft->config->kind(node);
    if (kind != WEFT_MAPPING && kind != WEFT_SEQUENCE)
        return;
    for (size_t i = 0, count = weft->config->count(node, kind); i < count; i++)
        pass_over(weft->config->item(node, i));
}

static void read_sink(trigger *self, const weft_node *entry, const char *keyspace, const char *table) {
    trigger_settings *settings = &self->settings;
    void *provider = NULL;
    settings->sink_node = weft->config->need(entry, "sink");
    settings->sink_name = weft->config->text(settings->sink_node, NULL);
    self->sink = settings->sink_name ? require_sink(self, settings->sink_node, &provider) : NULL;
    if (!self->sink) {
        pass_over(weft->config->get(entry, "with")); /* One mistake is enough. */
        return;
    }
    self->sink_self = self->sink->configure(provider, entry);
    if (self->sink->sql) {
        self->sink_self = mirror_new(self->sink, self->sink_self, entry, self->name, table);
        self->sink = &mirror_sink;
    }

    weft_buf target = {0};
    if (self->sink->target)
        self->sink->target(self->sink_self, keyspace, table, &target);
    settings->target = target.len ? weft_arena_str(&self->arena, weft_buf_str(&target)) : NULL;
    weft_buf_free(&target);
    if (settings->when_full == WHEN_FULL_BY_SINK)
        settings->when_full = trigger_is_mirror(self) ? WHEN_FULL_RESYNC : WHEN_FULL_REFUSE;
}

static void read_trigger(trigger *self, const weft_node *entry, trigger_settings inherited) {
    static const char *const starts[] = {"copy", "now", NULL};
    trigger_settings *settings = &self->settings;
    *settings = read_inherited(entry, inherited);
    settings->start_now = weft->config->choice(weft->config->get(entry, "start"), starts, 0) == 1;
    settings->table_node = weft->config->need(entry, "table");
    settings->table = weft->config->text(settings->table_node, NULL);
    const char *keyspace = "", *table = self->name;
    if (settings->table && !split_table_name(settings->table, &keyspace, &table, &self->arena)) {
        weft->config->mistake(settings->table_node, "trigger %s: write the table as keyspace.table",
                              self->name);
        settings->table = NULL;
    }
    read_columns(self, entry);
    read_sink(self, entry, keyspace, table);
}

void settings_read(trigger_list *list, const weft_node *settings) {
    trigger_settings inherited = read_inherited(settings, defaults);
    const weft_node *triggers = weft->config->get(settings, "triggers");
    for (size_t i = 0, count = weft->config->count(triggers, WEFT_MAPPING); i < count; i++) {
        const weft_node *key = weft->config->key(triggers, i), *entry = weft->config->item(triggers, i);
        const char *name = weft->config->text(key, "");
        if (!*name || *name == '-' || strlen(name) > LONGEST_NAME || name[strspn(name, NAME_CHARACTERS)])
            weft->config->mistake(
                key, "a trigger's name is up to %d letters, digits, underscores and hyphens", LONGEST_NAME);
        if (weft->config->kind(entry) == WEFT_MAPPING)
            read_trigger(trigger_add(list, name), entry, inherited);
        else
            weft->config->mistake(key, "trigger %s needs a table and a sink", name);
    }
}

static void check_table(trigger *self) {
    const trigger_settings *settings = &self->settings;
    if (!settings->table || !self->sink)
        return;
    const weft_table *table = weft->table->find(settings->table);
    if (!table) {
        weft->config->doubt(settings->table_node, "trigger %s: there is no table %s yet", self->name,
                            settings->table);
        return;
    }
    if (weft->table->owner(table))
        weft->config->mistake(settings->table_node, "trigger %s: %s is a derived table; name its base table",
                              self->name, settings->table);
    for (size_t i = 0; i < settings->column_count; i++) {
        weft_error error;
        if (!weft->table->column_written(table, settings->columns[i], &error))
            weft->config->doubt(weft->config->item(settings->columns_node, i), "trigger %s: %s", self->name,
                                error.message);
    }
    if (self->sink->check)
        self->sink->check(self->sink_self, &binding_new(self, table, NULL)->shape->public);
}

static bool share_target(const trigger_settings *a, const trigger_settings *b) {
    return a->target && b->target && strcmp(a->sink_name, b->sink_name) == 0 &&
           strcmp(a->target, b->target) == 0;
}

void settings_check(const trigger_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        trigger *self = list->items[i];
        size_t first = 0;
        while (first < i && !share_target(&self->settings, &list->items[first]->settings))
            first++;
        if (first < i)
            weft->config->mistake(
                self->settings.sink_node,
                "triggers %s and %s have the same target, and would delete each other's rows; "
                "name another under `with`",
                list->items[first]->name, self->name);
        check_table(self);
    }
}
