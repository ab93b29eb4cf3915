/* The clients' connections: cutting their bytes into frames, passing jobs to the pool, and holding
 * back a client that asks for too much or reads too little. All calls are the loop's. */
#ifndef HOST_WIRE_CONNECTION_H
#define HOST_WIRE_CONNECTION_H

#include "host/exec/workers.h"
#include "host/wire/events.h"
#include "host/wire/policy.h"

void connections_open(uv_loop_t *loop);

/* Applies a policy, which must last until the next. Connections that it would not have let in are
 * closed, once they have their replies. */
void connections_set_policy(const policy *rules);

/* The same for the clients of the plugins' listeners that are gone. */
void connections_follow_ports(void);

/* libuv's callback for a listening socket, whose `data` is a port_service or, for CQL, NULL. */
void connections_accept(uv_stream_t *listener, int status);

/* Answers finished jobs, and frees them. */
void connections_deliver(job_queue finished);

/* Sends EVENT frames to the clients that registered for their kind. */
void connections_announce(event_kind kind, weft_bytes frames);

/* Takes no more requests, and calls `drained` once all are answered and every connection is closed. */
void connections_drain(void (*drained)(void));

#endif
