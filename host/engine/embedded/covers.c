#include "host/engine/embedded/covers.h"

static weft_bytes cover_key(weft_bytes prefix, weft_bytes place, weft_arena *arena) {
    weft_buf key = {0};
    weft_buf_add(&key, prefix);
    weft_buf_add(&key, place);
    weft_buf_extend(&key, 0);
    key.data[TABLE_ID_WIDTH] = SPACE_COVERS;
    return weft_arena_take(arena, &key);
}

/* A value is the time made, the timestamp and the first place. A summary has only the latest time. */
static cover cover_decode(const scan *at, size_t prefix_len, weft_arena *arena) {
    weft_reader value = {at->value, false};
    cover stored = {.made = weft_read_int(&value, 8)};
    stored.timestamp = weft_read_int(&value, 8);
    stored.places.first = weft_arena_copy(arena, value.rest);
    stored.places.end =
        weft_arena_copy(arena, weft_bytes_of(at->key.data + prefix_len, at->key.len - prefix_len));
    return stored;
}

int64_t cover_made(weft_bytes value) {
    return weft_read_int(&(weft_reader){value, false}, 8);
}

/* Appends the stored covers that overlap `places`. */
static weft_status load(embedded *self, weft_bytes prefix, key_range places, cover_list *found,
                        weft_arena *arena, weft_error *error) {
    weft_bytes first = cover_key(prefix, places.first, arena);
    first.len++; /* The arena's closing NUL makes it the next key: a cover that ends there is clear. */
    weft_bytes end = key_range_of(cover_key(prefix, WEFT_NULL, arena), arena).end;
    scan each = scan_begin(self, FAMILY_ROWS, NULL, first, end, 0);
    while (scan_next(&each)) {
        cover stored = cover_decode(&each, prefix.len, arena);
        if (weft_bytes_compare(stored.places.first, places.end) >= 0)
            break;
        WEFT_ARENA_PUSH(arena, found->items, found->count, stored);
    }
    return scan_end(&each, WEFT_OK, error);
}

weft_status covers_find(embedded *self, weft_bytes row_key, size_t prefix_len, int64_t *timestamp,
                        weft_arena *arena, weft_error *error) {
    *timestamp = NO_TIMESTAMP;
    weft_bytes prefix = weft_bytes_of(row_key.data, prefix_len);
    weft_bytes summary_key = cover_key(prefix, WEFT_NULL, arena), summary;
    WEFT_TRY(fetch_values(self, NULL, FAMILY_ROWS, &summary_key, &summary, 1, arena, error));
    if (!summary.data)
        return WEFT_OK;

    weft_bytes place =
        weft_arena_copy(arena, weft_bytes_of(row_key.data + prefix_len, row_key.len - prefix_len));
    cover_list found = {0};
    WEFT_TRY(load(self, prefix, (key_range){place, weft_bytes_of(place.data, place.len + 1)}, &found, arena,
                  error));
    *timestamp = covers_over(found, place);
    return WEFT_OK;
}

static int compare_places(const void *a, const void *b) {
    return weft_bytes_compare(*(const weft_bytes *)a, *(const weft_bytes *)b);
}

static int compare_latest_first(const void *a, const void *b) {
    int64_t one = ((const cover *)a)->timestamp, other = ((const cover *)b)->timestamp;
    return (one < other) - (one > other);
}

/* The covers' ends, sorted and each once. */
static size_t find_cuts(const cover *covers, size_t count, weft_bytes *cuts) {
    for (size_t i = 0; i < count; i++) {
        cuts[2 * i] = covers[i].places.first;
        cuts[2 * i + 1] = covers[i].places.end;
    }
    qsort(cuts, 2 * count, sizeof *cuts, compare_places);
    size_t kept = 0;
    for (size_t i = 0; i < 2 * count; i++)
        if (!kept || !weft_bytes_equal(cuts[kept - 1], cuts[i]))
            cuts[kept++] = cuts[i];
    return kept;
}

