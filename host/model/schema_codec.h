/* Definitions as bytes, for the data directory (docs/format.md) and for `weft check --server`. */
#ifndef HOST_MODEL_SCHEMA_CODEC_H
#define HOST_MODEL_SCHEMA_CODEC_H

#include "host/model/schema.h"

/* Appends the definition that a CREATE or ALTER step leaves: its `keyspace`, `type` or `after`. */
void schema_encode(const weft_ddl *step, weft_buf *out);

/* Reads a definition back as the CREATE step that catalog_apply takes, using `arena` for a type. */
weft_status schema_decode(weft_bytes encoded, weft_ddl *step, weft_arena *arena, weft_error *error);

/* One dropped column, for an engine that stores those apart. Decoding adds it to a table that is not yet in
 * the catalog. */
void schema_encode_drop(const dropped_column *drop, weft_buf *out);
weft_status schema_decode_drop(weft_bytes encoded, weft_table *table, weft_arena *arena, weft_error *error);

#endif
