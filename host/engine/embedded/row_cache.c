/* Each shard writes records round a ring, over its oldest ones, and finds them through a hash table
 * whose buckets are one cache line. Nothing is allocated, and nothing need be done to evict.
 *
 * The memory is in huge pages, since lookups are all over it. A ring is cut into arcs, and all shards have
 * their first arcs side by side, then their second: so a cache that holds little touches few pages. */
#include "host/engine/embedded/row_cache.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum {
    SHARDS = 64,
    SMALLEST_SHARD = 4096,
    ARCS = 16, /* Of a ring. A record lies within one. */
    WAYS = 7,
    BYTES_PER_BUCKET = 640, /* Of the cache's size. */
    UNIT = 8,               /* Bytes, in which the ring is measured. */
    PLACE_BITS = 48,
    PREFETCHED = 256, /* Bytes of a record. */
};

typedef struct record {
    uint64_t group : 63;
    uint64_t filled : 1; /* It was read after that group, and not written in it. */
    uint32_t key_len, value_len;
    uint8_t bytes[];
} record;

typedef struct bucket {
    uint64_t written;     /* The last group to write any key of this bucket, cached or not. */
    uint64_t slots[WAYS]; /* 16 bits of a key's hash, and its record's place. */
} bucket;

typedef struct shard {
    pthread_mutex_t lock; /* Nothing is locked after it. */
    bucket *buckets;
    uint64_t *first_arc;
    uint64_t head; /* A place counts the units before it, on every lap. */
} shard;

struct row_cache {
    bucket *buckets; /* Those of all shards, and then their rings. */
    size_t mapped;
    size_t bucket_count, ring_units, arc_units; /* Of each shard. */
    _Atomic uint64_t floor;                     /* What was written up to this group does not count. */
    shard shards[SHARDS];
};

/* A key's bucket and then, under the lock, the slot that has its record or else can best take one. */
typedef struct lookup {
    shard *shard;
    bucket *bucket;
    uint64_t tag, *slot;
    record *found;
} lookup;

