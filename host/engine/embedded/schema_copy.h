/* The file SCHEMA: a second copy of the definitions, for `weft salvage` alone. Without its definition no row
 * of a table can be read, and in the database they all fit in one block.
 *
 * It is written anew at each start, and changes are added at its end. It is never synced, and a failure to
 * write it fails nothing. */
#ifndef HOST_ENGINE_EMBEDDED_SCHEMA_COPY_H
#define HOST_ENGINE_EMBEDDED_SCHEMA_COPY_H

#include "host/engine/embedded/database.h"
#include "host/engine/embedded/files/coding.h"

#define SCHEMA_COPY_NAME "SCHEMA"

/* Writes the whole of it, into any data directory. Returns its size, or 0. */
size_t schema_copy_write(embedded *self, const data_directory *into);

/* Adds the definitions among a batch's `steps`, which have been committed. With the schema locked. */
void schema_copy_add(embedded *self, weft_bytes steps);

/* Takes an entry off the front of the file's contents. False at their end, or at damage. */
bool schema_copy_next(weft_reader *contents, stored_entry *entry);

#endif
