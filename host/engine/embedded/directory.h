/* The data directory: private to its owner, held by one process, and labelled with its format. */
#ifndef HOST_ENGINE_EMBEDDED_DIRECTORY_H
#define HOST_ENGINE_EMBEDDED_DIRECTORY_H

#include "host/model/token.h"

typedef struct data_directory {
    int fd; /* Holds the lock. */
    const partitioner *partitioner;
    bool restored; /* It was made as a backup, and has not been served since. */
} data_directory;

/* Makes the directory if it is new. `wanted` may be NULL. On failure nothing is left open. */
weft_status directory_open(const char *path, const partitioner *wanted, data_directory *opened,
                           weft_error *error);

/* Makes a directory that must not exist yet, and sets `fd`. It has no label until it is given one. */
weft_status directory_make(const char *path, data_directory *made, weft_error *error);

/* Writes the directory's label, lastingly. */
weft_status directory_label(const data_directory *directory, weft_error *error);

void directory_close(data_directory *directory);

#endif
