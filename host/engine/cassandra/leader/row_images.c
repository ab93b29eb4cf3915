/* An image is a partition of its own, under the digest of its table's epoch and its key. The queue is
 * read from a cursor and dropped a part at a time, so no read of it crosses a tombstone. */
#include "host/engine/cassandra/leader/row_images.h"

#include "host/engine/cassandra/data/read.h"
#include "host/engine/cassandra/leader/codec.h"
#include "host/model/clock.h"

#include <openssl/sha.h>
#include <stdatomic.h>

enum { PART_SECONDS = 256, DUE_AT_ONCE = 256, TIME_BYTES = 8 };

/* A row is read again after a sixteenth or a quarter of the time that it has been watched, or after a day.
 * A write can land for as long as Cassandra keeps its hint: three hours, by default. */
enum { DOUBT_SHARE = 16, MARKER_SHARE = 4, DAY = 86400, MARKERS_PER_SECOND = 200 };

/* By table id, the epoch of each table that has images; and under the empty key, the cursor. */
static const meta_partition epochs_partition = {"shadow epochs"};

/* Stands for no table. While it has an epoch, there are disowned images to be swept up. */
static const weft_table sweep_mark = {0};

typedef struct table_epoch {
    uint64_t table;
    int64_t epoch;
} table_epoch;

struct row_images {
    const metadata *meta;
    lease *lease;
    journal *journal;

    weft_buf cursor;        /* The expiry thread's: the first key of the queue that is still to be read. */
    int64_t sweep;          /* That thread's too: the epoch of the sweep that it is in... */
    weft_buf swept;         /* ...and the key of the last record that it has passed. */
    atomic_bool in_use;     /* Some table has had images, so the cursor is stored. */
    _Atomic int64_t booked; /* The rechecks of markers that are queued, as a time times their rate. */

    /* Held shared from choosing places in the queue until they are written, so none is behind the cursor. */
    pthread_rwlock_t seal_lock;
    int64_t sealed; /* No place is given at this second or before. */

    pthread_mutex_t epoch_lock; /* Held while an epoch is stored or removed; then `lock`. */
    pthread_mutex_t lock;       /* Over `epochs`. Nothing is locked after it. */
    weft_buf epochs;
};

row_images *row_images_new(const metadata *meta, lease *fence, journal *commits) {
    row_images *self = WEFT_NEW(row_images, 1);
    *self = (row_images){meta,
                         fence,
                         commits,
                         .seal_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                         .epoch_lock = PTHREAD_MUTEX_INITIALIZER,
                         .lock = PTHREAD_MUTEX_INITIALIZER};
    return self;
}

void row_images_free(row_images *self) {
    weft_buf_free(&self->cursor);
    weft_buf_free(&self->swept);
    weft_buf_free(&self->epochs);
    free(self);
}

static table_epoch *find_epoch(row_images *self, uint64_t table) {
    table_epoch *all = (table_epoch *)self->epochs.data;
    for (size_t i = 0; i < self->epochs.len / sizeof *all; i++)
        if (all[i].table == table)
            return &all[i];
    return NULL;
}

/* Part of the name of each of the table's images, so that a new one disowns them all. 0 if it has none. */
static int64_t epoch_of(row_images *self, const weft_table *table) {
    if (!self->in_use)
        return 0;
    pthread_mutex_lock(&self->lock);
    const table_epoch *found = find_epoch(self, table->id);
    int64_t epoch = found ? found->epoch : 0;
    pthread_mutex_unlock(&self->lock);
    return epoch;
}

static void set_epoch(row_images *self, table_epoch given) {
    pthread_mutex_lock(&self->lock);
    table_epoch *found = find_epoch(self, given.table);
    if (found)
        *found = given;
    else
        weft_buf_add(&self->epochs, weft_bytes_of(&given, sizeof given));
    pthread_mutex_unlock(&self->lock);
}

static void set_cursor(row_images *self, weft_bytes key) {
    self->cursor.len = 0;
    weft_buf_add(&self->cursor, key);
}

static int64_t time_of(weft_bytes queue_key) {
    return weft_read_int(&(weft_reader){queue_key}, TIME_BYTES);
}

