/* Schema changes that a plugin makes to its own derived tables. They pass no join point. */
#ifndef HOST_STORE_SCHEMA_CHANGE_H
#define HOST_STORE_SCHEMA_CHANGE_H

#include "host/store/store.h"

/* With the schema locked. */
weft_status store_change_derived(weft_ddl *step, weft_error *error);

#endif
