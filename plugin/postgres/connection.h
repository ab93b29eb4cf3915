/* A connection to PostgreSQL whose every wait ends when the trigger's task is cancelled, and whose
 * messages never show the password. */
#ifndef POSTGRES_CONNECTION_H
#define POSTGRES_CONNECTION_H

#include <libpq-fe.h>
#include <weft/plugin.h>
#include <weft/sink_sql.h>

typedef struct connection {
    const char *dsn;
    PQconninfoOption *options; /* Of the DSN. */
    PGconn *server;
    weft_task *task;
} connection;

/* Reads the DSN, and reports its mistakes without quoting it. */
void connection_configure(connection *self, const weft_node *dsn);

weft_status connection_open(connection *self, weft_task *task, weft_error *error);
weft_status connection_run(connection *self, weft_sql_statement *statement, weft_error *error);
void connection_close(connection *self);
void connection_free(connection *self);

#endif
