/* Since 1.1. Rules that span rows: claims, added mutations, and judging a batch as a whole. They stand
 * between mutation.pre and row.change (advice.h), with the batch's partitions locked.
 *
 *     row.pre          for each row that is about to change; may refuse, or add mutations
 *                      those pass mutation.pre and row.pre in their turn
 *     row.claim        for each row that is about to change; names keys
 *     the claims are locked, in one order, until the write has committed
 *     batch.judge      once; may refuse
 *
 * Each is shown foreseen changes: what the stored rows and the mutations come to. Their batch takes no
 * writes, and their arena lasts for the one call. Cassandra does not show its tombstones, so there a
 * foreseen value may turn out to lose to a later delete. row.change always shows what really happened.
 *
 * The rows under a delete of a range are read once more for each of the three that has advice. */
#ifndef WEFT_WRITE_H
#define WEFT_WRITE_H

#include <weft/advice.h>

enum {
    WEFT_DEEPEST_ADDITION = 8,  /* Mutations that are added for an added one are one level deeper. */
    WEFT_MOST_ADDITIONS = 65536 /* To one batch. */
};

struct weft_write_api {
    size_t size;

    /* At row.claim: no other write that claims this key, for this instance's name, runs its batch.judge or
     * row.change advice until this one has committed or failed. Claim in any order. A write that a crash
     * cuts short keeps its claims until it is finished. A wait for a claim fails the write as one for a
     * partition does, after limits.lock_wait. Anywhere but at row.claim, the call fails the write. */
    void (*claim)(const weft_change *change, weft_bytes key);

    /* At row.pre: adds a mutation to the batch, and locks its partition. It is stored with the client's, or
     * not at all, and its timestamp is the host's. `key` has the primary key's values, or for
     * WEFT_DELETE_PARTITION the partition's. Give an insert or an update its values with
     * weft->mutation->set, before the advice returns; they last until `expires`, a time or WEFT_NEVER.
     * `added` may be NULL.
     *
     * If another write has the partition, the host drops all that was added and changed, waits, and runs
     * the request's mutation.pre and row.pre advice again.
     *
     * Fails with WEFT_INVALID anywhere but at row.pre; for WEFT_DELETE_RANGE; for a table that is dropped,
     * derived or the system's; if either table has counters; for a null or unfit key value; and past either
     * limit above. */
    weft_status (*add)(const weft_change *change, const weft_table *table, weft_mutation_kind kind,
                       const weft_bytes *key, int64_t expires, weft_mutation **added, weft_error *error);

    /* At batch.judge: calls `visit` for each row that the batch changes and the pointcut selects, once, with
     * all that any plugin has set or added. Fails if `visit` or a read does. */
    weft_status (*each_change)(weft_write *write,
                               weft_status (*visit)(void *context, const weft_change *, weft_error *),
                               void *context, weft_error *error);

    /* The data as the batch will leave it: see weft->change->view. */
    weft_view *(*view)(weft_write *write);

    weft_request *(*request)(const weft_write *write);
};

#endif