/* The stretch from one cut to the next. */
typedef struct piece {
    const cover *latest;
    size_t skip; /* Once it has its cover: a later piece, with none that is free between the two. */
} piece;

static size_t first_free(piece *pieces, size_t from) {
    for (; pieces[from].latest; from = pieces[from].skip)
        if (pieces[pieces[from].skip].latest)
            pieces[from].skip = pieces[pieces[from].skip].skip;
    return from;
}

cover_list covers_flatten(cover_list given, weft_arena *arena) {
    if (given.count < 2)
        return given;
    weft_bytes *cuts = WEFT_ARENA_NEW(arena, weft_bytes, 2 * given.count);
    size_t cut_count = find_cuts(given.items, given.count, cuts);
    piece *pieces = WEFT_ARENA_NEW(arena, piece, cut_count);
    qsort(given.items, given.count, sizeof(cover), compare_latest_first);
    for (const cover *each = given.items; each < given.items + given.count; each++) {
        const weft_bytes *first = bsearch(&each->places.first, cuts, cut_count, sizeof *cuts, compare_places);
        for (size_t i = first_free(pieces, (size_t)(first - cuts));
             weft_bytes_compare(cuts[i], each->places.end) < 0; i = first_free(pieces, i))
            pieces[i] = (piece){each, i + 1};
    }

    cover_list flat = {0};
    for (size_t i = 0; i + 1 < cut_count; i++) {
        const cover *latest = pieces[i].latest;
        if (latest && i && latest == pieces[i - 1].latest)
            flat.items[flat.count - 1].places.end = cuts[i + 1];
        else if (latest)
            WEFT_ARENA_PUSH(arena, flat.items, flat.count,
                            (cover){{cuts[i], cuts[i + 1]}, latest->timestamp, latest->made});
    }
    return flat;
}

static int compare_place_to_cover(const void *place, const void *item) {
    const key_range *places = &((const cover *)item)->places;
    if (weft_bytes_compare(*(const weft_bytes *)place, places->first) < 0)
        return -1;
    return weft_bytes_compare(*(const weft_bytes *)place, places->end) >= 0;
}

int64_t covers_over(cover_list flat, weft_bytes place) {
    const cover *found =
        flat.count ? bsearch(&place, flat.items, flat.count, sizeof(cover), compare_place_to_cover) : NULL;
    return found ? found->timestamp : NO_TIMESTAMP;
}

weft_status covers_add(embedded *self, write_batch *batch, weft_bytes prefix, cover_list added,
                       weft_arena *arena, weft_error *error) {
    cover_list all = {0};
    for (size_t i = 0; i < added.count; i++) {
        key_range unseen = added.items[i].places;
        if (all.count && weft_bytes_compare(all.items[all.count - 1].places.end, unseen.first) > 0)
            unseen.first = all.items[all.count - 1].places.end;
        if (weft_bytes_compare(unseen.first, unseen.end) < 0)
            WEFT_TRY(load(self, prefix, unseen, &all, arena, error));
    }
    for (size_t i = 0; i < all.count; i++)
        batch_put(batch, FAMILY_ROWS, cover_key(prefix, all.items[i].places.end, arena), WEFT_NULL);
    for (size_t i = 0; i < added.count; i++)
        WEFT_ARENA_PUSH(arena, all.items, all.count, added.items[i]);

    all = covers_flatten(all, arena);
    weft_buf value = {0};
    for (size_t i = 0; i < all.count; i++) {
        value.len = 0;
        weft_buf_add_int(&value, all.items[i].made, 8);
        weft_buf_add_int(&value, all.items[i].timestamp, 8);
        weft_buf_add(&value, all.items[i].places.first);
        batch_put(batch, FAMILY_ROWS, cover_key(prefix, all.items[i].places.end, arena),
                  weft_buf_bytes(&value));
    }
    weft_buf_free(&value);
    batch_put(batch, FAMILY_ROWS, cover_key(prefix, WEFT_NULL, arena),
              weft_arena_int(arena, added.items->made, 8));
    return WEFT_OK;
}
