#include "host/engine/embedded/read.h"

#include "host/engine/embedded/background.h"
#include "host/engine/embedded/group.h"
#include "host/engine/embedded/large_read.h"
#include "host/engine/embedded/large_write.h"
#include "host/engine/embedded/live_scan.h"
#include "host/engine/embedded/range_tombstones.h"
#include "host/engine/embedded/row_codec.h"
#include "host/engine/embedded/wide_deletes.h"
#include "host/engine/prefix.h"
#include "host/model/merge.h"

enum { PAGE_BYTES = 1 << 20 };

typedef struct reading {
    embedded *self;
    const engine_read *read;
    weft_buf key;           /* Scratch. */
    weft_bytes statics_key; /* Of the static row that was last loaded: slices often share it. */
    const weft_row *statics;
    tombstone_finder *tombstones; /* NULL unless it may meet rows that a wide delete has yet to remove. */
    const snapshot *lasting;      /* The reader's own, which outlives the read; or NULL. */
    weft_error *fault;            /* Of a large column. */
    bool lacks_snapshot;          /* It has met a large column that it cannot read with its row. */
    weft_error *error;
} reading;

weft_status row_from_scan(const weft_table *table, const scan *at, key_decoder *keys, weft_row **row,
                          weft_arena *arena, weft_error *error) {
    *row = key_decode_next(keys, table, at->key, arena);
    if (!*row)
        return weft_fail(error, WEFT_FAILED, "a stored key of %s is damaged", table->full_name);
    return row_decode(weft_arena_copy(arena, at->value), *row, arena, error);
}

static weft_bytes keep_key(reading *state) {
    weft_bytes key = weft_arena_copy(state->read->arena, weft_buf_bytes(&state->key));
    state->key.len = 0;
    return key;
}

static void count_dead(const engine_read *read) {
    if (read->dead_rows)
        ++*read->dead_rows;
}

/* Follows the decoding of a row. One that format 1 stored with a large column in it is parted from that. */
static void attach(reading *state, weft_row *row, weft_bytes key, weft_bytes value) {
    large_attach(row, state->self, state->read->snapshot, &state->fault, state->read->arena);
    if (!row->table->owner && large_is_within(row, value.len))
        background_rewrite(state->self, key);
}

static bool is_wanted(const weft_row *row, const large_column *large, const void *context) {
    const engine_read *read = context;
    const weft_column *column = table_column_by_id(row->table, large->column);
    return !read->lazy.fault || (column && read->lazy.wanted && read->lazy.wanted[column->position]) ||
           large_is_unsure(row, large, &read->now);
}

static void bring_in_wanted(reading *state, weft_row *row) {
    const engine_read *read = state->read;
    row->resolved_at = read->now;
    bool is_as_reported = read->flags & (ROW_AS_REPORTED | ROW_SCAN_AS_REPORTED);
    row->has_only_live = !(read->flags & ROW_DEAD) && !(is_as_reported && row_next_expiry(row) <= read->now);
    for (size_t i = 0; i < row->large_count && !read->snapshot; i++)
        state->lacks_snapshot |= is_wanted(row, &row->large[i], read);
    if (state->lacks_snapshot)
        row->large_count = 0;
    large_bring_in_if(row, is_wanted, read);
    large_hand_over(row, state->lasting, read->lazy.fault);
}

/* Resolves a row, and says whether the reader wants it. */
static bool resolve(reading *state, weft_row *row) {
    const engine_read *read = state->read;
    if (row->source)
        bring_in_wanted(state, row);
    if (row_resolve(row, read->now, read->arena))
        return true;
    return read->flags & ROW_DEAD &&
           (row->cell_count || row->source || row->marker.timestamp != NO_TIMESTAMP ||
            row->tombstone.timestamp != NO_TIMESTAMP || row->range_deleted != NO_TIMESTAMP);
}

/* The timestamp of a delete that has yet to reach this stored row, or NO_TIMESTAMP. */
static weft_status find_delete(reading *state, weft_bytes key, weft_bytes value, int64_t *timestamp,
                               bool *outlasts) {
    *timestamp = NO_TIMESTAMP;
    if (state->tombstones)
        WEFT_TRY(tombstone_finder_find(state->tombstones, state->read->table, key, timestamp, state->error));
    *outlasts = *timestamp == NO_TIMESTAMP || row_outlasts(value, *timestamp, &(bool){0});
    return WEFT_OK;
}

