/* `weft salvage`: checks a data directory that no host has open, or copies what can be read of it. */
#include "host/engine/embedded/salvage/salvage.h"

#include "host/cli/cli.h"
#include "host/cli/printer.h"

#include <inttypes.h>

static void print_line(const char *text) {
    print_lines(stdout, weft_bytes_str(text));
}

static void print_report(const salvage_report *report, const char *verb, weft_arena *arena) {
    for (size_t i = 0; i < report->finding_count; i++)
        print_line(report->findings[i]);
    for (size_t i = 0; i < report->table_count; i++) {
        const salvaged_table *each = &report->tables[i];
        if (!each->table->owner)
            print_line(weft_arena_printf(arena, "%s: %" PRIu64 " row%s %s", each->table->full_name,
                                         each->rows, each->rows == 1 ? "" : "s", verb));
    }
}

static weft_status run(cli_call *call, weft_error *error) {
    bool only_check = cli_option_value(call, "check");
    if (call->argument_count != (only_check ? 1 : 2))
        return weft_fail(error, WEFT_USAGE, "salvage takes DIR and NEW_DIR, or --check and DIR alone");
    const char *source = call->arguments[0], *target = only_check ? NULL : call->arguments[1];
    weft_arena *arena = &call->arena;
    salvage_report report;
    WEFT_TRY(salvage(source, target, &report, arena, error));
    print_report(&report, only_check ? "can be read" : "saved", arena);

    if (only_check)
        print_line(weft_arena_printf(arena, "%s is %s", source, report.finding_count ? "damaged" : "whole"));
    else
        print_line(weft_arena_printf(
            arena, "made %s, %s\nA host on it builds its indexes again, and starts its triggers paused.",
            target, report.may_have_lost ? "but something may be lost" : "and nothing is lost"));
    call->flagged = only_check ? report.finding_count > 0 : report.may_have_lost;
    return WEFT_OK;
}

static const cli_option options[] = {{"check", 0, NULL, "Only read DIR, and say whether it is whole."}};

const cli_command salvage_command = {
    .name = "salvage",
    .usage = "DIR NEW_DIR | --check DIR",
    .summary = "Copy what can be read of a damaged data directory, or check one.",
    .details =
        "It changes nothing in DIR, which no host may have open, and says what is lost. It exits with 1 if\n"
        "anything may be lost, though NEW_DIR is then made; with --check, if anything is damaged.",
    .options = options,
    .option_count = WEFT_COUNT(options),
    .least_arguments = 1,
    .most_arguments = 2,
    .run = run,
};
