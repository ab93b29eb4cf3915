/* The thread that syncs: it puts writes on disk in groups, and releases the replies that waited. */
#ifndef HOST_STORE_DURABLE_H
#define HOST_STORE_DURABLE_H

#include <weft/error.h>

weft_status durable_start(bool sync_always, weft_error *error);
void durable_stop(void);

/* Whether each reply to a write must wait for a sync. */
bool durable_replies_wait(void);

/* Something was written, and is synced within a second; soon if `logged`, for the log's readers. */
void durable_notice(bool logged);

#endif