static weft_status apply_delete(reading *state, int64_t timestamp, weft_row **row) {
    if (timestamp == NO_TIMESTAMP)
        return WEFT_OK;
    (*row)->range_deleted = timestamp;
    return row_merge(*row, NULL, 0, state->read->now, row, state->read->arena, state->error);
}

/* Sets `*statics` to the static row of the partition, or NULL. */
static weft_status load_statics(reading *state, const weft_bytes *partition, const weft_row **statics) {
    const engine_read *read = state->read;
    *statics = NULL;
    if (!read->table->has_statics)
        return WEFT_OK;
    key_of_row(read->table, partition, true, &state->key);
    weft_bytes key = keep_key(state);
    if (weft_bytes_equal(key, state->statics_key)) {
        *statics = state->statics;
        return WEFT_OK;
    }
    weft_row *row = row_new(read->table, partition, true, read->arena);
    weft_bytes value;
    WEFT_TRY(fetch_values(state->self, read->snapshot, family_of(read->table), &key, &value, 1, read->arena,
                          state->error));
    WEFT_TRY(row_decode(value, row, read->arena, state->error));
    attach(state, row, key, value);
    if (read->flags & ROW_DEAD)
        WEFT_TRY(range_tombstones_find(state->self, key, key.len - 1, &row->range_deleted, read->arena,
                                       state->error));
    state->statics_key = key;
    *statics = state->statics = resolve(state, row) ? row : NULL;
    return WEFT_OK;
}

static void page_add(weft_page *page, const weft_row *row, weft_arena *arena) {
    WEFT_ARENA_PUSH(arena, page->rows, page->count, row);
}

/* ---- Slices that name one row, which are fetched together ---- */

static bool names_one_row(const engine_read *read, const engine_slice *slice) {
    const weft_slice *rows = &slice->rows;
    size_t count = read->table->key_count - read->table->partition_count;
    if (!rows->partition || rows->after || slice->statics_only ||
        (read->flags & ROW_STATIC && read->table->has_statics))
        return false;
    if (rows->start.count != count || rows->end.count != count || rows->start.exclusive ||
        rows->end.exclusive)
        return false;
    return rows->start.values == rows->end.values ||
           clustering_compare(read->table, rows->start.values, rows->end.values, count) == 0;
}

typedef struct point {
    weft_page *page;
    weft_row *row;
    size_t prefix_len;
} point;

static weft_status finish_point(reading *state, const point *wanted, weft_bytes key, weft_bytes value) {
    const engine_read *read = state->read;
    weft_row *row = wanted->row;
    if (!value.data && !(read->flags & ROW_DEAD))
        return WEFT_OK;
    int64_t deleted;
    bool outlasts;
    WEFT_TRY(find_delete(state, key, value, &deleted, &outlasts));
    if (!outlasts)
        return WEFT_OK;
    WEFT_TRY(row_decode(value, row, read->arena, state->error));
    attach(state, row, key, value);
    WEFT_TRY(apply_delete(state, deleted, &row));
    WEFT_TRY(load_statics(state, row->values, &row->statics));
    if (read->flags & ROW_DEAD && table_has_clustering(read->table))
        WEFT_TRY(range_tombstones_find(state->self, key, wanted->prefix_len, &row->range_deleted, read->arena,
                                       state->error));
    if (resolve(state, row))
        page_add(wanted->page, row, read->arena);
    else
        count_dead(read);
    return WEFT_OK;
}

static weft_status fetch_points(reading *state, const point *points, const weft_bytes *keys, size_t count) {
    const engine_read *read = state->read;
    weft_bytes *values = weft_arena_alloc(read->arena, sizeof *values * count);
    WEFT_TRY(fetch_values(state->self, read->snapshot, family_of(read->table), keys, values, count,
                          read->arena, state->error));
    for (size_t i = 0; i < count; i++)
        WEFT_TRY(finish_point(state, &points[i], keys[i], values[i]));
    return WEFT_OK;
}

