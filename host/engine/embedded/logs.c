#include "host/engine/embedded/logs.h"

#include "host/engine/embedded/fetch.h"
#include "host/engine/embedded/group.h"
#include "host/engine/embedded/wal.h"
#include "host/model/clock.h"

#include <inttypes.h>

enum { ENTRY_KEY = 13, ENTRY_HEADER = 16, MOST_SINGLE_DELETES = 50000 };

/* A place in a log: an entry's number, and the bytes of data up to and with it. */
typedef struct log_mark {
    uint64_t number, offset;
} log_mark;

typedef struct embedded_log {
    engine_log base;
    struct embedded_log *next;
    weft_buf record_key;
    uint32_t id;
    log_mark last, numbering; /* Under the commit lock: written, and in the group under way. */
    pthread_mutex_t trim_lock;
    log_mark acknowledged; /* Under the trim lock. */
} embedded_log;

static weft_bytes entry_key(uint8_t key[ENTRY_KEY], const embedded_log *log, uint64_t number) {
    key[0] = TAG_ENTRY;
    weft_bytes_from_int(key + 1, log->id, 4);
    weft_bytes_from_int(key + 5, (int64_t)number, 8);
    return weft_bytes_of(key, ENTRY_KEY);
}

/* An entry's value is its time, its offset and its data. */
static weft_entry entry_decode(weft_bytes key, weft_bytes value, uint64_t *offset) {
    weft_reader reader = {value, false};
    weft_entry entry = {.number = (uint64_t)weft_bytes_int(weft_bytes_of(key.data + 5, 8))};
    entry.time = weft_read_int(&reader, 8);
    *offset = (uint64_t)weft_read_int(&reader, 8);
    entry.data = reader.rest;
    return entry;
}

static weft_status write_record(embedded *self, write_batch *batch, embedded_log *log, log_mark acknowledged,
                                weft_error *error) {
    weft_buf record = {0};
    weft_buf_add_int(&record, log->id, 4);
    weft_buf_add_int(&record, (int64_t)log_extent(&log->base).epoch, 8);
    weft_buf_add_int(&record, (int64_t)acknowledged.number, 8);
    weft_buf_add_int(&record, (int64_t)acknowledged.offset, 8);
    batch_put(batch, FAMILY_META, weft_buf_bytes(&log->record_key), weft_buf_bytes(&record));
    weft_buf_free(&record);
    return group_commit(self, batch, error);
}

static embedded_log *log_new(weft_bytes name, uint32_t id, weft_log_extent extent) {
    embedded_log *log = WEFT_NEW(embedded_log, 1);
    log_init(&log->base, extent);
    pthread_mutex_init(&log->trim_lock, NULL);
    weft_buf_add_int(&log->record_key, TAG_LOG, 1);
    weft_buf_add(&log->record_key, name);
    log->id = id;
    return log;
}

static void log_free(embedded_log *log) {
    weft_buf_free(&log->record_key);
    free(log);
}

/* Positive, so that a sink can keep it in a signed column. */
static uint64_t new_epoch(void) {
    uint8_t random[16];
    random_uuid(random);
    return weft_bytes_hash(weft_bytes_of(random, sizeof random), 0) >> 1;
}

static weft_status load_log(embedded *self, weft_bytes name, weft_bytes value, bool restored,
                            weft_error *error) {
    weft_reader record = {value, false};
    uint32_t id = (uint32_t)weft_read_int(&record, 4);
    uint64_t epoch = (uint64_t)weft_read_int(&record, 8);
    log_mark acknowledged = {.number = (uint64_t)weft_read_int(&record, 8)};
    acknowledged.offset = (uint64_t)weft_read_int(&record, 8);
    embedded_log *log =
        log_new(name, id, (weft_log_extent){restored ? new_epoch() : epoch, acknowledged.number});
    log->last = log->acknowledged = acknowledged;
    log->next = self->logs;
    self->logs = log;

    uint8_t first[ENTRY_KEY], end[ENTRY_KEY];
    scan each = scan_begin(self, FAMILY_QUEUES, NULL, entry_key(first, log, acknowledged.number + 1),
                           entry_key(end, log, INT64_MAX), SCAN_REVERSE);
    if (scan_next(&each))
        log->last.number = entry_decode(each.key, each.value, &log->last.offset).number;
    WEFT_TRY(scan_end(&each, WEFT_OK, error));
    log->numbering = log->last;
    log_committed(&log->base, log->last.number, log->last.offset - acknowledged.offset);
    return restored ? write_record(self, &(write_batch){0}, log, acknowledged, error) : WEFT_OK;
}

weft_status logs_load(embedded *self, bool restored, weft_error *error) {
    uint8_t first = TAG_LOG, end = TAG_LOG + 1;
    weft_status status = WEFT_OK;
    scan each = scan_begin(self, FAMILY_META, NULL, weft_bytes_of(&first, 1), weft_bytes_of(&end, 1), 0);
    while (status == WEFT_OK && scan_next(&each))
        status =
            load_log(self, weft_bytes_of(each.key.data + 1, each.key.len - 1), each.value, restored, error);
    return scan_end(&each, status, error);
}

void logs_free(embedded *self) {
    for (embedded_log *log = self->logs, *next; log; log = next) {
        next = log->next;
        log_free(log);
    }
}

