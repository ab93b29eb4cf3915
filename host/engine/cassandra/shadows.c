/* A shadow is a partition of its own, under the digest of its table's epoch and its key. The queue is
 * read from a cursor and dropped a part at a time, so no read of it crosses a tombstone. */
#include "host/engine/cassandra/shadows.h"

#include "host/engine/cassandra/read.h"
#include "host/model/clock.h"

#include <openssl/sha.h>
#include <stdatomic.h>

enum { PART_SECONDS = 256, DUE_AT_ONCE = 256, TIME_BYTES = 8 };

/* By table id, the epoch of each table that has shadows; and under the empty key, the cursor. */
static const shelf_part epochs_shelf = {"shadow epochs"};

typedef struct table_epoch {
    uint64_t table;
    int64_t epoch;
} table_epoch;

static struct {
    weft_buf cursor;         /* The chores' own: the first key of the queue that is still to be read. */
    atomic_bool cursor_kept; /* Some table has had shadows. */

    /* Held shared from choosing places in the queue until they are written. */
    pthread_rwlock_t seal_lock;
    int64_t sealed; /* No place is given at this second or before. */

    pthread_mutex_t founding_lock; /* Held while an epoch is stored or removed; then `lock`. */
    pthread_mutex_t lock;          /* Over `epochs`. Nothing is locked after it. */
    weft_buf epochs;
} shadows = {.seal_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
             .founding_lock = PTHREAD_MUTEX_INITIALIZER,
             .lock = PTHREAD_MUTEX_INITIALIZER};

static table_epoch *find_epoch(uint64_t table) {
    table_epoch *all = (table_epoch *)shadows.epochs.data;
    for (size_t i = 0; i < shadows.epochs.len / sizeof *all; i++)
        if (all[i].table == table)
            return &all[i];
    return NULL;
}

/* 0 for a table without shadows. */
static int64_t epoch_of(const weft_table *table) {
    if (!shadows.cursor_kept)
        return 0;
    pthread_mutex_lock(&shadows.lock);
    const table_epoch *found = find_epoch(table->id);
    int64_t epoch = found ? found->epoch : 0;
    pthread_mutex_unlock(&shadows.lock);
    return epoch;
}

static void set_epoch(table_epoch given) {
    pthread_mutex_lock(&shadows.lock);
    table_epoch *found = find_epoch(given.table);
    if (found)
        *found = given;
    else
        weft_buf_add(&shadows.epochs, weft_bytes_of(&given, sizeof given));
    pthread_mutex_unlock(&shadows.lock);
}

static void set_cursor(weft_bytes key) {
    shadows.cursor.len = 0;
    weft_buf_add(&shadows.cursor, key);
}

static int64_t time_of(weft_bytes queue_key) {
    return weft_read_int(&(weft_reader){queue_key}, TIME_BYTES);
}

weft_status shadows_open(weft_error *error) {
    weft_arena arena = {0};
    weft_pair *records = NULL;
    size_t count = 0;
    weft_status status =
        shelf_scan(epochs_shelf, WEFT_NULL, WEFT_NULL, SIZE_MAX, &records, &count, &arena, error);
    shadows.cursor_kept = count && !records[0].key.len;
    set_cursor(shadows.cursor_kept ? records[0].value : weft_arena_int(&arena, clock_seconds(), TIME_BYTES));
    shadows.sealed = time_of(weft_buf_bytes(&shadows.cursor));
    for (size_t i = 1; i < count; i++)
        set_epoch((table_epoch){(uint64_t)weft_bytes_int(records[i].key), weft_bytes_int(records[i].value)});
    weft_arena_free(&arena);
    return status;
}

void shadows_close(void) {
    weft_buf_free(&shadows.cursor);
    weft_buf_free(&shadows.epochs);
}

