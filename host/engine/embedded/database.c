#include "host/engine/embedded/database.h"

#include "host/engine/embedded/files/table_file.h"
#include "host/engine/embedded/purge.h"
#include "host/engine/embedded/wal.h"

#include <signal.h>
#include <sys/resource.h>

enum { MEGABYTE = 1 << 20, LOG_HEADER_ONLY = 5 };

/* RocksDB takes no fewer than the first, and the files that it is writing come on top. */
enum { FEWEST_OPEN_FILES = 20, MOST_OPEN_FILES = 512, FILES_BEING_WRITTEN = 16 };

weft_status database_check(char *message, const char *doing, weft_error *error) {
    if (!message)
        return WEFT_OK;
    weft_error_set(error, WEFT_FAILED, "cannot %s: %s", doing, message);
    rocksdb_free(message);
    return WEFT_FAILED;
}

/* Storage has a quarter of the process's descriptors, which clients cannot take. */
static int open_file_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur / 4 > MOST_OPEN_FILES + FILES_BEING_WRITTEN)
        return MOST_OPEN_FILES;
    int share = (int)limit.rlim_cur / 4 - FILES_BEING_WRITTEN;
    return share > FEWEST_OPEN_FILES ? share : FEWEST_OPEN_FILES;
}

static rocksdb_options_t *common_options(embedded *self, database_mode mode, bool filtered) {
    rocksdb_options_t *options = rocksdb_options_create();
    rocksdb_options_set_create_if_missing(options, mode == DATABASE_CREATE);
    rocksdb_options_set_create_missing_column_families(options, mode != DATABASE_READ);
    rocksdb_options_set_max_open_files(options, open_file_limit());
    rocksdb_options_set_max_manifest_file_size(options, (size_t)64 * MEGABYTE); /* A start reads it whole. */

    /* A compaction that meets a bad block stops the writes to every table. */
    rocksdb_options_set_disable_auto_compactions(options, atomic_load(&self->health.damaged));
    rocksdb_options_set_max_background_jobs(options, 3);
    rocksdb_options_set_level_compaction_dynamic_level_bytes(options, true);

    /* Nine tenths of the data is in the last level, and the rest is soon written again. */
    rocksdb_options_set_compression(options, rocksdb_no_compression);
    rocksdb_options_set_bottommost_compression(options, rocksdb_lz4_compression);

    /* RocksDB's own log is kept to its header. A line that a full disk refused would make the next trip
     * an assertion, which Debian's build keeps. */
    rocksdb_options_set_info_log_level(options, LOG_HEADER_ONLY);
    rocksdb_options_set_keep_log_file_num(options, 1);
    rocksdb_options_set_stats_dump_period_sec(options, 0);

    /* After a kill, each megabyte of the write-ahead log takes up to 50 ms to replay. */
    rocksdb_options_set_write_buffer_size(options, 16 * MEGABYTE);
    rocksdb_options_set_max_write_buffer_number(options, 4);
    rocksdb_options_set_max_total_wal_size(options, 16 * MEGABYTE);

    /* Waiting writers sleep: spinning would take a core from the one that they wait for. */
    rocksdb_options_set_enable_write_thread_adaptive_yield(options, false);

    /* A run of deleted keys slows every scan across it until it is compacted. */
    rocksdb_options_add_compact_on_deletion_collector_factory(options, 4096, 3500);

    rocksdb_block_based_table_options_t *files = rocksdb_block_based_options_create();
    rocksdb_block_based_options_set_block_cache(files, self->blocks);
    rocksdb_block_based_options_set_format_version(files, TABLE_FORMAT_VERSION);
    if (filtered)
        rocksdb_block_based_options_set_filter_policy(files, rocksdb_filterpolicy_create_bloom_full(10));
    rocksdb_block_based_options_set_data_block_index_type(
        files, rocksdb_block_based_table_data_block_index_type_binary_search_and_hash);
    /* A file's index is then far smaller, and a search of it waits less for memory. */
    rocksdb_block_based_options_set_index_block_restart_interval(files, 16);
    rocksdb_options_set_block_based_table_factory(options, files);
    rocksdb_block_based_options_destroy(files);
    return options;
}

rocksdb_readoptions_t *database_point_options(void) {
    rocksdb_readoptions_t *options = rocksdb_readoptions_create();
    rocksdb_readoptions_set_fill_cache(options, false);
    return options;
}

