/* A request: one statement or batch from start to end, with its memory, client and generation. */
#ifndef HOST_STORE_REQUEST_H
#define HOST_STORE_REQUEST_H

#include "hooks/generation.h"
#include "host/engine/engine.h"

typedef enum access_level { ACCESS_NONE, ACCESS_READ, ACCESS_WRITE, ACCESS_ADMIN } access_level;

typedef struct client_info {
    const char *user;     /* "" without a login. */
    const char *address;  /* Without the port. */
    const char *keyspace; /* From USE, or NULL. */
    access_level access;
} client_info;

/* Where and when a read looks. */
struct weft_view {
    generation *generation;
    void *snapshot;
    int64_t now; /* In seconds. */
    uint16_t consistency;
};

/* What must happen to a request's writes before it is answered. */
typedef struct awaited {
    uint64_t ticket; /* Of the first that the engine held back, or 0. */
    bool sync;
} awaited;

typedef struct request {
    weft_arena arena;
    client_info client;
    weft_view view; /* Its generation is the one that the request holds. */
    awaited awaits; /* Unless it is nothing, the reply goes by way of store_when_durable. */

    /* Its owner allows this if it can do without a thread until store_when_answered. A write that was
     * deferred keeps its locks. */
    deferral deferral;
    struct held_locks *locks;

    /* Mutations for which mutation.post advice is still to run. */
    weft_mutation **unreported;
    size_t unreported_count;
} request;

/* Takes hold of the present generation. The client's strings must last until request_end. */
void request_begin(request *self, client_info client);

/* From here on, the request's reads see one moment, where the engine can show one. */
void request_snapshot(request *self);

/* Brackets a schema change or a command's step: keeps reloads from swapping meanwhile, and moves the
 * request to the present generation. */
void request_hold_weave(request *self);
void request_release_weave(request *self);

/* Lets go of the generation early, so that the request can wait for a reload. */
void request_leave_generation(request *self);

/* Runs mutation.post advice, which may block. Call it on a worker, once the write is durable and
 * before the reply, if `unreported_count` is not 0. */
void request_report(request *self);

/* Frees everything. From any thread, unless a read is still deferred: that may block. */
void request_end(request *self);

#endif
