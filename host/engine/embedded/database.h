/* The open RocksDB database, and what the embedded engine's files share. */
#ifndef HOST_ENGINE_EMBEDDED_DATABASE_H
#define HOST_ENGINE_EMBEDDED_DATABASE_H

#include "host/engine/embedded/directory.h"
#include "host/engine/embedded/embedded.h"

#include <rocksdb/c.h>
#include <stdatomic.h>

/* Column families. Queues are apart so that a long backlog does not slow the rows. */
typedef enum family { FAMILY_META, FAMILY_ROWS, FAMILY_QUEUES, FAMILY_COUNT } family;

/* The first byte of a key in FAMILY_META or FAMILY_QUEUES. */
enum key_tag {
    TAG_HOST_ID = 'h',
    TAG_KEYSPACE = 'k',
    TAG_LOG = 'l',
    TAG_NEXT_TABLE = 'n',
    TAG_STATE = 's',
    TAG_TABLE = 't',
    TAG_UNFINISHED = 'u',
    TAG_TYPE = 'y',
    TAG_ENTRY = 'E',
    TAG_EXPIRY = 'X',
};

/* From this many deleted row keys on, it is worth flushing the memtable to be rid of them. */
enum { MANY_DELETES = 4096 };

typedef struct embedded {
    engine base;
    data_directory directory;

    rocksdb_t *db;
    rocksdb_column_family_handle_t *families[FAMILY_COUNT];
    rocksdb_readoptions_t *latest;
    rocksdb_writeoptions_t *unsynced;
    rocksdb_compactionfilter_t *purger;

    uint32_t next_table_id; /* Under the store's schema lock. */

    /* Held from numbering a batch's log entries until it is written, and over `logs`. */
    pthread_mutex_t append_lock;
    struct embedded_log *logs;

    /* For chores.c. */
    _Atomic int64_t earliest_expiry; /* Queued since the chores last looked. */
    atomic_bool interrupted;         /* A wide delete failed half-way. */
    atomic_size_t deletes;           /* Of row keys, since the memtable was last flushed for them. */
    size_t deletes_seen;
    weft_buf expiry_cursor;
} embedded;

/* Turns RocksDB's message, if there is one, into an error, and frees it. */
weft_status database_check(char *message, const char *doing, weft_error *error);

weft_status database_open(embedded *self, const char *path, size_t cache_bytes, weft_error *error);
void database_close(embedded *self);

/* Sets `value`, in `arena`; null if there is none. */
weft_status database_get(embedded *self, const rocksdb_readoptions_t *options, family where, weft_bytes key,
                         weft_bytes *value, weft_arena *arena, weft_error *error);

/* Adds a write to a batch. A null value deletes. */
void database_put(embedded *self, rocksdb_writebatch_t *batch, family where, weft_bytes key,
                  weft_bytes value);
void database_erase(embedded *self, rocksdb_writebatch_t *batch, family where, weft_bytes first,
                    weft_bytes end);

/* Writes a batch, unsynced, and empties it. */
weft_status database_write(embedded *self, rocksdb_writebatch_t *batch, weft_error *error);

/* for (scan each = scan_begin(...); scan_next(&each);) use(each.key, each.value); then scan_end. */
typedef struct scan {
    weft_bytes key, value; /* They live until the next step. */
    rocksdb_readoptions_t *options;
    rocksdb_iterator_t *iterator;
    weft_bytes first;
    unsigned flags;
    bool begun;
} scan;

enum scan_flags {
    SCAN_REVERSE = 1 << 0,
    SCAN_ONCE = 1 << 1, /* What it reads is not worth a place in the cache. */
};

/* The keys from `first` to before `end`, both of which must outlive the scan. */
scan scan_begin(embedded *self, family where, const void *snapshot, weft_bytes first, weft_bytes end,
                unsigned flags);
bool scan_next(scan *each);

/* Returns `status` if that is a failure, and otherwise whether the scan itself failed. */
weft_status scan_end(scan *each, weft_status status, weft_error *error);

#endif
