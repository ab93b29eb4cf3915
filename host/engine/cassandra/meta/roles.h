/* The cluster's roles: logging in as one, and what it has been granted. */
#ifndef HOST_ENGINE_CASSANDRA_META_ROLES_H
#define HOST_ENGINE_CASSANDRA_META_ROLES_H

#include "host/engine/roles.h"

/* `own_role` is storage.user, or NULL. */
void roles_open(const char *own_role);
void roles_close(void);

/* As in engine_roles. */
weft_status roles_log_in(const char *role, const char *password, weft_error *error);
weft_status roles_permissions(const char *role, data_resource on, unsigned wanted, unsigned *held,
                              weft_error *error);

/* Whether Weft's own login reads the table's masked columns in the clear. `fresh` is as `wanted` is. */
weft_status roles_own_may_unmask(data_resource table, bool fresh, bool *may, weft_error *error);

#endif
