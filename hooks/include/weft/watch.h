/* Keeping state that follows a table: a watch says whether any change was missed, and a backfill
 * catches up. To build such state, or to build it again after a gap, in a task:
 *
 *     note in your own state that it is incomplete, and let your row.change advice keep it from now
 *     weft->watch->clear_gap
 *     weft->backfill->step, until done
 *     note that it is complete
 *
 * It can be trusted while that note stands and `has_gap` is false. */
#ifndef WEFT_WATCH_H
#define WEFT_WATCH_H

#include <weft/table.h>

/* Since ABI 1.1. Whether a table has changed without row.change, as when a client writes straight to
 * Cassandra. By default the host turns such a doubt into a gap. A plugin with WEFT_PLUGIN_MENDS, which can
 * use its state while it mends it, gets none. Its task asks about once a second instead:
 *
 *     if weft->watch->begin_pass
 *         compare the state with the whole table, through a backfill, and mend it
 *         weft->watch->end_pass
 *
 * Either way the host spaces the passes out, and shows the doubt in status meanwhile. */
typedef enum weft_doubt { WEFT_NO_DOUBT, WEFT_MAY_HAVE_MISSED, WEFT_HAS_MISSED } weft_doubt;

/* A watch is stored, and outlasts its instance. When its table is written, altered or truncated and
 * no woven instance has the watch open, the host marks a gap, no later than the write. It also
 * marks one if it dies between a schema change and the advice that follows it. */
struct weft_watch_api {
    size_t size;

    /* Opens the instance's watch of this name, from `start` onwards but not in write advice. A watch
     * that is new, or was on another table, begins with a gap. The handle lives until `close` or
     * `destroy`. Fails with WEFT_INVALID if the entry's pointcut leaves the table out, or if the
     * table is not one that clients write. */
    weft_status (*open)(weft_plugin *plugin, const char *name, const weft_table *table, weft_watch **watch,
                        weft_error *error);

    /* Cheap. Ask before each use of the state: a draining generation can still make a gap. */
    bool (*has_gap)(const weft_watch *watch);

    /* Marks a gap that lands with the batch, and shows at once. */
    void (*mark_gap)(weft_batch *batch, weft_watch *watch);

    /* In a task, a command or schema advice. Waits for the writes to the table that are under way. */
    weft_status (*clear_gap)(weft_watch *watch, weft_error *error);

    void (*close)(weft_watch *watch);

    /* Removes a watch, which should not be open, for good. */
    weft_status (*forget)(weft_plugin *plugin, const char *name, weft_error *error);

    /* Since ABI 1.1. Says, after each `open`, which derived table the watch stands for, or in two calls which
     * two. If storage refuses a derived row, the host marks a gap on its table's watch; without one, on the
     * instance's unbound ones. */
    void (*bind)(weft_watch *watch, const weft_table *derived);

    /* Since ABI 1.1. A doubt is stored with the watch. `clear_gap` ends it too. */
    weft_doubt (*doubt)(const weft_watch *watch);

    /* Since ABI 1.1, in a task. The first is cheap, and says whether a pass is due, which then counts as
     * begun. The second ends the doubts that are older than the pass, and does nothing if none is under way.
     * It fails as the storage does, and can be called again. A pass that `close` cuts short becomes due
     * again. */
    bool (*begin_pass)(weft_watch *watch);
    weft_status (*end_pass)(weft_watch *watch, weft_error *error);

    /* Since ABI 1.1. From now until it is forgotten, the watch guards its table: WEFT_GUARDED advice runs
     * there. And while the instance is configured but not running, or is left out though it has claimed a
     * CREATE UNIQUE INDEX on the table, the host refuses inserts and updates. Fails as the storage does. */
    weft_status (*guard)(weft_watch *watch, weft_error *error);
};

typedef struct weft_backfill {
    size_t size;
    const weft_table *table; /* Any version of it; rows come in the present one. */

    /* Called for each row, under its lock, with a change whose cause is WEFT_BY_BACKFILL. The row is as
     * its next change will show it: it keeps a cell that has expired until row.change has told of that. */
    void (*visit)(void *context, const weft_change *change);

    /* Optional. Called after a step's last row, with `position` and `done` set and the locks still
     * held, so that progress can land with the work. */
    void (*finish)(void *context, const struct weft_backfill *backfill, weft_batch *batch);
    void *context;

    /* Where the pass stands: empty to begin. It can be stored, and used after a restart. The host
     * rewrites it, and the caller frees it. */
    weft_buf position;
    bool done;
    double fraction; /* A guess at how much is done, from 0 to 1. */

    bool statics; /* A step also visits the static row of a partition that has rows, before them. */

    /* Optional. Asked between the rows of a `step`, which ends there if it says so. */
    bool (*is_full)(void *context);

    /* Since ABI 1.1. For advice that may take a change twice: an expired cell is then mostly left out. */
    bool prefers_live;
} weft_backfill;

/* In tasks, commands and schema.post advice only. Each call commits one batch. A pass visits every row
 * that exists throughout it, and row.change tells of the others. Calls fail with WEFT_INVALID once the
 * table is dropped, and as the storage does; `position` has then not moved. */
struct weft_backfill_api {
    size_t size;

    /* Visits up to `limit` more rows. A partition with only static values comes as a static row. */
    weft_status (*step)(weft_plugin *plugin, weft_backfill *backfill, size_t limit, weft_error *error);

    /* Visits the rows with these primary keys instead; one that does not exist has no `after`. */
    weft_status (*rows)(weft_plugin *plugin, weft_backfill *backfill, const weft_bytes *const *keys,
                        size_t count, weft_error *error);
};

#endif
