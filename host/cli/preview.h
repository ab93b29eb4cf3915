/* For `weft check --server`: what a YAML would change for the applications of a Cassandra cluster. */
#ifndef HOST_CLI_PREVIEW_H
#define HOST_CLI_PREVIEW_H

#include "hooks/weaver.h"

/* Runs draft_check, and appends the account. A table that a plugin's check looks up, or that has a CREATE
 * INDEX, is taken to be one that will be watched. */
void preview_check(draft *tried, weft_buf *out);

#endif
