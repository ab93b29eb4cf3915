/* The queue is read from a cursor and dropped a part at a time, so no read of it crosses a tombstone. */
#include "host/engine/cassandra/leader/due_rows.h"

#include "host/engine/cassandra/data/read.h"
#include "host/engine/cassandra/leader/codec.h"
#include "host/engine/cassandra/leader/row_images_state.h"
#include "host/model/clock.h"

enum { DUE_AT_ONCE = 256 };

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
    image_epochs_lock(self->epochs);
    bool is_over = !page.more && epoch_of(self, &sweep_mark) == self->sweep;
    weft_status status =
        is_over ? image_epochs_store(self->epochs, (table_epoch){sweep_mark.id}, error) : WEFT_OK;
    image_epochs_unlock(self->epochs);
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
    if (!image_epochs_are_in_use(self->epochs) || (time = time_of(weft_buf_bytes(&self->cursor))) > now)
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
