#include "host/engine/embedded/range_tombstones.h"

static weft_bytes tombstone_key(weft_bytes prefix, weft_bytes place, weft_arena *arena) {
    weft_buf key = {0};
    weft_buf_add(&key, prefix);
    weft_buf_add(&key, place);
    weft_buf_extend(&key, 0);
    key.data[TABLE_ID_WIDTH] = SPACE_RANGE_TOMBSTONES;
    return weft_arena_take(arena, &key);
}

/* A value is the time made, the timestamp and the first place. A summary has only the latest time. */
static range_tombstone tombstone_decode(const scan *at, size_t prefix_len, weft_arena *arena) {
    weft_reader value = {at->value, false};
    range_tombstone stored = {.made = weft_read_int(&value, 8)};
    stored.timestamp = weft_read_int(&value, 8);
    stored.places.first = weft_arena_copy(arena, value.rest);
    stored.places.end =
        weft_arena_copy(arena, weft_bytes_of(at->key.data + prefix_len, at->key.len - prefix_len));
    return stored;
}

int64_t tombstone_made(weft_bytes value) {
    return weft_read_int(&(weft_reader){value, false}, 8);
}

/* Appends the stored tombstones that overlap `places`. */
static weft_status load(embedded *self, const snapshot *moment, weft_bytes prefix, key_range places,
                        tombstone_list *found, weft_arena *arena, weft_error *error) {
    weft_bytes first = tombstone_key(prefix, places.first, arena);
    first.len++; /* The arena's closing NUL makes it the next key: a tombstone that ends there is clear. */
    weft_bytes end = key_range_of(tombstone_key(prefix, WEFT_NULL, arena), arena).end;
    scan each = scan_begin(self, FAMILY_ROWS, moment, first, end, 0);
    while (scan_next(&each)) {
        range_tombstone stored = tombstone_decode(&each, prefix.len, arena);
        if (weft_bytes_compare(stored.places.first, places.end) >= 0)
            break;
        WEFT_ARENA_PUSH(arena, found->items, found->count, stored);
    }
    return scan_end(&each, WEFT_OK, error);
}

static weft_status has_tombstones(embedded *self, const snapshot *moment, weft_bytes prefix, bool *has,
                                  weft_arena *arena, weft_error *error) {
    weft_bytes summary_key = tombstone_key(prefix, WEFT_NULL, arena), summary;
    WEFT_TRY(fetch_values(self, moment, FAMILY_ROWS, &summary_key, &summary, 1, arena, error));
    *has = summary.data != NULL;
    return WEFT_OK;
}

/* The tombstone over one place, or else one with NO_TIMESTAMP over nothing. */
static weft_status load_one(embedded *self, const snapshot *moment, weft_bytes prefix, weft_bytes place,
                            range_tombstone *over, weft_arena *arena, weft_error *error) {
    place = weft_arena_copy(arena, place);
    tombstone_list found = {0};
    WEFT_TRY(load(self, moment, prefix, (key_range){place, weft_bytes_of(place.data, place.len + 1)}, &found,
                  arena, error));
    *over = found.count ? *found.items : (range_tombstone){.timestamp = NO_TIMESTAMP};
    return WEFT_OK;
}

static weft_bytes place_of(weft_bytes key, size_t prefix_len) {
    return weft_bytes_of(key.data + prefix_len, key.len - prefix_len);
}

weft_status range_tombstones_find(embedded *self, weft_bytes row_key, size_t prefix_len, int64_t *timestamp,
                                  weft_arena *arena, weft_error *error) {
    weft_bytes prefix = weft_bytes_of(row_key.data, prefix_len);
    range_tombstone over = {.timestamp = NO_TIMESTAMP};
    bool has;
    WEFT_TRY(has_tombstones(self, NULL, prefix, &has, arena, error));
    if (has)
        WEFT_TRY(load_one(self, NULL, prefix, place_of(row_key, prefix_len), &over, arena, error));
    *timestamp = over.timestamp;
    return WEFT_OK;
}

weft_status tombstone_finder_find(tombstone_finder *finder, const weft_table *table, weft_bytes key,
                                  int64_t *timestamp, weft_error *error) {
    weft_arena *arena = &finder->arena;
    if (!finder->prefix.len || !weft_bytes_has_prefix(key, finder->prefix)) {
        weft_arena_free(arena);
        weft_bytes *values = WEFT_ARENA_NEW(arena, weft_bytes, table->partition_count);
        finder->prefix =
            weft_arena_copy(arena, weft_bytes_of(key.data, key_decode_partition(table, key, values, arena)));
        finder->last = (range_tombstone){0};
        finder->has_tombstones = false;
        if (finder->prefix.len) /* A damaged key is left for the reader to report. */
            WEFT_TRY(has_tombstones(finder->self, finder->moment, finder->prefix, &finder->has_tombstones,
                                    arena, error));
    }
    weft_bytes place = place_of(key, finder->prefix.len);
    *timestamp = range_tombstones_over((tombstone_list){&finder->last, 1}, place);
    if (*timestamp != NO_TIMESTAMP || !finder->has_tombstones)
        return WEFT_OK;
    weft_arena_free(arena);
    finder->prefix = weft_arena_copy(arena, weft_bytes_of(key.data, finder->prefix.len));
    WEFT_TRY(load_one(finder->self, finder->moment, finder->prefix, place, &finder->last, arena, error));
    *timestamp = finder->last.timestamp;
    return WEFT_OK;
}

