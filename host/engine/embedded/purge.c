#include "host/engine/embedded/purge.h"

#include "host/engine/embedded/range_tombstones.h"
#include "host/engine/embedded/row_codec.h"
#include "host/model/catalog.h"
#include "host/model/clock.h"
#include "host/model/dropped.h"
#include "host/model/life.h"

static const weft_table *table_of(weft_bytes key) {
    static _Thread_local const weft_table *recent;
    if (!recent || recent->id != key_table_id(key))
        recent = catalog_table_by_id(key_table_id(key));
    return recent ? table_present(recent) : NULL;
}

static bool is_old_tombstone(const cell *candidate, int64_t horizon) {
    return candidate->timestamp != NO_TIMESTAMP && !candidate->value.data && candidate->expires < horizon;
}

/* Expired values stay: a background write reports them, and then makes them tombstones. */
static void purge_row(weft_row *row, int64_t horizon, weft_arena *arena) {
    size_t kept = 0;
    for (size_t i = 0; i < row->cell_count; i++)
        if (!is_old_tombstone(&row->cells[i], horizon))
            row->cells[kept++] = row->cells[i];
    row->cell_count = kept;

    large_column *large = NULL;
    kept = 0;
    for (size_t i = 0; i < row->large_count; i++)
        if (row->large[i].value_count || row->large[i].last_deletion >= horizon)
            WEFT_ARENA_PUSH(arena, large, kept, row->large[i]);
    row->large = large;
    row->large_count = kept;

    cell *own[] = {&row->marker, &row->tombstone};
    for (size_t i = 0; i < WEFT_COUNT(own); i++)
        if (is_old_tombstone(own[i], horizon))
            own[i]->timestamp = NO_TIMESTAMP;
}

/* Returns whether the row is now in `rewritten`. Decoding leaves out what went with a dropped column. A
 * damaged row is left as it is. */
static bool rewrite(const weft_table *table, weft_bytes key, weft_bytes value, int64_t horizon,
                    weft_buf *rewritten) {
    if (!row_may_need_purge(value, table, horizon))
        return false;
    weft_arena arena = {0};
    weft_error ignored;
    size_t prefix_len;
    weft_row *row = key_decode_row(table, key, &prefix_len, &arena);
    bool changed = row && row_decode(value, row, &arena, &ignored) == WEFT_OK;
    if (changed) {
        purge_row(row, horizon, &arena);
        rewritten->len = 0;
        row_encode(row, rewritten);
    }
    weft_arena_free(&arena);
    return changed;
}

static bool is_purged_cell(const weft_table *table, weft_bytes value, int64_t horizon) {
    cell large;
    return cell_decode(value, NULL, &large) &&
           (is_old_tombstone(&large, horizon) ||
            (!table_column_by_id(table, large.column) && !dropped_keeps(table, &large)));
}

static unsigned char filter(void *state, int level, const char *key_data, size_t key_len,
                            const char *value_data, size_t value_len, char **new_value, size_t *new_value_len,
                            unsigned char *value_changed) {
    weft_bytes key = weft_bytes_of(key_data, key_len), value = weft_bytes_of(value_data, value_len);
    const weft_table *table = key.len > TABLE_PREFIX_WIDTH ? table_of(key) : NULL;
    if (!table)
        return false;
    int64_t now = clock_sure_seconds(), horizon = now - table->gc_grace;
    if (table->owner) /* With a minute's grace, for a query that began before the row expired. */
        return !row_may_be_live(value, now - 60);
    if (key.data[TABLE_ID_WIDTH] == SPACE_RANGE_TOMBSTONES)
        return tombstone_made(value) < horizon;
    if (key.data[TABLE_ID_WIDTH] == SPACE_LARGE)
        return is_purged_cell(table, value, horizon);
    weft_buf *rewritten = state; /* RocksDB copies a changed value only after this has returned. */
    if (!rewrite(table, key, value, horizon, rewritten))
        return false;
    *value_changed = rewritten->len > 0;
    *new_value = (char *)rewritten->data;
    *new_value_len = rewritten->len;
    return rewritten->len == 0;
}

static const char *name(void *state) {
    return "weft.purge";
}

static void destroy_filter(void *state) {
    weft_buf_free(state);
    free(state);
}

/* Each compaction has a filter of its own. */
static rocksdb_compactionfilter_t *make_filter(void *state, rocksdb_compactionfiltercontext_t *context) {
    return rocksdb_compactionfilter_create(WEFT_NEW(weft_buf, 1), destroy_filter, filter, name);
}

void purge_in_compactions(rocksdb_options_t *options) {
    rocksdb_options_set_compaction_filter_factory(
        options, rocksdb_compactionfilterfactory_create(NULL, free, make_filter, name));
}
