/* The trigger plugin's descriptor. trigger.h says how the parts fit. */
#include "trigger.h"

static void *configure(weft_plugin *plugin, const weft_node *settings) {
    trigger_list *list = WEFT_NEW(trigger_list, 1);
    list->plugin = plugin;
    settings_read(list, settings);
    capture_advise(list);
    commands_add(plugin);
    weft->command->add_status_table(plugin, &status_table);
    return list;
}

static void check(void *self) {
    const trigger_list *list = self;
    for (size_t i = 0; i < list->count; i++)
        settings_check(list->items[i]);
}

/* Adds the triggers that have a record but have left the YAML. */
static weft_status add_removed(trigger_list *list, weft_error *error) {
    enum { PAGE = 100 };
    weft_bytes prefix = weft_bytes_str(RECORD_PREFIX), after = WEFT_NULL;
    for (size_t count = PAGE; count;) {
        weft_pair *pairs = NULL;
        WEFT_TRY(weft->state->scan(list->plugin, prefix, after, PAGE, &pairs, &count, &list->arena, error));
        for (size_t i = 0; i < count; i++) {
            after = weft_arena_copy(&list->arena, pairs[i].key);
            const char *name = (const char *)after.data + prefix.len;
            if (!trigger_named(list, name))
                (void)trigger_add(list, name);
        }
    }
    return WEFT_OK;
}

static weft_status start(void *self, weft_error *error) {
    trigger_list *list = self;
    WEFT_TRY(add_removed(list, error));
    for (size_t i = 0; i < list->count; i++)
        WEFT_TRY(trigger_open(list->items[i], error));

    for (size_t i = 0; i < list->count; i++) {
        trigger *each = list->items[i];
        weft_error ignored; /* Its task tries again and tells status, while the others run. */
        if (each->sink) {
            (void)binding_follow(each, false, &ignored);
            each->task = weft->task->spawn(list->plugin, each->name, delivery_run, each);
        }
    }
    return WEFT_OK;
}

static void destroy(void *self) {
    trigger_list *list = self;
    for (size_t i = 0; i < list->count; i++)
        trigger_free(list->items[i]);
    weft_arena_free(&list->arena);
    free(list);
}

WEFT_PLUGIN(.version = "1.0", .configure = configure, .check = check, .start = start, .destroy = destroy,
            .health = status_health);
