/* Making writes last, in groups, and releasing the replies that waited for that. */
#ifndef HOST_STORE_DURABLE_H
#define HOST_STORE_DURABLE_H

#include <stdbool.h>

void durable_start(bool sync_always);
void durable_stop(void);

/* Whether each reply to a write must wait for a sync. */
bool durable_replies_wait(void);

/* Something was written, and is synced within a second; soon if `logged`, for the log's readers. */
void durable_notice(bool logged);

#endif
