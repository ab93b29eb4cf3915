/* The host's life, from reading its YAML to closing its storage. */
#ifndef HOST_SERVER_SERVER_H
#define HOST_SERVER_SERVER_H

#include <weft/error.h>

/* Returns once the host has been asked to stop, and has. */
weft_status server_run(const char *config, weft_error *error);

/* Runs the host of the file `config` with listener_settings_throwaway and a temporary data folder,
 * calls `run` on another thread with its ADDRESS:PORT, and then stops it and removes the folder. */
weft_status server_run_throwaway(const char *config,
                                 weft_status (*run)(void *context, const char *address, weft_error *error),
                                 void *context, weft_error *error);

#endif
