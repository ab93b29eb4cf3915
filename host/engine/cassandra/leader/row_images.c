/* An image is a partition of its own, under the digest of its table's epoch and its key; unless the table is
 * captured (captured_images.h). */
#include "host/engine/cassandra/leader/row_images.h"

#include "host/engine/cassandra/data/read.h"
#include "host/engine/cassandra/leader/captured_images.h"
#include "host/engine/cassandra/leader/codec.h"
#include "host/engine/cassandra/leader/row_images_state.h"
#include "host/model/clock.h"

/* A row is read again after a sixteenth or a quarter of the time that it has been watched, or after a day.
 * A write can land for as long as Cassandra keeps its hint: three hours, by default. */
enum { DOUBT_SHARE = 16, MARKER_SHARE = 4, DAY = 86400, MARKERS_PER_SECOND = 200 };

row_images *row_images_new(const metadata *meta, lease *fence, journal *commits) {
    row_images *self = WEFT_NEW(row_images, 1);
    *self = (row_images){meta, fence, commits, image_epochs_new(meta, fence),
                         .seal_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
    return self;
}

void row_images_free(row_images *self) {
    weft_buf_free(&self->cursor);
    weft_buf_free(&self->swept);
    image_epochs_free(self->epochs);
    free(self);
}

image_epochs *row_images_epochs(row_images *self) {
    return self->epochs;
}

capture_stage row_images_stage(row_images *self, const weft_table *table) {
    return image_epochs_get(self->epochs, table->id).stage;
}

weft_status row_images_open(row_images *self, weft_error *error) {
    weft_arena arena = {0};
    weft_pair *records = NULL;
    size_t count = 0;
    weft_status status =
        self->meta->scan(epochs_partition, WEFT_NULL, WEFT_NULL, SIZE_MAX, &records, &count, &arena, error);
    image_epochs_open(self->epochs, records, count);
    set_cursor(self, image_epochs_are_in_use(self->epochs)
                         ? records[0].value
                         : weft_arena_int(&arena, clock_seconds(), TIME_BYTES));
    if (time_of(weft_buf_bytes(&self->cursor)) > clock_seconds() + EXPIRY_JITTER) { /* By a fast clock. */
        set_cursor(self, weft_arena_int(&arena, clock_seconds(), TIME_BYTES));
        status = metadata_put(self->meta, self->lease, epochs_partition, WEFT_NULL,
                              weft_buf_bytes(&self->cursor), error);
    }
    self->sealed = time_of(weft_buf_bytes(&self->cursor));
    weft_arena_free(&arena);
    return status;
}

typedef weft_status epoch_change(row_images *self, table_epoch now, weft_error *error);

static weft_status change_epoch(row_images *self, const weft_table *table, epoch_change *change,
                                weft_error *error) {
    image_epochs_lock(self->epochs);
    weft_status status = change(self, image_epochs_get(self->epochs, table->id), error);
    image_epochs_unlock(self->epochs);
    return status;
}

static weft_status begin_epoch(row_images *self, table_epoch now, weft_error *error) {
    return now.epoch ? WEFT_OK
                     : image_epochs_store(self->epochs, (table_epoch){now.table, clock_timestamp()}, error);
}

static weft_status doubt(row_images *self, table_epoch now, weft_error *error) {
    now.doubts++;
    now.stage = now.stage == CAPTURE_WHOLE ? CAPTURE_DOUBTED : now.stage;
    return now.stage ? image_epochs_store(self->epochs, now, error) : WEFT_OK;
}

static weft_status forget(row_images *self, table_epoch now, weft_error *error) {
    if (now.stage) {
        WEFT_TRY(doubt(self, now, error));
        return captured_drop(self->lease, now.table, error);
    }
    return now.epoch ? image_epochs_store(self->epochs, (table_epoch){now.table}, error) : WEFT_OK;
}

/* Some images are as good as none while a table is filling, so this can stop at any point. */
static weft_status discard(row_images *self, table_epoch now, weft_error *error) {
    if (!now.epoch)
        return WEFT_OK;
    if (now.stage) {
        table_epoch emptying = {now.table, clock_timestamp(), CAPTURE_FILLING};
        WEFT_TRY(image_epochs_store(self->epochs, emptying, error));
        WEFT_TRY(captured_drop(self->lease, now.table, error));
    }
    WEFT_TRY(image_epochs_store(self->epochs, (table_epoch){now.table}, error));
    return image_epochs_store(self->epochs, (table_epoch){sweep_mark.id, clock_timestamp()}, error);
}

static weft_status capture(row_images *self, table_epoch now, weft_error *error) {
    WEFT_TRY(discard(self, now, error));
    WEFT_TRY(captured_drop(self->lease, now.table, error));
    return image_epochs_store(self->epochs, (table_epoch){now.table, clock_timestamp(), CAPTURE_FILLING},
                              error);
}

weft_status row_images_forget(row_images *self, const weft_table *table, weft_error *error) {
    return change_epoch(self, table, forget, error);
}

weft_status row_images_discard(row_images *self, const weft_table *table, weft_error *error) {
    return change_epoch(self, table, discard, error);
}

weft_status row_images_capture(row_images *self, const weft_table *table, weft_error *error) {
    return change_epoch(self, table, capture, error);
}

weft_status row_images_doubt(row_images *self, const weft_table *table, weft_error *error) {
    return change_epoch(self, table, doubt, error);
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

weft_status row_image_decode(weft_bytes stored, const weft_row **image, weft_arena *arena,
                             weft_error *error) {
    weft_reader reader = record_reader(stored);
    *image = row_decode_cells(&reader, arena);
    return record_check(&reader, "the image of a row", error);
}

static weft_bytes digest_of_values(const weft_row *row, weft_arena *arena) {
    uint64_t digest = 0;
    for (const cell *each = row->cells; each < row->cells + row->cell_count; each++) {
        bool is_of_list = table_column_by_id(row->table, each->column)->type->kind == WEFT_LIST;
        digest = weft_bytes_hash(each->value,
                                 weft_bytes_hash(is_of_list ? WEFT_NULL : each->path, digest + each->column));
    }
    return weft_arena_int(arena, (int64_t)digest, 8);
}

/* A write around Weft may have replaced the marker, and one that has outlived its time surely was. */
static bool knows_marker(const weft_row *row, const weft_row *image, int64_t now) {
    if (image->marker.value.data && image->marker.expires < now - EXPIRY_JITTER)
        return row->cell_count;
    return !row_is_rewritten(row, image);
}

static weft_status adopt_image(row_pair *seen, weft_bytes stored, bool is_captured, weft_arena *arena,
                               weft_error *error) {
    weft_reader reader = record_reader(stored);
    weft_row *image = row_decode_cells(&reader, arena), *before = seen->before;
    seen->image = image;
    if (reader.rest.len) {
        seen->recheck.since = weft_read_int(&reader, TIME_BYTES);
        seen->recheck.at = weft_read_int(&reader, TIME_BYTES);
        seen->recheck.is_in_doubt = weft_read_int(&reader, 1);
    }
    if (image && image->marker.value.len) { /* See encode_image. */
        bool is_same = before && weft_bytes_equal(image->marker.value, digest_of_values(before, arena));
        seen->reported = is_same ? REPORTED_EXACTLY : REPORTED_TOO_LARGE;
        seen->image = is_same ? before : image;
        return WEFT_OK;
    }
    seen->reported = is_captured ? REPORTED_EXACTLY : seen->reported;
    if (!image || !before)
        return record_check(&reader, "the image of a row", error);
    int64_t now = clock_seconds();
    image->statics = before->statics;
    adopt_expiries(before, image);
    if (is_captured && !knows_marker(before, image, now))
        return WEFT_OK;
    /* A row without cells is there by its marker, whatever this host's clock says of that. */
    if (cell_is_live(&image->marker, now) || (image->marker.value.data && !before->cell_count))
        before->marker = image->marker;
    else if (before->cell_count)
        before->marker = (cell){.timestamp = NO_TIMESTAMP};
    return WEFT_OK;
}

/* Of the pairs whose tables are captured, or of the others. */
static weft_status load(row_images *self, row_pairs seen, const table_epoch *epochs, bool are_captured,
                        weft_arena *arena, weft_error *error) {
    meta_partition *places = WEFT_ARENA_NEW(arena, meta_partition, seen.count);
    image_place *captured = WEFT_ARENA_NEW(arena, image_place, seen.count);
    size_t *positions = WEFT_ARENA_NEW(arena, size_t, seen.count), count = 0;
    for (size_t i = 0; i < seen.count; i++) {
        if (!epochs[i].epoch || (epochs[i].stage != UNCAPTURED) != are_captured)
            continue;
        if (are_captured)
            captured[count] = captured_place(seen.items[i].place, arena);
        else
            places[count] = place_of(identity_of(self, seen.items[i].place, arena), arena);
        positions[count++] = i;
    }
    if (!count)
        return WEFT_OK;
    weft_bytes *stored = WEFT_ARENA_NEW(arena, weft_bytes, count);
    WEFT_TRY(are_captured ? captured_get(self->meta, captured, count, stored, arena, error)
                          : self->meta->get(places, count, WEFT_NULL, stored, arena, error));
    for (size_t i = 0; i < count; i++) {
        row_pair *each = &seen.items[positions[i]];
        table_epoch then = epochs[positions[i]];
        if (then.stage > CAPTURE_FILLING && epoch_of(self, each->place->table) == then.epoch)
            each->reported = REPORTED_EXACTLY;
        if (stored[i].data)
            WEFT_TRY(adopt_image(each, stored[i], are_captured, arena, error));
    }
    return WEFT_OK;
}

weft_status row_images_load(row_images *self, row_pairs seen, weft_arena *arena, weft_error *error) {
    if (!image_epochs_are_in_use(self->epochs))
        return WEFT_OK;
    table_epoch *epochs = WEFT_ARENA_NEW(arena, table_epoch, seen.count);
    for (size_t i = 0; i < seen.count; i++)
        epochs[i] = image_epochs_get(self->epochs, seen.items[i].place->table->id);
    WEFT_TRY(load(self, seen, epochs, false, arena, error));
    return load(self, seen, epochs, true, arena, error);
}

static row_pair pair_of(const weft_table *table, const engine_slice *slice, weft_arena *arena) {
    weft_row *place = row_new(table, NULL, slice->statics_only, arena);
    for (size_t at = 0; at < (place->is_static ? table->partition_count : table->key_count); at++)
        place->values[at] = slice_key_value(table, &slice->rows, at);
    return (row_pair){place};
}

/* A row that lacks what its image has, long before that is due, was written around Weft. */
static const weft_row *as_reported(const weft_row *found, const weft_row *image, weft_arena *arena) {
    if (!image || row_next_expiry(image) > clock_seconds() + EXPIRY_JITTER ||
        (found && found->cell_count >= image->cell_count))
        return found;
    weft_row *reported = memcpy(WEFT_ARENA_NEW(arena, weft_row, 1), image, sizeof *image);
    reported->is_as_reported = true;
    reported->statics = found ? found->statics : NULL;
    return reported;
}

/* A row that has not been reported at all comes empty, so that a scan keeps its place. */
static const weft_row *as_captured(const weft_row *found, const row_pair *seen, row_pairs *differing,
                                   weft_arena *arena) {
    bool differs = row_image_differs(seen, &(weft_cause){0}, arena);
    if (differs || (seen->before && !seen->image))
        WEFT_ARENA_PUSH(arena, differing->items, differing->count, *seen);
    if (!differs || seen->reported == REPORTED_TOO_LARGE)
        return found;
    weft_row *reported = row_new(seen->place->table, seen->place->values, seen->place->is_static, arena);
    if (seen->image)
        *reported = *seen->image;
    reported->is_as_reported = true;
    return reported;
}

static bool names_absent_row(const engine_read *read, const weft_page *page) {
    return !page->count && read->flags & ROW_AS_REPORTED;
}

weft_status row_images_stand_in(row_images *self, const engine_read *read, row_pairs *differing,
                                weft_error *error) {
    bool is_captured = row_images_stage(self, read->table);
    bool wants_expired = read->flags & (ROW_AS_REPORTED | ROW_SCAN_AS_REPORTED);
    if (!is_captured && !(wants_expired && epoch_of(self, read->table)))
        return WEFT_OK;
    weft_arena *arena = read->arena;
    row_pairs seen = {0};
    for (weft_page *page = read->pages; page < read->pages + read->count; page++) {
        if (names_absent_row(read, page))
            WEFT_ARENA_PUSH(arena, seen.items, seen.count,
                            pair_of(read->table, &read->slices[page - read->pages], arena));
        for (size_t i = 0; i < page->count; i++)
            WEFT_ARENA_PUSH(arena, seen.items, seen.count,
                            (row_pair){page->rows[i], is_captured ? (weft_row *)page->rows[i] : NULL});
    }
    WEFT_TRY(row_images_load(self, seen, arena, error));
    const row_pair *each = seen.items;
    for (weft_page *page = read->pages; each && page < read->pages + read->count; page++) {
        for (size_t i = 0, count = page->count + names_absent_row(read, page); i < count; i++, each++) {
            const weft_row *found = page->count ? page->rows[i] : NULL;
            const weft_row *reported = is_captured ? as_captured(found, each, differing, arena)
                                                   : as_reported(found, each->image, arena);
            if (reported && !found)
                *page = (weft_page){WEFT_ARENA_NEW(arena, const weft_row *, 1), 1};
            if (reported)
                page->rows[i] = reported;
        }
    }
    return WEFT_OK;
}

bool row_image_differs(const row_pair *seen, weft_cause *cause, weft_arena *arena) {
    const weft_row *image = seen->image, *before = seen->before;
    *cause = WEFT_BY_WRITE;
    if (!image || seen->reported == REPORTED_TOO_LARGE)
        return seen->reported != REPORTED_IF_IMAGED && (image || before);
    bool has_less = !before || before->cell_count < image->cell_count ||
                    (image->marker.value.data && !before->marker.value.data);
    bool is_due = row_next_expiry(image) <= clock_seconds() + EXPIRY_JITTER;
    if (seen->reported == REPORTED_EXACTLY) {
        *cause = has_less && is_due && row_latest_timestamp(before) <= row_latest_timestamp(image)
                     ? WEFT_BY_EXPIRY
                     : WEFT_BY_WRITE;
        return row_differs(row_at(image, 0, arena), row_at(before, 0, arena));
    }
    *cause = !seen->recheck.is_in_doubt || (has_less && is_due) ? WEFT_BY_EXPIRY : WEFT_BY_WRITE;
    return *cause == WEFT_BY_EXPIRY ? has_less
                                    : row_differs(row_at(image, 0, arena), row_at(before, 0, arena));
}

/* An image that is due, or in doubt, is kept, since its difference is about to be reported. */
bool row_image_is_outdated(const row_pair *seen) {
    const weft_row *image = seen->image, *found = seen->after;
    if (!image || row_next_expiry(found) < row_next_expiry(image) - EXPIRY_JITTER)
        return true;
    return !seen->recheck.is_in_doubt && row_next_expiry(image) > clock_seconds() + EXPIRY_JITTER &&
           (found->cell_count != image->cell_count ||
            row_latest_timestamp(found) > row_latest_timestamp(image));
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

static bool needs_image(row_images *self, const row_pair *seen) {
    return next_expiry(seen->after) != WEFT_NEVER || needs_recheck(seen) ||
           (seen->after && row_images_stage(self, seen->place->table));
}

bool row_images_change(row_images *self, row_pairs seen) {
    for (size_t i = 0; i < seen.count; i++)
        if (seen.items[i].image || needs_image(self, &seen.items[i]))
            return true;
    return false;
}

/* Of a row that is too large only the key is kept, with a marker that expires when the row next changes. In a
 * captured table the marker's value is a digest of the row's. */
static weft_bytes encode_image(const weft_row *row, recheck next, bool is_captured, weft_arena *arena) {
    weft_buf out = {0};
    weft_buf_add_int(&out, RECORD_VERSION, 1);
    row_encode_cells(row, &out);
    if (out.len > RECORD_VALUE_BYTES) {
        weft_row bare = {row->table, row->is_static, row->values, unknown_marker};
        bare.marker.expires = row_next_expiry(row);
        if (is_captured)
            bare.marker.value = digest_of_values(row, arena);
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
    bool is_needed = needs_image(self, seen), is_captured = row_images_stage(self, seen->place->table);
    if (!seen->image && !is_needed)
        return;
    weft_bytes identity = identity_of(self, seen->place, arena);
    meta_partition place = place_of(identity, arena);
    recheck next = needs_recheck(seen) ? next_recheck(self, seen) : (recheck){0};
    if (next.at && next.at != seen->recheck.at)
        enqueue(identity, place, next.at, pending);
    const weft_row *row =
        seen->after ? seen->after
                    : row_new(seen->place->table, seen->place->values, seen->place->is_static, arena);
    image_place at = is_captured ? captured_place(row, arena) : (image_place){place};
    effect image = metadata_row(at.bucket, at.key,
                                is_needed ? encode_image(row, next, is_captured, arena) : WEFT_NULL, arena);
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
    if (!row_images_change(self, seen))
        return journal_commit(self->journal, open, body, pending, error);
    for (size_t i = 0; i < seen.count; i++)
        if (needs_image(self, &seen.items[i]) && !epoch_of(self, seen.items[i].place->table))
            WEFT_TRY(change_epoch(self, seen.items[i].place->table, begin_epoch, error));
    pthread_rwlock_rdlock(&self->seal_lock);
    for (size_t i = 0; i < seen.count; i++)
        add_records(self, &seen.items[i], pending);
    weft_status status = journal_commit(self->journal, open, body, pending, error);
    pthread_rwlock_unlock(&self->seal_lock);
    return status;
}