row_cache *row_cache_new(size_t bytes) {
    row_cache *cache = WEFT_NEW(row_cache, 1);
    size_t share = bytes / SHARDS > SMALLEST_SHARD ? bytes / SHARDS : SMALLEST_SHARD;
    cache->bucket_count = share / BYTES_PER_BUCKET;
    cache->arc_units = (share - cache->bucket_count * sizeof(bucket)) / UNIT / ARCS;
    cache->ring_units = cache->arc_units * ARCS;

    /* Mapped, so that buckets begin on cache lines, and its pages are used only as it fills. */
    cache->mapped = SHARDS * share;
    void *memory = mmap(NULL, cache->mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cache->buckets = weft_allocated(memory == MAP_FAILED ? NULL : memory);
    (void)madvise(memory, cache->mapped, MADV_HUGEPAGE);
    uint64_t *rings = (uint64_t *)(cache->buckets + SHARDS * cache->bucket_count);
    for (shard *each = cache->shards; each < cache->shards + SHARDS; each++) {
        pthread_mutex_init(&each->lock, NULL);
        each->buckets = cache->buckets + (each - cache->shards) * cache->bucket_count;
        each->first_arc = rings + (each - cache->shards) * cache->arc_units;
        each->head = 2 * cache->ring_units; /* So that an empty slot, at place 0, is long overwritten. */
    }
    return cache;
}

void row_cache_free(row_cache *cache) {
    if (cache)
        munmap(cache->buckets, cache->mapped);
    free(cache);
}

static uint64_t place_of(uint64_t slot) {
    return slot & (((uint64_t)1 << PLACE_BITS) - 1);
}

static size_t units_for(size_t key_len, size_t value_len) {
    return (sizeof(record) + key_len + value_len + UNIT - 1) / UNIT;
}

static lookup locate(row_cache *cache, weft_bytes key) {
    uint64_t hash = weft_bytes_hash(key, 0);
    lookup at = {.shard = &cache->shards[hash % SHARDS], .tag = hash - place_of(hash)};
    at.bucket = &at.shard->buckets[place_of(hash) / SHARDS % cache->bucket_count];
    return at;
}

static record *record_at(const row_cache *cache, const shard *within, uint64_t place) {
    size_t arc = place / cache->arc_units % ARCS;
    return (record *)&within->first_arc[arc * SHARDS * cache->arc_units + place % cache->arc_units];
}

/* The record in a slot, if it may be the key's. */
static record *candidate_in(const row_cache *cache, const lookup *at, uint64_t slot) {
    uint64_t place = place_of(slot);
    bool likely = slot - place == at->tag && at->shard->head - place <= cache->ring_units;
    return likely ? record_at(cache, at->shard, place) : NULL;
}

static void lock_and_look(const row_cache *cache, lookup *at, weft_bytes key) {
    pthread_mutex_lock(&at->shard->lock);
    at->slot = at->bucket->slots;
    for (uint64_t *slot = at->slot; !at->found && slot < at->bucket->slots + WAYS; slot++) {
        record *candidate = candidate_in(cache, at, *slot);
        if (candidate && weft_bytes_equal(key, weft_bytes_of(candidate->bytes, candidate->key_len)))
            at->found = candidate;
        if (at->found || place_of(*slot) < place_of(*at->slot))
            at->slot = slot;
    }
}

static void prefetch_record(const row_cache *cache, const lookup *at) {
    pthread_mutex_lock(&at->shard->lock);
    for (size_t i = 0; i < WAYS; i++) {
        const char *candidate = (const char *)candidate_in(cache, at, at->bucket->slots[i]);
        for (size_t offset = 0; candidate && offset < PREFETCHED; offset += sizeof(bucket))
            __builtin_prefetch(candidate + offset);
    }
    pthread_mutex_unlock(&at->shard->lock);
}

static record *take_room(const row_cache *cache, const lookup *at, size_t units) {
    size_t left = cache->arc_units - at->shard->head % cache->arc_units;
    uint64_t place = at->shard->head + (units > left ? left : 0);
    at->shard->head = place + units;
    *at->slot = at->tag | place;
    return record_at(cache, at->shard, place);
}

static void keep(const row_cache *cache, const lookup *at, weft_bytes key, weft_bytes value, uint64_t group,
                 bool filled) {
    size_t units = units_for(key.len, value.len);
    if (!value.data || units > cache->arc_units) { /* So large a row would push out too many. */
        if (at->found)
            *at->slot = 0;
        return;
    }
    bool fits = at->found && units <= units_for(key.len, at->found->value_len);
    record *kept = fits ? at->found : take_room(cache, at, units);
    *kept = (record){group, filled, (uint32_t)key.len, (uint32_t)value.len};
    memcpy(kept->bytes, key.data, key.len);
    memcpy(kept->bytes + key.len, value.data, value.len);
}

static bool counts(const row_cache *cache, const record *found, uint64_t horizon) {
    uint64_t group = found->group;
    return group <= horizon && group + found->filled > atomic_load(&cache->floor);
}

/* In three passes, so that the keys wait for memory together and not in turn. */
bool row_cache_find(row_cache *cache, const weft_bytes *keys, weft_bytes *values, size_t count,
                    uint64_t horizon, weft_arena *arena) {
    lookup *all = weft_arena_alloc(arena, sizeof *all * count);
    for (size_t i = 0; i < count; i++) {
        all[i] = locate(cache, keys[i]);
        __builtin_prefetch(all[i].bucket);
    }
    for (size_t i = 0; count > 1 && i < count; i++)
        prefetch_record(cache, &all[i]);

    bool busy = false;
    for (size_t i = 0; i < count; i++) {
        lock_and_look(cache, &all[i], keys[i]);
        const record *found = all[i].found;
        values[i] = WEFT_NULL;
        if (found && counts(cache, found, horizon))
            values[i] =
                weft_arena_copy(arena, weft_bytes_of(found->bytes + found->key_len, found->value_len));
        else
            busy |= all[i].bucket->written > horizon;
        pthread_mutex_unlock(&all[i].shard->lock);
    }
    return busy;
}

void row_cache_fill(row_cache *cache, weft_bytes key, weft_bytes value, uint64_t horizon) {
    lookup at = locate(cache, key);
    lock_and_look(cache, &at, key);
    if (at.bucket->written <= horizon)
        keep(cache, &at, key, value, horizon, true);
    pthread_mutex_unlock(&at.shard->lock);
}

void row_cache_write(row_cache *cache, weft_bytes key, weft_bytes value, uint64_t group) {
    lookup at = locate(cache, key);
    lock_and_look(cache, &at, key);
    at.bucket->written = group;
    keep(cache, &at, key, value, group, false);
    pthread_mutex_unlock(&at.shard->lock);
}

void row_cache_forget_through(row_cache *cache, uint64_t group) {
    atomic_store(&cache->floor, group);
}
