#include "host/engine/embedded/embedded.h"

#include "host/engine/embedded/chores.h"
#include "host/engine/embedded/definitions.h"
#include "host/engine/embedded/group.h"
#include "host/engine/embedded/logs.h"
#include "host/engine/embedded/read.h"
#include "host/engine/embedded/write.h"
#include "host/model/catalog.h"
#include "host/model/clock.h"

static weft_bytes tagged_key(weft_bytes key, weft_arena *arena) {
    weft_buf tagged = {0};
    weft_buf_add_int(&tagged, TAG_STATE, 1);
    weft_buf_add(&tagged, key);
    return weft_arena_take(arena, &tagged);
}

static weft_status read_state(engine *base, weft_bytes first, weft_bytes end, size_t limit, weft_pair **pairs,
                              size_t *count, weft_arena *arena, weft_error *error) {
    *pairs = NULL;
    *count = 0;
    scan each =
        scan_begin((embedded *)base, FAMILY_META, NULL, tagged_key(first, arena), tagged_key(end, arena), 0);
    while (*count < limit && scan_next(&each)) {
        weft_bytes key = weft_arena_copy(arena, weft_bytes_of(each.key.data + 1, each.key.len - 1));
        WEFT_ARENA_PUSH(arena, *pairs, *count, (weft_pair){key, weft_arena_copy(arena, each.value)});
    }
    return scan_end(&each, WEFT_OK, error);
}

static const char *database_path(const char *folder, weft_arena *arena) {
    return weft_arena_printf(arena, "%s/db", folder);
}

static weft_status checkpoint(embedded *self, const char *folder, weft_error *error) {
    weft_arena arena = {0};
    char *message = NULL;
    rocksdb_checkpoint_t *maker = rocksdb_checkpoint_object_create(self->db, &message);
    if (maker) {
        rocksdb_checkpoint_create(maker, database_path(folder, &arena), 0, &message);
        rocksdb_checkpoint_object_destroy(maker);
    }
    weft_arena_free(&arena);
    return database_check(message, "copy the database", error);
}

/* The label goes last, so that a backup which was cut short is refused and never taken for empty. */
static weft_status backup(engine *base, const char *folder, weft_error *error) {
    embedded *self = (embedded *)base;
    data_directory copy = {.partitioner = self->directory.partitioner, .restored = true};
    weft_status status = directory_make(folder, &copy, error);
    if (status == WEFT_OK) {
        status = checkpoint(self, folder, error);
        status = status == WEFT_OK ? directory_label(&copy, error) : status;
        directory_close(&copy);
    }
    return status == WEFT_OK ? status : weft_fail(error, status, "backup to %s: %s", folder, error->message);
}

static void compact(engine *base) {
    embedded *self = (embedded *)base;
    for (size_t i = 0; i < FAMILY_COUNT; i++)
        rocksdb_compact_range_cf(self->db, self->families[i], NULL, 0, NULL, 0);
}

static void close_engine(engine *base) {
    embedded *self = (embedded *)base;
    database_close(self);
    logs_free(self);
    directory_close(&self->directory);
    weft_buf_free(&self->expiry_cursor);
    free(self);
}

static const engine_ops ops = {
    .read = embedded_read,
    .write = embedded_write,
    .settle = embedded_settle,
    .flush = embedded_flush,
    .snapshot = embedded_snapshot,
    .release_snapshot = embedded_release_snapshot,
    .change_schema = embedded_change_schema,
    .read_state = read_state,
    .open_log = embedded_open_log,
    .read_log = embedded_read_log,
    .trim_log = embedded_trim_log,
    .next_chore = embedded_next_chore,
    .backup = backup,
    .compact = compact,
    .close = close_engine,
};

static weft_status load_host_id(embedded *self, weft_arena *arena, weft_error *error) {
    weft_bytes key = weft_arena_int(arena, TAG_HOST_ID, 1), stored;
    WEFT_TRY(fetch_values(self, NULL, FAMILY_META, &key, &stored, 1, arena, error));
    if (stored.data && stored.len == sizeof self->base.host_id) {
        memcpy(self->base.host_id, stored.data, stored.len);
        return WEFT_OK;
    }
    random_uuid(self->base.host_id);
    write_batch batch = {0};
    batch_put(&batch, FAMILY_META, key, weft_bytes_of(self->base.host_id, sizeof self->base.host_id));
    return group_commit(self, &batch, error);
}

static weft_status load(embedded *self, const embedded_options *options, weft_arena *arena,
                        weft_error *error) {
    catalog_set_partitioner(self->directory.partitioner);
    WEFT_TRY(database_open(self, database_path(options->path, arena), options->cache_bytes, error));
    WEFT_TRY(load_host_id(self, arena, error));
    WEFT_TRY(definitions_load(self, error));
    WEFT_TRY(logs_load(self, self->directory.restored, error));
    WEFT_TRY(embedded_flush(&self->base, error));
    if (!self->directory.restored)
        return WEFT_OK;
    self->directory.restored = false;
    return directory_label(&self->directory, error);
}

static weft_status open_engine(const embedded_options *options, engine **opened, weft_error *error) {
    data_directory directory;
    WEFT_TRY(directory_open(options->path, options->partitioner, &directory, error));
    embedded *self = WEFT_NEW(embedded, 1);
    self->base = (engine){.ops = &ops, .spread = 1};
    self->directory = directory;
    pthread_mutex_init(&self->commit_lock, NULL);
    pthread_mutex_init(&self->join_lock, NULL);
    pthread_mutex_init(&self->open_log_lock, NULL);
    pthread_mutex_init(&self->wal.lock, NULL);

    weft_arena arena = {0};
    weft_status status = load(self, options, &arena, error);
    weft_arena_free(&arena);
    if (status == WEFT_OK)
        *opened = &self->base;
    else
        close_engine(&self->base);
    return status;
}

weft_status embedded_open(const embedded_options *options, engine **opened, weft_error *error) {
    weft_status status = open_engine(options, opened, error);
    return status == WEFT_OK
               ? status
               : weft_fail(error, status, "data directory %s: %s", options->path, error->message);
}
