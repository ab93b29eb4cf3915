/* `weft check`: all of a reload that can refuse, and none of its effects. */
#include "hooks/copies.h"
#include "hooks/logger.h"
#include "hooks/module.h"
#include "host/cli/preview.h"
#include "host/cli/remote.h"
#include "host/model/catalog.h"
#include "host/model/schema_codec.h"
#include "host/server/settings.h"

#include <jansson.h>
#include <sys/resource.h>

/* Fills this process's catalog with the definitions of the host that the options name. */
static weft_status schema_fetch(cli_call *call, bool *has_cluster, weft_error *error) {
    remote *server;
    remote_rows rows;
    WEFT_TRY(remote_open(call, NULL, &server, error));
    weft_status status = remote_all(server, "CALL weft.schema()", NULL, 0, &rows, &call->arena, error);
    *has_cluster = remote_all(server, "SELECT nodes FROM weft.cassandra", NULL, 0, &(remote_rows){0},
                              &call->arena, &(weft_error){0}) == WEFT_OK;
    remote_close(server);
    WEFT_TRY(status);
    for (size_t i = 0; i < rows.row_count; i++) {
        weft_ddl step;
        WEFT_TRY(schema_decode(remote_value(&rows, i, "definition"), &step, &call->arena, error));
        catalog_apply(&step, 1);
    }
    return WEFT_OK;
}

static weft_status try_loading(cli_call *call, const char *file, weft_error *error) {
    (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); /* A crash is an answer here. */
    const char *path = strchr(file, '/') ? file : weft_arena_printf(&call->arena, "./%s", file);
    call->flagged = module_try(path, error) != WEFT_OK;
    if (call->flagged)
        printf(TRIAL_FAILED "%s\n", error->message);
    else
        printf(TRIAL_PASSED);
    return WEFT_OK;
}

static size_t print_json(host_settings *settings, bool with_doubts) {
    note *notes;
    size_t count = document_take_notes(settings->document, &notes, &settings->arena);
    json_t *list = weft_allocated(json_array());
    for (size_t i = 0; i < count; i++) {
        weft_buf text = {0};
        logger_escape(weft_bytes_str(notes[i].text), &text);
        if (with_doubts || !notes[i].doubt)
            (void)json_array_append_new(list, json_pack("{sI sI ss}", "line", (json_int_t)notes[i].line,
                                                        "column", (json_int_t)notes[i].column, "mistake",
                                                        weft_buf_str(&text)));
        weft_buf_free(&text);
    }
    (void)json_dumpf(list, stdout, JSON_INDENT(2));
    printf("\n");
    count = json_array_size(list);
    json_decref(list);
    return count;
}

static weft_status run(cli_call *call, weft_error *error) {
    if (cli_option_value(call, "load"))
        return try_loading(call, cli_option_value(call, "load"), error);
    bool with_server = cli_option_value(call, "server"), json = cli_option_value(call, "json");
    bool has_cluster = false;
    if (with_server)
        WEFT_TRY(schema_fetch(call, &has_cluster, error));

    host_settings settings;
    host_weaver_open();
    draft *tried = host_settings_read(cli_config_path(call), &settings);
    weft_buf preview = {0};
    if (has_cluster)
        preview_check(tried, &preview);
    else
        draft_check(tried);
    weaver_discard(tried);
    call->flagged = (json ? print_json : host_settings_print_notes)(&settings, with_server) > 0;
    if (!call->flagged && !json)
        printf("no mistakes%s\n", with_server ? "" : " (--server checks tables and columns too)");
    if (!json)
        printf("%s", weft_buf_str(&preview));
    weft_buf_free(&preview);
    host_settings_free(&settings);
    return weaver_close(error);
}

static const cli_option options[] = {
    CONFIG_OPTION,
    {"load", 0, "FILE.so", "Only see whether this file can be loaded, as the host does before it maps one."},
    {"server", 0, "ADDRESS:PORT", "Check tables and columns against this host; by default, none is asked."},
};

const cli_command check_command = {
    .name = "check",
    .usage = "[-c FILE] [--server ADDRESS:PORT] [--load FILE.so]",
    .summary = "Report every mistake in the YAML and its plugins.",
    .details =
        "It changes nothing. Only with --server does it talk to a host, to check tables and columns too. "
        "If that host is in front of Cassandra, it also says what the file changes for an application.",
    .options = options,
    .option_count = WEFT_COUNT(options),
    .talks_to_server = true,
    .run = run,
};