weft_status row_images_open(row_images *self, weft_error *error) {
    weft_arena arena = {0};
    weft_pair *records = NULL;
    size_t count = 0;
    weft_status status =
        self->meta->scan(epochs_partition, WEFT_NULL, WEFT_NULL, SIZE_MAX, &records, &count, &arena, error);
    self->in_use = count && !records[0].key.len;
    set_cursor(self, self->in_use ? records[0].value : weft_arena_int(&arena, clock_seconds(), TIME_BYTES));
    if (time_of(weft_buf_bytes(&self->cursor)) > clock_seconds() + EXPIRY_JITTER) { /* By a fast clock. */
        set_cursor(self, weft_arena_int(&arena, clock_seconds(), TIME_BYTES));
        status = metadata_put(self->meta, self->lease, epochs_partition, WEFT_NULL,
                              weft_buf_bytes(&self->cursor), error);
    }
    self->sealed = time_of(weft_buf_bytes(&self->cursor));
    pthread_mutex_lock(&self->lock);
    self->epochs.len = 0;
    pthread_mutex_unlock(&self->lock);
    for (size_t i = 1; i < count; i++)
        set_epoch(self,
                  (table_epoch){(uint64_t)weft_bytes_int(records[i].key), weft_bytes_int(records[i].value)});
    weft_arena_free(&arena);
    return status;
}

static weft_status store_epoch(row_images *self, const weft_table *table, int64_t epoch, weft_error *error) {
    uint8_t key[8], value[8];
    if (!self->in_use)
        WEFT_TRY(metadata_put(self->meta, self->lease, epochs_partition, WEFT_NULL,
                              weft_buf_bytes(&self->cursor), error));
    WEFT_TRY(metadata_put(self->meta, self->lease, epochs_partition,
                          weft_bytes_from_int(key, (int64_t)table->id, sizeof key),
                          epoch ? weft_bytes_from_int(value, epoch, sizeof value) : WEFT_NULL, error));
    set_epoch(self, (table_epoch){table->id, epoch});
    self->in_use = true;
    return WEFT_OK;
}

/* Gives the table an epoch, or takes it away, unless that is so already. */
static weft_status keep_epoch(row_images *self, const weft_table *table, bool wanted, weft_error *error) {
    if (wanted == (epoch_of(self, table) != 0))
        return WEFT_OK;
    pthread_mutex_lock(&self->epoch_lock);
    weft_status status = wanted == (epoch_of(self, table) != 0)
                             ? WEFT_OK
                             : store_epoch(self, table, wanted ? clock_timestamp() : 0, error);
    pthread_mutex_unlock(&self->epoch_lock);
    return status;
}

weft_status row_images_forget(row_images *self, const weft_table *table, weft_error *error) {
    return keep_epoch(self, table, false, error);
}

weft_status row_images_discard(row_images *self, const weft_table *table, weft_error *error) {
    if (!epoch_of(self, table))
        return WEFT_OK;
    WEFT_TRY(row_images_forget(self, table, error));
    pthread_mutex_lock(&self->epoch_lock);
    weft_status status = store_epoch(self, &sweep_mark, clock_timestamp(), error);
    pthread_mutex_unlock(&self->epoch_lock);
    return status;
}

/* A row's epoch, table and key, as the queue holds them. Their digest names the image. */
static weft_bytes identity_of(row_images *self, const weft_row *row, weft_arena *arena) {
    weft_buf identity = {0};
    weft_buf_add_int(&identity, RECORD_VERSION, 1);
    weft_buf_add_int(&identity, epoch_of(self, row->table), 8);
    weft_buf_add_int(&identity, row->is_static, 1);
    values_encode(row->table, row->values,
                  row->is_static ? row->table->partition_count : row->table->key_count, &identity);
    return weft_arena_take(arena, &identity);
}

static meta_partition place_of(weft_bytes identity, weft_arena *arena) {
    uint8_t *digest = SHA256(identity.data, identity.len, weft_arena_alloc(arena, SHA256_DIGEST_LENGTH));
    return (meta_partition){"shadow", weft_bytes_of(digest, SHA256_DIGEST_LENGTH)};
}

