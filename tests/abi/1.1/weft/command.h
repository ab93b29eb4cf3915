/* What a plugin shows to operators: commands, and status tables in the keyspace `weft`. */
#ifndef WEFT_COMMAND_H
#define WEFT_COMMAND_H

#include <weft/value.h>

typedef struct weft_heading {
    const char *name;
    weft_kind kind; /* A scalar. */
} weft_heading;

/* Run as `weft INSTANCE NAME ARGUMENT...`, or in CQL as `CALL INSTANCE.NAME('ARGUMENT', ...)`.
 *
 * A reload waits for `run`, so long work goes in steps of a second at most: `run` calls `again`, its
 * rows go to the client, and the client asks for the next step, which may reach a successor.
 * `run` fails with WEFT_USAGE for wrong arguments. Only an admin can run a command. */
typedef struct weft_command {
    size_t size;
    const char *name;
    const char *usage;   /* The arguments: "NAME [--repair]". */
    const char *summary; /* One line. */
    const weft_heading *headings;
    size_t heading_count;
    weft_status (*run)(void *self, weft_call *call, weft_output *output, weft_error *error);
} weft_command;

/* The read-only table weft.NAME. Its primary key is its first `key_count` columns, and the host
 * sorts and filters the rows. Instances of one plugin add their rows to one table. */
typedef struct weft_status_table {
    size_t size;
    const char *name;
    const weft_heading *headings;
    size_t heading_count;
    size_t key_count;
    weft_status (*fill)(void *self, weft_output *output, weft_error *error);
} weft_status_table;

struct weft_command_api {
    size_t size;

    /* In `configure`. */
    void (*add)(weft_plugin *plugin, const weft_command *command);
    void (*add_status_table)(weft_plugin *plugin, const weft_status_table *table);

    /* The words after the command's name, as UTF-8. NULL past the last. */
    const char *(*argument)(const weft_call *call, size_t index);

    /* What the step before passed to `again`; null in the first. It has been to the client and back,
     * so check it. */
    weft_bytes (*resumed)(const weft_call *call);

    /* Asks for another step, and copies `state`. A `fraction` from 0 to 1 draws a progress bar, and -1
     * none. */
    void (*again)(weft_call *call, weft_bytes state, double fraction);

    /* Makes `weft` exit with 1 once it has printed the rows, as for a difference found. */
    void (*exit_with_failure)(weft_call *call);
};

/* Give one value for each heading in turn, row after row. Values are copied. One that does not suit
 * its heading, or a last row that is short, fails the command or the SELECT. */
struct weft_output_api {
    size_t size;

    void (*value)(weft_output *output, weft_bytes value);
    void (*text)(weft_output *output, const char *text);  /* NULL is null. */
    void (*integer)(weft_output *output, int64_t number); /* Any integer kind, boolean or timestamp. */
    void (*real)(weft_output *output, double number);     /* A double or float. */

    /* Since 1.1. Ask this before you give anything that a table's rows hold, even a key in a message. With
     * NULL it asks of every table. Fails as read.pre advice does, or with WEFT_UNAUTHORIZED if advice keeps
     * something of the table from this client (reading.h). */
    weft_status (*may_show)(weft_output *output, const weft_table *table, weft_error *error);
};

#endif
