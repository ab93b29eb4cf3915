/* The cache of prepared statements, which all connections share. Thread-safe. */
#ifndef HOST_WIRE_PREPARED_H
#define HOST_WIRE_PREPARED_H

#include "host/cql/cql.h"

enum { PREPARED_ID_SIZE = 16 };

/* Immutable and counted. */
typedef struct prepared {
    uint8_t id[PREPARED_ID_SIZE]; /* The same for this text and keyspace on every host, for good. */
    weft_bytes text;
    const char *keyspace; /* NULL if the text does not depend on one. */
    statement *statement;

    /* Its result's columns have changed, so what some client knows of them is wrong: always send them. */
    bool reshaped;
} prepared;

/* Prepares `text` for the request's client, and caches it. */
weft_status prepared_add(request *self, weft_bytes text, const prepared **added, weft_error *error);

/* Finds a statement, and prepares it again if it is stale. Fails with Unprepared if the id is unknown,
 * or if the client relies on a description that no longer holds: of the markers, or with
 * `skips_metadata` of the result. */
weft_status prepared_find(request *self, weft_bytes id, bool skips_metadata, const prepared **found,
                          weft_error *error);

void prepared_release(const prepared *held);

/* Keeps at most this many, and drops those that were used longest ago. 0 frees everything. */
void prepared_set_limit(size_t count);
size_t prepared_count(void);

#endif
