/* Each thread's trail of calls into plugins, which plugin_enter and plugin_leave keep. From it a
 * crash or a hang gets the name of its plugin and join point. */
#ifndef HOOKS_TRAIL_H
#define HOOKS_TRAIL_H

#include "hooks/generation.h"

/* Catches crashes, and starts the thread that looks for hangs and logs them. */
void trail_open(void);
void trail_close(void);

/* How long a call may take before it is a hang. */
void trail_set_timeout(int64_t milliseconds);

/* As plugin_enter, for a call that is meant to last. */
void trail_enter_task(const weft_plugin *plugin, const char *name);

/* Appends "guard has been in mutation.pre for 12 s" for the longest hang of the instance of this
 * name, or of any if it is NULL. False if there is none. */
bool trail_describe_hang(const char *name, weft_buf *out);

/* Call before freeing an instance: returns once nobody who saw it in a trail still looks at it. */
void trail_forget(void);

#endif
