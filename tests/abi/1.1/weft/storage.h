/* Where a plugin keeps things: derived tables, state and logs. All are filed under the instance's
 * name, outlast it, and can be used from `start` until `stop`. A call that returns a status can
 * fail as the storage does, with WEFT_FAILED or a transient status. */
#ifndef WEFT_STORAGE_H
#define WEFT_STORAGE_H

#include <weft/table.h>

/* A batch's writes land together, in order, or not at all. A change brings its own batch; these
 * calls make one elsewhere. Writes copy their arguments. One thread uses a batch at a time. */
struct weft_batch_api {
    size_t size;

    /* The batch is yours until you commit or abandon it. Do neither with a change's batch. */
    weft_batch *(*begin)(weft_plugin *plugin);

    /* Both free the batch. After `commit`, readers see its writes, and a crash keeps them if it keeps
     * any later write. With `durable` it also waits until they are on disk. */
    weft_status (*commit)(weft_batch *batch, bool durable, weft_error *error);
    void (*abandon)(weft_batch *batch);
};

/* Since 1.1. The role of a derived table's clustering column that is ordered with DESC. */
#define WEFT_CLUSTERING_DESC ((weft_role)(WEFT_REGULAR + 1))

typedef struct weft_derived_column {
    const char *name;
    const weft_type *type; /* Orderable, in a key. A collection is stored frozen. */
    weft_role role;        /* Not WEFT_STATIC. WEFT_CLUSTERING is ascending. */
} weft_derived_column;

/* A derived table is an ordinary table that clients can read and only its owner can write. It is
 * in the keyspace of its base table, and is emptied and dropped with that. The last write to a row
 * wins, whole. Use `create`, `rename`, `truncate` and `drop` in `start`, tasks, commands and schema
 * advice, not in write advice; find the table again with weft->table->find. */
struct weft_derived_api {
    size_t size;

    /* Key columns keep the order given, and the others follow by name. Fails with WEFT_EXISTS if the
     * name is taken, and WEFT_INVALID for a bad definition or a base table that is gone. */
    weft_status (*create)(weft_plugin *plugin, const weft_table *base, const char *name,
                          const weft_derived_column *columns, size_t count, const weft_table **table,
                          weft_error *error);

    /* The id stays, and the old handle can still be used. These two and `drop` fail with WEFT_INVALID
     * for another's table, and `rename` as `create` does for its name. */
    weft_status (*rename)(weft_plugin *plugin, const weft_table *table, const char *name, weft_error *error);
    weft_status (*truncate)(weft_plugin *plugin, const weft_table *table, weft_error *error);

    /* A read of a dropped table fails, and a write to one does nothing. */
    weft_status (*drop)(weft_plugin *plugin, const weft_table *table, weft_error *error);

    /* The instance's derived tables, in `arena`. Returns how many. */
    size_t (*list)(weft_plugin *plugin, const weft_table ***tables, weft_arena *arena);

    /* `values` has one for each column, by position, and `expires` is a time or WEFT_NEVER. A null
     * key value, a value of the wrong type, or another's table fails the whole batch. Keep the partition
     * key within 65,535 bytes, and the clustering key too: past that, storage may refuse the row. */
    void (*put)(weft_batch *batch, const weft_table *table, const weft_bytes *values, int64_t expires);
    void (*remove)(weft_batch *batch, const weft_table *table, const weft_bytes *key);

    /* Runs `run`, and returns its status, at a time when no schema change is under way and no schema
     * advice runs. In `start`, tasks and commands. `run` may do all that schema advice may. */
    weft_status (*exclusively)(weft_plugin *plugin, weft_status (*run)(void *context, weft_error *error),
                               void *context, weft_error *error);

    /* How many partitions suit a table that could as well be one: 1 on one machine, more on a cluster. */
    size_t (*partition_hint)(void);

    /* Since 1.1. As `create`, for a table with no base: no TRUNCATE or DROP TABLE of another touches it, and
     * it goes with its keyspace. Fails with WEFT_INVALID also if there is no such keyspace. */
    weft_status (*create_apart)(weft_plugin *plugin, const char *keyspace, const char *name,
                                const weft_derived_column *columns, size_t count, const weft_table **table,
                                weft_error *error);
};

typedef struct weft_pair {
    weft_bytes key, value;
} weft_pair;

/* State is a sorted map from bytes to bytes, for positions, definitions and the like. */
struct weft_state_api {
    size_t size;

    /* Sets `value`, in `arena`; null if there is none. */
    weft_status (*get)(weft_plugin *plugin, weft_bytes key, weft_bytes *value, weft_arena *arena,
                       weft_error *error);

    /* Up to `limit` pairs, in `arena`, whose keys begin with `prefix` and are above `after`, which
     * may be null. */
    weft_status (*scan)(weft_plugin *plugin, weft_bytes prefix, weft_bytes after, size_t limit,
                        weft_pair **pairs, size_t *count, weft_arena *arena, weft_error *error);

    /* A null value removes the key. */
    void (*put)(weft_batch *batch, weft_bytes key, weft_bytes value);

    /* Since 1.1. When `weft salvage` last made this data from damaged data, in microseconds since 1970, or
     * 0. Rows, state and log entries from before then may be missing, and every watch was given a gap. A
     * plugin that keeps a copy elsewhere should not make that match until a person has looked. */
    int64_t (*salvaged_at)(void);

    /* Since 1.1. A random number that a data directory shares only with its backups and copies. It is 0 on
     * an engine that has no data directory. */
    uint64_t (*directory_id)(void);

    /* Since 1.1. As `get`. Through a change's view (advice.h) it sees what is in the change's batch. */
    weft_status (*get_in)(weft_view *view, weft_plugin *plugin, weft_bytes key, weft_bytes *value,
                          weft_arena *arena, weft_error *error);
};

typedef struct weft_entry {
    uint64_t number; /* 1, 2, 3, ... in commit order. */
    int64_t time;    /* Of the commit, in microseconds since 1970. */
    weft_bytes data;
} weft_entry;

typedef struct weft_log_extent {
    uint64_t epoch;        /* Changes when numbers may be used again: a restored backup, a new log. */
    uint64_t acknowledged; /* The entries up to this one have left the log. */
    uint64_t durable;      /* The last entry that is on disk, and so can be read. */
    uint64_t last;         /* The last entry committed. */
    uint64_t bytes;        /* The data of the entries that are in the log. */
} weft_log_extent;

struct weft_log_api {
    size_t size;

    /* Opens a log, and makes it if it is new. The handle lives until `destroy`. */
    weft_status (*open)(weft_plugin *plugin, const char *name, weft_log **log, weft_error *error);

    /* The entry gets its number when the batch is committed. */
    void (*append)(weft_batch *batch, weft_log *log, weft_bytes data);

    /* Reads the entries on disk that follow number `after`, into `arena`: at most `limit`, and no
     * more once they have `byte_limit` bytes. */
    weft_status (*read)(weft_log *log, uint64_t after, size_t limit, size_t byte_limit, weft_entry **entries,
                        size_t *count, weft_arena *arena, weft_error *error);

    /* As weft->task->sleep, but also ends when an entry above `after` can be read. */
    bool (*wait)(weft_log *log, weft_task *task, uint64_t after, uint32_t milliseconds);

    /* Lets go of the entries up to number `through`. After a crash some may be back. */
    weft_status (*acknowledge)(weft_log *log, uint64_t through, weft_error *error);

    /* Cheap enough for write advice. */
    weft_log_extent (*extent)(const weft_log *log);
};

#endif
