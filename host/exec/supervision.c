/* Queries are scheduled by a multilevel feedback queue. One that has used up the processor time of its
 * level moves to the next, where only about as many run at once as there are cores. If that is full, it
 * waits with no thread, snapshot or generation, and then starts again: which wastes little, since each
 * level allows several times the one before. */
#include "host/exec/supervision.h"

#include "host/exec/workers.h"
#include "host/store/locks.h"

static const int64_t level_microseconds[] = {2000, 30000, 300000, INT64_MAX};

/* Below this level a query is answered, whoever is left to read it. */
enum { LONG_LEVEL = 2 };

enum { MEASURE_NANOSECONDS = 250000 };

static job *job_of(supervisor *hooks) {
    return (job *)((char *)hooks - offsetof(job, supervision.hooks));
}

static weft_status admit(job *self, bulkhead_key wanted, weft_error *error) {
    return workers_admit(self, wanted) ? WEFT_OK : weft_fail(error, WEFT_OVERLOADED, "the request must wait");
}

static weft_status cancel(job *self, weft_error *error) {
    job_cut_short(self);
    return weft_fail(
        error, WEFT_OVERLOADED,
        "the query was ended, since the host is stopping or the client has closed its connection");
}

static int64_t thread_microseconds(void) {
    struct timespec used;
    (void)clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

/* A short query never asks for its processor time, which takes a system call. */
static bool has_used_its_level(supervision *state) {
    uint64_t now = uv_hrtime();
    if (now < state->measure_at)
        return false;
    bool is_first = !state->measure_at;
    state->measure_at = now + MEASURE_NANOSECONDS;
    if (is_first)
        return false;
    int64_t used = thread_microseconds();
    if (!state->first_measure)
        state->first_measure = used;
    return used - state->first_measure > level_microseconds[state->level];
}

static weft_status checkpoint(supervisor *hooks, weft_error *error) {
    job *self = job_of(hooks);
    supervision *state = &self->supervision;
    if (state->subject.kind != SUBJECT_QUERY)
        return WEFT_OK;
    bool moves_on = has_used_its_level(state);
    if (job_is_abandoned(self) && state->level + moves_on >= LONG_LEVEL)
        return cancel(self, error);
    return moves_on ? admit(self, (bulkhead_key){BULKHEAD_SCANS, ++state->level}, error) : WEFT_OK;
}

/* A command may have done something already, so it cannot start again. One place serves for all of a
 * batch's locks, or it could be sent from queue to queue for ever. */
static weft_status before_wait(supervisor *hooks, const void *lock, weft_error *error) {
    job *self = job_of(hooks);
    if (self->supervision.subject.kind == SUBJECT_COMMAND || self->pass.places[1])
        return WEFT_OK;
    return admit(self, (bulkhead_key){BULKHEAD_LOCK, (uintptr_t)lock}, error);
}

static weft_status fail_overdue(const job *self, weft_error *error) {
    if (self->pass.wanted.kind == BULKHEAD_LOCK)
        return lock_timed_out("what the statement changes", "", error);
    return weft_fail(
        error, WEFT_OVERLOADED,
        "the requests before this one have not moved for %g s (limits.lock_wait), and nothing was "
        "done: try again, and see `weft status` for a plugin that hangs",
        (double)locks_wait_limit() / 1000);
}

weft_status supervise(job *self, statement_subject subject, weft_error *error) {
    static const bulkhead_kind kinds[] = {[SUBJECT_QUERY] = BULKHEAD_QUERIES,
                                          [SUBJECT_WRITE] = BULKHEAD_WRITES,
                                          [SUBJECT_SCHEMA] = BULKHEAD_SCHEMA,
                                          [SUBJECT_STATUS] = BULKHEAD_ADMIN,
                                          [SUBJECT_COMMAND] = BULKHEAD_ADMIN};
    if (self->pass.overdue)
        return fail_overdue(self, error);
    if (subject.kind == SUBJECT_QUERY && (self->cut_short || self->lane->cut_short))
        return cancel(self, error);
    unsigned level = self->pass.places[1] ? self->supervision.level : 0;
    self->supervision = (supervision){{checkpoint, before_wait}, subject, .level = level};
    self->request.view.supervisor = &self->supervision.hooks;
    return self->in_crowd ? admit(self, (bulkhead_key){kinds[subject.kind], subject.id}, error) : WEFT_OK;
}

bool supervise_report(job *self) {
    return !self->in_crowd ||
           workers_admit(self, (bulkhead_key){BULKHEAD_REPORTS, self->supervision.subject.id});
}