static weft_status store_epoch(const weft_table *table, int64_t epoch, weft_error *error) {
    uint8_t key[8], value[8];
    if (!shadows.cursor_kept)
        WEFT_TRY(shelf_write(epochs_shelf, WEFT_NULL, weft_buf_bytes(&shadows.cursor), error));
    WEFT_TRY(shelf_write(epochs_shelf, weft_bytes_from_int(key, (int64_t)table->id, sizeof key),
                         epoch ? weft_bytes_from_int(value, epoch, sizeof value) : WEFT_NULL, error));
    set_epoch((table_epoch){table->id, epoch});
    shadows.cursor_kept = true;
    return WEFT_OK;
}

/* Gives the table an epoch, or takes it away, unless that is so already. */
static weft_status keep_epoch(const weft_table *table, bool wanted, weft_error *error) {
    if (wanted == (epoch_of(table) != 0))
        return WEFT_OK;
    pthread_mutex_lock(&shadows.founding_lock);
    weft_status status = wanted == (epoch_of(table) != 0)
                             ? WEFT_OK
                             : store_epoch(table, wanted ? clock_timestamp() : 0, error);
    pthread_mutex_unlock(&shadows.founding_lock);
    return status;
}

weft_status shadows_forget(const weft_table *table, weft_error *error) {
    return keep_epoch(table, false, error);
}

/* What the queue holds of a row. Its digest names the shadow. */
static weft_bytes label_of(const weft_row *row, weft_arena *arena) {
    weft_buf label = {0};
    weft_buf_add_int(&label, RECORD_VERSION, 1);
    weft_buf_add_int(&label, epoch_of(row->table), 8);
    weft_buf_add_int(&label, row->is_static, 1);
    values_encode(row->table, row->values,
                  row->is_static ? row->table->partition_count : row->table->key_count, &label);
    return weft_arena_take(arena, &label);
}

static shelf_part place_of(weft_bytes label, weft_arena *arena) {
    uint8_t *digest = SHA256(label.data, label.len, weft_arena_alloc(arena, SHA256_DIGEST_LENGTH));
    return (shelf_part){"shadow", weft_bytes_of(digest, SHA256_DIGEST_LENGTH)};
}

static shelf_part queue_part(int64_t time, weft_arena *arena) {
    return (shelf_part){"expiry", weft_arena_int(arena, time / PART_SECONDS, 8)};
}

static weft_status adopt_shadow(sighting *seen, weft_bytes stored, weft_arena *arena, weft_error *error) {
    weft_reader reader = record_reader(stored);
    weft_row *shadow = row_decode_cells(&reader, arena), *before = seen->before;
    seen->shadow = shadow;
    if (!shadow || !before)
        return record_check(&reader, "the shadow of a row", error);
    int64_t now = clock_seconds();
    shadow->statics = before->statics;
    adopt_expiries(before, shadow);
    /* A row without cells is there by its marker, whatever this host's clock says of that. */
    if (cell_is_live(&shadow->marker, now) || (shadow->marker.value.data && !before->cell_count))
        before->marker = shadow->marker;
    else if (before->cell_count)
        before->marker = (cell){.timestamp = NO_TIMESTAMP};
    return WEFT_OK;
}

weft_status shadows_load(sightings seen, weft_arena *arena, weft_error *error) {
    engine_slice *slices = NULL;
    size_t *positions = WEFT_ARENA_NEW(arena, size_t, seen.count), count = 0;
    for (size_t i = 0; i < seen.count; i++) {
        if (!epoch_of(seen.items[i].place->table))
            continue;
        shelf_part place = place_of(label_of(seen.items[i].place, arena), arena);
        const weft_bytes *key = shelf_put(place, WEFT_NULL, WEFT_NULL, arena).values;
        positions[count] = i;
        WEFT_ARENA_PUSH(arena, slices, count, engine_slice_of_row(shelves_table(), key));
    }
    if (!count)
        return WEFT_OK;
    weft_page *pages = WEFT_ARENA_NEW(arena, weft_page, count);
    WEFT_TRY(read_slices(&(engine_read){shelves_table(), slices, pages, count,
                                        .consistency = CONSISTENCY_QUORUM, .arena = arena},
                         error));
    for (size_t i = 0; i < count; i++)
        if (pages[i].count)
            WEFT_TRY(adopt_shadow(&seen.items[positions[i]], pages[i].rows[0]->values[RECORD_VALUE], arena,
                                  error));
    return WEFT_OK;
}

