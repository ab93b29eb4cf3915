/* The rows that a batch names, and its tombstones, go into the first commit. Then the rows under the new
 * tombstones are swept away. If those are many the sweep commits in parts, and until the last a record
 * in FAMILY_META says that the partition is unfinished. Readers see it whole: wide_deletes.h. */
#include "host/engine/embedded/write.h"

#include "host/engine/embedded/background.h"
#include "host/engine/embedded/clock_record.h"
#include "host/engine/embedded/commit.h"
#include "host/engine/embedded/large_read.h"
#include "host/engine/embedded/range_tombstones.h"
#include "host/engine/embedded/read.h"
#include "host/engine/embedded/row_codec.h"
#include "host/engine/embedded/wide_deletes.h"
#include "host/model/merge.h"

enum { PART_ROWS = 2048, PART_BYTES = 4 << 20 };

typedef struct named_row {
    weft_bytes key;
    weft_mutation *mutation;
    size_t order; /* The client's, which list edits keep. */
} named_row;

/* A batch's mutations of one partition. */
typedef struct partition_write {
    const weft_table *table;
    weft_mutation **mutations;
    size_t count;
    weft_bytes prefix;
    bool observed;

    named_row *named; /* By key. */
    size_t named_count;
    tombstone_list tombstones; /* Its deletes of ranges or of the partition, flat. */

    const weft_row *statics_before, *statics_after;
} partition_write;

typedef struct writing {
    commit commit;
    weft_arena arena;
    partition_write *partitions;
    size_t partition_count;
    size_t part_rows, part_bytes; /* Swept since the last commit. */
    bool in_parts;
    wide_delete **announced; /* One for each table with tombstones, once it is in parts. */
    size_t announced_count;
} writing;

static weft_bytes keep_key(writing *state) {
    weft_bytes key = weft_arena_copy(&state->arena, weft_buf_bytes(&state->commit.key));
    state->commit.key.len = 0;
    return key;
}

static void report(commit *open, const weft_row *stored, const weft_row *merged, weft_arena *arena) {
    if (row_next_expiry(stored) <= open->sure) {
        weft_row expiring = *stored;
        expiring.statics = merged->statics; /* Their change has been reported already. */
        open->write->changed(open->write, row_at(&expiring, 0, arena), row_at(&expiring, open->sure, arena),
                             WEFT_BY_EXPIRY);
    }
    open->write->changed(open->write, row_at(stored, open->sure, arena), row_at(merged, open->sure, arena),
                         WEFT_BY_WRITE);
}

/* A row is queued for its first expiry only, and that cell may since have gone with its column. */
static void queue_again(commit *open, weft_bytes key, int64_t time) {
    if (time == WEFT_NEVER)
        return;
    open->value.len = 0;
    expiry_key(time, key, &open->value);
    batch_put(&open->batch, FAMILY_QUEUES, weft_buf_bytes(&open->value), weft_bytes_str(""));
    open->earliest_expiry = time < open->earliest_expiry ? time : open->earliest_expiry;
}

static weft_status apply(commit *open, partition_write *partition, weft_bytes key, weft_row *stored,
                         weft_mutation *const *mutations, size_t count, weft_arena *arena) {
    size_t prefix_len = partition->prefix.len;
    int64_t range_deleted = range_tombstones_over(partition->tombstones,
                                                  weft_bytes_of(key.data + prefix_len, key.len - prefix_len));
    stored->range_deleted = range_deleted > stored->range_deleted ? range_deleted : stored->range_deleted;
    weft_row *merged;
    WEFT_TRY(row_merge(stored, mutations, count, open->now, &merged, arena, open->error));
    row_expire(merged, open->sure);
    if (stored->is_static) {
        partition->statics_before = stored;
        partition->statics_after = merged;
        if (!stored->cell_count && !merged->cell_count && !stored->source)
            return WEFT_OK;
    } else {
        stored->statics = partition->statics_before;
        merged->statics = partition->statics_after;
    }
    commit_row(open, key, stored, merged, arena);
    if (open->write->background && row_next_expiry(stored) == row_next_expiry(merged))
        queue_again(open, key, row_next_expiry(merged));
    if (partition->observed)
        report(open, stored, merged, arena);
    return WEFT_OK;
}

