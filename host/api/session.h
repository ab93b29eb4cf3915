/* A plugin's session: one message of a client of its listener, while the plugin serves it. */
#ifndef HOST_API_SESSION_H
#define HOST_API_SESSION_H

#include "host/exec/job.h"

/* The wire makes it, and takes back what has changed. */
struct weft_session {
    job *message; /* Whose `client` this is. */
    const weft_plugin *server;
    weft_buf *memo;
    weft_status (*login)(weft_session *self, weft_bytes user, weft_bytes password, weft_error *error);
    bool closes;
};

#endif
