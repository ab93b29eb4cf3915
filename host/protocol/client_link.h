/* The byte stream under a client: a TCP socket that never blocks, with or without TLS. */
#ifndef HOST_PROTOCOL_CLIENT_LINK_H
#define HOST_PROTOCOL_CLIENT_LINK_H

#include "host/protocol/client.h"

typedef struct client_link {
    int socket;
    SSL *tls;
} client_link;

weft_status link_open(client_link *self, const client_options *options, int64_t deadline, weft_error *error);
void link_close(client_link *self);

/* Each returns how many bytes it moved: 0 if it would have to wait, and -1 once the link is lost. */
ptrdiff_t link_read(client_link *self, void *into, size_t len);
ptrdiff_t link_write(client_link *self, weft_bytes bytes);

#endif
