/* The process's one CQL server. In order: server_listen, server_run, server_close. */
#ifndef HOST_WIRE_SERVER_H
#define HOST_WIRE_SERVER_H

#include "host/wire/settings.h"

/* Binds the port, and takes over SIGHUP, SIGTERM and SIGINT, which wait for server_run as clients do.
 * It needs no store, so call it early. It copies what it needs of `settings`. */
weft_status server_listen(const server_settings *settings, weft_error *error);

/* What clients are told about this host. Without a server the address is 127.0.0.1:0. */
typedef struct server_identity {
    const char *cluster_name, *data_center;
    const char *address; /* ADDRESS:PORT, with the port that was really bound. */
    weft_bytes inet;     /* 4 or 16 bytes; all zero when it listens on every address. */
    uint16_t port;
} server_identity;

const server_identity *server_identify(void);

typedef struct server_events {
    void *context;

    /* SIGHUP. It runs on a thread of its own and may block. Signals that come meanwhile cause one more
     * call. */
    void (*reload)(void *context);

    /* The drain has begun. Optional; it must not block. */
    void (*stopping)(void *context);
} server_events;

/* Serves, with the store open, until SIGTERM, SIGINT or server_stop. Then it answers the requests that
 * it has read, waits for a reload, closes the connections and returns. */
void server_run(server_events events);

/* Before server_run: says that the engine waits on a network, so a worker that waits makes room at once. */
void server_expect_blocking(void);

/* From any thread. */
void server_stop(void);

/* After a reload that succeeded: takes the new users, certificate and limits. From any thread. */
void server_update(const server_settings *settings);

/* Frees what server_listen made, whether or not it has run. */
void server_close(void);

#endif
