/* The storage engine's contract, at the level of tables, rows and slices. Calls may block and come
 * from many threads. The store (host/store/) takes the locks and runs the advice; it is an engine's
 * only caller. */
#ifndef HOST_ENGINE_ENGINE_H
#define HOST_ENGINE_ENGINE_H

#include "host/engine/log.h"
#include "host/engine/passing.h"
#include "host/engine/roles.h"
#include "host/model/mutation.h"

#include <sys/socket.h>
#include <weft/command.h>

typedef struct engine engine;

enum read_flags {
    /* `cells` must hold true timestamps and TTLs. Without it, an engine may fill in `values` alone. */
    ROW_CELLS = 1 << 0,
    /* Also give rows that are only tombstones or expired cells, where the engine can see them. */
    ROW_DEAD = 1 << 1,
    /* The static row comes before its partition's rows, and not only in their place. */
    ROW_STATIC = 1 << 2,
    /* For slices of one row each: one in which something has expired, and that has not yet passed
     * row.change for that, has the cells that advice last saw, if it comes at all. If its values
     * are those too, it is marked `is_as_reported`. */
    ROW_AS_REPORTED = 1 << 3,
    /* The same for a scan, which finds no row that has expired whole. */
    ROW_SCAN_AS_REPORTED = 1 << 4,
};

/* A weft_slice, and what else the host can ask of one. Rows come resolved. As in a SELECT, a
 * partition that has static values and no rows comes as its static row when the slice has no bounds. */
typedef struct engine_slice {
    weft_slice rows;
    bool after_partition; /* `rows.after` is a partition key, and all of that partition is past. */
    bool statics_only;    /* Read only the static row of `rows.partition`. */

    /* With no partition: a range of tokens, each null or a value of the partitioner's token type.
     * The clustering bounds do not apply. */
    weft_bytes first_token, last_token;
    bool first_exclusive, last_exclusive;
} engine_slice;

static inline engine_slice engine_slice_of_statics(const weft_bytes *partition) {
    return (engine_slice){.rows = {.partition = partition, .limit = 1}, .statics_only = true};
}

/* The slice of the one row with this primary key: the static row, if its clustering values are null. */
static inline engine_slice engine_slice_of_row(const weft_table *table, const weft_bytes *key) {
    weft_bound row = {key + table->partition_count, table->key_count - table->partition_count, false};
    if (row.count && !row.values[0].data)
        return engine_slice_of_statics(key);
    return (engine_slice){.rows = {.partition = key, .start = row, .end = row, .limit = 1}};
}

/* The way back: one value of the primary key of a slice that names a row. */
static inline weft_bytes slice_key_value(const weft_table *table, const weft_slice *slice, size_t position) {
    return position < table->partition_count ? slice->partition[position]
                                             : slice->start.values[position - table->partition_count];
}

/* What a condition found in one row. An engine whose rows others can write too applies the write only if
 * that still holds. */
typedef struct engine_guard {
    const weft_bytes *key;
    bool is_static;
    bool must_be_absent; /* The write then inserts the row, with this TTL. */
    int32_t ttl;
    const weft_column **columns; /* Each with its value. With none, the row must exist. */
    weft_bytes *values;
    size_t count;
} engine_guard;

/* What an engine with replicas needs to know of a client's statement, and has to say about it. */
typedef struct engine_statement {
    weft_arena *arena;
    uint16_t serial;         /* The serial consistency level, or 0. */
    const char *data_center; /* The client's, if another host has forwarded it; else NULL. */
    bool is_batch, is_logged;
    engine_guard *guards;
    size_t guard_count;

    bool is_contended; /* It has failed with nothing written, and its condition is to be decided again. */
    const char **warnings;
    size_t warning_count;
} engine_statement;

