/* The workers. Few run at once, since that is fastest; more are let in as those block or dawdle.
 * Lanes take turns, and none can occupy every worker. All calls are the loop's. */
#ifndef HOST_WIRE_POOL_H
#define HOST_WIRE_POOL_H

#include "host/wire/job.h"

#include <uv.h>

/* With this many bytes of replies unsent, a lane starts no more requests. */
enum { LANE_BACKLOG = 1 << 20 };

/* Starts as {0}. */
typedef struct job_queue {
    job *first, *last;
} job_queue;

void job_queue_add(job_queue *queue, job *item);
job *job_queue_take(job_queue *queue);

/* One client's jobs. Starts as {0}, and lasts until they have all been delivered. */
struct lane {
    bool serial; /* One job at a time. The rest is the pool's. */
    bool in_line;
    lane *next;
    job_queue requests, reports;
    size_t running, backlog;
};

/* `deliver` receives finished jobs, on the loop. */
void pool_open(uv_loop_t *loop, void (*deliver)(job_queue finished));

/* Once every job has been delivered. */
void pool_close(void);

/* With `blocking`, jobs are expected to wait on a network, and each that does lets another worker in.
 * `workers` is 0 for the usual number. */
void pool_resize(size_t workers, bool blocking);

void pool_submit(job_queue jobs);

/* Says that so much of the `backlog` of a lane's delivered jobs has been sent. */
void pool_relieve(lane *relieved, size_t bytes);

#endif
