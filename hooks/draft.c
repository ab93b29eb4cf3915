/* Drafting the next generation: for each entry, the running instance if nothing about it has changed,
 * and otherwise a newly configured one. Providers are resolved when they are first required. */
#include "hooks/entries.h"

struct draft {
    weft_arena arena;
    generation *next;
    const generation *running; /* NULL in the first weave. */
    entries entries;
    bool same_files, functions_changed, tries_failed_again;
};

static weft_plugin *resolve(draft *self, entry *wanted);

static void open_module(draft *self, entry *wanted) {
    const weft_plugin *old = generation_member(self->running, wanted->name);
    module_search search = {document_folder(self->next->document), self->next->plugin_dir,
                            self->next->timeout};
    weft_error error;
    wanted->opened = true;
    if (self->same_files && old)
        wanted->module = module_retain(old->module);
    else if ((wanted->is_function ? module_open_library : module_open_plugin)(
                 &search, wanted->file, &wanted->module, &error) != WEFT_OK)
        wanted->failure = weft_arena_str(&self->arena, error.message);
}

/* The entry of this name, which is made up if the YAML has none. */
static entry *provider_entry(draft *self, const char *name, const weft_node *place) {
    entry *found = entries_find(self->entries, name);
    if (found)
        return found;
    found = WEFT_ARENA_NEW(&self->arena, entry, 1);
    *found = (entry){.name = name, .file = name, .file_node = place};
    for (size_t i = 0; i < self->next->disabled_count; i++)
        if (strcmp(self->next->disabled[i].name, name) == 0)
            found->failure =
                weft_arena_printf(&self->arena, "the plugin %s is needed here, but has enabled: false", name);
    found->opened = found->failure;
    WEFT_ARENA_PUSH(&self->arena, self->entries.items, self->entries.count, found);
    return found;
}

static bool is_unchanged(draft *self, const entry *wanted, const weft_plugin *old) {
    if (old && old->state == INSTANCE_CONFIGURED && (old->earlier_problem || old->failed_check) &&
        !self->same_files)
        return false; /* A reload looks again at what a standby doubts. */
    if (!old || old->module != wanted->module || old->settings_hash != wanted->hash || old->is_stale ||
        (old->state == INSTANCE_FAILED && !old->quarantine && self->tries_failed_again) ||
        instance_quarantine_changed(old))
        return false;
    uint32_t flags = old->descriptor.flags;
    if ((flags & WEFT_PLUGIN_USES_FUNCTIONS && self->functions_changed) ||
        (!(flags & WEFT_PLUGIN_EVERY_HOST) && self->next->leading != self->running->leading))
        return false;
    for (size_t i = 0; i < old->provider_count; i++)
        if (resolve(self, provider_entry(self, old->providers[i]->name, wanted->file_node)) !=
            old->providers[i])
            return false;
    return true;
}

static const char *const *copy_texts(const char *const *texts, size_t count, weft_arena *arena) {
    const char **copy = WEFT_ARENA_NEW(arena, const char *, count);
    return count ? memcpy(copy, texts, count * sizeof *texts) : copy;
}

static weft_plugin *configure_new(draft *self, const entry *wanted) {
    weft_plugin *plugin = instance_new(
        wanted->name, wanted->is_function ? NULL : wanted->file, wanted->module,
        wanted->is_function ? &foreign_descriptor : wanted->module->descriptor, self->next->document);
    pointcut cut = wanted->pointcut;
    cut.tables = copy_texts(cut.tables, cut.table_count, &plugin->arena);
    cut.columns = copy_texts(cut.columns, cut.column_count, &plugin->arena);
    plugin->pointcut = cut;
    plugin->pointcut_node = wanted->pointcut_node;
    plugin->born = self->next->number;
    plugin->place = wanted->settings ? wanted->settings : wanted->file_node;
    plugin->settings_hash = wanted->hash;
    plugin->draft = self;
    instance_configure(plugin, wanted->settings);
    plugin->draft = NULL;
    const weft_plugin *old = generation_member(self->running, wanted->name);
    if (old && old->start_was_called && self->same_files && !self->next->leading)
        plugin->earlier_problem = weft_arena_str(&plugin->arena, old->problem);
    if (wanted->pointcut_node && plugin->around_count && !plugin->advice_count)
        config_api.mistake(wanted->pointcut_node, "%s has only around advice, which a pointcut cannot narrow",
                           plugin->name);
    return plugin;
}

