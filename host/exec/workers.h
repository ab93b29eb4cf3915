/* The threads that run jobs. Few run at once, since that is fastest; more are let in as those block or
 * dawdle. Calls are the loop's, unless they say otherwise. */
#ifndef HOST_EXEC_WORKERS_H
#define HOST_EXEC_WORKERS_H

#include "host/exec/scheduler.h"

#include <uv.h>

/* `deliver` receives finished jobs, on the loop. */
void workers_open(uv_loop_t *loop, void (*deliver)(job_queue finished));

/* Once every job has been delivered. */
void workers_close(void);

/* With `blocking`, jobs are expected to wait on a network, and each that does lets another worker in.
 * `workers` is 0 for the usual number. */
void workers_resize(size_t workers, bool blocking);

void workers_submit(job_queue jobs);

/* On a worker, within another job: runs this one to its end, through the disk and mutation.post advice. It is
 * neither deferred nor postponed. */
void workers_run_nested(job *self);

/* On the job's worker. False if the job must give up its thread, to be run again when it has the place. */
bool workers_admit(job *self, bulkhead_key wanted);

/* As scheduler_relieve. */
void workers_relieve(lane *relieved, size_t bytes);

#endif
