#include "host/model/mutation.h"

void mutation_edit(weft_mutation *mutation, const weft_column *column, edit_op op, weft_bytes element,
                   weft_bytes value, weft_arena *arena) {
    WEFT_ARENA_PUSH(arena, mutation->edits, mutation->edit_count,
                    (edit){column, op, element, value, mutation->timestamp, mutation->ttl});
}

bool mutation_touches(const weft_mutation *mutation, const weft_column *column) {
    if (mutation_deletes_rows(mutation))
        return true;
    if (column->role == WEFT_PARTITION_KEY || column->role == WEFT_CLUSTERING)
        return column->role == WEFT_PARTITION_KEY || !mutation->statics_only;
    for (size_t i = 0; i < mutation->edit_count; i++)
        if (mutation->edits[i].column->id == column->id)
            return true;
    return false;
}