static weft_status find_or_make(embedded *self, weft_bytes name, engine_log **found, weft_error *error) {
    uint32_t id = 1;
    for (embedded_log *log = self->logs; log; log = log->next) {
        *found = &log->base;
        if (weft_bytes_equal(name, weft_bytes_of(log->record_key.data + 1, log->record_key.len - 1)))
            return WEFT_OK;
        id = log->id >= id ? log->id + 1 : id;
    }
    embedded_log *log = log_new(name, id, (weft_log_extent){.epoch = new_epoch()});
    if (write_record(self, &(write_batch){0}, log, log->acknowledged, error) != WEFT_OK) {
        log_free(log);
        return WEFT_FAILED;
    }
    log->next = self->logs;
    self->logs = log;
    *found = &log->base;
    return WEFT_OK;
}

weft_status embedded_open_log(engine *base, weft_bytes name, engine_log **log, weft_error *error) {
    embedded *self = (embedded *)base;
    pthread_mutex_lock(&self->open_log_lock);
    weft_status status = find_or_make(self, name, log, error);
    pthread_mutex_unlock(&self->open_log_lock);
    return status;
}

void logs_number(embedded *self, engine_log *opened, weft_bytes data, rocksdb_writebatch_t *out) {
    embedded_log *log = (embedded_log *)opened;
    uint8_t key[ENTRY_KEY], header[ENTRY_HEADER];
    entry_key(key, log, ++log->numbering.number);
    weft_bytes_from_int(header, clock_microseconds(), 8);
    weft_bytes_from_int(header + 8, (int64_t)(log->numbering.offset += data.len), 8);
    const char *key_part = (const char *)key,
               *value_parts[] = {(const char *)header, (const char *)data.data};
    size_t key_len = ENTRY_KEY, value_lens[] = {ENTRY_HEADER, data.len};
    rocksdb_writebatch_putv_cf(out, self->families[FAMILY_QUEUES], 1, &key_part, &key_len, 2, value_parts,
                               value_lens);
}

void logs_conclude(embedded *self, bool written) {
    for (embedded_log *log = self->logs; log; log = log->next) {
        if (written && log->numbering.number != log->last.number) {
            log_committed(&log->base, log->numbering.number, log->numbering.offset - log->last.offset);
            log->last = log->numbering;
        }
        log->numbering = log->last;
    }
}

weft_status embedded_flush(engine *base, weft_error *error) {
    embedded *self = (embedded *)base;
    group_commit_now(self);
    weft_arena arena = {0};
    uint64_t *written = NULL;
    size_t count = 0;
    embedded_log *log = self->logs;
    for (embedded_log *each = log; each; each = each->next)
        WEFT_ARENA_PUSH(&arena, written, count, log_extent(&each->base).last);

    weft_status status = wal_sync(self, error);
    for (size_t i = 0; status == WEFT_OK && i < count; i++, log = log->next)
        log_published(&log->base, written[i]);
    weft_arena_free(&arena);
    return status;
}

weft_status embedded_read_log(engine *base, engine_log *log, uint64_t after, size_t limit, size_t byte_limit,
                              weft_entry **entries, size_t *count, weft_arena *arena, weft_error *error) {
    weft_log_extent extent = log_extent(log);
    after = after > extent.acknowledged ? after : extent.acknowledged;
    *entries = NULL;
    *count = 0;
    if (after >= extent.durable)
        return WEFT_OK;

    uint8_t first[ENTRY_KEY], end[ENTRY_KEY];
    scan each =
        scan_begin((embedded *)base, FAMILY_QUEUES, NULL, entry_key(first, (embedded_log *)log, after + 1),
                   entry_key(end, (embedded_log *)log, extent.durable + 1), SCAN_ONCE | SCAN_COMMITTED);
    for (size_t bytes = 0; *count < limit && (!*count || bytes < byte_limit) && scan_next(&each);) {
        uint64_t offset;
        weft_entry entry = entry_decode(each.key, weft_arena_copy(arena, each.value), &offset);
        WEFT_ARENA_PUSH(arena, *entries, *count, entry);
        bytes += entry.data.len;
    }
    return scan_end(&each, WEFT_OK, error);
}

static weft_status trim(embedded *self, embedded_log *log, uint64_t through, weft_error *error) {
    uint8_t key[ENTRY_KEY], end[ENTRY_KEY];
    weft_arena arena = {0};
    weft_bytes last = entry_key(key, log, through), value = WEFT_NULL;
    log_mark mark = {through, 0};
    weft_status status = fetch_values(self, NULL, FAMILY_QUEUES, &last, &value, 1, &arena, error);
    bool found = value.data;
    entry_decode(last, value, &mark.offset);
    weft_arena_free(&arena);
    WEFT_TRY(status);
    if (!found)
        return weft_fail(error, WEFT_FAILED, "entry %" PRIu64 " is missing from its log", through);

    /* Range deletes slow every later read until they are compacted, so they are for the rare leap. */
    write_batch batch = {0};
    uint64_t first = log->acknowledged.number + 1;
    if (through - first >= MOST_SINGLE_DELETES)
        batch_erase(&batch, FAMILY_QUEUES, entry_key(key, log, first), entry_key(end, log, through + 1));
    else
        for (uint64_t number = first; number <= through; number++)
            batch_put(&batch, FAMILY_QUEUES, entry_key(key, log, number), WEFT_NULL);
    WEFT_TRY(write_record(self, &batch, log, mark, error));
    log_trimmed(&log->base, through, mark.offset - log->acknowledged.offset);
    log->acknowledged = mark;
    return WEFT_OK;
}

weft_status embedded_trim_log(engine *base, engine_log *opened, uint64_t through, weft_error *error) {
    embedded_log *log = (embedded_log *)opened;
    uint64_t last = log_extent(opened).last;
    through = through < last ? through : last;
    pthread_mutex_lock(&log->trim_lock);
    weft_status status =
        through > log->acknowledged.number ? trim((embedded *)base, log, through, error) : WEFT_OK;
    pthread_mutex_unlock(&log->trim_lock);
    return status;
}
