/* The open RocksDB database, and what the embedded engine's files share. */
#ifndef HOST_ENGINE_EMBEDDED_DATABASE_H
#define HOST_ENGINE_EMBEDDED_DATABASE_H

#include "host/engine/embedded/batch.h"
#include "host/engine/embedded/directory.h"
#include "host/engine/embedded/embedded.h"
#include "host/engine/embedded/row_cache.h"

#include <dirent.h>
#include <rocksdb/c.h>
#include <stdatomic.h>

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

typedef struct wal_state {
    pthread_mutex_t lock; /* Over the rest. No other is held with it. */
    char *path;
    DIR *folder;
    uint64_t number; /* The file that was last synced... */
    off_t size;      /* ...and how far. */
    bool torn;       /* A sync failed. */
} wal_state;

typedef struct embedded {
    engine base;
    data_directory directory;

    rocksdb_t *db;
    rocksdb_column_family_handle_t *families[FAMILY_COUNT];
    rocksdb_readoptions_t *latest;
    rocksdb_writeoptions_t *unsynced;

    uint32_t next_table_id; /* Under the store's schema lock. */

    pthread_mutex_t open_log_lock;       /* Held to add a log. */
    _Atomic(struct embedded_log *) logs; /* They are only added, at the head. */

    /* For group.c. Each lock is over the fields below it, and they are taken in this order. */
    pthread_mutex_t commit_lock;
    uint64_t lost;   /* The last group that failed... */
    weft_error loss; /* ...and why. */

    pthread_mutex_t join_lock;
    write_batch open_group;
    uint64_t closed;                  /* The group before the open one. */
    _Atomic uint64_t joined, settled; /* The last that a batch joined; that was committed or lost. */

    row_cache *cache;
    wal_state wal;

    /* For chores.c. */
    _Atomic int64_t earliest_expiry;   /* Queued since the chores last looked. */
    atomic_bool interrupted;           /* A wide delete failed half-way. */
    atomic_size_t deletes;             /* Of row keys, since the memtables were last flushed for them. */
    size_t deletes_seen, deletes_peak; /* At the last look; and the most between two looks. */
    uint64_t derived_entries;          /* In their memtable, at the last look. */
    weft_buf expiry_cursor;
} embedded;

/* Turns RocksDB's message, if there is one, into an error, and frees it. */
weft_status database_check(char *message, const char *doing, weft_error *error);

/* For reads of single keys. A row goes to the row cache, so its whole block need not be cached too. */
rocksdb_readoptions_t *database_point_options(void);

weft_status database_open(embedded *self, const char *path, size_t cache_bytes, weft_error *error);
void database_close(embedded *self);

/* Has a family's memtable written to a file. */
weft_status database_flush(embedded *self, family where, bool wait, weft_error *error);

static inline family family_of(const weft_table *table) {
    return table->owner ? FAMILY_DERIVED : FAMILY_ROWS;
}

#endif