/* Whom a read or a write is for. An engine with replicas chooses its consistency level by this. */
typedef struct engine_consistency {
    enum {
        FOR_HOST,      /* The host or a plugin, which must see every write that was acknowledged. */
        FOR_BACKFILL,  /* The same, and every write from before its table was followed. */
        FOR_CLIENT,    /* A client's statement. */
        FOR_INDEX,     /* A client's query through an index, which must find both an entry and its row. */
        FOR_CONDITION, /* A client's IF, with the partition locked. */
    } purpose;
    uint16_t level;              /* As the client gave it, in the protocol's code. */
    engine_statement *statement; /* NULL unless it is a client's. */
} engine_consistency;

/* Lets an engine leave large columns out of the rows that it reads: see host/model/large.h. The reader must
 * keep its snapshot or its lock, and its arena in the same place, while anything may ask for one. */
typedef struct engine_lazy {
    weft_error **fault; /* Set, from the heap, if one cannot be brought in. With NULL, none is left out. */
    const bool *wanted; /* Or NULL. By position: those that are to be brought in at once. */
} engine_lazy;

typedef struct engine_read {
    const weft_table *table;
    const engine_slice *slices;
    weft_page *pages; /* One for each slice, filled in. */
    size_t count;
    unsigned flags;
    void *snapshot; /* Or NULL, for the latest data. */
    int64_t now;    /* In seconds. */
    engine_consistency consistency;
    weft_arena *arena;
    engine_lazy lazy;
    size_t *dead_rows; /* Or NULL. An engine that can see them adds the deleted and expired rows that it
                          passes. */
} engine_read;

typedef enum effect_kind { EFFECT_PUT_ROW, EFFECT_REMOVE_ROW, EFFECT_STATE, EFFECT_APPEND } effect_kind;

/* One write of a plugin's, or of the store's own state. Of two to one place the later wins, whole. */
typedef struct effect {
    effect_kind kind;
    const weft_table *table; /* A derived table... */
    weft_bytes *values;      /* ...and the row by position, or its key. */
    int64_t expires;
    engine_log *log;
    weft_bytes key, value; /* State, where a null value removes the key; `value` is a log's entry. */
} effect;

typedef struct effects {
    weft_arena arena;
    effect *items;
    size_t count;

    /* Set, in the arena, if advice made a write that is not allowed. If it is transient, advice only lacked
     * something, and the changes can be reported again. */
    weft_error *fault;

    /* They were worked out from what is stored, so a change must not be reported again once any has landed.
     */
    bool builds_on_reads;

    /* The store's. */
    struct effect_index *index;
    uint32_t *claims;
    size_t claim_count;
} effects;

enum { PUT_OFF_SECONDS = 3 };

/* A batch of mutations, whose partitions the store has locked, and the effects that land with them.
 * With no mutations it is just the effects. */
typedef struct engine_write {
    weft_mutation **mutations; /* Of one partition together, and there in the client's order. */
    size_t count;
    int64_t now; /* In microseconds. */
    engine_consistency consistency;
    bool conditional; /* A condition was decided under the locks. */
    void *background; /* From `next_background_write`, or NULL. */

    /* Expired rows that could not be locked, and are not among `mutations`. The engine queues
     * them again, for PUT_OFF_SECONDS later. */
    weft_mutation **put_off;
    size_t put_off_count;

    /* The engine may return before it has committed, and then sets `ticket`: see `commit_pending`. */
    bool may_hold_back;
    uint64_t ticket;

    /* The rows that a backfill is visiting, for an engine that may not have seen them written. */
    const weft_row *const *visited;
    size_t visited_count;

    /* The engine calls this for each row that an `observed` mutation may have changed, with results of
     * row_at; a partition's static row first. Cells that expired since the row was last reported come
     * as a change of their own before the write's. It adds to `effects`. */
    void (*changed)(struct engine_write *write, const weft_row *before, const weft_row *after,
                    weft_cause cause);

    /* With `changed`. As engine_lazy's, for its rows and those that advice has read. The engine fails on it.
     */
    weft_error **read_fault;

    /* The store has locked these too. A write that is left unfinished keeps out others that have one. */
    const uint32_t *claims;
    size_t claim_count;

    /* What an engine keeps with a write that a crash could cut short, and gives back with the rest of it. */
    weft_bytes (*describe)(struct engine_write *write);
    weft_bytes description;

    bool is_stored; /* The engine sets it once reads show any of the mutations. */

    /* NULL unless plugins may have added mutations for what they foresaw. An engine that hides tombstones
     * calls it for each row that has been written. It then stores the `corrections` with the rest of the
     * write, empties them, and counts the round. A failure is transient. */
    weft_status (*correct)(struct engine_write *write, const weft_row *place, const weft_row *before,
                           const weft_row *after, weft_error *error);
    weft_mutation **corrections;
    size_t correction_count;
    unsigned correction_round;

    /* The engine fails on their `fault`. It may commit a very wide delete in parts, and then calls
     * effects_clear after each. */
    effects *effects;
} engine_write;

