/* A connection joins a channel to a session. Whatever happens to it marks it as touched, and `update`
 * then looks at its whole state, once in a turn of the loop: so many replies share one write. */
#include "host/wire/connection.h"

#include "hooks/logger.h"
#include "host/protocol/segment.h"
#include "host/wire/channel.h"
#include "host/wire/plugin_client.h"
#include "host/wire/reply.h"
#include "host/wire/session.h"
#include "host/wire/traffic.h"

#include <sys/queue.h>

enum {
    SWEEP_MS = 250,
    STALL_MS = 30000,   /* To log in, or to go on with a frame. */
    REFUSAL_MS = 1000,  /* Before a failed login is answered. */
    FAREWELL_MS = 5000, /* To read the last replies... */
    LINGER_MS = 1000,   /* ...and then to hang up: closing on unread input would destroy them. */

    ASSURED_MEMORY = 64 << 10, /* What a connection may hold however much the others do. */
    LOGIN_LANES = 4,           /* Passwords that are hashed at once. */
};

typedef struct connection connection;

struct connection {
    channel channel; /* First, so that the channel is the connection. */
    session session;
    plugin_client *plugin; /* NULL for a CQL client. */
    lane lane;
    LIST_ENTRY(connection) in_all;
    TAILQ_ENTRY(connection) in_surplus;
    connection *next_touched;

    /* In version 5: segments that are not yet unwrapped, and replies that are not yet wrapped. */
    weft_buf segments, replies;

    weft_buf input;   /* What has arrived and is not yet a job. */
    bool admitted;    /* The first frame there has passed, and its length is in `memory`. */
    size_t skip;      /* What is still to come of a refused frame. */
    int64_t jobs;     /* In flight. */
    int64_t memory;   /* Of admitted frames. */
    size_t backlog;   /* What the lane counts of the replies that are now in the channel. */
    size_t announced; /* Bytes of events since all was last sent. */

    uint64_t deadline; /* By uv_now, or 0. */
    bool surplus, touched, closed;
    bool finishing; /* It takes no more requests. */
};

static struct {
    LIST_HEAD(, connection) all;
    TAILQ_HEAD(, connection) surplus; /* Those past the limit, the oldest first. */
    connection *touched;
    const policy *rules;
    lane login_lanes[LOGIN_LANES];
    uv_timer_t sweeper;
    uv_prepare_t before_io;
    void (*drained)(void);
} clients;

static uint64_t in_ms(uint64_t delay) {
    return uv_now(clients.sweeper.loop) + delay;
}

static void touch(connection *self) {
    if (self->touched)
        return;
    self->touched = true;
    self->next_touched = clients.touched;
    clients.touched = self;
}

static weft_buf *outbox(connection *self) {
    return session_has_segments(&self->session) ? &self->replies : &self->channel.output;
}

static void finish(connection *self) {
    if (self->finishing)
        return;
    self->finishing = true;
    self->deadline = in_ms(FAREWELL_MS);
    session_abandon(&self->session);
    touch(self);
}

static void hold_memory(connection *self, int64_t bytes) {
    self->memory += bytes;
    traffic_add(TRAFFIC_REQUEST_BYTES, bytes);
}

static weft_status reserve_memory(connection *self, int64_t bytes, weft_error *error) {
    int64_t limit = clients.rules->limits.request_memory;
    if (self->memory + bytes > ASSURED_MEMORY && traffic_get(TRAFFIC_REQUEST_BYTES) + bytes > limit)
        return weft_fail(error, WEFT_OVERLOADED,
                         "requests already fill the %lld bytes of limits.request_memory: try again",
                         (long long)limit);
    hold_memory(self, bytes);
    return WEFT_OK;
}

/* Whether a plugin's client cannot have another message served yet. */
static bool is_busy(const connection *self) {
    return self->jobs || self->session.phase == SESSION_REFUSED ||
           channel_unsent(&self->channel) >= LANE_BACKLOG;
}

