/* Reloading a running host, and the record of it in weft.host. */
#ifndef HOST_CLI_SERVE_RELOAD_H
#define HOST_CLI_SERVE_RELOAD_H

#include "host/cli/serve_settings.h"

/* Adds CALL weft.reload() and the table weft.host. `started` are the settings that the host began
 * with, from the file `path`; both must last. A throwaway host refuses to reload. */
void reload_open(const char *path, const host_settings *started, bool throwaway);

/* For SIGHUP: reloads, and logs the outcome. */
void reload_on_signal(void *unused);

#endif