static inline void effects_clear(effects *pending) {
    weft_arena_free(&pending->arena);
    *pending = (effects){0};
}

typedef struct engine_ops {
    /* Idempotent. */
    weft_status (*read)(engine *self, const engine_read *read, weft_error *error);

    /* On return readers see the write and it outlasts the process; after `flush`, the machine too. */
    weft_status (*write)(engine *self, engine_write *write, weft_error *error);

    /* Optional. Waits for the writes to a partition that have been begun, or cut short. Hold no lock. */
    weft_status (*await_writes)(const weft_table *table, const weft_bytes *key, weft_error *error);

    /* For an engine that holds writes back, to commit many at once. Reads without a snapshot see such a
     * write all the same, unless it is lost. Commits them now. Returns the highest ticket ever lost, with
     * the cause in `error`, or 0. Tickets rise. */
    uint64_t (*commit_pending)(engine *self, weft_error *error);

    /* Optional, for an engine whose writes do not last on return. Puts all finished writes on disk,
     * and publishes their log entries. */
    weft_status (*flush)(engine *self, weft_error *error);

    /* Optional. With a table, it shows a moment at which that and its derived tables, or its base, agree. */
    weft_status (*snapshot)(engine *self, const weft_table *table, void **taken, weft_error *error);
    void (*release_snapshot)(engine *self, void *snapshot);

    /* With `snapshot`. Whether derived tables may have entries in it for rows that a wide delete has taken.
     */
    bool (*has_leftovers)(const void *snapshot);

    /* Carries out the steps, as lastingly as `write`, and gives each created table its id. Renaming a derived
     * table is a WEFT_ALTER_TABLE. The store then applies them to the catalog. */
    weft_status (*change_schema)(engine *self, weft_ddl *steps, size_t count, weft_error *error);

    /* Idempotent. Up to `limit` pairs of the state, in key order, from `first` to before `end`. */
    weft_status (*read_state)(engine *self, weft_bytes first, weft_bytes end, size_t limit, weft_pair **pairs,
                              size_t *count, weft_arena *arena, weft_error *error);

    /* The same name gives the same log, which lives until `close`. */
    weft_status (*open_log)(engine *self, weft_bytes name, engine_log **log, weft_error *error);

    /* Idempotent. As weft->log->read and weft->log->acknowledge. */
    weft_status (*read_log)(engine *self, engine_log *log, uint64_t after, size_t limit, size_t byte_limit,
                            weft_entry **entries, size_t *count, weft_arena *arena, weft_error *error);
    weft_status (*trim_log)(engine *self, engine_log *log, uint64_t through, weft_error *error);

    /* Work that needs locks and row.change advice: with `unfinished`, writes that a crash cut short,
     * which the store finishes before it takes new ones; otherwise rows whose cells have expired, as
     * updates without edits. Sets `mutations`, `count` and `background` in `write`, from `arena`, and the
     * store passes that to `write`, less any mutation of a dropped table. No `background` means no work. */
    weft_status (*next_background_write)(engine *self, bool unfinished, engine_write *write,
                                         weft_arena *arena, weft_error *error);

    /* Optional. A watch has been forgotten: removes the copies of rows that the engine still keeps for its
     * own ends. `unfollowed` is its table if no advice follows that any more, and otherwise NULL. */
    weft_status (*scrub)(engine *self, const weft_table *unfollowed, weft_error *error);

    /* Optional. Writes a consistent copy to a folder that does not exist yet. */
    weft_status (*backup)(engine *self, const char *folder, weft_error *error);

    /* Optional. Gives back the space of what has been deleted for longer than its table's grace. */
    weft_status (*compact)(engine *self, weft_error *error);

    /* Optional. Fails with what is wrong with the stored data or its disk, and what to do. Does not block. */
    weft_status (*health)(engine *self, weft_error *error);

    /* Optional. The last call before `close` at a clean stop: leaves nothing for the next start to replay. */
    weft_status (*finish)(engine *self, weft_error *error);

    /* For an engine that has a `leadership`. Between them it changes the host's role as it must. */
    weft_status (*start)(engine *self, weft_error *error);
    void (*stop)(engine *self);

    void (*close)(engine *self);
} engine_ops;