static sighting sighting_of(const weft_table *table, const engine_slice *slice, weft_arena *arena) {
    weft_row *place = row_new(table, NULL, slice->statics_only, arena);
    for (size_t at = 0; at < (place->is_static ? table->partition_count : table->key_count); at++)
        place->values[at] = slice_key_value(table, &slice->rows, at);
    return (sighting){place};
}

/* A row that lacks what its shadow has, long before that is due, was written around Weft. */
static void stand_in(const weft_row *shadow, weft_page *page, weft_arena *arena) {
    const weft_row *found = page->count ? page->rows[0] : NULL;
    if (!shadow || row_next_expiry(shadow) > clock_seconds() + EXPIRY_JITTER ||
        (found && found->cell_count >= shadow->cell_count))
        return;
    weft_row *reported = memcpy(WEFT_ARENA_NEW(arena, weft_row, 1), shadow, sizeof *shadow);
    reported->is_as_reported = true;
    reported->statics = found ? found->statics : NULL;
    *page = (weft_page){0};
    WEFT_ARENA_PUSH(arena, page->rows, page->count, reported);
}

weft_status shadows_stand_in(const engine_read *read, weft_error *error) {
    if (!epoch_of(read->table))
        return WEFT_OK;
    sightings seen = {WEFT_ARENA_NEW(read->arena, sighting, read->count), read->count};
    for (size_t i = 0; i < seen.count; i++)
        seen.items[i] = sighting_of(read->table, &read->slices[i], read->arena);
    WEFT_TRY(shadows_load(seen, read->arena, error));
    for (size_t i = 0; i < seen.count; i++)
        stand_in(seen.items[i].shadow, &read->pages[i], read->arena);
    return WEFT_OK;
}

bool shadow_has_lapsed(const sighting *seen) {
    const weft_row *shadow = seen->shadow, *before = seen->before;
    return shadow && (!before || before->cell_count < shadow->cell_count ||
                      (shadow->marker.value.data && !before->marker.value.data));
}

static int64_t next_expiry(const weft_row *row) {
    return row ? row_next_expiry(row) : WEFT_NEVER;
}

bool shadows_change(sightings seen) {
    for (size_t i = 0; i < seen.count; i++)
        if (seen.items[i].shadow || next_expiry(seen.items[i].after) != WEFT_NEVER)
            return true;
    return false;
}

/* Of a row that is too large only the key is kept, with a marker that expires when the row next changes. */
static weft_bytes encode_shadow(const weft_row *row, weft_arena *arena) {
    weft_buf out = {0};
    weft_buf_add_int(&out, RECORD_VERSION, 1);
    row_encode_cells(row, &out);
    if (out.len > RECORD_VALUE_BYTES) {
        weft_row bare = {row->table, row->is_static, row->values, unknown_marker};
        bare.marker.expires = row_next_expiry(row);
        out.len = 1;
        row_encode_cells(&bare, &out);
    }
    return weft_arena_take(arena, &out);
}

static void add_records(const sighting *seen, effects *pending) {
    weft_arena *arena = &pending->arena;
    int64_t due = next_expiry(seen->after);
    if (!seen->shadow && due == WEFT_NEVER)
        return;
    weft_bytes label = label_of(seen->place, arena);
    shelf_part place = place_of(label, arena);
    effect shadow =
        shelf_put(place, WEFT_NULL, due == WEFT_NEVER ? WEFT_NULL : encode_shadow(seen->after, arena), arena);
    WEFT_ARENA_PUSH(arena, pending->items, pending->count, shadow);
    if (due == WEFT_NEVER || (due == next_expiry(seen->shadow) && due > shadows.sealed))
        return;
    if (due <= shadows.sealed) /* It is overdue, and is looked at ever less often. */
        due = shadows.sealed + 1 + (shadows.sealed - due) / 16;
    weft_buf key = {0};
    weft_buf_add_int(&key, due, TIME_BYTES);
    weft_buf_add(&key, place.part);
    effect queued = shelf_put(queue_part(due, arena), weft_arena_take(arena, &key), label, arena);
    WEFT_ARENA_PUSH(arena, pending->items, pending->count, queued);
}

