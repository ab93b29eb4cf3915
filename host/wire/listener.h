/* The process's CQL listener, and the loop that also serves the plugins'. In order: listener_open,
 * listener_run, listener_close. */
#ifndef HOST_WIRE_LISTENER_H
#define HOST_WIRE_LISTENER_H

#include "host/system/system.h"
#include "host/wire/settings.h"

/* Binds the port, and takes over SIGHUP, SIGTERM and SIGINT, which wait for listener_run as clients do.
 * It needs no store, so call it early. It copies what it needs of `settings`. */
weft_status listener_open(const listener_settings *settings, weft_error *error);

/* What clients are told about this host. Without a server the address is 127.0.0.1:0. */
typedef struct listener_identity {
    const char *cluster_name, *data_center;
    const char *address; /* ADDRESS:PORT, with the port that was really bound. */
    weft_bytes inet;     /* 4 or 16 bytes; all zero when it listens on every address. */
    uint16_t port;
} listener_identity;

const listener_identity *listener_identify(void);

/* Neither may block. */
typedef struct listener_events {
    void *context;
    void (*hangup)(void);            /* SIGHUP. */
    void (*stopping)(void *context); /* The drain has begun. */
} listener_events;

/* Serves, with the store open, until SIGTERM, SIGINT or listener_stop. Then it answers the requests that
 * it has read, closes the connections and returns. */
void listener_run(listener_events events);

/* Before listener_run: says that the engine waits on a network, so a worker that waits makes room at once. */
void listener_expect_blocking(void);

/* From any thread. */
void listener_stop(void);

/* After a reload that succeeded: takes the new users, certificate, limits and ports. From any thread. */
void listener_update(const listener_settings *settings);

/* Serves the listeners of this generation's plugins, and no others. From any thread. */
void listener_follow(const generation *woven);

/* After a reload that was refused: lets go of the ports that were bound for it. */
void listener_release_ports(void);

/* Frees what listener_open made, whether or not it has run. */
void listener_close(void);

/* Sends the clients an event of the cluster's, by its body. From any thread. */
void listener_announce(weft_bytes event);

/* Tells them that another host has come or gone. From any thread. */
void listener_announce_peer(const system_host *peer, bool has_come);

#endif
