/* The cursor that the host reads. It confirms a row at the first of its entries that the plan reaches, and
 * answers for one whose entry is exact. */
#include "gather.h"

enum { POSITION_FORMAT = 1, MOST_AT_ONCE = 4096, FIRST_BUDGET = 32 };

typedef struct cursor {
    weft_cursor_ops ops;
    walk walk;
    gathering gathering;
    size_t given; /* Candidates, since it was opened. */
    weft_arena *statement;

    const part **holders; /* Of the offer's `held`. */
    size_t held_count;
} cursor;

static void give_gathered(cursor *self, size_t wanted, weft_candidate **found, size_t *count) {
    gathering *from = &self->gathering;
    *count = wanted < from->entry_count ? wanted : from->entry_count;
    *found = WEFT_ARENA_NEW(&from->arena, weft_candidate, *count);
    for (size_t i = 0; i < *count; i++, from->entries++, from->entry_count--)
        (*found)[i] = (weft_candidate){entry_row_key(self->walk.laid, from->entries->cells, &from->arena),
                                       from->entries->cells};
}

static weft_status next(void *context, size_t wanted, const weft_candidate **candidates, size_t *count,
                        weft_error *error) {
    cursor *self = context;
    weft_candidate *found = NULL;
    size_t most = MOST_AT_ONCE;
    if (self->gathering.rival_count && !self->gathering.is_done && !walk_is_finished(&self->walk)) {
        size_t budget = FIRST_BUDGET + self->given;
        WEFT_TRY(gathering_try(&self->gathering, &self->walk, budget, error));
        most = budget < most ? budget : most;
    }
    wanted = wanted < most ? wanted : most;
    if (self->gathering.is_done)
        give_gathered(self, wanted, &found, count);
    else
        WEFT_TRY(walk_next(&self->walk, wanted, &found, count, error));
    self->given += *count;
    *candidates = found;
    return WEFT_OK;
}

static bool is_finished(void *context) {
    const cursor *self = context;
    return self->gathering.is_done ? !self->gathering.entry_count : walk_is_finished(&self->walk);
}

static bool holds(const part *of, const weft_candidate *candidate, weft_bytes value) {
    weft_bytes held = entry_value(of, candidate->entry);
    return weft_bytes_equal(value, held) || weft->value->compare(of->type, value, held) == 0;
}

static weft_status confirm(void *context, const weft_candidate *candidate, const weft_row *row, bool *due,
                           weft_error *error) {
    const cursor *self = context;
    const layout *laid = self->walk.laid;
    /* For a static row's key the host fetches the partition's first row, if it has any. */
    *due = laid->per_partition || weft->row->is_static(row) == !candidate->key[laid->key_count - 1].data;
    weft_arena scratch = {0};
    weft_status status = *due ? layout_admits(laid, row, due, &scratch, error) : WEFT_OK;
    for (size_t i = 0; i < laid->part_count && *due && status == WEFT_OK; i++) {
        weft_bytes value = WEFT_NULL;
        status = walk_value_due(&self->walk, i, row, &value, &scratch, error);
        *due = holds(&laid->parts[i], candidate, value);
    }
    weft_arena_free(&scratch);
    return status;
}

/* Whether the plan may reach a row at several of the part's values. */
static bool repeats(const walk *over, size_t index) {
    return index >= over->route->plan.fixed_count && over->laid->parts[index].multi_valued;
}

/* Where an entry has the text from which all of a part's values come; or NULL. */
static const part *source_of(const layout *laid, const part *of) {
    const part *source = layout_holder(laid, weft->expr->input(of->expr, 0));
    weft_kind kind = source ? weft->type->kind(source->type) : 0;
    return (kind == WEFT_TEXT || kind == WEFT_ASCII) && !weft->expr->input(of->expr, 1) ? source : NULL;
}

static bool is_first_entry(const cursor *self, size_t index, const weft_candidate *candidate) {
    const part *of = &self->walk.laid->parts[index];
    weft_arena scratch = {0};
    weft_values values = {0};
    weft_bytes source = entry_value(source_of(self->walk.laid, of), candidate->entry);
    bool is_first = weft->expr->apply(of->expr, source, &values, &scratch, &(weft_error){0}) == WEFT_OK &&
                    holds(of, candidate, walk_first_reached(&self->walk, index, values));
    weft_arena_free(&scratch);
    return is_first;
}

static bool fill(void *context, const weft_candidate *candidate, int64_t now, weft_bytes *values) {
    const cursor *self = context;
    const layout *laid = self->walk.laid;
    if (self->gathering.is_done || now >= entry_exact_until(laid, candidate->entry))
        return false;
    for (size_t i = 0; i < laid->part_count; i++)
        if (repeats(&self->walk, i) && !is_first_entry(self, i, candidate))
            return false;
    for (size_t i = 0; i < self->held_count; i++)
        values[i] = entry_value(self->holders[i], candidate->entry);
    return true;
}

