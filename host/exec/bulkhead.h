/* Bulkheads keep one table, one lock or the long queries from taking every worker. Each has only so many
 * places, and a job that finds none waits there without a thread. They belong to the scheduler. */
#ifndef HOST_EXEC_BULKHEAD_H
#define HOST_EXEC_BULKHEAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct job job;
typedef struct bulkhead bulkhead;

/* Starts as {0}. */
typedef struct job_queue {
    job *first, *last;
} job_queue;

void job_queue_add(job_queue *queue, job *item);
job *job_queue_take(job_queue *queue);

typedef enum bulkhead_kind {
    /* A job has one of these, by what it works on... */
    BULKHEAD_QUERIES, /* Of one table, as are the next two. */
    BULKHEAD_WRITES,
    BULKHEAD_REPORTS,
    BULKHEAD_SCHEMA,
    BULKHEAD_ADMIN, /* One command, or one status table. It may use the workers that the others may not. */

    /* ...and one of these besides, once it turns out to be slow. */
    BULKHEAD_LOCK,  /* Those that wait for one lock. */
    BULKHEAD_SCANS, /* The queries of one length: see supervision.c. */
} bulkhead_kind;

typedef struct bulkhead_key {
    bulkhead_kind kind;
    uint64_t id;
} bulkhead_key;

/* A job's own part. Starts as {0}. */
typedef struct bulkhead_pass {
    bulkhead *places[2];
    bulkhead_key wanted; /* Where it last found no place. */
    bool overdue;        /* Nothing has got through there for limits.lock_wait, so it is to fail. */
} bulkhead_pass;

enum { BULKHEAD_BUCKETS = 256 };

/* Starts as {0}, with `workers` and `cores` set. */
typedef struct bulkheads {
    size_t workers, cores;
    job_queue released; /* Postponed jobs that have their place, or are overdue, or are no longer wanted. */
    size_t postponed;   /* The others. */
    size_t occupied;    /* Jobs that have a place of the first sort. */
    bulkhead *buckets[BULKHEAD_BUCKETS];
    int64_t review_at;
} bulkheads;

/* Gives the job a place, instead of any other of the same sort. Otherwise sets `postponed` or `overdue`. */
bool bulkheads_enter(bulkheads *self, job *entrant, bulkhead_key key);

/* Gives up the job's places, to the next that wait for them. */
void bulkheads_leave(bulkheads *self, job *leaver);

/* Has a job, which has left, wait for the place that it did not find. */
void bulkheads_postpone(bulkheads *self, job *waiter);

/* Releases what no departure would. Call it often while any job is postponed. */
void bulkheads_review(bulkheads *self);

#endif
