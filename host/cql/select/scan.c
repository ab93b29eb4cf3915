/* Rows in the order of the primary key: the ranges of the partitions that are named, or a range of tokens. */
#include "host/cql/select/select.h"
#include "host/model/value.h"
#include "host/store/store.h"

/* The most rows that one read asks for. */
enum { READ_LIMIT = 2048 };

typedef struct scan {
    row_source source;
    weft_query *query;
    const weft_table *table;
    key_space keys;
    engine_slice tokens; /* The one slice, where the statement names no partition. Read advice may. */
    size_t slice_count;

    /* The pages of the last read, which are of the slices from `slice` on. */
    weft_page *pages;
    size_t page_count, row;
    size_t slice;

    const weft_bytes *last; /* The key of the last row of this slice, or NULL. */
    bool partition_done;    /* Nothing more is wanted from its partition. */

    /* A partition whose rows read advice has all hidden comes as its static row, as one with no rows does. */
    weft_row *partition; /* The static row of the latest, in `source.statics`; or NULL. */
    bool owes_statics;
} scan;

/* The order of the keys that IN names, which is by value and not by token. */
static int compare_as_named(const weft_table *table, const weft_bytes *a, const weft_bytes *b) {
    int order = 0;
    for (size_t i = 0; i < table->partition_count && !order; i++)
        order = value_compare(table->columns[i].type, a[i], b[i]);
    return order;
}

static engine_slice slice_at(const scan *self, size_t index) {
    if (!self->query->plan->where.names_partitions)
        return self->tokens;
    bool reverse = self->query->plan->reversed;
    size_t count = self->keys.range_count;
    const row_range *range = &self->keys.ranges[reverse ? count - 1 - index % count : index % count];
    return (engine_slice){
        {key_list_at(self->keys.partitions, index / count), range->start, range->end, reverse}};
}

static void leave_slice(scan *self) {
    self->slice++;
    self->row = 0;
    if (self->page_count) {
        self->pages++;
        self->page_count--;
    }
}

/* Whether a slice has no row that comes after `last`. */
static bool is_behind(const scan *self, const weft_slice *slice) {
    int order = compare_as_named(self->table, slice->partition, self->last);
    if (order || self->partition_done)
        return order <= 0;
    weft_bound open = {0};
    return !clustering_within(self->table, self->last + self->table->partition_count,
                              slice->reverse ? slice->start : open, slice->reverse ? open : slice->end);
}

/* Passes the named slices that lie before `last`, and forgets `last` unless it is within the next. */
static void catch_up(scan *self) {
    engine_slice slice = {0};
    for (; self->slice < self->slice_count; leave_slice(self)) {
        slice = slice_at(self, self->slice);
        if (!is_behind(self, &slice.rows))
            break;
    }
    if (self->slice >= self->slice_count || compare_as_named(self->table, slice.rows.partition, self->last) ||
        !clustering_within(self->table, self->last + self->table->partition_count, slice.rows.start,
                           slice.rows.end)) {
        self->last = NULL;
        self->partition_done = false;
    }
}

static weft_status read_pages(scan *self, size_t wanted) {
    const select_plan *plan = self->query->plan;
    weft_arena *arena = &self->source.rows, earlier = *arena;
    *arena = (weft_arena){0};
    size_t count = 1;
    if (plan->where.fixed_count == self->table->key_count) {
        count = self->slice_count - self->slice;
        count = count < POINT_READS ? count : POINT_READS;
        wanted = 1;
    }
    engine_slice *slices = weft_arena_alloc(arena, count * sizeof *slices);
    for (size_t i = 0; i < count; i++) {
        slices[i] = slice_at(self, self->slice + i);
        slices[i].rows.limit = wanted < READ_LIMIT ? wanted : READ_LIMIT;
    }
    slices[0].rows.after = self->last;
    slices[0].after_partition = self->partition_done;
    self->pages = WEFT_ARENA_NEW(arena, weft_page, count);
    self->page_count = count;
    self->row = 0;
    weft_view view = query_view(self->query);
    weft_status status = self->table->is_view
                             ? view_read(self->query, slices, self->pages, count, arena)
                             : store_read_for(self->query->request, &view, self->table, slices, self->pages,
                                              count, plan->read_flags, arena, self->query->scope.error);
    weft_arena_free(&earlier); /* Only now, since `last` was in it. */
    self->last = NULL;
    self->partition_done = false;
    return status;
}

static bool page_continues(const scan *self) {
    return self->pages->more && self->query->plan->where.fixed_count < self->table->key_count;
}