static bool is_held_back(const connection *self) {
    const server_limits *limits = &clients.rules->limits;
    if (self->admitted)
        return false;
    if (self->plugin) /* It goes on reading until a message must wait. */
        return self->input.len && is_busy(self);
    return self->jobs >= limits->in_flight || self->memory >= limits->frame_size ||
           channel_unsent(&self->channel) + self->replies.len >= LANE_BACKLOG;
}

static void end_surplus(connection *self) {
    if (self->surplus)
        TAILQ_REMOVE(&clients.surplus, self, in_surplus);
    self->surplus = false;
}

static weft_status turn_away(connection *self, weft_error *error) {
    finish(self);
    return policy_no_room(clients.rules, error);
}

static weft_status admit(connection *self, frame_header header, weft_error *error) {
    if (clients.rules->tls && !self->channel.tls) {
        finish(self);
        return wire_fail(error, CODE_PROTOCOL,
                         "this host only speaks TLS: turn it on in the client (for `weft`, --tls or --ca)");
    }
    if (self->surplus && header.opcode != OP_STARTUP)
        return turn_away(self, error);
    WEFT_TRY(session_admit(&self->session, clients.rules, header, error));
    WEFT_TRY(reserve_memory(self, header.length, error));
    self->admitted = true;
    return WEFT_OK;
}

/* A flood of logins from one address then keeps few others waiting. */
static lane *login_lane(const connection *self) {
    return &clients.login_lanes[weft_bytes_hash(weft_bytes_str(self->session.address), 0) % LOGIN_LANES];
}

static void refuse(connection *self, frame_header header, const weft_error *error) {
    traffic_add(TRAFFIC_REFUSED_FRAMES, 1);
    reply_error(outbox(self), header, error, 0);
}

static void add_job(connection *self, frame_job *made, uint32_t weight, job_queue *jobs) {
    made->weight = weight;
    made->connection = self;
    made->job.lane = made == self->session.login ? login_lane(self) : &self->lane;
    self->jobs++;
    traffic_add(TRAFFIC_IN_FLIGHT, 1);
    job_queue_add(jobs, &made->job);
}

/* Takes the admitted frame. A compressed one weighs what it will grow to, unless that will be refused. */
static void receive(connection *self, frame_header header, weft_bytes body, job_queue *jobs) {
    uint32_t plain = frame_plain_length(header, body, self->session.compression);
    uint32_t growth =
        plain > header.length && plain <= clients.rules->limits.frame_size ? plain - header.length : 0;
    self->admitted = false;
    weft_error error;
    if (self->surplus && session_is_from_weft(body))
        end_surplus(self);
    if ((self->surplus && turn_away(self, &error) != WEFT_OK) ||
        (growth && reserve_memory(self, growth, &error) != WEFT_OK)) {
        refuse(self, header, &error);
        hold_memory(self, -(int64_t)header.length);
        return;
    }
    uint32_t weight = header.length + growth;
    frame_job *made = session_receive(&self->session, clients.rules, header, body, outbox(self));
    if (!made) {
        hold_memory(self, -(int64_t)weight);
        return;
    }
    add_job(self, made, weight, jobs);
}

/* As take_frame, for a plugin's client. With no way to tell it what is wrong, the host hangs up. */
static bool take_message(connection *self, weft_reader *input, job_queue *jobs) {
    if (is_busy(self))
        return false;
    weft_bytes message;
    size_t len = plugin_client_cut(self->plugin, input->rest, (size_t)self->memory, &message);
    if ((clients.rules->tls && !self->channel.tls) ||
        len > plugin_client_limit(self->plugin, clients.rules) ||
        ((int64_t)len > self->memory &&
         reserve_memory(self, (int64_t)len - self->memory, &(weft_error){0}) != WEFT_OK)) {
        traffic_add(TRAFFIC_REFUSED_FRAMES, 1);
        finish(self);
        return false;
    }
    self->admitted = !message.data;
    if (message.data)
        add_job(self, plugin_client_receive(self->plugin, clients.rules, message),
                (uint32_t)weft_read(input, len).len, jobs);
    return message.data;
}

