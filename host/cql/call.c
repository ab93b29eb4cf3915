/* CALL INSTANCE.COMMAND('argument', ...): one step of a command for each page of the result. */
#include "hooks/instance.h"
#include "host/cql/statement.h"
#include "host/store/command.h"

enum { PAGING_VERSION = 1 };

static const char host_name[] = "weft";

typedef struct call_statement {
    const char *instance, *command;
    const term **arguments;
    size_t argument_count;
    bool takes_bytes;
} call_statement;

/* Any word will do: `index` and `drop` are reserved. */
static const char *parse_word(parser *p, const char *what) {
    if (p->next.kind != LEX_WORD)
        return parse_name(p, what);
    return (const char *)lexeme_value(parser_take(p), p->arena).data;
}

static void *parse_call(parser *p) {
    call_statement *call = WEFT_ARENA_NEW(p->arena, call_statement, 1);
    call->instance = parse_word(p, "a plugin's name");
    parser_expect(p, ".");
    call->command = parse_word(p, "a command's name");
    parser_expect(p, "(");
    if (parser_accept(p, ")"))
        return call;
    do {
        const term *argument = parse_term(p);
        if (argument->kind != TERM_CONSTANT && argument->kind != TERM_MARKER)
            parser_fail(p, WEFT_INVALID, "An argument of CALL is a constant or a bind marker");
        WEFT_ARENA_PUSH(p->arena, call->arguments, call->argument_count, argument);
    } while (parser_accept(p, ","));
    parser_expect(p, ")");
    return call;
}

static const host_command *find_host_command(const call_statement *named) {
    const host_command *const *own;
    for (size_t i = 0, count = host_commands(&own); i < count; i++)
        if (strcmp(named->instance, host_name) == 0 && strcmp(named->command, own[i]->command.name) == 0)
            return own[i];
    return NULL;
}

static weft_status prepare_call(void *body, preparation *prep, weft_error *error) {
    call_statement *call = body;
    const host_command *own = find_host_command(call);
    call->takes_bytes = own && own->takes_bytes;
    prep->command =
        weft_bytes_hash(weft_bytes_str(call->command), weft_bytes_hash(weft_bytes_str(call->instance), 0));
    prep->needs_plugins = !own || own->access == ACCESS_WRITE;
    prep->reads_any_table = own && own->reads_rows;
    for (size_t i = 0; i < call->argument_count; i++) {
        const term *argument = call->arguments[i];
        if (argument->kind != TERM_MARKER)
            continue;
        const char *name = argument->name.name;
        prep->markers[argument->marker] =
            (column_spec){host_name, call->command, name ? name : weft_arena_printf(prep->arena, "arg%zu", i),
                          type_scalar(call->takes_bytes ? WEFT_BLOB : WEFT_TEXT)};
    }
    return WEFT_OK;
}

static weft_status begin_step(const call_statement *named, const execution *run, weft_call *call,
                              weft_error *error) {
    weft_arena *arena = &run->request->arena;
    weft_bytes *arguments = WEFT_ARENA_NEW(arena, weft_bytes, named->argument_count);
    for (size_t i = 0; i < named->argument_count; i++) {
        const term *argument = named->arguments[i];
        weft_bytes text = argument->kind == TERM_MARKER ? run->values[argument->marker] : argument->text;
        if (!text.data || (!named->takes_bytes && memchr(text.data, 0, text.len)))
            return weft_fail(error, WEFT_INVALID, "Argument %zu of %s.%s %s", i + 1, named->instance,
                             named->command, text.data ? "holds a NUL character" : "is null or unset");
        arguments[i] = weft_arena_copy(arena, text);
    }
    *call = (weft_call){run->request, arguments, named->argument_count, .fraction = -1};

    weft_reader state = {run->asked->paging_state};
    if (state.rest.data && weft_read_int(&state, 1) != PAGING_VERSION)
        return weft_fail(error, WEFT_INVALID, "The paging state is not that of a CALL");
    call->resumed = state.rest;
    return WEFT_OK;
}

