/* Reads a MANIFEST: the edits that say which table files and write-ahead logs make up the database. */
#ifndef HOST_ENGINE_EMBEDDED_FILES_MANIFEST_H
#define HOST_ENGINE_EMBEDDED_FILES_MANIFEST_H

#include "host/engine/embedded/batch.h"
#include "host/engine/embedded/files/coding.h"

typedef struct listed_table {
    uint64_t number, size, family;
    weft_bytes first, end; /* Its keys, and the ranges that it erases, are from `first` to before `end`. */
    bool replaced;
} listed_table;

/* Starts as {0}. Families are numbered in the order in which they were made, which is that of `family`. */
typedef struct manifest {
    listed_table *tables; /* By number. */
    size_t table_count;
    size_t family_count;              /* Beside the default one. */
    uint64_t first_log[FAMILY_COUNT]; /* What a family has in earlier logs is also in its tables. */
    uint64_t first_kept_log;
    uint64_t last_sequence;
} manifest;

/* Takes in one record of the file. False if it makes no sense. */
bool manifest_apply(manifest *self, weft_bytes edit, weft_arena *arena);

/* Or NULL. */
const listed_table *manifest_table(const manifest *self, uint64_t number);

/* The lowest number of a log that must be replayed. */
uint64_t manifest_first_log(const manifest *self);

#endif
