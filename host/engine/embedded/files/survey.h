/* Finds what is missing or damaged in a data directory's database, and changes nothing. RocksDB would open
 * most such databases, with fewer rows, and delete the files that it then had no use for. */
#ifndef HOST_ENGINE_EMBEDDED_FILES_SURVEY_H
#define HOST_ENGINE_EMBEDDED_FILES_SURVEY_H

#include "host/engine/embedded/directory.h"
#include "host/engine/embedded/files/manifest.h"
#include "host/engine/embedded/files/synced.h"
#include "host/engine/embedded/files/table_file.h"

typedef struct flaw {
    const char *text; /* "db/000012.sst is missing" */
    enum {
        LOSES_NOTHING,
        LOSES_KEYS,    /* Some from `first` to `last`. Either is null if it is not known. */
        LOSES_COMMITS, /* Of any keys. */
        LOSES_UNKNOWN, /* Perhaps nothing, but what would tell is gone. */
    } loses;
    weft_bytes first, last;
    int open_failure; /* Why the file could not be opened, or 0. */
    bool may_pass;    /* It may be sound, and only out of reach. */
} flaw;

typedef struct survey {
    weft_arena arena;
    flaw *flaws;
    size_t flaw_count;
    int open_failure; /* For the next flaw. */

    const char *database; /* The path of db/. */
    bool has_synced;      /* A sound one. Release 0.1.0 wrote none. */
    synced synced;
    manifest manifest; /* Empty unless it can be trusted. */
    uint64_t *logs;    /* Those that are there and must be replayed, in order. */
    size_t log_count;
    uint64_t *tables; /* Those that are there and in use. */
    size_t table_count;
} survey;

/* Checks all that a host reads as it starts; if `thorough`, also each block of rows. */
void survey_take(survey *self, const char *folder, const data_directory *label, bool thorough);

/* Checks each block of one table file. */
void survey_table(survey *self, uint64_t number);

const char *survey_log_path(survey *self, uint64_t number);
const char *survey_table_path(survey *self, uint64_t number);

void survey_free(survey *self);

#endif