static void note_shown(row_source *source, const weft_row *stored, bool is_shown) {
    scan *self = (scan *)source;
    const weft_table *table = self->table;
    if (!table->has_statics || stored->is_static)
        return;
    if (self->partition && compare_as_named(table, self->partition->values, stored->values) == 0) {
        self->owes_statics &= !is_shown;
        return;
    }
    weft_arena_free(&source->statics);
    self->partition = row_new(table, NULL, true, &source->statics);
    self->owes_statics = false;
    for (size_t i = 0; i < table->column_count; i++) {
        weft_role role = table->columns[i].role;
        if (role == WEFT_PARTITION_KEY || role == WEFT_STATIC)
            self->partition->values[i] = weft_arena_copy(&source->statics, stored->values[i]);
        self->owes_statics |= role == WEFT_STATIC && stored->values[i].data;
    }
    /* An earlier page ended at a row that was shown. */
    self->owes_statics &= !is_shown && !(source->resumed_key &&
                                         compare_as_named(table, source->resumed_key, stored->values) == 0);
    if (self->owes_statics && stored->statics) {
        const weft_row *statics = row_copy(stored->statics, &source->statics);
        self->partition->cells = statics->cells;
        self->partition->cell_count = statics->cell_count;
    }
}

/* Whether the page that is in hand shows that the partition has no more rows. */
static bool partition_has_ended(const scan *self) {
    if (self->row == self->pages->count)
        return !page_continues(self);
    return compare_as_named(self->table, self->pages->rows[self->row]->values, self->partition->values) != 0;
}

static weft_status next_row(row_source *source, size_t wanted, const weft_row **row) {
    scan *self = (scan *)source;
    if (self->partition_done && self->query->plan->where.names_partitions)
        catch_up(self);
    else if (self->partition_done && self->tokens.rows.partition)
        self->slice = self->slice_count;
    for (*row = NULL; self->slice < self->slice_count;) {
        if (!self->page_count || (self->row == self->pages->count && page_continues(self))) {
            WEFT_TRY(read_pages(self, wanted));
        } else if (self->owes_statics && partition_has_ended(self)) {
            *row = self->partition;
            self->last = self->partition->values;
            self->partition_done = true;
            self->owes_statics = false;
            break;
        } else if (self->row == self->pages->count) {
            leave_slice(self);
            self->last = NULL;
            self->partition_done = false;
        } else {
            const weft_row *found = self->pages->rows[self->row++];
            if (self->partition_done && compare_as_named(self->table, found->values, self->last) == 0)
                continue;
            *row = found;
            self->last = found->values;
            self->partition_done = found->is_static;
            break;
        }
    }
    return WEFT_OK;
}

static void skip_partition(row_source *source) {
    ((scan *)source)->partition_done = true;
}

static bool position(row_source *source, weft_buf *out) {
    const scan *self = (const scan *)source;
    position_add_key(self->table, self->last, self->partition_done, out);
    return self->slice + 1 < self->slice_count || self->row < self->pages->count || page_continues(self);
}

static weft_status resume(scan *self, weft_bytes encoded, const scope *in) {
    const weft_table *table = self->table;
    weft_reader reader = {encoded};
    const weft_bytes *key;
    WEFT_TRY(position_read_key(table, &reader, &key, &self->partition_done, in));
    if (reader.rest.len)
        return paging_state_invalid(in->error);
    if (self->tokens.rows.partition && compare_as_named(table, key, self->tokens.rows.partition) != 0)
        return paging_state_invalid(in->error);
    self->last = self->source.resumed_key = key;
    if (self->query->plan->where.names_partitions)
        catch_up(self);
    return WEFT_OK;
}

weft_status scan_open(weft_query *query, row_source **source) {
    const where *clause = &query->plan->where;
    scan *self = weft_arena_alloc(query->scope.arena, sizeof *self);
    *self = (scan){{next_row, position, skip_partition, note_shown}, query, clause->table, .slice_count = 1};
    *source = &self->source;
    if (clause->names_partitions) {
        WEFT_TRY(where_keys(clause, query->bound, &query->scope, &self->keys));
        self->slice_count = self->keys.partitions.count * self->keys.range_count;
        self->source.is_empty = !self->slice_count;
        if (self->slice_count)
            WEFT_TRY(partition_keys_check(clause->table, self->keys.partitions, query->scope.error));
    } else {
        where_tokens(clause, query->bound, &self->tokens);
        if (!clause->restricts_token)
            self->tokens.rows.partition = reading_partition(query->reading);
    }
    /* A page that may take several reads is of one moment, or a write could fall between two of them. */
    const weft_table *table = clause->table;
    bool one_read = clause->fixed_count == table->key_count && self->slice_count <= POINT_READS;
    if (table->owner || (!table->source && !one_read))
        WEFT_TRY(request_snapshot(query->request, table->owner ? table : NULL, query->scope.error));
    return query->resumed.position.data ? resume(self, query->resumed.position, &query->scope) : WEFT_OK;
}
