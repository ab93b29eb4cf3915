/* @NAME@: a Weft plugin. It refuses a write that gives a text column a value longer than `max_bytes`.
 * The headers under <weft/> are the manual: begin with plugin.h. */
#include <weft/plugin.h>

typedef struct instance {
    size_t max_bytes;
} instance;

/* Runs before each write that the entry's pointcut selects, on many threads at once. */
static weft_status before_write(void *context, weft_mutation *mutation, weft_error *error) {
    const instance *self = context;
    const weft_table *table = weft->mutation->table(mutation);
    const weft_column *column;
    for (size_t i = 0; (column = weft->table->column(table, i)); i++) {
        bool is_text = weft->type->kind(weft->column->type(column)) == WEFT_TEXT;
        if (is_text && weft->mutation->value(mutation, column).len > self->max_bytes)
            return weft_fail(error, WEFT_INVALID, "%s is longer than %zu bytes", weft->column->name(column),
                             self->max_bytes);
    }
    return WEFT_OK;
}

/* Reads the plugin's entry in the YAML, and registers its advice. */
static void *configure(weft_plugin *plugin, const weft_node *settings) {
    instance *self = WEFT_NEW(instance, 1);
    self->max_bytes = (size_t)weft->config->bytes(weft->config->get(settings, "max_bytes"), INT32_MAX);
    weft->advise->mutation_pre(plugin, before_write, 0);
    return self;
}

WEFT_PLUGIN(.version = "0.1", .configure = configure, .destroy = free);
