/* Typed advice: the join points of a write and of a schema change.
 *
 *     the batch's partitions are locked
 *     mutation.pre     for each mutation; may change or refuse it
 *     row.pre, row.claim and batch.judge: see write.h
 *     row.change       for each row that really changed; its writes land with the row
 *     the partitions are unlocked, and the write reaches the disk
 *     mutation.post    for each mutation
 *     request.end      also if the write has failed
 *     the client is answered
 *
 * At each join point advice runs in the order of the YAML's entries, where the entry's pointcut
 * selects it. Writes to derived tables pass no join point. */
#ifndef WEFT_ADVICE_H
#define WEFT_ADVICE_H

#include <weft/api.h>

enum weft_advice_flags {
    /* Run only for tables on which the instance has a watch open (watch.h), and there whichever
     * columns are touched. Writes to other tables then pay nothing. */
    WEFT_WATCHED = 1 << 0,
    /* At row.claim and row.change: run also when cells expire. */
    WEFT_ON_EXPIRY = 1 << 1,
    /* Since 1.1. The advice need not see statements on tables that the instance does not watch. In front of
     * Cassandra those then go straight to the cluster: schema.post runs once the host has seen the change,
     * and not for TRUNCATE. CREATE INDEX is offered all the same. */
    WEFT_SKIPPABLE = 1 << 2,
    /* Since 1.1. With WEFT_WATCHED: only a watch that guards its table counts. */
    WEFT_GUARDED = 1 << 3,
};

/* Register in `configure`. `flags` are weft_advice_flags. */
struct weft_advise_api {
    size_t size;

    /* An error reaches the client as Invalid, or as itself if it is transient or WEFT_UNAUTHORIZED,
     * and nothing of the client's batch is stored. */
    void (*mutation_pre)(weft_plugin *plugin,
                         weft_status (*advice)(void *self, weft_mutation *, weft_error *), uint32_t flags);

    /* Cannot refuse. Advice that fails to keep its state should mark a gap on its watch. The write
     * may yet fail, so effects belong in the change's batch and nowhere else. Writes go on while the
     * instance is not running, unless it has mutation.pre advice too. */
    void (*row_change)(weft_plugin *plugin, void (*advice)(void *self, const weft_change *), uint32_t flags);

    /* Not repeated after a crash: use a log for what must not be missed. */
    void (*mutation_post)(weft_plugin *plugin, void (*advice)(void *self, const weft_mutation *),
                          uint32_t flags);

    /* See query.h. An error fails the statement. */
    void (*query_plan)(weft_plugin *plugin, weft_status (*advice)(void *self, weft_query *, weft_error *),
                       uint32_t flags);

    /* Schema changes come one at a time, and no write to the table is under way from before
     * `schema_pre` until after `schema_post`. This advice may make and drop derived tables and open
     * watches, but not backfill. An error refuses the change, as at `mutation_pre`, but
     * WEFT_CONFIG reaches the client as it is. Dropping a keyspace first drops each of its tables. */
    void (*schema_pre)(weft_plugin *plugin, weft_status (*advice)(void *self, weft_ddl *, weft_error *),
                       uint32_t flags);
    void (*schema_post)(weft_plugin *plugin, void (*advice)(void *self, const weft_ddl *), uint32_t flags);

    /* Since 1.1. Runs once, last of all, for each request in whose slot the instance has left something
     * (request.h), whatever its pointcut. No lock is held. `failure` is NULL if all went well, and a write
     * is then as durable as the reply says. After WEFT_TIMEOUT or WEFT_FAILED it may have been stored all
     * the same. A request that must queue ends with WEFT_OVERLOADED, and begins again as a new one. */
    void (*request_end)(weft_plugin *plugin,
                        void (*advice)(void *self, weft_request *, const weft_error *failure));

    /* Since 1.1: see write.h. An error is the client's, as at `mutation_pre`. */
    void (*row_pre)(weft_plugin *plugin, weft_status (*advice)(void *self, const weft_change *, weft_error *),
                    uint32_t flags);
    void (*batch_judge)(weft_plugin *plugin, weft_status (*advice)(void *self, weft_write *, weft_error *),
                        uint32_t flags);

    /* Since 1.1. Calls weft->write->claim, and depends on nothing but the change. It runs for the foreseen
     * change, for the real one, and before the instance's own backfill visits a row. */
    void (*row_claim)(weft_plugin *plugin, void (*advice)(void *self, const weft_change *), uint32_t flags);

    /* Since 1.1. See reading.h. They take no flags yet. */
    void (*read_pre)(weft_plugin *plugin, weft_status (*advice)(void *self, weft_reading *, weft_error *),
                     uint32_t flags);
    void (*read_row)(weft_plugin *plugin, weft_status (*advice)(void *self, weft_reading *, weft_error *),
                     uint32_t flags);
};

typedef enum weft_mutation_kind {
    WEFT_INSERT,
    WEFT_UPDATE, /* Also a DELETE that names columns. */
    WEFT_DELETE_ROW,
    WEFT_DELETE_RANGE,
    WEFT_DELETE_PARTITION,
} weft_mutation_kind;

struct weft_mutation_api {
    size_t size;

    const weft_table *(*table)(const weft_mutation *mutation);
    weft_mutation_kind (*kind)(const weft_mutation *mutation);
    int64_t (*timestamp)(const weft_mutation *mutation); /* The client's or the host's, in microseconds. */

    /* The client's login, "" without one, and its address without the port. */
    const char *(*user)(const weft_mutation *mutation);
    const char *(*address)(const weft_mutation *mutation);

