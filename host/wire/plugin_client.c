#include "host/wire/plugin_client.h"

#include "hooks/instance.h"
#include "host/api/session.h"

#include <pthread.h>

enum { LENGTH_SIZE = 4 };

plugin_client *plugin_client_new(port_service service, session *identity, const policy *rules) {
    plugin_client *self = WEFT_NEW(plugin_client, 1);
    *self = (plugin_client){service, identity};
    identity->phase = SESSION_READY;
    if (!session_review(identity, rules))
        identity->phase = SESSION_CHALLENGED;
    return self;
}

void plugin_client_free(plugin_client *self) {
    if (!self)
        return;
    weft_buf_free(&self->memo);
    weft_buf_free(&self->withheld);
    free(self);
}

size_t plugin_client_cut(const plugin_client *self, weft_bytes input, size_t seen, weft_bytes *message) {
    *message = WEFT_NULL;
    if (self->service.framing == WEFT_LINES) {
        const uint8_t *end = memchr(input.data + seen, '\n', input.len - seen);
        if (end)
            *message = weft_bytes_of(input.data, (size_t)(end - input.data));
        return end ? message->len + 1 : input.len;
    }
    if (input.len < LENGTH_SIZE)
        return input.len;
    size_t len = (uint32_t)weft_bytes_int(weft_bytes_of(input.data, LENGTH_SIZE));
    if (input.len - LENGTH_SIZE >= len)
        *message = weft_bytes_of(input.data + LENGTH_SIZE, len);
    return LENGTH_SIZE + len;
}

size_t plugin_client_limit(const plugin_client *self, const policy *rules) {
    return (self->session->phase == SESSION_READY ? (size_t)rules->limits.frame_size : HANDSHAKE_FRAME_SIZE) +
           (self->service.framing == WEFT_LINES ? 1 : LENGTH_SIZE);
}

/* Before the login, a client's messages wait in the lane of its address. This keeps the logins of those who
 * have logged in from being hashed side by side. */
static pthread_mutex_t second_logins = PTHREAD_MUTEX_INITIALIZER;

static weft_status log_in(weft_session *call, weft_bytes name, weft_bytes password, weft_error *error) {
    plugin_client *self = ((frame_job *)call->message)->client;
    bool is_second = !call->message->lane->serial;
    if (is_second)
        pthread_mutex_lock(&second_logins);
    weft_status status = session_log_in(self->session, self->rules, name, password, error);
    if (is_second)
        pthread_mutex_unlock(&second_logins);
    self->tried_login = true;
    self->session->keyspace = call->message->client.keyspace;
    call->message->client = session_client(self->session);
    return status;
}

/* The instance is pinned in place of its generation, which may then drain while a statement waits for a
 * reload or for a leader. */
static const woven_listener *pin_listener(port_service service) {
    generation *held = generation_acquire();
    const woven_listener *found;
    for (size_t i = 0; (found = generation_listener(held, i)); i++)
        if (strcmp(plugin_name(found->owner), service.instance) == 0 &&
            found->listener.framing == service.framing && generation_includes(held, found->owner))
            break;
    if (found)
        plugin_pin(found->owner);
    generation_release(held);
    return found;
}

/* To the bulkheads, a listener is one table: what its messages will touch is not known, and they cannot start
 * again. */
static void serve(job *work) {
    frame_job *message = (frame_job *)work;
    plugin_client *self = message->client;
    statement_subject subject = {SUBJECT_WRITE, (uintptr_t)self->service.instance};
    bool admitted = !work->abandoned && supervise(work, subject, &(weft_error){0}) == WEFT_OK;
    if (work->postponed)
        return;
    const woven_listener *woven = admitted ? pin_listener(self->service) : NULL;
    if (!woven) {
        work->failed = self->closes = true;
        return;
    }
    weft_session call = {work, woven->owner, &self->memo, log_in};
    plugin_enter(woven->owner, "serve");
    woven->listener.serve(plugin_self(woven->owner), &call,
                          weft_bytes_of(message->body, message->header.length), &work->reply);
    plugin_leave();
    plugin_unpin(woven->owner);
    self->closes = call.closes;
    if (self->tried_login)
        explicit_bzero(message->body, message->header.length);
}

frame_job *plugin_client_receive(plugin_client *self, const policy *rules, weft_bytes message) {
    frame_job *made = weft_allocated(malloc(sizeof *made + message.len));
    *made = (frame_job){{.run = serve, .client = session_client(self->session)},
                        .client = self,
                        .header = {.opcode = OP_MESSAGE, .length = (uint32_t)message.len}};
    memcpy(made->body, message.data, message.len);
    self->rules = policy_retain(rules);
    self->tried_login = false;
    if (self->session->phase != SESSION_READY)
        self->session->login = made;
    return made;
}

bool plugin_client_complete(plugin_client *self, const policy *rules, frame_job *done, weft_buf *out) {
    session *identity = self->session;
    policy_free(self->rules);
    identity->login = NULL;
    identity->keyspace = done->job.client.keyspace;
    if (self->tried_login)
        identity->phase = identity->access == ACCESS_NONE ? SESSION_REFUSED : SESSION_READY;
    weft_buf_add(identity->phase == SESSION_REFUSED ? &self->withheld : out,
                 weft_buf_bytes(&done->job.reply));
    /* The users may have changed while the worker had the session. */
    return identity->phase == SESSION_REFUSED || (session_review(identity, rules) && !self->closes);
}

bool plugin_client_refuse(plugin_client *self, weft_buf *out) {
    weft_buf_add(out, weft_buf_bytes(&self->withheld));
    weft_buf_free(&self->withheld);
    self->session->phase = SESSION_CHALLENGED;
    return !self->closes;
}
