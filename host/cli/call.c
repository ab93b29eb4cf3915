/* The commands that are one CALL statement: a plugin's, and the host's own. */
#include "host/cli/cli.h"

#include "config/suggest.h"
#include "host/cli/options.h"
#include "host/cli/printer.h"
#include "host/model/quote.h"

#include <errno.h>
#include <unistd.h>

/* `words` are the plugin, the command and its arguments. */
static const char *call_text(const char *const *words, size_t count, weft_arena *arena) {
    weft_buf text = {0};
    weft_buf_add_str(&text, "CALL ");
    quote_name(words[0], &text);
    weft_buf_add_str(&text, ".");
    quote_name(words[1], &text);
    weft_buf_add_str(&text, "(");
    for (size_t i = 2; i < count; i++) {
        weft_buf_add_str(&text, i > 2 ? ", " : "");
        quote_string(weft_bytes_str(words[i]), &text);
    }
    weft_buf_add_str(&text, ")");
    return (const char *)weft_arena_take(arena, &text).data;
}

static weft_status print_rows(remote *host, cli_call *call, const char *text, weft_error *error) {
    printer out = {.json = cli_option_value(call, "json") != NULL};
    weft_status status = printer_run(&out, host, weft_bytes_str(text), error);
    if (status == WEFT_OK || out.json_rows)
        printer_close(&out);
    /* Such as a verify that finds nothing. A script has the exit code, and may count on no output. */
    if (status == WEFT_OK && !out.json && !out.tables && !out.flagged && isatty(STDOUT_FILENO))
        printf("done, with nothing to report\n");
    call->flagged = out.flagged;
    return status;
}

static void print_warnings(weft_bytes lines, weft_arena *arena) {
    char *rest = lines.len ? (char *)weft_arena_copy(arena, lines).data : NULL;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        (void)fputs("weft: warning: ", stderr);
        print_lines(stderr, weft_bytes_str(line));
    }
}

static weft_status print_result(remote *host, cli_call *call, const char *text, weft_error *error) {
    remote_rows rows;
    WEFT_TRY(remote_all(host, text, NULL, 0, &rows, &call->arena, error));
    for (size_t row = 0; row < rows.row_count; row++) {
        print_warnings(remote_value(&rows, row, "warnings"), &call->arena);
        print_lines(stdout, remote_value(&rows, row, "result"));
    }
    return WEFT_OK;
}

/* Runs one of the host's own commands, whose result is a line of text. */
static weft_status call_host(cli_call *call, weft_error *error) {
    const char *words[] = {"weft", call->name, call->argument_count ? call->arguments[0] : NULL};
    const char *text = call_text(words, words[2] ? 3 : 2, &call->arena);
    remote *host;
    WEFT_TRY(remote_open(call, NULL, &host, error));
    weft_status status =
        (cli_option_value(call, "json") ? print_rows : print_result)(host, call, text, error);
    remote_close(host);
    return status;
}

const cli_command reload_command = {
    .name = "reload",
    .usage = "",
    .summary = "Make a host read its YAML and plugins again, and wait for the result.",
    .details =
        "It does what SIGHUP does. If the reload is refused the host goes on as it was, and this\n"
        "prints why and exits with 1. What may yet come right, such as a table that does not exist, is\n"
        "a warning on standard error.",
    .talks_to_server = true,
    .run = call_host,
};

const cli_command readmit_command = {
    .name = "readmit",
    .usage = "PLUGIN",
    .summary = "Make a host run a plugin that it has quarantined for crashing.",
    .details =
        "PLUGIN is the name that `weft status` shows. If it goes on crashing it is quarantined again.\n"
        "A plugin whose file has changed needs only a reload.",
    .least_arguments = 1,
    .most_arguments = 1,
    .talks_to_server = true,
    .run = call_host,
};

static weft_status run_backup(cli_call *call, weft_error *error) {
    const char *folder = call->arguments[0];
    if (!*folder)
        return weft_fail(error, WEFT_USAGE, "the folder's name is empty");
    if (folder[0] != '/') {
        char *here = get_current_dir_name();
        if (!here)
            return weft_fail(error, WEFT_FAILED, "cannot tell where %s is: %s", folder, strerror(errno));
        call->arguments[0] = weft_arena_printf(&call->arena, "%s/%s", here, folder);
        free(here);
    }
    return call_host(call, error);
}

