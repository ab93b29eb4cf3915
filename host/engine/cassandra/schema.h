/* Keeps the catalog and the cluster's schema the same. Cassandra's own schema is the truth. What it
 * cannot hold (column ids, CREATE INDEX statements, a derived table's name and owner) is in a note for
 * each table, which the leader writes. */
#ifndef HOST_ENGINE_CASSANDRA_SCHEMA_H
#define HOST_ENGINE_CASSANDRA_SCHEMA_H

#include "host/engine/cassandra/shelves.h"

/* Brings the catalog up to date, if anything has changed. Hold no lock, and no generation. */
weft_status schema_follow(weft_error *error);

/* Whether schema_follow is the leader's: it then runs advice for what changed, and writes the notes. */
void schema_set_leading(bool leading);

/* Does schema_follow in the background: now and then, and soon after schema_wake. */
weft_status schema_start(weft_error *error);
void schema_wake(void);
void schema_stop(void);

/* The engine's `change_schema`. */
weft_status schema_change(weft_ddl *steps, size_t count, weft_error *error);

/* The notes, by table id. The record with an empty key changes whenever any of them does. */
extern const shelf_part notes_shelf;

/* Writes a table's note; with a NULL `table`, removes it. */
weft_status schema_note(uint64_t id, const weft_table *table, weft_error *error);

#endif
