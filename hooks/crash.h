/* What happens when the process crashes: the log gets the plugin, the work and a backtrace, and the crash
 * is recorded against that plugin (quarantine.h). */
#ifndef HOOKS_CRASH_H
#define HOOKS_CRASH_H

void crashes_catch(void);
void crashes_uncatch(void);

#endif