const cli_command backup_command = {
    .name = "backup",
    .usage = "DIR",
    .summary = "Make a host write a consistent copy of its data, while it serves.",
    .details =
        "The host writes DIR, on its own machine, and DIR must not exist yet. To restore, start a host\n"
        "whose storage.path is a copy of DIR.",
    .least_arguments = 1,
    .most_arguments = 1,
    .talks_to_server = true,
    .run = run_backup,
};

const cli_command compact_command = {
    .name = "compact",
    .usage = "",
    .summary = "Make a host give back the space of deleted and expired data now.",
    .details =
        "It rewrites the data directory while the host serves. The host also does this by itself, in time.",
    .talks_to_server = true,
    .run = call_host,
};

static const char *text_in(const remote_rows *rows, size_t row, const char *column, weft_arena *arena) {
    return weft_arena_printf(arena, "%.*s", WEFT_FMT(remote_value(rows, row, column)));
}

/* Prints the plugin's commands, or with a `name` only that one. */
static void print_commands(cli_call *call, const remote_rows *known, const char *name) {
    for (size_t row = 0; row < known->row_count; row++) {
        const char *found = text_in(known, row, "name", &call->arena);
        if (name && strcmp(name, found) != 0)
            continue;
        const char *usage = text_in(known, row, "usage", &call->arena);
        const char *lines =
            weft_arena_printf(&call->arena, "weft %s %s%s%s\n    %s", call->arguments[0], found,
                              *usage ? " " : "", usage, text_in(known, row, "summary", &call->arena));
        print_lines(stdout, weft_bytes_str(lines));
    }
}

static weft_status unknown_plugin(remote *host, cli_call *call, weft_error *error) {
    remote_rows all;
    WEFT_TRY(remote_all(host, "SELECT plugin FROM weft.commands", NULL, 0, &all, &call->arena, error));
    suggestion near = suggestion_for(call->arguments[0]);
    for (size_t row = 0; row < all.row_count; row++)
        suggestion_offer(&near, text_in(&all, row, "plugin", &call->arena));
    return weft_fail(error, WEFT_USAGE,
                     "\"%s\" is neither a command, nor a plugin with commands on this host%s",
                     call->arguments[0], suggestion_hint(&near));
}

static weft_status check_command_name(cli_call *call, const remote_rows *known, const char *name,
                                      weft_error *error) {
    const char *plugin = call->arguments[0];
    if (!name)
        return WEFT_OK;
    suggestion near = suggestion_for(name);
    for (size_t row = 0; row < known->row_count; row++) {
        const char *found = text_in(known, row, "name", &call->arena);
        if (strcmp(name, found) == 0)
            return WEFT_OK;
        suggestion_offer(&near, found);
    }
    return weft_fail(error, WEFT_USAGE, "%s has no command \"%s\"%s", plugin, name, suggestion_hint(&near));
}

static weft_status run_on(remote *host, cli_call *call, weft_error *error) {
    const char *name = call->argument_count > 1 ? call->arguments[1] : NULL;
    weft_bytes plugin = weft_bytes_str(call->arguments[0]);
    remote_rows known;
    WEFT_TRY(remote_all(host, "SELECT * FROM weft.commands WHERE plugin = ?", &plugin, 1, &known,
                        &call->arena, error));
    if (!known.row_count)
        return unknown_plugin(host, call, error);
    call->has_own_help = true;
    WEFT_TRY(check_command_name(call, &known, name, error));
    if (!cli_option_value(call, "help"))
        return print_rows(host, call, call_text(call->arguments, call->argument_count, &call->arena), error);
    print_commands(call, &known, name);
    return WEFT_OK;
}

static weft_status run_plugin(cli_call *call, weft_error *error) {
    remote *host;
    weft_status status = remote_open(call, NULL, &host, error);
    if (status == WEFT_OK) {
        status = run_on(host, call, error);
        remote_close(host);
    } else if (cli_option_value(call, "help")) {
        options_print_help(&plugin_command);
        printf("\nOnly a host can list a plugin's commands: ");
        print_lines(stdout, weft_bytes_str(error->message));
        return WEFT_OK;
    }
    return status;
}

const cli_command plugin_command = {
    .name = "PLUGIN",
    .usage = "COMMAND [ARGUMENT]...",
    .summary = "Run a command of a plugin, as in `weft index verify NAME`.",
    .details =
        "`weft PLUGIN --help` asks the host for the plugin's commands. Options other than those below,\n"
        "and all that follows --, go to the command.",
    .talks_to_server = true,
    .run = run_plugin,
};
