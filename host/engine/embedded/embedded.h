/* The embedded engine: tables, state and logs in one RocksDB database (docs/format.md). */
#ifndef HOST_ENGINE_EMBEDDED_EMBEDDED_H
#define HOST_ENGINE_EMBEDDED_EMBEDDED_H

#include "host/engine/engine.h"
#include "host/model/token.h"

enum { EMBEDDED_FORMAT = 2, EMBEDDED_DEFAULT_CACHE = 256 << 20 };

typedef struct embedded_options {
    const char *path;
    const partitioner *partitioner; /* NULL for the directory's own, or murmur3 in a new one. */
    size_t cache_bytes;
} embedded_options;

/* Opens the data directory, and makes it if it is new. One that is damaged, incomplete or of a newer format
 * is refused untouched. */
weft_status embedded_open(const embedded_options *options, engine **opened, weft_error *error);

#endif
