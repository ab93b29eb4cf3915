#include "host/engine/embedded/embedded.h"

#include "host/engine/embedded/background.h"
#include "host/engine/embedded/clock_record.h"
#include "host/engine/embedded/definitions.h"
#include "host/engine/embedded/files/survey.h"
#include "host/engine/embedded/group.h"
#include "host/engine/embedded/logs.h"
#include "host/engine/embedded/read.h"
#include "host/engine/embedded/reclaim.h"
#include "host/engine/embedded/recovery.h"
#include "host/engine/embedded/schema_copy.h"
#include "host/engine/embedded/stamp.h"
#include "host/engine/embedded/wal.h"
#include "host/engine/embedded/wide_deletes.h"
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

static weft_status next_background_write(engine *base, bool unfinished, engine_write *write,
                                         weft_arena *arena, weft_error *error) {
    weft_status status = database_enter((embedded *)base, error);
    status =
        status == WEFT_OK ? embedded_next_background_write(base, unfinished, write, arena, error) : status;
    database_leave((embedded *)base);
    return status;
}

/* RocksDB gives no result for this. A failure shows as one of its background work. */
static weft_status compact_family(embedded *self, family where, weft_error *error) {
    uint64_t known = atomic_load(&self->background_errors);
    WEFT_TRY(database_flush(self, where, true, error));
    rocksdb_compact_range_cf(self->db, self->families[where], NULL, 0, NULL, 0);
    WEFT_TRY(recovery_look(self, error));
    return atomic_load(&self->background_errors) == known ? WEFT_OK
                                                          : health_report(&self->health, true, error);
}

static weft_status compact(engine *base, weft_error *error) {
    embedded *self = (embedded *)base;
    WEFT_TRY(health_report(&self->health, false, error));
    weft_status status = database_enter(self, error);
    for (family each = 0; status == WEFT_OK && each < FAMILY_COUNT; each++)
        status = compact_family(self, each, error);
    database_leave(self);
    recovery_attempt(self);
    return status;
}

static weft_status health(engine *base, weft_error *error) {
    return health_report(&((embedded *)base)->health, true, error);
}

static weft_status finish(engine *base, weft_error *error) {
    embedded *self = (embedded *)base;
    reclaim_stop(self);
    recovery_stop(self);
    (void)recovery_look(self, error);
    recovery_attempt(self);
    WEFT_TRY(embedded_flush(base, error));
    WEFT_TRY(database_flush_all(self, true, error));
    WEFT_TRY(wal_note_files(self, error));
    (void)stamp_renew(&self->directory, &(weft_error){0}); /* The former one is still true. */
    return health_report(&self->health, false, error);
}

static void close_engine(engine *base) {
    embedded *self = (embedded *)base;
    reclaim_stop(self);
    recovery_stop(self);
    logs_free(self);
    database_free(self);
}

static const engine_ops ops = {
    .read = embedded_read,
    .write = embedded_write,
    .commit_pending = embedded_commit_pending,
    .flush = embedded_flush,
    .snapshot = embedded_snapshot_of,
    .release_snapshot = embedded_release_snapshot,
    .has_leftovers = snapshot_has_wide_deletes,
    .change_schema = embedded_change_schema,
    .read_state = read_state,
    .open_log = embedded_open_log,
    .read_log = embedded_read_log,
    .trim_log = embedded_trim_log,
    .next_background_write = next_background_write,
    .backup = embedded_backup,
    .compact = compact,
    .health = health,
    .finish = finish,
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

static weft_status load_salvage_time(embedded *self, weft_arena *arena, weft_error *error) {
    weft_bytes key = weft_arena_int(arena, TAG_SALVAGED, 1), stored;
    WEFT_TRY(fetch_values(self, NULL, FAMILY_META, &key, &stored, 1, arena, error));
    self->base.salvaged_at = weft_bytes_int(stored);
    return WEFT_OK;
}

/* A crash may have cut an earlier attempt short. Nothing had been served then. */
static weft_status create_database(embedded *self, weft_error *error) {
    char *message = NULL;
    rocksdb_options_t *options = rocksdb_options_create();
    rocksdb_destroy_db(options, self->path, &message);
    rocksdb_options_destroy(options);
    WEFT_TRY(database_check(message, "remove a database that was never finished", error));
    return database_connect(self, DATABASE_CREATE, error);
}

static weft_status open_database(embedded *self, survey *found, weft_error *error) {
    if (!self->directory.is_new)
        survey_take(found, self->folder, &self->directory, false);
    if (found->flaw_count)
        return weft_fail(error, WEFT_FAILED, "%s%s; nothing was changed: %s", found->flaws->text,
                         found->flaw_count > 1 ? ", and there is more" : "",
                         found->flaws->may_pass ? "mend that, and start again" : DAMAGE_ADVICE);
    WEFT_TRY(directory_prepare(&self->directory, error));
    /* The label comes first, so that an earlier release never meets what it cannot read. */
    if (self->directory.is_older)
        WEFT_TRY(directory_label(&self->directory, error));
    WEFT_TRY(self->directory.is_new ? create_database(self, error)
                                    : database_connect(self, DATABASE_WRITE, error));
    self->sequence = rocksdb_get_latest_sequence_number(self->db);
    self->wal.record = found->synced;
    return wal_open(&self->wal, &self->directory, self->path, error);
}

static weft_status load(embedded *self, survey *found, weft_error *error) {
    data_directory *directory = &self->directory;
    catalog_set_partitioner(directory->partitioner);
    WEFT_TRY(open_database(self, found, error));
    WEFT_TRY(load_host_id(self, &found->arena, error));
    self->base.directory_id =
        weft_bytes_hash(weft_bytes_of(self->base.host_id, sizeof self->base.host_id), 0);
    WEFT_TRY(load_salvage_time(self, &found->arena, error));
    WEFT_TRY(clock_record_load(self, error));
    WEFT_TRY(definitions_load(self, error));
    WEFT_TRY(logs_load(self, directory->restored || stamp_shows_copy(directory), error));
    WEFT_TRY(embedded_flush(&self->base, error));
    WEFT_TRY(wal_note_files(self, error));
    WEFT_TRY(stamp_renew(directory, error)); /* Only now that the new epochs are on disk. */
    (void)schema_copy_write(self, directory);
    if (directory->restored || !directory->has_synced) {
        directory->restored = false;
        directory->has_synced = true;
        WEFT_TRY(directory_label(directory, error));
    }
    recovery_start(self, found->tables, found->table_count);
    return reclaim_start(self, error);
}

static weft_status open_engine(const embedded_options *options, engine **opened, weft_error *error) {
    data_directory directory;
    WEFT_TRY(directory_open(options->path, options->partitioner, &directory, error));
    embedded *self = database_new(options->path, directory, options->cache_bytes);
    self->base = (engine){.ops = &ops, .spread = 1, .keeps_cells = true};

    survey found = {0};
    weft_status status = load(self, &found, error);
    survey_free(&found);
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