/* NULL if the entry has no module, or is waiting for the one that asks. */
static weft_plugin *resolve(draft *self, entry *wanted) {
    if (!wanted->opened)
        open_module(self, wanted);
    if (wanted->instance || wanted->resolving || wanted->failure)
        return wanted->instance;
    wanted->resolving = true;
    weft_plugin *plugin = generation_member(self->running, wanted->name);
    if (!is_unchanged(self, wanted, plugin))
        plugin = configure_new(self, wanted);
    wanted->resolving = false;
    plugin->holders++;
    WEFT_ARENA_PUSH(&self->next->arena, self->next->starting_order, self->next->member_count, plugin);
    return wanted->instance = plugin;
}

static void provide(weft_plugin *plugin, const char *name, uint32_t version, const void *table) {
    if (instance_may_register(plugin, "providing a service"))
        WEFT_ARENA_PUSH(&plugin->arena, plugin->services, plugin->service_count,
                        (service){weft_arena_str(&plugin->arena, name), version, table});
}

static weft_plugin *find_provider(draft *self, const weft_node *node) {
    const char *name = entry_name(node);
    if (!name) {
        if (!document_mistakes(self->next->document))
            config_api.mistake(node, "the name of a plugin is missing");
        return NULL;
    }
    entry *wanted = provider_entry(self, name, node);
    weft_plugin *provider = resolve(self, wanted);
    if (wanted->resolving)
        config_api.mistake(node, "plugins cannot need each other in a circle, as %s does", name);
    else if (!provider && !wanted->settings) /* An entry reports its own failure. */
        config_api.mistake(node, "%s", wanted->failure);
    return provider;
}

static const void *find_service(const weft_plugin *provider, const weft_node *node, const char *name,
                                uint32_t version) {
    for (size_t i = 0; i < provider->service_count; i++) {
        const service *offered = &provider->services[i];
        if (strcmp(offered->name, name) != 0)
            continue;
        if (offered->version >= version)
            return offered->table;
        config_api.mistake(node,
                           "%s provides version %u of the service %s, and version %u is needed: upgrade it",
                           provider->name, offered->version, name, version);
        return NULL;
    }
    config_api.mistake(node, "%s does not provide the service %s", provider->name, name);
    return NULL;
}

static const void *require(weft_plugin *plugin, const weft_node *node, const char *name, uint32_t version,
                           void **provider_self) {
    if (!instance_may_register(plugin, "requiring a service"))
        return NULL;
    weft_plugin *provider = find_provider(plugin->draft, node);
    const void *table =
        provider && !provider->is_unconfigured ? find_service(provider, node, name, version) : NULL;
    if (provider_self)
        *provider_self = table ? provider->self : NULL;
    if (table || (provider && provider->is_unconfigured))
        WEFT_ARENA_PUSH(&plugin->arena, plugin->providers, plugin->provider_count, provider);
    plugin->lacks_provider |= !table;
    return table;
}

const struct weft_service_api service_api = {
    .size = sizeof service_api, .provide = provide, .require = require};

static bool is_new(const draft *self, const weft_plugin *plugin) {
    return plugin->born == self->next->number;
}

static bool same_plugin(const weft_plugin *a, const weft_plugin *b) {
    return a != b && a->kind && b->kind && a->module == b->module;
}

static void gather_functions(generation *next, const entry *from) {
    for (size_t i = 0; i < from->instance->function_count; i++) {
        owned_function *added = from->instance->functions[i];
        const weft_function *first = generation_function(next, added->outer.name);
        const weft_plugin *rival = first ? ((const owned_function *)first->context)->owner : NULL;
        if (the_host.has_function && the_host.has_function(added->outer.name))
            config_api.mistake(from->file_node, "CQL already has a function called %s: choose another name",
                               added->outer.name);
        else if (!rival)
            WEFT_ARENA_PUSH(&next->arena, next->functions, next->function_count, added);
        else if (!same_plugin(rival, added->owner))
            config_api.mistake(from->file_node, "%s already has a function called %s", rival->name,
                               first->name);
    }
}

