/* The request goes on as it came, with the client described in its custom payload, and the leader's
 * reply comes back as it is. */
#include "host/wire/referral.h"

#include "host/model/catalog.h"
#include "host/wire/client.h"
#include "host/wire/message.h"
#include "host/wire/reply.h"

#define PAYLOAD_CLIENT "weft-client"

enum { CLIENT_VERSION = 1 };

typedef struct referral {
    job *job;
    message asked;
    client *link;
    client_reply reply;
    weft_arena arena;
} referral;

static weft_bytes encode_client(client_info asker, weft_arena *arena) {
    weft_buf out = {0};
    weft_buf_add_int(&out, CLIENT_VERSION, 1);
    weft_buf_add_int(&out, asker.access, 1);
    weft_buf_add_value(&out, weft_bytes_str(asker.user));
    weft_buf_add_value(&out, weft_bytes_str(asker.address));
    weft_buf_add_value(&out, weft_bytes_str(asker.keyspace));
    return weft_arena_take(arena, &out);
}

weft_status referral_adopt_client(job *self, weft_bytes payload, weft_error *error) {
    weft_reader reader = {wire_read_payload(&(weft_reader){payload}, PAYLOAD_CLIENT)};
    reader.failed |= weft_read_int(&reader, 1) != CLIENT_VERSION;
    uint8_t access = (uint8_t)weft_read_int(&reader, 1);
    const char *texts[3];
    for (size_t i = 0; i < WEFT_COUNT(texts); i++)
        texts[i] = (const char *)weft_arena_copy(&self->request.arena, weft_read_value(&reader)).data;
    if (reader.failed || access > ACCESS_ADMIN || !texts[0] || !texts[1])
        return wire_fail(error, CODE_PROTOCOL, "a request from another host does not say whose it is");
    self->request.client = (client_info){texts[0], texts[1], texts[2], access};
    return WEFT_OK;
}

static weft_status ask_leader(referral *self, client_request asked, client_info asker, weft_error *error) {
    asked.payload = &(weft_pair){weft_bytes_str(PAYLOAD_CLIENT), encode_client(asker, &self->arena)};
    asked.payload_count = 1;
    return client_ask(self->link, &asked, &self->reply, &self->arena, error);
}

/* Prepares on the leader the statement that its `error` says it lacks. False if this host lacks it too. */
static bool teach(referral *self, const weft_error *error) {
    weft_bytes id =
        wire_read_string(&(weft_reader){weft_bytes_of(error->wire_detail, error->wire_detail_len)});
    request finder;
    request_begin(&finder, self->job->client);
    const prepared *known = NULL;
    weft_error unused;
    bool found = prepared_find(&finder, id, false, &known, &unused) == WEFT_OK;
    request_end(&finder);
    if (!found)
        return false;
    client_info asker = self->job->client;
    asker.keyspace = known->keyspace;
    (void)ask_leader(self, (client_request){CLIENT_PREPARE, {known->text}}, asker, &unused);
    prepared_release(known);
    return true;
}

static weft_status pass_on(referral *self, weft_error *error) {
    client_request asked = {CLIENT_RAW, .opcode = self->job->header.opcode, .body = self->asked.body};
    for (size_t taught = 0;; taught++) {
        weft_status status = ask_leader(self, asked, self->job->client, error);
        if (status == WEFT_OK || error->wire_code != CODE_UNPREPARED || taught > self->asked.count ||
            !teach(self, error))
            return status;
    }
}

/* The client may use at once what it has just defined, or chosen with USE. */
static void follow_result(referral *self) {
    weft_reader body = {self->reply.body};
    int64_t kind = weft_read_int(&body, 4);
    if (kind == REPLY_SCHEMA || kind == REPLY_KEYSPACE)
        store_engine()->leadership->catch_up();
    const keyspace *used =
        kind == REPLY_KEYSPACE ? catalog_keyspace(wire_read_name(&body, &self->arena)) : NULL;
    self->job->keyspace = used ? used->name : NULL;
}

static void relay(referral *self) {
    job *answered = self->job;
    answered->failed = self->reply.opcode == OP_ERROR;
    if (!answered->failed)
        follow_result(self);
    weft_buf_add(&answered->reply, self->reply.frame);
    weft_bytes_from_int(answered->reply.data + 2, answered->header.stream, 2);
    if (answered->compress)
        frame_compress(&answered->reply, 0);
}

/* Fails with WEFT_UNAVAILABLE if no leader has taken it, so that it can be tried again. */
static weft_status refer(referral *self, weft_error *error) {
    if (store_engine()->leadership->reach(&self->link, error) != WEFT_OK)
        return weft_fail(error, WEFT_UNAVAILABLE, "%s", error->message);
    weft_status status = pass_on(self, error);
    client_close(self->link);
    if (!self->reply.frame.data || (status != WEFT_OK && error->wire_code == CODE_BOOTSTRAPPING))
        return status;
    relay(self);
    return WEFT_OK;
}

/* Another host looks for the leader by itself. */
static weft_status find_leader(referral *self, weft_error *error) {
    const engine_leadership *leadership = store_engine()->leadership;
    job *work = self->job;
    if (work->from_host)
        return wire_fail(error, CODE_BOOTSTRAPPING, "this host does not lead");
    WEFT_TRY(message_decode(work->header, weft_bytes_of(work->body, work->header.length), work->frame_limit,
                            &self->asked, &self->arena, error));
    for (int64_t deadline = 0;;) {
        weft_status status = refer(self, error);
        if (status != WEFT_UNAVAILABLE)
            return status;
        if (!leadership->await(&deadline))
            return weft_fail(error, WEFT_UNAVAILABLE,
                             "this needs the host that leads, and %s; see `weft status`", error->message);
        if (leadership->enter()) {
            (void)job_attempt(work, true);
            leadership->leave();
            return WEFT_OK;
        }
    }
}

void referral_execute(job *self) {
    const engine_leadership *leadership = store_engine()->leadership;
    bool leading = leadership->enter();
    bool done = (leading || !self->from_host) && job_attempt(self, leading);
    if (leading)
        leadership->leave();
    if (done)
        return;
    referral passed = {self};
    weft_error error;
    if (find_leader(&passed, &error) != WEFT_OK) {
        self->failed = true;
        reply_error(&self->reply, self->header.stream, &error, passed.asked.consistency);
    }
    weft_arena_free(&passed.arena);
}
