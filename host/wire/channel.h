/* A channel: a client's socket as two streams of plain bytes, with or without TLS beneath. */
#ifndef HOST_WIRE_CHANNEL_H
#define HOST_WIRE_CHANNEL_H

#include "host/wire/tls.h"

#include <uv.h>

typedef struct channel channel;

typedef struct channel_events {
    void (*received)(channel *self, weft_bytes plain); /* The bytes last until it returns. */
    void (*changed)(channel *self);                    /* Output has been sent, or a flag below is set. */
    void (*closed)(channel *self);                     /* The last call. */
} channel_events;

struct channel {
    uv_tcp_t socket; /* First, so that libuv's handle is the channel. */
    const channel_events *events;
    weft_buf output; /* Append to this, and call channel_flush. */
    bool input_ended;
    bool broken; /* Nothing more can be sent. */

    SSL *tls; /* Dropped if the client turns out not to speak it. */
    weft_buf sending;
    uv_write_t write;
    uv_shutdown_t shutdown;
    bool greeted, reading, writing, output_ended;
    bool has_news; /* Something has arrived since channel_ask_for_rest. */
};

/* Accepts a client into a zeroed channel, and writes its IP address. `tls` may be NULL. On failure
 * the channel is `broken`. */
void channel_accept(channel *self, uv_stream_t *listener, SSL_CTX *tls, const channel_events *events,
                    char *address, size_t address_size);

void channel_set_reading(channel *self, bool reading);

/* For when part of a request has arrived. A client that leaves Nagle's algorithm on, as the stock Python
 * driver does, sends the rest only once that part is acknowledged, which Linux would put off for 40 ms. */
void channel_ask_for_rest(channel *self);

/* Whether the client has closed its end. It shows even while the channel is not reading. */
bool channel_has_hung_up(const channel *self);

/* Sends as much of `output` as the socket takes, and the rest later. */
void channel_flush(channel *self);

static inline size_t channel_unsent(const channel *self) {
    return self->output.len + self->sending.len;
}

/* Once nothing is unsent: tells the client that no more will come. */
void channel_end_output(channel *self);

/* Closes at once. It may be called again. */
void channel_close(channel *self);

/* Any time after the `closed` event. Until then `output` takes bytes, and drops them. */
void channel_free(channel *self);

#endif
