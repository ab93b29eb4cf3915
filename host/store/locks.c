#include "host/store/locks.h"

#include "hooks/thread.h"

enum { STRIPE_COUNT = 1 << 16, WAITING_ROOMS = 256 };

/* A stripe is a flag rather than a mutex, since a batch may hold thousands. */
static struct {
    bool held;
    uint64_t mark; /* The present mark when it was last written. */
} stripes_by_number[STRIPE_COUNT];

static struct room {
    pthread_mutex_t lock;
    pthread_cond_t released;
} rooms[WAITING_ROOMS];

static _Atomic uint64_t present_mark;

/* Its address names this thread. */
static _Thread_local char this_thread;

__attribute__((constructor)) static void make_rooms(void) {
    for (size_t i = 0; i < WAITING_ROOMS; i++) {
        pthread_mutex_init(&rooms[i].lock, NULL);
        pthread_cond_init(&rooms[i].released, NULL);
    }
}

/* Takes the gate's lock, once no other thread keeps the gate closed. */
static table_gate *await_gate(const weft_table *table) {
    table_gate *gate = &table->life->gate;
    pthread_mutex_lock(&gate->lock);
    while (gate->keeper && gate->keeper != &this_thread)
        pthread_cond_wait(&gate->changed, &gate->lock);
    return gate;
}

const weft_table *gate_enter(const weft_table *table) {
    table_gate *gate = await_gate(table);
    gate->inside++;
    pthread_mutex_unlock(&gate->lock);
    return table_present(table);
}

void gate_leave(const weft_table *table) {
    table_gate *gate = &table->life->gate;
    pthread_mutex_lock(&gate->lock);
    if (--gate->inside == 0 && gate->keeper)
        pthread_cond_broadcast(&gate->changed);
    pthread_mutex_unlock(&gate->lock);
}

void gate_close(const weft_table *table) {
    table_gate *gate = await_gate(table);
    gate->keeper = &this_thread;
    gate->depth++;
    while (gate->inside)
        pthread_cond_wait(&gate->changed, &gate->lock);
    pthread_mutex_unlock(&gate->lock);
}

void gate_open(const weft_table *table) {
    table_gate *gate = &table->life->gate;
    pthread_mutex_lock(&gate->lock);
    if (--gate->depth == 0) {
        gate->keeper = NULL;
        pthread_cond_broadcast(&gate->changed);
    }
    pthread_mutex_unlock(&gate->lock);
}

uint32_t stripe_of(const weft_table *table, const weft_bytes *key) {
    uint64_t hash = table->id;
    for (size_t i = 0; i < table->partition_count; i++)
        hash = weft_bytes_hash(key[i], hash);
    return hash % STRIPE_COUNT;
}

static int compare_stripes(const void *a, const void *b) {
    return (int)*(const uint32_t *)a - (int)*(const uint32_t *)b;
}

size_t stripes_lock(uint32_t *stripes, size_t count) {
    if (count > 1)
        qsort(stripes, count, sizeof *stripes, compare_stripes);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t stripe = stripes[i];
        if (kept && stripes[kept - 1] == stripe)
            continue;
        struct room *room = &rooms[stripe % WAITING_ROOMS];
        pthread_mutex_lock(&room->lock);
        if (stripes_by_number[stripe].held)
            thread_will_wait();
        while (stripes_by_number[stripe].held)
            pthread_cond_wait(&room->released, &room->lock);
        stripes_by_number[stripe].held = true;
        pthread_mutex_unlock(&room->lock);
        stripes[kept++] = stripe;
    }
    return kept;
}

void stripes_unlock(const uint32_t *stripes, size_t count, bool written) {
    for (size_t i = 0; i < count; i++) {
        struct room *room = &rooms[stripes[i] % WAITING_ROOMS];
        pthread_mutex_lock(&room->lock);
        stripes_by_number[stripes[i]].held = false;
        if (written)
            stripes_by_number[stripes[i]].mark = atomic_load(&present_mark);
        pthread_cond_broadcast(&room->released);
        pthread_mutex_unlock(&room->lock);
    }
}

uint64_t stripes_mark(void) {
    return atomic_fetch_add(&present_mark, 1) + 1;
}

bool stripe_written_since(uint32_t stripe, uint64_t mark) {
    return stripes_by_number[stripe].mark >= mark;
}
