/* Working out a row's entries: every combination of values that its parts have, or will have, at once. */
#include "included.h"

int entry_compare(const layout *laid, const weft_bytes *a, const weft_bytes *b) {
    for (size_t i = laid->is_view ? 0 : 1; i < laid->cell_count; i++) {
        int order = laid->is_view && i < laid->partition_cells
                        ? weft_bytes_compare(a[i], b[i])
                        : weft->value->compare(laid->cells[i].type, a[i], b[i]);
        if (order)
            return laid->descends[i] ? -order : order;
    }
    return 0;
}

static int by_index_order(const void *a, const void *b, void *laid) {
    return entry_compare(laid, ((const entry *)a)->cells, ((const entry *)b)->cells);
}

void entries_sort(const layout *laid, entries *self) {
    if (self->count > 1)
        qsort_r(self->items, self->count, sizeof(entry), by_index_order, (void *)laid);
}

entry *entries_find(const layout *laid, entries sorted, const weft_bytes *cells) {
    for (size_t low = 0, high = sorted.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = entry_compare(laid, cells, sorted.items[middle].cells);
        if (order == 0)
            return &sorted.items[middle];
        *(order < 0 ? &high : &low) = order < 0 ? middle : middle + 1;
    }
    return NULL;
}

static int by_value(const void *a, const void *b, void *type) {
    return weft->value->compare(type, ((const weft_span *)a)->value, ((const weft_span *)b)->value);
}

/* Leaves one span for each value, from its first time to its last, in order of value. */
static void join_spans(const weft_type *type, weft_spans *spans) {
    qsort_r(spans->items, spans->count, sizeof(weft_span), by_value, (void *)type);
    weft_span *kept = spans->items;
    for (const weft_span *each = kept + 1; each < spans->items + spans->count; each++) {
        if (by_value(kept, each, (void *)type))
            *++kept = *each;
        kept->from = each->from < kept->from ? each->from : kept->from;
        kept->until = each->until > kept->until ? each->until : kept->until;
    }
    spans->count = kept + 1 - spans->items;
}

static weft_status spans_of(const part *of, const weft_row *row, weft_spans *spans, weft_arena *arena,
                            weft_error *error) {
    WEFT_TRY(weft->expr->forecast(of->expr, row, spans, arena, error));
    for (weft_span *each = spans->items; each < spans->items + spans->count; each++) {
        if (each->value.len > MAX_VALUE_BYTES)
            return weft_fail(error, WEFT_INVALID, "%s has %zu bytes, and an indexed value may have %d",
                             of->text, each->value.len, MAX_VALUE_BYTES);
        each->value = entry_spelling(of, each->value, arena);
    }
    if (spans->count > 1)
        join_spans(of->type, spans);
    return WEFT_OK;
}

uint64_t entry_hash_key(const layout *laid, const weft_bytes *key) {
    weft_buf sortable = {0};
    for (size_t i = 0; i < laid->key_count && key[i].data; i++)
        weft->value->sortable(laid->sources[i].type, key[i], &sortable);
    uint64_t hash = weft_bytes_hash(weft_buf_bytes(&sortable), 0);
    weft_buf_free(&sortable);
    return hash;
}

bool entry_has_null(const layout *laid, const weft_bytes *cells) {
    for (size_t i = 0; i < laid->part_count; i++)
        if (!entry_value(&laid->parts[i], cells).data)
            return true;
    return !laid->per_partition && !entry_value(&laid->key[laid->key_count - 1], cells).data;
}

bool entry_sortable_values(const layout *laid, const weft_bytes *cells, weft_buf *out) {
    for (const part *each = laid->parts; each < laid->parts + laid->part_count; each++) {
        if (!entry_value(each, cells).data)
            return false;
        weft->value->sortable(each->type, cells[each->cell], out);
    }
    return true;
}

/* Rows that would collide meet in one bucket, so that one read finds them. */
static void choose_bucket_by_values(const layout *laid, weft_bytes *cells, weft_arena *arena) {
    weft_buf values = {0};
    if (entry_sortable_values(laid, cells, &values))
        cells[0] =
            weft_arena_int(arena, (int64_t)(weft_bytes_hash(weft_buf_bytes(&values), 0) % laid->buckets), 4);
    weft_buf_free(&values);
}

weft_bytes entry_spelling(const part *of, weft_bytes value, weft_arena *arena) {
    return of->respelt ? weft->value->canonical(of->type, value, arena) : value;
}

void entry_set_value(const part *of, weft_bytes *cells, weft_bytes value) {
    cells[of->cell] = value.data || !of->nullable ? value : of->placeholder;
    if (of->nullable)
        cells[of->cell - 1] = value.data ? FLAG_SET : FLAG_CLEAR;
}

/* A row with no indexed value is held only to what storage takes: a key of 64 KiB, in which its own may be
 * three times. */
