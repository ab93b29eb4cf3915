/* In front of a cluster, DESCRIBE gives the cluster's own answer, less the engine's tables, with Weft's
 * indexes, derived tables and status tables put in. */
#ifndef HOST_CQL_DESCRIBE_MERGE_H
#define HOST_CQL_DESCRIBE_MERGE_H

#include "host/store/request.h"

/* Rows that begin with a keyspace, a kind of object and its name. */
typedef struct described {
    weft_bytes *values;
    size_t count, width; /* `count` is of values. */
} described;

/* `rows`, `own_status` and `error` are what came of describing the catalog, and are replaced. */
weft_status describe_merge(request *self, weft_bytes text, weft_status own_status, described *rows,
                           weft_error *error);

#endif
