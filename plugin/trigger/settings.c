/* The plugin's YAML: reading it, and holding it against the tables. */
#include <ctype.h>

#include "mirror.h"
#include "trigger.h"

enum { LONGEST_NAME = 48, LEAST_LOG_LIMIT = 4096, LARGEST_BATCH = 100000 };

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

static const trigger_settings defaults = {.batch = 1000, .log_limit = 4ULL << 30};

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
    return settings;
}

/* The table's own name out of "keyspace.table", as CQL reads it; NULL if there is no keyspace. */
static const char *bare_table_name(const char *qualified, weft_arena *arena) {
    const char *dot = strchr(qualified, '.');
    if (!dot || dot == qualified || !dot[1])
        return NULL;
    weft_buf name = {0};
    for (const char *c = dot + 1; *c; c++)
        if (*c != '"')
            weft_buf_add_int(&name, dot[1] == '"' ? *c : tolower((unsigned char)*c), 1);
    return (const char *)weft_arena_take(arena, &name).data;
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
    if (!sink->configure)
        return "configure";
    if (!sql)
        return sink->apply ? NULL : "apply";
    bool whole = sql->begin && sql->column_names && sql->type_name && sql->given && sql->run &&
                 sql->longest_name >= MIRROR_LONGEST_NAME && !sql->add_search == !sql->drop_search;
    return whole ? NULL : "a part of its dialect";
}

static void read_sink(trigger *self, const weft_node *entry, const char *table_name) {
    const weft_node *name = weft->config->need(entry, "sink");
    void *provider = NULL;
    self->settings.sink_name = weft->config->text(name, NULL);
    if (self->settings.sink_name)
        self->sink =
            weft->service->require(self->plugin, name, WEFT_SINK_SERVICE, WEFT_SINK_VERSION, &provider);
    if (self->sink && lacking_from(self->sink)) {
        weft->config->mistake(name, "the sink %s lacks %s; see weft/sink.h", self->settings.sink_name,
                              lacking_from(self->sink));
        self->sink = NULL;
    }
    if (!self->sink) {
        (void)weft->config->get(entry, "with"); /* One mistake is enough. */
        return;
    }
    self->sink_self = self->sink->configure(provider, entry);
    if (self->sink->sql) {
        self->sink_self = mirror_new(self->sink, self->sink_self, entry, self->name, table_name);
        self->sink = &mirror_sink;
    }
}

static void read_trigger(trigger *self, const weft_node *entry, trigger_settings inherited) {
    static const char *const starts[] = {"copy", "now", NULL};
    trigger_settings *settings = &self->settings;
    *settings = read_inherited(entry, inherited);
    settings->start_now = weft->config->choice(weft->config->get(entry, "start"), starts, 0) == 1;
    settings->table_node = weft->config->need(entry, "table");
    settings->table = weft->config->text(settings->table_node, NULL);
    const char *table_name = settings->table ? bare_table_name(settings->table, &self->arena) : NULL;
    if (settings->table && !table_name) {
        weft->config->mistake(settings->table_node, "trigger %s: write the table as keyspace.table",
                              self->name);
        settings->table = NULL;
    }
    read_columns(self, entry);
    read_sink(self, entry, table_name ? table_name : self->name);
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

void settings_check(trigger *self) {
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
        if (!weft->table->column_named(table, settings->columns[i], &error))
            weft->config->doubt(weft->config->item(settings->columns_node, i), "trigger %s: %s", self->name,
                                error.message);
    }
    if (self->sink->check)
        self->sink->check(self->sink_self, &binding_new(self, table)->shape->public);
}
