#include "host/engine/embedded/database.h"

#include "host/engine/embedded/purge.h"

#include <errno.h>

enum { MEGABYTE = 1 << 20, LOG_HEADER_ONLY = 5 };

weft_status database_check(char *message, const char *doing, weft_error *error) {
    if (!message)
        return WEFT_OK;
    weft_error_set(error, WEFT_FAILED, "cannot %s: %s", doing, message);
    rocksdb_free(message);
    return WEFT_FAILED;
}

static rocksdb_options_t *common_options(rocksdb_cache_t *cache, bool filtered) {
    rocksdb_options_t *options = rocksdb_options_create();
    rocksdb_options_set_create_if_missing(options, true);
    rocksdb_options_set_create_missing_column_families(options, true);
    rocksdb_options_set_max_open_files(options, 512);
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
    rocksdb_block_based_options_set_block_cache(files, cache);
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

weft_status database_open(embedded *self, const char *path, size_t cache_bytes, weft_error *error) {
    self->cache = row_cache_new(cache_bytes / 2);
    rocksdb_cache_t *cache = rocksdb_cache_create_lru(cache_bytes / 2);
    /* Derived tables are read by range, which a Bloom filter cannot help, and it would grow with them. */
    rocksdb_options_t *plain = common_options(cache, true), *rows = common_options(cache, true),
                      *derived = common_options(cache, false);
    rocksdb_options_set_memtable_prefix_bloom_size_ratio(rows, 0.02);
    rocksdb_options_set_memtable_whole_key_filtering(rows, true);
    purge_in_compactions(rows);
    purge_in_compactions(derived);

    const char *names[FAMILY_COUNT] = {"default", "rows", "derived", "queues"};
    const rocksdb_options_t *options[FAMILY_COUNT] = {plain, rows, derived, plain};
    char *message = NULL;
    self->db =
        rocksdb_open_column_families(plain, path, FAMILY_COUNT, names, options, self->families, &message);
    self->latest = database_point_options();
    self->unsynced = rocksdb_writeoptions_create();
    rocksdb_options_destroy(plain);
    rocksdb_options_destroy(rows);
    rocksdb_options_destroy(derived);
    rocksdb_cache_destroy(cache);
    WEFT_TRY(database_check(message, "open the database", error));
    self->wal.path = weft_allocated(strdup(path));
    self->wal.folder = opendir(path);
    return self->wal.folder ? WEFT_OK
                            : weft_fail(error, WEFT_FAILED, "cannot open %s: %s", path, strerror(errno));
}

void database_close(embedded *self) {
    for (size_t i = 0; self->db && i < FAMILY_COUNT; i++)
        rocksdb_column_family_handle_destroy(self->families[i]);
    if (self->db)
        rocksdb_close(self->db);
    if (self->latest) {
        rocksdb_readoptions_destroy(self->latest);
        rocksdb_writeoptions_destroy(self->unsynced);
    }
    if (self->wal.folder)
        closedir(self->wal.folder);
    free(self->wal.path);
    row_cache_free(self->cache);
    weft_buf_free(&self->open_group.steps);
}

weft_status database_flush(embedded *self, family where, bool wait, weft_error *error) {
    rocksdb_flushoptions_t *options = rocksdb_flushoptions_create();
    rocksdb_flushoptions_set_wait(options, wait);
    char *message = NULL;
    rocksdb_flush_cf(self->db, options, self->families[where], &message);
    rocksdb_flushoptions_destroy(options);
    return database_check(message, "flush the memtable", error);
}
