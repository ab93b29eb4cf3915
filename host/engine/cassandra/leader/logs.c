/* A log's records: its packs, keyed by their last number; its head, which commits with them; and its
 * tail, which only trimming writes. An offset counts the bytes of all entries up to some number. */
#include "host/engine/cassandra/leader/logs.h"

#include "host/model/clock.h"

#include <inttypes.h>

enum { SEGMENT_ENTRIES = 1024, PACK_BYTES = 128 * 1024, PACKS_PER_READ = 32, PIECE_KEY = 0xff };

static const meta_partition heads = {"log heads"}, tails = {"log tails"};

typedef struct cluster_log {
    engine_log shared;
    struct cluster_log *next;
    const metadata *meta;
    lease *lease;
    weft_buf name;
    int64_t term; /* In which it was loaded. */

    /* The journal's thread's. */
    uint64_t last, offset, published_offset;
    bool unpublished;
    weft_buf pack;

    pthread_mutex_t trim_lock; /* Over the rest. Taken before `shared.lock`. */
    uint64_t trimmed_offset, first_segment;
} cluster_log;

struct log_set {
    const metadata *meta;
    lease *lease;
    pthread_mutex_t open_lock;
    _Atomic(cluster_log *) first; /* The list only grows, so it is walked without the lock. */
};

log_set *log_set_new(const metadata *meta, lease *fence) {
    log_set *set = WEFT_NEW(log_set, 1);
    *set = (log_set){meta, fence, PTHREAD_MUTEX_INITIALIZER};
    return set;
}

static uint64_t segment_of(uint64_t number) {
    return (number - 1) / SEGMENT_ENTRIES;
}

static meta_partition segment_place(const cluster_log *self, uint64_t segment, weft_arena *arena) {
    weft_buf part = {0};
    weft_buf_add(&part, weft_buf_bytes(&self->name));
    weft_buf_add_int(&part, (int64_t)segment, 8);
    return (meta_partition){"log", weft_arena_take(arena, &part)};
}

static weft_bytes numbers_record(const uint64_t *numbers, size_t count, weft_arena *arena) {
    weft_buf out = {0};
    weft_buf_add_int(&out, RECORD_VERSION, 1);
    for (size_t i = 0; i < count; i++)
        weft_buf_add_int(&out, (int64_t)numbers[i], 8);
    return weft_arena_take(arena, &out);
}

/* Leaves `numbers` as they are if there is no record. */
static weft_status read_numbers(const cluster_log *self, meta_partition place, uint64_t *numbers,
                                size_t count, weft_arena *arena, weft_error *error) {
    weft_bytes value;
    WEFT_TRY(self->meta->get(&place, 1, weft_buf_bytes(&self->name), &value, arena, error));
    if (!value.data)
        return WEFT_OK;
    weft_reader reader = record_reader(value);
    for (size_t i = 0; i < count; i++)
        numbers[i] = (uint64_t)weft_read_int(&reader, 8);
    return record_check(&reader, "the extent of a log", error);
}

enum { HEAD_LAST, HEAD_OFFSET, HEAD_FIELDS };
enum { TAIL_EPOCH, TAIL_ACKNOWLEDGED, TAIL_OFFSET, TAIL_FIRST_SEGMENT, TAIL_FIELDS };

static weft_status write_tail(const cluster_log *self, const uint64_t tail[TAIL_FIELDS], weft_arena *arena,
                              weft_error *error) {
    return metadata_put(self->meta, self->lease, tails, weft_buf_bytes(&self->name),
                        numbers_record(tail, TAIL_FIELDS, arena), error);
}

static weft_status load(cluster_log *self, weft_arena *arena, weft_error *error) {
    uint64_t head[HEAD_FIELDS] = {0}, tail[TAIL_FIELDS] = {0};
    WEFT_TRY(read_numbers(self, heads, head, HEAD_FIELDS, arena, error));
    WEFT_TRY(read_numbers(self, tails, tail, TAIL_FIELDS, arena, error));
    if (!tail[TAIL_EPOCH]) {
        tail[TAIL_EPOCH] = (uint64_t)clock_timestamp();
        WEFT_TRY(write_tail(self, tail, arena, error));
    }
    self->last = head[HEAD_LAST];
    self->offset = self->published_offset = head[HEAD_OFFSET];
    self->trimmed_offset = tail[TAIL_OFFSET];
    self->first_segment = tail[TAIL_FIRST_SEGMENT];
    pthread_mutex_lock(&self->shared.lock);
    self->shared.extent = (weft_log_extent){tail[TAIL_EPOCH], tail[TAIL_ACKNOWLEDGED], self->last, self->last,
                                            self->offset - self->trimmed_offset};
    pthread_mutex_unlock(&self->shared.lock);
    self->term = lease_term(self->lease);
    return WEFT_OK;
}

