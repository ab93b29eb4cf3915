/* What compaction throws away: tombstones older than their table's gc_grace_seconds, cells of
 * dropped columns, and derived rows that have expired. */
#ifndef HOST_ENGINE_EMBEDDED_PURGE_H
#define HOST_ENGINE_EMBEDDED_PURGE_H

#include <rocksdb/c.h>

/* The compaction filter of the families that hold tables. */
void purge_in_compactions(rocksdb_options_t *options);

#endif
