/* Cassandra's merge rules: what a row becomes when mutations reach it. */
#ifndef HOST_MODEL_MERGE_H
#define HOST_MODEL_MERGE_H

#include "host/model/mutation.h"

/* Whether the mutation can affect the row, ordinary or static, of the same partition. */
bool mutation_reaches(const weft_mutation *mutation, const weft_row *row);

/* Orders cells by column id and path; counter deltas come after the cell that they add to. */
int cell_compare_places(const weft_table *table, const cell *a, const cell *b);

/* Returns, unresolved in `arena`, what `stored` becomes under those of a batch's `mutations` that
 * reach it, which are all of its partition. Its cells are written at `now`, in seconds.
 * Fails with WEFT_INVALID for a list index that is out of range. */
weft_status row_merge(const weft_row *stored, weft_mutation *const *mutations, size_t count, int64_t now,
                      weft_row **merged, weft_arena *arena, weft_error *error);

/* Makes a tombstone of each cell of a merged row that has expired by `time`. */
void row_expire(weft_row *merged, int64_t time);

#endif
