/* A bulkhead exists while a job has a place in it or waits for one. */
#include "host/exec/bulkhead.h"

#include "hooks/thread.h"
#include "host/exec/scheduler.h"
#include "host/store/locks.h"

enum { REVIEW_MS = 20 };

struct bulkhead {
    bulkhead *next; /* In its bucket. */
    bulkhead_key key;
    size_t inside;
    job_queue waiters;
    int64_t moved_at; /* When it was made, or a job last left it well. */
};

/* Which of a job's two places. */
static size_t sort_of(bulkhead_key key) {
    return key.kind >= BULKHEAD_LOCK;
}

static bulkhead **link_to(bulkheads *self, bulkhead_key key) {
    bulkhead **link =
        &self->buckets[weft_bytes_hash(weft_bytes_of(&key.id, sizeof key.id), key.kind) % BULKHEAD_BUCKETS];
    while (*link && ((*link)->key.kind != key.kind || (*link)->key.id != key.id))
        link = &(*link)->next;
    return link;
}

static bulkhead *find(bulkheads *self, bulkhead_key key) {
    bulkhead **link = link_to(self, key);
    if (!*link) {
        *link = WEFT_NEW(bulkhead, 1);
        **link = (bulkhead){.key = key, .moved_at = deadline_after(0)};
    }
    return *link;
}

/* The more workers a table has, the more it must leave free. So however many tables are stuck, the next
 * finds a worker, and an admin does after that. A sixteenth may be running that were never counted. */
static bool has_room(const bulkheads *self, const bulkhead *room) {
    size_t sixteenth = self->workers / 16, to_leave_free;
    if (room->key.kind == BULKHEAD_SCANS)
        return !room->inside || (room->inside < self->cores && room->inside < sixteenth);
    if (room->key.kind == BULKHEAD_LOCK)
        return !room->inside || room->inside < sixteenth;
    if (room->inside)
        to_leave_free = 1 + 3 * sixteenth + room->inside / 8;
    else if (room->key.kind == BULKHEAD_ADMIN)
        return true;
    else
        to_leave_free = sixteenth + sixteenth / 2;
    return self->occupied + to_leave_free < self->workers;
}

/* A long query may take as long as it needs, and mutation.post advice is owed whenever it can run. */
static bool is_stuck(const bulkhead *room) {
    return room->key.kind != BULKHEAD_SCANS && room->key.kind != BULKHEAD_REPORTS &&
           deadline_after(0) - room->moved_at >= locks_wait_limit();
}

static void seat(bulkheads *self, bulkhead *room, job *entrant) {
    entrant->pass.places[sort_of(room->key)] = room;
    room->inside++;
    self->occupied += !sort_of(room->key);
}

static void release(bulkheads *self, job *waiter) {
    waiter->postponed = false;
    self->postponed--;
    job_queue_add(&self->released, waiter);
}

/* Lets through those that can go on, and frees the bulkhead if that leaves it empty. */
static void let_through(bulkheads *self, bulkhead *room) {
    bool stuck = room->waiters.first && is_stuck(room);
    while (room->waiters.first && (stuck || has_room(self, room))) {
        job *waiter = job_queue_take(&room->waiters);
        if (stuck)
            waiter->pass.overdue = true;
        else
            seat(self, room, waiter);
        release(self, waiter);
    }
    if (!room->inside && !room->waiters.first) {
        *link_to(self, room->key) = room->next;
        free(room);
    }
}

static void leave(bulkheads *self, job *leaver, size_t sort) {
    bulkhead *room = leaver->pass.places[sort];
    if (!room)
        return;
    leaver->pass.places[sort] = NULL;
    room->inside--;
    self->occupied -= !sort;
    if (!leaver->timed_out)
        room->moved_at = deadline_after(0);
    let_through(self, room);
}

bool bulkheads_enter(bulkheads *self, job *entrant, bulkhead_key key) {
    bulkhead *room = find(self, key);
    if (room == entrant->pass.places[sort_of(key)])
        return true;
    if (!room->waiters.first && has_room(self, room)) {
        leave(self, entrant, sort_of(key));
        seat(self, room, entrant);
        return true;
    }
    entrant->pass.wanted = key;
    entrant->postponed = true;
    return false;
}

void bulkheads_leave(bulkheads *self, job *leaver) {
    leave(self, leaver, 1);
    leave(self, leaver, 0);
}

void bulkheads_postpone(bulkheads *self, job *waiter) {
    bulkhead *room = find(self, waiter->pass.wanted);
    job_queue_add(&room->waiters, waiter);
    self->postponed++;
    let_through(self, room);
}

static void release_abandoned(bulkheads *self, bulkhead *room) {
    job_queue all = room->waiters;
    room->waiters = (job_queue){0};
    for (job *waiter; (waiter = job_queue_take(&all));) {
        if (job_is_abandoned(waiter)) {
            job_cut_short(waiter);
            release(self, waiter);
        } else {
            job_queue_add(&room->waiters, waiter);
        }
    }
}

void bulkheads_review(bulkheads *self) {
    if (!self->postponed || deadline_after(0) < self->review_at)
        return;
    self->review_at = deadline_after(REVIEW_MS);
    for (size_t i = 0; i < BULKHEAD_BUCKETS; i++) {
        for (bulkhead *room = self->buckets[i], *next; room; room = next) {
            next = room->next;
            if (room->key.kind == BULKHEAD_SCANS)
                release_abandoned(self, room);
            let_through(self, room);
        }
    }
}