static weft_status load(writing *state, const partition_write *partition, weft_bytes key, weft_row *row) {
    commit *open = &state->commit;
    weft_bytes value;
    WEFT_TRY(
        fetch_values(open->self, NULL, family_of(row->table), &key, &value, 1, &state->arena, open->error));
    WEFT_TRY(row_decode(value, row, &state->arena, open->error));
    large_attach(row, open->self, NULL, open->write->read_fault, &state->arena);
    if (!table_has_clustering(partition->table))
        return WEFT_OK;
    return range_tombstones_find(open->self, key, partition->prefix.len, &row->range_deleted, &state->arena,
                                 open->error);
}

static weft_status write_statics(writing *state, partition_write *partition) {
    bool touched = partition->observed;
    for (size_t i = 0; i < partition->count; i++) {
        const weft_mutation *mutation = partition->mutations[i];
        touched |= mutation->kind == WEFT_DELETE_PARTITION || mutation->statics_only;
        for (size_t at = 0; at < mutation->edit_count; at++)
            touched |= mutation->edits[at].column->role == WEFT_STATIC;
    }
    if (!touched)
        return WEFT_OK;
    weft_row *stored = row_new(partition->table, partition->mutations[0]->key, true, &state->arena);
    key_of_row(partition->table, stored->values, true, &state->commit.key);
    weft_bytes key = keep_key(state);
    WEFT_TRY(load(state, partition, key, stored));
    return apply(&state->commit, partition, key, stored, partition->mutations, partition->count,
                 &state->arena);
}

/* Writes the row that `count` entries of `named` share. */
static weft_status write_named(writing *state, partition_write *partition, const named_row *named,
                               size_t count) {
    const weft_mutation *first = named->mutation;
    weft_row *stored = row_new(partition->table, first->key, false, &state->arena);
    if (!first->stored_known)
        WEFT_TRY(load(state, partition, named->key, stored));
    else if (first->stored)
        *stored = *first->stored;

    weft_mutation **mutations = weft_arena_alloc(&state->arena, sizeof *mutations * count);
    for (size_t i = 0; i < count; i++)
        mutations[i] = named[i].mutation;
    return apply(&state->commit, partition, named->key, stored, mutations, count, &state->arena);
}

static range_tombstone tombstone_of(writing *state, const weft_mutation *delete) {
    weft_buf *place = &state->commit.key;
    range_tombstone made = {.timestamp = delete->timestamp, .made = state->commit.now};
    bool whole = delete->kind == WEFT_DELETE_PARTITION;
    if (whole)
        weft_buf_add_int(place, PLACE_STATIC, 1);
    else
        key_of_bound(delete->table, delete->start, false, place);
    made.places.first = keep_key(state);
    key_of_bound(delete->table, whole ? (weft_bound){0} : delete->end, true, place);
    made.places.end = keep_key(state);
    return made;
}

static int compare_keys(const void *a, const void *b) {
    return weft_bytes_compare(((const named_row *)a)->key, ((const named_row *)b)->key);
}

static int compare_named(const void *a, const void *b) {
    int order = compare_keys(a, b);
    return order ? order : ((const named_row *)a)->order < ((const named_row *)b)->order ? -1 : 1;
}