weft_status logs_open(log_set *set, weft_bytes name, engine_log **log, weft_error *error) {
    pthread_mutex_lock(&set->open_lock);
    cluster_log *self = set->first;
    while (self && !weft_bytes_equal(weft_buf_bytes(&self->name), name))
        self = self->next;
    if (!self) {
        self = WEFT_NEW(cluster_log, 1);
        *self = (cluster_log){.meta = set->meta, .lease = set->lease, .trim_lock = PTHREAD_MUTEX_INITIALIZER};
        log_init(&self->shared, (weft_log_extent){0});
        weft_buf_add(&self->name, name);
        self->next = set->first;
        set->first = self;
    }
    weft_arena arena = {0};
    weft_status status = self->term == lease_term(self->lease) ? WEFT_OK : load(self, &arena, error);
    weft_arena_free(&arena);
    pthread_mutex_unlock(&set->open_lock);
    *log = &self->shared;
    return status;
}

void log_set_free(log_set *set) {
    for (cluster_log *self = set->first; self; self = set->first) {
        set->first = self->next;
        weft_buf_free(&self->name);
        free(self);
    }
    free(set);
}

/* A pack that is too long for one record goes on in pieces, whose keys follow those of all packs. */
static weft_bytes piece_key(weft_bytes pack_key, size_t index, weft_arena *arena) {
    weft_buf key = {0};
    weft_buf_add_int(&key, PIECE_KEY, 1);
    weft_buf_add(&key, pack_key);
    weft_buf_add_int(&key, (int64_t)index, 4);
    return weft_arena_take(arena, &key);
}

static void seal_pack(cluster_log *self, row_list *rows, weft_arena *arena) {
    if (!self->pack.len)
        return;
    meta_partition place = segment_place(self, segment_of(self->last), arena);
    weft_bytes key = weft_arena_int(arena, (int64_t)self->last, 8);
    weft_reader pack = {weft_arena_take(arena, &self->pack)};
    for (size_t i = 0; pack.rest.len; i++) {
        weft_bytes piece = weft_read(&pack, pack.rest.len < PIECE_BYTES ? pack.rest.len : PIECE_BYTES);
        row_list_add(rows, metadata_row(place, i ? piece_key(key, i, arena) : key, piece, arena), arena);
    }
}

static weft_status join_pieces(const cluster_log *self, meta_partition place, weft_pair *pack,
                               weft_arena *arena, weft_error *error) {
    if (pack->value.len < PIECE_BYTES)
        return WEFT_OK;
    weft_buf whole = {0};
    weft_status status = WEFT_OK;
    weft_bytes piece = pack->value;
    for (size_t i = 1; status == WEFT_OK && piece.data; i++) {
        weft_buf_add(&whole, piece);
        status = self->meta->get(&place, 1, piece_key(pack->key, i, arena), &piece, arena, error);
    }
    pack->value = weft_arena_take(arena, &whole);
    return status;
}

void logs_append(engine_log *log, weft_bytes data, row_list *rows, weft_arena *arena) {
    cluster_log *self = (cluster_log *)log;
    if (self->last % SEGMENT_ENTRIES == 0 || self->pack.len + data.len > PACK_BYTES)
        seal_pack(self, rows, arena);
    if (!self->pack.len)
        weft_buf_add(&self->pack, numbers_record((uint64_t[]){self->last + 1, self->offset}, 2, arena));
    weft_buf_add_int(&self->pack, clock_microseconds(), 8);
    weft_buf_add_value(&self->pack, data);
    self->last++;
    self->offset += data.len;
}

void logs_seal(log_set *set, row_list *rows, weft_arena *arena) {
    for (cluster_log *self = set->first; self; self = self->next) {
        self->unpublished = self->pack.len > 0;
        if (!self->unpublished)
            continue;
        seal_pack(self, rows, arena);
        weft_bytes head = numbers_record((uint64_t[]){self->last, self->offset}, HEAD_FIELDS, arena);
        row_list_add(rows, metadata_row(heads, weft_buf_bytes(&self->name), head, arena), arena);
    }
}

void logs_publish(log_set *set) {
    for (cluster_log *self = set->first; self; self = self->next) {
        if (!self->unpublished)
            continue;
        log_committed(&self->shared, self->last, self->offset - self->published_offset);
        self->published_offset = self->offset;
        log_published(&self->shared, self->last);
    }
}

/* Entries that are being read: those up to `through`, within the limits. */
typedef struct entry_batch {
    uint64_t after, through; /* `after` moves on with each entry... */
    uint64_t offset;         /* ...and this is its offset. */
    size_t byte_limit, bytes;
    weft_entry *entries;
    size_t count;
} entry_batch;

