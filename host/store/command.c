/* weft->command and weft->output, and the list of the host's own commands. */
#include "host/store/command.h"

#include "hooks/instance.h"
#include "hooks/logger.h"
#include "host/model/value.h"
#include "host/store/reading.h"

#include <assert.h>

static const host_command *added[16];
static size_t added_count;

void host_command_add(const host_command *command) {
    assert(added_count < WEFT_COUNT(added));
    added[added_count++] = command;
}

size_t host_commands(const host_command *const **commands) {
    *commands = added;
    return added_count;
}

static const char *call_argument(const weft_call *call, size_t index) {
    return index < call->argument_count ? (const char *)call->arguments[index].data : NULL;
}

static weft_bytes call_resumed(const weft_call *call) {
    return call->resumed;
}

static void call_again(weft_call *call, weft_bytes state, double fraction) {
    call->next = weft_arena_copy(&call->request->arena, state.data ? state : weft_bytes_str(""));
    call->fraction = fraction;
}

static void call_exit_with_failure(weft_call *call) {
    call->flagged = true;
}

const struct weft_command_api command_api = {
    .size = sizeof command_api,
    .add = plugin_add_command,
    .add_status_table = plugin_add_status_table,
    .argument = call_argument,
    .resumed = call_resumed,
    .again = call_again,
    .exit_with_failure = call_exit_with_failure,
};

static const weft_type *next_type(const weft_output *output) {
    return output->width ? output->types[output->count % output->width] : type_scalar(WEFT_BLOB);
}

/* Keeps the first fault, and goes on with a null so that later values stay in their columns. */
static void output_unsuited(weft_output *output, const char *why) {
    if (!output->fault) {
        output->fault = WEFT_ARENA_NEW(output->arena, weft_error, 1);
        weft_error_set(output->fault, WEFT_FAILED, "value %zu of its output does not suit its column: %s",
                       output->count + 1, why);
    }
    WEFT_ARENA_PUSH(output->arena, output->values, output->count, WEFT_NULL);
}

static void output_value(weft_output *output, weft_bytes value) {
    weft_error error;
    if (!output->width)
        output_unsuited(output, "it has no headings");
    else if (value_validate(next_type(output), value, &error) != WEFT_OK)
        output_unsuited(output, error.message);
    else
        WEFT_ARENA_PUSH(output->arena, output->values, output->count, weft_arena_copy(output->arena, value));
}

/* Text often quotes a file name or another server's message, so bytes that are not UTF-8 are shown as
 * escapes rather than costing the whole table. */
static void output_text(weft_output *output, const char *text) {
    weft_bytes value = weft_bytes_str(text);
    weft_error unused;
    weft_buf escaped = {0};
    if (next_type(output)->kind == WEFT_TEXT &&
        value_validate(next_type(output), value, &unused) != WEFT_OK) {
        logger_escape(value, &escaped);
        value = weft_buf_bytes(&escaped);
    }
    output_value(output, value);
    weft_buf_free(&escaped);
}

static void output_integer(weft_output *output, int64_t number) {
    static const uint8_t widths[WEFT_TUPLE + 1] = {
        [WEFT_BOOLEAN] = 1, [WEFT_TINYINT] = 1, [WEFT_SMALLINT] = 2,  [WEFT_INT] = 4,    [WEFT_BIGINT] = 8,
        [WEFT_COUNTER] = 8, [WEFT_TIME] = 8,    [WEFT_TIMESTAMP] = 8, [WEFT_VARINT] = 8,
    };
    weft_kind kind = next_type(output)->kind;
    number = kind == WEFT_BOOLEAN ? number != 0 : number;
    uint8_t bytes[8];
    weft_bytes value = weft_bytes_from_int(bytes, number, widths[kind]);
    if (!widths[kind])
        output_unsuited(output, "it is an integer");
    else if (weft_bytes_int(value) != number)
        output_unsuited(output, "the integer is out of range");
    else
        output_value(output, value);
}

static void output_real(weft_output *output, double number) {
    union {
        double wide;
        float narrow;
        int64_t wide_bits;
        int32_t narrow_bits;
    } real = {number};
    uint8_t bytes[8];
    if (next_type(output)->kind == WEFT_DOUBLE) {
        output_value(output, weft_bytes_from_int(bytes, real.wide_bits, 8));
    } else if (next_type(output)->kind == WEFT_FLOAT) {
        real.narrow = (float)number;
        output_value(output, weft_bytes_from_int(bytes, real.narrow_bits, 4));
    } else {
        output_unsuited(output, "it is a floating-point number");
    }
}

weft_status output_finish(const weft_output *output, weft_error *error) {
    if (output->fault)
        return weft_fail(error, WEFT_FAILED, "%s", output->fault->message);
    if (output->width && output->count % output->width)
        return weft_fail(error, WEFT_FAILED,
                         "its output ends part way through a row: %zu values for %zu columns", output->count,
                         output->width);
    return WEFT_OK;
}

static weft_status output_may_show(weft_output *output, const weft_table *table, weft_error *error) {
    return output->asker ? reading_admit_copy(output->asker, table, error) : WEFT_OK;
}

const struct weft_output_api output_api = {
    .size = sizeof output_api,
    .value = output_value,
    .text = output_text,
    .integer = output_integer,
    .real = output_real,
    .may_show = output_may_show,
};