/* Gives each entry its instance, and the generation its members and functions. */
static void resolve_all(draft *self) {
    generation *next = self->next;
    for (size_t i = 0; i < self->entries.count; i++)
        if (self->entries.items[i]->settings)
            resolve(self, self->entries.items[i]);
    size_t count = 0;
    for (size_t i = 0; i < self->entries.count; i++) {
        const entry *each = self->entries.items[i];
        if (each->instance) {
            WEFT_ARENA_PUSH(&next->arena, next->members, count, each->instance);
            gather_functions(next, each);
        }
    }
}

static bool keeps_stale_functions(const draft *self) {
    const generation *next = self->next;
    bool same = self->running && next->function_count == self->running->function_count;
    for (size_t i = 0; same && i < next->function_count; i++)
        same =
            generation_function(self->running, next->functions[i]->outer.name) == &next->functions[i]->outer;
    for (size_t i = 0; !same && i < next->member_count; i++)
        if (!is_new(self, next->members[i]) &&
            next->members[i]->descriptor.flags & WEFT_PLUGIN_USES_FUNCTIONS)
            return true;
    return false;
}

/* Whether functions changed is known only once all is configured. `configure` has no side effects, so
 * the simplest way on is to begin again, knowing it. */
static void resolve_again(draft *self) {
    generation *next = self->next;
    instances_release(next->starting_order, next->member_count);
    next->member_count = next->function_count = 0;
    for (size_t i = 0; i < self->entries.count; i++)
        self->entries.items[i]->instance = NULL;
    self->functions_changed = true;
    resolve_all(self);
}

/* Who else has a status table of this name, or NULL. */
static const char *table_rival(const generation *next, const woven_table *table) {
    for (const char *const *own = the_host.own_tables; own && *own; own++)
        if (strcmp(*own, table->table.name) == 0)
            return "the host";
    for (size_t i = 0; i < next->member_count; i++) {
        const weft_plugin *other = next->members[i];
        for (size_t j = 0; j < other->table_count; j++) {
            if (&other->tables[j] == table)
                return NULL;
            if (strcmp(other->tables[j].table.name, table->table.name) == 0 &&
                !same_plugin(other, table->owner))
                return other->name;
        }
    }
    return NULL;
}

static void conclude(draft *self, const entry *each) {
    const generation *next = self->next;
    weft_plugin *plugin = each->instance;
    if (each->failure && each->settings)
        config_api.mistake(each->file_node, "%s", each->failure);
    if (plugin && is_new(self, plugin)) {
        if (!plugin->is_unconfigured)
            node_report_unasked(each->settings, plugin->lacks_provider);
        for (size_t i = 0; plugin->descriptor.flags & WEFT_PLUGIN_USES_FUNCTIONS && i < next->function_count;
             i++)
            WEFT_ARENA_PUSH(&plugin->arena, plugin->visible, plugin->visible_count, next->functions[i]);
    }
    node_accept(each->settings);
    for (size_t i = 0; plugin && i < plugin->table_count; i++) {
        const char *rival = table_rival(next, &plugin->tables[i]);
        if (rival)
            config_api.mistake(each->file_node, "%s already has the status table weft.%s", rival,
                               plugin->tables[i].table.name);
    }
    module_release(each->module);
}

draft *draft_new(document *doc, const generation *running, bool leading, bool same_files) {
    draft *self = WEFT_NEW(draft, 1);
    *self = (draft){.next = WEFT_NEW(generation, 1), .running = running, .same_files = same_files};
    self->tries_failed_again = !same_files || running->leading != leading;
    self->next->number = running ? running->number + 1 : 1;
    self->next->leading = leading;
    self->next->document = document_retain(doc);
    self->entries = entries_read(self->next, &self->arena);
    resolve_all(self);
    if (keeps_stale_functions(self))
        resolve_again(self);
    for (size_t i = 0; i < self->entries.count; i++)
        conclude(self, self->entries.items[i]);
    return self;
}

const generation *draft_generation(const draft *self) {
    return self->next;
}

void draft_check(draft *self) {
    for (size_t i = 0; i < self->next->member_count; i++)
        if (is_new(self, self->next->starting_order[i]))
            instance_check(self->next->starting_order[i]);
}

generation *draft_finish(draft *self) {
    generation *next = self->next;
    weft_arena_free(&self->arena);
    free(self);
    return next;
}
