/* The handshake and the login, and the making of jobs from other requests. */
#include "host/wire/session.h"

#include "hooks/logger.h"
#include "host/system/system.h"
#include "host/wire/message.h"
#include "host/wire/referral.h"
#include "host/wire/reply.h"

/* A client that has not logged in can make the host hold no more than this. */
enum { HANDSHAKE_FRAME_SIZE = 16 << 10 };

/* One request, and what comes of it. */
typedef struct exchange {
    session *session;
    const policy *rules;
    frame_header header;
    weft_reader body;
    weft_buf *out;
    job *job;
} exchange;

static job *new_job(const exchange *turn, void (*run)(job *), weft_bytes body) {
    const session *self = turn->session;
    job *made = weft_allocated(malloc(sizeof *made + body.len));
    *made = (job){.run = run,
                  .header = turn->header,
                  .client = {self->user ? self->user : "", self->address, self->keyspace, self->access},
                  .frame_limit = (uint32_t)turn->rules->limits.frame_size,
                  .from_host = self->is_host,
                  .compress = self->compressed};
    made->header.length = (uint32_t)body.len;
    memcpy(made->body, body.data, body.len);
    return made;
}

static weft_status answer_options(exchange *turn, weft_error *error) {
    static const char *const supported[][2] = {
        {"CQL_VERSION", SYSTEM_CQL_VERSION}, {"COMPRESSION", "lz4"}, {"PROTOCOL_VERSIONS", "4/v4"}};
    weft_buf body = {0};
    weft_buf_add_int(&body, WEFT_COUNT(supported), 2);
    for (size_t i = 0; i < WEFT_COUNT(supported); i++) {
        wire_add_string(&body, weft_bytes_str(supported[i][0]));
        weft_buf_add_int(&body, 1, 2);
        wire_add_string(&body, weft_bytes_str(supported[i][1]));
    }
    reply_plain(turn->out, turn->header.stream, OP_SUPPORTED, weft_buf_bytes(&body));
    weft_buf_free(&body);
    return WEFT_OK;
}

static weft_status answer_startup(exchange *turn, weft_error *error) {
    weft_reader again = turn->body;
    weft_bytes host_key = wire_read_option(&(weft_reader){turn->body.rest}, STARTUP_HOST_KEY);
    weft_bytes version = wire_read_option(&turn->body, "CQL_VERSION");
    weft_bytes compression = wire_read_option(&again, "COMPRESSION");
    if (!weft_bytes_has_prefix(version, weft_bytes_str("3.")) &&
        !weft_bytes_has_prefix(version, weft_bytes_str("4.")))
        return wire_fail(error, CODE_PROTOCOL,
                         "STARTUP needs a map with a CQL_VERSION such as " SYSTEM_CQL_VERSION);
    if (compression.len &&
        (compression.len != 3 || strncasecmp((const char *)compression.data, "lz4", 3) != 0))
        return wire_fail(error, CODE_PROTOCOL, "Unknown compression algorithm: %.*s (there is only lz4)",
                         WEFT_FMT(compression));
    session *self = turn->session;
    self->compressed = compression.len > 0;
    const engine_leadership *leadership = host_key.data ? store_engine()->leadership : NULL;
    self->is_host = leadership && leadership->knows_key(host_key);
    if (host_key.data && !self->is_host)
        return wire_fail(error, CODE_BAD_CREDENTIALS, "that is not this host's key");
    if (!turn->rules->user_count || self->is_host) {
        self->phase = SESSION_READY;
        self->access = ACCESS_ADMIN;
        reply_plain(turn->out, turn->header.stream, OP_READY, WEFT_NULL);
        return WEFT_OK;
    }
    self->phase = SESSION_CHALLENGED;
    weft_buf body = {0};
    wire_add_string(&body, weft_bytes_str("org.apache.cassandra.auth.PasswordAuthenticator"));
    reply_plain(turn->out, turn->header.stream, OP_AUTHENTICATE, weft_buf_bytes(&body));
    weft_buf_free(&body);
    return WEFT_OK;
}

