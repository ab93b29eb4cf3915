#include "host/engine/embedded/fetch.h"

#include "host/engine/embedded/group.h"

struct snapshot {
    const rocksdb_snapshot_t *taken;
    rocksdb_readoptions_t *options;
    uint64_t horizon; /* It shows at least the groups up to this. */
};

void *embedded_snapshot(engine *base) {
    embedded *self = (embedded *)base;
    snapshot *made = WEFT_NEW(snapshot, 1);
    made->horizon = atomic_load(&self->settled);
    made->taken = rocksdb_create_snapshot(self->db);
    made->options = database_point_options();
    rocksdb_readoptions_set_snapshot(made->options, made->taken);
    return made;
}

void embedded_release_snapshot(engine *base, void *taken) {
    snapshot *done = taken;
    rocksdb_readoptions_destroy(done->options);
    rocksdb_release_snapshot(((embedded *)base)->db, done->taken);
    free(done);
}

/* The keys that the cache did not have, as RocksDB takes them, and where their values go. */
typedef struct misses {
    const char **keys;
    size_t *lens;
    weft_bytes **values;
    size_t count;
} misses;

static weft_status ask_database(embedded *self, const rocksdb_readoptions_t *options, family where,
                                const misses *wanted, weft_arena *arena, weft_error *error) {
    rocksdb_pinnableslice_t **found = WEFT_ARENA_NEW(arena, rocksdb_pinnableslice_t *, wanted->count);
    char **messages = WEFT_ARENA_NEW(arena, char *, wanted->count);
    if (wanted->count == 1)
        *found = rocksdb_get_pinned_cf(self->db, options, self->families[where], *wanted->keys, *wanted->lens,
                                       messages);
    else
        rocksdb_batched_multi_get_cf(self->db, options, self->families[where], wanted->count, wanted->keys,
                                     wanted->lens, found, messages, false);

    weft_status status = WEFT_OK;
    for (size_t i = 0; i < wanted->count; i++) {
        weft_bytes value;
        value.data = (const uint8_t *)rocksdb_pinnableslice_value(found[i], &value.len);
        *wanted->values[i] = weft_arena_copy(arena, value);
        if (messages[i])
            status = database_check(messages[i], "read", error);
        if (found[i])
            rocksdb_pinnableslice_destroy(found[i]);
    }
    return status;
}

weft_status fetch_values(embedded *self, const snapshot *moment, family where, const weft_bytes *keys,
                         weft_bytes *values, size_t count, weft_arena *arena, weft_error *error) {
    misses wanted = {WEFT_ARENA_NEW(arena, const char *, count), WEFT_ARENA_NEW(arena, size_t, count),
                     WEFT_ARENA_NEW(arena, weft_bytes *, count)};
    uint64_t horizon = moment ? moment->horizon : atomic_load(&self->settled);
    bool cached = where == FAMILY_ROWS;
    bool busy = !cached || row_cache_find(self->cache, keys, values, count, horizon, arena);
    for (size_t i = 0; i < count; i++) {
        if (cached && values[i].data)
            continue;
        wanted.keys[wanted.count] = (const char *)keys[i].data;
        wanted.lens[wanted.count] = keys[i].len;
        wanted.values[wanted.count++] = &values[i];
    }
    if (!wanted.count)
        return WEFT_OK;
    if (busy && !moment)
        group_settle(self);
    WEFT_TRY(ask_database(self, moment ? moment->options : self->latest, where, &wanted, arena, error));
    for (size_t i = 0; cached && i < wanted.count; i++)
        if (wanted.values[i]->data)
            row_cache_fill(self->cache, keys[wanted.values[i] - values], *wanted.values[i], horizon);
    return WEFT_OK;
}

scan scan_begin(embedded *self, family where, const snapshot *moment, weft_bytes first, weft_bytes end,
                unsigned flags) {
    scan each = {.first = first, .flags = flags};
    if (weft_bytes_compare(first, end) >= 0)
        return each;
    if (!moment && !(flags & SCAN_SETTLED))
        group_settle(self);
    each.options = rocksdb_readoptions_create();
    if (moment)
        rocksdb_readoptions_set_snapshot(each.options, moment->taken);
    rocksdb_readoptions_set_fill_cache(each.options, !(flags & SCAN_ONCE));
    rocksdb_readoptions_set_iterate_lower_bound(each.options, (const char *)first.data, first.len);
    rocksdb_readoptions_set_iterate_upper_bound(each.options, (const char *)end.data, end.len);
    each.iterator = rocksdb_create_iterator_cf(self->db, each.options, self->families[where]);
    return each;
}

bool scan_next(scan *each) {
    if (!each->iterator)
        return false;
    if (each->flags & SCAN_REVERSE)
        (each->begun ? rocksdb_iter_prev : rocksdb_iter_seek_to_last)(each->iterator);
    else if (each->begun)
        rocksdb_iter_next(each->iterator);
    else
        rocksdb_iter_seek(each->iterator, (const char *)each->first.data, each->first.len);
    each->begun = true;
    if (!rocksdb_iter_valid(each->iterator))
        return false;
    each->key.data = (const uint8_t *)rocksdb_iter_key(each->iterator, &each->key.len);
    each->value.data = (const uint8_t *)rocksdb_iter_value(each->iterator, &each->value.len);
    return true;
}

weft_status scan_end(scan *each, weft_status status, weft_error *error) {
    if (!each->iterator)
        return status;
    char *message = NULL;
    if (status == WEFT_OK)
        rocksdb_iter_get_error(each->iterator, &message);
    rocksdb_iter_destroy(each->iterator);
    rocksdb_readoptions_destroy(each->options);
    return status == WEFT_OK ? database_check(message, "read", error) : status;
}
