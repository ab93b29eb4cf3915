/* The thread that looks after the open database: it finds errors that no request has met, and opens the
 * database again once a failure has passed, since RocksDB takes no more writes until then. */
#ifndef HOST_ENGINE_EMBEDDED_RECOVERY_H
#define HOST_ENGINE_EMBEDDED_RECOVERY_H

#include "host/engine/embedded/database.h"

/* It also reads each of these table files through, slowly, so that a restart does not hide damage. */
void recovery_start(embedded *self, const uint64_t *tables, size_t table_count);
void recovery_stop(embedded *self);

/* Fails if a flush or a compaction has failed since the last look, or writes are stopped. */
weft_status recovery_look(embedded *self, weft_error *error);

/* If writes are stopped and the disk works, has them go on. Not between database_enter and its leave. */
void recovery_attempt(embedded *self);

#endif
