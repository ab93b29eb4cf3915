#include "host/engine/embedded/database.h"

#include "host/engine/embedded/purge.h"

enum { MEGABYTE = 1 << 20 };

weft_status database_check(char *message, const char *doing, weft_error *error) {
    if (!message)
        return WEFT_OK;
    weft_error_set(error, WEFT_FAILED, "cannot %s: %s", doing, message);
    rocksdb_free(message);
    return WEFT_FAILED;
}

static rocksdb_options_t *common_options(rocksdb_cache_t *cache) {
    rocksdb_options_t *options = rocksdb_options_create();
    rocksdb_options_set_create_if_missing(options, true);
    rocksdb_options_set_create_missing_column_families(options, true);
    rocksdb_options_set_keep_log_file_num(options, 2);
    rocksdb_options_set_max_log_file_size(options, MEGABYTE);
    rocksdb_options_set_max_open_files(options, 512);
    rocksdb_options_set_max_background_jobs(options, 3);
    rocksdb_options_set_level_compaction_dynamic_level_bytes(options, true);
    rocksdb_options_set_compression(options, rocksdb_lz4_compression);

    /* Small write buffers and a short write-ahead log keep the start after a kill short. */
    rocksdb_options_set_write_buffer_size(options, 16 * MEGABYTE);
    rocksdb_options_set_max_write_buffer_number(options, 4);
    rocksdb_options_set_max_total_wal_size(options, 48 * MEGABYTE);

    /* Waiting writers sleep: spinning would take a core from the one that they wait for. */
    rocksdb_options_set_enable_write_thread_adaptive_yield(options, false);

    /* A run of deleted keys slows every scan across it until it is compacted. */
    rocksdb_options_add_compact_on_deletion_collector_factory(options, 4096, 3500);

    rocksdb_block_based_table_options_t *files = rocksdb_block_based_options_create();
    rocksdb_block_based_options_set_block_cache(files, cache);
    rocksdb_block_based_options_set_filter_policy(files, rocksdb_filterpolicy_create_bloom_full(10));
    rocksdb_block_based_options_set_data_block_index_type(
        files, rocksdb_block_based_table_data_block_index_type_binary_search_and_hash);
    rocksdb_options_set_block_based_table_factory(options, files);
    rocksdb_block_based_options_destroy(files);
    return options;
}

weft_status database_open(embedded *self, const char *path, size_t cache_bytes, weft_error *error) {
    rocksdb_cache_t *cache = rocksdb_cache_create_lru(cache_bytes);
    rocksdb_options_t *plain = common_options(cache), *rows = common_options(cache);
    rocksdb_options_set_memtable_prefix_bloom_size_ratio(rows, 0.02);
    rocksdb_options_set_memtable_whole_key_filtering(rows, true);
    self->purger = purger_new();
    rocksdb_options_set_compaction_filter(rows, self->purger);

    const char *names[FAMILY_COUNT] = {"default", "rows", "queues"};
    const rocksdb_options_t *options[FAMILY_COUNT] = {plain, rows, plain};
    char *message = NULL;
    self->db =
        rocksdb_open_column_families(plain, path, FAMILY_COUNT, names, options, self->families, &message);
    self->latest = rocksdb_readoptions_create();
    self->unsynced = rocksdb_writeoptions_create();
    rocksdb_options_destroy(plain);
    rocksdb_options_destroy(rows);
    rocksdb_cache_destroy(cache);
    return database_check(message, "open the database", error);
}

void database_close(embedded *self) {
    for (size_t i = 0; self->db && i < FAMILY_COUNT; i++)
        rocksdb_column_family_handle_destroy(self->families[i]);
    if (self->db)
        rocksdb_close(self->db);
    if (self->purger) {
        rocksdb_compactionfilter_destroy(self->purger);
        rocksdb_readoptions_destroy(self->latest);
        rocksdb_writeoptions_destroy(self->unsynced);
    }
}

weft_status database_get(embedded *self, const rocksdb_readoptions_t *options, family where, weft_bytes key,
                         weft_bytes *value, weft_arena *arena, weft_error *error) {
    char *message = NULL;
    rocksdb_pinnableslice_t *found = rocksdb_get_pinned_cf(self->db, options, self->families[where],
                                                           (const char *)key.data, key.len, &message);
    *value = WEFT_NULL;
    if (found) {
        value->data = (const uint8_t *)rocksdb_pinnableslice_value(found, &value->len);
        *value = weft_arena_copy(arena, *value);
        rocksdb_pinnableslice_destroy(found);
    }
    return database_check(message, "read", error);
}

void database_put(embedded *self, rocksdb_writebatch_t *batch, family where, weft_bytes key,
                  weft_bytes value) {
    if (value.data)
        rocksdb_writebatch_put_cf(batch, self->families[where], (const char *)key.data, key.len,
                                  (const char *)value.data, value.len);
    else
        rocksdb_writebatch_delete_cf(batch, self->families[where], (const char *)key.data, key.len);
}

void database_erase(embedded *self, rocksdb_writebatch_t *batch, family where, weft_bytes first,
                    weft_bytes end) {
    rocksdb_writebatch_delete_range_cf(batch, self->families[where], (const char *)first.data, first.len,
                                       (const char *)end.data, end.len);
}

weft_status database_write(embedded *self, rocksdb_writebatch_t *batch, weft_error *error) {
    char *message = NULL;
    if (rocksdb_writebatch_count(batch))
        rocksdb_write(self->db, self->unsynced, batch, &message);
    rocksdb_writebatch_clear(batch);
    return database_check(message, "write", error);
}

scan scan_begin(embedded *self, family where, const void *snapshot, weft_bytes first, weft_bytes end,
                unsigned flags) {
    scan each = {.first = first, .flags = flags};
    if (weft_bytes_compare(first, end) >= 0)
        return each;
    each.options = rocksdb_readoptions_create();
    rocksdb_readoptions_set_snapshot(each.options, snapshot);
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
