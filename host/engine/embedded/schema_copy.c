#include "host/engine/embedded/schema_copy.h"

#include "host/engine/embedded/fetch.h"
#include "host/engine/embedded/keys.h"

#include <fcntl.h>
#include <unistd.h>

enum { SLACK = 1 << 20 };

static const char draft_name[] = SCHEMA_COPY_NAME ".new";

static void add_entry(weft_buf *out, uint64_t sequence, weft_bytes key, weft_bytes value) {
    size_t start = out->len;
    weft_buf_add_int(out, (int64_t)sequence, 8);
    weft_buf_add_value(out, key);
    weft_buf_add_value(out, value);
    weft_buf_add_int(out, (int64_t)weft_bytes_hash(weft_bytes_of(out->data + start, out->len - start), 0), 8);
}

bool schema_copy_next(weft_reader *contents, stored_entry *entry) {
    weft_bytes hashed = contents->rest;
    entry->sequence = (uint64_t)weft_read_int(contents, 8);
    entry->key = weft_read_value(contents);
    entry->value = weft_read_value(contents);
    entry->kind = entry->value.data ? ENTRY_PUT : ENTRY_DELETE;
    hashed.len -= contents->rest.len;
    return (uint64_t)weft_read_int(contents, 8) == weft_bytes_hash(hashed, 0) && !contents->failed;
}

static uint64_t last_sequence(embedded *self) {
    pthread_mutex_lock(&self->commit_lock);
    uint64_t sequence = self->sequence;
    pthread_mutex_unlock(&self->commit_lock);
    return sequence;
}

static bool write_file(const data_directory *into, const char *name, int flags, const weft_buf *contents) {
    int fd = openat(into->fd, name, O_WRONLY | O_CLOEXEC | flags, 0600);
    bool written =
        fd >= 0 && write(fd, weft_buf_bytes(contents).data, contents->len) == (ssize_t)contents->len;
    if (fd >= 0)
        close(fd);
    return written;
}

size_t schema_copy_write(embedded *self, const data_directory *into) {
    static const enum key_tag tags[] = {TAG_DROPPED, TAG_KEYSPACE, TAG_NEXT_TABLE, TAG_TABLE, TAG_TYPE};
    uint64_t sequence = last_sequence(self);
    weft_arena arena = {0};
    weft_buf contents = {0};
    weft_error noted;
    weft_status status = WEFT_OK;
    for (size_t i = 0; i < WEFT_COUNT(tags); i++) {
        key_range range = key_range_of(weft_arena_int(&arena, tags[i], 1), &arena);
        scan each = scan_begin(self, FAMILY_META, NULL, range.first, range.end, SCAN_ONCE);
        while (scan_next(&each))
            add_entry(&contents, sequence, each.key, each.value);
        status = scan_end(&each, status, &noted);
    }
    bool written = status == WEFT_OK && write_file(into, draft_name, O_CREAT | O_TRUNC, &contents) &&
                   renameat(into->fd, draft_name, into->fd, SCHEMA_COPY_NAME) == 0;
    size_t size = written ? contents.len : 0;
    weft_buf_free(&contents);
    weft_arena_free(&arena);
    return size;
}

void schema_copy_add(embedded *self, weft_bytes steps) {
    uint64_t sequence = last_sequence(self);
    weft_buf added = {0};
    for (batch_step step; batch_next(&steps, &step);)
        if (step.where == FAMILY_META && step.kind != STEP_ERASE)
            add_entry(&added, sequence, step.key, step.kind == STEP_PUT ? step.value : WEFT_NULL);
    if (added.len < self->schema_copy_room &&
        write_file(&self->directory, SCHEMA_COPY_NAME, O_APPEND, &added)) {
        self->schema_copy_room -= added.len;
    } else {
        size_t size = schema_copy_write(self, &self->directory);
        self->schema_copy_room = size ? size + SLACK : 0;
    }
    weft_buf_free(&added);
}
