/* Passes a request on to the cluster as its client sent it, and the reply back as it came. No thread waits
 * meanwhile, and no generation is held. exec/destination.h chooses the requests. */
#ifndef HOST_EXEC_PASS_ON_H
#define HOST_EXEC_PASS_ON_H

#include "host/exec/job.h"

/* Whether the engine passes anything on. What another host has forwarded, that host passes on if need be. */
bool pass_on_applies(const job *self);

/* Chooses where a decoded request runs. `found` and `error` are what came of finding its statements in Weft,
 * and `error` is left alone unless this fails. */
weft_status pass_on_route(job *work, weft_status found, weft_error *error);

/* Whether a plugin could have a part in the request that has been routed, if Weft could compile it. */
bool pass_on_meets_plugins(const job *self);

/* Whether the request is for the cluster: from the start, or now that Weft has tried it with this outcome. */
bool pass_on_is_chosen(const job *self);
bool pass_on_is_due(job *self, weft_status status, const weft_error *error);

/* Each answers the client, or fails, or sets `awaits_answer`: pass_on_finish is then to follow. Without a
 * lease the first waits a moment and sets `*again`, as forward_request does. */
weft_status pass_on_send(job *work, int64_t *deadline, bool *again, weft_error *error);
weft_status pass_on_finish(job *work, weft_error *error);

/* Requests gather until the first of these. The second calls `ready` once the job's is answered: on any
 * thread, so it must not block. */
void pass_on_push(void);
void pass_on_when_answered(job *self, void (*ready)(void *context), void *context);

/* Marks a paging state as Weft's, where the next page could otherwise be asked of the cluster. */
weft_bytes pass_on_mark_page(job *self, weft_bytes paging_state);

/* Before the request ends. */
void pass_on_end(job *work);

#endif
