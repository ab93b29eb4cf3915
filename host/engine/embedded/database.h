/* The open RocksDB database, and what the embedded engine's files share. */
#ifndef HOST_ENGINE_EMBEDDED_DATABASE_H
#define HOST_ENGINE_EMBEDDED_DATABASE_H

#include "host/engine/embedded/batch.h"
#include "host/engine/embedded/dead_runs.h"
#include "host/engine/embedded/directory.h"
#include "host/engine/embedded/embedded.h"
#include "host/engine/embedded/files/synced.h"
#include "host/engine/embedded/health.h"
#include "host/engine/embedded/row_cache.h"

#include <dirent.h>
#include <rocksdb/c.h>
#include <stdatomic.h>
#include <sys/queue.h>

/* The first byte of a key in FAMILY_META or FAMILY_QUEUES. */
enum key_tag {
    TAG_CLOCK = 'c',
    TAG_DROPPED = 'd',
    TAG_HOST_ID = 'h',
    TAG_KEYSPACE = 'k',
    TAG_LOG = 'l',
    TAG_NEXT_TABLE = 'n',
    TAG_RECLAIM = 'r',
    TAG_STATE = 's',
    TAG_TABLE = 't',
    TAG_UNFINISHED = 'u',
    TAG_SALVAGED = 'v',
    TAG_TYPE = 'y',
    TAG_ENTRY = 'E',
    TAG_EXPIRY = 'X',
};

/* From this many deleted row keys on, it is worth flushing the memtable to be rid of them. */
enum { MANY_DELETES = 4096 };

typedef struct wal_state {
    int record_fd; /* Of SYNCED. */
    atomic_bool record_is_unsynced;
    atomic_size_t file_count;
    int64_t next_record_sync; /* For wal_tend alone. */

    pthread_mutex_t lock; /* Over the rest. */
    DIR *folder;
    synced_file last; /* The file that was last synced, and how far. */
    synced record;
    bool record_is_behind;
    bool torn; /* A sync failed. */
} wal_state;

typedef struct embedded {
    engine base;
    data_directory directory;

    char *folder, *path; /* Of the directory, and of its database. */
    storage_health health;
    struct recovery *recovery;
    struct reclaimer *reclaimer;

    /* The database is closed and opened again after a failure. So it is used only after database_enter, or
     * with the commit lock. This lock is taken before that one, and before the write-ahead log's. */
    pthread_rwlock_t use_lock;
    rocksdb_t *db; /* NULL if it could not be opened again. */
    rocksdb_column_family_handle_t *families[FAMILY_COUNT];
    rocksdb_readoptions_t *latest;
    rocksdb_writeoptions_t *unsynced;
    rocksdb_cache_t *blocks;
    _Atomic uint64_t background_errors; /* Those of this `db` that have been looked into. */

    pthread_mutex_t snapshot_lock;
    LIST_HEAD(, snapshot) snapshots;

    uint32_t next_table_id;  /* Under the store's schema lock, like the next. */
    size_t schema_copy_room; /* What may be added to SCHEMA before it is written anew. */

    pthread_mutex_t open_log_lock;       /* Held to add a log. */
    _Atomic(struct embedded_log *) logs; /* They are only added, at the head. */

    /* For group.c. Each lock is over the fields below it, and they are taken in this order. */
    pthread_mutex_t commit_lock;
    uint64_t sequence; /* RocksDB's number for the last key that was committed. */
    uint64_t lost;     /* The last group that failed... */
    weft_error loss;   /* ...and why. */

    pthread_mutex_t join_lock;
    write_batch open_group;
    dead_runs dead;
    uint64_t closed;                /* The group before the open one. */
    _Atomic uint64_t joined, ended; /* The last that a batch joined; that was committed or lost. */

    row_cache *cache;
    wal_state wal;

    /* For background.c and idle_flush.c. */
    _Atomic int64_t earliest_expiry;   /* Queued since the queue was last read. */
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

/* Takes over the directory at `folder`. The database is not open yet. */
embedded *database_new(const char *folder, data_directory directory, size_t cache_bytes);
void database_free(embedded *self);

typedef enum database_mode { DATABASE_CREATE, DATABASE_WRITE, DATABASE_READ } database_mode;

weft_status database_connect(embedded *self, database_mode mode, weft_error *error);
void database_disconnect(embedded *self);

/* Keeps `db` open until this thread leaves, which it must even after a failure. They nest. */
weft_status database_enter(embedded *self, weft_error *error);
void database_leave(embedded *self);

/* Keeps all others out. False if they have not left within a second. */
bool database_take(embedded *self);
void database_give_back(embedded *self);

/* Has a family's memtable written to a file, or that of each. */
weft_status database_flush(embedded *self, family where, bool wait, weft_error *error);
weft_status database_flush_all(embedded *self, bool wait, weft_error *error);

static inline family family_of(const weft_table *table) {
    return table->owner ? FAMILY_DERIVED : FAMILY_ROWS;
}

static inline bool family_is_cached(family where) {
    return where == FAMILY_ROWS || where == FAMILY_LARGE;
}

/* The engine's call, in backup.c. */
weft_status embedded_backup(engine *base, const char *folder, weft_error *error);

#endif
