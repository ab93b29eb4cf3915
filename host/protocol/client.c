/* A client connection. One thread of its own does its I/O, so the requests that pile up while
 * it writes go out together, and each reply is handed to the call that waits on its stream. */
#include "host/protocol/client.h"

#include "hooks/thread.h"
#include "host/protocol/client_codec.h"
#include "host/protocol/client_link.h"
#include "host/protocol/frame.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum { STREAMS = 32768, READ_STEP = 64 * 1024, DEFAULT_CONNECT_MS = 5000, SWEEP_MS = 500, CANCEL_MS = 100 };

struct client {
    atomic_size_t holders;
    atomic_bool open;
    char *address;
    uint32_t reply_ms;
    void (*on_event)(void *context, weft_bytes body);
    void *context;

    client_link link;
    int wakeup; /* An eventfd, rung to have `queued` sent. */
    pthread_t thread;

    pthread_mutex_t sending; /* Over the next two. */
    weft_buf out;
    size_t written;

    pthread_mutex_t lock; /* Over the rest. Nothing is locked after it. */
    weft_buf queued;
    bool rung; /* For what is now in `queued`. */
    size_t streams_made, spare_count;
    int16_t spare[STREAMS];
    client_call *calls[STREAMS]; /* NULL if spare; `abandoned` if its caller gave up waiting. */
};

/* Keeps a stream out of use until its late reply has come. */
static client_call abandoned;

/* Tells the caller of a call that the connection has forgotten. It is done outside the lock, or the
 * caller would wake only to wait for that. */
static void announce(client_call *call) {
    void (*ready)(void *) = call->ready; /* Without one, the call may be gone once it is posted. */
    (void)sem_post(&call->answered);
    if (ready)
        ready(call->context);
}

static void deliver(client *self, frame_header header, weft_bytes frame) {
    if (header.stream < 0) {
        if (self->on_event && header.opcode == OP_EVENT)
            self->on_event(self->context, weft_bytes_of(frame.data + FRAME_HEADER_SIZE, header.length));
        return;
    }
    pthread_mutex_lock(&self->lock);
    client_call *call = self->calls[header.stream];
    if (call) {
        self->calls[header.stream] = NULL;
        self->spare[self->spare_count++] = header.stream;
    }
    bool wanted = call && call != &abandoned;
    if (wanted)
        weft_buf_add(&call->frame, frame);
    pthread_mutex_unlock(&self->lock);
    if (wanted)
        announce(call);
}

/* Delivers the whole frames in `in`, and keeps the rest. False if they are not a server's. */
static bool deliver_all(client *self, weft_buf *in) {
    size_t at = 0;
    while (in->len - at >= FRAME_HEADER_SIZE) {
        frame_header header = frame_header_read(in->data + at);
        if (!(header.version & FRAME_RESPONSE) || header.length > INT32_MAX)
            return false;
        size_t size = FRAME_HEADER_SIZE + (size_t)header.length;
        if (in->len - at < size)
            break;
        deliver(self, header, weft_bytes_of(in->data + at, size));
        at += size;
    }
    if (at)
        memmove(in->data, in->data + at, in->len -= at);
    return true;
}

static bool receive(client *self, weft_buf *in) {
    for (;;) {
        ptrdiff_t count = link_read(&self->link, weft_buf_extend(in, READ_STEP), READ_STEP);
        in->len -= READ_STEP - (size_t)(count > 0 ? count : 0);
        if (count < 0 || !deliver_all(self, in))
            return false;
        /* TLS may hold more than poll() can see. */
        if (count == 0 || (count < READ_STEP && !self->link.tls))
            return true;
    }
}

/* Writes what is left of `out`, and then what has been queued meanwhile. Returns 1 if that was all, or
 * else the last result of link_write. */