/* A position is an entry, in bucket 0, so it outlasts a rebuild and a change of spread. */
static void position(void *context, const weft_candidate *candidate, weft_buf *out) {
    const cursor *self = context;
    weft_buf_add_int(out, POSITION_FORMAT, 1);
    weft_buf_add_int(out, (int64_t)self->walk.laid->meaning, 8);
    size_t size = self->walk.laid->cell_count * sizeof(weft_bytes);
    weft_bytes *cells = memcpy(weft_allocated(malloc(size)), candidate->entry, size);
    cells[0] = weft_bytes_of("\0\0\0", 4);
    entry_encode(self->walk.laid, cells, out);
    free(cells);
}

static bool read_position(cursor *self, weft_bytes encoded, place *after) {
    weft_reader reader = {encoded};
    if (weft_read_int(&reader, 1) != POSITION_FORMAT ||
        (uint64_t)weft_read_int(&reader, 8) != self->walk.laid->meaning)
        return false;
    after->cells = entry_decode(self->walk.laid, &reader, self->statement);
    return after->cells && walk_locate(&self->walk, after);
}

static weft_status open_after(void *context, weft_bytes encoded, weft_error *error) {
    cursor *self = context;
    const index_version *version = self->walk.route->version;
    if (weft->watch->has_gap(version->watch)) /* Since the offer, and so perhaps before the snapshot. */
        return weft_fail(error, WEFT_INVALID,
                         "index %s is not complete, so it cannot answer: it has missed writes",
                         version->defined.name);
    place after = {0};
    if (encoded.data && !read_position(self, encoded, &after))
        return weft_fail(error, WEFT_INVALID,
                         "the paging state is not from this query on index %s as it is now defined; run the "
                         "query again from its first page",
                         version->defined.name);
    self->given = 0;
    gathering_reset(&self->gathering);
    walk_seek(&self->walk, after);
    return WEFT_OK;
}

static void close_cursor(void *context) {
    cursor *self = context;
    gathering_reset(&self->gathering);
    for (size_t i = 0; i < self->gathering.rival_count; i++)
        version_release(self->gathering.rivals[i].walk.route->version);
    walk_end(&self->walk);
    version_release(self->walk.route->version);
}

static void explain(void *context, weft_request *request, const weft_column *const *lacking, size_t count) {
    const cursor *self = context;
    suggest_cheaper(self->walk.route, request, lacking, count, self->statement);
}

/* The host can check a tuple only on columns that are held, and the plan may reach more than meets it. */
static bool holds_tuples(const layout *laid, const question *asked) {
    for (size_t i = 0; i < asked->count; i++)
        for (const weft_column *const *each = asked->restrictions[i]->tuple; each && *each; each++)
            if (!layout_holder(laid, *each))
                return false;
    return true;
}

/* Entries are believed without their rows only while nothing can have changed those unseen. */
static bool can_fill(const walk *over, const question *asked) {
    const index_version *version = over->route->version;
    for (size_t i = 0; i < over->laid->part_count; i++)
        if (repeats(over, i) && !source_of(over->laid, &over->laid->parts[i]))
            return false;
    return !version->has_strays && weft->watch->doubt(version->watch) == WEFT_NO_DOUBT &&
           holds_tuples(over->laid, asked);
}

static void list_held(cursor *self, weft_offer *offer) {
    const layout *laid = self->walk.laid;
    size_t most = laid->part_count + laid->included_count;
    const weft_column **held = WEFT_ARENA_NEW(self->statement, const weft_column *, most);
    self->holders = WEFT_ARENA_NEW(self->statement, const part *, most);
    for (size_t i = 0; i < most; i++) {
        const part *each = i < laid->part_count ? &laid->parts[i] : &laid->included[i - laid->part_count];
        if (!each->column || weft->column->role(each->column) != WEFT_REGULAR ||
            (i < laid->part_count && layout_holder(laid, each->column) != each))
            continue;
        held[self->held_count] = each->column;
        self->holders[self->held_count++] = each;
    }
    offer->held = held;
    offer->held_count = self->held_count;
}

void cursor_attach(weft_offer *offer, const route *taken, const route *const *rivals, size_t rival_count,
                   const question *asked) {
    weft_view *view = weft->query->view(asked->query);
    cursor *self = WEFT_ARENA_NEW(asked->arena, cursor, 1);
    self->statement = asked->arena;
    walk_begin(&self->walk, taken, view);
    taken->version->holders++;
    self->gathering = (gathering){WEFT_ARENA_NEW(asked->arena, rival, rival_count), rival_count};
    for (size_t i = 0; i < rival_count; i++) {
        walk_begin(&self->gathering.rivals[i].walk, rivals[i], view);
        rivals[i]->version->holders++;
    }
    list_held(self, offer);
    self->ops = (weft_cursor_ops){sizeof self->ops, open_after, next, confirm, position, close_cursor};
    self->ops.is_finished = taken->races ? is_finished : NULL;
    self->ops.fill = can_fill(&self->walk, asked) ? fill : NULL;
    self->ops.explain = explain;
    offer->ops = &self->ops;
    offer->cursor = self;
}
