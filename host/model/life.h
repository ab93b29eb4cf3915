/* What all versions of one table share: which is the present one, and the gate that orders writes
 * against schema changes. Never freed. */
#ifndef HOST_MODEL_LIFE_H
#define HOST_MODEL_LIFE_H

#include "host/model/schema.h"

#include <pthread.h>
#include <stdatomic.h>

struct table_life {
    _Atomic(const weft_table *) present; /* Kept by the catalog. NULL before CREATE and after DROP. */

    /* A write holds it shared; a schema change, alone. Lock order is in host/store/locks.h. */
    pthread_rwlock_t gate;
    _Atomic(const void *) gate_keeper; /* Names the thread that holds it alone... */
    size_t gate_depth;                 /* ...and how many times. */

    _Atomic(struct watch_record *) watches; /* The store's. */
    _Atomic(void *) engine_data;            /* The engine's. */
};

table_life *table_life_new(void);

/* The present version of the table, or NULL if it has been dropped. */
static inline const weft_table *table_present(const weft_table *table) {
    return atomic_load(&table->life->present);
}

#endif
