/* A hash table of prepared statements, with a list in order of use. */
#include "host/wire/prepared.h"

#include "host/cql/syntax/lexer.h"
#include "host/model/value_text.h"
#include "host/wire/frame.h"

#include <openssl/evp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

enum { BUCKETS = 1 << 14, MOST_TEXT = 16 << 20 };

/* Hashes of the two descriptions that PREPARE returns. */
typedef struct outline {
    uint64_t markers, columns;
} outline;

typedef struct entry {
    prepared public;
    atomic_size_t holders;
    outline present;
    outline announced; /* By the latest PREPARE. */
    LIST_ENTRY(entry) in_bucket;
    TAILQ_ENTRY(entry) in_order;
    weft_arena arena;
} entry;

static struct {
    pthread_mutex_t lock;
    LIST_HEAD(bucket, entry) buckets[BUCKETS];
    TAILQ_HEAD(, entry) order; /* The longest unused first. */
    size_t count, limit, text;
} cache = {.lock = PTHREAD_MUTEX_INITIALIZER, .order = TAILQ_HEAD_INITIALIZER(cache.order)};

void prepared_release(const prepared *held) {
    entry *self = (entry *)held;
    if (self && atomic_fetch_sub(&self->holders, 1) == 1) {
        statement_release(self->public.statement);
        weft_arena_free(&self->arena);
        free(self);
    }
}

static struct bucket *bucket_of(const uint8_t *id) {
    return &cache.buckets[(id[0] << 8 | id[1]) % BUCKETS];
}

static entry *look_up(const uint8_t *id) {
    entry *found = LIST_FIRST(bucket_of(id));
    while (found && memcmp(found->public.id, id, PREPARED_ID_SIZE) != 0)
        found = LIST_NEXT(found, in_bucket);
    return found;
}

static void evict(entry *victim) {
    LIST_REMOVE(victim, in_bucket);
    TAILQ_REMOVE(&cache.order, victim, in_order);
    cache.count--;
    cache.text -= victim->public.text.len;
    prepared_release(&victim->public);
}

static void trim(void) {
    entry *oldest = TAILQ_FIRST(&cache.order);
    while (cache.count > cache.limit || (cache.count > 1 && cache.text > MOST_TEXT)) {
        entry *next = TAILQ_NEXT(oldest, in_order);
        evict(oldest);
        oldest = next;
    }
}

/* Takes the place of any entry with the same id. */
static void insert(entry *fresh) {
    pthread_mutex_lock(&cache.lock);
    entry *former = look_up(fresh->public.id);
    if (former) {
        fresh->public.reshaped = former->public.reshaped || former->present.columns != fresh->present.columns;
        evict(former);
    }
    LIST_INSERT_HEAD(bucket_of(fresh->public.id), fresh, in_bucket);
    TAILQ_INSERT_TAIL(&cache.order, fresh, in_order);
    cache.count++;
    cache.text += fresh->public.text.len;
    trim();
    pthread_mutex_unlock(&cache.lock);
}

static weft_status hash_columns(const column_spec *columns, size_t count, uint64_t *hash, weft_error *error) {
    weft_buf encoded = {0};
    weft_status status = wire_add_columns(&encoded, columns, count, false, error);
    *hash = weft_bytes_hash(weft_buf_bytes(&encoded), 0);
    weft_buf_free(&encoded);
    return status;
}

static weft_status outline_of(const statement *compiled, outline *made, weft_error *error) {
    const statement_shape *shape = statement_describe(compiled);
    WEFT_TRY(hash_columns(shape->markers, shape->marker_count, &made->markers, error));
    return hash_columns(shape->columns, shape->column_count, &made->columns, error);
}

/* Not MD5, as in Cassandra: texts that collide would let one user choose what another runs. */
static void make_id(prepared *self) {
    weft_buf named = {0};
    wire_add_string(&named, weft_bytes_str(self->keyspace));
    weft_buf_add(&named, self->text);
    uint8_t digest[EVP_MAX_MD_SIZE];
    if (!EVP_Digest(named.data, named.len, digest, NULL, EVP_sha256(), NULL))
        weft_allocated(NULL);
    memcpy(self->id, digest, sizeof self->id);
    weft_buf_free(&named);
}