/* Takes one frame, or some of a refused one, off the front. False if more must arrive first. */
static bool take_frame(connection *self, weft_reader *input, job_queue *jobs) {
    if (self->skip) {
        self->skip -= weft_read(input, self->skip < input->rest.len ? self->skip : input->rest.len).len;
        return true;
    }
    /* The header of versions 1 and 2 is a byte shorter. */
    if (input->rest.len < FRAME_HEADER_SIZE - (size_t)(input->rest.data[0] < 3))
        return false;
    uint8_t bytes[FRAME_HEADER_SIZE] = {0};
    memcpy(bytes, input->rest.data, input->rest.len < sizeof bytes ? input->rest.len : sizeof bytes);
    frame_header header = frame_header_read(bytes);
    if (!session_accepts_version(&self->session, header, outbox(self))) {
        finish(self);
        return false;
    }
    if (header.version >= 5) /* Only segments are compressed, and the flag means nothing. */
        header.flags &= ~FRAME_COMPRESSED;
    weft_error error;
    if (!self->admitted && admit(self, header, &error) != WEFT_OK) {
        refuse(self, header, &error);
        self->skip = FRAME_HEADER_SIZE + (size_t)header.length;
        return true;
    }
    if (input->rest.len - FRAME_HEADER_SIZE < header.length)
        return false;
    (void)weft_read(input, FRAME_HEADER_SIZE);
    receive(self, header, weft_read(input, header.length), jobs);
    return true;
}

/* Returns what is left. */
static weft_bytes take_frames(connection *self, weft_bytes bytes) {
    weft_reader input = {bytes};
    job_queue jobs = {0};
    bool had_segments = session_has_segments(&self->session);
    while (input.rest.len && !self->finishing && !is_held_back(self) &&
           (self->plugin ? take_message : take_frame)(self, &input, &jobs))
        if (session_has_segments(&self->session) != had_segments) /* That was STARTUP. */
            weft_buf_add(&self->segments, weft_read(&input, input.rest.len));
    uint64_t now = jobs.first ? uv_hrtime() : 0;
    for (job *each = jobs.first; each; each = (job *)each->link.next)
        ((frame_job *)each)->arrived = now;
    workers_submit(jobs);
    return input.rest;
}

static void keep_rest(weft_buf *buffer, weft_bytes rest) {
    if (!rest.len)
        weft_buf_free(buffer);
    else if (rest.len < buffer->len)
        memmove(buffer->data, rest.data, rest.len);
    buffer->len = rest.len;
}

static void take_buffered_frames(connection *self) {
    keep_rest(&self->input, take_frames(self, weft_buf_bytes(&self->input)));
}

/* One at a time, so that no more is decompressed than the limits let in. False if it was held back. */
static bool take_segments(connection *self) {
    weft_bytes rest = weft_buf_bytes(&self->segments);
    for (size_t before = 0; rest.len != before && !self->finishing && !is_held_back(self);) {
        before = rest.len;
        weft_error error;
        if (segment_read(&rest, self->session.compression, &self->input, &error) != WEFT_OK) {
            refuse(self, (frame_header){self->session.version}, &error);
            finish(self);
        }
        take_buffered_frames(self);
    }
    keep_rest(&self->segments, rest);
    return !rest.len || !is_held_back(self);
}

static void on_received(channel *from, weft_bytes bytes) {
    connection *self = (connection *)from;
    if (self->finishing)
        return;
    if (self->session.phase == SESSION_READY)
        self->deadline = 0;
    if (session_has_segments(&self->session)) {
        weft_buf_add(&self->segments, bytes);
        return;
    }
    weft_bytes rest = self->input.len ? bytes : take_frames(self, bytes);
    if (rest.len)
        weft_buf_add(&self->input, rest);
}

static void on_changed(channel *changed) {
    touch((connection *)changed);
}

static void on_closed(channel *closed) {
    connection *self = (connection *)closed;
    self->closed = true;
    self->lane.abandoned = true;
    session_abandon(&self->session);
    touch(self);
}