static bool is_full(const entry_batch *self) {
    return self->after >= self->through || (self->count && self->bytes >= self->byte_limit);
}

static weft_status unpack(weft_bytes pack, entry_batch *into, weft_arena *arena, weft_error *error) {
    weft_reader reader = record_reader(pack);
    uint64_t number = (uint64_t)weft_read_int(&reader, 8), offset = (uint64_t)weft_read_int(&reader, 8);
    for (; reader.rest.len && !reader.failed && !is_full(into); number++) {
        int64_t time = weft_read_int(&reader, 8);
        weft_bytes data = weft_read_value(&reader);
        offset += data.len;
        if (number != into->after + 1)
            continue;
        WEFT_ARENA_PUSH(arena, into->entries, into->count, (weft_entry){number, time, data});
        into->after = number;
        into->offset = offset;
        into->bytes += data.len;
    }
    return record_check(&reader, "an entry of a log", error);
}

static weft_status gather(const cluster_log *self, entry_batch *into, weft_arena *arena, weft_error *error) {
    while (!is_full(into)) {
        uint64_t next = into->after + 1, wanted = into->through - into->after;
        weft_pair *packs = NULL;
        size_t count = 0;
        meta_partition place = segment_place(self, segment_of(next), arena);
        WEFT_TRY(self->meta->scan(
            place, weft_arena_int(arena, (int64_t)next, 8), weft_arena_int(arena, PIECE_KEY, 1),
            wanted < PACKS_PER_READ ? wanted : PACKS_PER_READ, &packs, &count, arena, error));
        for (size_t i = 0; i < count && !is_full(into); i++) {
            WEFT_TRY(join_pieces(self, place, &packs[i], arena, error));
            WEFT_TRY(unpack(packs[i].value, into, arena, error));
        }
        if (into->after < next)
            return weft_fail(error, WEFT_FAILED, "entry %" PRIu64 " of a log is missing from %s", next,
                             metadata_table()->full_name);
    }
    return WEFT_OK;
}

weft_status logs_read(engine_log *log, uint64_t after, size_t limit, size_t byte_limit, weft_entry **entries,
                      size_t *count, weft_arena *arena, weft_error *error) {
    weft_log_extent extent = log_extent(log);
    after = after > extent.acknowledged ? after : extent.acknowledged;
    bool all = after >= extent.durable || extent.durable - after <= limit;
    entry_batch found = {after, all ? extent.durable : after + limit, .byte_limit = byte_limit};
    weft_status status = gather((cluster_log *)log, &found, arena, error);
    if (status != WEFT_OK && log_extent(log).acknowledged > found.after) /* Trimmed meanwhile. */
        return logs_read(log, after, limit, byte_limit, entries, count, arena, error);
    *entries = found.entries;
    *count = found.count;
    return status;
}

/* The tail is written first, so that no entry above it is ever missing. */
static weft_status trim(cluster_log *self, uint64_t through, weft_arena *arena, weft_error *error) {
    weft_log_extent extent = log_extent(&self->shared);
    through = through < extent.durable ? through : extent.durable;
    if (through <= extent.acknowledged)
        return WEFT_OK;
    entry_batch last = {through - 1, through};
    WEFT_TRY(gather(self, &last, arena, error));
    WEFT_TRY(write_tail(self, (uint64_t[]){extent.epoch, through, last.offset, self->first_segment}, arena,
                        error));
    log_trimmed(&self->shared, through, last.offset - self->trimmed_offset);
    self->trimmed_offset = last.offset;
    for (; self->first_segment < segment_of(through + 1); self->first_segment++)
        WEFT_TRY(self->meta->drop(self->lease, segment_place(self, self->first_segment, arena), error));
    return WEFT_OK;
}

weft_status logs_trim(engine_log *log, uint64_t through, weft_error *error) {
    cluster_log *self = (cluster_log *)log;
    weft_arena arena = {0};
    pthread_mutex_lock(&self->trim_lock);
    weft_status status = trim(self, through, &arena, error);
    pthread_mutex_unlock(&self->trim_lock);
    weft_arena_free(&arena);
    return status;
}

weft_status logs_scrub(log_set *set, weft_arena *arena, weft_error *error) {
    for (cluster_log *self = set->first; self; self = self->next)
        if (self->term == lease_term(self->lease) && self->last &&
            log_extent(&self->shared).acknowledged == self->last)
            WEFT_TRY(
                self->meta->drop(self->lease, segment_place(self, segment_of(self->last), arena), error));
    return WEFT_OK;
}