static void give_result(const weft_call *call, const weft_output *output, result *out) {
    out->kind = RESULT_ROWS;
    out->row_count = output->width ? output->count / output->width : 0;
    for (size_t i = 0; i < output->count; i++)
        weft_buf_add_value(&out->rows, output->values[i]);
    out->flagged = call->flagged;
    if (!call->next.data)
        return;
    weft_buf state = {0};
    weft_buf_add_int(&state, PAGING_VERSION, 1);
    weft_buf_add(&state, call->next);
    out->paging_state = weft_arena_take(output->arena, &state);
    if (call->fraction >= 0)
        out->progress = weft_arena_printf(output->arena, "%.4f", call->fraction < 1 ? call->fraction : 1);
}

/* `woven->owner` is NULL for a command of the host's. */
static weft_status run_step(const call_statement *named, const woven_command *woven, const execution *run,
                            weft_error *error) {
    weft_call call;
    WEFT_TRY(begin_step(named, run, &call, error));

    weft_arena *arena = &run->request->arena;
    const weft_command *command = &woven->command;
    column_spec *columns = WEFT_ARENA_NEW(arena, column_spec, command->heading_count);
    const weft_type **types = WEFT_ARENA_NEW(arena, const weft_type *, command->heading_count);
    for (size_t i = 0; i < command->heading_count; i++) {
        types[i] = type_scalar(command->headings[i].kind);
        columns[i] = (column_spec){host_name, named->command,
                                   weft_arena_str(arena, command->headings[i].name), types[i]};
    }
    weft_output output = {arena, types, command->heading_count, run->request};

    weft_error_set(error, WEFT_FAILED, "%s %s failed, and gave no reason", named->instance, command->name);
    if (woven->owner)
        plugin_enter(woven->owner, command->name);
    weft_status status = command->run(woven->self, &call, &output, error);
    if (woven->owner)
        plugin_leave();
    if (status != WEFT_OK)
        return error->status = status;
    if (output_finish(&output, error) != WEFT_OK)
        return weft_fail(error, WEFT_FAILED, "%s %s: %s", named->instance, command->name, error->message);

    run->out->columns = columns;
    run->out->column_count = command->heading_count;
    give_result(&call, &output, run->out);
    return WEFT_OK;
}

static void list_name(weft_buf *list, const char *name) {
    weft_buf_printf(list, "%s%s", list->len ? ", " : "", name);
}

static weft_status refuse_unknown(const call_statement *named, const generation *held, weft_error *error) {
    weft_buf commands = {0}, instances = {0};
    const host_command *const *own;
    for (size_t i = 0, count = host_commands(&own); i < count; i++)
        if (strcmp(named->instance, host_name) == 0)
            list_name(&commands, own[i]->command.name);

    const woven_command *woven;
    for (size_t i = 0, count = generation_commands(held, &woven); i < count; i++) {
        if (i == 0 || woven[i].owner != woven[i - 1].owner)
            list_name(&instances, plugin_name(woven[i].owner));
        if (strcmp(named->instance, plugin_name(woven[i].owner)) == 0)
            list_name(&commands, woven[i].command.name);
    }

    if (commands.len)
        weft_error_set(error, WEFT_USAGE, "%s has no command \"%s\"; its commands are: %s", named->instance,
                       named->command, weft_buf_str(&commands));
    else
        weft_error_set(error, WEFT_USAGE, "no plugin \"%s\" with commands is woven; %s%s", named->instance,
                       instances.len ? "those that are: " : "the host has none that has any",
                       weft_buf_str(&instances));
    weft_buf_free(&commands);
    weft_buf_free(&instances);
    return WEFT_USAGE;
}

static weft_status run_call(const void *body, const execution *run, weft_error *error) {
    const call_statement *named = body;
    const host_command *own = find_host_command(named);
    access_level needed = own ? own->access : ACCESS_ADMIN;
    if (run->request->client.access < needed)
        return weft_fail(error, WEFT_UNAUTHORIZED, "User %s may not CALL %s.%s: that needs %s access",
                         run->request->client.user, named->instance, named->command,
                         needed == ACCESS_ADMIN ? "admin" : "write");
    if (own)
        return run_step(named, &(woven_command){own->command}, run, error);

    WEFT_TRY(request_hold_weave(run->request, error));
    const generation *held = run->request->view.generation;
    const woven_command *woven = generation_command(held, named->instance, named->command);
    weft_status status = woven ? run_step(named, woven, run, error) : refuse_unknown(named, held, error);
    request_release_weave(run->request);
    return status;
}

/* Each command has an access level of its own. */
const statement_class call_class = {ACCESS_READ, parse_call, prepare_call, run_call};
