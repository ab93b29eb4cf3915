/* The status tables of the weave. A `problem` that is not null makes `weft status` exit with 1. */
#include "hooks/status.h"

#include "hooks/call_stack.h"
#include "hooks/woven.h"

static void put_texts(weft_output *output, const char *const *texts, size_t count) {
    for (size_t i = 0; i < count; i++)
        the_host.api->output->text(output, texts[i]);
}

static const char *take_or_null(weft_buf *text, weft_arena *arena) {
    const char *taken = (const char *)weft_arena_take(arena, text).data;
    return *taken ? taken : NULL;
}

static void add_list(weft_buf *out, const char *label, const char *const *items, size_t count) {
    if (count)
        weft_buf_printf(out, "%s%s ", out->len ? "; " : "", label);
    for (size_t i = 0; i < count; i++)
        weft_buf_printf(out, "%s%s", i ? ", " : "", items[i]);
}

static const char *pointcut_text(const pointcut *cut, weft_arena *arena) {
    weft_buf text = {0};
    add_list(&text, "tables", cut->tables, cut->table_count);
    add_list(&text, "columns", cut->columns, cut->column_count);
    return take_or_null(&text, arena);
}

/* An instance that hangs is not asked about its health, which might wait for the same lock. */
static const char *problem_of(const weft_plugin *plugin, weft_output *output, weft_arena *arena) {
    weft_buf hang = {0};
    if (plugin->state == INSTANCE_FAILED)
        return !instance_guarded_points(plugin)
                   ? plugin->problem
                   : weft_arena_printf(arena, "%s; meanwhile the requests that it guards are refused",
                                       plugin->problem);
    if (watchdog_describe_hang(plugin->name, &hang))
        return take_or_null(&hang, arena);
    if (plugin->state != INSTANCE_RUNNING || !plugin->descriptor.health)
        return plugin->quarantine;
    weft_error error = {.message = "it gave no reason"};
    plugin_enter(plugin, "health");
    weft_status status = plugin->descriptor.health(plugin->self, &error);
    plugin_leave();
    if (status == WEFT_OK)
        return NULL;
    if (the_host.api->output->may_show(output, NULL, &(weft_error){0}) != WEFT_OK)
        return "it needs a person; its words may quote rows that this client may not see";
    return weft_arena_str(arena, error.message);
}

typedef struct plugin_row {
    const char *name, *state, *version, *file, *pointcut, *problem;
    uint64_t since; /* 0 for none. */
} plugin_row;

static void put_plugin(weft_output *output, plugin_row row) {
    uint8_t since[8];
    put_texts(output, (const char *[]){row.name, row.state, row.version}, 3);
    the_host.api->output->value(output,
                                row.since ? weft_bytes_from_int(since, (int64_t)row.since, 8) : WEFT_NULL);
    put_texts(output, (const char *[]){row.pointcut, row.file, row.problem}, 3);
}

static bool is_named(const generation *held, const char *name, size_t disabled_count) {
    for (size_t i = 0; i < disabled_count; i++)
        if (strcmp(held->disabled[i].name, name) == 0)
            return true;
    return generation_member(held, name);
}

/* Under another name, or as a library of functions. */
static bool is_in_use(const generation *held, const module_offer *offer) {
    for (size_t i = 0; i < held->member_count; i++) {
        const weft_plugin *each = held->members[i];
        if (each->kind ? strcmp(each->kind, offer->name) == 0 : strcmp(each->module->path, offer->path) == 0)
            return true;
    }
    return false;
}

