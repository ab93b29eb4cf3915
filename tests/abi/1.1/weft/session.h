/* Since 1.1. Serving a protocol of your own: a listener brings messages, and a session runs statements as
 * the client that sent them.
 *
 * The host owns the port and its connections, so they outlast reloads, and they have its TLS, users and
 * limits. It closes a connection that does not speak TLS when the host does, that has not logged in after
 * 30 s, that passes a limit, or that sends a message while the instance is not running. So on a cluster, set
 * WEFT_PLUGIN_EVERY_HOST: the host takes to the leader whatever needs it. */
#ifndef WEFT_SESSION_H
#define WEFT_SESSION_H

#include <weft/api.h>

typedef enum weft_framing {
    WEFT_LENGTH_PREFIXED, /* A 32-bit big-endian length, and so many bytes. */
    WEFT_LINES,           /* Up to a line feed. */
} weft_framing;

typedef struct weft_listener {
    size_t size;
    const weft_node *address;  /* The setting that has ADDRESS or ADDRESS:PORT, which may be absent. */
    const char *usual_address; /* With a port, for what the setting leaves out: "127.0.0.1:9160". */
    weft_framing framing;

    /* Answers one message, which comes without its length or line feed. The host sends what is appended to
     * `reply` as it is. It runs on a worker and may block. A connection's messages come one at a time and
     * in order, each to the instance that is woven by then. One may have limits.frame_size bytes, or 16 KiB
     * before the login. */
    void (*serve)(void *self, weft_session *session, weft_bytes message, weft_buf *reply);
} weft_listener;

struct weft_listener_api {
    size_t size;

    /* In `configure`, once. The host reports as mistakes an address that is none, and one beyond loopback
     * that its own `listen` could not have. A port that cannot be bound refuses the start or the reload. A
     * temporary host binds none. */
    void (*add)(weft_plugin *plugin, const weft_listener *listener);
};

/* The levels of CQL. The embedded engine has one copy, and takes any. */
typedef enum weft_consistency {
    WEFT_CL_USUAL, /* LOCAL_ONE; for conditions, SERIAL. */
    WEFT_CL_ONE,
    WEFT_CL_TWO,
    WEFT_CL_THREE,
    WEFT_CL_QUORUM,
    WEFT_CL_ALL,
    WEFT_CL_LOCAL_QUORUM,
    WEFT_CL_EACH_QUORUM,
    WEFT_CL_SERIAL,
    WEFT_CL_LOCAL_SERIAL,
    WEFT_CL_LOCAL_ONE,
    WEFT_CL_ANY,
} weft_consistency;

typedef struct weft_statement {
    weft_bytes text;          /* CQL; or null, and then... */
    weft_bytes id;            /* ...what `prepare` gave, in any session of any host. */
    const weft_bytes *values; /* One for each marker. */
    size_t value_count;
} weft_statement;

typedef struct weft_options {
    size_t size;
    weft_consistency consistency, serial_consistency;
    int32_t page_size;       /* 0 for no paging. */
    weft_bytes paging_state; /* Of the page before, or null. */
    bool has_timestamp;      /* Otherwise the host's clock stamps the writes. */
    int64_t timestamp;
} weft_options;

typedef enum weft_batch_kind { WEFT_LOGGED, WEFT_UNLOGGED, WEFT_COUNTERS } weft_batch_kind;

/* A column of a result, or a bind marker. */
typedef struct weft_field {
    const char *name;
    const weft_type *type;
} weft_field;

/* All of it is in the arena of the call. May grow. */
typedef struct weft_result {
    const weft_field *columns; /* None unless the statement gives rows. */
    size_t column_count;
    const weft_bytes *values; /* Row after row. */
    size_t row_count;
    weft_bytes paging_state; /* Null on the last page. */

    weft_bytes id; /* From `prepare`, with the markers. */
    const weft_field *markers;
    size_t marker_count;
} weft_result;

/* A session is passed to `serve`, and is for that call's thread until it returns. */
struct weft_session_api {
    size_t size;

    /* Checks a password as a CQL login does. It passes on a host that has no users. Otherwise it fails with
     * WEFT_UNAUTHORIZED, or with a transient status if the users cannot be asked; the client is then logged
     * out, and its reply waits for a second. */
    weft_status (*login)(weft_session *session, weft_bytes user, weft_bytes password, weft_error *error);

    /* The login, "" without one; the address without the port; and the keyspace, or NULL. */
    const char *(*user)(const weft_session *session);
    const char *(*address)(const weft_session *session);
    const char *(*keyspace)(const weft_session *session);

    /* As USE, with the exact name, even before the login. Fails with WEFT_INVALID if there is none. */
    weft_status (*use)(weft_session *session, const char *keyspace, weft_error *error);

    /* Bytes of your own that stay with the connection, empty at first. The host frees them. A successor
     * finds them after a reload, so keep no pointer there. */
    weft_buf *(*memo)(weft_session *session);

    /* Closes the connection, once the reply is sent. */
    void (*close)(weft_session *session);

    /* These three run as a CQL client's requests do: with its access level, through all join points, and
     * on the leader if they need it. On return a write is as durable as a CQL reply would make it, and
     * mutation.post has run. `options` may be NULL. They fail with
     *
     *     WEFT_UNAUTHORIZED     before the login, above the client's level, or as advice says
     *     WEFT_UNPREPARED       if an id is not known, or no longer holds: prepare its text again
     *     WEFT_SYNTAX, WEFT_INVALID, WEFT_CONFIG, WEFT_EXISTS, WEFT_USAGE
     *                           if the statement, a value or an option is wrong
     *     WEFT_FAILED, or a transient status, as the storage does */
    weft_status (*prepare)(weft_session *session, weft_bytes text, const weft_result **result,
                           weft_arena *arena, weft_error *error);
    weft_status (*run)(weft_session *session, const weft_statement *statement, const weft_options *options,
                       const weft_result **result, weft_arena *arena, weft_error *error);
    weft_status (*batch)(weft_session *session, weft_batch_kind kind, const weft_statement *statements,
                         size_t count, const weft_options *options, const weft_result **result,
                         weft_arena *arena, weft_error *error);

    /* Fails with WEFT_UNAUTHORIZED while the client has yet to log in. Ask before you tell it of a table. */
    weft_status (*check_login)(const weft_session *session, weft_error *error);
};

#endif
