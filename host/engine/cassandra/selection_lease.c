/* One partition of the metadata has the list under the empty key, and each host's record under its id. */
#include "host/engine/cassandra/selection_lease.h"

#include "hooks/logger.h"
#include "hooks/periodic.h"
#include "host/engine/cassandra/driver/elapsed.h"
#include "host/engine/cassandra/leader/stamped_rows.h"
#include "host/model/clock.h"

enum {
    POLL_MS = 250,
    RENEW_MS = 750,
    LEASE_MS = 3000,
    /* Rounding can take two of them. Two more let the cluster finish a write that was sent at the last. */
    RECORD_SECONDS = LEASE_MS / 1000 + 4,
    AWAIT_MS = 20000,
    AWAIT_POLL_MS = 20,
    ID_SIZE = 16,
};

static const meta_partition selection_partition = {"selection"};

typedef struct list_version {
    selected_tables public;
    int64_t number;             /* The term of the leader that made it, and then a count. */
    _Atomic int64_t held_until; /* It is put off only while this is the latest version. */
    size_t holders;
    weft_arena arena;
} list_version;

static struct {
    const leader_parts *parts;
    uint8_t run_id[ID_SIZE];
    periodic poller;

    pthread_mutex_t exchange_lock; /* Over an exchange with the cluster, and these. Taken before `lock`. */
    bool leading;
    bool has_published; /* In this term. */
    bool is_agreed;     /* Every host has named the present version. */
    int64_t named;      /* The version that this host's record has. */
    int64_t written_at;

    pthread_mutex_t lock; /* Over the rest, and each version's `holders`. */
    list_version *present;
    size_t outdated; /* How many earlier versions are still held. */
} own = {.exchange_lock = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER};

const selected_tables *selection_lease_hold(void) {
    pthread_mutex_lock(&own.lock);
    list_version *held = own.present;
    if (held)
        held->holders++;
    pthread_mutex_unlock(&own.lock);
    return (selected_tables *)held;
}

void selection_lease_release(const selected_tables *held) {
    list_version *self = (list_version *)held;
    if (!self)
        return;
    pthread_mutex_lock(&own.lock);
    bool was_last = !--self->holders;
    own.outdated -= was_last;
    pthread_mutex_unlock(&own.lock);
    if (was_last) {
        weft_arena_free(&self->arena);
        free(self);
    }
}

bool selection_lease_is_held(const selected_tables *held) {
    return elapsed_ms() < ((const list_version *)held)->held_until;
}

static void replace_present(list_version *next) {
    pthread_mutex_lock(&own.lock);
    list_version *old = own.present;
    own.present = next;
    own.outdated += old != NULL;
    pthread_mutex_unlock(&own.lock);
    selection_lease_release((selected_tables *)old);
    own.is_agreed = false;
}

static void adopt(int64_t number, weft_bytes rules) {
    if (own.present && own.present->number == number)
        return;
    list_version *next = WEFT_NEW(list_version, 1);
    next->public.rules = weft_arena_copy(&next->arena, rules);
    next->number = number;
    next->held_until = own.present ? own.present->held_until : 0;
    next->holders = 1;
    replace_present(next);
}

/* The version that this host's record may name. */
static int64_t drained_version(void) {
    pthread_mutex_lock(&own.lock);
    int64_t number = own.present && !own.outdated ? own.present->number : own.named;
    pthread_mutex_unlock(&own.lock);
    return number;
}

static weft_bytes encode(int64_t number, weft_bytes rest, weft_arena *arena) {
    weft_buf out = {0};
    weft_buf_add_int(&out, RECORD_VERSION, 1);
    weft_buf_add_int(&out, number, 8);
    weft_buf_add(&out, rest);
    return weft_arena_take(arena, &out);
}

static effect own_record(weft_bytes value, weft_arena *arena) {
    effect row = metadata_row(selection_partition, weft_bytes_of(own.run_id, ID_SIZE), value, arena);
    row.expires = clock_seconds() + RECORD_SECONDS;
    return row;
}

/* The record holds the time at which it was written, by which this host knows that the write has counted. */
static weft_status write_record(weft_arena *arena, weft_error *error) {
    int64_t number = drained_version(), now = elapsed_ms();
    if (own.written_at && number == own.named && now < own.written_at + RENEW_MS)
        return WEFT_OK;
    WEFT_TRY(rows_write_unfenced(own_record(encode(number, weft_arena_int(arena, now, 8), arena), arena),
                                 arena, error));
    own.named = number;
    own.written_at = now;
    return WEFT_OK;
}

