#include "host/engine/embedded/files/log_file.h"

enum { BLOCK = 32768, HEADER = 7, SECTOR = 512 };
enum fragment_type { WHOLE = 1, FIRST, MIDDLE, LAST };

typedef struct fragment {
    enum { SOUND, BAD, CUT } state;
    uint64_t type;
    weft_bytes data;
    size_t end;
} fragment;

bool log_file_open(const char *path, log_file *file) {
    *file = (log_file){0};
    return file_read_part(path, 0, SIZE_MAX, &file->contents);
}

void log_file_close(log_file *file) {
    weft_buf_free(&file->contents);
    weft_buf_free(&file->joined);
}

/* A block ends in padding if it has no room for a header. */
static size_t past_padding(size_t at) {
    size_t room = BLOCK - at % BLOCK;
    return room < HEADER ? at + room : at;
}

/* A header is a checksum (4), a length (2) and a type (1). The checksum is over the type and the data. */
static fragment fragment_at(const log_file *file, size_t at) {
    if (at + HEADER > file->contents.len)
        return (fragment){CUT};
    weft_reader reader = {weft_bytes_of(file->contents.data + at, file->contents.len - at)};
    uint64_t checksum = read_fixed(&reader, 4), len = read_fixed(&reader, 2), type = read_fixed(&reader, 1);
    if (type < WHOLE || type > LAST || at % BLOCK + HEADER + len > BLOCK)
        return (fragment){BAD};
    bool cut = len > reader.rest.len;
    weft_bytes data = weft_bytes_of(reader.rest.data, cut ? reader.rest.len : len);
    bool matches = masked_crc(weft_bytes_of(data.data - 1, data.len + 1)) == checksum;
    if (cut) /* If what is there matches, it is the length that is wrong. */
        return (fragment){matches ? BAD : CUT};
    return (fragment){matches ? SOUND : BAD, type, data, at + HEADER + len};
}

static bool begins_record(fragment piece) {
    return piece.state == SOUND && (piece.type == WHOLE || piece.type == FIRST);
}

/* Byte by byte, since the length in a damaged header says nothing. */
static size_t next_record(const log_file *file, size_t at) {
    while (at < file->contents.len) {
        fragment piece = fragment_at(file, at);
        if (begins_record(piece))
            return at;
        at = piece.state == SOUND ? piece.end : at + 1;
    }
    return file->contents.len;
}

bool log_file_next(log_file *file) {
    file->start = past_padding(file->end);
    if (file->start >= file->contents.len)
        return false;
    file->joined.len = 0;
    size_t at = file->start;
    fragment piece = fragment_at(file, at);
    while (piece.state == SOUND && begins_record(piece) == (at == file->start)) {
        weft_buf_add(&file->joined, piece.data);
        if (piece.type == WHOLE || piece.type == LAST) {
            file->kind = STRETCH_RECORD;
            file->record = weft_buf_bytes(&file->joined);
            file->end = piece.end;
            return true;
        }
        at = past_padding(piece.end);
        piece = fragment_at(file, at);
    }
    file->end = next_record(file, at);
    file->kind = piece.state == CUT && file->end == file->contents.len ? STRETCH_UNFINISHED : STRETCH_DAMAGED;
    return true;
}

bool log_file_is_hole(const log_file *file) {
    size_t zeros = 0;
    for (size_t at = file->start; at < file->end && zeros < SECTOR; at++)
        zeros = file->contents.data[at] ? 0 : zeros + 1;
    return zeros == SECTOR || zeros == file->end - file->start;
}

logged_commit logged_commit_of(weft_bytes record) {
    logged_commit commit = {.rest = {record}};
    commit.sequence = read_fixed(&commit.rest, 8);
    commit.left = read_fixed(&commit.rest, 4);
    return commit;
}

bool logged_commit_next(logged_commit *commit, stored_entry *entry, uint64_t *family) {
    /* The kinds that Weft writes. The first of each pair is in the default family, and the other names one.
     */
    static const uint8_t tags[][2] = {
        [ENTRY_DELETE] = {0, 4}, [ENTRY_PUT] = {1, 5}, [ENTRY_ERASE] = {15, 14}};
    if (!commit->left)
        return false;
    uint64_t tag = read_fixed(&commit->rest, 1);
    for (unsigned kind = 0; kind < WEFT_COUNT(tags); kind++) {
        if (tag != tags[kind][0] && tag != tags[kind][1])
            continue;
        *family = tag == tags[kind][1] ? read_varint(&commit->rest) : 0;
        *entry = (stored_entry){kind, commit->sequence++, read_counted(&commit->rest)};
        entry->value = kind == ENTRY_DELETE ? WEFT_NULL : read_counted(&commit->rest);
        commit->left -= !commit->rest.failed;
        return !commit->rest.failed;
    }
    return false;
}
