#include "host/engine/embedded/files/coding.h"

#include <ctype.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SECTOR = 4096 };

uint64_t file_number(const char *name, const char *prefix, const char *suffix) {
    size_t skipped = strlen(prefix);
    if (strncmp(name, prefix, skipped) != 0 || !isdigit((unsigned char)name[skipped]))
        return 0;
    char *rest;
    uint64_t number = strtoull(name + skipped, &rest, 10);
    return strcmp(rest, suffix) == 0 ? number : 0;
}

int compare_file_numbers(const void *a, const void *b) {
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static void read_by_sectors(int fd, uint64_t offset, uint8_t *into, size_t len) {
    memset(into, 0, len);
    for (size_t done = 0, step; done < len; done += step) {
        step = SECTOR - (offset + done) % SECTOR;
        step = step < len - done ? step : len - done;
        if (pread(fd, into + done, step, (off_t)(offset + done)) < 0)
            continue;
    }
}

void descriptor_read_part(int fd, uint64_t offset, size_t len, weft_buf *out) {
    out->len = 0;
    struct stat facts;
    if (fstat(fd, &facts) != 0 || !len || offset >= (uint64_t)facts.st_size)
        return;
    len = len < (uint64_t)facts.st_size - offset ? len : (uint64_t)facts.st_size - offset;
    uint8_t *into = weft_buf_extend(out, len);
    if (pread(fd, into, len, (off_t)offset) != (ssize_t)len)
        read_by_sectors(fd, offset, into, len);
}

bool file_read_part(const char *path, uint64_t offset, size_t len, weft_buf *out) {
    out->len = 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    descriptor_read_part(fd, offset, len, out);
    close(fd);
    return true;
}

uint64_t read_fixed(weft_reader *reader, size_t width) {
    weft_bytes bytes = weft_read(reader, width);
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.len; i++)
        number |= (uint64_t)bytes.data[i] << 8 * i;
    return number;
}

uint64_t read_varint(weft_reader *reader) {
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = read_fixed(reader, 1);
        number |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    reader->failed = true;
    return 0;
}

weft_bytes read_counted(weft_reader *reader) {
    return weft_read(reader, read_varint(reader));
}

static uint32_t crc_of_byte[256];

static void fill_crc_table(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
        crc_of_byte[byte] = crc;
    }
}

uint32_t masked_crc(weft_bytes bytes) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_crc_table);
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < bytes.len; i++)
        crc = crc >> 8 ^ crc_of_byte[(crc ^ bytes.data[i]) & 0xff];
    crc = ~crc;
    return (crc >> 15 | crc << 17) + 0xa282ead8;
}
