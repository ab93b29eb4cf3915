/* Decides which job runs next. Lanes take turns, and none can occupy every worker. It has no threads and
 * no lock of its own: see workers.h.
 *
 * A job that awaits an answer from the engine has no thread, but keeps its place among the workers and in
 * its lane's share. So there is a worker to finish it even if all others wait for its locks. One that is
 * postponed at a bulkhead has neither a thread nor a place. */
#ifndef HOST_EXEC_SCHEDULER_H
#define HOST_EXEC_SCHEDULER_H

#include "host/exec/job.h"

#include <stdatomic.h>

/* With this many bytes of replies unsent, a lane starts no more requests. */
enum { LANE_BACKLOG = 1 << 20 };

/* One client's jobs. Starts as {0}, and lasts until they have all been delivered. */
typedef struct lane {
    bool serial;           /* One job at a time. */
    atomic_bool abandoned; /* The client has left, or the host stops: long queries are not wanted. */

    atomic_bool cut_short; /* One has been ended for that, so no other is begun. */
    bool in_line;
    struct lane *next;
    job_queue requests, reports;
    size_t running, backlog;
} lane;

/* Starts as {0}, with the `workers` and `cores` of its bulkheads set. */
typedef struct scheduler {
    lane *first, *last; /* The line of lanes that have a job to start. */
    job_queue answered;
    bulkheads bulkheads;
    size_t waiting; /* Jobs in all lanes, in `answered` and at the bulkheads. */
    size_t busy;    /* Jobs that are running. */
    size_t away;    /* Jobs that await an answer, or are in `answered`. */
    job_queue finished;
    size_t finished_count;
} scheduler;

/* A new job, or one whose mutation.post advice is due. */
void scheduler_add(scheduler *self, job *added);

bool scheduler_has_work(const scheduler *self);

/* Only while it has work. NULL if that turned out not to be ready: ask again. */
job *scheduler_take(scheduler *self);

/* Takes back a job that has run. One that awaits an answer, or the disk, comes back through the next two. */
void scheduler_return(scheduler *self, job *done);
void scheduler_answered(scheduler *self, job *answered);
void scheduler_finish(scheduler *self, job *done);

/* Says that so much of the `backlog` of a lane's finished jobs has been sent. */
void scheduler_relieve(scheduler *self, lane *relieved, size_t bytes);

#endif
