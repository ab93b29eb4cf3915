/* Reads slices of a table from the cluster. */
#ifndef HOST_ENGINE_CASSANDRA_DATA_READ_H
#define HOST_ENGINE_CASSANDRA_DATA_READ_H

#include "host/engine/cassandra/driver/levels.h"

/* Cassandra shows neither tombstones nor row markers. So ROW_DEAD adds nothing, and with ROW_CELLS
 * every row is given unknown_marker, which leader/row_images.h may replace. */
weft_status read_slices(const engine_read *read, weft_error *error);
weft_status read_slices_at(const engine_read *read, cluster_level level, weft_error *error);

/* What stands for a marker that exists and of which nothing else is known. */
extern const cell unknown_marker;

/* Reads one slice at Weft's own level. */
weft_status read_slice(const weft_table *table, engine_slice slice, unsigned flags, weft_page *page,
                       weft_arena *arena, weft_error *error);

/* The slice that is one row, or the static row, of a primary key. */
engine_slice slice_of_row(const weft_table *table, const weft_bytes *key, bool is_static);

#endif
