/* The host's role. A leader runs the plugins and takes the writes; a follower stands by. An engine with a
 * `leadership` changes the role as it goes, and on any other the host leads from the start. */
#ifndef HOST_SERVER_ROLE_H
#define HOST_SERVER_ROLE_H

#include "host/engine/engine.h"

/* What an engine is given when it is opened. */
extern const engine_host role_callbacks;

/* store_open, and what the role needs before the first weave. Closes the engine if it fails. */
weft_status role_open(engine *opened, bool sync_always, weft_error *error);

/* After the first weave, before the first client. */
weft_status role_start(weft_error *error);

/* After the last client, and before the plugins stop. */
void role_stop(void);

/* Merges this host's record of its plugins' crashes with that of any other hosts. */
weft_status role_share_crashes(weft_error *error);

#endif
