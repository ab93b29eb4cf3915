/* One reading of the YAML: the host's own settings, and the draft of the generation that it describes. */
#ifndef HOST_CLI_SERVE_SETTINGS_H
#define HOST_CLI_SERVE_SETTINGS_H

#include "hooks/weaver.h"
#include "host/cli/cli.h"
#include "host/engine/open.h"
#include "host/wire/settings.h"

typedef struct host_settings {
    weft_arena arena;
    document *document;
    const server_settings *server;
    const storage_settings *storage;
    weft_level log_level;
    bool log_json;
} host_settings;

#define CONFIG_OPTION                                                                                        \
    { "config", 'c', "FILE", "The YAML file; weft.yaml by default." }

/* The file that CONFIG_OPTION names. */
const char *host_settings_path(const cli_call *call);

/* Opens the weaver on this host's API and join points. */
void host_weaver_open(void);

/* Fills in `settings`, with every mistake in its document. The caller commits or discards the draft. */
draft *host_settings_read(const char *path, host_settings *settings);

/* Reports each setting of `wanted` that only a restart could change. */
void host_settings_compare(const host_settings *running, const host_settings *wanted);

/* Takes the document's notes and prints them on standard error, doubts too if `with_doubts`. Returns how
 * many it printed. */
size_t host_settings_print_notes(host_settings *settings, bool with_doubts);

/* Takes the document's notes and logs them as warnings. `lines`, unless NULL, gets one for each. */
void host_settings_log_notes(host_settings *settings, weft_buf *lines);

void host_settings_free(host_settings *settings);

#endif
