#include "host/model/life.h"

table_life *table_life_new(void) {
    table_life *life = WEFT_NEW(table_life, 1);
    pthread_mutex_init(&life->gate.lock, NULL);
    pthread_cond_init(&life->gate.changed, NULL);
    return life;
}
