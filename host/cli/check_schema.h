/* How `weft check --server` learns a host's definitions: both ends of CALL weft.schema(). */
#ifndef HOST_CLI_CHECK_SCHEMA_H
#define HOST_CLI_CHECK_SCHEMA_H

#include "host/api/command.h"
#include "host/cli/cli.h"

extern const host_command schema_call;

/* Fills this process's catalog with the definitions of the host that the options name. */
weft_status schema_fetch(cli_call *call, weft_error *error);

#endif
