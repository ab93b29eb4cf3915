/* The part of the write path that the store's chores share. */
#ifndef HOST_STORE_WRITE_H
#define HOST_STORE_WRITE_H

#include "host/store/request.h"

/* Runs a chore's write under its locks, with row.change advice and no other. */
weft_status store_write_chore(request *self, const engine_write *chore, weft_error *error);

#endif