static int compare_places(const void *a, const void *b) {
    return weft_bytes_compare(*(const weft_bytes *)a, *(const weft_bytes *)b);
}

static int compare_latest_first(const void *a, const void *b) {
    int64_t one = ((const range_tombstone *)a)->timestamp, other = ((const range_tombstone *)b)->timestamp;
    return (one < other) - (one > other);
}

/* The tombstones' ends, sorted and each once. */
static size_t find_cuts(const range_tombstone *tombstones, size_t count, weft_bytes *cuts) {
    for (size_t i = 0; i < count; i++) {
        cuts[2 * i] = tombstones[i].places.first;
        cuts[2 * i + 1] = tombstones[i].places.end;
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
    const range_tombstone *latest;
    size_t skip; /* Once it has its tombstone: a later piece, with none that is free between the two. */
} piece;

static size_t first_free(piece *pieces, size_t from) {
    for (; pieces[from].latest; from = pieces[from].skip)
        if (pieces[pieces[from].skip].latest)
            pieces[from].skip = pieces[pieces[from].skip].skip;
    return from;
}

tombstone_list range_tombstones_flatten(tombstone_list given, weft_arena *arena) {
    if (given.count < 2)
        return given;
    weft_bytes *cuts = WEFT_ARENA_NEW(arena, weft_bytes, 2 * given.count);
    size_t cut_count = find_cuts(given.items, given.count, cuts);
    piece *pieces = WEFT_ARENA_NEW(arena, piece, cut_count);
    qsort(given.items, given.count, sizeof(range_tombstone), compare_latest_first);
    for (const range_tombstone *each = given.items; each < given.items + given.count; each++) {
        const weft_bytes *first = bsearch(&each->places.first, cuts, cut_count, sizeof *cuts, compare_places);
        for (size_t i = first_free(pieces, (size_t)(first - cuts));
             weft_bytes_compare(cuts[i], each->places.end) < 0; i = first_free(pieces, i))
            pieces[i] = (piece){each, i + 1};
    }

    tombstone_list flat = {0};
    for (size_t i = 0; i + 1 < cut_count; i++) {
        const range_tombstone *latest = pieces[i].latest;
        if (latest && i && latest == pieces[i - 1].latest)
            flat.items[flat.count - 1].places.end = cuts[i + 1];
        else if (latest)
            WEFT_ARENA_PUSH(arena, flat.items, flat.count,
                            (range_tombstone){{cuts[i], cuts[i + 1]}, latest->timestamp, latest->made});
    }
    return flat;
}

static int compare_place_to_tombstone(const void *place, const void *item) {
    const key_range *places = &((const range_tombstone *)item)->places;
    if (weft_bytes_compare(*(const weft_bytes *)place, places->first) < 0)
        return -1;
    return weft_bytes_compare(*(const weft_bytes *)place, places->end) >= 0;
}

int64_t range_tombstones_over(tombstone_list flat, weft_bytes place) {
    const range_tombstone *found = flat.count ? bsearch(&place, flat.items, flat.count,
                                                        sizeof(range_tombstone), compare_place_to_tombstone)
                                              : NULL;
    return found ? found->timestamp : NO_TIMESTAMP;
}

weft_status range_tombstones_add(embedded *self, write_batch *batch, weft_bytes prefix, tombstone_list added,
                                 weft_arena *arena, weft_error *error) {
    tombstone_list all = {0};
    for (size_t i = 0; i < added.count; i++) {
        key_range unseen = added.items[i].places;
        if (all.count && weft_bytes_compare(all.items[all.count - 1].places.end, unseen.first) > 0)
            unseen.first = all.items[all.count - 1].places.end;
        if (weft_bytes_compare(unseen.first, unseen.end) < 0)
            WEFT_TRY(load(self, NULL, prefix, unseen, &all, arena, error));
    }
    for (size_t i = 0; i < all.count; i++)
        batch_put(batch, FAMILY_ROWS, tombstone_key(prefix, all.items[i].places.end, arena), WEFT_NULL);
    for (size_t i = 0; i < added.count; i++)
        WEFT_ARENA_PUSH(arena, all.items, all.count, added.items[i]);

    all = range_tombstones_flatten(all, arena);
    weft_buf value = {0};
    for (size_t i = 0; i < all.count; i++) {
        value.len = 0;
        weft_buf_add_int(&value, all.items[i].made, 8);
        weft_buf_add_int(&value, all.items[i].timestamp, 8);
        weft_buf_add(&value, all.items[i].places.first);
        batch_put(batch, FAMILY_ROWS, tombstone_key(prefix, all.items[i].places.end, arena),
                  weft_buf_bytes(&value));
    }
    weft_buf_free(&value);
    batch_put(batch, FAMILY_ROWS, tombstone_key(prefix, WEFT_NULL, arena),
              weft_arena_int(arena, added.items->made, 8));
    return WEFT_OK;
}
