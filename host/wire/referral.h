/* Where hosts take turns to lead, one that does not passes to the leader each request that needs it. */
#ifndef HOST_WIRE_REFERRAL_H
#define HOST_WIRE_REFERRAL_H

#include "host/wire/job.h"

/* In place of job_execute, on an engine that has a `leadership`. */
void referral_execute(job *self);

/* For a job that came from another host: makes the client that its payload names the request's. */
weft_status referral_adopt_client(job *self, weft_bytes payload, weft_error *error);

#endif
