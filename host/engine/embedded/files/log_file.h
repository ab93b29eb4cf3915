/* Reads a write-ahead log or a MANIFEST, which share one framing: records, in checksummed fragments that
 * never cross a block of 32 KiB. */
#ifndef HOST_ENGINE_EMBEDDED_FILES_LOG_FILE_H
#define HOST_ENGINE_EMBEDDED_FILES_LOG_FILE_H

#include "host/engine/embedded/files/coding.h"

/* A file is a run of stretches. The fields after `record` are the reader's own. */
typedef struct log_file {
    enum {
        STRETCH_RECORD,
        STRETCH_DAMAGED,    /* As far as the next record. */
        STRETCH_UNFINISHED, /* The file ends inside a record. */
    } kind;
    size_t start, end;
    weft_bytes record; /* Lives until the next stretch. */
    weft_buf contents, joined;
} log_file;

/* False, with errno set, if it cannot be opened. Close it either way. */
bool log_file_open(const char *path, log_file *file);
bool log_file_next(log_file *file);
void log_file_close(log_file *file);

/* Whether the stretch has zeros where a power cut would leave them: to its end, or for a whole sector. */
bool log_file_is_hole(const log_file *file);

/* A record of a write-ahead log is one commit. */
typedef struct logged_commit {
    uint64_t sequence; /* Of the next entry. */
    uint64_t left;
    weft_reader rest;
} logged_commit;

logged_commit logged_commit_of(weft_bytes record);

/* Sets `family` to RocksDB's number for the entry's column family. */
bool logged_commit_next(logged_commit *commit, stored_entry *entry, uint64_t *family);

#endif
