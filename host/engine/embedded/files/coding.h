/* What RocksDB's files have in common: their names, integers and checksums.
 *
 * Weft reads these files itself for two things that RocksDB cannot do: to judge a database without
 * changing it, and to read on past damage. */
#ifndef HOST_ENGINE_EMBEDDED_FILES_CODING_H
#define HOST_ENGINE_EMBEDDED_FILES_CODING_H

#include <weft/arena.h>

#include <inttypes.h>

/* For printf, with the file's number. */
#define LOG_NAME "%06" PRIu64 ".log"
#define TABLE_NAME "%06" PRIu64 ".sst"
#define MANIFEST_NAME "MANIFEST-%06" PRIu64

/* A file's number, or 0 unless its name is a number between these two. */
uint64_t file_number(const char *name, const char *prefix, const char *suffix);

/* For qsort. */
int compare_file_numbers(const void *a, const void *b);

/* Sets `out` to `len` bytes from `offset` on, or to as many as there are. A sector that cannot be read comes
 * as zeros, which no checksum passes. False, with errno set, if the file cannot be opened. */
bool file_read_part(const char *path, uint64_t offset, size_t len, weft_buf *out);
void descriptor_read_part(int fd, uint64_t offset, size_t len, weft_buf *out);

/* Little-endian, a varint, and bytes after a varint of their length. */
uint64_t read_fixed(weft_reader *reader, size_t width);
uint64_t read_varint(weft_reader *reader);
weft_bytes read_counted(weft_reader *reader);

/* CRC-32C, as RocksDB stores it. */
uint32_t masked_crc(weft_bytes bytes);

/* One write of a key, as a log or a table file has it. */
typedef struct stored_entry {
    enum { ENTRY_DELETE, ENTRY_PUT, ENTRY_ERASE } kind;
    uint64_t sequence;     /* Of two writes of a key, the later has the higher. */
    weft_bytes key, value; /* An erased range is from `key` to before `value`. */
} stored_entry;

#endif