/* On a worker. The job's body is the hash, as a C string, and then the password. */
static void check_password(job *self) {
    const char *hash = (const char *)self->body;
    size_t skip = strlen(hash) + 1;
    weft_bytes password = weft_bytes_of(self->body + skip, self->header.length - skip);
    self->failed = self->abandoned || !password_matches(password, hash);
    explicit_bzero(self->body, self->header.length);
}

/* Takes the bytes before the next NUL, and that NUL. */
static weft_bytes read_terminated(weft_reader *reader) {
    size_t len = reader->rest.data ? strnlen((const char *)reader->rest.data, reader->rest.len) : 0;
    weft_bytes field = weft_read(reader, len);
    (void)weft_read(reader, 1);
    return field;
}

static weft_status answer_login(exchange *turn, weft_error *error) {
    weft_reader token = {weft_read_value(&turn->body)};
    (void)read_terminated(&token); /* Whom to act as, which drivers leave empty. */
    weft_bytes name = read_terminated(&token);
    /* HMAC pads its key with NULs, so a password with one at the end would match too. */
    if (token.failed || memchr(token.rest.data, 0, token.rest.len))
        return wire_fail(error, CODE_BAD_CREDENTIALS,
                         "a login is SASL PLAIN: NUL, the user, NUL, the password");
    session *self = turn->session;
    const user *known = policy_user(turn->rules, name);
    self->phase = SESSION_CHECKING;
    self->login_stream = turn->header.stream;
    self->user = weft_allocated(strndup((const char *)name.data, name.len));
    (void)snprintf(self->password_hash, sizeof self->password_hash, "%s", known ? known->password_hash : "");

    weft_buf secrets = {0};
    weft_buf_add(&secrets, weft_bytes_of(self->password_hash, strlen(self->password_hash) + 1));
    weft_buf_add(&secrets, token.rest);
    turn->job = self->login = new_job(turn, check_password, weft_buf_bytes(&secrets));
    explicit_bzero(secrets.data, secrets.len);
    weft_buf_free(&secrets);
    return WEFT_OK;
}

static weft_status answer_register(exchange *turn, weft_error *error) {
    for (size_t left = wire_read_short(&turn->body); left && !turn->body.failed; left--)
        if (weft_bytes_equal(wire_read_string(&turn->body), weft_bytes_str("SCHEMA_CHANGE")))
            turn->session->wants_schema_events = true;
    if (turn->body.failed)
        return wire_fail(error, CODE_PROTOCOL, "malformed frame: REGISTER needs a list of events");
    reply_plain(turn->out, turn->header.stream, OP_READY, WEFT_NULL);
    return WEFT_OK;
}

enum { ANY_PHASE = -1 };

/* A request without an `answer` is a job for a worker. */
static const struct request_kind {
    const char *name;
    int phase;
    weft_status (*answer)(exchange *turn, weft_error *error);
} request_kinds[] = {
    [OP_OPTIONS] = {"OPTIONS", ANY_PHASE, answer_options},
    [OP_STARTUP] = {"STARTUP", SESSION_NEW, answer_startup},
    [OP_AUTH_RESPONSE] = {"AUTH_RESPONSE", SESSION_CHALLENGED, answer_login},
    [OP_REGISTER] = {"REGISTER", SESSION_READY, answer_register},
    [OP_QUERY] = {"QUERY", SESSION_READY},
    [OP_PREPARE] = {"PREPARE", SESSION_READY},
    [OP_EXECUTE] = {"EXECUTE", SESSION_READY},
    [OP_BATCH] = {"BATCH", SESSION_READY},
};

static const char *const expectations[] = {
    [SESSION_NEW] = "expecting STARTUP or OPTIONS",
    [SESSION_CHALLENGED] = "expecting AUTH_RESPONSE: this host needs a login",
    [SESSION_CHECKING] = "the login is not yet answered",
    [SESSION_REFUSED] = "the login is not yet answered",
    [SESSION_READY] = "the connection is already initialized",
};

bool session_accepts_version(frame_header header, weft_buf *out) {
    if (header.version == PROTOCOL_VERSION)
        return true;
    weft_error error; /* Drivers look for these words, and then try an older version. */
    wire_fail(&error, CODE_PROTOCOL,
              "Invalid or unsupported protocol version (%u); supported versions are (4/v4)", header.version);
    reply_error(out, header.version < 3 ? (int16_t)(header.stream >> 8) : header.stream, &error, 0);
    return false;
}