static void sort_out(writing *state, partition_write *partition) {
    const weft_table *table = partition->table;
    for (size_t i = 0; i < partition->count; i++) {
        weft_mutation *mutation = partition->mutations[i];
        partition->observed |= mutation->observed;
        if (mutation_names_row(mutation)) {
            weft_bound row = {mutation->key + table->partition_count,
                              table->key_count - table->partition_count, false};
            weft_buf_add(&state->commit.key, partition->prefix);
            key_of_bound(table, row, false, &state->commit.key);
            WEFT_ARENA_PUSH(&state->arena, partition->named, partition->named_count,
                            (named_row){keep_key(state), mutation, i});
        } else if (mutation_deletes_rows(mutation)) {
            range_tombstone made = tombstone_of(state, mutation);
            if (weft_bytes_compare(made.places.first, made.places.end) < 0)
                WEFT_ARENA_PUSH(&state->arena, partition->tombstones.items, partition->tombstones.count,
                                made);
        }
    }
    partition->tombstones = range_tombstones_flatten(partition->tombstones, &state->arena);
    if (partition->named_count > 1)
        qsort(partition->named, partition->named_count, sizeof(named_row), compare_named);
}

static weft_status write_partition(writing *state, partition_write *partition) {
    commit *open = &state->commit;
    sort_out(state, partition);
    if (partition->table->has_statics)
        WEFT_TRY(write_statics(state, partition));
    for (size_t first = 0, end; first < partition->named_count; first = end) {
        for (end = first + 1;
             end < partition->named_count && !compare_keys(&partition->named[first], &partition->named[end]);)
            end++;
        WEFT_TRY(write_named(state, partition, &partition->named[first], end - first));
    }
    if (!partition->tombstones.count || open->write->background)
        return WEFT_OK;
    return range_tombstones_add(open->self, &open->batch, partition->prefix, partition->tombstones,
                                &state->arena, open->error);
}

static void mark_unfinished(writing *state, bool unfinished) {
    engine_write *write = state->commit.write;
    weft_bytes description = unfinished ? write->describe(write) : WEFT_NULL;
    for (size_t i = 0; i < state->partition_count; i++)
        if (state->partitions[i].tombstones.count)
            background_mark_unfinished(&state->commit.batch, state->partitions[i].prefix, description);
}

static weft_bytes key_at(writing *state, const partition_write *partition, weft_bytes place) {
    state->commit.key.len = 0;
    weft_buf_add(&state->commit.key, partition->prefix);
    weft_buf_add(&state->commit.key, place);
    return keep_key(state);
}

static scan scan_under(writing *state, const partition_write *partition, const range_tombstone *over) {
    return scan_begin(state->commit.self, FAMILY_ROWS, NULL, key_at(state, partition, over->places.first),
                      key_at(state, partition, over->places.end), SCAN_ONCE);
}

/* Sets `*found` if some row loses cells to the partition's new tombstones, and keeps later ones. */
static weft_status find_spared_cells(writing *state, const partition_write *partition, bool *found) {
    for (size_t i = 0; i < partition->tombstones.count && !*found; i++) {
        const range_tombstone *over = &partition->tombstones.items[i];
        scan each = scan_under(state, partition, over);
        for (bool loses; !*found && scan_next(&each);)
            *found = row_outlasts(each.value, over->timestamp, &loses) && loses;
        WEFT_TRY(scan_end(&each, WEFT_OK, state->commit.error));
    }
    return WEFT_OK;
}

/* Tells readers, a table at a time. A background write finishes a delete that they have been told of. */
static weft_status announce_parts(writing *state) {
    bool tombstones = false, spares = false;
    for (size_t i = 0; i < state->partition_count && !state->commit.write->background; i++) {
        const partition_write *each = &state->partitions[i];
        tombstones |= each->tombstones.count > 0;
        if (each->observed)
            WEFT_TRY(find_spared_cells(state, each, &spares));
        if (tombstones && (i + 1 == state->partition_count || each[1].table != each->table)) {
            wide_delete *begun = wide_delete_begin(each->table->id, spares);
            WEFT_ARENA_PUSH(&state->arena, state->announced, state->announced_count, begun);
            tombstones = spares = false;
        }
    }
    return WEFT_OK;
}

static weft_status commit_part(writing *state) {
    if (!state->in_parts) {
        WEFT_TRY(announce_parts(state));
        mark_unfinished(state, true);
        clock_record_add(&state->commit.batch, state->commit.write->now);
    }
    state->in_parts = true;
    state->part_rows = state->part_bytes = 0;
    WEFT_TRY(commit_write(&state->commit, false));
    effects_clear(state->commit.write->effects);
    state->commit.write->is_stored = true;
    return WEFT_OK;
}

