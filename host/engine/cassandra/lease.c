/* Takes, renews and releases the lease: one row, only ever written by lightweight transactions. */
#include "host/engine/cassandra/lease.h"

#include "hooks/logger.h"
#include "host/engine/cassandra/cluster.h"
#include "host/engine/cassandra/shelves.h"
#include "host/engine/cassandra/timing.h"
#include "host/model/clock.h"

enum { RENEWALS_PER_LEASE = 5, RETRY_MS = 50, LEAST_PATIENCE_MS = 15000 };
enum { HOLDER, TERM, BEAT, CEILING, LENGTH, COLUMNS };

static struct {
    int64_t length_ms;
    uint8_t run_id[16];
    ticker renewer;
    int64_t beat; /* The contender's, and then the renewer's. */
    int64_t seen_term, seen_beat, seen_since;

    atomic_bool held;
    _Atomic int64_t term, valid_until, ceiling;

    pthread_mutex_t lock; /* Over the rest. Nothing is locked after it. */
    uint8_t holder[16];
    bool has_holder;
} lease = {.seen_term = -1, .lock = PTHREAD_MUTEX_INITIALIZER};

static weft_status run(sentence *out, client_reply *reply, weft_error *error) {
    errand sent = {sentence_end(out), 1, .consistency = CONSISTENCY_QUORUM,
                   .reply_ms = (uint32_t)(lease.length_ms / 4 + 1000)};
    weft_status status = cluster_run(&sent, 1, out->arena, error);
    *reply = sent.reply;
    return status;
}

static bool was_applied(const client_reply *reply) {
    return reply->row_count && reply->column_count && weft_bytes_int(reply->values[0]);
}

static void note_holder(weft_bytes holder) {
    pthread_mutex_lock(&lease.lock);
    lease.has_holder = holder.len == sizeof lease.holder;
    if (lease.has_holder)
        memcpy(lease.holder, holder.data, holder.len);
    pthread_mutex_unlock(&lease.lock);
}

static weft_bytes own_id(void) {
    return weft_bytes_of(lease.run_id, sizeof lease.run_id);
}

/* Writes the row if its term is `term`, and a column `witness` has the value `expected`. */
static weft_status replace(weft_bytes holder, int64_t term, const char *witness, weft_bytes expected,
                           bool *applied, weft_error *error) {
    int64_t trusted_ms = holder.data ? lease.length_ms * 4 / 5 : 0;
    int64_t asked_at = elapsed_ms(), ceiling = clock_timestamp() + trusted_ms * 1000;
    weft_arena arena = {0};
    sentence out = {&arena};
    sentence_name(&out, "UPDATE ", shelves_keyspace());
    sentence_bind(&out, ".lease SET holder=", holder);
    sentence_number(&out, ",term=", lease.term, 8);
    sentence_number(&out, ",beat=", ++lease.beat, 8);
    sentence_number(&out, ",ceiling=", ceiling, 8);
    sentence_number(&out, ",length_ms=", lease.length_ms, 8);
    sentence_bind(&out, " WHERE name='leader' IF term=", term ? weft_arena_int(&arena, term, 8) : WEFT_NULL);
    sentence_name(&out, " AND ", witness);
    sentence_bind(&out, "=", expected);
    client_reply reply;
    weft_status status = run(&out, &reply, error);
    *applied = status == WEFT_OK && was_applied(&reply);
    weft_arena_free(&arena);
    if (*applied) {
        lease.ceiling = ceiling;
        lease.valid_until = asked_at + trusted_ms;
    }
    return status;
}

static int64_t renew(void) {
    bool applied = false;
    weft_error error;
    if (lease.held && replace(own_id(), lease.term, "holder", own_id(), &applied, &error) != WEFT_OK) {
        say(WEFT_DEBUG, "cannot renew the lease: %s", error.message);
        return RETRY_MS;
    }
    if (!applied && atomic_exchange(&lease.held, false))
        say(WEFT_WARNING, "another host has taken the lease");
    return lease.length_ms / RENEWALS_PER_LEASE;
}