/* The entry has two holders: the caller, and the cache that it is meant for. */
static weft_status make_entry(request *self, weft_bytes text, const char *in_keyspace, entry **made,
                              weft_error *error) {
    const char *clients_keyspace = self->client.keyspace;
    statement *compiled;
    self->client.keyspace = in_keyspace;
    weft_status status = cql_prepare(self, text, &compiled, error);
    self->client.keyspace = clients_keyspace;
    WEFT_TRY(status);
    outline present;
    status = outline_of(compiled, &present, error);
    if (status != WEFT_OK) {
        statement_release(compiled);
        return status;
    }

    entry *fresh = *made = WEFT_NEW(entry, 1);
    fresh->holders = 2;
    fresh->public = (prepared){.text = weft_arena_copy(&fresh->arena, text),
                               .keyspace = weft_arena_str(&fresh->arena, in_keyspace),
                               .statement = compiled};
    make_id(&fresh->public);
    fresh->present = present;
    return WEFT_OK;
}

/* These statements use the client's keyspace only to find their tables, and fail without it. */
static bool reads_or_writes_rows(weft_bytes text) {
    static const char *const verbs[] = {"select", "insert", "update", "delete", "begin"};
    lexeme verb = lexeme_first(text);
    for (size_t i = 0; i < WEFT_COUNT(verbs); i++)
        if (lexeme_is(verb, weft_bytes_str(verbs[i])))
            return true;
    return false;
}

weft_status prepared_add(request *self, weft_bytes text, const prepared **added, weft_error *error) {
    /* A driver prepares again after a restart, perhaps after a USE too, and insists on the same id. So
     * the keyspace is part of the id only if the text needs it. */
    entry *fresh;
    bool stands_alone = self->client.keyspace && reads_or_writes_rows(text) &&
                        make_entry(self, text, NULL, &fresh, error) == WEFT_OK;
    if (!stands_alone)
        WEFT_TRY(make_entry(self, text, self->client.keyspace, &fresh, error));
    fresh->announced = fresh->present;
    insert(fresh);
    *added = &fresh->public;
    return WEFT_OK;
}

static weft_status unprepared(weft_bytes id, weft_error *error) {
    weft_buf digits = {0};
    hex_encode(id, &digits);
    weft_status status =
        wire_fail(error, CODE_UNPREPARED, "Prepared query with ID %s not found: prepare it again",
                  weft_buf_str(&digits));
    weft_buf_free(&digits);
    weft_bytes_from_int(error->wire_detail, (int64_t)id.len, 2);
    memcpy(error->wire_detail + 2, id.data, id.len);
    error->wire_detail_len = 2 + (uint32_t)id.len;
    return status;
}

static entry *hold(weft_bytes id) {
    pthread_mutex_lock(&cache.lock);
    entry *found = id.len == PREPARED_ID_SIZE ? look_up(id.data) : NULL;
    if (found) {
        found->holders++;
        TAILQ_REMOVE(&cache.order, found, in_order);
        TAILQ_INSERT_TAIL(&cache.order, found, in_order);
    }
    pthread_mutex_unlock(&cache.lock);
    return found;
}

/* Lets go of `*held`, and on success holds its successor there. */
static weft_status refresh(request *self, entry **held, weft_error *error) {
    entry *stale = *held;
    weft_status status = make_entry(self, stale->public.text, stale->public.keyspace, held, error);
    if (status == WEFT_OK) {
        (*held)->announced = stale->announced;
        insert(*held);
    }
    prepared_release(&stale->public);
    return status;
}

weft_status prepared_find(request *self, weft_bytes id, bool skips_metadata, const prepared **found,
                          weft_error *error) {
    if (id.len > sizeof error->wire_detail - 2)
        return wire_fail(error, CODE_PROTOCOL, "a prepared statement's id has %d bytes, not %zu",
                         PREPARED_ID_SIZE, id.len);
    entry *held = hold(id);
    if (!held)
        return unprepared(id, error);
    if (statement_is_stale(held->public.statement, self))
        WEFT_TRY(refresh(self, &held, error));
    if (held->present.markers != held->announced.markers ||
        (skips_metadata && held->present.columns != held->announced.columns)) {
        prepared_release(&held->public);
        return unprepared(id, error);
    }
    *found = &held->public;
    return WEFT_OK;
}

void prepared_set_limit(size_t count) {
    pthread_mutex_lock(&cache.lock);
    cache.limit = count;
    trim();
    pthread_mutex_unlock(&cache.lock);
}

size_t prepared_count(void) {
    pthread_mutex_lock(&cache.lock);
    size_t count = cache.count;
    pthread_mutex_unlock(&cache.lock);
    return count;
}
