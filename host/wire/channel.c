/* Reading and writing a socket through libuv and TLS. */
#include "host/wire/channel.h"

#include "hooks/logger.h"

#include <poll.h>

enum { READ_SIZE = 256 << 10, KEPT_BUFFER = 16 << 10, KEEPALIVE_SECONDS = 60 };

/* The loop reads every socket into this. */
static char arrivals[READ_SIZE];

static uv_stream_t *stream_of(channel *self) {
    return (uv_stream_t *)&self->socket;
}

static void on_alloc(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
    *buffer = uv_buf_init(arrivals, sizeof arrivals);
}

static void decrypt(channel *self, weft_bytes received) {
    weft_buf plain = {0};
    weft_error error;
    if (tls_decrypt(self->tls, received, &plain, &error) != WEFT_OK) {
        say(WEFT_DEBUG, "a client was dropped: %s", error.message);
        self->input_ended = true;
    } else if (plain.len) {
        self->events->received(self, weft_buf_bytes(&plain));
    }
    weft_buf_free(&plain);
}

static void on_read(uv_stream_t *stream, ssize_t len, const uv_buf_t *buffer) {
    channel *self = (channel *)stream;
    if (len < 0) {
        self->input_ended = true;
        self->broken |= len != UV_EOF;
    } else if (len > 0) {
        weft_bytes received = weft_bytes_of(buffer->base, (size_t)len);
        if (self->tls && !self->greeted && !tls_is_greeting(received.data[0])) {
            SSL_free(self->tls);
            self->tls = NULL;
        }
        self->greeted = self->has_news = true;
        if (self->tls)
            decrypt(self, received);
        else
            self->events->received(self, received);
    }
    self->events->changed(self);
}

void channel_set_reading(channel *self, bool reading) {
    reading &= !self->input_ended && !self->broken;
    if (reading == self->reading)
        return;
    self->reading = reading;
    self->broken |=
        (reading ? uv_read_start(stream_of(self), on_alloc, on_read) : uv_read_stop(stream_of(self))) != 0;
}

void channel_ask_for_rest(channel *self) {
    int fd;
    if (self->has_news && uv_fileno((const uv_handle_t *)&self->socket, &fd) == 0)
        (void)setsockopt(fd, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
    self->has_news = false;
}

bool channel_has_hung_up(const channel *self) {
    struct pollfd watched = {.events = POLLRDHUP};
    return uv_fileno((const uv_handle_t *)&self->socket, &watched.fd) == 0 && poll(&watched, 1, 0) > 0;
}

void channel_accept(channel *self, uv_stream_t *listener, SSL_CTX *tls, const channel_events *events,
                    char *address, size_t address_size) {
    struct sockaddr_storage peer;
    int size = sizeof peer;
    self->events = events;
    self->tls = tls ? tls_session_new(tls) : NULL;
    (void)uv_tcp_init(listener->loop, &self->socket);
    self->broken = uv_accept(listener, stream_of(self)) || uv_tcp_nodelay(&self->socket, true) ||
                   uv_tcp_keepalive(&self->socket, true, KEEPALIVE_SECONDS) ||
                   uv_tcp_getpeername(&self->socket, (struct sockaddr *)&peer, &size) ||
                   uv_ip_name((struct sockaddr *)&peer, address, address_size);
}

/* A thousand idle connections must not each keep the room of their largest reply. */
static void empty(weft_buf *buffer) {
    buffer->len = 0;
    if (buffer->capacity > KEPT_BUFFER)
        weft_buf_free(buffer);
}

static void on_written(uv_write_t *write, int status) {
    channel *self = (channel *)write->handle;
    self->writing = false;
    self->broken |= status != 0;
    empty(&self->sending);
    self->events->changed(self);
}

static void send_output(channel *self, bool last) {
    if (self->tls) {
        tls_encrypt(self->tls, weft_buf_bytes(&self->output), last, &self->sending);
        empty(&self->output);
    } else if (self->output.len) {
        weft_buf spare = self->sending;
        self->sending = self->output;
        self->output = spare;
    }
    if (!self->sending.len)
        return;
    uv_buf_t rest = {.base = (char *)self->sending.data, .len = self->sending.len};
    int sent = uv_try_write(stream_of(self), &rest, 1);
    if (sent > 0) {
        rest.base += sent;
        rest.len -= (size_t)sent;
    }
    if (sent < 0 && sent != UV_EAGAIN) {
        self->broken = true;
    } else if (rest.len) {
        self->writing = uv_write(&self->write, stream_of(self), &rest, 1, on_written) == 0;
        self->broken = !self->writing;
    }
    if (!self->writing)
        empty(&self->sending);
}

void channel_flush(channel *self) {
    if (!self->broken && !self->writing && !self->output_ended)
        send_output(self, false);
    if (self->broken || self->output_ended)
        empty(&self->output);
}

void channel_end_output(channel *self) {
    if (self->output_ended || self->broken)
        return;
    self->output_ended = true;
    send_output(self, true);
    self->broken |= uv_shutdown(&self->shutdown, stream_of(self), NULL) != 0;
}

static void on_closed(uv_handle_t *handle) {
    channel *self = (channel *)handle;
    self->events->closed(self);
}

void channel_close(channel *self) {
    self->broken = true;
    self->reading = false;
    if (!uv_is_closing((uv_handle_t *)&self->socket))
        uv_close((uv_handle_t *)&self->socket, on_closed);
}

void channel_free(channel *self) {
    SSL_free(self->tls);
    weft_buf_free(&self->output);
    weft_buf_free(&self->sending);
}