static weft_status sweep_row(writing *state, partition_write *partition, const scan *at, weft_arena *arena) {
    commit *open = &state->commit;
    named_row wanted = {.key = at->key};
    if (at->key.data[partition->prefix.len] == PLACE_STATIC ||
        (partition->named &&
         bsearch(&wanted, partition->named, partition->named_count, sizeof wanted, compare_keys)))
        return WEFT_OK;

    weft_row *stored;
    WEFT_TRY(row_from_scan(partition->table, at, &(key_decoder){0}, &stored, arena, open->error));
    large_attach(stored, open->self, NULL, open->write->read_fault, arena);
    if (open->write
            ->background) /* It finishes an earlier delete, which only the stored tombstones tell of. */
        WEFT_TRY(range_tombstones_find(open->self, at->key, partition->prefix.len, &stored->range_deleted,
                                       arena, open->error));
    WEFT_TRY(apply(open, partition, at->key, stored, NULL, 0, arena));

    state->part_bytes += at->key.len + at->value.len + large_bytes_read(stored);
    return ++state->part_rows < PART_ROWS && state->part_bytes < PART_BYTES ? WEFT_OK : commit_part(state);
}

/* Visits each row under the partition's new tombstones once. */
static weft_status sweep(writing *state, partition_write *partition) {
    for (size_t i = 0; i < partition->tombstones.count; i++) {
        scan each = scan_under(state, partition, &partition->tombstones.items[i]);
        weft_status status = WEFT_OK;
        while (status == WEFT_OK && scan_next(&each)) {
            weft_arena scratch = {0};
            status = sweep_row(state, partition, &each, &scratch);
            weft_arena_free(&scratch);
        }
        WEFT_TRY(scan_end(&each, status, state->commit.error));
    }
    return WEFT_OK;
}

static void group_by_partition(writing *state) {
    const engine_write *write = state->commit.write;
    state->partitions = WEFT_ARENA_NEW(&state->arena, partition_write, write->count);
    partition_write *last = NULL;
    for (size_t i = 0; i < write->count; i++) {
        const weft_table *table = write->mutations[i]->table;
        key_of_partition(table, write->mutations[i]->key, &state->commit.key);
        weft_bytes prefix = keep_key(state);
        if (!last || !weft_bytes_equal(last->prefix, prefix)) {
            last = &state->partitions[state->partition_count++];
            *last = (partition_write){.table = table, .mutations = &write->mutations[i], .prefix = prefix};
        }
        last->count++;
    }
}

static weft_status write_all(writing *state) {
    commit *open = &state->commit;
    group_by_partition(state);
    for (size_t i = 0; i < state->partition_count; i++)
        WEFT_TRY(write_partition(state, &state->partitions[i]));
    for (size_t i = 0; i < state->partition_count; i++)
        WEFT_TRY(sweep(state, &state->partitions[i]));

    if (state->in_parts)
        mark_unfinished(state, false);
    if (open->write->background)
        background_dequeue(&open->batch, open->write->background);
    if (open->write->count)
        clock_record_add(&open->batch, open->write->now);
    WEFT_TRY(commit_write(open, open->write->may_hold_back && !state->in_parts));
    if (open->write->background)
        background_done(open->self, open->write->background);
    return WEFT_OK;
}

weft_status embedded_write(engine *base, engine_write *write, weft_error *error) {
    writing state = {.commit = commit_begin((embedded *)base, write, error)};
    weft_status status = write_all(&state);
    for (size_t i = 0; i < state.announced_count; i++)
        wide_delete_end(state.announced[i], status != WEFT_OK && state.in_parts);
    if (status != WEFT_OK && state.in_parts)
        atomic_store(&state.commit.self->interrupted, true);
    commit_end(&state.commit);
    weft_arena_free(&state.arena);
    return status;
}
