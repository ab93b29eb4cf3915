/* A lasting copy of the users, the certificate and the limits. */
#include "host/wire/policy.h"

#include <sys/resource.h>

/* For plugins, and the host's own few. */
enum { OTHER_DESCRIPTORS = 64 };

weft_status policy_new(const listener_settings *settings, policy **made, weft_error *error) {
    SSL_CTX *tls = NULL;
    if (settings->tls.certificate.data)
        WEFT_TRY(tls_server_new(settings->tls, &tls, error));
    policy *self = *made = WEFT_NEW(policy, 1);
    user *users = WEFT_ARENA_NEW(&self->arena, user, settings->user_count);
    for (size_t i = 0; i < settings->user_count; i++) {
        users[i] = settings->users[i];
        users[i].name = weft_arena_str(&self->arena, users[i].name);
        users[i].password_hash = weft_arena_str(&self->arena, users[i].password_hash);
    }
    self->users = users;
    self->user_count = settings->user_count;
    self->takes_roles = settings->takes_roles;
    self->tls = tls;
    self->limits = settings->limits;
    return WEFT_OK;
}

policy *policy_retain(const policy *self) {
    policy *held = (policy *)self;
    held->holders++;
    return held;
}

void policy_free(policy *self) {
    if (!self || self->holders--)
        return;
    SSL_CTX_free(self->tls);
    weft_arena_free(&self->arena);
    free(self);
}

/* Storage takes up to a quarter. */
int64_t policy_connections(const policy *self) {
    struct rlimit limit;
    (void)getrlimit(RLIMIT_NOFILE, &limit);
    int64_t descriptors = limit.rlim_cur < INT32_MAX ? (int64_t)limit.rlim_cur : INT32_MAX;
    int64_t spare = descriptors - descriptors / 4 - OTHER_DESCRIPTORS - SURPLUS_CONNECTIONS;
    spare = spare > descriptors / 8 ? spare : descriptors / 8;
    return spare < self->limits.connections ? spare : self->limits.connections;
}

weft_status policy_no_room(const policy *self, weft_error *error) {
    int64_t limit = policy_connections(self);
    return weft_fail(
        error, WEFT_OVERLOADED, "the host has its limit of %lld connections (%s)", (long long)limit,
        limit < self->limits.connections ? "it has too few file descriptors for more: raise `ulimit -n`"
                                         : "limits.connections");
}

const user *policy_user(const policy *self, weft_bytes name) {
    for (size_t i = 0; i < self->user_count; i++)
        if (weft_bytes_equal(weft_bytes_str(self->users[i].name), name))
            return &self->users[i];
    return NULL;
}
