/* Where hosts take turns to lead, the plugins run only on the leader, and the others forward to it each
 * request that needs them. On any other engine this host always has them. */
#ifndef HOST_EXEC_FORWARD_H
#define HOST_EXEC_FORWARD_H

#include "host/exec/job.h"

/* False unless this host leads. Otherwise its plugins run until the second call; take a generation between.
 */
bool forward_keep_plugins(void);
void forward_release_plugins(void);

/* Has the leader run a request, with `outcome` in the request's arena. If none takes it, this waits a
 * moment and sets `*again`, until it has been too long. `*deadline` starts as 0. */
weft_status forward_request(job *work, result *outcome, int64_t *deadline, bool *again, weft_error *error);

/* Brings the catalog up to date, and moves the request to the present generation. */
void forward_catch_up(request *self);

/* After a schema change that was passed on: waits until the nodes, this host and the leader's plugins, if
 * there is a leader, have seen it. Hold no generation. */
void forward_follow_schema(void);

/* Whether a connection that presents this key is from another host. */
bool forward_knows_key(weft_bytes key);

/* For a request from such a connection: makes the client that it names the request's. */
weft_status forward_adopt(request *self, client_request *asked, bool has_plugins, weft_error *error);

#endif
