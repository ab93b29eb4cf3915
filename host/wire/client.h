/* A pipelined connection to a CQL server, which any number of threads may use at once. A request is
 * sent with client_send and its reply collected with client_wait, so many can be under way. */
#ifndef HOST_WIRE_CLIENT_H
#define HOST_WIRE_CLIENT_H

#include "host/cql/cql.h"

#include <semaphore.h>
#include <sys/socket.h>

typedef struct client client;

/* What a client trusts and presents. It may be shared by many connections, and must outlive them. */
typedef struct client_tls client_tls;

/* Each path is of a PEM file, or NULL: no `ca` trusts the system's authorities. */
weft_status client_tls_new(const char *ca, const char *certificate, const char *key, client_tls **made,
                           weft_error *error);
void client_tls_free(client_tls *tls);

typedef struct client_options {
    const char *address;         /* HOST:PORT or [IPV6]:PORT; the port is 9042 if there is none. */
    const char *user, *password; /* NULL for no login. */
    const client_tls *tls;       /* NULL for none. The server's certificate must name HOST... */
    weft_bytes pinned;           /* ...unless this is set: then it must have this SHA-256 instead. */
    uint32_t connect_ms;         /* 0 for five seconds. */
    uint32_t reply_ms;           /* 0 to wait for as long as the connection lasts. */
    weft_bytes host_key;         /* In place of a login, between the hosts of one cluster. */

    /* Optional. Registers for all events, and is called with the body of each; with null once the
     * connection is lost. It runs on the connection's own thread, so it must not wait for a reply. */
    void (*on_event)(void *context, weft_bytes body);
    void *context;
} client_options;

/* Fails unless it has the form of `client_options.address`. */
weft_status client_check_address(const char *address, weft_error *error);

/* Fails with WEFT_UNAVAILABLE if the server cannot be reached, WEFT_UNAUTHORIZED for a bad login. */
weft_status client_connect(const client_options *options, client **connected, weft_error *error);

/* A connection is counted, and starts with one holder. It closes when the last one lets go. */
client *client_retain(client *self);
void client_close(client *self);

/* False once the connection is lost. It is never made again. */
bool client_is_open(const client *self);

/* Drops the connection, so that all who wait on it fail now. */
void client_abort(client *self);

/* This end of the connection. */
bool client_local_address(const client *self, struct sockaddr_storage *address);

/* A statement: its text or, unless that is null, the id that preparing it gave. */
typedef struct client_statement {
    weft_bytes text, id;
    const weft_bytes *values; /* By position. One with UNSET_LEN is left unset. */
    size_t value_count;
} client_statement;

typedef enum client_verb { CLIENT_RUN, CLIENT_PREPARE, CLIENT_BATCH, CLIENT_RAW } client_verb;

/* Starts as {0}: `(client_request){.statement.text = weft_bytes_str("SELECT ...")}` is a query. */
typedef struct client_request {
    client_verb verb;
    client_statement statement;

    const client_statement *batch; /* Of CLIENT_BATCH. */
    size_t batch_count;
    batch_kind batch_kind;

    uint8_t opcode; /* Of CLIENT_RAW, whose reply is not decoded unless it is an error. */
    weft_bytes body;

    uint16_t consistency;        /* The protocol's level, where 0 is ANY, which cannot read. */
    uint16_t serial_consistency; /* 0 for the server's default. */
    int32_t page_size;           /* 0 for no paging. */
    weft_bytes paging_state;
    bool skip_metadata; /* The reply then has a `column_count` and no `columns`. */

    uint32_t reply_ms; /* 0 for the connection's. */
    bool awaits_push;  /* It may wait for client_push, and go out with others. */

    const weft_pair *payload; /* The custom payload. */
    size_t payload_count;
} client_request;

enum { CLIENT_ONE = 1 }; /* The usual `consistency`. */

/* All of it lives in the arena that was given to client_wait. */
typedef struct client_reply {
    uint8_t opcode;
    weft_bytes frame; /* All that came, even if it is an error; null if nothing did. */
    weft_bytes body;  /* The message, less any warnings and payload. */
    result_kind kind;

    const column_spec *columns; /* Of RESULT_ROWS, and of a prepared statement. */
    size_t column_count;
    const weft_bytes *values; /* Row after row, not validated. */
    size_t row_count;
    weft_bytes paging_state; /* Null on the last page. */

    const char *keyspace; /* Of USE. */

    weft_bytes id; /* Of a prepared statement. */
    const column_spec *markers;
    size_t marker_count;

    const weft_pair *payload;
    size_t payload_count;
    const char *const *warnings;
    size_t warning_count;
} client_reply;

/* The value of a key of the reply's custom payload, or null. */
weft_bytes client_payload(const client_reply *reply, const char *key);

/* A request under way. Its fields are the client's, and it must stay put until client_wait. */
typedef struct client_call {
    client *connection;
    sem_t answered;
    int64_t deadline;
    weft_buf frame;
    int stream;
    bool sent, raw, late;
    void (*ready)(void *context);
    void *context;
} client_call;

/* Queues a copy of the request. Every client_send must be followed by one client_wait. */
void client_send(client *self, const client_request *asked, client_call *call);

/* A server's error keeps its own code and detail. Otherwise fails with WEFT_UNAVAILABLE if the request
 * was never sent, and with WEFT_TIMEOUT if no reply came in time or the connection was lost. */
weft_status client_wait(client_call *call, client_reply *reply, weft_arena *arena, weft_error *error);

/* Sends what is queued, without blocking. */
void client_push(client *self);

/* Calls `ready` once, when client_wait need no longer wait: at once, or else on the connection's own
 * thread, where it must not block. */
void client_when_ready(client_call *call, void (*ready)(void *context), void *context);

/* client_send and client_wait. */
weft_status client_ask(client *self, const client_request *asked, client_reply *reply, weft_arena *arena,
                       weft_error *error);

#endif
