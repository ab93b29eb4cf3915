/* The operator's commands: CALL weft.schema(), backup(FOLDER), compact() and readmit(PLUGIN). */
#ifndef HOST_SERVER_COMMANDS_H
#define HOST_SERVER_COMMANDS_H

void commands_add(void);

#endif