weft_status shadows_commit(sightings seen, intent *open, weft_bytes body, effects *pending,
                           weft_error *error) {
    if (!shadows_change(seen))
        return journal_commit(open, body, pending, error);
    for (size_t i = 0; i < seen.count; i++)
        if (next_expiry(seen.items[i].after) != WEFT_NEVER)
            WEFT_TRY(keep_epoch(seen.items[i].place->table, true, error));
    pthread_rwlock_rdlock(&shadows.seal_lock);
    for (size_t i = 0; i < seen.count; i++)
        add_records(&seen.items[i], pending);
    weft_status status = journal_commit(open, body, pending, error);
    pthread_rwlock_unlock(&shadows.seal_lock);
    return status;
}

/* A row of a table that has since been emptied or dropped only loses its shadow. */
static weft_status add_due(weft_bytes label, due_rows *due, weft_arena *arena, weft_error *error) {
    weft_reader reader = record_reader(label);
    int64_t epoch = weft_read_int(&reader, 8);
    weft_mutation *touch = WEFT_ARENA_NEW(arena, weft_mutation, 1);
    *touch = (weft_mutation){
        .kind = WEFT_UPDATE, .statics_only = weft_read_int(&reader, 1), .timestamp = NO_TIMESTAMP};
    touch->key = values_decode(&reader, &touch->table, arena);
    WEFT_TRY(record_check(&reader, "the queue of expiry", error));
    if (touch->table && epoch == epoch_of(touch->table))
        WEFT_ARENA_PUSH(arena, due->touches.items, due->touches.count, touch);
    else
        row_list_add(&due->crossings, shelf_put(place_of(label, arena), WEFT_NULL, WEFT_NULL, arena), arena);
    return WEFT_OK;
}

static void seal(int64_t now) {
    pthread_rwlock_wrlock(&shadows.seal_lock);
    shadows.sealed = now > shadows.sealed ? now : shadows.sealed;
    pthread_rwlock_unlock(&shadows.seal_lock);
}

/* Moves the cursor to the next part of the queue, and then drops the one that it leaves. */
static weft_status leave_part(int64_t time, weft_arena *arena, weft_error *error) {
    weft_bytes next = weft_arena_int(arena, (time / PART_SECONDS + 1) * PART_SECONDS, TIME_BYTES);
    WEFT_TRY(shelf_write(epochs_shelf, WEFT_NULL, next, error));
    set_cursor(next);
    return shelf_drop(queue_part(time, arena), error);
}

weft_status shadows_due(due_rows *due, weft_arena *arena, weft_error *error) {
    *due = (due_rows){0};
    int64_t now = clock_seconds(), time = 0;
    if (!shadows.cursor_kept || (time = time_of(weft_buf_bytes(&shadows.cursor))) > now)
        return WEFT_OK;
    seal(now);
    weft_bytes end = weft_arena_int(arena, now + 1, TIME_BYTES);
    weft_pair *queued = NULL;
    size_t count = 0;
    WEFT_TRY(shelf_scan(queue_part(time, arena), weft_buf_bytes(&shadows.cursor), end, DUE_AT_ONCE, &queued,
                        &count, arena, error));
    if (!count && time / PART_SECONDS < (now + 1) / PART_SECONDS) {
        due->is_behind = true;
        return leave_part(time, arena, error);
    }
    if (!count) {
        set_cursor(end);
        return WEFT_OK;
    }
    for (size_t i = 0; i < count; i++)
        WEFT_TRY(add_due(queued[i].value, due, arena, error));
    due->reached = weft_arena_copy(arena, queued[count - 1].key);
    due->reached.len++; /* With the NUL after the copy, it is the next key of all. */
    row_list_add(&due->crossings, shelf_put(epochs_shelf, WEFT_NULL, due->reached, arena), arena);
    return WEFT_OK;
}

void shadows_passed(const due_rows *due) {
    if (due->reached.data)
        set_cursor(due->reached);
}
