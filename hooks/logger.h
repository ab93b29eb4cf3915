/* The process's log: one line a message, on standard error, with control characters escaped. */
#ifndef HOOKS_LOGGER_H
#define HOOKS_LOGGER_H

#include <weft/instance.h>

/* The levels by name, in order, and then NULL. */
extern const char *const logger_levels[];

WEFT_PRINTF(2, 3) void say(weft_level level, const char *format, ...);

/* The same on behalf of an instance, or of the host if `plugin` is NULL. */
WEFT_PRINTF(3, 0) void say_for(const char *plugin, weft_level level, const char *format, va_list args);

/* From a signal handler: an error made of pieces, which end with NULL. */
void say_last_words(const char *const *pieces);

/* Sets the least level that is written, and whether lines are JSON. */
void logger_configure(weft_level least, bool json);

/* Appends text that is safe on one line of a terminal: control characters, and bytes that are not
 * UTF-8, become escapes. */
void logger_escape(weft_bytes text, weft_buf *out);

#endif
