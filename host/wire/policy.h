/* The settings that a reload can change, in the form that connections use. Immutable. */
#ifndef HOST_WIRE_POLICY_H
#define HOST_WIRE_POLICY_H

#include "host/wire/settings.h"

typedef struct policy {
    const user *users;
    size_t user_count;
    bool takes_roles;
    SSL_CTX *tls; /* NULL for none. */
    server_limits limits;
    weft_arena arena;
    size_t holders; /* Besides its maker. Only the loop counts them. */
} policy;

weft_status policy_new(const listener_settings *settings, policy **made, weft_error *error);

/* Each hold, and the maker's, ends with policy_free. */
policy *policy_retain(const policy *self);
void policy_free(policy *self);

/* Past the limit, this many connections are kept: for long enough to be told so, or for `weft` itself. */
enum { SURPLUS_CONNECTIONS = 64 };

/* limits.connections, or fewer if those would leave storage and plugins short of file descriptors. */
int64_t policy_connections(const policy *self);

/* The error for a client past that. */
weft_status policy_no_room(const policy *self, weft_error *error);

static inline bool policy_needs_login(const policy *self) {
    return self->user_count || self->takes_roles;
}

/* NULL if there is none. */
const user *policy_user(const policy *self, weft_bytes name);

#endif