static size_t key_limit_of(const layout *laid, const weft_spans *spans) {
    if (spans[0].items[spans[0].count - 1].value.data)
        return laid->key_limit;
    size_t room = UINT16_MAX - 16 * laid->cell_count;
    for (size_t i = 1; i < laid->part_count; i++)
        room -= spans[i].items[spans[i].count - 1].value.data ? MAX_VALUE_BYTES : 0;
    bool token_is_key = laid->by_token && weft->type->kind(laid->parts[laid->part_count].type) == WEFT_BLOB;
    room /= MAX_KEY_BYTES / laid->key_limit + token_is_key;
    return room > laid->key_limit ? room : laid->key_limit;
}

/* Sets the cells that come from the row's key. */
static weft_status set_key(const layout *laid, const weft_bytes *key, size_t limit, weft_bytes *cells,
                           weft_arena *arena, weft_error *error) {
    size_t bytes = 0;
    for (size_t i = 0; i < laid->key_count; i++) {
        entry_set_value(&laid->key[i], cells, key[i]);
        entry_set_value(&laid->sources[i], cells, key[i]);
        bytes += key[i].len;
    }
    if (bytes > limit)
        return weft_fail(error, WEFT_INVALID,
                         "the primary key has %zu bytes, and an indexed row's may have %zu", bytes, limit);
    uint64_t bucket = laid->buckets == 1 ? 0 : entry_hash_key(laid, key) % laid->buckets;
    if (!laid->is_view)
        cells[0] = weft_arena_int(arena, (int64_t)bucket, 4);
    return WEFT_OK;
}

typedef struct product {
    const layout *laid;
    weft_spans spans[MAX_VIEW_PARTS];
    weft_bytes *cells; /* The combination so far. */
    entries made;
    weft_arena *arena;
} product;

/* Adds each combination of the parts from `index` on whose spans share a time with these. The last
 * part varies fastest, which is index order. */
static void combine(product *self, size_t index, int64_t from, int64_t until) {
    if (index == self->laid->part_count) {
        size_t size = self->laid->width * sizeof *self->cells;
        weft_bytes *cells = memcpy(weft_arena_alloc(self->arena, size), self->cells, size);
        if (self->laid->unique && self->laid->buckets > 1)
            choose_bucket_by_values(self->laid, cells, self->arena);
        WEFT_ARENA_PUSH(self->arena, self->made.items, self->made.count, (entry){cells, until, from});
        return;
    }
    for (size_t i = 0; i < self->spans[index].count && self->made.count <= MAX_ENTRIES_EVER; i++) {
        weft_span each =
            self->spans[index]
                .items[self->laid->parts[index].descending ? self->spans[index].count - 1 - i : i];
        each.from = each.from > from ? each.from : from;
        each.until = each.until < until ? each.until : until;
        if (each.from >= each.until)
            continue;
        entry_set_value(&self->laid->parts[index], self->cells, each.value);
        combine(self, index + 1, each.from, each.until);
    }
}

/* Every part is judged even with no first value, so that writing one need not read the others. */
static weft_status find_spans(product *self, const weft_row *row, weft_error *error) {
    for (size_t i = 0, count = 1; i < self->laid->part_count; i++) {
        const part *each = &self->laid->parts[i];
        weft_spans *spans = &self->spans[i];
        WEFT_TRY(spans_of(each, row, spans, self->arena, error));
        if (i == 0 && !self->laid->has_nulls && !spans->items[0].value.data)
            *spans = (weft_spans){spans->items + 1, spans->count - 1};
        size_t present = 0;
        for (size_t n = 0; n < spans->count; n++)
            present += spans->items[n].from == 0;
        count *= present;
        if (count > MAX_ENTRIES)
            return weft_fail(error, WEFT_INVALID,
                             "%s takes the row to %zu entries, and a row may have %d in one index",
                             each->text, count, MAX_ENTRIES);
    }
    return WEFT_OK;
}

/* Narrows `when` to the times from the first to the last at which the row meets each condition. */
static weft_status find_times(const layout *laid, const weft_row *row, weft_span *when, weft_arena *arena,
                              weft_error *error) {
    for (size_t i = 0; i < laid->condition_count; i++) {
        weft_spans spans;
        WEFT_TRY(weft->expr->forecast(laid->conditions[i]->expr, row, &spans, arena, error));
        int64_t from = WEFT_NEVER, until = 0;
        for (const weft_span *each = spans.items; each < spans.items + spans.count; each++) {
            if (!weft->expr->meets(laid->conditions[i], each->value))
                continue;
            from = each->from < from ? each->from : from;
            until = each->until > until ? each->until : until;
        }
        when->from = from > when->from ? from : when->from;
        when->until = until < when->until ? until : when->until;
    }
    return WEFT_OK;
}

static weft_status set_token(const layout *laid, const weft_row *row, weft_bytes *cells, weft_arena *arena,
                             weft_error *error) {
    const part *token = &laid->parts[laid->part_count];
    weft_values values;
    WEFT_TRY(weft->expr->evaluate(token->expr, row, &values, arena, error));
    entry_set_value(token, cells, values.count ? values.items[0] : WEFT_NULL);
    return WEFT_OK;
}