weft_status session_admit(const session *self, const policy *rules, frame_header header, weft_error *error) {
    const struct request_kind *kind =
        header.opcode < WEFT_COUNT(request_kinds) ? &request_kinds[header.opcode] : NULL;
    if (!kind || !kind->name)
        return wire_fail(error, CODE_PROTOCOL, "Unknown opcode %u for a request", header.opcode);
    if (kind->phase != ANY_PHASE && kind->phase != (int)self->phase)
        return wire_fail(error, CODE_PROTOCOL, "Unexpected message %s, %s", kind->name,
                         expectations[self->phase]);
    if (header.flags & FRAME_COMPRESSED && !self->compressed)
        return wire_fail(error, CODE_PROTOCOL, "the frame is compressed, but STARTUP named no COMPRESSION");
    int64_t limit = kind->answer ? HANDSHAKE_FRAME_SIZE : rules->limits.frame_size;
    if (header.length > limit)
        return wire_fail(error, CODE_PROTOCOL,
                         "Request is too big: this %s has %u bytes, over the limit of %lld%s", kind->name,
                         header.length, (long long)limit, kind->answer ? "" : " (limits.frame_size)");
    return WEFT_OK;
}

job *session_receive(session *self, const policy *rules, frame_header header, weft_bytes body,
                     weft_buf *out) {
    exchange turn = {self, rules, header, {body}, out};
    if (!request_kinds[header.opcode].answer)
        return new_job(&turn, store_engine()->leadership ? referral_execute : job_execute, body);
    weft_arena arena = {0};
    weft_bytes payload;
    weft_error error;
    if (!body.len) /* Some drivers flag an empty heartbeat as compressed. */
        header.flags &= ~FRAME_COMPRESSED;
    if (message_unwrap(header, &turn.body.rest, &payload, HANDSHAKE_FRAME_SIZE, &arena, &error) != WEFT_OK ||
        request_kinds[header.opcode].answer(&turn, &error) != WEFT_OK)
        reply_error(out, header.stream, &error, 0);
    weft_arena_free(&arena);
    return turn.job;
}

bool session_review(session *self, const policy *rules) {
    if (self->phase != SESSION_READY || self->is_host)
        return true;
    const user *known = self->user ? policy_user(rules, weft_bytes_str(self->user)) : NULL;
    if (known && strcmp(known->password_hash, self->password_hash) == 0)
        self->access = known->access;
    else
        self->access = rules->user_count ? ACCESS_NONE : ACCESS_ADMIN;
    return self->access != ACCESS_NONE;
}

void session_abandon(session *self) {
    if (self->login)
        self->login->abandoned = true;
}

static void complete_login(session *self, const policy *rules, const job *done, weft_buf *out) {
    self->login = NULL;
    if (done->abandoned)
        return;
    /* The users may have changed while the worker had the password. */
    self->phase = SESSION_READY;
    if ((!done->failed || !rules->user_count) && session_review(self, rules)) {
        uint8_t no_token[4];
        reply_plain(out, self->login_stream, OP_AUTH_SUCCESS,
                    weft_bytes_from_int(no_token, -1, sizeof no_token));
        return;
    }
    self->phase = SESSION_REFUSED;
    say(WEFT_WARNING, "failed login as \"%.100s\" from %s", self->user, self->address);
}

void session_complete(session *self, const policy *rules, const job *done, weft_buf *out) {
    if (done->keyspace)
        self->keyspace = done->keyspace;
    if (done->header.opcode == OP_AUTH_RESPONSE)
        complete_login(self, rules, done, out);
    else if (done->reply.len)
        weft_buf_add(out, weft_buf_bytes(&done->reply));
    else
        reply_void(out, done->header.stream);
}

void session_refuse(const session *self, weft_buf *out) {
    weft_error error;
    wire_fail(&error, CODE_BAD_CREDENTIALS, "Provided username %s and/or password are incorrect", self->user);
    reply_error(out, self->login_stream, &error, 0);
}

void session_free(session *self) {
    free(self->user);
}
