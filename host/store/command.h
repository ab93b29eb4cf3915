/* The host's side of <weft/command.h>, and the host's own commands, run as CALL weft.NAME(...). */
#ifndef HOST_STORE_COMMAND_H
#define HOST_STORE_COMMAND_H

#include "host/store/request.h"

extern const struct weft_command_api command_api;
extern const struct weft_output_api output_api;

/* One step of a command. Everything is in the request's arena. */
struct weft_call {
    request *request;
    const weft_bytes *arguments; /* Each followed by a NUL, and UTF-8 without any unless it `takes_bytes`. */
    size_t argument_count;
    weft_bytes resumed;

    weft_bytes next; /* Null unless it asked for another step. */
    double fraction;
    bool flagged;
};

/* Rows being collected. Set the first four fields, and give values through output_api. */
struct weft_output {
    weft_arena *arena;
    const weft_type *const *types;
    size_t width;
    request *asker; /* NULL where a plugin reads. */

    weft_bytes *values; /* Row after row. */
    size_t count;
    weft_error *fault; /* The first value that did not suit its column. */
};

/* Fails if a value did not suit its column, or the last row is short. */
weft_status output_finish(const weft_output *output, weft_error *error);

/* Unlike a plugin's, its `run` has a NULL `self` and does not hold the weave. One that waits for a
 * reload first calls request_leave_generation(call->request). */
typedef struct host_command {
    weft_command command;
    access_level access;
    bool takes_bytes; /* Its arguments are blobs, not text. */
    bool reads_rows;  /* Through read advice, which may need the host that leads. */
} host_command;

/* Before the first client. `command` must last. */
void host_command_add(const host_command *command);

/* Lists them in the order that they were added, and returns how many. */
size_t host_commands(const host_command *const **commands);

#endif