struct client;

/* Of an engine on which hosts take turns to lead. The others pass it what they cannot do. */
typedef struct engine_leadership {
    /* False unless this host leads. Otherwise its plugins run until `leave`; take the generation after. */
    bool (*enter)(void);
    void (*leave)(void);

    /* A connection to the leader, for the caller to close. */
    weft_status (*reach)(struct client **link, weft_error *error);

    /* Waits a moment for a leader. False once it has been too long; `*deadline` starts as 0. */
    bool (*await)(int64_t *deadline);

    /* Brings the catalog, and the list of selected tables, up to date with the leader's. */
    void (*catch_up)(void);

    /* Where this host is, for the consistency levels that say LOCAL. */
    const char *(*data_center)(void);

    /* Whether a connection that presents this key is from another host. */
    bool (*knows_key)(weft_bytes key);

    /* Merges this host's record of its plugins' crashes with the other hosts'. */
    weft_status (*share_crashes)(weft_error *error);

    /* Waits a while for all of the cluster's nodes to agree on the schema. */
    void (*await_nodes)(void);
} engine_leadership;

/* Of an engine whose tables others can write too. It reports that through the host's `doubt`. */
typedef struct engine_outside {
    int64_t notice_ms; /* How often it looks, or 0 for never. */
    double mend_share; /* Of the time, that passes may take. */

    /* A watch has been opened, and all of Weft's writes to its table now come through this engine. */
    void (*begin_counting)(const weft_table *table, bool is_first_watch);

    /* Drops what it remembers of a table's rows in order to report their expiry. A backfill finds it again.
     */
    weft_status (*forget_rows)(const weft_table *table, weft_error *error);

    /* What keeps it from noticing such writes, or NULL. Does not block. */
    const char *(*blindness)(const weft_table *table, weft_arena *arena);
} engine_outside;

/* A host that shares the storage, as drivers are to see it. */
typedef struct engine_peer {
    struct sockaddr_storage address;
    uint8_t id[16], schema_version[16];
} engine_peer;

/* Where this host takes clients. */
typedef struct engine_listener {
    const char *address; /* ADDRESS:PORT. */
    uint16_t port;
    bool is_on_every_address;
} engine_listener;

enum { ENGINE_CRASH_LINE_SIZE = 512 };

