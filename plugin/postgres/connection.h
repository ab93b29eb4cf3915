/* A connection to PostgreSQL whose every wait ends when the trigger's task is cancelled, and whose
 * messages never show the password. */
#ifndef POSTGRES_CONNECTION_H
#define POSTGRES_CONNECTION_H

#include <libpq-fe.h>
#include <weft/plugin.h>
#include <weft/sink_sql.h>

#define DEFAULT_PORT "5432"

typedef struct connection {
    const char *dsn;
    PQconninfoOption *options; /* Of the DSN. */
    PGconn *server;
    weft_task *task;
    int64_t polls; /* That make up connect_timeout. */
} connection;

/* Reads the DSN, and reports its mistakes without quoting it. */
void connection_configure(connection *self, const weft_node *dsn);

/* The DSN's value for a keyword, or `fallback`. */
const char *connection_option(const connection *self, const char *keyword, const char *fallback);

weft_status connection_open(connection *self, weft_task *task, weft_error *error);
weft_status connection_run(connection *self, weft_sql_statement *statement, weft_error *error);
void connection_close(connection *self);
void connection_free(connection *self);

#endif
