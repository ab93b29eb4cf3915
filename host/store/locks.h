/* The store's locks, in the order in which they are taken:
 *
 *     1. the weave (weaver_hold), for schema changes and commands
 *     2. the schema lock
 *     3. tables' gates, by rising id
 *     4. partitions, by rising stripe
 *     5. the watches' lock
 *     6. the engine's own
 *
 * The pool of workers takes nothing under its lock, which may thus be taken under any of these.
 */
#ifndef HOST_STORE_LOCKS_H
#define HOST_STORE_LOCKS_H

#include "host/model/life.h"

/* A write or a backfill passes through its table's gate. Entering returns the table's present
 * version, or NULL if it has been dropped; the gate must be left either way. */
const weft_table *gate_enter(const weft_table *table);
void gate_leave(const weft_table *table);

/* Waits until nobody is inside, and keeps everybody out. One thread may close a gate repeatedly. */
void gate_close(const weft_table *table);
void gate_open(const weft_table *table);

/* Partitions share a fixed number of locks. */
uint32_t stripe_of(const weft_table *table, const weft_bytes *key);

/* Sorts `stripes`, drops the repeats, locks them, and returns how many are left. */
size_t stripes_lock(uint32_t *stripes, size_t count);
void stripes_unlock(const uint32_t *stripes, size_t count, bool written);

/* Lets a backfill read first and lock afterwards: take a mark before the read, and ask of each
 * stripe, once it is locked, whether a write there may have ended since. */
uint64_t stripes_mark(void);
bool stripe_written_since(uint32_t stripe, uint64_t mark);

#endif