embedded *database_new(const char *folder, data_directory directory, size_t cache_bytes) {
    (void)signal(SIGXFSZ, SIG_IGN); /* A write past the limit on a file's size then only fails. */
    embedded *self = WEFT_NEW(embedded, 1);
    self->directory = directory;
    weft_buf path = {0};
    weft_buf_printf(&path, "%s/db", folder);
    self->path = weft_allocated(strdup(weft_buf_str(&path)));
    self->folder = weft_allocated(strdup(folder));
    weft_buf_free(&path);

    self->cache = row_cache_new(cache_bytes / 2);
    self->blocks = rocksdb_cache_create_lru(cache_bytes / 2);
    self->latest = database_point_options();
    self->unsynced = rocksdb_writeoptions_create();
    self->use_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    pthread_mutex_t *locks[] = {&self->commit_lock, &self->join_lock,     &self->open_log_lock,
                                &self->wal.lock,    &self->snapshot_lock, &self->health.lock};
    for (size_t i = 0; i < WEFT_COUNT(locks); i++)
        pthread_mutex_init(locks[i], NULL);
    return self;
}

void database_free(embedded *self) {
    database_disconnect(self);
    wal_close(&self->wal);
    directory_close(&self->directory);
    rocksdb_readoptions_destroy(self->latest);
    rocksdb_writeoptions_destroy(self->unsynced);
    rocksdb_cache_destroy(self->blocks);
    row_cache_free(self->cache);
    dead_runs_free(&self->dead);
    weft_buf_free(&self->open_group.steps);
    weft_buf_free(&self->expiry_cursor);
    free(self->folder);
    free(self->path);
    free(self);
}

weft_status database_connect(embedded *self, database_mode mode, weft_error *error) {
    /* Derived tables are read by range, which a Bloom filter cannot help, and it would grow with them. */
    rocksdb_options_t *plain = common_options(self, mode, true), *rows = common_options(self, mode, true),
                      *derived = common_options(self, mode, false);
    rocksdb_options_set_memtable_prefix_bloom_size_ratio(rows, 0.02);
    rocksdb_options_set_memtable_whole_key_filtering(rows, true);
    if (self->base.ops) { /* A salvage is no engine, and copies rows as they are. */
        purge_in_compactions(rows);
        purge_in_compactions(derived);
    }

    const char *names[FAMILY_COUNT] = {"default", "rows", "derived", "queues", "large"};
    const rocksdb_options_t *options[FAMILY_COUNT] = {plain, rows, derived, plain, rows};
    char *message = NULL;
    if (mode == DATABASE_READ)
        self->db = rocksdb_open_for_read_only_column_families(plain, self->path, FAMILY_COUNT, names, options,
                                                              self->families, false, &message);
    else
        self->db = rocksdb_open_column_families(plain, self->path, FAMILY_COUNT, names, options,
                                                self->families, &message);
    atomic_store(&self->background_errors, 0);
    rocksdb_options_destroy(plain);
    rocksdb_options_destroy(rows);
    rocksdb_options_destroy(derived);
    return database_check(message, "open the database", error);
}

void database_disconnect(embedded *self) {
    for (size_t i = 0; self->db && i < FAMILY_COUNT; i++)
        rocksdb_column_family_handle_destroy(self->families[i]);
    if (self->db)
        rocksdb_close(self->db);
    self->db = NULL;
}

/* A process has one database. */
static _Thread_local size_t times_entered;

weft_status database_enter(embedded *self, weft_error *error) {
    if (!times_entered++)
        pthread_rwlock_rdlock(&self->use_lock);
    return self->db ? WEFT_OK : health_report(&self->health, false, error);
}

void database_leave(embedded *self) {
    if (!--times_entered)
        pthread_rwlock_unlock(&self->use_lock);
}

/* The wait must end: one who has entered may be waiting for another, whom this keeps out. */
bool database_take(embedded *self) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    return pthread_rwlock_timedwrlock(&self->use_lock, &deadline) == 0;
}

void database_give_back(embedded *self) {
    pthread_rwlock_unlock(&self->use_lock);
}

static weft_status flush(embedded *self, family where, bool wait, weft_error *error) {
    WEFT_TRY(health_admit_write(&self->health, error));
    rocksdb_flushoptions_t *options = rocksdb_flushoptions_create();
    rocksdb_flushoptions_set_wait(options, wait);
    char *message = NULL;
    rocksdb_flush_cf(self->db, options, self->families[where], &message);
    rocksdb_flushoptions_destroy(options);
    return database_check(message, "flush the memtable", error) == WEFT_OK
               ? WEFT_OK
               : health_stop(&self->health, error);
}

weft_status database_flush(embedded *self, family where, bool wait, weft_error *error) {
    weft_status status = database_enter(self, error);
    status = status == WEFT_OK ? flush(self, where, wait, error) : status;
    database_leave(self);
    return status;
}

weft_status database_flush_all(embedded *self, bool wait, weft_error *error) {
    for (family each = 0; each < FAMILY_COUNT; each++)
        WEFT_TRY(database_flush(self, each, wait, error));
    return WEFT_OK;
}
