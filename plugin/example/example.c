/* A small plugin to read first. It refuses writes that put something other than an e-mail address in
 * a column, and reports each address that was stored.
 *
 *     - name: example
 *       pointcut: {tables: ["shop.*"]}
 *       column: email
 *       max_length: 254
 */
#include <weft/plugin.h>

/* Advice runs on many threads at once, and needs no lock for what it only reads. */
typedef struct example {
    weft_plugin *plugin;
    const char *column;
    size_t max_length;
} example;

/* What the mutation writes to the column; null if nothing, or if the table has no such text. */
static weft_bytes written(const example *self, const weft_mutation *mutation) {
    const weft_column *column =
        weft->table->column_written(weft->mutation->table(mutation), self->column, NULL);
    if (!column || weft->type->kind(weft->column->type(column)) != WEFT_TEXT)
        return WEFT_NULL;
    weft_mutation_kind kind = weft->mutation->kind(mutation);
    return kind == WEFT_INSERT || kind == WEFT_UPDATE ? weft->mutation->value(mutation, column) : WEFT_NULL;
}

/* mutation.pre: the client gets the error, and nothing of its batch is stored. */
static weft_status validate(void *context, weft_mutation *mutation, weft_error *error) {
    const example *self = context;
    weft_bytes value = written(self, mutation);
    if (value.len > self->max_length)
        return weft_fail(error, WEFT_INVALID, "%s has %zu bytes, and may have %zu", self->column, value.len,
                         self->max_length);
    if (value.data && !memchr(value.data, '@', value.len))
        return weft_fail(error, WEFT_INVALID, "%s must hold an @, and \"%.*s\" does not", self->column,
                         WEFT_FMT(value));
    return WEFT_OK;
}

/* mutation.post: the write is on disk, and the client has not been answered yet. */
static void report(void *context, const weft_mutation *mutation) {
    const example *self = context;
    const weft_table *table = weft->mutation->table(mutation);
    if (written(self, mutation).data)
        weft->plugin->say(self->plugin, WEFT_INFO, "%s set %s in %s.%s", weft->mutation->address(mutation),
                          self->column, weft->table->keyspace(table), weft->table->name(table));
}

/* The getters report mistakes themselves, so there is nothing to check here. */
static void *configure(weft_plugin *plugin, const weft_node *settings) {
    example *self = WEFT_NEW(example, 1);
    self->plugin = plugin;
    self->column = weft->config->text(weft->config->get(settings, "column"), "email");
    self->max_length =
        (size_t)weft->config->integer(weft->config->get(settings, "max_length"), 1, 65535, 254);
    weft->advise->mutation_pre(plugin, validate, 0);
    weft->advise->mutation_post(plugin, report, 0);
    return self;
}

WEFT_PLUGIN(.version = "1.0", .configure = configure, .destroy = free);
