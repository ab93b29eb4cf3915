/* A plugin as somebody built it against the released headers. Never change it to suit new ones. */
#include <weft/plugin.h>

typedef struct released {
    const char *suffix;
    _Atomic int64_t changes, wrapped;
} released;

static weft_status append_suffix(void *context, weft_mutation *mutation, weft_error *error) {
    const released *self = context;
    const weft_column *column = weft->table->column_named(weft->mutation->table(mutation), "v", error);
    if (!column)
        return error->status;
    weft_buf text = {0};
    weft_buf_printf(&text, "%.*s%s", WEFT_FMT(weft->mutation->value(mutation, column)), self->suffix);
    weft_status status = weft->mutation->set(mutation, column, weft_buf_bytes(&text), error);
    weft_buf_free(&text);
    return status;
}

static void count_change(void *context, const weft_change *change) {
    ((released *)context)->changes += weft->change->after(change) != NULL;
}

static void wrap(void *context, weft_around *call) {
    ((released *)context)->wrapped += weft->around->proceed(call);
}

static weft_status length(void *context, const weft_bytes *arguments, weft_values *results, weft_arena *arena,
                          weft_error *error) {
    weft_bytes result = weft_arena_int(arena, (int64_t)arguments[0].len, 4);
    WEFT_ARENA_PUSH(arena, results->items, results->count, result);
    return WEFT_OK;
}

static weft_status fill(void *context, weft_output *output, weft_error *error) {
    const released *self = context;
    weft->output->integer(output, self->changes);
    weft->output->integer(output, self->wrapped);
    return WEFT_OK;
}

static void *configure(weft_plugin *plugin, const weft_node *settings) {
    static const weft_kind text[] = {WEFT_TEXT};
    static const weft_heading headings[] = {{"changes", WEFT_BIGINT}, {"wrapped", WEFT_BIGINT}};
    released *self = WEFT_NEW(released, 1);
    self->suffix = weft->config->text(weft->config->need(settings, "suffix"), "");
    weft->advise->mutation_pre(plugin, append_suffix, 0);
    weft->advise->row_change(plugin, count_change, 0);
    weft->around->advise(plugin, NULL, "mutation.pre", wrap);
    weft->function->add(
        plugin, &(weft_function){sizeof(weft_function), "byte_length", text, 1, WEFT_INT, .call = length});
    weft->command->add_status_table(
        plugin, &(weft_status_table){sizeof(weft_status_table), "released", headings, 2, 1, fill});
    return self;
}

WEFT_PLUGIN(.version = "1.0", .configure = configure, .destroy = free);
