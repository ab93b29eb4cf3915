/* Reloading a running host, and the record of it in weft.host. */
#ifndef HOST_SERVER_RELOAD_H
#define HOST_SERVER_RELOAD_H

#include "host/server/settings.h"

/* Adds CALL weft.reload() and the table weft.host. `started` are the settings that the host began
 * with, from the file `path`; both must last. A throwaway host refuses to reload. */
void reload_open(const char *path, const host_settings *started, bool throwaway);

/* For SIGHUP: has another thread reload, once more if it is doing so. `close` waits for that thread. */
void reload_on_signal(void);
void reload_close(void);

#endif