static void send_replies(connection *self) {
    segments_write(weft_buf_bytes(&self->replies), self->session.compression, &self->channel.output);
    weft_buf_free(&self->replies);
    channel_flush(&self->channel);
    if (channel_unsent(&self->channel))
        return;
    if (self->backlog)
        workers_relieve(&self->lane, self->backlog);
    self->backlog = self->announced = 0;
}

static void say_farewell(connection *self) {
    channel *link = &self->channel;
    if (self->jobs || channel_unsent(link))
        return;
    if (!link->output_ended)
        self->deadline = in_ms(LINGER_MS);
    channel_end_output(link);
    if (link->input_ended)
        channel_close(link);
}

static void end_drain(void) {
    if (!clients.drained || !LIST_EMPTY(&clients.all))
        return;
    uv_close((uv_handle_t *)&clients.sweeper, NULL);
    uv_close((uv_handle_t *)&clients.before_io, NULL);
    clients.drained();
    clients.drained = NULL;
}

static void destroy(connection *self) {
    LIST_REMOVE(self, in_all);
    end_surplus(self);
    traffic_add(TRAFFIC_CONNECTIONS, -1);
    hold_memory(self, -self->memory);
    plugin_client_free(self->plugin);
    session_free(&self->session);
    channel_free(&self->channel);
    weft_buf_free(&self->input);
    weft_buf_free(&self->segments);
    weft_buf_free(&self->replies);
    free(self);
}

static void update(connection *self) {
    channel *link = &self->channel;
    send_replies(self);
    if ((self->input.len || self->segments.len) && !link->broken) {
        take_buffered_frames(self);
        bool has_more = !take_segments(self) || (self->input.len >= FRAME_HEADER_SIZE && !self->admitted);
        send_replies(self);
        if (has_more && !self->finishing && !is_held_back(self))
            touch(self); /* That write made room for more. */
    }
    bool held_back = !self->finishing && is_held_back(self);
    if (link->input_ended)
        self->lane.abandoned = true;
    if (link->input_ended && !held_back && !self->touched)
        finish(self);
    channel_set_reading(link, !held_back);
    bool is_amid_request = !held_back && (self->input.len || self->segments.len || self->skip);
    if (is_amid_request)
        channel_ask_for_rest(link);
    if (self->finishing)
        say_farewell(self);
    else if (self->session.phase == SESSION_READY && !is_amid_request)
        self->deadline = 0;
    else if (!self->deadline)
        self->deadline = in_ms(STALL_MS);
    if (link->broken && !self->closed)
        channel_close(link);
    if (self->closed && !self->jobs && !self->touched)
        destroy(self);
}

static void update_touched(uv_prepare_t *handle) {
    while (clients.touched) {
        connection *next = clients.touched;
        clients.touched = next->next_touched;
        next->touched = false;
        update(next);
    }
    end_drain();
}

static void expire(connection *self) {
    self->deadline = 0;
    if (self->session.phase == SESSION_REFUSED && !self->finishing) {
        if (!self->plugin)
            session_refuse(&self->session, outbox(self));
        if (!self->plugin || !plugin_client_refuse(self->plugin, &self->channel.output))
            finish(self);
        touch(self);
    } else if (self->jobs && !channel_unsent(&self->channel)) {
        self->deadline = in_ms(FAREWELL_MS); /* It is the host that is slow. */
    } else {
        channel_close(&self->channel);
    }
}

static void sweep(uv_timer_t *timer) {
    connection *each;
    LIST_FOREACH(each, &clients.all, in_all) {
        if (each->jobs && !each->channel.reading && channel_has_hung_up(&each->channel))
            each->lane.abandoned = true;
        if (each->deadline && each->deadline <= in_ms(0))
            expire(each);
    }
}

/* The newest is kept, since it may be an admin's. */
static void add_surplus(connection *self, int64_t past_limit) {
    self->surplus = true;
    TAILQ_INSERT_TAIL(&clients.surplus, self, in_surplus);
    traffic_add(TRAFFIC_REFUSED_CONNECTIONS, 1);
    if (past_limit > SURPLUS_CONNECTIONS) {
        connection *oldest = TAILQ_FIRST(&clients.surplus);
        end_surplus(oldest);
        channel_close(&oldest->channel);
    }
}

