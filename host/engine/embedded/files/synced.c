#include "host/engine/embedded/files/synced.h"

#include <errno.h>
#include <unistd.h>

enum { SIZE = 512, HASHED = SIZE - 8 };

static synced_file read_file(weft_reader *reader) {
    synced_file file = {.number = (uint64_t)weft_read_int(reader, 8)};
    file.size = (uint64_t)weft_read_int(reader, 8);
    return file;
}

bool synced_decode(weft_bytes contents, synced *record) {
    *record = (synced){0};
    weft_reader whole = {contents}, reader = {weft_read(&whole, HASHED)};
    if (contents.len != SIZE || (uint64_t)weft_read_int(&whole, 8) != weft_bytes_hash(reader.rest, 0))
        return false;
    record->manifest = read_file(&reader);
    for (size_t i = 0; i < MOST_SYNCED_LOGS; i++)
        synced_set_log(record, read_file(&reader));
    return true;
}

static void put_file(uint8_t *out, synced_file file) {
    weft_bytes_from_int(out, (int64_t)file.number, 8);
    weft_bytes_from_int(out + 8, (int64_t)file.size, 8);
}

bool synced_write(int fd, const synced *record) {
    uint8_t sector[SIZE] = {0};
    put_file(sector, record->manifest);
    for (size_t i = 0; i < record->log_count; i++)
        put_file(sector + 16 * (i + 1), record->logs[i]);
    weft_bytes_from_int(sector + HASHED, (int64_t)weft_bytes_hash(weft_bytes_of(sector, HASHED), 0), 8);
    errno = ENOSPC; /* What a short write means. */
    return pwrite(fd, sector, SIZE, 0) == SIZE;
}

uint64_t synced_size_of_log(const synced *record, uint64_t number) {
    for (size_t i = 0; i < record->log_count; i++)
        if (record->logs[i].number == number)
            return record->logs[i].size;
    return 0;
}

static void forget(synced *record, size_t at) {
    memmove(&record->logs[at], &record->logs[at + 1], (--record->log_count - at) * sizeof *record->logs);
}

void synced_set_log(synced *record, synced_file log) {
    for (size_t i = 0; i < record->log_count; i++)
        if (record->logs[i].number == log.number)
            forget(record, i);
    if (!log.size)
        return;
    if (record->log_count == MOST_SYNCED_LOGS)
        forget(record, 0);
    size_t at = record->log_count++;
    for (; at && record->logs[at - 1].number > log.number; at--)
        record->logs[at] = record->logs[at - 1];
    record->logs[at] = log;
}

void synced_forget_before(synced *record, uint64_t number) {
    while (record->log_count > 1 && record->logs[1].number < number)
        forget(record, 0);
}
