/* An edition is one build of an index: a derived table, a watch, and a record in the plugin's state.
 * It is never emptied or redefined. Whatever calls for a rebuild makes a new edition, and the old one
 * answers meanwhile if it still can. */
#ifndef INDEX_EDITION_H
#define INDEX_EDITION_H

#include "entries.h"

#include <stdatomic.h>

typedef enum edition_phase {
    /* Writes keep these five. */
    OPENING, /* Its watch still has the gap that it began with. */
    BUILDING,
    BLOCKED, /* The pass is over, and met misfits. */
    READY,
    REPLACED, /* It takes no new query, but one that holds it may not have its snapshot yet. */

    SHELVED, /* Its index has left the YAML. It stays on disk in case that returns. */
    RETIRED, /* To be removed once nobody holds it. */
} edition_phase;

typedef struct edition {
    _Atomic(struct edition *) next;
    struct edition *next_buried;
    _Atomic edition_phase phase;
    atomic_uint holders;

    /* Set before the edition is listed, and never changed. */
    weft_plugin *plugin;
    int64_t serial; /* Rises with each edition, and names its record and watch. */
    definition defined;
    layout laid; /* Unset in one that was loaded shelved or retired, as is `watch`. */
    uint64_t signature;
    const weft_table *table;
    weft_watch *watch;
    weft_arena arena;

    /* The build's. Only the task writes them, once the edition is listed. */
    weft_buf position;
    size_t step_rows;
    _Atomic int64_t rows;
    _Atomic double fraction;

    char blocker[1024]; /* Under the indexer's lock: a misfit, and what is wrong with it. */
    _Atomic int64_t not_json;
} edition;

static inline bool edition_is_kept(const edition *self) {
    return self->phase <= REPLACED;
}

/* Holds an edition that is in use, so that its table and watch stay until it is released. */
static inline bool edition_hold(edition *self) {
    self->holders++;
    if (self->phase <= READY)
        return true;
    self->holders--;
    return false;
}

static inline void edition_release(edition *self) {
    self->holders--;
}

/* Of a held edition. */
static inline bool edition_is_complete(const edition *self) {
    return self->phase == READY && !weft->watch->has_gap(self->watch);
}

/* Makes an empty, OPENING edition, with its derived table under `name`. */
weft_status edition_create(weft_plugin *plugin, const definition *defined, const weft_table *base,
                           int64_t serial, const char *name, edition **created, weft_error *error);

/* Reads every record, oldest first, into a list of editions that are SHELVED; or RETIRED, if the table
 * is gone. The caller frees them, after a failure too. */
weft_status editions_load(weft_plugin *plugin, _Atomic(edition *) *list, weft_error *error);

/* Whether its entries still mean what they did: the table, columns and functions are the same. */
bool edition_is_current(const edition *self);

/* Takes a current edition off the shelf, before anything else can see it. */
weft_status edition_open(edition *self, weft_error *error);

/* Stores the record, with the build's progress. */
void edition_save(const edition *self, weft_bytes position, bool passed, weft_batch *batch);

/* Stops keeping it, for good. */
void edition_retire(edition *self);

/* Removes all that a retired edition has stored. */
weft_status edition_erase(edition *self, weft_error *error);
void edition_free(edition *self);

/* The present version of its derived table, or NULL if that has been dropped. */
const weft_table *edition_table(const edition *self);

/* A misfit has a mark in the plugin's state until it is mended. `misfits` gives their primary keys. */
void edition_mark_misfit(const edition *self, const weft_bytes *key, bool marked, weft_batch *batch);
weft_status edition_misfits(const edition *self, size_t limit, const weft_bytes ***keys, size_t *count,
                            weft_arena *arena, weft_error *error);

#endif
