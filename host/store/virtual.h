/* Virtual tables: system and status tables, whose rows are made each time that they are read. */
#ifndef HOST_STORE_VIRTUAL_H
#define HOST_STORE_VIRTUAL_H

#include "host/store/request.h"

/* store_read for a table that has a `source`. */
weft_status virtual_read(const weft_view *view, const engine_read *read, weft_error *error);

#endif