void connections_accept(uv_stream_t *listener, int status) {
    static const channel_events events = {on_received, on_changed, on_closed};
    if (status) {
        say(WEFT_WARNING, "cannot accept a client: %s", uv_strerror(status));
        return;
    }
    connection *self = WEFT_NEW(connection, 1);
    channel_accept(&self->channel, listener, clients.rules->tls, &events, self->session.address,
                   sizeof self->session.address);
    LIST_INSERT_HEAD(&clients.all, self, in_all);
    traffic_add(TRAFFIC_CONNECTIONS, 1);
    int64_t past_limit = traffic_get(TRAFFIC_CONNECTIONS) - policy_connections(clients.rules);
    self->deadline = in_ms(past_limit > 0 ? FAREWELL_MS : STALL_MS);
    if (past_limit > 0)
        add_surplus(self, past_limit);
    if (listener->data)
        self->plugin =
            plugin_client_new(*(const port_service *)listener->data, &self->session, clients.rules);
    if (self->plugin && self->surplus)
        finish(self);
    touch(self);
}

void connections_deliver(job_queue finished) {
    uint64_t now = uv_hrtime();
    for (frame_job *done; (done = (frame_job *)job_queue_take(&finished));) {
        connection *self = done->connection;
        if (!self->plugin)
            session_complete(&self->session, clients.rules, done, outbox(self));
        else if (!plugin_client_complete(self->plugin, clients.rules, done, &self->channel.output))
            finish(self);
        if (self->session.phase == SESSION_REFUSED)
            self->deadline = in_ms(REFUSAL_MS);
        if (done->job.lane == &self->lane)
            self->backlog += done->job.backlog;
        else if (done->job.backlog) /* Other clients share a login's lane. */
            workers_relieve(done->job.lane, done->job.backlog);
        self->jobs--;
        hold_memory(self, -(int64_t)done->weight);
        traffic_add(TRAFFIC_IN_FLIGHT, -1);
        traffic_record(done, now);
        touch(self);
        weft_buf_free(&done->job.reply);
        free(done);
    }
}

void connections_announce(event_kind kind, weft_bytes frames) {
    connection *each;
    LIST_FOREACH(each, &clients.all, in_all) {
        if (!each->session.wants_events[kind] || each->finishing)
            continue;
        if (each->announced > LANE_BACKLOG)
            channel_close(&each->channel);
        each->announced += frames.len;
        session_announce(&each->session, frames, outbox(each));
        touch(each);
    }
}

void connections_set_policy(const policy *rules) {
    clients.rules = rules;
    traffic_set_connection_limit(policy_connections(rules));
    connection *each;
    LIST_FOREACH(each, &clients.all, in_all) {
        bool is_workers = each->plugin && each->jobs; /* It is reviewed when that is done. */
        if ((!is_workers && !session_review(&each->session, rules)) || (rules->tls && !each->channel.tls))
            finish(each);
        touch(each);
    }
}

void connections_follow_ports(void) {
    connection *each;
    LIST_FOREACH(each, &clients.all, in_all) {
        if (each->plugin && !ports_serve(each->plugin->service))
            finish(each);
    }
}

void connections_open(uv_loop_t *loop) {
    TAILQ_INIT(&clients.surplus);
    for (size_t i = 0; i < LOGIN_LANES; i++)
        clients.login_lanes[i].serial = true;
    (void)uv_timer_init(loop, &clients.sweeper);
    (void)uv_timer_start(&clients.sweeper, sweep, SWEEP_MS, SWEEP_MS);
    (void)uv_prepare_init(loop, &clients.before_io);
    (void)uv_prepare_start(&clients.before_io, update_touched);
}

void connections_drain(void (*drained)(void)) {
    clients.drained = drained;
    connection *each;
    LIST_FOREACH(each, &clients.all, in_all) {
        each->lane.abandoned = true;
        finish(each);
    }
}
