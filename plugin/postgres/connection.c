/* libpq's asynchronous calls, with poll between them. */
#include "connection.h"

#include <ctype.h>
#include <errno.h>
#include <poll.h>

#include "values.h"

enum { POLL_MS = 100, CONNECT_SECONDS = 10 };

static const char *option(const connection *self, const char *keyword) {
    for (const PQconninfoOption *each = self->options; each && each->keyword; each++)
        if (strcmp(each->keyword, keyword) == 0)
            return each->val;
    return NULL;
}

const char *connection_option(const connection *self, const char *keyword, const char *fallback) {
    return option(self, keyword) ? option(self, keyword) : fallback;
}

/* A URI whose password has a bare @ or / parses, but with pieces of the password in the host, the
 * port or the database's name, which libpq's messages show. */
static bool is_misread(const connection *self) {
    const char *host = option(self, "host"), *port = option(self, "port"), *database = option(self, "dbname");
    bool is_uri = strncmp(self->dsn, "postgres", strlen("postgres")) == 0;
    return (port && port[strspn(port, "0123456789,")]) ||
           (is_uri && ((host && *host && *host != '/' && strchr(host + 1, '@')) ||
                       (database && strchr(database, '@'))));
}

void connection_configure(connection *self, const weft_node *dsn) {
    self->dsn = weft->config->text(dsn, "");
    self->options = PQconninfoParse(self->dsn, NULL);
    if (!self->options || is_misread(self))
        weft->config->mistake(dsn,
                              "dsn is not a PostgreSQL connection string. Write host=... dbname=... "
                              "password='...', or a postgresql:// URI whose password is percent-encoded");
}

/* Fills in `error` with a message of libpq's, on one line. */
static weft_status failure(const connection *self, weft_status status, const char *message,
                           weft_error *error) {
    char *text = weft_allocated(strdup(message)), *end = text;
    weft_hide_secret(text, option(self, "password"));
    weft_hide_secret(text, option(self, "sslpassword"));
    for (const char *c = text; *c; c++)
        if (!isspace((unsigned char)*c))
            *end++ = *c;
        else if (c[1] && !isspace((unsigned char)c[1]))
            *end++ = ' ';
    weft_error_set(error, status, "PostgreSQL: %.*s", (int)(end - text), text);
    free(text);
    return status;
}

static weft_status lost(const connection *self, const PGconn *server, weft_error *error) {
    return failure(self, WEFT_UNAVAILABLE, PQerrorMessage(server), error);
}

/* Waits for the socket, for at most connect_timeout. */
static weft_status await(const connection *self, const PGconn *server, short events, weft_error *error) {
    for (int64_t polls = self->polls; polls > 0 && !weft->task->cancelled(self->task); polls--) {
        int ready = poll(&(struct pollfd){PQsocket(server), events}, 1, POLL_MS);
        if (ready > 0)
            return WEFT_OK;
        if (ready < 0 && errno != EINTR)
            return weft_fail(error, WEFT_FAILED, "PostgreSQL: poll: %s", strerror(errno));
    }
    return weft_fail(error, WEFT_TIMEOUT, "PostgreSQL: the server did not answer in time");
}

static void ignore_notice(void *context, const char *message) {
}

/* Where to connect, in place of what the DSN says. NULL leaves that as it is. */
typedef struct place {
    const char *host, *hostaddr, *port;
} place;

static PGconn *start(const connection *self, place at) {
    /* The DSN overrides what comes before it. The timeouts notice a server that has vanished. */
    static const char *const keywords[] = {"fallback_application_name",
                                           "keepalives_idle",
                                           "keepalives_interval",
                                           "keepalives_count",
                                           "tcp_user_timeout",
                                           "target_session_attrs",
                                           "dbname",
                                           "client_encoding",
                                           "host",
                                           "hostaddr",
                                           "port",
                                           NULL};
    const char *values[] = {"weft",    "30",   "10",    "3",         "60000", "read-write",
                            self->dsn, "UTF8", at.host, at.hostaddr, at.port, NULL};
    PGconn *server = weft_allocated(PQconnectStartParams(keywords, values, true));
    (void)PQsetNoticeProcessor(server, ignore_notice, NULL);
    return server;
}

static weft_status finish_connecting(const connection *self, PGconn *server, weft_error *error) {
    PostgresPollingStatusType next =
        PQstatus(server) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
    for (; next != PGRES_POLLING_OK; next = PQconnectPoll(server)) {
        if (next == PGRES_POLLING_FAILED)
            return lost(self, server, error);
        WEFT_TRY(await(self, server, next == PGRES_POLLING_READING ? POLLIN : POLLOUT, error));
    }
    return PQsetnonblocking(server, true) == 0 ? WEFT_OK : lost(self, server, error);
}

/* Item `index` of a list of libpq's. NULL past the last, and for a list of one, which is for every host. */
static const char *list_item(const PQconninfoOption *options, const char *keyword, size_t index,
                             weft_arena *arena) {
    while (options->keyword && strcmp(options->keyword, keyword) != 0)
        options++;
    const char *item = options->val;
    for (size_t i = 0; item && i < index; i++)
        item = strchr(item, ',') ? strchr(item, ',') + 1 : NULL;
    if (!item)
        return NULL;
    int len = (int)strcspn(item, ",");
    return !len && strcmp(keyword, "port") == 0 ? DEFAULT_PORT : weft_arena_printf(arena, "%.*s", len, item);
}

/* libpq goes on to the next host when one refuses or is a standby, but without its own blocking call not
 * when one is silent or breaks off. So the later hosts are then tried one by one. */
