/* The status table weft.clock, which has a row once there is something to say, and CALL weft.trust_clock().
 */
#include "hooks/logger.h"
#include "host/model/clock.h"
#include "host/store/command.h"
#include "host/store/store.h"
#include "host/system/system.h"

#include <inttypes.h>

static const char *problem_of(clock_report report, int64_t lead, weft_arena *arena) {
    if (report.seconds_to_follow)
        return weft_arena_printf(arena,
                                 "the system clock has jumped by %" PRId64
                                 " s, and the host will follow it in %" PRId64
                                 " s: set the clock right or, if it is, CALL weft.trust_clock()",
                                 report.last_jump, report.seconds_to_follow);
    if (lead <= CLOCK_PATIENCE_SECONDS)
        return NULL;
    return weft_arena_printf(arena,
                             "the host's timestamps are %" PRId64
                             " s ahead of the system clock, to stay above those "
                             "that it gave before: set the clock right or, if it is, wait%s",
                             lead, store_engine()->leadership ? "" : " or CALL weft.trust_clock()");
}

static weft_status fill(void *self, weft_output *output, weft_error *error) {
    clock_report report = clock_describe();
    int64_t lead = clock_lead() / MICROSECONDS;
    const char *problem = problem_of(report, lead, output->arena);
    if (!report.jumps && !report.seconds_to_be_sure && !problem)
        return WEFT_OK;
    output_api.integer(output, report.jumps);
    output_api.value(output, report.jumps ? weft_arena_int(output->arena, report.last_jump, 8) : WEFT_NULL);
    output_api.value(output,
                     report.jumps ? weft_arena_int(output->arena, report.last_jump_at * 1000, 8) : WEFT_NULL);
    output_api.integer(output, lead);
    output_api.integer(output, report.seconds_to_be_sure);
    output_api.text(output, problem);
    return WEFT_OK;
}

static weft_status trust(void *unused, weft_call *call, weft_output *output, weft_error *error) {
    if (call->argument_count)
        return weft_fail(error, WEFT_USAGE, "trust_clock takes no arguments");
    clock_trust();
    if (!store_engine()->leadership) /* Hosts that take turns order their own records by timestamp. */
        clock_forget_lead();
    say(WEFT_INFO, "an operator has vouched for the system clock");
    output_api.text(output, "the host follows the system clock");
    return WEFT_OK;
}

void system_add_clock(void) {
    static const weft_heading headings[] = {
        {"jumps", WEFT_BIGINT},           {"last_jump_s", WEFT_BIGINT},
        {"last_jump_at", WEFT_TIMESTAMP}, {"timestamps_ahead_s", WEFT_BIGINT},
        {"expiry_waits_s", WEFT_BIGINT},  {"problem", WEFT_TEXT},
    };
    static const weft_status_table table = {sizeof table, "clock", headings, WEFT_COUNT(headings), 1, fill};
    static const weft_heading result = {"result", WEFT_TEXT};
    static const host_command command = {
        {sizeof(weft_command), "trust_clock", "", "Take the system clock for right, at once", &result, 1,
         trust},
        ACCESS_ADMIN,
    };
    system_add_status_table(&table, NULL);
    host_command_add(&command);
}
