/* The schema as it is stored: one record for each keyspace, user type and table. */
#ifndef HOST_ENGINE_EMBEDDED_DEFINITIONS_H
#define HOST_ENGINE_EMBEDDED_DEFINITIONS_H

#include "host/engine/embedded/database.h"

/* Puts the stored definitions into the catalog. */
weft_status definitions_load(embedded *self, weft_error *error);

weft_status embedded_change_schema(engine *base, weft_ddl *steps, size_t count, weft_error *error);

#endif