static meta_partition queue_part(int64_t time, weft_arena *arena) {
    return (meta_partition){"expiry", weft_arena_int(arena, time / PART_SECONDS, 8)};
}

static weft_status adopt_image(row_pair *seen, weft_bytes stored, weft_arena *arena, weft_error *error) {
    weft_reader reader = record_reader(stored);
    weft_row *image = row_decode_cells(&reader, arena), *before = seen->before;
    seen->image = image;
    if (reader.rest.len) {
        seen->recheck.since = weft_read_int(&reader, TIME_BYTES);
        seen->recheck.at = weft_read_int(&reader, TIME_BYTES);
        seen->recheck.is_in_doubt = weft_read_int(&reader, 1);
    }
    if (!image || !before)
        return record_check(&reader, "the image of a row", error);
    int64_t now = clock_seconds();
    image->statics = before->statics;
    adopt_expiries(before, image);
    /* A row without cells is there by its marker, whatever this host's clock says of that. */
    if (cell_is_live(&image->marker, now) || (image->marker.value.data && !before->cell_count))
        before->marker = image->marker;
    else if (before->cell_count)
        before->marker = (cell){.timestamp = NO_TIMESTAMP};
    return WEFT_OK;
}

weft_status row_images_load(row_images *self, row_pairs seen, weft_arena *arena, weft_error *error) {
    meta_partition *places = NULL;
    size_t *positions = WEFT_ARENA_NEW(arena, size_t, seen.count), count = 0;
    for (size_t i = 0; i < seen.count; i++) {
        if (!epoch_of(self, seen.items[i].place->table))
            continue;
        positions[count] = i;
        WEFT_ARENA_PUSH(arena, places, count, place_of(identity_of(self, seen.items[i].place, arena), arena));
    }
    if (!count)
        return WEFT_OK;
    weft_bytes *stored = WEFT_ARENA_NEW(arena, weft_bytes, count);
    WEFT_TRY(self->meta->get(places, count, WEFT_NULL, stored, arena, error));
    for (size_t i = 0; i < count; i++)
        if (stored[i].data)
            WEFT_TRY(adopt_image(&seen.items[positions[i]], stored[i], arena, error));
    return WEFT_OK;
}

static row_pair pair_of(const weft_table *table, const engine_slice *slice, weft_arena *arena) {
    weft_row *place = row_new(table, NULL, slice->statics_only, arena);
    for (size_t at = 0; at < (place->is_static ? table->partition_count : table->key_count); at++)
        place->values[at] = slice_key_value(table, &slice->rows, at);
    return (row_pair){place};
}

/* A row that lacks what its image has, long before that is due, was written around Weft. */
static void stand_in(const weft_row *image, weft_page *page, weft_arena *arena) {
    const weft_row *found = page->count ? page->rows[0] : NULL;
    if (!image || row_next_expiry(image) > clock_seconds() + EXPIRY_JITTER ||
        (found && found->cell_count >= image->cell_count))
        return;
    weft_row *reported = memcpy(WEFT_ARENA_NEW(arena, weft_row, 1), image, sizeof *image);
    reported->is_as_reported = true;
    reported->statics = found ? found->statics : NULL;
    *page = (weft_page){0};
    WEFT_ARENA_PUSH(arena, page->rows, page->count, reported);
}

weft_status row_images_stand_in(row_images *self, const engine_read *read, weft_error *error) {
    if (!epoch_of(self, read->table))
        return WEFT_OK;
    row_pairs seen = {WEFT_ARENA_NEW(read->arena, row_pair, read->count), read->count};
    for (size_t i = 0; i < seen.count; i++)
        seen.items[i] = pair_of(read->table, &read->slices[i], read->arena);
    WEFT_TRY(row_images_load(self, seen, read->arena, error));
    for (size_t i = 0; i < seen.count; i++)
        stand_in(seen.items[i].image, &read->pages[i], read->arena);
    return WEFT_OK;
}

