/* The cluster's grants, held against a client that has logged in as one of its roles. For any other client
 * these pass, and its access level decides. They may block. */
#ifndef HOST_STORE_GRANTS_H
#define HOST_STORE_GRANTS_H

#include "host/engine/roles.h"
#include "host/store/request.h"

/* Makes the client an admin if its role is a superuser, and otherwise one who may ask to write. */
weft_status grants_set_access(request *self, weft_error *error);

/* Fails with WEFT_UNAUTHORIZED, in Cassandra's words. */
weft_status grants_require(request *self, permission needed, data_resource on, weft_error *error);

/* What reading and writing a table need. A derived table is read by the grants on its base. */
weft_status grants_admit_read(request *self, const weft_table *table, weft_error *error);
weft_status grants_admit_write(request *self, const weft_table *table, weft_error *error);

/* The masks of a table, as they hold for one client. */
typedef struct client_masks {
    const bool *columns; /* By position. NULL if it sees every value in the clear. */
    bool may_restrict;   /* It may search by the clear values. */
} client_masks;

weft_status grants_masks(request *self, const weft_table *table, client_masks *masks, weft_error *error);

/* Makes `*row` a copy whose values are masked. Its cells are not, so use only their times. */
weft_status grants_mask_row(client_masks masks, const weft_row **row, weft_arena *arena, weft_error *error);

/* Fails unless the client may see all that a table stores. */
weft_status grants_admit_copy(request *self, const weft_table *table, weft_error *error);

#endif
