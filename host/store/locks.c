#include "host/store/locks.h"

#include "hooks/thread.h"

enum { FIRST_CLAIM = STRIPE_COUNT / 2, WAITING_ROOMS = 256 };

/* A stripe is a flag rather than a mutex, since a batch may hold thousands. */
static struct stripe {
    bool held;
    uint32_t holders; /* So far. */
    uint64_t mark;    /* The present mark when it was last written. */
} stripes_by_number[STRIPE_COUNT];

static struct room {
    pthread_mutex_t lock;
    pthread_cond_t released;
} rooms[WAITING_ROOMS];

static _Atomic uint64_t present_mark;
static _Atomic int64_t wait_limit = USUAL_LOCK_WAIT_MS;

/* Nobody enters it: it is only closed. */
static table_gate schema_gate = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

/* Its address names this thread. */
static _Thread_local char this_thread;

__attribute__((constructor)) static void make_rooms(void) {
    for (size_t i = 0; i < WAITING_ROOMS; i++) {
        pthread_mutex_init(&rooms[i].lock, NULL);
        pthread_cond_init(&rooms[i].released, NULL);
    }
}

void locks_set_wait_limit(int64_t limit) {
    wait_limit = limit;
}

int64_t locks_wait_limit(void) {
    return wait_limit;
}

weft_status lock_timed_out(const char *what, const char *name, weft_error *error) {
    return weft_fail(
        error, WEFT_TIMEOUT,
        "%s%s has been locked for over %g s (limits.lock_wait), and nothing was done: try again, "
        "and see `weft status` for a plugin that hangs",
        what, name, (double)wait_limit / 1000);
}

/* One thread's wait for a lock. */
typedef struct lock_wait {
    const void *lock;
    const char *what, *name; /* For the error. */
    supervisor *waiter;
    int64_t deadline;
    uint32_t holder;
} lock_wait;

/* Waits once for `changed`. The time starts again whenever the lock has another `holder`. */
static weft_status wait_for(lock_wait *self, uint32_t holder, pthread_cond_t *changed, pthread_mutex_t *mutex,
                            weft_error *error) {
    if (!self->deadline && self->waiter && self->waiter->before_wait)
        WEFT_TRY(self->waiter->before_wait(self->waiter, self->lock, error));
    if (!self->deadline)
        thread_will_wait();
    if (!self->deadline || holder != self->holder)
        self->deadline =
            deadline_after(self->waiter && self->waiter->patience ? self->waiter->patience : wait_limit);
    else if (deadline_after(0) > self->deadline)
        return lock_timed_out(self->what, self->name, error);
    self->holder = holder;
    (void)deadline_wait(changed, mutex, self->deadline);
    return WEFT_OK;
}

/* Under the gate's lock: waits until no other thread keeps it closed. */
static weft_status await_open(table_gate *gate, lock_wait *wait, weft_error *error) {
    while (gate->keeper && gate->keeper != &this_thread)
        WEFT_TRY(wait_for(wait, gate->closings, &gate->changed, &gate->lock, error));
    return WEFT_OK;
}

static void reopen(table_gate *gate) {
    pthread_mutex_lock(&gate->lock);
    if (--gate->depth == 0) {
        gate->keeper = NULL;
        pthread_cond_broadcast(&gate->changed);
    }
    pthread_mutex_unlock(&gate->lock);
}

static weft_status shut(table_gate *gate, lock_wait wait, weft_error *error) {
    pthread_mutex_lock(&gate->lock);
    weft_status status = await_open(gate, &wait, error);
    bool is_keeper = status == WEFT_OK;
    if (is_keeper) {
        gate->keeper = &this_thread;
        gate->closings += !gate->depth++;
        wait.deadline = 0;
    }
    while (status == WEFT_OK && gate->inside)
        status = wait_for(&wait, (uint32_t)gate->inside, &gate->changed, &gate->lock, error);
    pthread_mutex_unlock(&gate->lock);
    if (is_keeper && status != WEFT_OK)
        reopen(gate);
    return status;
}

weft_status schema_lock(supervisor *waiter, weft_error *error) {
    return shut(&schema_gate, (lock_wait){&schema_gate, "the schema", "", waiter}, error);
}

void schema_unlock(void) {
    reopen(&schema_gate);
}

weft_status gate_enter(const weft_table *table, supervisor *waiter, weft_error *error) {
    table_gate *gate = &table->life->gate;
    pthread_mutex_lock(&gate->lock);
    weft_status status = await_open(gate, &(lock_wait){gate, "table ", table->full_name, waiter}, error);
    gate->inside += status == WEFT_OK;
    pthread_mutex_unlock(&gate->lock);
    return status;
}

void gate_leave(const weft_table *table) {
    table_gate *gate = &table->life->gate;
    pthread_mutex_lock(&gate->lock);
    if (--gate->inside == 0 && gate->keeper)
        pthread_cond_broadcast(&gate->changed);
    pthread_mutex_unlock(&gate->lock);
}

weft_status gate_close(const weft_table *table, weft_error *error) {
    table_gate *gate = &table->life->gate;
    return shut(gate, (lock_wait){gate, "a partition of ", table->full_name}, error);
}

void gate_open(const weft_table *table) {
    reopen(&table->life->gate);
}

uint32_t stripe_of(const weft_table *table, const weft_bytes *key) {
    uint64_t hash = table->id;
    for (size_t i = 0; i < table->partition_count; i++)
        hash = weft_bytes_hash(key[i], hash);
    return hash % FIRST_CLAIM;
}

uint32_t stripe_of_claim(const char *owner, weft_bytes key) {
    return FIRST_CLAIM + weft_bytes_hash(key, weft_bytes_hash(weft_bytes_str(owner), 0)) % FIRST_CLAIM;
}

static int compare_stripes(const void *a, const void *b) {
    return (int)*(const uint32_t *)a - (int)*(const uint32_t *)b;
}

static weft_status lock_stripe(uint32_t number, supervisor *waiter, weft_error *error) {
    struct room *room = &rooms[number % WAITING_ROOMS];
    struct stripe *stripe = &stripes_by_number[number];
    lock_wait wait = {stripe, number < FIRST_CLAIM ? "the partition" : "a key that a plugin claims", "",
                      waiter};
    weft_status status = WEFT_OK;
    pthread_mutex_lock(&room->lock);
    while (stripe->held && status == WEFT_OK)
        status = wait_for(&wait, stripe->holders, &room->released, &room->lock, error);
    if (status == WEFT_OK) {
        stripe->held = true;
        stripe->holders++;
    }
    pthread_mutex_unlock(&room->lock);
    return status;
}

weft_status stripes_lock(uint32_t *stripes, size_t *count, supervisor *waiter, weft_error *error) {
    if (*count > 1)
        qsort(stripes, *count, sizeof *stripes, compare_stripes);
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        if (kept && stripes[kept - 1] == stripes[i])
            continue;
        if (lock_stripe(stripes[i], waiter, error) != WEFT_OK) {
            stripes_unlock(stripes, kept, false);
            return error->status;
        }
        stripes[kept++] = stripes[i];
    }
    *count = kept;
    return WEFT_OK;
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
