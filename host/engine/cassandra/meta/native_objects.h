/* The cluster's own views, indexes and functions, which the catalog does not hold, and what of its schema is
 * Weft's. */
#ifndef HOST_ENGINE_CASSANDRA_META_NATIVE_OBJECTS_H
#define HOST_ENGINE_CASSANDRA_META_NATIVE_OBJECTS_H

#include "host/engine/cassandra/meta/native_schema.h"

/* Replaces them by those of a snapshot; with NULL, by none. */
void native_objects_follow(const native_schema *snapshot);

/* As `native_objects`, `has_function` and `is_hidden` in engine_passing. */
size_t native_objects_list(const char *keyspace_name, native_object **objects, weft_arena *arena);
bool native_has_function(const char *keyspace_name, const char *name);
bool native_is_hidden(const char *keyspace_name, const char *name);

#endif
