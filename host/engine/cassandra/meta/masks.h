/* The masks of the cluster's columns. Thread-safe. */
#ifndef HOST_ENGINE_CASSANDRA_META_MASKS_H
#define HOST_ENGINE_CASSANDRA_META_MASKS_H

#include "host/engine/cassandra/meta/native_schema.h"

/* Takes the masks of a schema. Call it before the catalog takes that schema's columns. */
void masks_follow(const native_schema *schema);
void masks_close(void);

/* As in engine_roles. */
weft_status masks_of_columns(const weft_table *table, const bool **masked, weft_arena *arena,
                             weft_error *error);
weft_status masks_apply(const weft_table *table, weft_bytes *values, weft_arena *arena, weft_error *error);

/* Whether it is derived from a table that has a mask. The cluster must then mask all of its columns, or a
 * role that may read the keyspace would find the clear values there. */
bool masks_are_due(const weft_table *derived);

/* Has the cluster mask the columns of each such table that was made before its base had a mask. */
weft_status masks_cover_derived(weft_error *error);

/* Adds to a hash which masked tables Weft's own login can read in the clear. */
weft_status masks_hash_access(uint64_t *hash, weft_error *error);

#endif
