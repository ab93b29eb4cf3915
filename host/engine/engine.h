/* The storage engine's contract, at the level of tables, rows and slices. Calls may block and come
 * from many threads. The store (host/store/) takes the locks and runs the advice; it is an engine's
 * only caller. */
#ifndef HOST_ENGINE_ENGINE_H
#define HOST_ENGINE_ENGINE_H

#include "host/engine/log.h"
#include "host/model/mutation.h"

typedef struct engine engine;

enum read_flags {
    /* `cells` must hold true timestamps and TTLs. Without it, an engine may fill in `values` alone. */
    ROW_CELLS = 1 << 0,
    /* Also give rows that are only tombstones or expired cells, where the engine can see them. */
    ROW_DEAD = 1 << 1,
    /* The static row comes before its partition's rows, and not only in their place. */
    ROW_STATIC = 1 << 2,
    /* For slices of one row each: one in which something has expired, and that has not yet passed
     * row.change for that, may come as advice last saw it. It is then marked `is_as_reported`. */
    ROW_AS_REPORTED = 1 << 3,
};

/* A request that an engine has sent to another machine, and for whose answer no thread waits. A read or
 * a write may become one if it comes with a deferral that is `allowed`.
 *
 * Such a read sets `call` and fails. After `when_answered` the caller makes the same read again, with the
 * same deferral, and the engine takes the call out of it; or else the caller must `forget` the call.
 * Such a write sets `call` and succeeds. Its real outcome is that of `finish_write`. */
typedef struct deferred_call deferred_call;
typedef struct deferral {
    bool allowed;
    deferred_call *call;
} deferral;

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

/* The slice of the one row with this primary key: the static row, if its clustering values are null. */
static inline engine_slice engine_slice_of_row(const weft_table *table, const weft_bytes *key) {
    weft_bound row = {key + table->partition_count, table->key_count - table->partition_count, false};
    if (row.count && !row.values[0].data)
        return (engine_slice){.rows = {.partition = key, .limit = 1}, .statics_only = true};
    return (engine_slice){.rows = {.partition = key, .start = row, .end = row, .limit = 1}};
}

/* The way back: one value of the primary key of a slice that names a row. */
static inline weft_bytes slice_key_value(const weft_table *table, const weft_slice *slice, size_t position) {
    return position < table->partition_count ? slice->partition[position]
                                             : slice->start.values[position - table->partition_count];
}

typedef struct engine_read {
    const weft_table *table;
    const engine_slice *slices;
    weft_page *pages; /* One for each slice, filled in. */
    size_t count;
    unsigned flags;
    void *snapshot;       /* Or NULL, for the latest data. */
    int64_t now;          /* In seconds. */
    uint16_t consistency; /* The protocol's level. */
    weft_arena *arena;
    deferral *deferral; /* Or NULL. */
} engine_read;

enum { CONSISTENCY_QUORUM = 4, CONSISTENCY_ALL = 5 };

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
    weft_error *fault; /* Set, in the arena, if advice made a write that is not allowed. */
} effects;

/* A batch of mutations, whose partitions the store has locked, and the effects that land with them.
 * With no mutations it is just the effects. */
typedef struct engine_write {
    weft_mutation **mutations; /* Of one partition together, and there in the client's order. */
    size_t count;
    int64_t now; /* In microseconds. */
    uint16_t consistency;
    bool conditional; /* A condition was decided under the locks. */
    void *chore;      /* From `next_chore`, or NULL. */

    /* The engine may return before it has committed, and then sets `ticket`: see `settle`. */
    bool may_hold_back;
    uint64_t ticket;
    deferral *deferral; /* Or NULL. */

    /* The rows that a backfill is visiting, for an engine that may not have seen them written. */
    const weft_row *const *visited;
    size_t visited_count;

    /* The engine calls this for each row that an `observed` mutation may have changed, with results of
     * row_at; a partition's static row first. Cells that expired since the row was last reported come
     * as a change of their own before the write's. It adds to `effects`. */
    void (*changed)(struct engine_write *write, const weft_row *before, const weft_row *after,
                    weft_cause cause);

    /* The engine fails on their `fault`. It may commit a very wide delete in parts, and then calls
     * effects_clear after each. */
    effects *effects;
} engine_write;

void effects_clear(effects *pending);

typedef struct engine_ops {
    /* Idempotent. */
    weft_status (*read)(engine *self, const engine_read *read, weft_error *error);

    /* On return readers see the write and it outlasts the process; after `flush`, the machine too. */
    weft_status (*write)(engine *self, engine_write *write, weft_error *error);

    /* For an engine that holds writes back, to commit many at once. Reads without a snapshot see such a
     * write all the same, unless it is lost. Commits them now. Returns the highest ticket ever lost, with
     * the cause in `error`, or 0. Tickets rise. */
    uint64_t (*settle)(engine *self, weft_error *error);

    /* Optional, for an engine that defers. Its calls gather until `send_deferred`, which does not block.
     * `ready` is called once, on any thread, and must not block either. The last two free the call. */
    void (*send_deferred)(void);
    void (*when_answered)(deferred_call *call, void (*ready)(void *context), void *context);
    weft_status (*finish_write)(deferred_call *call, weft_error *error);
    void (*forget)(deferred_call *call);

    /* Optional, for an engine whose writes do not last on return. Puts all finished writes on disk,
     * and publishes their log entries. */
    weft_status (*flush)(engine *self, weft_error *error);

    /* Optional. */
    void *(*snapshot)(engine *self);
    void (*release_snapshot)(engine *self, void *snapshot);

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
     * updates without edits. Sets `mutations`, `count` and `chore` in `write`, from `arena`, and the
     * store passes that to `write`, less any mutation of a dropped table. No `chore` means no work. */
    weft_status (*next_chore)(engine *self, bool unfinished, engine_write *write, weft_arena *arena,
                              weft_error *error);

    /* Optional. Writes a consistent copy to a folder that does not exist yet. */
    weft_status (*backup)(engine *self, const char *folder, weft_error *error);

    /* Optional. Gives back the space of what has been deleted for longer than its table's grace. */
    void (*compact)(engine *self);

    /* Optional, for an engine on which hosts take turns to write. It then calls store_take_lead and
     * store_finish_chores itself, each time that its turn comes. */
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

    /* Brings the catalog up to date with the leader's. */
    void (*catch_up)(void);

    /* Whether a connection that presents this key is from another host. */
    bool (*knows_key)(weft_bytes key);
} engine_leadership;

/* The first member of each engine's own struct. Opening one loads its schema into the catalog. */
struct engine {
    const engine_ops *ops;
    uint8_t host_id[16];
    size_t spread;                       /* See weft->derived->spread. */
    const engine_leadership *leadership; /* Or NULL. */
};

#endif
