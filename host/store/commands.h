/* The store's commands: CALL weft.backup(FOLDER) and CALL weft.compact(). */
#ifndef HOST_STORE_COMMANDS_H
#define HOST_STORE_COMMANDS_H

#include "host/api/command.h"

extern const host_command store_backup_command, store_compact_command;

#endif
