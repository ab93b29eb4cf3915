/* Each shard writes records round a ring, over its oldest ones, and finds them through a hash table
 * whose buckets are one cache line. Nothing is allocated, and nothing need be done to evict. */
#include "host/engine/embedded/row_cache.h"

#include <pthread.h>
#include <stdatomic.h>

enum { SHARDS = 64, WAYS = 7, BYTES_PER_BUCKET = 640, SMALLEST_SHARD = 4096, UNIT = 8, PLACE_BITS = 48 };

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
    uint64_t *ring;
    uint64_t head; /* A place counts the units before it, on every lap. */
} shard;

struct row_cache {
    size_t bucket_count, ring_units; /* Of each shard. */
    _Atomic uint64_t floor;          /* What was written up to this group does not count. */
    shard shards[SHARDS];
};

/* A key's bucket, with its shard locked, and the slot that has its record or else can best take one. */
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
    cache->ring_units = (share - cache->bucket_count * sizeof(bucket)) / UNIT;
    for (shard *each = cache->shards; each < cache->shards + SHARDS; each++) {
        pthread_mutex_init(&each->lock, NULL);
        each->buckets = WEFT_NEW(bucket, cache->bucket_count);
        each->ring = weft_allocated(malloc(cache->ring_units * UNIT));
        each->head = 2 * cache->ring_units; /* So that an empty slot, at place 0, is long overwritten. */
    }
    return cache;
}

void row_cache_free(row_cache *cache) {
    for (size_t i = 0; cache && i < SHARDS; i++) {
        free(cache->shards[i].buckets);
        free(cache->shards[i].ring);
    }
    free(cache);
}

static uint64_t place_of(uint64_t slot) {
    return slot & (((uint64_t)1 << PLACE_BITS) - 1);
}

static size_t units_for(size_t key_len, size_t value_len) {
    return (sizeof(record) + key_len + value_len + UNIT - 1) / UNIT;
}

static lookup lock_and_look(row_cache *cache, weft_bytes key) {
    uint64_t hash = weft_bytes_hash(key, 0);
    lookup at = {.shard = &cache->shards[hash % SHARDS], .tag = hash - place_of(hash)};
    at.bucket = &at.shard->buckets[place_of(hash) / SHARDS % cache->bucket_count];
    at.slot = at.bucket->slots;
    pthread_mutex_lock(&at.shard->lock);
    for (uint64_t *slot = at.bucket->slots; !at.found && slot < at.bucket->slots + WAYS; slot++) {
        uint64_t place = place_of(*slot);
        if (*slot - place == at.tag && at.shard->head - place <= cache->ring_units) {
            record *candidate = (record *)&at.shard->ring[place % cache->ring_units];
            if (weft_bytes_equal(key, weft_bytes_of(candidate->bytes, candidate->key_len)))
                at.found = candidate;
        }
        if (at.found || place < place_of(*at.slot))
            at.slot = slot;
    }
    return at;
}

static record *take_room(const row_cache *cache, const lookup *at, size_t units) {
    size_t left = cache->ring_units - at->shard->head % cache->ring_units;
    uint64_t place = at->shard->head + (units > left ? left : 0);
    at->shard->head = place + units;
    *at->slot = at->tag | place;
    return (record *)&at->shard->ring[place % cache->ring_units];
}

static void keep(const row_cache *cache, const lookup *at, weft_bytes key, weft_bytes value, uint64_t group,
                 bool filled) {
    size_t units = units_for(key.len, value.len);
    if (!value.data || units > cache->ring_units / 16) { /* So large a row would push out too many. */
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

cache_answer row_cache_find(row_cache *cache, weft_bytes key, uint64_t horizon, weft_bytes *value,
                            weft_arena *arena) {
    lookup at = lock_and_look(cache, key);
    cache_answer answer = at.bucket->written > horizon ? CACHE_BUSY : CACHE_MISS;
    if (at.found && at.found->group <= horizon &&
        (uint64_t)at.found->group + at.found->filled > atomic_load(&cache->floor)) {
        *value = weft_arena_copy(arena, weft_bytes_of(at.found->bytes + key.len, at.found->value_len));
        answer = CACHE_HIT;
    }
    pthread_mutex_unlock(&at.shard->lock);
    return answer;
}

void row_cache_fill(row_cache *cache, weft_bytes key, weft_bytes value, uint64_t horizon) {
    lookup at = lock_and_look(cache, key);
    if (at.bucket->written <= horizon)
        keep(cache, &at, key, value, horizon, true);
    pthread_mutex_unlock(&at.shard->lock);
}

void row_cache_write(row_cache *cache, weft_bytes key, weft_bytes value, uint64_t group) {
    lookup at = lock_and_look(cache, key);
    at.bucket->written = group;
    keep(cache, &at, key, value, group, false);
    pthread_mutex_unlock(&at.shard->lock);
}

void row_cache_forget_through(row_cache *cache, uint64_t group) {
    atomic_store(&cache->floor, group);
}
