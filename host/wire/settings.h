/* The server's own keys in the YAML: listen, cluster_name, data_center, users, allow_anonymous, tls
 * and limits. */
#ifndef HOST_WIRE_SETTINGS_H
#define HOST_WIRE_SETTINGS_H

#include "host/store/request.h"

#include <sys/socket.h>

typedef struct user {
    const char *name;
    const char *password_hash;
    access_level access;
} user;

/* The contents of PEM files. Null without TLS. */
typedef struct tls_settings {
    weft_bytes certificate, key;
} tls_settings;

typedef struct server_limits {
    int64_t frame_size;     /* A request's body, compressed or not. */
    int64_t connections;    /* Open at once. */
    int64_t in_flight;      /* Requests of one connection. */
    int64_t request_memory; /* The frames of all requests that are arriving or running, decompressed. */
    int64_t prepared;       /* Statements in the cache. */
    int64_t workers;        /* Requests that can be blocked at once; 0 if the file does not say. */
} server_limits;

typedef struct server_settings {
    struct sockaddr_storage address;
    const char *cluster_name, *data_center;
    const user *users; /* With none there is no login, and every client is an admin. */
    size_t user_count;
    tls_settings tls;
    server_limits limits;
} server_settings;

/* Reads the keys from `root`, the file's mapping, with the certificate and key that they name, and
 * reports their mistakes. */
const server_settings *server_settings_read(const weft_node *root, weft_arena *arena);

/* The same settings on a free port of loopback, with neither login nor TLS. */
const server_settings *server_settings_throwaway(const server_settings *settings, weft_arena *arena);

/* The first key that differs and cannot change without a restart, or NULL. */
const char *server_settings_difference(const server_settings *running, const server_settings *wanted);

#endif
