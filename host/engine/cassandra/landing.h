/* Lands effects: derived rows in their tables, and the rest through the journal. */
#ifndef HOST_ENGINE_CASSANDRA_LANDING_H
#define HOST_ENGINE_CASSANDRA_LANDING_H

#include "host/engine/cassandra/shadows.h"

/* Fails on the effects' fault, and on state that no record can hold. */
weft_status landing_check(const effects *pending, weft_error *error);

/* The derived rows among the effects. */
row_list landing_rows(const effects *pending, weft_arena *arena);

/* Whether anything among them, or in the sightings' shadows, must go through the journal. */
bool landing_needs_record(const effects *pending, sightings seen);

/* Lands effects that no mutation's intent covers, with the sightings' shadows, all or none. */
weft_status landing_commit(effects *pending, sightings seen, weft_arena *arena, weft_error *error);

/* Once they have landed and their intent has ended: sweeps around a few of the rows that they removed. */
void landing_sweep(const effects *pending, weft_arena *arena);

#endif
