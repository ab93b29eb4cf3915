/* The settings that a reload can change, in the form that connections use. Immutable. */
#ifndef HOST_WIRE_POLICY_H
#define HOST_WIRE_POLICY_H

#include "host/wire/tls.h"

typedef struct policy {
    const user *users;
    size_t user_count;
    SSL_CTX *tls; /* NULL for none. */
    server_limits limits;
    weft_arena arena;
} policy;

weft_status policy_new(const server_settings *settings, policy **made, weft_error *error);
void policy_free(policy *self);

/* NULL if there is none. */
const user *policy_user(const policy *self, weft_bytes name);

#endif
