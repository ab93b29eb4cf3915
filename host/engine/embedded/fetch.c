#include "host/engine/embedded/fetch.h"

#include "host/engine/embedded/group.h"
#include "host/engine/embedded/wide_deletes.h"

struct snapshot {
    const rocksdb_snapshot_t *taken; /* NULL once the database that it was of has been closed. */
    rocksdb_readoptions_t *options;
    uint64_t horizon; /* It shows at least the groups up to this. */
    bool has_wide_deletes;
    LIST_ENTRY(snapshot) link;
};

void *embedded_snapshot(engine *base) {
    embedded *self = (embedded *)base;
    snapshot *made = WEFT_NEW(snapshot, 1);
    uint64_t mark = wide_deletes_mark();
    made->horizon = atomic_load(&self->ended);
    made->options = database_point_options();
    weft_error met_again;
    if (database_enter(self, &met_again) == WEFT_OK) {
        made->taken = rocksdb_create_snapshot(self->db);
        rocksdb_readoptions_set_snapshot(made->options, made->taken);
        pthread_mutex_lock(&self->snapshot_lock);
        LIST_INSERT_HEAD(&self->snapshots, made, link);
        pthread_mutex_unlock(&self->snapshot_lock);
    }
    database_leave(self);
    made->has_wide_deletes = wide_deletes_since(mark);
    return made;
}

bool snapshot_has_wide_deletes(const void *taken) {
    const snapshot *moment = taken;
    return moment->has_wide_deletes;
}

static void revoke_snapshot(embedded *self, snapshot *moment) {
    pthread_mutex_lock(&self->snapshot_lock);
    LIST_REMOVE(moment, link);
    pthread_mutex_unlock(&self->snapshot_lock);
    rocksdb_release_snapshot(self->db, moment->taken);
    moment->taken = NULL;
}

void embedded_release_snapshot(engine *base, void *taken) {
    embedded *self = (embedded *)base;
    snapshot *done = taken;
    weft_error ignored;
    if (database_enter(self, &ignored) == WEFT_OK && done->taken)
        revoke_snapshot(self, done);
    database_leave(self);
    rocksdb_readoptions_destroy(done->options);
    free(done);
}

void snapshots_revoke(embedded *self) {
    while (!LIST_EMPTY(&self->snapshots))
        revoke_snapshot(self, LIST_FIRST(&self->snapshots));
}

/* As database_enter. */
static weft_status enter_at(embedded *self, const snapshot *moment, weft_error *error) {
    WEFT_TRY(database_enter(self, error));
    if (moment && !moment->taken)
        return weft_fail(error, WEFT_UNAVAILABLE,
                         "storage recovered from a failure during this read: try again");
    return WEFT_OK;
}

static weft_status read_failed(embedded *self, char *message, weft_error *error) {
    (void)database_check(message, "read", error);
    return health_note(&self->health, error);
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
            status = read_failed(self, messages[i], error);
        if (found[i])
            rocksdb_pinnableslice_destroy(found[i]);
    }
    return status;
}

weft_status fetch_values(embedded *self, const snapshot *moment, family where, const weft_bytes *keys,
                         weft_bytes *values, size_t count, weft_arena *arena, weft_error *error) {
    misses wanted = {WEFT_ARENA_NEW(arena, const char *, count), WEFT_ARENA_NEW(arena, size_t, count),
                     WEFT_ARENA_NEW(arena, weft_bytes *, count)};
    uint64_t horizon = moment ? moment->horizon : atomic_load(&self->ended);
    bool cached = family_is_cached(where);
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
        group_commit_now(self);
    weft_status status = enter_at(self, moment, error);
    if (status == WEFT_OK)
        status = ask_database(self, moment ? moment->options : self->latest, where, &wanted, arena, error);
    database_leave(self);
    WEFT_TRY(status);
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
    if (!moment && !(flags & SCAN_COMMITTED))
        group_commit_now(self);
    each.entered = self;
    each.moment = moment;
    each.horizon = moment ? moment->horizon : atomic_load(&self->ended);
    weft_error met_again;
    if (enter_at(self, moment, &met_again) != WEFT_OK)
        return each;
    each.options = rocksdb_readoptions_create();
    if (moment)
        rocksdb_readoptions_set_snapshot(each.options, moment->taken);
    rocksdb_readoptions_set_fill_cache(each.options, !(flags & SCAN_ONCE));
    rocksdb_readoptions_set_iterate_lower_bound(each.options, (const char *)first.data, first.len);
    rocksdb_readoptions_set_iterate_upper_bound(each.options, (const char *)end.data, end.len);
    each.iterator = rocksdb_create_iterator_cf(self->db, each.options, self->families[where]);
    return each;
}

bool scan_has_failed(const scan *each) {
    char *message = NULL;
    rocksdb_iter_get_error(each->iterator, &message);
    bool failed = message;
    rocksdb_free(message);
    return failed;
}

void scan_move(scan *each, weft_bytes first, weft_bytes end) {
    rocksdb_readoptions_set_iterate_lower_bound(each->options, (const char *)first.data, first.len);
    rocksdb_readoptions_set_iterate_upper_bound(each->options, (const char *)end.data, end.len);
    each->first = first;
    each->begun = false;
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
    embedded *self = each->entered;
    if (!self)
        return status;
    char *message = NULL;
    if (each->iterator) {
        if (status == WEFT_OK)
            rocksdb_iter_get_error(each->iterator, &message);
        rocksdb_iter_destroy(each->iterator);
        rocksdb_readoptions_destroy(each->options);
    } else if (status == WEFT_OK) {
        status = enter_at(self, each->moment, error);
        database_leave(self);
    }
    database_leave(self);
    return message ? read_failed(self, message, error) : status;
}
