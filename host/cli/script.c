/* `weft cql`: cuts scripts into statements, runs them in order and prints their rows. */
#include "hooks/weaver.h"
#include "host/cli/input.h"
#include "host/cli/printer.h"
#include "host/cql/syntax/lexer.h"
#include "host/server/server.h"

#include <unistd.h>

typedef struct script {
    const char *name; /* NULL for the text of -e. */
    weft_bytes text;
} script;

typedef struct script_run {
    cli_call *call;
    script *scripts;
    size_t count;
    remote *host;
    printer out;
} script_run;

static bool is(lexeme candidate, const char *spelling) {
    return lexeme_is(candidate, weft_bytes_str(spelling));
}

static lexeme take_lexeme(weft_reader *rest) {
    lexeme next = lexeme_first(rest->rest);
    size_t used =
        next.kind == LEX_END ? rest->rest.len : (size_t)(next.text.data + next.text.len - rest->rest.data);
    (void)weft_read(rest, used);
    return next;
}

/* The next statement, without its semicolon; null at the end. A batch has semicolons of its own. */
static weft_bytes take_statement(weft_reader *rest) {
    lexeme first;
    do
        first = take_lexeme(rest);
    while (is(first, ";"));
    if (first.kind == LEX_END)
        return WEFT_NULL;
    bool in_batch = is(first, "begin");
    lexeme last = first;
    for (lexeme next; (next = take_lexeme(rest)).kind != LEX_END && (in_batch || !is(next, ";")); last = next)
        in_batch &= !is(next, "apply");
    return weft_bytes_of(first.text.data, (size_t)(last.text.data + last.text.len - first.text.data));
}

/* DESCRIBE gives CQL that can be run again, which a table would spoil. */
static weft_status describe(script_run *self, weft_bytes text, weft_error *error) {
    weft_arena *arena = &self->call->arena;
    remote_rows rows;
    WEFT_TRY(remote_all(self->host, (const char *)weft_arena_copy(arena, text).data, NULL, 0, &rows, arena,
                        error));
    if (!rows.column_count || strcmp(rows.columns[rows.column_count - 1].name, "create_statement") != 0) {
        printer_add(&self->out, &rows);
        printer_end_result(&self->out);
        return WEFT_OK;
    }
    for (size_t row = 0; row < rows.row_count; row++) {
        weft_bytes definition = remote_value(&rows, row, "create_statement");
        printf("%s", self->out.tables++ ? "\n" : "");
        if (isatty(STDOUT_FILENO))
            print_lines(stdout, definition);
        else
            printf("%.*s\n", WEFT_FMT(definition));
    }
    return WEFT_OK;
}

static weft_status run_statement(script_run *self, weft_bytes text, weft_error *error) {
    lexeme verb = lexeme_first(text);
    if (!self->out.json && (is(verb, "describe") || is(verb, "desc")))
        return describe(self, text, error);
    return printer_run(&self->out, self->host, text, error);
}

static weft_status run_script(script_run *self, script source, weft_error *error) {
    weft_reader rest = {source.text};
    for (weft_bytes text; (text = take_statement(&rest)).data;) {
        if (run_statement(self, text, error) == WEFT_OK)
            continue;
        if (!source.name)
            return error->status;
        size_t line = 1;
        for (const uint8_t *at = source.text.data; at < text.data; at++)
            line += *at == '\n';
        return weft_fail(error, WEFT_FAILED, "%s:%zu: %s", source.name, line, error->message);
    }
    return WEFT_OK;
}

static weft_status run_scripts(void *context, const char *address, weft_error *error) {
    script_run *self = context;
    WEFT_TRY(remote_open(self->call, address, &self->host, error));
    weft_status status = WEFT_OK;
    for (size_t i = 0; i < self->count && status == WEFT_OK; i++)
        status = run_script(self, self->scripts[i], error);
    if (status == WEFT_OK || self->out.json_rows)
        printer_close(&self->out);
    self->call->flagged = self->out.flagged;
    remote_close(self->host);
    return status;
}

static weft_status add_script(script_run *self, cli_given given, weft_error *error) {
    script source = {.text = weft_bytes_str(given.value)};
    if (strcmp(given.name, "file") == 0) {
        source.name = strcmp(given.value, "-") == 0 ? "stdin" : given.value;
        WEFT_TRY(input_text(given.value, &source.text, &self->call->arena, error));
    } else if (strcmp(given.name, "execute") != 0) {
        return WEFT_OK;
    }
    WEFT_ARENA_PUSH(&self->call->arena, self->scripts, self->count, source);
    return WEFT_OK;
}

static weft_status run_cql(cli_call *call, weft_error *error) {
    const char *config = cli_option_value(call, "config");
    if (config && cli_option_value(call, "server"))
        return weft_fail(error, WEFT_USAGE, "-c starts a host of its own, so it cannot go with --server");
    bool real_sinks = cli_option_value(call, "real-sinks") != NULL;
    if (real_sinks && !config)
        return weft_fail(error, WEFT_USAGE, "--real-sinks is for the temporary host of -c");
    if (config && !real_sinks)
        weaver_isolate();
    script_run self = {call, .out = {.json = cli_option_value(call, "json") != NULL, .counts_rows = true}};
    for (size_t i = 0; i < call->option_count; i++)
        WEFT_TRY(add_script(&self, call->options[i], error));
    if (!self.count && isatty(STDIN_FILENO))
        return weft_fail(error, WEFT_USAGE,
                         "give statements with -e or -f, or in a pipe; the interactive shell is cqlsh");
    if (!self.count)
        WEFT_TRY(add_script(&self, (cli_given){"file", "-"}, error));
    return config ? server_run_throwaway(config, run_scripts, &self, error) : run_scripts(&self, NULL, error);
}

static const cli_option cql_options[] = {
    {"execute", 'e', "TEXT", "Run these statements."},
    {"file", 'f', "FILE", "Run the statements in this file; - is the standard input."},
    {"config", 'c', "FILE", "Run them on an empty, temporary host with this YAML's plugins."},
    {"real-sinks", 0, NULL, "Let that host's triggers deliver to the sinks that the YAML names."},
};

const cli_command cql_command = {
    .name = "cql",
    .usage = "[-e TEXT | -f FILE]... [-c FILE [--real-sinks]]",
    .summary = "Run CQL statements and print their rows.",
    .details =
        "Semicolons separate the statements. They run in order, and the first that fails ends the run.\n"
        "With neither -e nor -f they come from the standard input.",
    .options = cql_options,
    .option_count = WEFT_COUNT(cql_options),
    .talks_to_server = true,
    .run = run_cql,
};
