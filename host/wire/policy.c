/* A lasting copy of the users, the certificate and the limits. */
#include "host/wire/policy.h"

weft_status policy_new(const server_settings *settings, policy **made, weft_error *error) {
    SSL_CTX *tls = NULL;
    if (settings->tls.certificate.data)
        WEFT_TRY(tls_context_new(settings->tls, &tls, error));
    policy *self = *made = WEFT_NEW(policy, 1);
    user *users = WEFT_ARENA_NEW(&self->arena, user, settings->user_count);
    for (size_t i = 0; i < settings->user_count; i++) {
        users[i] = settings->users[i];
        users[i].name = weft_arena_str(&self->arena, users[i].name);
        users[i].password_hash = weft_arena_str(&self->arena, users[i].password_hash);
    }
    self->users = users;
    self->user_count = settings->user_count;
    self->tls = tls;
    self->limits = settings->limits;
    return WEFT_OK;
}

void policy_free(policy *self) {
    if (!self)
        return;
    SSL_CTX_free(self->tls);
    weft_arena_free(&self->arena);
    free(self);
}

const user *policy_user(const policy *self, weft_bytes name) {
    for (size_t i = 0; i < self->user_count; i++)
        if (weft_bytes_equal(weft_bytes_str(self->users[i].name), name))
            return &self->users[i];
    return NULL;
}
