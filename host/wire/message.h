/* The requests that carry statements, decoded: QUERY, PREPARE, EXECUTE and BATCH. */
#ifndef HOST_WIRE_MESSAGE_H
#define HOST_WIRE_MESSAGE_H

#include "host/wire/frame.h"

typedef struct statement_source {
    weft_bytes text; /* Null where it is given by... */
    weft_bytes id;
} statement_source;

typedef struct message {
    weft_bytes payload; /* The custom payload, a [bytes map]; or null. */
    weft_bytes body;    /* What follows that. */

    statement_source *sources; /* One, but in a batch. */
    bindings *values;          /* For each. */
    size_t count;
    batch_kind batch_kind;

    run_options options;
    uint16_t consistency;
    bool skip_metadata;
} message;

/* Decompresses a request's `*body`, to at most `limit` bytes, and takes the custom payload off its front. */
weft_status message_unwrap(frame_header header, weft_bytes *body, weft_bytes *payload, size_t limit,
                           weft_arena *arena, weft_error *error);

/* The result points into `body` and `arena`. Fails with a protocol error. */
weft_status message_decode(frame_header header, weft_bytes body, size_t limit, message *decoded,
                           weft_arena *arena, weft_error *error);

#endif