    /* Whether the mutation sets, edits or deletes the column. Deleting rows touches every column. */
    bool (*touches)(const weft_mutation *mutation, const weft_column *column);

    /* The value written to the column, or the key's. Of a collection, the elements written; of a
     * counter, the amount added. Null if the column is deleted or not touched. */
    weft_bytes (*value)(const weft_mutation *mutation, const weft_column *column);

    /* At mutation.pre: makes an insert or update write a copy of `value`, or null, to the column.
     * Fails with WEFT_INVALID for a key or counter column and for a value of another type. */
    weft_status (*set)(weft_mutation *mutation, const weft_column *column, weft_bytes value,
                       weft_error *error);

    /* At mutation.pre: reads the row as it is, and works out what the batch up to this mutation
     * would make of it. Each is NULL where there is no row, and both for a range or a partition of
     * rows. Fails if the read does. */
    weft_status (*rows)(weft_mutation *mutation, const weft_row **before, const weft_row **after,
                        weft_error *error);

    weft_request *(*request)(const weft_mutation *mutation); /* Since 1.1. */

    /* Since 1.1. Whether a plugin added it (write.h). Its user is the client all the same. */
    bool (*is_added)(const weft_mutation *mutation);

    /* Since 1.1. At mutation.pre: the data as the whole batch, as it now stands, would leave it. See
     * weft->change->view. */
    weft_view *(*view)(const weft_mutation *mutation);
};

typedef enum weft_cause { WEFT_BY_WRITE, WEFT_BY_EXPIRY, WEFT_BY_BACKFILL } weft_cause;

/* A row has changed when its values, or their times of expiry, have. The changes of one partition
 * come in commit order. A change of static columns comes once, as a static row (table.h), before
 * the other changes of its write; it is not repeated for each row of the partition. */
struct weft_change_api {
    size_t size;

    const weft_table *(*table)(const weft_change *change);
    weft_cause (*cause)(const weft_change *change);

    /* The primary key's values. A static row's clustering values are null. */
    const weft_bytes *(*key)(const weft_change *change);

    /* NULL where the row did not, or does not, exist. A backfill has no `before`. */
    const weft_row *(*before)(const weft_change *change);
    const weft_row *(*after)(const weft_change *change);

    /* Writes that land with the row (storage.h), and scratch memory that lives until then. */
    weft_batch *(*batch)(const weft_change *change);
    weft_arena *(*arena)(const weft_change *change);

    /* Since 1.1. A write that finds expired cells reports those in its own request. */
    weft_request *(*request)(const weft_change *change);

    /* Since 1.1. For weft->view and weft->state->get_in: the stored data with the request's own pending
     * writes over it, which are its mutations and all that is in the change's batch. Of a write that commits
     * in parts, row.change sees the parts so far. A slice must name its partition.
     *
     * Read here what you mean to write back, under a claim or the row's own lock. The change's batch then
     * lands exactly once, whatever crashes. If the storage fails the read, the host drops that batch, and
     * fails the write or reports the change again. */
    weft_view *(*view)(const weft_change *change);
};

typedef enum weft_ddl_kind {
    WEFT_CREATE_KEYSPACE,
    WEFT_ALTER_KEYSPACE,
    WEFT_DROP_KEYSPACE,
    WEFT_CREATE_TYPE,
    WEFT_ALTER_TYPE, /* Followed by WEFT_ALTER_TABLE for each table that uses the type. */
    WEFT_DROP_TYPE,
    WEFT_CREATE_TABLE,
    WEFT_ALTER_TABLE,
    WEFT_DROP_TABLE, /* The host drops the derived tables of the table with it... */
    WEFT_TRUNCATE,   /* ...and empties them with it. */
    WEFT_CREATE_INDEX,
    WEFT_DROP_INDEX,
} weft_ddl_kind;

/* A CREATE INDEX statement. The host keeps it with its table, and shows it to drivers and in
 * DESCRIBE, until DROP INDEX; a plugin gives it meaning. It lives as long as its table handle.
 * UNIQUE, INCLUDE and WHERE come as the options `unique`, `include` and `where`. May grow. */
typedef struct weft_index_statement {
    const char *name;
    const char *const *targets; /* Expressions, each perhaps with " DESC": `email`, `keys(tags)`. */
    size_t target_count;
    const char *class_name; /* From USING, or NULL. */
    const char *const *option_names;
    const char *const *option_values;
    size_t option_count;
} weft_index_statement;

struct weft_ddl_api {
    size_t size;

    weft_ddl_kind (*kind)(const weft_ddl *ddl);
    const char *(*keyspace)(const weft_ddl *ddl);

    /* The table before and after the change; NULL where there is none. */
    const weft_table *(*before)(const weft_ddl *ddl);
    const weft_table *(*after)(const weft_ddl *ddl);

    /* The index that is being created or dropped, or NULL. */
    const weft_index_statement *(*index)(const weft_ddl *ddl);

    /* At schema.pre: undertakes to carry out a CREATE INDEX, which the host refuses if nobody does.
     * False if earlier advice already has. */
    bool (*claim)(weft_ddl *ddl);

    /* At any time: the CREATE INDEX statements that the instance has claimed, in `arena`, each with
     * its table at the same position. Returns how many. */
    size_t (*claimed)(weft_plugin *plugin, const weft_index_statement ***statements,
                      const weft_table ***tables, weft_arena *arena);

    weft_request *(*request)(const weft_ddl *ddl); /* Since 1.1. */
};

#endif