static weft_status fill_plugins(void *self, weft_output *output, weft_error *error) {
    static const char *const states[] = {
        [INSTANCE_CONFIGURED] = "standby", [INSTANCE_RUNNING] = "running", [INSTANCE_FAILED] = "failed"};
    weft_arena arena = {0};
    generation *held = generation_acquire();
    for (size_t i = 0; i < held->member_count; i++) {
        const weft_plugin *each = held->members[i];
        put_plugin(output, (plugin_row){each->name, each->quarantine ? "quarantined" : states[each->state],
                                        each->descriptor.version, each->module->path,
                                        pointcut_text(&each->pointcut, &arena),
                                        problem_of(each, output, &arena), each->born});
    }
    for (size_t i = 0; i < held->disabled_count; i++)
        if (!is_named(held, held->disabled[i].name, i))
            put_plugin(output, (plugin_row){held->disabled[i].name, "disabled"});
    module_offer *offers = NULL;
    size_t count = held->plugin_dir ? module_offers(held->plugin_dir, &offers, &arena) : 0;
    for (size_t i = 0; i < count; i++)
        if (is_plain_name(offers[i].name, "-") && !is_named(held, offers[i].name, held->disabled_count) &&
            !is_in_use(held, &offers[i]))
            put_plugin(output, (plugin_row){offers[i].name, "available", .file = offers[i].path});
    generation_release(held);
    weft_arena_free(&arena);
    return WEFT_OK;
}

static const weft_heading plugin_headings[] = {
    {"name", WEFT_TEXT},     {"state", WEFT_TEXT}, {"version", WEFT_TEXT}, {"since_generation", WEFT_BIGINT},
    {"pointcut", WEFT_TEXT}, {"file", WEFT_TEXT},  {"problem", WEFT_TEXT},
};

const weft_status_table plugins_table = {sizeof plugins_table,        "plugins", plugin_headings,
                                         WEFT_COUNT(plugin_headings), 1,         fill_plugins};

static const char *signature_text(const weft_join_point *at, weft_arena *arena) {
    static const char *const results[] = {
        [WEFT_C_VOID] = "void",       [WEFT_C_STATUS] = "weft_status", [WEFT_C_SIZE] = "size_t",
        [WEFT_C_UINT64] = "uint64_t", [WEFT_C_POINTER] = "void *",     [WEFT_C_ERROR] = "weft_error *"};
    weft_buf text = {0};
    weft_buf_printf(&text, "%s (", results[at->result]);
    for (size_t i = 0; i < at->parameter_count; i++) {
        const char *type = at->parameters[i].type_name;
        weft_buf_printf(&text, "%s%s%s%s", i ? ", " : "", type, type[strlen(type) - 1] == '*' ? "" : " ",
                        at->parameters[i].name);
    }
    weft_buf_add_str(&text, ")");
    return take_or_null(&text, arena);
}

/* Around advice from the outside in, and then typed advice in order. */
static const char *advice_text(const generation *held, size_t index, weft_arena *arena) {
    weft_buf text = {0};
    for (size_t i = 0; i < held->member_count; i++) {
        const weft_plugin *each = held->members[i];
        for (size_t j = 0; each->state == INSTANCE_RUNNING && j < each->around_count; j++)
            if (each->arounds[j].join_point_index == index)
                weft_buf_printf(&text, "%s%s (around)", text.len ? ", " : "", each->name);
    }
    chain typed = generation_chain(held, index);
    for (size_t i = 0; i < typed.count; i++)
        weft_buf_printf(&text, "%s%s%s", text.len ? ", " : "", typed.items[i].owner->name,
                        typed.items[i].owner->state == INSTANCE_FAILED ? " (refusing)" : "");
    return take_or_null(&text, arena);
}

static weft_status fill_join_points(void *self, weft_output *output, weft_error *error) {
    weft_arena arena = {0};
    generation *held = generation_acquire();
    for (size_t i = 0; i < the_host.join_point_count; i++) {
        const weft_join_point *at = &the_host.join_points[i].signature;
        put_texts(output, (const char *[]){at->name, advice_text(held, i, &arena)}, 2);
        the_host.api->output->integer(output, at->idempotent);
        the_host.api->output->text(output, signature_text(at, &arena));
    }
    generation_release(held);
    weft_arena_free(&arena);
    return WEFT_OK;
}

static const weft_heading join_point_headings[] = {
    {"name", WEFT_TEXT}, {"advice", WEFT_TEXT}, {"idempotent", WEFT_BOOLEAN}, {"signature", WEFT_TEXT}};

const weft_status_table join_points_table = {
    sizeof join_points_table, "join_points", join_point_headings, WEFT_COUNT(join_point_headings), 1,
    fill_join_points};
