#include "host/exec/scheduler.h"

void job_queue_add(job_queue *queue, job *item) {
    item->link.next = NULL;
    if (queue->first)
        queue->last->link.next = &item->link;
    else
        queue->first = item;
    queue->last = item;
}

job *job_queue_take(job_queue *queue) {
    job *item = queue->first;
    if (item)
        queue->first = (job *)item->link.next;
    return item;
}

/* A report holds a generation, for which a reload may be waiting: so neither the lane's backlog nor its
 * requests can hold one back. */
static job_queue *startable(const scheduler *self, lane *from) {
    size_t share = from->serial ? 1 : self->bulkheads.workers / 2;
    if (from->reports.first && from->running <= share)
        return &from->reports;
    if (from->requests.first && from->running < share && from->backlog < LANE_BACKLOG)
        return &from->requests;
    return NULL;
}

static void line_up(scheduler *self, lane *candidate) {
    if (candidate->in_line || !startable(self, candidate))
        return;
    candidate->in_line = true;
    candidate->next = NULL;
    *(self->first ? &self->last->next : &self->first) = candidate;
    self->last = candidate;
}

void scheduler_add(scheduler *self, job *added) {
    if (added->awaits_report)
        added->run = job_report;
    job_queue_add(added->awaits_report ? &added->lane->reports : &added->lane->requests, added);
    self->waiting++;
    line_up(self, added->lane);
}

bool scheduler_has_work(const scheduler *self) {
    return self->answered.first || ((self->first || self->bulkheads.released.first) &&
                                    self->busy + self->away < self->bulkheads.workers);
}

static job *start(scheduler *self, job *taken) {
    self->waiting--;
    self->busy++;
    taken->lane->running += !taken->awaits_answer;
    taken->in_crowd = self->busy + self->away > self->bulkheads.workers / 16;
    line_up(self, taken->lane);
    return taken;
}

/* A job that a bulkhead has let through goes before the lanes, unless its client is not reading. */
static job *take_released(scheduler *self) {
    job *taken = job_queue_take(&self->bulkheads.released);
    if (taken->lane->backlog < LANE_BACKLOG || taken->awaits_report)
        return start(self, taken);
    bulkheads_leave(&self->bulkheads, taken);
    self->waiting--;
    scheduler_add(self, taken);
    return NULL;
}

job *scheduler_take(scheduler *self) {
    if (self->answered.first) {
        self->away--;
        return start(self, job_queue_take(&self->answered));
    }
    if (self->bulkheads.released.first)
        return take_released(self);
    lane *turn = self->first;
    self->first = turn->next;
    turn->in_line = false;
    job_queue *queue = startable(self, turn);
    return queue ? start(self, job_queue_take(queue)) : NULL;
}

void scheduler_finish(scheduler *self, job *done) {
    done->awaits_disk = false;
    done->lane->backlog += done->reply.len;
    done->backlog += done->reply.len;
    job_queue_add(&self->finished, done);
    self->finished_count++;
}

void scheduler_return(scheduler *self, job *done) {
    self->busy--;
    if (done->awaits_answer) {
        self->away++;
        return;
    }
    done->lane->running--;
    bulkheads_leave(&self->bulkheads, done);
    if (done->postponed) {
        self->waiting++;
        bulkheads_postpone(&self->bulkheads, done);
    } else if (!done->awaits_disk) {
        scheduler_finish(self, done);
    }
    line_up(self, done->lane);
}

void scheduler_answered(scheduler *self, job *answered) {
    answered->run = job_resume;
    job_queue_add(&self->answered, answered);
    self->waiting++;
}

void scheduler_relieve(scheduler *self, lane *relieved, size_t bytes) {
    relieved->backlog -= bytes;
    line_up(self, relieved);
}
