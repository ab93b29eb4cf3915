#include "host/model/life.h"

table_life *table_life_new(void) {
    table_life *life = WEFT_NEW(table_life, 1);
    pthread_rwlockattr_t fairness;
    pthread_rwlockattr_init(&fairness);
    /* By default a steady stream of writes would starve a schema change. */
    pthread_rwlockattr_setkind_np(&fairness, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&life->gate, &fairness);
    pthread_rwlockattr_destroy(&fairness);
    return life;
}
