/* A job: one request frame, on its way from the loop to a worker and back. One thread has it at a time. */
#ifndef HOST_WIRE_JOB_H
#define HOST_WIRE_JOB_H

#include "host/store/store.h"
#include "host/wire/frame.h"

#include <stdatomic.h>

typedef struct connection connection;
typedef struct lane lane;
typedef struct program program;

typedef struct job {
    parked link; /* First, so that the store's lists are lists of jobs. The pool's queues use it too. */
    void (*run)(struct job *self);
    connection *connection; /* Only the loop looks inside. */
    lane *lane;
    uint64_t arrived;      /* By uv_hrtime. */
    uint32_t weight;       /* What it counts against limits.request_memory. */
    atomic_bool abandoned; /* A login that nobody waits for. The loop sets this at any time. */

    frame_header header;
    client_info client;
    uint32_t frame_limit;
    bool from_host; /* See referral.h. */
    bool compress;  /* The reply. */

    /* What `run` leaves. */
    weft_buf reply;       /* A whole frame. Nothing stands for the commonest, a Void result. */
    size_t backlog;       /* What the pool has counted against the lane. */
    const char *keyspace; /* Of USE. It lasts for good. */
    bool failed;
    bool awaits_answer; /* It goes on with job_resume, after store_when_answered. */
    bool awaits_disk;   /* The reply goes by way of store_when_durable... */
    bool awaits_report; /* ...and then of job_report. Until then `request` is open. */
    request request;
    program *program;

    uint8_t body[];
} job;

/* Runs a QUERY, PREPARE, EXECUTE or BATCH. */
void job_execute(job *self);

/* The same, but unless `leading` it does nothing, and returns false, for a request that needs the leader. */
bool job_attempt(job *self, bool leading);

/* Finishes a request that the engine deferred. */
void job_resume(job *self);

/* Runs mutation.post advice, and ends the request. */
void job_report(job *self);

/* Replaces the reply of a write that may not last. */
void job_lose(job *self, const weft_error *failure);

#endif
