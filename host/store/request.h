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
    const char *password; /* NULL unless `user` is a role of the cluster, as which its statements run. */
    bool lists_derived;   /* It prints no rows of a table that system_schema lacks: see definitions.c. */
} client_info;

#define HOST_AS_CLIENT ((client_info){.user = "", .address = ""})

enum { USUAL_LOCK_WAIT_MS = 8000 };

/* Whoever shares out the threads among clients' requests. It is asked before a request goes on to keep
 * its thread for long, and a failure ends the request there, with nothing done. */
typedef struct supervisor {
    weft_status (*checkpoint)(struct supervisor *self, weft_error *error); /* Cheap: call it often. */
    weft_status (*before_wait)(struct supervisor *self, const void *lock, weft_error *error);
    int64_t patience; /* In milliseconds, or 0 for limits.lock_wait. With it, the two calls may be NULL. */
} supervisor;

/* What the reads of a client's request have met. */
typedef struct read_tally {
    size_t rows, dead_rows;
    const char *dead_table; /* The last that had any of those. */
    struct trace *trace;    /* Or NULL: see trace.h. */
} read_tally;

/* Where and when a read looks. */
struct weft_view {
    generation *generation;
    void *snapshot;
    int64_t now; /* In seconds. */
    engine_consistency consistency;
    supervisor *supervisor;               /* Or NULL. */
    const struct pending_writes *pending; /* Or NULL: see pending.h. */
    read_tally *tally;                    /* Or NULL. */
    engine_lazy lazy;                     /* See request_lazy_view. */
};

/* Fails if a query is not to go on. */
static inline weft_status view_checkpoint(const weft_view *view, weft_error *error) {
    return view->supervisor ? view->supervisor->checkpoint(view->supervisor, error) : WEFT_OK;
}

/* What must happen to a request's writes before it is answered. */
typedef struct awaited {
    uint64_t ticket; /* Of the first that the engine held back, or 0. */
    bool sync;
} awaited;

/* What one instance keeps with a request. */
typedef struct plugin_slot {
    const weft_plugin *owner;
    void *value;
    weft_arena arena;
} plugin_slot;

typedef struct weft_request {
    weft_arena arena;
    client_info client;
    weft_view view; /* Its generation is the one that the request holds. */
    awaited awaits; /* Unless it is nothing, the reply goes by way of store_when_durable. */

    bool may_call_cluster; /* Its statements are compiled with the cluster's functions too. */
    bool has_fixed_time;   /* Its client has chosen `view.now`. */
    bool has_hidden_rows;  /* Read advice may have hidden some, so no count of rows may reach the client. */

    /* Mutations for which mutation.post advice is still to run. */
    weft_mutation **unreported;
    size_t unreported_count;

    const char **warnings; /* For the client. */
    size_t warning_count;

    weft_bytes id; /* Null until it is asked for. */
    plugin_slot **slots;
    size_t slot_count;
    generation *slots_hold;    /* That of their owners. */
    const weft_error *failure; /* For request.end advice. */
    weft_error *read_fault;    /* See engine_lazy. */
} request;

/* Takes hold of the present generation. The client's strings must last until request_end. */
void request_begin(request *self, client_info client);

/* From here on, the request's reads see one moment, where the engine can show one. `through` is
 * NULL, or a table that is derived or is to be read through what is derived from it; then it may wait. */
weft_status request_snapshot(request *self, const weft_table *through, weft_error *error);

/* The request's view, for reads that may leave large columns out. `wanted` is as engine_lazy's. Nothing that
 * was made of their rows may be used until request_check_reads has passed. */
static inline weft_view request_lazy_view(request *self, const bool *wanted) {
    weft_view view = self->view;
    view.lazy = (engine_lazy){&self->read_fault, wanted};
    return view;
}

static inline weft_status request_check_reads(const request *self, weft_error *error) {
    return self->read_fault ? (*error = *self->read_fault).status : WEFT_OK;
}

/* Whether that snapshot may have index entries whose rows are gone, so that only a row can vouch for one. */
bool request_sees_leftovers(const request *self);

/* Brackets a schema change or a command's step: keeps reloads from swapping meanwhile, and moves the
 * request to the present generation. Fails if a reload takes longer than a lock may. */
weft_status request_hold_weave(request *self, weft_error *error);
void request_release_weave(request *self);

/* Lets go of the generation early, so that the request can wait for a reload. */
void request_leave_generation(request *self);

/* Runs mutation.post advice, which may block. Call it on a worker, once the write is durable and
 * before the reply, if `unreported_count` is not 0. */
void request_report(request *self);

/* Adds a warning to the reply, within the limits that <weft/request.h> gives. */
WEFT_PRINTF(2, 3) void request_warn(request *self, const char *format, ...);

/* Each makes what it returns, the first time. */
weft_bytes request_id(request *self);
plugin_slot *request_slot(request *self, const weft_plugin *owner);

/* Takes an instance's slot out of the request, and leaves it to the caller. */
void request_drop_slot(request *self, const plugin_slot *slot);

/* Keeps the outcome for request.end advice, which otherwise hears that all went well. */
void request_note(request *self, weft_status status, const weft_error *error);

/* Runs request.end advice, and frees everything. From any thread, unless it has slots: then it may block. */
void request_end(request *self);

#endif
