/* The rows that a batch may change, as they are before it and after. */
#ifndef HOST_ENGINE_CASSANDRA_SIGHTINGS_H
#define HOST_ENGINE_CASSANDRA_SIGHTINGS_H

#include "host/engine/cassandra/codec.h"

typedef struct sighting {
    const weft_row *place;    /* Its table, key and whether it is static. */
    weft_row *before, *after; /* NULL where there is no such row. */
    const weft_row *shadow;   /* Or NULL: see shadows.h. */
} sighting;

/* Each row once: by partition, and there the static row first and the rest in order. */
typedef struct sightings {
    sighting *items;
    size_t count;
} sightings;

/* A delete that reaches more rows than are read at once, and the last of those that were. */
typedef struct overflow {
    size_t position;
    const weft_row *last; /* NULL if there is no such delete. */
} overflow;

/* Reads `before` for the observed mutations; a delete of many rows from its `start`. If it reports an
 * overflow, the sightings are incomplete. With no `wide` it reads however many rows there are. */
weft_status sight_before(mutation_list batch, sightings *seen, overflow *wide, weft_arena *arena,
                         weft_error *error);

/* Works out `after` without a read, where no tombstone that Cassandra hides could change it. */
bool sight_foreseen(mutation_list batch, sightings seen, weft_arena *arena);

/* Reads `after`, once the batch has been applied, and works out the rows' markers. */
weft_status sight_after(mutation_list batch, sightings *seen, weft_arena *arena, weft_error *error);

/* The rows that existed before, to be recorded; and the way back. */
size_t sightings_rows(sightings seen, const weft_row ***rows, weft_arena *arena);
sightings sightings_of(const weft_row *const *rows, size_t count, weft_arena *arena);

/* A time of expiry is read as a TTL, so two readings can differ by this many seconds. */
enum { EXPIRY_JITTER = 2 };

/* Moves the times of expiry in `row` so that a cell that `known` has too expires when it does there. All
 * move together, since within one reading their order is exact. */
void adopt_expiries(weft_row *row, const weft_row *known);

#endif
