/* `weft serve`. */
#include "host/cli/cli.h"
#include "host/server/server.h"

const char *cli_config_path(const cli_call *call) {
    const char *given = cli_option_value(call, "config");
    return given ? given : "weft.yaml";
}

static weft_status run(cli_call *call, weft_error *error) {
    return server_run(cli_config_path(call), error);
}

static const cli_option options[] = {CONFIG_OPTION};

const cli_command serve_command = {
    .name = "serve",
    .usage = "[-c FILE]",
    .summary = "Run the host.",
    .details =
        "It logs to standard error, and says `listening on ADDRESS:PORT` when it is ready. SIGHUP reloads\n"
        "the file and its plugins. SIGTERM answers the requests under way, and exits.",
    .options = options,
    .option_count = WEFT_COUNT(options),
    .run = run,
};
