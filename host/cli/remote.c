/* One connection to a host, for a command. */
#include "host/cli/remote.h"

#include "host/cli/input.h"
#include "host/model/value.h"
#include "host/protocol/client.h"
#include "host/protocol/frame.h"

#include <unistd.h>

enum { PAGE_ROWS = 5000, CONNECT_MS = 30000 };

struct remote {
    client *connection;
    SSL_CTX *tls;
};

static weft_status read_login(const cli_call *call, client_options *options, weft_arena *arena,
                              weft_error *error) {
    const char *file = cli_option_value(call, "password-file");
    options->user = cli_option_value(call, "user");
    if (!options->user)
        options->user = getenv("WEFT_USER");
    if (!options->user)
        return file ? weft_fail(error, WEFT_USAGE, "--password-file needs --user") : WEFT_OK;
    options->password = file ? NULL : getenv("WEFT_PASSWORD");
    if (options->password)
        return WEFT_OK;
    if (!file && !isatty(STDIN_FILENO))
        return weft_fail(error, WEFT_USAGE, "%s needs a password: give --password-file, or set WEFT_PASSWORD",
                         options->user);
    return input_password(file, "Password: ", &options->password, arena, error);
}

/* A part of the reason why a connection failed, and what to do about it. The first that fits is given. */
static const struct {
    const char *said, *mend;
} mends[] = {
    {"self-signed certificate", "to trust it, give its PEM file with --ca"},
    {"issuer certificate", "to trust its authority, give that PEM file with --ca"},
    {"hostname mismatch", "give --server a name or an address that the certificate has"},
    {"IP address mismatch", "give --server a name or an address that the certificate has"},
};

/* NULL if there is nothing to add. */
static const char *mend_for(const char *reason, bool named_a_server) {
    for (size_t i = 0; i < WEFT_COUNT(mends); i++)
        if (strstr(reason, mends[i].said))
            return mends[i].mend;
    bool absent = !named_a_server && strstr(reason, "cannot connect");
    return absent ? "start `weft serve`, or name another host with --server" : NULL;
}

static weft_status connect_as_told(remote *self, const cli_call *call, weft_arena *arena, weft_error *error) {
    const char *server = cli_option_value(call, "server"), *ca = cli_option_value(call, "ca");
    client_options options = {.address = server ? server : "127.0.0.1:9042", .connect_ms = CONNECT_MS};
    WEFT_TRY(read_login(call, &options, arena, error));
    if (ca || cli_option_value(call, "tls"))
        WEFT_TRY(tls_client_new(ca, NULL, NULL, &self->tls, error));
    options.tls = self->tls;
    weft_status status = client_connect(&options, &self->connection, error);
    const char *mend = status == WEFT_UNAVAILABLE ? mend_for(error->message, server) : NULL;
    if (mend)
        return weft_fail(error, status, "%s; %s", error->message, mend);
    if (status == WEFT_UNAUTHORIZED && !options.user)
        return weft_fail(error, status, "%s needs a login: give --user", options.address);
    return status;
}

weft_status remote_open(const cli_call *call, const char *address, remote **opened, weft_error *error) {
    remote *self = WEFT_NEW(remote, 1);
    weft_arena arena = {0};
    client_options plain = {.address = address, .connect_ms = CONNECT_MS};
    weft_status status = address ? client_connect(&plain, &self->connection, error)
                                 : connect_as_told(self, call, &arena, error);
    weft_arena_free(&arena);
    if (status == WEFT_OK) {
        *opened = self;
    } else {
        self->connection = NULL;
        remote_close(self);
    }
    return status;
}

void remote_close(remote *self) {
    if (self->connection)
        client_close(self->connection);
    SSL_CTX_free(self->tls);
    free(self);
}

weft_status remote_page(remote *self, weft_bytes text, const weft_bytes *values, size_t count,
                        weft_bytes paging_state, remote_rows *page, weft_arena *arena, weft_error *error) {
    client_request asked = {.statement = {.text = text, .values = values, .value_count = count},
                            .consistency = CLIENT_QUORUM,
                            .page_size = PAGE_ROWS,
                            .paging_state = paging_state};
    client_reply reply;
    WEFT_TRY(client_ask(self->connection, &asked, &reply, arena, error));
    if (reply.column_count && !reply.columns)
        return weft_fail(error, WEFT_FAILED, "the server sent rows without their columns");
    for (size_t i = 0; i < reply.row_count * reply.column_count; i++)
        WEFT_TRY(value_validate_stored(reply.columns[i % reply.column_count].type, reply.values[i], error));
    weft_bytes progress =
        weft_arena_copy(arena, payload_value(reply.payload, reply.payload_count, PAYLOAD_PROGRESS));
    *page = (remote_rows){.columns = reply.columns,
                          .column_count = reply.column_count,
                          .values = reply.values,
                          .row_count = reply.row_count,
                          .paging_state = reply.paging_state,
                          .progress = progress.data ? strtod((const char *)progress.data, NULL) : -1,
                          .flagged =
                              payload_value(reply.payload, reply.payload_count, PAYLOAD_FLAG).data != NULL};
    return WEFT_OK;
}

weft_status remote_all(remote *self, const char *text, const weft_bytes *values, size_t count,
                       remote_rows *rows, weft_arena *arena, weft_error *error) {
    weft_bytes *all = NULL;
    size_t total = 0;
    bool flagged = false;
    *rows = (remote_rows){0};
    do {
        size_t width = rows->column_count;
        WEFT_TRY(
            remote_page(self, weft_bytes_str(text), values, count, rows->paging_state, rows, arena, error));
        if (total && width != rows->column_count)
            return weft_fail(error, WEFT_FAILED, "the result's columns changed while it was read: try again");
        for (size_t i = 0; i < rows->row_count * rows->column_count; i++)
            WEFT_ARENA_PUSH(arena, all, total, rows->values[i]);
        flagged |= rows->flagged;
    } while (rows->paging_state.data);
    rows->values = all;
    rows->row_count = rows->column_count ? total / rows->column_count : 0;
    rows->flagged = flagged;
    return WEFT_OK;
}

weft_bytes remote_value(const remote_rows *rows, size_t row, const char *column) {
    for (size_t i = 0; i < rows->column_count; i++)
        if (strcmp(rows->columns[i].name, column) == 0)
            return rows->values[row * rows->column_count + i];
    return WEFT_NULL;
}