static weft_status take(const weft_bytes row[COLUMNS], weft_error *error) {
    clock_raise(weft_bytes_int(row[CEILING]));
    lease.term = lease.seen_term + 1;
    lease.beat = lease.seen_beat;
    bool applied = false;
    WEFT_TRY(replace(own_id(), lease.seen_term, "beat", row[BEAT], &applied, error));
    if (!applied)
        return WEFT_OK;
    lease.held = true;
    note_holder(own_id());
    return ticker_start(&lease.renewer, renew, error);
}

static weft_status consider(const weft_bytes row[COLUMNS], weft_error *error) {
    int64_t term = weft_bytes_int(row[TERM]), beat = weft_bytes_int(row[BEAT]);
    bool is_own = weft_bytes_equal(row[HOLDER], own_id());
    if (term != lease.seen_term || beat != lease.seen_beat) {
        note_holder(is_own ? WEFT_NULL : row[HOLDER]);
        lease.seen_term = term;
        lease.seen_beat = beat;
        lease.seen_since = elapsed_ms();
    }
    bool is_free =
        !row[HOLDER].data || is_own || elapsed_ms() - lease.seen_since > weft_bytes_int(row[LENGTH]);
    return is_free ? take(row, error) : WEFT_OK;
}

weft_status lease_contend(weft_error *error) {
    static const weft_bytes never_taken[COLUMNS];
    weft_arena arena = {0};
    sentence out = {&arena};
    sentence_name(&out, "SELECT holder,term,beat,ceiling,length_ms FROM ", shelves_keyspace());
    sentence_say(&out, ".lease WHERE name='leader'");
    client_reply reply;
    weft_status status = run(&out, &reply, error);
    if (status == WEFT_OK)
        status =
            consider(reply.row_count && reply.column_count == COLUMNS ? reply.values : never_taken, error);
    weft_arena_free(&arena);
    return status;
}

void lease_release(void) {
    if (!lease.renewer.running)
        return;
    lease.held = false;
    ticker_stop(&lease.renewer);
    note_holder(WEFT_NULL);
    bool applied = false;
    weft_error error;
    if (replace(WEFT_NULL, lease.term, "holder", own_id(), &applied, &error) != WEFT_OK)
        say(WEFT_WARNING, "cannot free the lease, so the next host must wait for it: %s", error.message);
}

bool lease_is_held(void) {
    return lease.held;
}

bool lease_is_sure(void) {
    return lease.held && elapsed_ms() < lease.valid_until;
}

void lease_give_up(void) {
    lease.held = false;
}

int64_t lease_term(void) {
    return lease.term;
}

bool lease_holder(uint8_t run_id[16]) {
    pthread_mutex_lock(&lease.lock);
    bool has_holder = lease.has_holder;
    memcpy(run_id, lease.holder, sizeof lease.holder);
    pthread_mutex_unlock(&lease.lock);
    return has_holder;
}

int64_t lease_patience_ms(void) {
    return lease.length_ms * 3 / 2 > LEAST_PATIENCE_MS ? lease.length_ms * 3 / 2 : LEAST_PATIENCE_MS;
}

static weft_status await_cover(int64_t stamp, weft_error *error) {
    int64_t now = elapsed_ms();
    for (int64_t deadline = now + lease_patience_ms(); lease.held && now < deadline; now = elapsed_ms()) {
        if (now < lease.valid_until && stamp <= lease.ceiling)
            return WEFT_OK;
        pause_ms(RETRY_MS);
    }
    return weft_fail(error, WEFT_UNAVAILABLE, "%s",
                     lease.held ? "this host cannot renew its lease: is a quorum of Cassandra's nodes up?"
                                : "this host does not lead; try again");
}

weft_status lease_check(weft_error *error) {
    return await_cover(0, error);
}

weft_status lease_stamps(size_t count, int64_t *first, weft_error *error) {
    *first = clock_timestamp();
    clock_raise(*first + (int64_t)count);
    return await_cover(*first + (int64_t)count, error);
}

weft_status lease_open(const cassandra_options *options, const uint8_t run_id[16], weft_error *error) {
    lease.length_ms = options->lease_ms;
    memcpy(lease.run_id, run_id, sizeof lease.run_id);
    return shelves_make_table("lease",
                              "name text PRIMARY KEY, holder uuid, term bigint, beat bigint, ceiling bigint, "
                              "length_ms bigint",
                              error);
}
