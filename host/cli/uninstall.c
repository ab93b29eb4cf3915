/* `weft uninstall`: removes from a cluster all that Weft has made there. */
#include "host/cli/cli.h"
#include "host/server/settings.h"

static size_t shown;

static void show(const char *statement) {
    printf("%s;\n", statement);
    (void)fflush(stdout);
    shown++;
}

static weft_status run(cli_call *call, weft_error *error) {
    bool for_real = cli_option_value(call, "yes");
    host_settings settings;
    host_weaver_open();
    weaver_discard(host_settings_read(cli_config_path(call), &settings));
    call->flagged = host_settings_print_notes(&settings, false) > 0;
    weft_status status = call->flagged ? WEFT_OK : storage_remove(settings.storage, for_real, show, error);
    if (status == WEFT_OK && !call->flagged)
        printf("-- %s\n", !shown     ? "the cluster has nothing of Weft's"
                          : for_real ? "removed"
                                     : "nothing was removed: --yes runs these");
    host_settings_free(&settings);
    return status == WEFT_OK ? weaver_close(error) : status;
}

static const cli_option options[] = {CONFIG_OPTION, {"yes", 0, NULL, "Run the statements."}};

const cli_command uninstall_command = {
    .name = "uninstall",
    .usage = "[-c FILE] [--yes]",
    .summary = "Remove all that Weft has made in a Cassandra cluster.",
    .details =
        "That is its own keyspace, with every trigger's undelivered changes, and the tables of its\n"
        "indexes. Your tables and mirrors stay. Without --yes it only prints the statements. Stop every\n"
        "host first.",
    .options = options,
    .option_count = WEFT_COUNT(options),
    .run = run,
};
