/* The gates and stripes that one write holds, or needs. See locks.h for their order. */
#ifndef HOST_STORE_LOCK_SET_H
#define HOST_STORE_LOCK_SET_H

#include "host/store/locks.h"

/* Starts as {arena}. */
typedef struct lock_set {
    weft_arena *arena;
    const weft_table **tables;
    size_t table_count;
    uint32_t *stripes;
    size_t stripe_count;
    uint8_t *bits; /* One for each stripe; NULL until the set is first searched. */
} lock_set;

/* These only name what is needed. */
void lock_set_add(lock_set *self, const weft_mutation *mutation);
void lock_set_add_stripe(lock_set *self, uint32_t stripe);

/* Waits for all of it, in order, or takes none. */
weft_status lock_set_take(lock_set *self, supervisor *waiter, weft_error *error);

/* Each adds to a set that is held, out of order, and so never waits. False if another has the lock. */
bool lock_set_try(lock_set *self, const weft_mutation *mutation);
bool lock_set_try_stripe(lock_set *self, uint32_t stripe);

/* The set still names what it held. */
void lock_set_release(const lock_set *self);

#endif
