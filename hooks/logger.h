/* The process's log: one line a message, on standard error, with control characters escaped. */
#ifndef HOOKS_LOGGER_H
#define HOOKS_LOGGER_H

#include <weft/instance.h>

WEFT_PRINTF(2, 3) void say(weft_level level, const char *format, ...);

/* Sets the least level that is written, and whether lines are JSON. */
void logger_configure(weft_level least, bool json);

#endif
