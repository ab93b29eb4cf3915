/* The client of a plugin's listener: cutting its bytes into messages, and having the plugin serve each as a
 * job. Calls are the loop's. */
#ifndef HOST_WIRE_PLUGIN_CLIENT_H
#define HOST_WIRE_PLUGIN_CLIENT_H

#include "host/wire/ports.h"
#include "host/wire/session.h"

/* A connection has one message in flight at most. Meanwhile all of this is the worker's, as is all of the
 * session but its `phase` and `login`. */
typedef struct plugin_client {
    port_service service;
    session *session;
    policy *rules; /* Held for the message. */
    weft_buf memo;
    weft_buf withheld; /* The reply to a failed login. */
    bool tried_login, closes;
} plugin_client;

plugin_client *plugin_client_new(port_service service, session *identity, const policy *rules);
void plugin_client_free(plugin_client *self);

/* The length of the message at the front of `input`, with its framing. If it has not all come, `*message` is
 * null and that is the least that it can have. The first `seen` bytes have been looked at before. */
size_t plugin_client_cut(const plugin_client *self, weft_bytes input, size_t seen, weft_bytes *message);

/* The longest that it may be. */
size_t plugin_client_limit(const plugin_client *self, const policy *rules);

frame_job *plugin_client_receive(plugin_client *self, const policy *rules, weft_bytes message);

/* Takes back the job, and answers it, unless that leaves the session SESSION_REFUSED. False if the connection
 * is to take no more. */
bool plugin_client_complete(plugin_client *self, const policy *rules, frame_job *done, weft_buf *out);

/* Answers a refused login, and returns the same. The client may then try again. */
bool plugin_client_refuse(plugin_client *self, weft_buf *out);

#endif
