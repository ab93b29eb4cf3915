#include "host/store/lock_set.h"

static bool has_table(const lock_set *self, const weft_table *table) {
    for (size_t i = self->table_count; i-- > 0;)
        if (self->tables[i]->id == table->id)
            return true;
    return false;
}

static void set_bit(lock_set *self, uint32_t stripe) {
    self->bits[stripe / 8] |= (uint8_t)(1 << stripe % 8);
}

static bool has_stripe(lock_set *self, uint32_t stripe) {
    if (!self->bits) {
        self->bits = WEFT_ARENA_NEW(self->arena, uint8_t, STRIPE_COUNT / 8);
        for (size_t i = 0; i < self->stripe_count; i++)
            set_bit(self, self->stripes[i]);
    }
    return self->bits[stripe / 8] >> stripe % 8 & 1;
}

static void push_stripe(lock_set *self, uint32_t stripe) {
    WEFT_ARENA_PUSH(self->arena, self->stripes, self->stripe_count, stripe);
    if (self->bits)
        set_bit(self, stripe);
}

void lock_set_add(lock_set *self, const weft_mutation *mutation) {
    if (!has_table(self, mutation->table))
        WEFT_ARENA_PUSH(self->arena, self->tables, self->table_count, mutation->table);
    push_stripe(self, stripe_of(mutation->table, mutation->key));
}

void lock_set_add_stripe(lock_set *self, uint32_t stripe) {
    if (!has_stripe(self, stripe))
        push_stripe(self, stripe);
}

static int compare_tables(const void *a, const void *b) {
    uint64_t left = (*(const weft_table *const *)a)->id, right = (*(const weft_table *const *)b)->id;
    return (left > right) - (left < right);
}

weft_status lock_set_take(lock_set *self, supervisor *waiter, weft_error *error) {
    if (self->table_count > 1)
        qsort(self->tables, self->table_count, sizeof *self->tables, compare_tables);
    lock_set entered = {.tables = self->tables};
    while (entered.table_count < self->table_count &&
           gate_enter(self->tables[entered.table_count], waiter, error) == WEFT_OK)
        entered.table_count++;
    if (entered.table_count == self->table_count &&
        stripes_lock(self->stripes, &self->stripe_count, waiter, error) == WEFT_OK)
        return WEFT_OK;
    lock_set_release(&entered);
    return error->status;
}

static weft_status never_wait(supervisor *self, const void *lock, weft_error *error) {
    return error->status = WEFT_OVERLOADED;
}

static supervisor impatient = {.before_wait = never_wait};

bool lock_set_try_stripe(lock_set *self, uint32_t stripe) {
    if (has_stripe(self, stripe))
        return true;
    weft_error ignored;
    if (stripes_lock(&stripe, &(size_t){1}, &impatient, &ignored) != WEFT_OK)
        return false;
    push_stripe(self, stripe);
    return true;
}

bool lock_set_try(lock_set *self, const weft_mutation *mutation) {
    if (!has_table(self, mutation->table)) {
        weft_error ignored;
        if (gate_enter(mutation->table, &impatient, &ignored) != WEFT_OK)
            return false;
        WEFT_ARENA_PUSH(self->arena, self->tables, self->table_count, mutation->table);
    }
    return lock_set_try_stripe(self, stripe_of(mutation->table, mutation->key));
}

void lock_set_release(const lock_set *self) {
    stripes_unlock(self->stripes, self->stripe_count, true);
    for (size_t i = 0; i < self->table_count; i++)
        gate_leave(self->tables[i]);
}