bool row_image_differs(const row_pair *seen, weft_cause *cause, weft_arena *arena) {
    const weft_row *image = seen->image, *before = seen->before;
    if (!image)
        return false;
    bool has_less = !before || before->cell_count < image->cell_count ||
                    (image->marker.value.data && !before->marker.value.data);
    bool is_due = row_next_expiry(image) <= clock_seconds() + EXPIRY_JITTER;
    *cause = !seen->recheck.is_in_doubt || (has_less && is_due) ? WEFT_BY_EXPIRY : WEFT_BY_WRITE;
    return *cause == WEFT_BY_EXPIRY ? has_less
                                    : row_differs(row_at(image, 0, arena), row_at(before, 0, arena));
}

static int64_t next_expiry(const weft_row *row) {
    return row ? row_next_expiry(row) : WEFT_NEVER;
}

bool row_hangs_on_unknown_marker(const weft_row *row) {
    return row && !row->cell_count && row->marker.timestamp == unknown_marker.timestamp &&
           row->marker.expires == WEFT_NEVER;
}

static bool is_in_doubt(const row_pair *seen) {
    return seen->recheck.is_in_doubt && clock_seconds() < seen->recheck.since + DAY;
}

static bool needs_recheck(const row_pair *seen) {
    return !seen->recheck.is_unwanted && (is_in_doubt(seen) || row_hangs_on_unknown_marker(seen->after));
}

static bool needs_image(const row_pair *seen) {
    return next_expiry(seen->after) != WEFT_NEVER || needs_recheck(seen);
}

bool row_images_change(row_pairs seen) {
    for (size_t i = 0; i < seen.count; i++)
        if (seen.items[i].image || needs_image(&seen.items[i]))
            return true;
    return false;
}

/* Of a row that is too large only the key is kept, with a marker that expires when the row next changes. */
static weft_bytes encode_image(const weft_row *row, recheck next, weft_arena *arena) {
    weft_buf out = {0};
    weft_buf_add_int(&out, RECORD_VERSION, 1);
    row_encode_cells(row, &out);
    if (out.len > RECORD_VALUE_BYTES) {
        weft_row bare = {row->table, row->is_static, row->values, unknown_marker};
        bare.marker.expires = row_next_expiry(row);
        out.len = 1;
        row_encode_cells(&bare, &out);
    } else if (next.at) {
        weft_buf_add_int(&out, next.since, TIME_BYTES);
        weft_buf_add_int(&out, next.at, TIME_BYTES);
        weft_buf_add_int(&out, next.is_in_doubt, 1);
    }
    return weft_arena_take(arena, &out);
}

static void enqueue(weft_bytes identity, meta_partition place, int64_t due, effects *pending) {
    weft_arena *arena = &pending->arena;
    weft_buf key = {0};
    weft_buf_add_int(&key, due, TIME_BYTES);
    weft_buf_add(&key, place.part);
    effect queued = metadata_row(queue_part(due, arena), weft_arena_take(arena, &key), identity, arena);
    WEFT_ARENA_PUSH(arena, pending->items, pending->count, queued);
}

/* A table can have any number of markers to watch, so they share a rate, and do not crowd out real expiry. */
static int64_t book_marker(row_images *self, int64_t now) {
    int64_t last = self->booked, next;
    do
        next = (last > now * MARKERS_PER_SECOND ? last : now * MARKERS_PER_SECOND) + 1;
    while (!atomic_compare_exchange_weak(&self->booked, &last, next));
    return next / MARKERS_PER_SECOND;
}

static recheck next_recheck(row_images *self, const row_pair *seen) {
    if (seen->recheck.at > self->sealed)
        return seen->recheck;
    int64_t now = clock_seconds() > self->sealed ? clock_seconds() : self->sealed;
    recheck next = {seen->recheck.since ? seen->recheck.since : now, .is_in_doubt = is_in_doubt(seen)};
    int64_t wait = 1 + llabs(now - next.since) / (next.is_in_doubt ? DOUBT_SHARE : MARKER_SHARE);
    int64_t booked = next.is_in_doubt ? 0 : book_marker(self, now);
    next.at = now + (wait < DAY ? wait : DAY);
    next.at = next.at > booked ? next.at : booked;
    return next;
}

