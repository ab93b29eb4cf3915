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
static weft_status load(embedded *self, weft_bytes prefix, key_range places, cover **covers, size_t *count,
                        weft_arena *arena, weft_error *error) {
    weft_bytes first = cover_key(prefix, places.first, arena);
    first.len++; /* The arena's closing NUL makes it the next key: a cover that ends there is clear. */
    weft_bytes end = key_range_of(cover_key(prefix, WEFT_NULL, arena), arena).end;
    scan each = scan_begin(self, FAMILY_ROWS, NULL, first, end, 0);
    while (scan_next(&each)) {
        cover stored = cover_decode(&each, prefix.len, arena);
        if (weft_bytes_compare(stored.places.first, places.end) >= 0)
            break;
        WEFT_ARENA_PUSH(arena, *covers, *count, stored);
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
    cover *found = NULL;
    size_t count = 0;
    WEFT_TRY(load(self, prefix, (key_range){place, weft_bytes_of(place.data, place.len + 1)}, &found, &count,
                  arena, error));
    if (count)
        *timestamp = found->timestamp;
    return WEFT_OK;
}

static int compare_places(const void *a, const void *b) {
    return weft_bytes_compare(*(const weft_bytes *)a, *(const weft_bytes *)b);
}

/* Cuts the covers at each other's ends, and gives each piece its latest cover, or none. */
static size_t flatten(const cover *covers, size_t count, weft_bytes **cuts_out, const cover ***latest_out,
                      weft_arena *arena) {
    weft_bytes *cuts = WEFT_ARENA_NEW(arena, weft_bytes, 2 * count);
    for (size_t i = 0; i < count; i++) {
        cuts[2 * i] = covers[i].places.first;
        cuts[2 * i + 1] = covers[i].places.end;
    }
    qsort(cuts, 2 * count, sizeof *cuts, compare_places);
    size_t cut_count = 0;
    for (size_t i = 0; i < 2 * count; i++)
        if (!cut_count || !weft_bytes_equal(cuts[cut_count - 1], cuts[i]))
            cuts[cut_count++] = cuts[i];

    const cover **latest = WEFT_ARENA_NEW(arena, const cover *, cut_count);
    for (const cover *each = covers; each < covers + count; each++) {
        const weft_bytes *first = bsearch(&each->places.first, cuts, cut_count, sizeof *cuts, compare_places);
        for (size_t i = (size_t)(first - cuts); weft_bytes_compare(cuts[i], each->places.end) < 0; i++)
            if (!latest[i] || each->timestamp > latest[i]->timestamp)
                latest[i] = each;
    }
    *cuts_out = cuts;
    *latest_out = latest;
    return cut_count;
}

weft_status covers_add(embedded *self, write_batch *batch, weft_bytes prefix, const cover *added,
                       size_t count, weft_arena *arena, weft_error *error) {
    cover *all = NULL;
    size_t all_count = 0;
    for (size_t i = 0; i < count; i++)
        WEFT_TRY(load(self, prefix, added[i].places, &all, &all_count, arena, error));
    for (size_t i = 0; i < all_count; i++)
        batch_put(batch, FAMILY_ROWS, cover_key(prefix, all[i].places.end, arena), WEFT_NULL);
    for (size_t i = 0; i < count; i++)
        WEFT_ARENA_PUSH(arena, all, all_count, added[i]);

    weft_bytes *cuts;
    const cover **latest;
    size_t cut_count = flatten(all, all_count, &cuts, &latest, arena);
    weft_buf value = {0};
    for (size_t first = 0, end; first + 1 < cut_count; first = end) {
        for (end = first + 1; end + 1 < cut_count && latest[end] == latest[first];)
            end++;
        if (!latest[first])
            continue;
        value.len = 0;
        weft_buf_add_int(&value, latest[first]->made, 8);
        weft_buf_add_int(&value, latest[first]->timestamp, 8);
        weft_buf_add(&value, cuts[first]);
        batch_put(batch, FAMILY_ROWS, cover_key(prefix, cuts[end], arena), weft_buf_bytes(&value));
    }
    weft_buf_free(&value);
    batch_put(batch, FAMILY_ROWS, cover_key(prefix, WEFT_NULL, arena), weft_arena_int(arena, added->made, 8));
    return WEFT_OK;
}