static weft_status read_points(reading *state) {
    const engine_read *read = state->read;
    const weft_table *table = read->table;
    point *points = weft_arena_alloc(read->arena, sizeof *points * read->count);
    weft_bytes *keys = weft_arena_alloc(read->arena, sizeof *keys * read->count);
    size_t count = 0;
    for (size_t i = 0; i < read->count; i++) {
        const weft_slice *slice = &read->slices[i].rows;
        if (!names_one_row(read, &read->slices[i]))
            continue;
        weft_row *row = row_new(table, NULL, false, read->arena);
        for (size_t at = 0; at < table->key_count; at++)
            row->values[at] = weft_arena_copy(read->arena, slice_key_value(table, slice, at));
        key_of_partition(table, row->values, &state->key);
        points[count] = (point){&read->pages[i], row, state->key.len};
        key_of_bound(table, slice->start, false, &state->key);
        keys[count++] = keep_key(state);
    }
    return count ? fetch_points(state, points, keys, count) : WEFT_OK;
}

/* ---- Other slices, which are scanned ---- */

static bool after_is_static(const weft_table *table, const engine_slice *slice) {
    return table_has_clustering(table) && !slice->rows.after[table->partition_count].data;
}

/* Whether the slice resumes within the partition of `after`. */
static bool resumes_inside(const engine_read *read, const engine_slice *slice) {
    return slice->rows.after && !slice->after_partition &&
           (!after_is_static(read->table, slice) || read->flags & ROW_STATIC);
}

static key_range range_of_slice(reading *state, const engine_slice *slice) {
    const weft_table *table = state->read->table;
    weft_bytes ends[2];
    for (int is_end = 0; is_end < 2; is_end++) {
        weft_bytes token = is_end ? slice->last_token : slice->first_token;
        if (slice->rows.partition) {
            key_of_partition(table, slice->rows.partition, &state->key);
            key_of_bound(table, is_end ? slice->rows.end : slice->rows.start, is_end, &state->key);
        } else if (token.data) {
            key_of_token(table, token, is_end ? !slice->last_exclusive : slice->first_exclusive, &state->key);
        } else {
            key_of_table(table->id, SPACE_ROWS + is_end, &state->key);
        }
        ends[is_end] = keep_key(state);
    }
    return (key_range){ends[0], ends[1]};
}

static void skip_what_was_read(reading *state, const engine_slice *slice, bool reverse, key_range *range) {
    const weft_table *table = state->read->table;
    bool inside = resumes_inside(state->read, slice);
    if (inside && after_is_static(table, slice) && slice->rows.partition)
        return;
    if (inside)
        key_of_row(table, slice->rows.after, after_is_static(table, slice), &state->key);
    else
        key_of_partition(table, slice->rows.after, &state->key);
    if (!reverse)
        prefix_advance(&state->key);
    weft_bytes cut = keep_key(state);
    if (reverse && weft_bytes_compare(cut, range->end) < 0)
        range->end = cut;
    if (!reverse && weft_bytes_compare(cut, range->first) > 0)
        range->first = cut;
}

/* The partition that a scan is in. */
typedef struct partition_walk {
    const weft_row *statics;
    bool statics_owed; /* No row has shown them yet. */
} partition_walk;

static void leave_partition(const engine_read *read, partition_walk *walk, weft_page *page) {
    if (walk->statics && walk->statics_owed)
        page_add(page, walk->statics, read->arena);
    *walk = (partition_walk){0};
}

static void enter_partition(const engine_read *read, partition_walk *walk, weft_page *page, bool owed) {
    walk->statics_owed = owed && !(read->flags & ROW_STATIC);
    if (walk->statics && read->flags & ROW_STATIC)
        page_add(page, walk->statics, read->arena);
}

static weft_status walk_rows(reading *state, live_scan *rows, size_t limit, partition_walk *walk,
                             weft_page *page) {
    const engine_read *read = state->read;
    const scan *each = &rows->at;
    key_decoder keys = {0};
    for (size_t bytes = 0;
         !page->more && (read->flags & ROW_DEAD ? scan_next(&rows->at) : live_scan_next(rows));) {
        int64_t deleted;
        bool outlasts;
        WEFT_TRY(find_delete(state, each->key, each->value, &deleted, &outlasts));
        if (!outlasts) {
            count_dead(read);
            continue;
        }
        weft_row *row;
        WEFT_TRY(row_from_scan(read->table, each, &keys, &row, read->arena, state->error));
        attach(state, row, each->key, each->value);
        WEFT_TRY(apply_delete(state, deleted, &row));
        if (walk->statics &&
            partition_compare(walk->statics->table, walk->statics->values, row->table, row->values))
            leave_partition(read, walk, page);
        row->statics = walk->statics;
        if (page->count < limit && resolve(state, row)) {
            if (row->is_static) {
                walk->statics = row;
                enter_partition(read, walk, page, true);
            } else {
                walk->statics_owed = false;
                page_add(page, row, read->arena);
            }
        } else if (page->count < limit) {
            count_dead(read);
        }
        bytes += each->key.len + each->value.len + large_bytes_read(row);
        page->more = page->count >= limit || (page->count && bytes >= PAGE_BYTES);
    }
    if (!page->more)
        leave_partition(read, walk, page);
    return WEFT_OK;
}