static ptrdiff_t transmit(client *self) {
    ptrdiff_t count = 1;
    pthread_mutex_lock(&self->sending);
    while (count > 0) {
        if (self->written == self->out.len) {
            weft_buf emptied = {self->out.data, 0, self->out.capacity};
            pthread_mutex_lock(&self->lock);
            self->out = self->queued;
            self->queued = emptied;
            self->rung = false;
            pthread_mutex_unlock(&self->lock);
            self->written = 0;
        }
        if (!self->out.len)
            break;
        count = link_write(&self->link,
                           weft_bytes_of(self->out.data + self->written, self->out.len - self->written));
        self->written += count > 0 ? (size_t)count : 0;
    }
    pthread_mutex_unlock(&self->sending);
    return count > 0 ? 1 : count;
}

/* Ends unanswered every call of a lost connection, or else those past a deadline that no thread waits for. */
static void give_up(client *self, bool lost) {
    int64_t now = deadline_after(0);
    pthread_mutex_lock(&self->lock);
    if (lost)
        self->open = false;
    for (size_t stream = 0; stream < self->streams_made; stream++) {
        client_call *call = self->calls[stream];
        if (!call || call == &abandoned || !(lost || (call->ready && call->deadline && call->deadline < now)))
            continue;
        self->calls[stream] = &abandoned;
        call->late = !lost;
        pthread_mutex_unlock(&self->lock);
        announce(call);
        pthread_mutex_lock(&self->lock);
    }
    pthread_mutex_unlock(&self->lock);
}

static void *pump(void *context) {
    client *self = context;
    /* Woken with a request, it lets the thread that has more of them go on. */
    (void)pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
    weft_buf in = {0};
    int64_t swept = deadline_after(0);
    for (ptrdiff_t all_sent; (all_sent = transmit(self)) >= 0;) {
        struct pollfd watched[] = {{self->link.socket, all_sent ? POLLIN : POLLIN | POLLOUT, 0},
                                   {self->wakeup, POLLIN, 0}};
        (void)poll(watched, WEFT_COUNT(watched), SWEEP_MS);
        if (watched[1].revents)
            (void)eventfd_read(self->wakeup, &(eventfd_t){0});
        if (watched[0].revents & ~POLLOUT && !receive(self, &in))
            break;
        if (deadline_after(0) >= swept + SWEEP_MS) {
            swept = deadline_after(0);
            give_up(self, false);
        }
    }
    give_up(self, true);
    if (self->on_event)
        self->on_event(self->context, WEFT_NULL);
    weft_buf_free(&in);
    return NULL;
}

static void send_by(client *self, const client_request *asked, int64_t deadline, client_call *call) {
    *call = (client_call){
        .connection = client_retain(self), .deadline = deadline, .keeps_frame = asked->keeps_frame};
    (void)sem_init(&call->answered, 0, 0);
    pthread_mutex_lock(&self->lock);
    call->sent = self->open && (self->spare_count || self->streams_made < STREAMS);
    bool ring = call->sent && !asked->awaits_push && !self->rung;
    self->rung |= ring;
    if (call->sent) {
        call->stream = self->spare_count ? self->spare[--self->spare_count] : (int)self->streams_made++;
        self->calls[call->stream] = call;
        client_encode(asked, (int16_t)call->stream, &self->queued);
    }
    pthread_mutex_unlock(&self->lock);
    if (ring)
        (void)eventfd_write(self->wakeup, 1);
}

void client_send(client *self, const client_request *asked, client_call *call) {
    uint32_t patience = asked->reply_ms ? asked->reply_ms : self->reply_ms;
    send_by(self, asked, patience ? deadline_after(patience) : 0, call);
}

/* A TLS session is for one thread, and the connection's own may be reading. */
void client_push(client *self) {
    if (self->link.tls || transmit(self) <= 0)
        (void)eventfd_write(self->wakeup, 1);
}

bool client_awaits_push(client *self) {
    pthread_mutex_lock(&self->lock);
    bool awaits = self->queued.len && !self->rung;
    pthread_mutex_unlock(&self->lock);
    return awaits;
}

void client_when_ready(client_call *call, void (*ready)(void *context), void *context) {
    client *self = call->connection;
    pthread_mutex_lock(&self->lock);
    bool under_way = call->sent && self->calls[call->stream] == call;
    if (under_way) {
        call->ready = ready;
        call->context = context;
    }
    pthread_mutex_unlock(&self->lock);
    if (!under_way)
        ready(context);
}

