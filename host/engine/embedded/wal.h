/* Syncing RocksDB's write-ahead log, without holding up its writers.
 *
 * RocksDB has a call for this, but once a write has failed it trips an assertion, which Debian's build
 * keeps: a full disk would end the host. So the files are synced from outside. */
#ifndef HOST_ENGINE_EMBEDDED_WAL_H
#define HOST_ENGINE_EMBEDDED_WAL_H

#include "host/engine/embedded/database.h"

/* Puts on disk every group that has been committed. */
weft_status wal_sync(embedded *self, weft_error *error);

#endif
