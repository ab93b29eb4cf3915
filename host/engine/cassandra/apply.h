/* Sends mutations to the cluster as the CQL statements that they stand for. */
#ifndef HOST_ENGINE_CASSANDRA_APPLY_H
#define HOST_ENGINE_CASSANDRA_APPLY_H

#include "host/engine/engine.h"

/* One attempt, as one statement or one batch. The timestamps of edits to lists are raised by
 * `list_lead` (lists.h). */
weft_status apply_mutations(weft_mutation *const *mutations, size_t count, uint16_t consistency,
                            int64_t list_lead, weft_arena *arena, weft_error *error);

/* The same for a write that nothing observes, which may be deferred. */
weft_status apply_plainly(const engine_write *write, weft_arena *arena, weft_error *error);

static inline bool edits_list(const edit *change) {
    return change->column->type->kind == WEFT_LIST && column_has_paths(change->column);
}

#endif
