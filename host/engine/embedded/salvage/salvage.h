/* Copies what can be read of a damaged data directory into a new one, and leaves the first as it is. */
#ifndef HOST_ENGINE_EMBEDDED_SALVAGE_SALVAGE_H
#define HOST_ENGINE_EMBEDDED_SALVAGE_SALVAGE_H

#include "host/model/schema.h"

typedef struct salvaged_table {
    const weft_table *table;
    uint64_t rows;
} salvaged_table;

typedef struct salvage_report {
    const char **findings; /* Each says what is wrong, and what is lost by that. */
    size_t finding_count;
    bool may_have_lost;
    salvaged_table *tables; /* By id. */
    size_t table_count;
} salvage_report;

/* With no `target` it only reads. The report is in `arena`. It fills the catalog, so a process does it once,
 * and never beside a host. */
weft_status salvage(const char *source, const char *target, salvage_report *report, weft_arena *arena,
                    weft_error *error);

#endif