static void add_records(row_images *self, const row_pair *seen, effects *pending) {
    weft_arena *arena = &pending->arena;
    int64_t due = next_expiry(seen->after);
    if (!seen->image && !needs_image(seen))
        return;
    weft_bytes identity = identity_of(self, seen->place, arena);
    meta_partition place = place_of(identity, arena);
    recheck next = needs_recheck(seen) ? next_recheck(self, seen) : (recheck){0};
    if (next.at && next.at != seen->recheck.at)
        enqueue(identity, place, next.at, pending);
    const weft_row *row =
        seen->after ? seen->after
                    : row_new(seen->place->table, seen->place->values, seen->place->is_static, arena);
    effect image =
        metadata_row(place, WEFT_NULL, needs_image(seen) ? encode_image(row, next, arena) : WEFT_NULL, arena);
    WEFT_ARENA_PUSH(arena, pending->items, pending->count, image);
    if (due == WEFT_NEVER || (due == next_expiry(seen->image) && due > self->sealed))
        return;
    if (due <= self->sealed) /* It is overdue, and is looked at ever less often. */
        due = self->sealed + 1 + (self->sealed - due) / 16;
    enqueue(identity, place, due, pending);
}

void row_images_put_off(row_images *self, const weft_mutation *touch, effects *pending) {
    weft_arena *arena = &pending->arena;
    weft_bytes identity =
        identity_of(self, row_new(touch->table, touch->key, touch->statics_only, arena), arena);
    enqueue(identity, place_of(identity, arena), self->sealed + PUT_OFF_SECONDS, pending);
}

weft_status row_images_commit(row_images *self, row_pairs seen, intent *open, weft_bytes body,
                              effects *pending, weft_error *error) {
    if (!row_images_change(seen))
        return journal_commit(self->journal, open, body, pending, error);
    for (size_t i = 0; i < seen.count; i++)
        if (needs_image(&seen.items[i]))
            WEFT_TRY(keep_epoch(self, seen.items[i].place->table, true, error));
    pthread_rwlock_rdlock(&self->seal_lock);
    for (size_t i = 0; i < seen.count; i++)
        add_records(self, &seen.items[i], pending);
    weft_status status = journal_commit(self->journal, open, body, pending, error);
    pthread_rwlock_unlock(&self->seal_lock);
    return status;
}

/* A row of a table that has since been emptied or dropped only loses its image. */
static weft_status add_due(row_images *self, weft_bytes identity, due_rows *due, weft_arena *arena,
                           weft_error *error) {
    if (!identity.len) /* It has been swept. */
        return WEFT_OK;
    weft_reader reader = record_reader(identity);
    int64_t epoch = weft_read_int(&reader, 8);
    weft_mutation *touch = WEFT_ARENA_NEW(arena, weft_mutation, 1);
    *touch = (weft_mutation){
        .kind = WEFT_UPDATE, .statics_only = weft_read_int(&reader, 1), .timestamp = NO_TIMESTAMP};
    touch->key = values_decode(&reader, &touch->table, arena);
    WEFT_TRY(record_check(&reader, "the queue of expiry", error));
    if (touch->table && epoch == epoch_of(self, touch->table))
        WEFT_ARENA_PUSH(arena, due->touches.items, due->touches.count, touch);
    else
        row_list_add(&due->records, metadata_row(place_of(identity, arena), WEFT_NULL, WEFT_NULL, arena),
                     arena);
    return WEFT_OK;
}

/* Removes a disowned image. Its place in the queue is only emptied, which leaves no tombstone there. */
static weft_status sweep_record(row_images *self, const weft_bytes *record, row_list *changes,
                                weft_arena *arena, weft_error *error) {
    due_rows found = {0};
    if (weft_bytes_equal(record[RECORD_KIND], weft_bytes_str("expiry")))
        WEFT_TRY(add_due(self, record[RECORD_VALUE], &found, arena, error));
    if (!found.records.count)
        return WEFT_OK;
    row_list_add(&changes[0], *found.records.items, arena);
    meta_partition part = {"expiry", record[RECORD_PART]};
    row_list_add(&changes[1], metadata_row(part, record[RECORD_KEY], weft_bytes_str(""), arena), arena);
    return WEFT_OK;
}

