/* What a worker does with a request: decode it, find its statements, run them and encode the reply. */
#include "host/wire/job.h"

#include "host/model/catalog.h"
#include "host/wire/message.h"
#include "host/wire/referral.h"
#include "host/wire/reply.h"

/* A message's statements. They are held until the request ends, since its mutations point into them. */
struct program {
    message asked;
    const statement **statements;
    const prepared **cached; /* NULL for one that came as text. */
    size_t count;
};

static weft_status load_program(request *self, program *loaded, weft_error *error) {
    const message *asked = &loaded->asked;
    loaded->statements = WEFT_ARENA_NEW(&self->arena, const statement *, asked->count);
    loaded->cached = WEFT_ARENA_NEW(&self->arena, const prepared *, asked->count);
    for (size_t i = 0; i < asked->count; loaded->count = ++i) {
        statement_source source = asked->sources[i];
        if (source.text.data) {
            statement *compiled;
            WEFT_TRY(cql_prepare(self, source.text, &compiled, error));
            loaded->statements[i] = compiled;
        } else {
            WEFT_TRY(prepared_find(self, source.id, asked->skip_metadata, &loaded->cached[i], error));
            loaded->statements[i] = loaded->cached[i]->statement;
        }
    }
    return WEFT_OK;
}

static void end_request(job *self) {
    const program *loaded = self->program;
    for (size_t i = 0; loaded && i < loaded->count; i++) {
        if (loaded->cached[i])
            prepared_release(loaded->cached[i]);
        else
            statement_release((statement *)loaded->statements[i]);
    }
    request_end(&self->request);
}

/* A client can do without the columns only if PREPARE described them, and that still holds. */
static bool may_skip_metadata(const job *self, const message *asked, const program *loaded) {
    if (!asked->skip_metadata || self->header.opcode != OP_EXECUTE || loaded->cached[0]->reshaped)
        return false;
    return statement_describe(loaded->statements[0])->column_count > 0;
}

static weft_status run_program(job *self, weft_error *error) {
    const program *loaded = self->program;
    const message *asked = &loaded->asked;
    result outcome = {0};
    weft_status status = self->header.opcode == OP_BATCH
                             ? cql_run_batch(&self->request, asked->batch_kind, loaded->statements,
                                             asked->values, loaded->count, &asked->options, &outcome, error)
                             : cql_run(&self->request, loaded->statements[0], asked->values[0],
                                       &asked->options, &outcome, error);
    if (status == WEFT_OK && outcome.kind == RESULT_KEYSPACE) {
        const keyspace *used = catalog_keyspace(outcome.keyspace);
        self->keyspace = used ? used->name : NULL;
    }
    if (status == WEFT_OK && (outcome.kind != RESULT_VOID || outcome.progress || outcome.flagged))
        reply_result(&self->reply, self->header.stream, &outcome, may_skip_metadata(self, asked, loaded));
    weft_buf_free(&outcome.rows);
    return status;
}

static weft_status answer_prepare(job *self, const message *asked, weft_error *error) {
    const prepared *added;
    WEFT_TRY(prepared_add(&self->request, asked->sources[0].text, &added, error));
    reply_prepared(&self->reply, self->header.stream, added);
    prepared_release(added);
    return WEFT_OK;
}

static bool needs_leader(const job *self) {
    for (size_t i = 0; i < self->program->count; i++)
        if (statement_needs_leader(self->program->statements[i], &self->request))
            return true;
    return false;
}

/* `*referred` starts as whether this host is a follower. What a follower cannot prepare is referred too:
 * the leader has the plugins, and may have a later schema. */
static weft_status answer(job *self, bool *referred, weft_error *error) {
    message asked;
    WEFT_TRY(message_decode(self->header, weft_bytes_of(self->body, self->header.length), self->frame_limit,
                            &asked, &self->request.arena, error));
    if (self->from_host) {
        WEFT_TRY(referral_adopt_client(self, asked.payload, error));
        asked.skip_metadata = false; /* What its client knows came from the other host. */
    }
    if (self->header.opcode == OP_PREPARE) {
        WEFT_TRY(answer_prepare(self, &asked, error));
        *referred = false;
        return WEFT_OK;
    }
    self->request.view.consistency = asked.consistency;
    self->program = WEFT_ARENA_NEW(&self->request.arena, program, 1);
    self->program->asked = asked;
    WEFT_TRY(load_program(&self->request, self->program, error));
    *referred = *referred && needs_leader(self);
    self->request.deferral.allowed = true;
    return *referred ? WEFT_OK : run_program(self, error);
}

static void fail(job *self, const weft_error *error) {
    self->failed = true;
    self->reply.len = 0;
    reply_error(&self->reply, self->header.stream, error, self->request.view.consistency);
}

static void conclude(job *self) {
    if (self->compress && self->reply.len)
        frame_compress(&self->reply, 0);
    self->link.awaits = self->request.awaits;
    self->awaits_disk = self->link.awaits.ticket || self->link.awaits.sync;
    self->awaits_report = self->request.unreported_count > 0;
    if (!self->awaits_report)
        end_request(self);
}

bool job_attempt(job *self, bool leading) {
    weft_error error;
    bool referred = !leading;
    self->program = NULL;
    request_begin(&self->request, self->client);
    weft_status status = answer(self, &referred, &error);
    self->awaits_answer = self->request.deferral.call != NULL;
    if (self->awaits_answer)
        return true;
    if (status != WEFT_OK && !referred)
        fail(self, &error);
    conclude(self);
    return !referred;
}

void job_resume(job *self) {
    weft_error error;
    self->awaits_answer = false;
    if ((self->request.locks ? store_finish_write(&self->request, &error) : run_program(self, &error)) !=
        WEFT_OK)
        fail(self, &error);
    conclude(self);
}

void job_execute(job *self) {
    (void)job_attempt(self, true);
}

void job_report(job *self) {
    self->awaits_report = false;
    request_report(&self->request);
    end_request(self);
}

void job_lose(job *self, const weft_error *failure) {
    fail(self, failure);
    if (self->awaits_report)
        end_request(self);
    self->awaits_report = false;
}