/* All that an engine may ask of the floors above it. Whoever opens the engine gives it this table. */
typedef struct engine_host {
    /* The role. `prepare_to_lead` reads what the last leader stored; `lead` starts the plugins, finishes the
     * writes that were cut short, and begins to report expiry; `follow` undoes as much as was done. */
    weft_status (*prepare_to_lead)(weft_error *error);
    weft_status (*lead)(weft_error *error);
    void (*follow)(void);

    /* Keeps out schema statements, and `with_reloads` those too. */
    weft_status (*lock_schema)(bool with_reloads, weft_error *error);
    void (*unlock_schema)(bool with_reloads);

    /* With the schema locked. The first applies to the catalog a change that was made around the host, and
     * tells the plugins if it is `advised`. The second changes a derived table, through the engine. */
    void (*notice_schema)(weft_ddl *steps, size_t count, bool advised);
    weft_status (*change_derived)(weft_ddl *step, weft_error *error);

    /* Reads a type as CQL writes it. Its user types are those of the keyspace. */
    weft_status (*parse_type)(weft_bytes text, const char *keyspace_name, weft_arena *arena,
                              const weft_type **type, weft_error *error);

    /* Marks a gap on every watch of a table, for an engine that has lost track of a change. Given a derived
     * table, it marks those that its owner has on its base. */
    weft_status (*mark_gaps)(const weft_table *table, weft_error *error);

    /* For an engine that has `outside`. The second stores that each watch of a table needs a pass, since the
     * table has changed unseen, or may have. The third lets those passes begin that have waited long enough.
     */
    size_t (*watched_tables)(const weft_table ***tables, weft_arena *arena);
    weft_status (*doubt)(const weft_table *table, const char *cause, bool is_certain, weft_error *error);
    void (*release_passes)(void);

    /* Whether a table has a watch, or row.change advice that needs none. */
    bool (*is_followed)(const weft_table *table);

    /* Runs a write as one from `next_background_write`, on a thread of the engine's. */
    weft_status (*write_background)(engine_write *write, weft_error *error);

    /* The last two set the rows of system.local and system.peers. */
    engine_listener (*listener)(void);
    void (*show_local)(const engine_peer *local);
    void (*show_peers)(const engine_peer *peers, size_t count);

    /* What hosts tell each other of their plugins: see hooks/quarantine.h and hooks/readiness.h. */
    size_t (*crash_lines)(const char ***lines, weft_arena *arena);
    void (*learn_crash)(weft_bytes line);
    void (*on_crash)(void (*pass_on)(const char *line));
    uint64_t (*readable_files)(void);
    void (*describe_doubt)(uint64_t leaders_files, weft_buf *out);

    /* Adds a table to the keyspace weft, which is filled through `output`. */
    void (*add_status_table)(const weft_status_table *table, void *self);
    const struct weft_output_api *output;

    /* The list of the tables that plugins select, for the leader to publish: see host/store/selection.h. */
    weft_bytes (*selection_rules)(weft_arena *arena);

    /* Tells clients of a schema change, by the body of the cluster's own event. It does not block. */
    void (*announce)(weft_bytes event);

    /* Says that a long wait is the engine's, so that a plugin which is starting is not taken to hang. */
    void (*note_progress)(void);

    /* Says that the engine's calls wait on a network. */
    void (*expect_blocking)(void);
} engine_host;

/* The first member of each engine's own struct. Opening one loads its schema into the catalog. */
struct engine {
    const engine_ops *ops;
    uint8_t host_id[16];
    size_t spread;                       /* See weft->derived->spread. */
    const engine_leadership *leadership; /* Or NULL. */
    uint64_t directory_id;               /* See weft->state->directory_id. */
    int64_t salvaged_at;                 /* See weft->state->salvaged_at. */
    const engine_passing *passing;       /* Or NULL. With one, it has a `leadership` too. */
    bool keeps_cells;                    /* It takes what CQL cannot say: EDIT_CELL, and `deletes_marker`. */
    const engine_roles *roles;           /* Or NULL. */
    const engine_outside *outside;       /* Or NULL. */
};

#endif