/* The queue has too many parts to ask for each, so a sweep reads all of the records, a page a call. */
static weft_status sweep_page(row_images *self, weft_arena *arena, weft_error *error) {
    weft_reader position = {weft_buf_bytes(&self->swept)};
    weft_bytes after[RECORD_VALUE];
    for (size_t i = 0; i < RECORD_VALUE; i++)
        after[i] = weft_read_value(&position);
    engine_slice slice = {{.after = position.failed ? NULL : after, .limit = DUE_AT_ONCE}};
    weft_page page;
    WEFT_TRY(read_slice(metadata_table(), slice, 0, &page, arena, error));
    row_list changes[2] = {0};
    for (size_t i = 0; i < page.count; i++)
        WEFT_TRY(sweep_record(self, page.rows[i]->values, changes, arena, error));
    for (size_t i = 0; i < WEFT_COUNT(changes); i++)
        WEFT_TRY(self->meta->write(self->lease, changes[i], arena, error));
    self->swept.len = 0;
    for (size_t i = 0; page.more && i < RECORD_VALUE; i++)
        weft_buf_add_value(&self->swept, page.rows[page.count - 1]->values[i]);
    pthread_mutex_lock(&self->epoch_lock);
    bool is_over = !page.more && epoch_of(self, &sweep_mark) == self->sweep;
    weft_status status = is_over ? store_epoch(self, &sweep_mark, 0, error) : WEFT_OK;
    pthread_mutex_unlock(&self->epoch_lock);
    return status;
}

/* Returns whether it got further. A failure holds up no expiry, and the page is tried again. */
static bool sweep_some(row_images *self, weft_arena *arena) {
    int64_t wanted = epoch_of(self, &sweep_mark);
    if (wanted != self->sweep)
        self->swept.len = 0;
    self->sweep = wanted;
    return wanted && sweep_page(self, arena, &(weft_error){0}) == WEFT_OK;
}

static void seal(row_images *self, int64_t now) {
    pthread_rwlock_wrlock(&self->seal_lock);
    self->sealed = now > self->sealed ? now : self->sealed;
    pthread_rwlock_unlock(&self->seal_lock);
}

/* Moves the cursor to the next part of the queue, and then drops the one that it leaves. */
static weft_status leave_part(row_images *self, int64_t time, weft_arena *arena, weft_error *error) {
    weft_bytes next = weft_arena_int(arena, (time / PART_SECONDS + 1) * PART_SECONDS, TIME_BYTES);
    WEFT_TRY(metadata_put(self->meta, self->lease, epochs_partition, WEFT_NULL, next, error));
    set_cursor(self, next);
    return self->meta->drop(self->lease, queue_part(time, arena), error);
}

weft_status row_images_due(row_images *self, due_rows *due, weft_arena *arena, weft_error *error) {
    *due = (due_rows){.is_behind = sweep_some(self, arena)};
    int64_t now = clock_seconds(), time = 0;
    if (!self->in_use || (time = time_of(weft_buf_bytes(&self->cursor))) > now)
        return WEFT_OK;
    seal(self, now);
    weft_bytes end = weft_arena_int(arena, now + 1, TIME_BYTES);
    weft_pair *queued = NULL;
    size_t count = 0;
    WEFT_TRY(self->meta->scan(queue_part(time, arena), weft_buf_bytes(&self->cursor), end, DUE_AT_ONCE,
                              &queued, &count, arena, error));
    if (!count && time / PART_SECONDS < (now + 1) / PART_SECONDS) {
        due->is_behind = true;
        return leave_part(self, time, arena, error);
    }
    if (!count) {
        set_cursor(self, end);
        return WEFT_OK;
    }
    for (size_t i = 0; i < count; i++)
        WEFT_TRY(add_due(self, queued[i].value, due, arena, error));
    due->reached = weft_arena_copy(arena, queued[count - 1].key);
    due->reached.len++; /* With the NUL after the copy, it is the next key of all. */
    row_list_add(&due->records, metadata_row(epochs_partition, WEFT_NULL, due->reached, arena), arena);
    return WEFT_OK;
}

void row_images_advance(row_images *self, const due_rows *due) {
    if (due->reached.data)
        set_cursor(self, due->reached);
}
