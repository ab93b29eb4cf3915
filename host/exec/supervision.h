/* Decides, as a job runs, whether it may keep its worker: sends it through the bulkheads, and ends a long
 * query that nobody waits for. */
#ifndef HOST_EXEC_SUPERVISION_H
#define HOST_EXEC_SUPERVISION_H

#include "host/cql/cql.h"
#include "host/exec/bulkhead.h"

typedef struct supervision {
    supervisor hooks;
    statement_subject subject;
    uint64_t measure_at;   /* When next to look at the thread's processor time, by uv_hrtime... */
    int64_t first_measure; /* ...and what that was at first, in microseconds; or 0. */
    unsigned level;        /* How long the query has turned out to be. */
} supervision;

/* Before a job's statements run. When this fails, or the request does later, the job may be `postponed`. */
weft_status supervise(job *self, statement_subject subject, weft_error *error);

/* Before its mutation.post advice runs. False if it is postponed. */
bool supervise_report(job *self);

#endif
