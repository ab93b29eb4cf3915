/* A session: the protocol as one client sees it, from STARTUP through the login to statements. It
 * takes frames and appends replies, and knows nothing of sockets. It belongs to the loop. */
#ifndef HOST_WIRE_SESSION_H
#define HOST_WIRE_SESSION_H

#include "host/wire/job.h"
#include "host/wire/password.h"
#include "host/wire/policy.h"

typedef enum session_phase {
    SESSION_NEW,
    SESSION_CHALLENGED, /* It has been asked to log in. */
    SESSION_CHECKING,   /* A worker has its password. */
    SESSION_REFUSED,    /* That was wrong, and it waits to be told. */
    SESSION_READY,
} session_phase;

/* Starts as {0}, with its `address`. Jobs point into it. */
typedef struct session {
    session_phase phase;
    char address[64];
    char *user; /* NULL without a login. */
    char password_hash[PASSWORD_HASH_SIZE];
    int16_t login_stream;
    job *login; /* While SESSION_CHECKING. */
    access_level access;
    const char *keyspace;
    bool is_host; /* Another host, which needs no login and says whose each request is. */
    bool compressed;
    bool wants_schema_events;
} session;

/* Whether the header is of the one version that is served. If not, this answers it, and nothing more
 * can be read from the client. */
bool session_accepts_version(frame_header header, weft_buf *out);

/* Refuses a frame by its header alone: one that is too long, or out of place. */
weft_status session_admit(const session *self, const policy *rules, frame_header header, weft_error *error);

/* Takes an admitted frame. Answers it in `out` and returns NULL, or returns a job for a worker. */
job *session_receive(session *self, const policy *rules, frame_header header, weft_bytes body, weft_buf *out);

/* Takes back a finished job, and answers it, unless it was abandoned or leaves the session SESSION_REFUSED.
 */
void session_complete(session *self, const policy *rules, const job *done, weft_buf *out);

/* Answers a refused login. */
void session_refuse(const session *self, weft_buf *out);

/* Says that the client is leaving, so that its password, if that still waits, is never hashed. */
void session_abandon(session *self);

/* Applies new users. False if the client could no longer log in as it did. */
bool session_review(session *self, const policy *rules);

void session_free(session *self);

#endif
