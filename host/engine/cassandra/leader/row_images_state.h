/* What row_images.c, which fills the queue, shares with due_rows.c, which reads it. */
#ifndef HOST_ENGINE_CASSANDRA_LEADER_ROW_IMAGES_STATE_H
#define HOST_ENGINE_CASSANDRA_LEADER_ROW_IMAGES_STATE_H

#include "host/engine/cassandra/leader/row_images.h"

#include <openssl/sha.h>
#include <stdatomic.h>

enum { PART_SECONDS = 256, TIME_BYTES = 8 };

/* Stands for no table. While it has an epoch, there are disowned images to be swept up. */
static const weft_table sweep_mark = {0};

struct row_images {
    const metadata *meta;
    lease *lease;
    journal *journal;
    image_epochs *epochs;

    weft_buf cursor;        /* The expiry thread's: the first key of the queue that is still to be read. */
    int64_t sweep;          /* That thread's too: the epoch of the sweep that it is in... */
    weft_buf swept;         /* ...and the key of the last record that it has passed. */
    _Atomic int64_t booked; /* The rechecks of markers that are queued, as a time times their rate. */

    /* Held shared from choosing places in the queue until they are written, so none is behind the cursor. */
    pthread_rwlock_t seal_lock;
    int64_t sealed; /* No place is given at this second or before. */
};

static inline int64_t epoch_of(row_images *self, const weft_table *table) {
    return image_epochs_get(self->epochs, table->id).epoch;
}

static inline void set_cursor(row_images *self, weft_bytes key) {
    self->cursor.len = 0;
    weft_buf_add(&self->cursor, key);
}

static inline int64_t time_of(weft_bytes queue_key) {
    return weft_read_int(&(weft_reader){queue_key}, TIME_BYTES);
}

static inline meta_partition place_of(weft_bytes identity, weft_arena *arena) {
    uint8_t *digest = SHA256(identity.data, identity.len, weft_arena_alloc(arena, SHA256_DIGEST_LENGTH));
    return (meta_partition){"shadow", weft_bytes_of(digest, SHA256_DIGEST_LENGTH)};
}

static inline meta_partition queue_part(int64_t time, weft_arena *arena) {
    return (meta_partition){"expiry", weft_arena_int(arena, time / PART_SECONDS, 8)};
}

#endif
