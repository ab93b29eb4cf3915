/* Requests to the cluster, which are sent together and waited for. */
#ifndef HOST_ENGINE_CASSANDRA_CLUSTER_H
#define HOST_ENGINE_CASSANDRA_CLUSTER_H

#include "host/wire/client.h"

enum { CONSISTENCY_SERIAL = 8 };

typedef struct errand {
    const client_statement *statements; /* With their text. Several go as a batch. */
    size_t count;
    batch_kind batch;
    uint16_t consistency;
    int32_t page_size;
    weft_bytes paging_state;
    uint32_t reply_ms; /* 0 for the usual. */
    bool idempotent;
    bool joinable;    /* See joint.h. */
    bool awaits_push; /* As in client_request, for its first attempt. */

    const weft_table *table; /* With `partition`, where to send it; or NULL. */
    const weft_bytes *partition;

    /* Filled in. The reply has no `columns`. */
    weft_status status;
    weft_error *error; /* In the arena, when it failed. */
    client_reply reply;
} errand;

/* Runs all of the errands, in no order, and fails as the first that failed. */
weft_status cluster_run(errand *errands, size_t count, weft_arena *arena, weft_error *error);

/* Runs a statement without values on `link`, without paging. The reply has `columns`. */
weft_status cluster_ask(client *link, const char *text, client_reply *reply, weft_arena *arena,
                        weft_error *error);

/* Sets `version` to the schema version of the nodes that are up. Fails if they differ. */
weft_status cluster_schema_version(uint8_t version[16], weft_error *error);

/* The same, once they agree; it waits for some seconds. */
weft_status cluster_await_agreement(uint8_t version[16], weft_error *error);

/* Runs a schema statement or TRUNCATE, and waits a while for the nodes to agree on the result. */
weft_status cluster_define(const char *text, weft_error *error);

/* How many errands have read, and written. */
typedef struct cluster_tally {
    uint64_t reads, writes;
} cluster_tally;
cluster_tally cluster_count(void);

/* Fails with WEFT_UNAVAILABLE, for when nodes_pick has nothing. */
weft_status cluster_is_down(weft_error *error);

#endif
