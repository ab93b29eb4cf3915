/* The stored form of a record: version:1, its numbers of 8 bytes each, then a byte for each of the
 * rest, all in the order of the struct. */
#include "record.h"

enum { RECORD_VERSION = 1 };

static const size_t numbers[] = {
    offsetof(record, stream),       offsetof(record, epoch),    offsetof(record, origin),
    offsetof(record, skip_through), offsetof(record, shape_id), offsetof(record, columns_hash),
    offsetof(record, resyncs),
};

static const size_t flags[] = {
    offsetof(record, is_new),
    offsetof(record, table_dropped),
    offsetof(record, copy_wanted),
    offsetof(record, paused),
};

static const char *const cause_texts[RESYNC_CAUSE_COUNT] = {
    [RESYNC_ASKED] = "it was asked for",
    [RESYNC_GAP] = "the table changed while the trigger was not running",
    [RESYNC_LOG_FULL] = "the backlog passed log_limit and was dropped",
    [RESYNC_RESTORED] = "the data was restored from a backup",
    [RESYNC_SINK_BEHIND] = "the sink lacks changes that have left the log",
    [RESYNC_SINK_AHEAD] = "the sink has changes that the log does not",
    [RESYNC_COLUMNS] = "its columns changed",
    [RESYNC_REPLAY] = "a change of the whole table was replayed",
};

weft_status record_decode(weft_bytes encoded, record *decoded, weft_error *error) {
    weft_reader reader = {encoded};
    int64_t version = weft_read_int(&reader, 1);
    for (size_t i = 0; i < WEFT_COUNT(numbers); i++)
        *(uint64_t *)((char *)decoded + numbers[i]) = (uint64_t)weft_read_int(&reader, 8);
    decoded->cause = (resync_cause)weft_read_int(&reader, 1);
    for (size_t i = 0; i < WEFT_COUNT(flags); i++)
        *(bool *)((char *)decoded + flags[i]) = weft_read_int(&reader, 1);
    if (version != RECORD_VERSION || reader.failed || decoded->cause >= RESYNC_CAUSE_COUNT)
        return weft_fail(error, WEFT_FAILED, "a trigger's record is damaged or from a newer Weft");
    return WEFT_OK;
}

void record_put(weft_batch *batch, const char *name, const record *stored) {
    weft_buf key = {0}, value = {0};
    weft_buf_printf(&key, RECORD_PREFIX "%s", name);
    weft_buf_add_int(&value, RECORD_VERSION, 1);
    for (size_t i = 0; i < WEFT_COUNT(numbers); i++)
        weft_buf_add_int(&value, *(const int64_t *)((const char *)stored + numbers[i]), 8);
    weft_buf_add_int(&value, stored->cause, 1);
    for (size_t i = 0; i < WEFT_COUNT(flags); i++)
        weft_buf_add_int(&value, *(const bool *)((const char *)stored + flags[i]), 1);
    weft->state->put(batch, weft_buf_bytes(&key), weft_buf_bytes(&value));
    weft_buf_free(&key);
    weft_buf_free(&value);
}

void record_want_resync(record *changed, resync_cause cause) {
    changed->copy_wanted = true;
    changed->cause = cause;
    changed->resyncs++;
}

void record_begin_stream(record *changed, const weft_log *log) {
    arc4random_buf(&changed->stream, sizeof changed->stream);
    changed->stream = changed->stream >> 1 | 1; /* Above 0 even as a signed SQL integer. */
    changed->epoch = weft->log->extent(log).epoch;
}

const char *resync_cause_text(resync_cause cause) {
    return cause_texts[cause];
}