/* The list's key is the first. */
static weft_status read_records(weft_arena *arena, weft_error *error) {
    weft_pair *records = NULL;
    size_t count = 0;
    WEFT_TRY(own.parts->meta->scan(selection_partition, WEFT_NULL, WEFT_NULL, SIZE_MAX, &records, &count,
                                   arena, error));
    if (!count || records->key.len)
        return WEFT_OK;
    bool all_named = true;
    for (const weft_pair *each = records; each < records + count; each++) {
        weft_reader reader = record_reader(each->value);
        int64_t number = weft_read_int(&reader, 8);
        WEFT_TRY(record_check(&reader, "the list of selected tables", error));
        if (each == records)
            adopt(number, reader.rest);
        else if (weft_bytes_equal(each->key, weft_bytes_of(own.run_id, ID_SIZE)))
            own.present->held_until = weft_read_int(&reader, 8) + LEASE_MS;
        all_named &= number == own.present->number;
    }
    own.is_agreed |= all_named;
    return WEFT_OK;
}

static bool is_published(weft_bytes rules) {
    return own.has_published && own.present && weft_bytes_equal(own.present->public.rules, rules);
}

/* A new leader writes even a list that has not changed, over any that is still on its way from the last. */
static weft_status publish(weft_arena *arena, weft_error *error) {
    weft_bytes rules = own.parts->host->selection_rules(arena);
    if (is_published(rules))
        return WEFT_OK;
    if (!own.has_published)
        WEFT_TRY(read_records(arena, error));
    static uint32_t count;
    bool is_same = own.present && weft_bytes_equal(own.present->public.rules, rules);
    int64_t number = is_same ? own.present->number : lease_term(own.parts->lease) << 32 | ++count;
    own.has_published = false;
    WEFT_TRY(metadata_put(own.parts->meta, own.parts->lease, selection_partition, WEFT_NULL,
                          encode(number, rules, arena), error));
    own.has_published = true;
    own.is_agreed = false;
    adopt(number, rules);
    return WEFT_OK;
}

static weft_status exchange(weft_arena *arena, weft_error *error) {
    weft_error unpublished;
    bool failed = own.leading && publish(arena, &unpublished) != WEFT_OK;
    WEFT_TRY(write_record(arena, error));
    WEFT_TRY(read_records(arena, error));
    if (drained_version() != own.named)
        WEFT_TRY(write_record(arena, error));
    if (failed)
        *error = unpublished;
    return failed ? error->status : WEFT_OK;
}

weft_status selection_lease_refresh(weft_error *error) {
    weft_arena arena = {0};
    pthread_mutex_lock(&own.exchange_lock);
    weft_status status = exchange(&arena, error);
    pthread_mutex_unlock(&own.exchange_lock);
    weft_arena_free(&arena);
    return status;
}

static bool is_agreed(void) {
    weft_arena arena = {0};
    pthread_mutex_lock(&own.exchange_lock);
    bool agreed = !own.leading || (own.is_agreed && is_published(own.parts->host->selection_rules(&arena)));
    pthread_mutex_unlock(&own.exchange_lock);
    weft_arena_free(&arena);
    return agreed;
}

weft_status selection_lease_await_hosts(weft_error *error) {
    int64_t deadline = elapsed_ms() + AWAIT_MS;
    for (bool is_first = true; !is_agreed(); is_first = false) {
        if (elapsed_ms() > deadline)
            return weft_fail(error, WEFT_UNAVAILABLE,
                             "a host still waits for writes that it passed on to Cassandra; try again");
        if (!is_first)
            pause_ms(AWAIT_POLL_MS);
        WEFT_TRY(selection_lease_refresh(error));
        own.parts->host->note_progress();
    }
    return WEFT_OK;
}

void selection_lease_set_leading(bool leading) {
    pthread_mutex_lock(&own.exchange_lock);
    own.leading = leading;
    own.has_published = false;
    pthread_mutex_unlock(&own.exchange_lock);
}

static int64_t poll_list(void *unused) {
    weft_error error;
    if (selection_lease_refresh(&error) != WEFT_OK)
        say(WEFT_DEBUG, "cannot keep up with the list of selected tables: %s", error.message);
    return POLL_MS;
}

void selection_lease_open(const leader_parts *parts, const uint8_t run_id[16]) {
    own.parts = parts;
    memcpy(own.run_id, run_id, ID_SIZE);
    (void)poll_list(NULL);
    periodic_start(&own.poller, "weft-selection", poll_list, NULL);
}

void selection_lease_close(void) {
    periodic_stop(&own.poller);
    replace_present(NULL);
    weft_arena arena = {0};
    if (own.written_at && !own.outdated)
        (void)rows_write_unfenced(own_record(WEFT_NULL, &arena), &arena, &(weft_error){0});
    weft_arena_free(&arena);
}
