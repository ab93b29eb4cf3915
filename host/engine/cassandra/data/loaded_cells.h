/* CQL cannot be given a single cell, as `weft cells --load` writes it, but it has an edit for each kind. */
#ifndef HOST_ENGINE_CASSANDRA_DATA_LOADED_CELLS_H
#define HOST_ENGINE_CASSANDRA_DATA_LOADED_CELLS_H

#include "host/model/mutation.h"

/* If any of the mutations, whose partitions are locked, has an EDIT_CELL, replaces them by copies in `arena`
 * that have none. */
weft_status loaded_cells_rewrite(weft_mutation ***mutations, size_t count, weft_arena *arena,
                                 weft_error *error);

#endif
