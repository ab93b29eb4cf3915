/* The ports of the plugins' listeners. They follow the YAML, whether or not the instances are running. */
#ifndef HOST_WIRE_PORTS_H
#define HOST_WIRE_PORTS_H

#include "hooks/generation.h"

#include <uv.h>

/* Whom a port's connections are for. The name is sealed, so it lasts and compares by address. */
typedef struct port_service {
    const char *instance;
    weft_framing framing;
} port_service;

/* From any thread. The first binds the ports that a generation needs, before it is woven, and reserves them.
 * The second says which generation is. A new port takes no client until the third ends its reservation, by
 * when the users and the certificate that came with it must be in force. */
weft_status ports_bind(const generation *next, weft_error *error);
void ports_follow(const generation *woven);
void ports_release(void);

/* The rest are the loop's. A socket's `data` is then its port_service, for `accept`. */
void ports_update(uv_loop_t *loop, uv_connection_cb accept);
bool ports_serve(port_service service);

/* For good. Call it again once no other thread can bind, and before the loop's last turn. */
void ports_close(void);

#endif
