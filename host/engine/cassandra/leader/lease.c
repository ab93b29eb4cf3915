#include "host/engine/cassandra/leader/lease.h"

#include "hooks/logger.h"
#include "host/engine/cassandra/driver/elapsed.h"
#include "host/model/clock.h"

#include <stdatomic.h>

enum { RENEWALS_PER_LEASE = 5, RETRY_MS = 50, LEAST_PATIENCE_MS = 15000 };

/* A new home may not have heard of the old one's last terms. */
enum { TERMS_PER_MOVE = 16 };

struct lease {
    const metadata *meta;
    uint8_t run_id[16];
    int64_t length_ms;
    uint32_t reply_ms;

    /* Of the thread that contends, renews or releases. */
    bool needs_release;
    int64_t beat; /* Rises with each write of the row, which tells the others that its holder lives. */
    int64_t seen_term, seen_beat, seen_since, home;
    bool is_moved;

    atomic_bool held;
    _Atomic int64_t term, valid_until, ceiling, last_stamp;

    pthread_mutex_t lock; /* Over the rest. Nothing is locked after it. */
    uint8_t holder[16];
    bool has_holder;
};

lease *lease_new(const metadata *meta, const uint8_t run_id[16], int64_t length_ms) {
    lease *self = WEFT_NEW(lease, 1);
    *self = (lease){meta, .length_ms = length_ms, .reply_ms = (uint32_t)(length_ms / 4 + 1000),
                    .seen_term = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
    memcpy(self->run_id, run_id, sizeof self->run_id);
    return self;
}

void lease_free(lease *self) {
    free(self);
}

static void note_holder(lease *self, weft_bytes holder) {
    pthread_mutex_lock(&self->lock);
    self->has_holder = holder.len == sizeof self->holder;
    if (self->has_holder)
        memcpy(self->holder, holder.data, holder.len);
    pthread_mutex_unlock(&self->lock);
}

static weft_bytes own_id(const lease *self) {
    return weft_bytes_of(self->run_id, sizeof self->run_id);
}

/* Returns the first of `count` new stamps. */
static int64_t draw_stamps(lease *self, int64_t count) {
    int64_t last = self->last_stamp, first;
    do {
        first = clock_timestamp();
        first = first > last ? first : last + 1;
    } while (!atomic_compare_exchange_weak(&self->last_stamp, &last, first + count));
    return first;
}

int64_t lease_now(lease *self) {
    return draw_stamps(self, 0);
}

/* Stores `holder`, which is this host or null, if the row is as `expected`. */
static weft_status replace(lease *self, lease_row expected, weft_bytes holder, bool *applied,
                           weft_error *error) {
    int64_t trusted_ms = holder.data ? self->length_ms * 4 / 5 : 0, asked_at = elapsed_ms();
    lease_row wanted = {holder,          self->term, ++self->beat, lease_now(self) + trusted_ms * 1000,
                        self->length_ms, self->home};
    WEFT_TRY(self->meta->swap_lease(expected, wanted, self->reply_ms, applied, error));
    if (*applied) {
        self->ceiling = wanted.ceiling;
        self->valid_until = asked_at + trusted_ms;
    }
    return WEFT_OK;
}

int64_t lease_renew(lease *self) {
    bool applied = false;
    weft_error error;
    if (self->held &&
        replace(self, (lease_row){own_id(self), self->term}, own_id(self), &applied, &error) != WEFT_OK) {
        say(WEFT_DEBUG, "cannot renew the lease: %s", error.message);
        return RETRY_MS;
    }
    if (!applied && atomic_exchange(&self->held, false))
        say(WEFT_WARNING, "another host has taken the lease, or the home has been moved");
    return self->length_ms / RENEWALS_PER_LEASE;
}

static weft_status take(lease *self, lease_row seen, weft_error *error) {
    if (seen.ceiling > self->last_stamp)
        self->last_stamp = seen.ceiling;
    self->is_moved = seen.is_moved;
    self->term = seen.term + (seen.is_moved ? TERMS_PER_MOVE : 1);
    self->beat = seen.beat;
    bool applied = false;
    WEFT_TRY(replace(self, (lease_row){WEFT_NULL, seen.term, seen.beat}, own_id(self), &applied, error));
    if (applied) {
        self->held = self->needs_release = true;
        note_holder(self, own_id(self));
    }
    return WEFT_OK;
}

static weft_status take_if_free(lease *self, lease_row seen, weft_error *error) {
    bool is_own = weft_bytes_equal(seen.holder, own_id(self));
    if (seen.term != self->seen_term || seen.beat != self->seen_beat || seen.home != self->home) {
        self->home = seen.home;
        note_holder(self, is_own ? WEFT_NULL : seen.holder);
        self->seen_term = seen.term;
        self->seen_beat = seen.beat;
        self->seen_since = elapsed_ms();
    }
    /* After a move, the row may not yet show the old home's holder. */
    bool is_free = (!seen.holder.data || is_own) && !seen.is_moved;
    return is_free || elapsed_ms() - self->seen_since > seen.length_ms ? take(self, seen, error) : WEFT_OK;
}

weft_status lease_contend(lease *self, weft_error *error) {
    weft_arena arena = {0};
    lease_row seen;
    weft_status status = self->meta->read_lease(&seen, self->reply_ms, &arena, error);
    if (status == WEFT_OK)
        status = take_if_free(self, seen, error);
    weft_arena_free(&arena);
    return status;
}

void lease_release(lease *self) {
    if (!self->needs_release)
        return;
    self->held = self->needs_release = false;
    note_holder(self, WEFT_NULL);
    bool applied = false;
    weft_error error;
    if (replace(self, (lease_row){own_id(self), self->term}, WEFT_NULL, &applied, &error) != WEFT_OK)
        say(WEFT_WARNING, "cannot free the lease, so the next host must wait for it: %s", error.message);
}

bool lease_is_held(const lease *self) {
    return self->held;
}

bool lease_is_sure(const lease *self) {
    return self->held && elapsed_ms() < self->valid_until;
}

void lease_give_up(lease *self) {
    self->held = false;
}

int64_t lease_term(const lease *self) {
    return self->term;
}

bool lease_is_moved(const lease *self) {
    return self->is_moved;
}

bool lease_holder(lease *self, uint8_t run_id[16]) {
    pthread_mutex_lock(&self->lock);
    bool has_holder = self->has_holder;
    memcpy(run_id, self->holder, sizeof self->holder);
    pthread_mutex_unlock(&self->lock);
    return has_holder;
}

int64_t lease_patience_ms(const lease *self) {
    return self->length_ms * 3 / 2 > LEAST_PATIENCE_MS ? self->length_ms * 3 / 2 : LEAST_PATIENCE_MS;
}

/* Waits until the lease is sure, and its stored ceiling is at least `stamp`. */
static weft_status await_renewal(const lease *self, int64_t stamp, weft_error *error) {
    int64_t now = elapsed_ms();
    for (int64_t deadline = now + lease_patience_ms(self); self->held && now < deadline; now = elapsed_ms()) {
        if (now < self->valid_until && stamp <= self->ceiling)
            return WEFT_OK;
        pause_ms(RETRY_MS);
    }
    return weft_fail(error, WEFT_UNAVAILABLE, "%s",
                     self->held ? "this host cannot renew its lease: is a quorum of Cassandra's nodes up?"
                                : "this host does not lead; try again");
}

weft_status lease_check(const lease *self, weft_error *error) {
    return await_renewal(self, 0, error);
}

weft_status lease_stamps(lease *self, size_t count, int64_t *first, weft_error *error) {
    *first = draw_stamps(self, (int64_t)count);
    return await_renewal(self, *first + (int64_t)count, error);
}
