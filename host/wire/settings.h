/* The server's own keys in the YAML: listen, cluster_name, data_center, users, allow_anonymous,
 * allow_cleartext_passwords, tls and limits. */
#ifndef HOST_WIRE_SETTINGS_H
#define HOST_WIRE_SETTINGS_H

#include "host/protocol/tls_context.h"
#include "host/store/request.h"

#include <sys/socket.h>

typedef struct user {
    const char *name;
    const char *password_hash;
    access_level access;
} user;

typedef struct server_limits {
    int64_t frame_size;     /* A request's body, compressed or not. */
    int64_t connections;    /* Open at once. */
    int64_t in_flight;      /* Requests of one connection. */
    int64_t request_memory; /* The frames of all requests that are arriving or running, decompressed. */
    int64_t prepared;       /* Statements in the cache. */
    int64_t workers;        /* Requests that can be blocked at once; 0 if the file does not say. */
    int64_t lock_wait;      /* In milliseconds. */
} server_limits;

typedef struct listener_settings {
    struct sockaddr_storage address;
    const char *cluster_name, *data_center;
    const user *users; /* With none there is no login, and every client is an admin. */
    size_t user_count;
    bool takes_roles; /* `users: cassandra`: in their place, clients log in as the cluster's roles. */
    tls_identity tls; /* Null without TLS. */
    server_limits limits;
    bool allows_anonymous;
    bool guards_passwords; /* By TLS, or in some way that the file vouches for. */
} listener_settings;

/* Reads the keys from `root`, the file's mapping, with the certificate and key that they name, and
 * reports their mistakes. */
const listener_settings *listener_settings_read(const weft_node *root, weft_arena *arena);

/* Reports at `place` an address beyond loopback that these settings leave open. */
void listener_settings_check_address(const listener_settings *self, const struct sockaddr_storage *address,
                                     const char *whose, const weft_node *place);

/* The same settings on a free port of loopback, with neither login nor TLS. */
const listener_settings *listener_settings_throwaway(const listener_settings *settings, weft_arena *arena);

/* The first key that differs and cannot change without a restart, or NULL. */
const char *listener_settings_difference(const listener_settings *running, const listener_settings *wanted);

#endif
