/* Which tables plugins select, and for what. In front of a cluster, every other statement is passed on. */
#ifndef HOST_STORE_SELECTION_H
#define HOST_STORE_SELECTION_H

#include "hooks/generation.h"

/* These are stored, in the list that hosts share. */
enum selected_for {
    SELECTED_WRITES = 1 << 0,
    SELECTED_READS = 1 << 1,
    SELECTED_PLANS = 1 << 2,        /* A plugin may serve a query that the primary key does not... */
    SELECTED_PLAN_GUARD = 1 << 3,   /* ...or must see each such query. */
    SELECTED_SCHEMA = 1 << 4,       /* A plugin follows its schema changes, and TRUNCATE... */
    SELECTED_SCHEMA_GUARD = 1 << 5, /* ...or must see each beforehand. */
    SELECTED_NEW_INDEXES = 1 << 6,  /* A plugin may claim CREATE INDEX. */
};

/* The rules that follow from the present generation's entries, running or not, and from the watches. Those
 * of `held` take each of the `expected` tables to be watched by every instance that uses watches. */
weft_bytes selection_rules(weft_arena *arena);
weft_bytes selection_rules_foreseen(const generation *held, const weft_table *const *expected, size_t count,
                                    weft_arena *arena);

/* What a table is selected for, by the leader's `rules` or by a pointcut of this host's own. With a NULL
 * `full_name`: what keyspaces and types are. `held` may be NULL. */
unsigned selection_of(weft_bytes rules, const generation *held, const char *full_name);

/* Waits until no host passes on what is now selected. Call it before reading a table in order to follow it.
 * It costs little unless the selection has changed. */
weft_status selection_await_hosts(weft_error *error);

#endif
