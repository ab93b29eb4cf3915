/* The file SYNCED: how much of each write-ahead log, and of the MANIFEST, is known to be on disk. A log that
 * ends early looks just like one that a crash cut short, and this tells them apart.
 *
 * It is written after each sync, and needs none of its own: a power cut can only leave it saying less. It
 * is one sector, so that it is never half written. */
#ifndef HOST_ENGINE_EMBEDDED_FILES_SYNCED_H
#define HOST_ENGINE_EMBEDDED_FILES_SYNCED_H

#include "host/engine/embedded/files/coding.h"

#define SYNCED_NAME "SYNCED"

enum { MOST_SYNCED_LOGS = 30 };

typedef struct synced_file {
    uint64_t number, size;
} synced_file;

typedef struct synced {
    synced_file manifest;
    synced_file logs[MOST_SYNCED_LOGS]; /* By number. */
    size_t log_count;
} synced;

/* False if the file is damaged; `*record` is then empty. */
bool synced_decode(weft_bytes contents, synced *record);

/* False with errno set. */
bool synced_write(int fd, const synced *record);

/* 0 for a log that it does not have. */
uint64_t synced_size_of_log(const synced *record, uint64_t number);

void synced_set_log(synced *record, synced_file log);

/* Forgets the logs below `number`, which RocksDB has deleted, but for the last: a MANIFEST that still needs
 * that one has lost its end. */
void synced_forget_before(synced *record, uint64_t number);

#endif
