/* What all versions of one table share: which is the present one, and the gate that orders writes
 * against schema changes. Never freed. */
#ifndef HOST_MODEL_LIFE_H
#define HOST_MODEL_LIFE_H

#include "host/model/schema.h"

#include <pthread.h>
#include <stdatomic.h>

/* Writes pass through it together, and a schema change closes it: see host/store/locks.h. It is no
 * rwlock, since a write may leave on another thread than it entered on. */
typedef struct table_gate {
    pthread_mutex_t lock; /* Over the rest. */
    pthread_cond_t changed;
    size_t inside;
    const void *keeper; /* Names the thread that has closed it... */
    size_t depth;       /* ...and how many times. */
    uint32_t closings;
} table_gate;

struct table_life {
    _Atomic(const weft_table *) present; /* Kept by the catalog. NULL before CREATE and after DROP. */

    table_gate gate;

    /* The engine still has the table, but cannot serve it as it is now, for the reason that catalog_refusal
     * gives. The catalog keeps its last definition, so that nothing takes it for dropped. */
    atomic_bool is_suspended;

    _Atomic(struct watch_record *) watches; /* The store's. */
    _Atomic(void *) engine_data;            /* The engine's. */
};

table_life *table_life_new(void);

/* The present version of the table, or NULL if it has been dropped. */
static inline const weft_table *table_present(const weft_table *table) {
    return atomic_load(&table->life->present);
}

#endif
