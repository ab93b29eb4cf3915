/* Foreseen changes: what a batch will make of the stored rows, worked out while its partitions are locked. */
#ifndef HOST_STORE_PREVIEW_H
#define HOST_STORE_PREVIEW_H

#include "host/store/write_state.h"

typedef struct preview {
    weft_write *write;
    change_stage stage; /* At CHANGE_CLAIMING, what has expired unreported comes as a change too. */
    unsigned depth;     /* Mutations of less than this count as stored already. */
    weft_status (*visit)(void *context, weft_change *change, weft_error *error);
    void *context;
} preview;

/* Visits each row that changes, once. However many a delete reaches, it keeps only a page of them. */
weft_status preview_table(const preview *self, written_table *written, weft_error *error);

#endif
