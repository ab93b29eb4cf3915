/* The store: the process's engine, with the locks and join points around it. Every read, write and
 * schema change passes through here. */
#ifndef HOST_STORE_STORE_H
#define HOST_STORE_STORE_H

#include "host/store/request.h"

/* Takes over an open engine. With `sync_always` a write is on disk before its reply. Call it before
 * the first weave, since plugins use the store when they start. */
void store_open(engine *opened, bool sync_always);

/* For an engine that has `health`. */
extern const weft_status_table storage_table;

/* Before store_close: puts all in its final place. Fails if the data is not left sound. */
weft_status store_finish(weft_error *error);

/* After the plugins have stopped: flushes and closes the engine. */
void store_close(void);

/* NULL in a process that has no storage, such as `weft check`. */
engine *store_engine(void);

/* Reads slices of any table, stored or virtual. `flags` are read_flags. Fails with WEFT_INVALID if
 * the table has been dropped. */
weft_status store_read(const weft_view *view, const weft_table *table, const engine_slice *slices,
                       weft_page *pages, size_t count, unsigned flags, weft_arena *arena, weft_error *error);

/* The same for a client's query. */
weft_status store_read_for(request *self, const weft_view *view, const weft_table *table,
                           const engine_slice *slices, weft_page *pages, size_t count, unsigned flags,
                           weft_arena *arena, weft_error *error);

/* Decides a conditional write, with its partitions locked: reads through store_read, and sets
 * `*apply`. It may restamp the mutations. */
typedef weft_status write_condition(void *context, request *self, bool *apply, weft_error *error);

/* Writes a batch, in the request's arena, through the join points. `condition` may be NULL. Refuses
 * derived and virtual tables, empty partition keys, and keys that are too long. */
weft_status store_write(request *self, weft_mutation *mutations, size_t count, write_condition *condition,
                        void *context, weft_error *error);

/* Runs a background write under its locks, with row.change advice and no other. */
weft_status store_write_background(request *self, const engine_write *write, weft_error *error);

/* A schema statement brackets its work with these, so that what it found in the catalog still holds
 * when it calls store_change_schema. The first also holds the weave for `self`, unless that is NULL. */
weft_status store_lock_schema(request *self, weft_error *error);
void store_unlock_schema(request *self);

/* Carries out a statement's steps through schema.pre and schema.post, and adds those for the derived
 * tables of a dropped or truncated table. Fails for a CREATE INDEX that no plugin claims. */
weft_status store_change_schema(request *self, weft_ddl *steps, size_t count, weft_error *error);

/* A plugin's change to its own derived tables, with the schema locked. It passes no join point. */
weft_status store_change_derived(weft_ddl *step, weft_error *error);

/* Follows a change that was made behind the host's back, with the schema locked: applies it to the
 * catalog and, if it is `advised`, marks gaps and runs schema.post. */
void store_notice_schema(weft_ddl *steps, size_t count, bool advised);

/* Marks a gap on every watch of a table, for an engine that has lost track of a change. */
weft_status store_mark_gaps(const weft_table *table, weft_error *error);

/* A reply that waits for its write to last. */
typedef struct parked {
    struct parked *next;
    awaited awaits;
} parked;

/* Calls `release` with those that were parked, in order, once their writes last or with the `failure`
 * if they may not; on a thread of the store's, so it must not block. */
void store_on_durable(void (*release)(parked *list, const weft_error *failure));
void store_when_durable(parked *reply);

/* Waits until every finished write is on disk. */
weft_status store_sync(weft_error *error);

#endif