weft_status entries_of(const layout *laid, const weft_row *row, entries *out, weft_arena *arena,
                       weft_error *error) {
    *out = (entries){0};
    if (!row || (weft->row->is_static(row) ? !laid->has_statics : laid->per_partition))
        return WEFT_OK;
    weft_span when = {.until = WEFT_NEVER};
    WEFT_TRY(find_times(laid, row, &when, arena, error));
    if (when.from >= when.until)
        return WEFT_OK;
    product all = {.laid = laid, .arena = arena};
    WEFT_TRY(find_spans(&all, row, error));
    if (!all.spans[0].count)
        return WEFT_OK;
    all.cells = WEFT_ARENA_NEW(arena, weft_bytes, laid->width);
    WEFT_TRY(set_key(laid, weft->row->key(row), key_limit_of(laid, all.spans), all.cells, arena, error));
    if (laid->by_token)
        WEFT_TRY(set_token(laid, row, all.cells, arena, error));
    combine(&all, 0, when.from, when.until);
    if (all.made.count > MAX_ENTRIES_EVER)
        return weft_fail(error, WEFT_INVALID,
                         "as its cells expire the row would need over %d entries in one index",
                         MAX_ENTRIES_EVER);
    included_fill(laid, row, all.made, arena);
    *out = all.made;
    return WEFT_OK;
}

size_t entries_bytes(const layout *laid, entries all) {
    size_t bytes = 0;
    for (size_t i = 0; i < all.count * laid->width; i++)
        bytes += all.items[i / laid->width].cells[i % laid->width].len;
    return bytes;
}

entry entry_copy(const layout *laid, entry original, weft_arena *arena) {
    weft_bytes *cells = weft_arena_alloc(arena, laid->width * sizeof *cells);
    for (size_t i = 0; i < laid->width; i++)
        cells[i] = weft_arena_copy(arena, original.cells[i]);
    return (entry){cells, original.expires, original.from};
}

static const weft_bytes *with_first(const layout *laid, const weft_bytes *cells, weft_bytes first,
                                    weft_arena *arena) {
    size_t size = laid->width * sizeof *cells;
    weft_bytes *copy = memcpy(weft_arena_alloc(arena, size), cells, size);
    copy[1] = first;
    return copy;
}

const weft_bytes *entry_to_store(const layout *laid, const weft_bytes *cells, weft_arena *arena) {
    return entry_is_of_null(cells) ? with_first(laid, cells, laid->parts[0].placeholder, arena) : cells;
}

const weft_bytes *entry_of_null(const layout *laid, const weft_bytes *stored, weft_arena *arena) {
    return with_first(laid, stored, WEFT_NULL, arena);
}

weft_bytes entry_value(const part *of, const weft_bytes *cells) {
    return of->nullable && !weft_bytes_int(cells[of->cell - 1]) ? WEFT_NULL : cells[of->cell];
}

const weft_bytes *entry_row_key(const layout *laid, const weft_bytes *cells, weft_arena *arena) {
    weft_bytes *key = weft_arena_alloc(arena, laid->key_count * sizeof *key);
    for (size_t i = 0; i < laid->key_count; i++)
        key[i] = entry_value(&laid->sources[i], cells);
    return key;
}

void entry_encode(const layout *laid, const weft_bytes *cells, weft_buf *out) {
    for (size_t i = 0; i < laid->cell_count; i++)
        weft_buf_add_value(out, cells[i]);
}

const weft_bytes *entry_decode(const layout *laid, weft_reader *reader, weft_arena *arena) {
    weft_bytes *cells = WEFT_ARENA_NEW(arena, weft_bytes, laid->width);
    weft_error ignored;
    for (size_t i = 0; i < laid->cell_count; i++) {
        cells[i] = weft_arena_copy(arena, weft_read_value(reader));
        if ((!cells[i].data && !(i == 1 && laid->has_nulls)) ||
            weft->value->validate_stored(laid->cells[i].type, cells[i], &ignored) != WEFT_OK)
            return NULL;
    }
    return reader->rest.len ? NULL : cells;
}

/* A long value is cut short, so that the rest of its message survives. */
static void describe(const weft_type *type, weft_bytes value, weft_buf *out) {
    enum { LONGEST = 120 };
    size_t cut = out->len + LONGEST;
    weft->value->literal(type, value, out);
    if (out->len <= cut)
        return;
    while ((out->data[cut] & 0xc0) == 0x80)
        cut--;
    out->len = cut;
    weft_buf_add_str(out, "...");
}

const char *entry_describe_key(const layout *laid, const weft_bytes *key, weft_arena *arena) {
    weft_buf text = {0};
    for (size_t i = 0; i < laid->key_count && key[i].data; i++) {
        const weft_column *column = laid->key[i].column;
        weft_buf_printf(&text, "%s%s = ", i ? " AND " : "", weft->column->name(column));
        describe(weft->column->type(column), key[i], &text);
    }
    return (const char *)weft_arena_take(arena, &text).data;
}

const char *entry_describe_values(const layout *laid, const weft_bytes *cells, weft_arena *arena) {
    weft_buf text = {0};
    for (size_t i = 0; i < laid->part_count; i++) {
        weft_buf_add_str(&text, i ? ", " : "");
        describe(laid->parts[i].type, entry_value(&laid->parts[i], cells), &text);
    }
    return (const char *)weft_arena_take(arena, &text).data;
}