/* Queued under the lock, so that it cannot follow a later request on the same stream. */
static void send_cancel(client *self, const client_call *call) {
    uint8_t stream[2];
    client_request cancel = {.verb = CLIENT_RAW,
                             .opcode = OP_CANCEL,
                             .body = weft_bytes_from_int(stream, call->stream, sizeof stream)};
    pthread_mutex_lock(&self->lock);
    if (self->calls[call->stream] == call)
        client_encode(&cancel, -1, &self->queued);
    pthread_mutex_unlock(&self->lock);
    (void)eventfd_write(self->wakeup, 1);
}

void client_cancel_when(client_call *call, const atomic_bool *is_abandoned) {
    if (!call->sent)
        return;
    thread_will_wait();
    while (!deadline_take(&call->answered, deadline_after(CANCEL_MS))) {
        if (*is_abandoned) {
            send_cancel(call->connection, call);
            return;
        }
    }
    (void)sem_post(&call->answered);
}

/* False if the deadline came first; the connection then no longer knows of the call. */
static bool await_answer(client *self, client_call *call) {
    if (sem_trywait(&call->answered) == 0)
        return !call->late;
    thread_will_wait();
    bool posted = deadline_take(&call->answered, call->deadline);
    pthread_mutex_lock(&self->lock);
    bool answered = self->calls[call->stream] != call;
    if (!answered)
        self->calls[call->stream] = &abandoned;
    pthread_mutex_unlock(&self->lock);
    if (answered && !posted) /* The post is on its way. */
        (void)deadline_take(&call->answered, 0);
    return answered;
}

weft_status client_wait(client_call *call, client_reply *reply, weft_arena *arena, weft_error *error) {
    client *self = call->connection;
    weft_status status = WEFT_OK;
    *reply = (client_reply){0};
    if (!call->sent)
        status = weft_fail(error, WEFT_UNAVAILABLE, "the connection to %s is %s", self->address,
                           self->open ? "full of unanswered requests" : "lost");
    else if (!await_answer(self, call))
        status = weft_fail(error, WEFT_TIMEOUT, "%s did not answer in time", self->address);
    else if (!call->frame.len)
        status =
            weft_fail(error, WEFT_TIMEOUT, "the connection to %s was lost before it answered", self->address);
    else
        status = (call->keeps_frame ? client_keep_frame : client_decode)(weft_arena_take(arena, &call->frame),
                                                                         reply, arena, error);
    (void)sem_destroy(&call->answered);
    client_close(self);
    return status;
}

weft_status client_ask(client *self, const client_request *asked, client_reply *reply, weft_arena *arena,
                       weft_error *error) {
    client_call call;
    client_send(self, asked, &call);
    return client_wait(&call, reply, arena, error);
}

/* Sends one message of the handshake, and frees `body`. `*opcode_in_out` becomes the reply's. */
static weft_status exchange(client *self, uint8_t *opcode_in_out, weft_buf *body, int64_t deadline,
                            weft_error *error) {
    weft_arena arena = {0};
    client_call call;
    client_reply reply;
    client_request asked = {.verb = CLIENT_RAW, .opcode = *opcode_in_out, .body = weft_buf_bytes(body)};
    send_by(self, &asked, deadline, &call);
    weft_status status = client_wait(&call, &reply, &arena, error);
    *opcode_in_out = reply.opcode;
    weft_arena_free(&arena);
    weft_buf_free(body);
    if (status == WEFT_TIMEOUT)
        return weft_fail(error, WEFT_UNAVAILABLE, "%s; is it a CQL port%s?", error->message,
                         self->link.tls ? "" : ", and one without TLS");
    return status;
}

static weft_status log_in(client *self, const client_options *options, int64_t deadline, weft_error *error) {
    if (!options->user)
        return weft_fail(error, WEFT_UNAUTHORIZED, "%s needs a user and a password", self->address);
    weft_bytes user = weft_bytes_str(options->user), password = weft_bytes_str(options->password);
    weft_buf body = {0};
    weft_buf_add_int(&body, (int64_t)(user.len + password.len + 2), 4);
    weft_buf_add_int(&body, 0, 1);
    weft_buf_add(&body, user);
    weft_buf_add_int(&body, 0, 1);
    weft_buf_add(&body, password);
    uint8_t message = OP_AUTH_RESPONSE;
    WEFT_TRY(exchange(self, &message, &body, deadline, error));
    if (message != OP_AUTH_SUCCESS)
        return weft_fail(error, WEFT_UNAUTHORIZED, "%s asks for a login other than by password",
                         self->address);
    return WEFT_OK;
}

