/* The host that a command talks to, as its options describe it. */
#ifndef HOST_CLI_REMOTE_H
#define HOST_CLI_REMOTE_H

#include "host/cli/cli.h"
#include "host/cql/cql.h"

typedef struct remote remote;

typedef struct remote_rows {
    const column_spec *columns; /* None for a result without rows. */
    size_t column_count;
    const weft_bytes *values; /* Row after row. Each is valid for its type. */
    size_t row_count;
    weft_bytes paging_state; /* Null on the last page. */
    double progress;         /* Of a command: from 0 to 1, or -1. */
    bool flagged;
} remote_rows;

/* Connects and logs in. `address` overrides --server, and the login and TLS, unless it is NULL. */
weft_status remote_open(const cli_call *call, const char *address, remote **opened, weft_error *error);
void remote_close(remote *self);

/* Runs a statement with `count` bound values, and reads one page into `arena`. */
weft_status remote_page(remote *self, weft_bytes text, const weft_bytes *values, size_t count,
                        weft_bytes paging_state, remote_rows *page, weft_arena *arena, weft_error *error);

/* The same, with every page in one. */
weft_status remote_all(remote *self, const char *text, const weft_bytes *values, size_t count,
                       remote_rows *rows, weft_arena *arena, weft_error *error);

/* The value in the column of this name, or null if there is no such column. */
weft_bytes remote_value(const remote_rows *rows, size_t row, const char *column);

#endif
