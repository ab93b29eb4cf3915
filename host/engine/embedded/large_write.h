/* Which columns are stored apart from their rows (host/model/large.h), and writing what has changed in them.
 */
#ifndef HOST_ENGINE_EMBEDDED_LARGE_WRITE_H
#define HOST_ENGINE_EMBEDDED_LARGE_WRITE_H

#include "host/engine/embedded/commit.h"

/* Adds the cells of a merged row's large columns to the commit, and returns the rest with their summaries. */
const weft_row *large_write(commit *open, const weft_row *merged, weft_arena *arena);

/* Whether a row that is stored in so many bytes holds a column that belongs apart from it. */
bool large_is_within(const weft_row *row, size_t encoded_bytes);

#endif
