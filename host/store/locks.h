/* The store's locks, in the order in which they are taken:
 *
 *     1. the weave (weaver_hold), for schema changes and commands
 *     2. the schema lock
 *     3. tables' gates, by rising id
 *     4. partitions and then claims, by rising stripe
 *     5. the watches' lock
 *     6. the engine's own
 *
 * A wait for one of the first four fails with WEFT_TIMEOUT once a single holder has kept it waiting for
 * limits.lock_wait, or as the waiter's supervisor says. `waiter` is NULL for the host's and plugins' own
 * work. A lock that is needed out of order is only tried.
 *
 * The workers take nothing under their lock, which may thus be taken under any of these.
 */
#ifndef HOST_STORE_LOCKS_H
#define HOST_STORE_LOCKS_H

#include "host/model/life.h"
#include "host/store/request.h"

/* In milliseconds. From any thread. */
void locks_set_wait_limit(int64_t limit);
int64_t locks_wait_limit(void);

/* The error of a wait that has lasted too long. */
weft_status lock_timed_out(const char *what, const char *name, weft_error *error);

/* Recursive, since schema advice makes and drops derived tables. */
weft_status schema_lock(supervisor *waiter, weft_error *error);
void schema_unlock(void);

/* A write or a backfill passes through its table's gate. Inside, the table is not altered or dropped. */
weft_status gate_enter(const weft_table *table, supervisor *waiter, weft_error *error);
void gate_leave(const weft_table *table);

/* Waits until nobody is inside, and keeps everybody out. One thread may close a gate repeatedly. */
weft_status gate_close(const weft_table *table, weft_error *error);
void gate_open(const weft_table *table);

/* Partitions share the lower half of the stripes, and claims the upper. A claim's number is stored with an
 * unfinished write, so it must stay what it is. */
enum { STRIPE_COUNT = 1 << 17 };
uint32_t stripe_of(const weft_table *table, const weft_bytes *key);
uint32_t stripe_of_claim(const char *owner, weft_bytes key);

/* Sorts `stripes`, drops the repeats from them and from `count`, and locks all of them or none. */
weft_status stripes_lock(uint32_t *stripes, size_t *count, supervisor *waiter, weft_error *error);
void stripes_unlock(const uint32_t *stripes, size_t count, bool written);

/* Lets a backfill read first and lock afterwards: take a mark before the read, and ask of each
 * stripe, once it is locked, whether a write there may have ended since. */
uint64_t stripes_mark(void);
bool stripe_written_since(uint32_t stripe, uint64_t mark);

#endif
