/* Syncing RocksDB's write-ahead log, without holding up its writers.
 *
 * RocksDB has a call for this, but once a write has failed it trips an assertion, which Debian's build
 * keeps: a full disk would end the host. So the files are synced from outside. */
#ifndef HOST_ENGINE_EMBEDDED_WAL_H
#define HOST_ENGINE_EMBEDDED_WAL_H

#include "host/engine/embedded/database.h"

/* `path` is that of the directory's database. Close it even if this fails. */
weft_status wal_open(wal_state *wal, const data_directory *directory, const char *path, weft_error *error);
void wal_close(wal_state *wal);

/* Puts on disk every group that has been committed, and notes in SYNCED how far that reaches. */
weft_status wal_sync(embedded *self, weft_error *error);

/* Each brings SYNCED up to date, the MANIFEST included, and syncs it. The second is for a backup. */
weft_status wal_note_files(embedded *self, weft_error *error);
weft_status wal_note_copy(const data_directory *copy, const char *path, weft_error *error);

/* Of all the files. */
uint64_t wal_size(embedded *self);

/* For one thread to call often. Syncs SYNCED each second, and keeps the files as few as that has room for. */
void wal_tend(embedded *self);

/* With the database taken and closed. A write that failed may have reached the log all the same. */
weft_status wal_drop_failed_commits(embedded *self, weft_error *error);

#endif
