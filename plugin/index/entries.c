/* Working out a row's entries: every combination of its parts' values, in every state to come. */
#include "entries.h"

int entry_compare(const layout *laid, const weft_bytes *a, const weft_bytes *b) {
    for (size_t i = 1; i < laid->cell_count; i++) {
        int order = weft_bytes_equal(a[i], b[i]) ? 0 : weft->value->compare(laid->cells[i].type, a[i], b[i]);
        if (order)
            return order;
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
    return weft->value->compare(type, *(const weft_bytes *)a, *(const weft_bytes *)b);
}

static void sort_distinct(const weft_type *type, weft_values *values) {
    qsort_r(values->items, values->count, sizeof(weft_bytes), by_value, (void *)type);
    size_t kept = 1;
    for (size_t i = 1; i < values->count; i++)
        if (weft->value->compare(type, values->items[kept - 1], values->items[i]))
            values->items[kept++] = values->items[i];
    values->count = kept;
}

/* Sorted and distinct. A plain column's one value is kept in `room`. */
static weft_status values_of(const part *of, const weft_row *row, weft_bytes *room, weft_values *values,
                             weft_arena *arena, weft_error *error) {
    *values = (weft_values){0};
    if (of->column) {
        *room = weft->row->value(row, of->column);
        *values = (weft_values){room, room->data != NULL};
    } else {
        WEFT_TRY(weft->expr->evaluate(of->expr, row, values, arena, error));
    }
    for (size_t i = 0; i < values->count; i++)
        if (values->items[i].len > MAX_VALUE_BYTES)
            return weft_fail(error, WEFT_INVALID, "%s has %zu bytes, and an indexed value may have %d",
                             of->text, values->items[i].len, MAX_VALUE_BYTES);
    if (values->count > 1)
        sort_distinct(of->type, values);
    return WEFT_OK;
}

/* Hashes the sortable form, so that keys which are equal and spelt differently share a bucket. */
static weft_bytes bucket_of(const layout *laid, const weft_bytes *key, weft_arena *arena) {
    if (laid->buckets == 1)
        return weft_bytes_of("\0\0\0\0", 4);
    weft_buf sortable = {0};
    for (size_t i = 0; i < laid->key_count; i++)
        weft->value->sortable(laid->cells[laid->key_cells[i]].type, key[i], &sortable);
    uint64_t hash = weft_bytes_hash(weft_buf_bytes(&sortable), 0);
    weft_buf_free(&sortable);
    return weft_arena_int(arena, (int64_t)(hash % laid->buckets), 4);
}

/* Fills in combination number `n`. The last part varies fastest, which is index order. */
static void combine(const layout *laid, const weft_values *values, size_t n, weft_bytes *cells) {
    for (size_t i = laid->part_count; i-- > 0;) {
        const part *each = &laid->parts[i];
        size_t count = values[i].count;
        cells[each->cell] = count ? values[i].items[count > 1 ? n % count : 0] : each->placeholder;
        if (each->nullable)
            cells[each->cell - 1] = count ? FLAG_SET : FLAG_CLEAR;
        if (count > 1)
            n /= count;
    }
}

static weft_status check_key(const layout *laid, const weft_bytes *key, weft_error *error) {
    size_t bytes = 0;
    for (size_t i = 0; i < laid->key_count; i++)
        bytes += key[i].len;
    if (bytes <= MAX_VALUE_BYTES)
        return WEFT_OK;
    return weft_fail(error, WEFT_INVALID, "the primary key has %zu bytes, and an indexed row's may have %d",
                     bytes, MAX_VALUE_BYTES);
}

/* The entries of the row as it stands. */
static weft_status entries_of_state(const layout *laid, const weft_row *row, entries *out, weft_arena *arena,
                                    weft_error *error) {
    weft_bytes room[MAX_PARTS];
    weft_values values[MAX_PARTS];
    size_t count = 1;
    *out = (entries){0};
    for (size_t i = 0; i < laid->part_count; i++) {
        WEFT_TRY(values_of(&laid->parts[i], row, &room[i], &values[i], arena, error));
        count *= values[i].count || i == 0 ? values[i].count : 1;
        if (count > MAX_ENTRIES)
            return weft_fail(error, WEFT_INVALID,
                             "%s takes the row to %zu entries, and a row may have %d in one index",
                             laid->parts[i].text, count, MAX_ENTRIES);
    }
    if (count == 0)
        return WEFT_OK;
    const weft_bytes *key = weft->row->values(row);
    WEFT_TRY(check_key(laid, key, error));
    weft_bytes bucket = bucket_of(laid, key, arena);
    int64_t expires = weft->row->next_expiry(row);
    *out = (entries){weft_arena_alloc(arena, count * sizeof(entry)), count};
    for (size_t n = 0; n < count; n++) {
        weft_bytes *cells = weft_arena_alloc(arena, laid->cell_count * sizeof *cells);
        cells[0] = bucket;
        combine(laid, values, n, cells);
        for (size_t i = 0; i < laid->key_count; i++)
            cells[laid->key_cells[i]] = key[i];
        out->items[n] = (entry){cells, expires};
    }
    return WEFT_OK;
}

entry entry_copy(const layout *laid, entry original, weft_arena *arena) {
    weft_bytes *cells = weft_arena_alloc(arena, laid->cell_count * sizeof *cells);
    for (size_t i = 0; i < laid->cell_count; i++)
        cells[i] = weft_arena_copy(arena, original.cells[i]);
    return (entry){cells, original.expires};
}

/* Prolongs the entries that a later state keeps, and adds copies of those that it brings. */
static void absorb(const layout *laid, entries *all, entries later, weft_arena *arena) {
    entries known = *all;
    size_t fresh = 0;
    for (size_t i = 0; i < later.count; i++) {
        entry *found = entries_find(laid, known, later.items[i].cells);
        if (found)
            found->expires = later.items[i].expires;
        else
            later.items[fresh++] = later.items[i];
    }
    if (!fresh)
        return;
    all->items = weft_arena_alloc(arena, (known.count + fresh) * sizeof(entry));
    for (size_t i = 0; i < known.count; i++)
        all->items[i] = known.items[i];
    for (size_t i = 0; i < fresh; i++)
        all->items[all->count++] = entry_copy(laid, later.items[i], arena);
    entries_sort(laid, all);
}

weft_status entries_of(const layout *laid, const weft_row *row, entries *out, weft_arena *arena,
                       weft_error *error) {
    *out = (entries){0};
    if (!row || weft->row->is_static(row))
        return WEFT_OK;
    entries all;
    WEFT_TRY(entries_of_state(laid, row, &all, arena, error));
    /* Expiry only takes values away, so a row with no first value will never have one. */
    for (int64_t time = all.count ? all.items[0].expires : WEFT_NEVER; time != WEFT_NEVER;) {
        weft_arena scratch = {0};
        entries later = {0};
        const weft_row *then = weft->row->at(row, time, &scratch);
        weft_status status = then ? entries_of_state(laid, then, &later, &scratch, error) : WEFT_OK;
        time = later.count ? later.items[0].expires : WEFT_NEVER;
        absorb(laid, &all, later, arena);
        weft_arena_free(&scratch);
        WEFT_TRY(status);
    }
    *out = all;
    return WEFT_OK;
}

weft_bytes entry_value(const part *of, const weft_bytes *cells) {
    return of->nullable && !weft_bytes_int(cells[of->cell - 1]) ? WEFT_NULL : cells[of->cell];
}

const weft_bytes *entry_row_key(const layout *laid, const weft_bytes *cells, weft_arena *arena) {
    weft_bytes *key = weft_arena_alloc(arena, laid->key_count * sizeof *key);
    for (size_t i = 0; i < laid->key_count; i++)
        key[i] = cells[laid->key_cells[i]];
    return key;
}

void entry_encode(const layout *laid, const weft_bytes *cells, weft_buf *out) {
    for (size_t i = 0; i < laid->cell_count; i++)
        weft_buf_add_value(out, cells[i]);
}

const weft_bytes *entry_decode(const layout *laid, weft_reader *reader, weft_arena *arena) {
    weft_bytes *cells = WEFT_ARENA_NEW(arena, weft_bytes, laid->cell_count);
    weft_error ignored;
    for (size_t i = 0; i < laid->cell_count; i++) {
        cells[i] = weft_arena_copy(arena, weft_read_value(reader));
        if (!cells[i].data || weft->value->validate(laid->cells[i].type, cells[i], &ignored) != WEFT_OK)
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
    for (size_t i = 0; i < laid->key_count; i++) {
        const weft_column *column = weft->table->column(laid->base, i);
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
