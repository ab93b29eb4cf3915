/* `weft PLUGIN COMMAND`, which main runs for a name that is not one of its own commands. */
#ifndef HOST_CLI_CALL_H
#define HOST_CLI_CALL_H

#include "host/cli/cli.h"

/* Its arguments are the plugin, the command and the command's own. It answers --help itself. */
extern const cli_command plugin_command;

#endif
