/* The keys of a damaged database, each with its latest value among all that can still be read. */
#ifndef HOST_ENGINE_EMBEDDED_SALVAGE_MERGE_H
#define HOST_ENGINE_EMBEDDED_SALVAGE_MERGE_H

#include "host/engine/embedded/files/survey.h"

typedef struct merge merge;

/* Takes in the surveyed tables and logs, and the contents of SCHEMA, or null. All must outlive it. */
merge *merge_begin(survey *found, weft_bytes schema_copy);

/* The families need not be kept apart, since no two have a key in common. Keys that begin with a tag come
 * first, and then those of tables, each in order. The pair lives until the next. */
bool merge_next(merge *self, weft_bytes *key, weft_bytes *value);

void merge_end(merge *self);

/* Otherwise it begins with a table's id. */
static inline bool key_is_tagged(weft_bytes key) {
    return key.len && key.data[0] >= 'A';
}

#endif