static weft_status greet(client *self, const client_options *options, int64_t deadline, weft_error *error) {
    static const char *const startup[] = {"CQL_VERSION", "3.0.0", "DRIVER_NAME", OWN_DRIVER_NAME};
    static const char *const events[] = {"TOPOLOGY_CHANGE", "STATUS_CHANGE", "SCHEMA_CHANGE"};
    weft_buf body = {0};
    weft_buf_add_int(&body, WEFT_COUNT(startup) / 2 + (options->host_key.data != NULL), 2);
    if (options->host_key.data) {
        wire_add_string(&body, weft_bytes_str(STARTUP_HOST_KEY));
        wire_add_string(&body, options->host_key);
    }
    for (size_t i = 0; i < WEFT_COUNT(startup); i++)
        wire_add_string(&body, weft_bytes_str(startup[i]));
    uint8_t message = OP_STARTUP;
    WEFT_TRY(exchange(self, &message, &body, deadline, error));
    if (message == OP_AUTHENTICATE)
        WEFT_TRY(log_in(self, options, deadline, error));
    if (!options->on_event)
        return WEFT_OK;

    weft_buf_add_int(&body, WEFT_COUNT(events), 2);
    for (size_t i = 0; i < WEFT_COUNT(events); i++)
        wire_add_string(&body, weft_bytes_str(events[i]));
    message = OP_REGISTER;
    return exchange(self, &message, &body, deadline, error);
}

static void client_free(client *self) {
    link_close(&self->link);
    if (self->wakeup >= 0)
        (void)close(self->wakeup);
    pthread_mutex_destroy(&self->lock);
    pthread_mutex_destroy(&self->sending);
    weft_buf_free(&self->queued);
    weft_buf_free(&self->out);
    free(self->address);
    free(self);
}

/* The thread takes no signals: above all not the SIGPIPE of a TLS write. Returns an errno. */
static int start_pump(client *self) {
    sigset_t all, before;
    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&self->thread, NULL, pump, self);
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

weft_status client_connect(const client_options *options, client **connected, weft_error *error) {
    int64_t deadline = deadline_after(0) + (options->connect_ms ? options->connect_ms : DEFAULT_CONNECT_MS);
    client_link link;
    WEFT_TRY(link_open(&link, options, deadline, error));

    client *self = WEFT_NEW(client, 1);
    self->holders = 1;
    self->open = true;
    self->address = weft_allocated(strdup(options->address));
    self->reply_ms = options->reply_ms;
    self->on_event = options->on_event;
    self->context = options->context;
    self->link = link;
    pthread_mutex_init(&self->lock, NULL);
    pthread_mutex_init(&self->sending, NULL);
    self->wakeup = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    int failure = self->wakeup < 0 ? errno : start_pump(self);
    if (failure) {
        client_free(self);
        return weft_fail(error, WEFT_FAILED, "cannot connect to %s: %s", options->address, strerror(failure));
    }
    weft_status status = greet(self, options, deadline, error);
    if (status == WEFT_OK)
        *connected = self;
    else
        client_close(self);
    return status;
}

client *client_retain(client *self) {
    self->holders++;
    return self;
}

void client_close(client *self) {
    if (!self || --self->holders)
        return;
    client_abort(self);
    (void)pthread_join(self->thread, NULL);
    client_free(self);
}

bool client_is_open(const client *self) {
    return self->open;
}

void client_abort(client *self) {
    self->open = false;
    (void)shutdown(self->link.socket, SHUT_RDWR);
}

bool client_local_address(const client *self, struct sockaddr_storage *address) {
    return getsockname(self->link.socket, (struct sockaddr *)address, &(socklen_t){sizeof *address}) == 0;
}