static weft_status try_later_hosts(connection *self, weft_status status) {
    PQconninfoOption *options = weft_allocated(PQconninfo(self->server));
    weft_arena arena = {0};
    for (size_t i = 1; status != WEFT_OK && !weft->task->cancelled(self->task); i++) {
        place at = {list_item(options, "host", i, &arena), list_item(options, "hostaddr", i, &arena),
                    list_item(options, "port", i, &arena)};
        if (!at.host && !at.hostaddr)
            break;
        weft_error later; /* The first attempt's tells of every host that it came to. */
        PQfinish(self->server);
        self->server = start(self, at);
        status = finish_connecting(self, self->server, &later) == WEFT_OK ? WEFT_OK : status;
    }
    weft_arena_free(&arena);
    PQconninfoFree(options);
    return status;
}

weft_status connection_open(connection *self, weft_task *task, weft_error *error) {
    long seconds =
        strtol(connection_option(self, "connect_timeout", "0"), NULL, 10); /* libpq leaves it to us. */
    self->polls = (seconds > 0 && seconds < INT32_MAX ? seconds : CONNECT_SECONDS) * 1000 / POLL_MS;
    self->task = task;
    self->server = start(self, (place){0});
    weft_status status = finish_connecting(self, self->server, error);
    return status == WEFT_OK ? status : try_later_hosts(self, status);
}

/* A statement may rightly wait for hours on a lock. A server that lets a second connection wait too has
 * gone silent. */
static weft_status await_answer(const connection *self, short events, weft_error *error) {
    for (;;) {
        weft_status status = await(self, self->server, events, error);
        if (status != WEFT_TIMEOUT || weft->task->cancelled(self->task))
            return status;
        PGconn *second =
            start(self, (place){PQhost(self->server), PQhostaddr(self->server), PQport(self->server)});
        status = finish_connecting(self, second, error);
        PQfinish(second);
        if (status == WEFT_TIMEOUT && poll(&(struct pollfd){PQsocket(self->server), events}, 1, 0) <= 0)
            return status;
    }
}

static bool send_statement(connection *self, const weft_sql_statement *statement) {
    size_t width = statement->width;
    if (!width) /* Which can be several statements. */
        return PQsendQuery(self->server, statement->text);
    weft_buf *columns = WEFT_ARENA_NEW(statement->arena, weft_buf, width);
    const char **values = WEFT_ARENA_NEW(statement->arena, const char *, width);
    int *lengths = WEFT_ARENA_NEW(statement->arena, int, width),
        *formats = WEFT_ARENA_NEW(statement->arena, int, width);
    for (size_t i = 0; i < width; i++) {
        values_add_column(statement, i, &columns[i]);
        values[i] = (const char *)columns[i].data;
        lengths[i] = (int)columns[i].len;
        formats[i] = 1; /* Binary. */
    }
    bool sent =
        PQsendQueryParams(self->server, statement->text, (int)width, NULL, values, lengths, formats, 0);
    for (size_t i = 0; i < width; i++)
        weft_buf_free(&columns[i]);
    return sent;
}

/* Waits until PQgetResult would not. */
static weft_status await_result(connection *self, weft_error *error) {
    for (int unsent; (unsent = PQflush(self->server)) || PQisBusy(self->server);) {
        if (unsent < 0)
            return lost(self, self->server, error);
        WEFT_TRY(await_answer(self, unsent ? POLLIN | POLLOUT : POLLIN, error));
        if (!PQconsumeInput(self->server))
            return lost(self, self->server, error);
    }
    return WEFT_OK;
}

/* The classes of SQLSTATE that speak of the values: cardinality (two keys that are one here), data,
 * constraints, and limits such as the size of an index entry. */
static bool refuses_values(const char *state) {
    static const char *const classes[] = {"21", "22", "23", "54"};
    for (size_t i = 0; state && i < WEFT_COUNT(classes); i++)
        if (strncmp(state, classes[i], 2) == 0)
            return true;
    return false;
}

static weft_status take_result(connection *self, const PGresult *result, weft_sql_statement *statement,
                               weft_error *error) {
    if (PQresultStatus(result) != PGRES_COMMAND_OK && PQresultStatus(result) != PGRES_TUPLES_OK) {
        const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
        weft_status status =
            refuses_values(PQresultErrorField(result, PG_DIAG_SQLSTATE)) ? WEFT_INVALID : WEFT_FAILED;
        return failure(self, status, message ? message : PQresultErrorMessage(result), error);
    }
    for (int row = 0; row < PQntuples(result); row++)
        for (int column = 0; column < PQnfields(result); column++)
            WEFT_ARENA_PUSH(statement->arena, statement->results, statement->result_count,
                            weft_arena_str(statement->arena, PQgetvalue(result, row, column)));
    return WEFT_OK;
}

weft_status connection_run(connection *self, weft_sql_statement *statement, weft_error *error) {
    if (!send_statement(self, statement))
        return lost(self, self->server, error);
    weft_status status = WEFT_OK;
    while (status == WEFT_OK || status == WEFT_INVALID) { /* After others, the connection is closed. */
        WEFT_TRY(await_result(self, error));
        PGresult *result = PQgetResult(self->server);
        if (!result)
            break;
        weft_status taken = take_result(self, result, statement, error);
        status = taken == WEFT_OK ? status : taken;
        PQclear(result);
    }
    return status;
}

void connection_close(connection *self) {
    PQfinish(self->server);
    self->server = NULL;
}

void connection_free(connection *self) {
    PQconninfoFree(self->options);
}