static weft_status read_slice(reading *state, const engine_slice *slice, weft_page *page) {
    const engine_read *read = state->read;
    const weft_slice *rows = &slice->rows;
    partition_walk walk = {0};
    if (rows->partition || resumes_inside(read, slice))
        WEFT_TRY(load_statics(state, rows->partition ? rows->partition : rows->after, &walk.statics));
    if (rows->partition && !rows->after)
        enter_partition(read, &walk, page, slice->statics_only || (!rows->start.count && !rows->end.count));
    if (slice->statics_only) {
        leave_partition(read, &walk, page);
        return WEFT_OK;
    }
    page->more = page->count >= rows->limit;

    bool reverse = rows->partition && rows->reverse;
    key_range range = range_of_slice(state, slice);
    if (rows->after)
        skip_what_was_read(state, slice, reverse, &range);
    unsigned flags = (reverse ? SCAN_REVERSE : 0) | (rows->partition ? 0 : SCAN_ONCE);
    live_scan each =
        live_scan_begin(state->self, family_of(read->table), read->snapshot, range, flags, read->now);
    weft_status status = walk_rows(state, &each, rows->limit, &walk, page);
    if (read->dead_rows)
        *read->dead_rows += each.dead_count;
    return live_scan_end(&each, status, state->error);
}

static weft_status read_all(reading *state) {
    const engine_read *read = state->read;
    memset(read->pages, 0, sizeof *read->pages * read->count);
    WEFT_TRY(read_points(state));
    for (size_t i = 0; i < read->count; i++)
        if (!names_one_row(read, &read->slices[i]))
            WEFT_TRY(read_slice(state, &read->slices[i], &read->pages[i]));
    return WEFT_OK;
}

/* Writers read with ROW_DEAD, and need the rows as advice last saw them. */
static bool minds_wide_deletes(const engine_read *read) {
    return !read->table->owner && table_has_clustering(read->table) && !(read->flags & ROW_DEAD);
}

static weft_status read_as_given(reading state, bool *lacks_snapshot) {
    const engine_read *read = state.read;
    tombstone_finder tombstones = {state.self, read->snapshot};
    if (read->snapshot && snapshot_has_wide_deletes(read->snapshot) && minds_wide_deletes(read))
        state.tombstones = &tombstones;
    weft_status status = read_all(&state);
    if (status == WEFT_OK && state.fault)
        status = (*state.error = *state.fault).status;
    *lacks_snapshot = state.lacks_snapshot;
    free(state.fault);
    weft_buf_free(&state.key);
    weft_arena_free(&tombstones.arena);
    return status;
}

weft_status embedded_read(engine *base, const engine_read *read, weft_error *error) {
    embedded *self = (embedded *)base;
    reading state = {self, read, .lasting = read->snapshot, .error = error};
    bool lacks_snapshot;
    if (read->snapshot)
        return read_as_given(state, &lacks_snapshot);

    /* What is under several keys, such as a row and its static values, large columns or tombstone, must be of
     * one moment. */
    uint64_t mark = wide_deletes_mark();
    bool minds = minds_wide_deletes(read);
    if (read->count <= 1 && !read->table->has_statics && !(minds && wide_deletes_since(mark))) {
        weft_status status = read_as_given(state, &lacks_snapshot);
        if (!lacks_snapshot && (!minds || !wide_deletes_since(mark)))
            return status;
    }
    engine_read steady = *read;
    group_commit_now(self);
    steady.snapshot = embedded_snapshot(base);
    state.read = &steady;
    weft_status status = read_as_given(state, &lacks_snapshot);
    embedded_release_snapshot(base, steady.snapshot);
    return status;
}
