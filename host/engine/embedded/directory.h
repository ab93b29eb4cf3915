/* The data directory: private to its owner, held by one process, and labelled with its format. */
#ifndef HOST_ENGINE_EMBEDDED_DIRECTORY_H
#define HOST_ENGINE_EMBEDDED_DIRECTORY_H

#include "host/model/token.h"

typedef struct data_directory {
    int fd; /* Holds the lock. */
    const partitioner *partitioner;
    bool restored;   /* It was made as a backup, and has not been served since. */
    bool has_synced; /* It has the file SYNCED, as all have but those of release 0.1.0. */
    bool is_older;   /* Its label names an earlier format. */
    bool is_new;     /* It has never been served, and its database is still to be made. */
} data_directory;

/* Makes the directory if there is none, and otherwise changes nothing in it unless it is new. `wanted` may be
 * NULL. On failure nothing is left open. */
weft_status directory_open(const char *path, const partitioner *wanted, data_directory *opened,
                           weft_error *error);

/* Opens one only to read it, and keeps hosts out. If its label is missing or damaged, `partitioner` is NULL
 * and `error` says which. */
weft_status directory_inspect(const char *path, data_directory *opened, weft_error *error);

/* Makes a directory that must not exist yet, unless it `may_be_empty`, and sets `fd`. It has no label until
 * it is given one. */
weft_status directory_make(const char *path, bool may_be_empty, data_directory *made, weft_error *error);

/* Once the directory is known to be whole: makes it private, and checks that there is room to open it. */
weft_status directory_prepare(const data_directory *directory, weft_error *error);

/* Writes the directory's label, lastingly. */
weft_status directory_label(const data_directory *directory, weft_error *error);

void directory_close(data_directory *directory);

#endif
